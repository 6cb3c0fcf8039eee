//! One session of an editor's. It follows the journal, so it rides out a restart of any worker.

use crate::approvals::Approvals;
use crate::reporter::Reporter;
use crate::requests::PromptText;
use crate::rpc::{self, RequestId};
use crate::schema::{
    AvailableCommand, AvailableCommandsUpdate, ConfigOptionUpdate, CurrentModeUpdate, NewSessionResponse,
    PromptResponse, SessionUpdate, SetSessionConfigOptionResponse, SetSessionModeResponse, StopReason,
};
use crate::settings::{self, Settings};
use anyhow::{Context, Result, anyhow, ensure};
use client::{Connection, Outage, Update};
use domain::setup::{Expanded, McpServer, Template};
use domain::{Event, Outcome, PromptId, PromptKind, Question, SessionId, SessionInfo, SessionStatus};
use host::Home;
use journal::{Change, Reader};
use mailbox::Receiver;
use profile::Prepared;
use proto::client::{FromSession, Interrupt, Live, Prompt, ToSession, Verdict};
use proto::request::Create;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// A session server that stays away for longer than this fails the turn's request.
const RECONNECT_TIME: Duration = Duration::from_secs(30);

/// A session that the editor has asked for.
pub(crate) struct Opening {
    pub(crate) request: RequestId,
    pub(crate) id: SessionId,
    pub(crate) prepared: Prepared,
    /// The editor's own MCP servers.
    pub(crate) servers: Vec<McpServer>,
}

/// What the editor wants of a session.
pub(crate) enum Order {
    Prompt {
        request: RequestId,
        text: PromptText,
        /// Keeps the session from being let go.
        pending: Arc<()>,
    },
    SetMode {
        request: RequestId,
        name: String,
    },
    SetOption {
        request: RequestId,
        option: String,
        value: String,
    },
    Cancel,
    /// The editor has answered our permission request with this id.
    Answer {
        request: String,
        verdict: Verdict,
    },
}

impl domain::Weigh for Order {
    fn weight(&self) -> usize {
        match self {
            Self::Prompt { text, .. } => text.whole.len() + text.files.len(),
            Self::Answer { verdict: Verdict::Words(text), .. } => text.len(),
            Self::SetMode { name, .. } => name.len(),
            Self::SetOption { option, value, .. } => option.len() + value.len(),
            _ => 0,
        }
    }
}

/// A prompt of the editor's, whose request is answered when its turn ends.
struct Turn {
    request: RequestId,
    prompt: PromptId,
    is_cancelled: bool,
    /// Why the latest failed step failed.
    error: Option<String>,
    /// That step was declined by the model or its provider.
    is_declined: bool,
    _pending: Arc<()>,
}

impl Turn {
    /// Returns how the turn has ended, if `event` ends it.
    fn observe(&mut self, event: &Event) -> Option<Result<StopReason>> {
        match event {
            Event::StepFailed { error, is_declined, .. } => {
                self.error = Some(error.clone());
                self.is_declined = *is_declined;
                None
            }
            Event::TurnEnded { prompt, outcome } if *prompt == self.prompt => Some(self.stop_reason(*outcome)),
            Event::Withdrawn { prompt } if *prompt == self.prompt => Some(Ok(StopReason::Cancelled)),
            _ => None,
        }
    }

    fn stop_reason(&mut self, outcome: Outcome) -> Result<StopReason> {
        match (outcome, self.error.take()) {
            (Outcome::Failed, _) if self.is_declined => Ok(StopReason::Refusal),
            (Outcome::Failed, Some(error)) => Err(anyhow!(error)),
            (Outcome::Failed, None) => Ok(StopReason::MaxTokens),
            (Outcome::Completed, _) if !self.is_cancelled => Ok(StopReason::EndTurn),
            _ => Ok(StopReason::Cancelled),
        }
    }
}

struct Session {
    home: Home,
    id: SessionId,
    settings: Settings,
    templates: Vec<Template>,
    reader: Reader,
    changes: journal::Follower,
    /// Its updates say only when to look at the journal.
    server: client::Follower,
    /// This is false once the tree has been given up on, until the next prompt.
    is_connected: bool,
    turn: Option<Turn>,
    approvals: Approvals,
}

/// Answers the request that opened the session, and then takes orders.
pub(crate) async fn run(home: Home, opening: Opening, mut orders: Receiver<Order>) {
    let request = opening.request.clone();
    let mut session = match Session::open(home, opening).await {
        Ok(session) => session,
        Err(error) => return rpc::fail(&request, error),
    };
    session.greet(&request);
    loop {
        let handled = tokio::select! {
            order = orders.recv() => match order {
                Some(order) => session.obey(order).await,
                None => return session.end_turn(Ok(StopReason::Cancelled)),
            },
            update = session.server.next(), if session.is_connected => match update {
                Update::Lost(outage) => session.outlast(outage).await,
                Update::Message(FromSession::Live(Live::Waiting(Some(what)))) => {
                    session.reporter().remark(&format!("Waiting for {what}."));
                    Ok(())
                }
                Update::Connected | Update::Message(_) => Ok(()),
            },
        };
        // Even after a failure, the journal may hold the turn's real end.
        let caught_up = session.catch_up().await;
        if let Err(error) = handled.and(caught_up) {
            session.end_turn(Err(error));
        }
    }
}

