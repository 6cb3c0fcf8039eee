//! Answering a client's requests. Each runs in its connection's task, and long ones yield between steps.

use super::caller::{Caller, through_restarts};
use super::{bearings, context_use};
use super::{changes, reading, revert, review};
use super::{merging, spawning};
use crate::directory::Order;
use crate::input::{Edit, Input};
use crate::jobs::tools_link;
use crate::request::errand;
use crate::shared::Shared;
use crate::store::retention;
use anyhow::{Context, Result, bail, ensure};
use domain::{Event, ModelError, SessionId, Summary};
use proto::history::ImportStep;
use proto::mcp::{McpListing, McpQuery, McpScope};
use proto::relay::Errand;
use proto::request::*;
use proto::tools::{FromTools, WorkspaceRequest};
use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tokio::task::yield_now;

/// The user has asked for the list and waits for it, so even a server that must first be downloaded gets its time.
const LISTING_TIME: Duration = Duration::from_secs(60);

/// A user who keeps the server so busy that a request gives way this often does not want it used for anything else.
const YIELDS_MAX: usize = 20;

/// Each arm wraps its answer in the variant of the same name, whose type is the one that the client expects.
pub(super) async fn answer(caller: Caller, request: AnyRequest, importing: &Importing) -> Result<AnyAnswer> {
    let shared = &caller.shared;
    Ok(match request {
        AnyRequest::NearestPrompt(request) => AnyAnswer::NearestPrompt(reading::nearest_prompt(&caller, request)?),
        AnyRequest::Find(request) => AnyAnswer::Find(reading::find(&caller, request).await?),
        AnyRequest::FindMany(request) => AnyAnswer::FindMany(reading::find_many(&caller, request).await?),
        AnyRequest::Branch(request) => AnyAnswer::Branch(bearings::branch(request).await),
        AnyRequest::ListSteps(request) => AnyAnswer::ListSteps(bearings::steps(&caller, request)?),
        AnyRequest::MeasureTurn(request) => AnyAnswer::MeasureTurn(bearings::turn(&caller, request)?.into()),
        AnyRequest::MeasureContext(request) => {
            AnyAnswer::MeasureContext(Box::pin(context_use::measure(&caller, request)).await?.into())
        }
        AnyRequest::EarlierPrompts(request) => {
            AnyAnswer::EarlierPrompts(reading::earlier_prompts(&caller, request).await?)
        }
        AnyRequest::Recall(request) => AnyAnswer::Recall(reading::recall(&caller, request).await?),
        AnyRequest::Prose(request) => AnyAnswer::Prose(reading::prose(&caller, request)?),
        AnyRequest::Source(request) => AnyAnswer::Source(reading::source(&caller, request)?),
        AnyRequest::ListSessions(request) => AnyAnswer::ListSessions(reading::sessions(&caller, request).await?),
        AnyRequest::Create(Create { session, directory, title }) => {
            AnyAnswer::Create(caller.edit(&session, Edit::Create { directory, title }).await?)
        }
        AnyRequest::Rename(Rename { session, title }) => {
            AnyAnswer::Rename(caller.edit(&session, Edit::Rename(title)).await?)
        }
        AnyRequest::Constrain(proto::request::Constrain { session, constraint }) => {
            AnyAnswer::Constrain(caller.edit(&session, Edit::Constrain(constraint.into())).await?)
        }
        AnyRequest::Fork(request) => AnyAnswer::Fork(fork(&caller, request).await?),
        AnyRequest::Delete(Delete { session }) => AnyAnswer::Delete(delete(&caller, &session).await?),
        AnyRequest::Withdraw(Withdraw { session, prompt }) => {
            AnyAnswer::Withdraw(caller.ask(&session, |responder| Input::Withdraw(prompt, responder)).await?)
        }
        AnyRequest::Move(request) => AnyAnswer::Move(move_session(&caller, request).await?),
        AnyRequest::OrderLoop(OrderLoop { session, order }) => {
            AnyAnswer::OrderLoop(caller.edit(&session, Edit::Loop(order, caller.grant()?)).await?)
        }
        AnyRequest::Restore(Restore { session, work }) => {
            AnyAnswer::Restore(caller.edit(&session, Edit::Restore(work, caller.grant()?)).await?)
        }
        AnyRequest::RevertTurn(request) => AnyAnswer::RevertTurn(revert::revert(&caller, request).await?),
        AnyRequest::Diff(request) => AnyAnswer::Diff(changes::diff(&caller, request).await?),
        AnyRequest::MakePatch(request) => AnyAnswer::MakePatch(changes::patch(&caller, request).await?),
        AnyRequest::OpenReview(request) => AnyAnswer::OpenReview(Box::pin(review::open(&caller, request)).await?),
        AnyRequest::RevertFile(request) => AnyAnswer::RevertFile(Box::pin(review::revert(&caller, request)).await?),
        AnyRequest::ListPrompts(request) => AnyAnswer::ListPrompts(revert::list_prompts(&caller, request).await?),
        AnyRequest::ListSaved(request) => AnyAnswer::ListSaved(changes::list_saved(&caller, request).await?),
        AnyRequest::Recover(request) => AnyAnswer::Recover(changes::recover(&caller, request).await?),
        AnyRequest::Spawn(request) => {
            AnyAnswer::Spawn(through_restarts(|| spawning::spawn(&caller, request.clone())).await?)
        }
        AnyRequest::Merge(request) => {
            AnyAnswer::Merge(through_restarts(|| merging::merge(&caller, request.clone())).await?)
        }
        AnyRequest::HandBack(request) => AnyAnswer::HandBack(Box::pin(merging::hand_back(&caller, request)).await?),
        AnyRequest::DropTask(request) => {
            AnyAnswer::DropTask(through_restarts(|| merging::drop_task(&caller, request.clone())).await?)
        }
        AnyRequest::OrderTask(request) => AnyAnswer::OrderTask(Box::pin(super::orders::order(&caller, request)).await?),
        AnyRequest::ListTools(request) => AnyAnswer::ListTools(list_tools(&caller, request.session).await?),
        AnyRequest::Import(Import { steps }) => AnyAnswer::Import(importing.take(steps).await?),
        AnyRequest::InUse(_) => {
            let working = shared.leases().all().into_iter().map(|lease| lease.session);
            AnyAnswer::InUse(working.chain(shared.attended.all()).collect())
        }
        AnyRequest::Departed(Departed { sessions }) => AnyAnswer::Departed(departed(shared, sessions)),
        AnyRequest::Queued(_) => AnyAnswer::Queued(shared.places.queued()),
        AnyRequest::Complete(request) => AnyAnswer::Complete(complete(&caller, request).await?),
        AnyRequest::AskAside(request) => AnyAnswer::AskAside(Box::pin(super::aside::ask(&caller, request)).await?),
        AnyRequest::StoreSummary(StoreSummary { session, summary: Summary { text, messages } }) => {
            let event = Event::Summarized { summary: text, messages };
            AnyAnswer::StoreSummary(caller.edit(&session, Edit::WhenIdle(event.into())).await?)
        }
        AnyRequest::Collect(Collect { retention }) => AnyAnswer::Collect(retention::collect(shared, retention).await?),
    })
}

