//! The session on screen and its terms. Changes to them are resolved here, where the user's environment is.

use crate::commands::setup::first_run;
use anyhow::{Context, Result};
use domain::{Effort, Mode, Model, Profile, SessionId};
use host::Home;
use profile::{GrantRequest, Prepared, SessionChoice};
use proto::front::{Attachment, Change, ChangeOutcome, Standing};
use proto::{Grant, Packed};
use renderer::{ViewFiles, WantedView};

const NO_VIEW_FILE: &str = "could not make a file for the draft";

pub(super) struct Showing {
    pub(super) attachment: Attachment,
    pub(super) views: ViewFiles,
    /// The effort that the user has asked for, which a model may have only something near to.
    effort: Option<Effort>,
    /// The session's own model, while an agent's stands in for it.
    displaced: Option<Model>,
    /// What the terminal goes back to after a visit.
    left: Option<Box<Left>>,
}

/// The terminal's own session and terms, while it visits another session.
struct Left {
    attachment: Attachment,
    effort: Option<Effort>,
    displaced: Option<Model>,
}

impl Showing {
    pub(super) fn new(home: &Home, prepared: Prepared, effort: Option<Effort>) -> Result<Self> {
        let views = ViewFiles::claim(home, wanted_view(&prepared)).context(NO_VIEW_FILE)?;
        let attachment = compacted(attachment(home, prepared, &views)?);
        Ok(Self { attachment, views, effort, displaced: None, left: None })
    }

    /// For `skein board`. Its session is never shown, so it takes up no draft that was left behind.
    pub(super) fn under_board(home: &Home, mut prepared: Prepared) -> Result<Self> {
        prepared.session = Some(prepared.session_or_new());
        let mut showing = Self::new(home, prepared, None)?;
        showing.attachment.standing = Standing::UnderBoard;
        Ok(showing)
    }

    pub(super) fn effort(&self) -> Option<Effort> {
        self.effort
    }

    /// The attachment for a renderer. Its notice is given only once.
    pub(super) fn next_attachment(&mut self) -> Box<Attachment> {
        let next = Box::new(self.attachment.clone());
        self.attachment.notice = None;
        next
    }

    /// A turn that is running keeps the grant that it has.
    pub(super) async fn change(&mut self, home: &Home, change: Change) -> ChangeOutcome {
        host::fault::point("client.change");
        let made = match change {
            Change::NewSession => self.open_new_session(home).await,
            Change::Session(session) => self.open_session(home, session).await,
            Change::Visit(session) => self.visit(home, session).await,
            Change::Return => self.end_visit(home),
            Change::Agent(name) => self.set_agent(&name),
            Change::Model(name) => self.set_model(home, name).await,
            Change::Effort(effort) => self.set_effort(home, effort).await,
            Change::Approval(mode) => self.set_mode(home, mode),
        };
        match made {
            Ok(()) => ChangeOutcome::Made(self.next_attachment()),
            Err(error) => ChangeOutcome::Refused(format!("{error:#}")),
        }
    }

    /// The request that would start a new session on the present terms.
    fn same_terms(&self) -> GrantRequest {
        terms(&self.attachment.grant, self.effort)
    }

    /// The same, but for a visit: a task's mode must not be carried to the next session.
    fn own_terms(&self) -> GrantRequest {
        match &self.left {
            Some(left) => terms(&left.attachment.grant, left.effort),
            None => self.same_terms(),
        }
    }

    async fn open_new_session(&mut self, home: &Home) -> Result<()> {
        let prepared = profile::prepare(home, &self.own_terms()).await?;
        self.show(home, prepared)
    }

    /// A stored session has its own directory, model and agent. A task has its own mode as well.
    async fn open_session(&mut self, home: &Home, session: SessionId) -> Result<()> {
        let is_task = profile::find_session(home, &session.0)?.1.task.is_some();
        if is_task && session != self.attachment.session {
            return self.visit(home, session).await;
        }
        let terms = if is_task { self.same_terms() } else { self.own_terms() };
        let session = SessionChoice::Named(session);
        let request = GrantRequest { session, directory: None, model: None, agent: None, ..terms };
        let prepared = profile::prepare(home, &request).await?;
        self.show(home, prepared)
    }

    async fn visit(&mut self, home: &Home, session: SessionId) -> Result<()> {
        let (_, stored) = profile::find_session(home, &session.0)?;
        let own = stored.profile.as_deref().or(stored.profile_in_force());
        let leeway = own.map_or(self.own_terms().leeway, Profile::leeway);
        let request = GrantRequest { session: SessionChoice::Named(session), leeway, ..GrantRequest::default() };
        let mut prepared = profile::prepare(home, &request).await?;
        if let Some(own) = own {
            prepared.grant.profile.budget = own.budget;
        }
        self.views.switch(home, wanted_view(&prepared)).context(NO_VIEW_FILE)?;
        let visited = Attachment { standing: Standing::Visited, ..attachment(home, prepared, &self.views)? };
        let before = Left {
            attachment: std::mem::replace(&mut self.attachment, visited),
            effort: self.effort.take(),
            displaced: self.displaced.take(),
        };
        // From one visit to the next, it is still the first session that the terminal goes back to.
        self.left.get_or_insert(before.into());
        Ok(())
    }