/// Reports the session's history, and returns a follower that goes on exactly where that ends.
fn replay(reporter: &Reporter<'_>) -> journal::Result<journal::Follower> {
    let Reporter { reader, session, .. } = *reporter;
    // Only the latest message can still change, so only it is read together with the follower's place.
    let (settled, latest, follower) = reader.snapshot(|| {
        let info = reader.session(session)?.unwrap_or_else(|| SessionInfo::new(session.clone()));
        let follower = journal::Follower::after(reader, session.clone(), info.seq)?;
        match (info.reverted, info.messages.checked_sub(1)) {
            (Some(first_undone), _) => Ok((first_undone, None, follower)),
            (None, Some(last)) => Ok((last, Some(reader.message(session, last)?), follower)),
            (None, None) => Ok((0, None, follower)),
        }
    })?;
    for no in 0..settled {
        reporter.replay(&reader.message(session, no)?)?;
    }
    if let Some(latest) = latest {
        reporter.replay(&latest)?;
    }
    Ok(follower)
}

/// What the user's words mean: `/compact`, one of the user's own commands, or just words.
fn read_prompt(id: PromptId, PromptText { whole: text, files }: PromptText, templates: &[Template]) -> Result<Prompt> {
    if let Some(focus) = text.trim().strip_prefix("/compact")
        && (focus.is_empty() || focus.starts_with(' '))
    {
        return Ok(Prompt { id, text: focus.into(), kind: PromptKind::Compact, command: None });
    }
    // A file's text is no argument. Cut into words, it would pass for the user's own, and reach the command's shell.
    let words = if files.is_empty() { text.clone() } else { domain::embedded::own_words(&text) };
    let Expanded { text, command } = match documents::expand(templates, &words)? {
        Some(Expanded { text, command }) => Expanded { text: text + &files, command },
        None => Expanded::plain(text),
    };
    Ok(Prompt { id, text, kind: PromptKind::Say, command })
}

impl Session {
    async fn open(home: Home, Opening { id, prepared, servers, .. }: Opening) -> Result<Self> {
        let Prepared { grant, templates, config, .. } = prepared;
        let settings = Settings::new(grant, servers, &config).await;
        let grant = &settings.grant;
        // It is stored now, so that the editor can load it again even with no prompt.
        let create = Create { session: id.clone(), directory: grant.profile.directory.clone(), title: String::new() };
        Connection::open(&home).await?.ask(create).await?;
        let reader = Reader::open(home.data())?.context("there is no journal")?;
        let changes =
            replay(&Reporter { reader: &reader, session: &id, directory: Path::new(&grant.profile.directory) })?;
        let mut session = Self {
            server: client::Follower::of_session(&home, &id).resuming(grant.clone()),
            home,
            id,
            settings,
            templates,
            reader,
            changes,
            is_connected: true,
            turn: None,
            approvals: Approvals::default(),
        };
        session.catch_up().await?;
        Ok(session)
    }