fn departed(shared: &Shared, mut sessions: Vec<SessionId>) -> Vec<SessionId> {
    let present: HashSet<_> = shared.loaded.all().into_iter().chain(shared.attended.all()).collect();
    sessions.retain(|session| !present.contains(session) && !shared.leases().has(session));
    sessions
}

async fn fork(caller: &Caller, Fork { session, messages }: Fork) -> Result<SessionId> {
    let info = caller.info(&session)?;
    let finished = info.reverted.unwrap_or(info.messages.saturating_sub(info.turn.is_some().into()));
    let messages = messages.unwrap_or(finished).min(finished);
    ensure!(messages > 0, "there is nothing to fork yet");
    let mut fork = caller.shared.journal().begin_fork(&info, messages)?;
    while !caller.shared.chore(|journal| journal.continue_fork(&mut fork)).await? {}
    Ok(fork.id)
}

async fn delete(caller: &Caller, session: &SessionId) -> Result<()> {
    let task = caller.shared.journal().task_with_worktree(session)?;
    if let Some(name) = task {
        anyhow::bail!(
            "the task {name} would go with it, and still has a worktree; `skein drop {name}` removes that first"
        );
    }
    match caller.visit(session).await {
        // A session that cannot be read has no actor, and so no other writer.
        Some(Err(journal::Error::Damaged(_))) => caller.shared.journal().delete(session)?,
        _ => caller.edit(session, Edit::Delete(caller.id)).await?,
    }
    let _ = caller.directory.control(Order::Tidy);
    Ok(())
}