    fn end_visit(&mut self, home: &Home) -> Result<()> {
        let Some(left) = self.left.take() else { return Ok(()) };
        if let Err(error) = self.views.switch(home, WantedView::Of(&left.attachment.session)) {
            self.left = Some(left);
            return Err(error).context(NO_VIEW_FILE);
        }
        self.attachment = Attachment { view: self.views.path(), ..left.attachment };
        self.effort = left.effort;
        self.displaced = left.displaced;
        Ok(())
    }

    fn show(&mut self, home: &Home, prepared: Prepared) -> Result<()> {
        self.views.switch(home, wanted_view(&prepared)).context(NO_VIEW_FILE)?;
        self.attachment = compacted(attachment(home, prepared, &self.views)?);
        self.displaced = None;
        if let Some(left) = self.left.take() {
            self.effort = left.effort;
        }
        Ok(())
    }

    fn set_agent(&mut self, name: &str) -> Result<()> {
        let grant = &mut self.attachment.grant;
        let agent = grant.loan.setup.agents.iter().find(|agent| agent.name == name);
        let agent = agent.with_context(|| format!("there is no agent {name:?}"))?.clone();
        profile::switch_agent(grant, agent, &mut self.displaced);
        Ok(())
    }

    fn set_mode(&mut self, home: &Home, mode: Mode) -> Result<()> {
        let mut grant = self.attachment.grant.clone();
        grant.profile.set_mode(mode);
        let warnings = profile::confine(home, &mut grant)?;
        self.attachment.grant = grant;
        self.attachment.notice = Some(warnings.join("\n")).filter(|notice| !notice.is_empty());
        Ok(())
    }

    async fn set_model(&mut self, home: &Home, name: String) -> Result<()> {
        self.renew_grant(home, GrantRequest { model: Some(name.clone()), ..self.same_terms() }).await?;
        self.displaced = None;
        if name != config::DEMO_MODEL
            && let Err(error) = host::files::replace(&home.last_model(), name.as_bytes())
        {
            self.attachment.notice = Some(format!("The model is in use, but will not be remembered: {error}."));
        }
        Ok(())
    }

    async fn set_effort(&mut self, home: &Home, effort: Option<Effort>) -> Result<()> {
        self.renew_grant(home, GrantRequest { effort, ..self.same_terms() }).await?;
        self.effort = effort;
        Ok(())
    }

    async fn renew_grant(&mut self, home: &Home, request: GrantRequest) -> Result<()> {
        let prepared = profile::prepare(home, &request).await?;
        self.attachment.greeting = greeting(home, &prepared);
        self.attachment.grant = from_this_terminal(prepared.grant);
        Ok(())
    }
}

/// The request that would start a new session on the terms of `grant`.
fn terms(grant: &Grant, effort: Option<Effort>) -> GrantRequest {
    GrantRequest {
        directory: Some(grant.profile.directory.clone().into()),
        model: (grant.loan.model.api != domain::Api::Demo).then(|| grant.loan.model.name()),
        effort,
        agent: Some(grant.loan.agent.name.clone()),
        leeway: grant.profile.leeway(),
        ..GrantRequest::default()
    }
}

fn from_this_terminal(mut grant: Grant) -> Grant {
    grant.loan.terminal = host::process::identify(std::process::id());
    grant
}

fn wanted_view(prepared: &Prepared) -> WantedView<'_> {
    match &prepared.session {
        Some(session) => WantedView::Of(session),
        None => WantedView::NewIn(&prepared.grant.profile.directory),
    }
}

fn attachment(home: &Home, prepared: Prepared, views: &ViewFiles) -> Result<Attachment> {
    let session = prepared.session.clone().or_else(|| views.session());
    Ok(Attachment {
        session: session.unwrap_or_else(|| SessionId(host::new_id("ses"))),
        view: views.path(),
        interface: prepared.config.interface(),
        notice: Some(prepared.config.warnings.join("\n")).filter(|notice| !notice.is_empty()),
        greeting: greeting(home, &prepared),
        templates: Packed::of(&prepared.templates).context("the path of a command's file is not UTF-8; rename it")?,
        grant: from_this_terminal(prepared.grant),
        standing: Standing::Own,
    })
}

/// Its many small strings lie among all that was freed as they were read, and keep those pages in memory. A copy that is
/// made once they are gone lies close together.
fn compacted(attachment: Attachment) -> Attachment {
    let Ok(packed) = Packed::of(&attachment) else { return attachment };
    drop(attachment);
    host::heap::trim();
    packed.unpack()
}

fn greeting(home: &Home, prepared: &Prepared) -> Vec<String> {
    let demo = [
        "",
        "Then /model picks it. Meanwhile, try the offline demo model: it is a fixed script,",
        "but the tree, `skein ps` and `skein restart` are real.",
    ];
    let mut lines = first_run::hints(home);
    if prepared.has_no_model {
        lines.extend(config::no_model_help(home));
        lines.extend(demo.map(String::from));
    }
    lines
}
