//! Making a session a task. The task and its first work are committed together, once its worktree is ready.

use super::caller::Caller;
use crate::input::{Edit, NewTask};
use crate::worktrees::{self, Name};
use anyhow::{Context, Result, ensure};
use domain::{Event, SessionId, SessionInfo};
use proto::Grant;
use proto::request::Spawn;
use proto::tasks::{FirstWork, Spawned, Workplace};
use std::sync::Arc;

pub(super) async fn spawn(caller: &Caller, Spawn { session, name, workplace, work }: Spawn) -> Result<Box<Spawned>> {
    let shared = &caller.shared;
    let grant = caller.grant()?;
    let stored = shared.journal().session(&session)?;
    if let Some(info) = stored.as_ref().filter(|info| info.task.as_ref().is_some_and(|task| !task.is_dropped)) {
        return again(caller, info, name, workplace, work).await;
    }
    ensure!(
        workplace == Workplace::Here || stored.as_ref().is_none_or(|info| !info.has_work()),
        "the session is busy, so it cannot move to a worktree; interrupt it first, or begin a new one"
    );
    let words = work.as_ref().map_or("", FirstWork::words);
    ensure!(work.is_none() || !words.trim().is_empty(), "the prompt is empty; say what you want done");
    let mut name = match name {
        Some(name) => Name::chosen(shared, &name)?,
        None => {
            let mut words = domain::text::head(&domain::embedded::own_words(words), 1 << 10).to_owned();
            grant.redact(&mut words);
            Name::from_words(shared, &words)?
        }
    };

    let mut directory = grant.profile.directory.clone();
    let mut worktree = None;
    let mut notes = Vec::new();
    if workplace == Workplace::NewWorktree {
        let made = worktrees::make(shared, &grant, &session, &mut name).await?;
        directory = made.directory;
        worktree = Some(Box::new(made.worktree));
        notes = made.notes;
    }
    host::fault::point("session.before_task");
    let created = Some(Event::TaskCreated { name: name.text.clone(), worktree });
    if let Err(error) = begin(caller, &session, &directory, created, work).await {
        let is_stored =
            shared.journal().session(&session)?.and_then(|info| info.task).is_some_and(|task| !task.is_dropped);
        if is_stored {
            worktrees::keep(shared, &session);
        } else if workplace == Workplace::NewWorktree {
            worktrees::settle(shared, &session).await?;
        }
        return Err(error);
    }
    host::fault::point("session.after_task");
    worktrees::keep(shared, &session);
    let task = caller.info(&session)?.task.context("the task was not stored")?;
    Ok(Box::new(Spawned { task: *task, directory, notes }))
}

/// The session is a task already, perhaps because this request has been sent before.
async fn again(
    caller: &Caller,
    info: &SessionInfo,
    name: Option<String>,
    workplace: Workplace,
    work: Option<FirstWork>,
) -> Result<Box<Spawned>> {
    let task = info.task.as_deref().context("it is no task")?.clone();
    ensure!(name.is_none_or(|name| name == task.name), "that session is named {} already; leave out --name", task.name);
    ensure!(
        workplace == Workplace::Here || task.worktree.is_some(),
        "that session is a task with no worktree; go on without one, or begin a new session"
    );
    // If its worktree has been deleted, the client has found it another place.
    let own = std::path::PathBuf::from(&info.directory);
    let is_there = tree::directories::try_run(info.directory.as_ref(), move || own.is_dir()).await?;
    let directory = if is_there { info.directory.clone() } else { caller.grant()?.profile.directory.clone() };
    begin(caller, &info.id, &directory, None, work).await?;
    Ok(Box::new(Spawned { task, directory, notes: Vec::new() }))
}

async fn begin(
    caller: &Caller,
    session: &SessionId,
    directory: &str,
    created: Option<Event>,
    work: Option<FirstWork>,
) -> Result<()> {
    let mut grant: Grant = (*caller.grant()?).clone();
    if grant.profile.directory != directory {
        grant.move_to_worktree(directory.into());
    }
    let task = NewTask { created, work, grant: Arc::new(grant) };
    caller.edit(session, Edit::Spawn(task.into())).await
}