async fn move_session(caller: &Caller, Move { session, to }: Move) -> Result<()> {
    let grant = caller.grant()?;
    let expanded = match (to.strip_prefix('~'), grant.variable("HOME")) {
        (Some(rest), Some(home)) => format!("{home}{rest}"),
        _ => to.clone(),
    };
    let path = Path::new(&grant.profile.directory).join(expanded);
    let own = path.clone();
    let real = tree::directories::try_run(&path, move || own.canonicalize().ok().filter(|real| real.is_dir())).await?;
    let directory = real.and_then(|real| real.into_os_string().into_string().ok());
    let event = Event::Moved { directory: directory.with_context(|| format!("{to} is not a directory"))? };
    caller.edit(&session, Edit::WhenIdle(event.into())).await
}

/// Gives the names alone, since a schema for each may not fit an answer.
async fn list_tools(caller: &Caller, session: Option<SessionId>) -> Result<McpListing> {
    // `tools` starts servers for an owner, and ends them once that owner has left memory.
    let owner = session.clone().unwrap_or_else(|| SessionId(host::new_id("listing")));
    let _present = session.is_none().then(|| caller.shared.loaded.enter(&owner));
    let scope = McpScope::All { patience: LISTING_TIME };
    let request = WorkspaceRequest::ListTools(McpQuery { session: owner.clone(), scope, wanted: Vec::new() });
    let FromTools::Listed(mut listing) = tools_link::ask(&caller.shared, caller.grant()?, request).await? else {
        bail!("the tools process failed; `skein logs tools` may say why")
    };
    for tool in listing.servers.iter_mut().flat_map(|offer| &mut offer.tools) {
        tool.definition = None;
    }
    Ok(listing)
}

async fn complete(caller: &Caller, Complete { system, text }: Complete) -> Result<Completion> {
    let grant = caller.grant()?;
    let model = grant.loan.small_model.as_ref().context("small_model is not set")?;
    let errand = Errand { model: model.clone(), places: model.parallel, system, text };
    for _ in 0..YIELDS_MAX {
        match errand::complete(&caller.shared, errand.clone()).await {
            Some(Ok(mut text)) => {
                grant.redact(&mut text);
                return Ok(Completion::Text(text));
            }
            Some(Err(ModelError::Overflow { .. })) => return Ok(Completion::TooLong),
            Some(Err(error)) => return Err(error.into()),
            None => yield_now().await,
        }
    }
    bail!("the model is busy")
}

/// The session that a connection has partly imported, which is thrown away if the connection ends.
pub(super) struct Importing {
    shared: Arc<Shared>,
    unfinished: Mutex<Option<journal::Import>>,
}

impl Importing {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, unfinished: Mutex::default() }
    }

    async fn take(&self, steps: Vec<ImportStep>) -> Result<Vec<SessionId>> {
        let loaded = self.shared.loaded.all();
        self.shared.journal().begin_bulk()?;
        let import = |journal: &mut journal::Journal| {
            let mut unfinished = self.unfinished.lock().unwrap_or_else(PoisonError::into_inner);
            journal.import(&mut unfinished, steps, |id| loaded.contains(id))
        };
        let left = self.shared.chore(import).await?;
        while self.shared.chore(|journal| journal.index()).await? {}
        self.shared.journal().end_bulk()?;
        Ok(left)
    }
}

impl Drop for Importing {
    fn drop(&mut self) {
        if let Some(import) = self.unfinished.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            // If this fails, the next session server does it.
            let _ = self.shared.journal().abandon(import);
        }
    }
}