    fn reporter(&self) -> Reporter<'_> {
        Reporter {
            reader: &self.reader,
            session: &self.id,
            directory: Path::new(&self.settings.grant.profile.directory),
        }
    }

    fn greet(&self, request: &RequestId) {
        // The answer to `session/load` has the same fields, apart from the id, which does no harm there.
        let opened = NewSessionResponse::new(self.id.0.clone());
        rpc::respond(request, opened.modes(self.settings.modes()).config_options(self.settings.options()));

        let mut commands: Vec<_> =
            self.templates.iter().map(|own| AvailableCommand::new(&own.name, &own.description)).collect();
        commands.push(AvailableCommand::new("compact", "Summarise the context"));
        self.reporter().send(SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands)));
    }

    /// Waits for a session server. A tree that has gone is started again only for the sake of a turn.
    async fn outlast(&mut self, outage: Outage) -> Result<()> {
        self.is_connected = false;
        self.reader.require_in_place()?;
        let is_wanted = self.turn.is_some() || tree::supervisor_pid(&self.home).is_some();
        ensure!(is_wanted && !self.home.stop_marker().exists(), "the tree was stopped");
        ensure!(outage.waited < RECONNECT_TIME, "the session server cannot be reached; see `skein ps`");
        tree::check_protocol(&tree::ensure(&self.home).await?)?;
        self.is_connected = true;
        Ok(())
    }

    fn end_turn(&mut self, ending: Result<StopReason>) {
        let Some(turn) = self.turn.take() else { return };
        match ending {
            Ok(stop_reason) => rpc::respond(&turn.request, PromptResponse::new(stop_reason)),
            Err(error) => rpc::fail(&turn.request, error),
        }
    }

    async fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Prompt { request, .. } if self.turn.is_some() => {
                rpc::fail(&request, anyhow!("a turn is running; cancel it first"));
            }
            Order::Prompt { request, text, pending } => self.begin_turn(request, text, pending).await?,
            Order::SetMode { request, name } => self.set_mode(&request, &name).await,
            Order::SetOption { request, option, value } => self.set_option(&request, &option, &value).await,
            Order::Cancel => {
                if let Some(turn) = &mut self.turn {
                    turn.is_cancelled = true;
                }
            }
            Order::Answer { request, verdict } => {
                if let Some(question) = self.approvals.find(&self.id, &request)
                    && self.send_answer(question, verdict).await.is_err()
                {
                    self.approvals.forget(question);
                }
            }
        }
        Ok(())
    }

    async fn begin_turn(&mut self, request: RequestId, text: PromptText, _pending: Arc<()>) -> Result<()> {
        let id = PromptId(host::new_id("prm"));
        self.turn =
            Some(Turn { request, prompt: id.clone(), is_cancelled: false, error: None, is_declined: false, _pending });
        let prompt = read_prompt(id, text, &self.templates)?;
        ensure!(
            prompt.text.len() <= domain::PROMPT_BYTES_MAX,
            "the prompt is over 2 MB; name the file, and leave out its text"
        );
        self.reader.require_in_place()?;
        tree::check_protocol(&tree::revive(&self.home).await?)?;
        if !self.is_connected {
            self.server = client::Follower::of_session(&self.home, &self.id).resuming(self.settings.grant.clone());
            self.is_connected = true;
        }
        self.server.send(ToSession::Lend(self.settings.grant.clone().into())).await;
        Ok(self.server.deliver(prompt).await?)
    }

    async fn set_mode(&mut self, request: &RequestId, name: &str) {
        if let Err(error) = self.settings.set(&self.home, settings::AGENT, name).await {
            return rpc::fail(request, error);
        }
        // The agent is one of the options too, and may have a model of its own.
        self.reporter().send(SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(self.settings.options())));
        rpc::respond(request, SetSessionModeResponse::new());
    }

    async fn set_option(&mut self, request: &RequestId, option: &str, value: &str) {
        let before = self.settings.grant.profile.clone();
        let mut remarks = match self.settings.set(&self.home, option, value).await {
            Ok(warnings) => warnings,
            Err(error) => return rpc::fail(request, error),
        };
        let now = self.settings.grant.profile.clone();
        if self.turn.is_some() && now != before {
            let running = self.reader.session(&self.id).ok().flatten().and_then(|info| info.turn?.profile);
            if now.mode != before.mode && running.is_some_and(|running| running.mode.may_ease_into(now.mode)) {
                self.server.send(ToSession::Lend(self.settings.grant.clone().into())).await;
                self.server.send(ToSession::Ease).await;
            } else {
                remarks.push("The change holds from the next prompt.".into());
            }
        }
        for remark in remarks {
            self.reporter().remark(&remark);
        }
        if now.agent != before.agent {
            self.reporter().send(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(now.agent)));
        }
        rpc::respond(request, SetSessionConfigOptionResponse::new(self.settings.options()));
    }

    /// The answer goes on a connection of its own, so that no news is passed over while it is confirmed.
    async fn send_answer(&self, question: Question, verdict: Verdict) -> Result<(), client::Error> {
        let mut connection = Connection::lending(&self.home, &self.settings.grant).await?;
        connection.follow(&self.id).await?;
        connection.reply(question, verdict).await
    }

    /// Reports what is new, and then presses on with a cancel, or asks about the calls that wait.
    async fn catch_up(&mut self) -> Result<()> {
        // These are read first, so that every call that is asked about has been reported by then.
        let info = self.reader.session(&self.id)?.context("the session has been deleted")?;
        let waiting = match info.status {
            SessionStatus::Waiting => Some(self.reader.message(&self.id, info.messages - 1)?),
            _ => None,
        };
        self.report_changes()?;

        if let Some(turn) = self.turn.as_ref().filter(|turn| turn.is_cancelled) {
            if info.status != SessionStatus::Cancelling {
                let interrupt = Interrupt { session: self.id.clone(), prompt: turn.prompt.clone() };
                // One that is lost is sent again after the next update.
                let _ = client::interrupt(&self.home, interrupt).await;
            }
        } else if let Some(latest) = waiting {
            let directory = Path::new(&self.settings.grant.profile.directory);
            self.approvals.ask_new(&Reporter { reader: &self.reader, session: &self.id, directory }, &latest)?;
        }
        Ok(())
    }

    fn report_changes(&mut self) -> Result<()> {
        loop {
            let changes = self.changes.next(&self.reader)?;
            for change in &changes {
                self.reporter().report(change, self.turn.as_ref().map(|turn| &turn.prompt))?;
                if let (Change::Event(record), Some(turn)) = (change, &mut self.turn)
                    && let Some(ending) = turn.observe(&record.event)
                {
                    self.end_turn(ending);
                }
            }
            // Text that only grows is left for the next update, so that a fast model cannot keep a cancel unread.
            if changes.iter().all(|change| matches!(change, Change::Grew { .. })) {
                return Ok(());
            }
        }
    }
}
