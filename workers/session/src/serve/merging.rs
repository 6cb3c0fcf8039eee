//! Merging a task, handing a failed merge back to its agent, and dropping a task.
//!
//! The session is held meanwhile, so its agent changes nothing. `tools` acts first and the event is committed second, and
//! the record that `tools` has left covers a crash between the two.

use super::caller::{Caller, Restarting};
use super::orders;
use super::own_grant::own_grant;
use crate::directory::Order;
use crate::input::{Edit, Input};
use crate::shared::Shared;
use crate::store::audience::ClientId;
use crate::worktrees::{self, TOOLS_FAILED};
use anyhow::{Context, Result, anyhow, bail, ensure};
use domain::{Event, MergeOutcome, PromptId, PromptKind, SessionId, SessionInfo, Task, Worktree};
use mailbox::Address;
use proto::Grant;
use proto::client::Prompt;
use proto::request::{DropTask, HandBack, Merge, OrderTask};
use proto::tasks::TaskOrder;
use proto::worktrees::{WorktreeAnswer, WorktreeOrder};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tree::intents::{Change, Intent};

/// New work on worktrees waits this long for each leftover, so that one on a dead mount does not hold it up for ever.
const SETTLE_TIME: Duration = Duration::from_secs(20);

pub(super) async fn merge(caller: &Caller, Merge { session, check }: Merge) -> Result<MergeOutcome> {
    let (_hold, info) = hold(caller, &session).await?;
    let (task, worktree) = worktree_of(&info)?;
    let mut grant = caller.grant()?;
    if !is_of_project(&grant, &worktree) {
        grant = own_grant(caller, &info, info.profile.as_deref()).await?;
    }
    let settings = &grant.loan.setup.worktree;
    ensure!(
        check.is_some() || !settings.has_untrusted_check,
        "the project's worktree.check waits for your trust; run `skein trust`, or give --check"
    );
    let check = check.or_else(|| settings.check.clone()).filter(|command| !command.trim().is_empty());
    let title = if info.title.trim().is_empty() { task.name.clone() } else { info.title.clone() };
    let order = WorktreeOrder::Merge { worktree: worktree.into(), title, check };
    let answer = worktrees::ask(&caller.shared, grant.clone(), &session, order).await;
    let WorktreeAnswer::Merge(mut outcome) =
        answer.map_err(|error| anyhow!("{} was not merged: {error}", task.name))?
    else {
        bail!(TOOLS_FAILED)
    };
    if let MergeOutcome::CheckFailed { command, .. } = &mut outcome {
        grant.redact(command);
    }
    host::fault::point("session.after_merge");
    conclude(caller, &session, Event::MergeEnded { outcome: outcome.clone().into() }).await?;
    Ok(outcome)
}

pub(super) async fn drop_task(caller: &Caller, DropTask { session, is_forced }: DropTask) -> Result<String> {
    orders::wait_until_wound_down(caller, &session).await?;
    let before = caller.info(&session)?;
    // A loop that is paused would otherwise be left to go on with no worktree.
    if before.is_task() && before.is_unfinished() {
        let name = before.name();
        ensure!(is_forced, "{name} has not finished; `skein cancel {name}` ends its work, and so does --force");
        cancel(caller, &session).await?;
    }
    let (_hold, info) = hold(caller, &session).await?;
    let task = info.task.as_deref().context("that session is no task; `skein board` lists them")?;
    let name = &task.name;
    if task.is_dropped {
        // An earlier try may have been cut off just after its commit.
        worktrees::keep(&caller.shared, &session);
        return Ok(format!("{name} has been dropped already"));
    }
    let mut done = format!("dropped {name}");
    if let Some(worktree) = &task.worktree {
        if !is_forced && let Some(heir) = task_based_on(&caller.shared, worktree)? {
            bail!("{name} was not dropped, since the task {heir} merges into its branch; merge and drop {heir} first");
        }
        let order = WorktreeOrder::Remove { worktree: worktree_of(&info)?.1.into(), is_forced };
        let answer = worktrees::ask(&caller.shared, caller.grant()?, &session, order).await;
        let WorktreeAnswer::Removed(what) = answer.map_err(|error| anyhow!("{name} was not dropped: {error}"))? else {
            bail!(TOOLS_FAILED)
        };
        done = format!("{done}: {what}");
    }
    conclude(caller, &session, Event::TaskDropped {}).await?;
    Ok(done)
}

/// The name of a task that was made from this worktree's branch, as a subagent's is.
fn task_based_on(shared: &Shared, worktree: &Worktree) -> Result<Option<String>> {
    let is_based = |other: &Worktree| other.base == worktree.branch && other.repository == worktree.repository;
    let mut after = None;
    loop {
        let page = shared.journal().tasks(after.as_ref())?;
        let Some(last) = page.last() else { return Ok(None) };
        after = Some(last.id.clone());
        let mut tasks = page.into_iter().filter_map(|info| info.task);
        if let Some(task) = tasks.find(|task| task.worktree.as_ref().is_some_and(is_based)) {
            return Ok(Some(task.name));
        }
    }
}

async fn cancel(caller: &Caller, session: &SessionId) -> Result<()> {
    let cancelled = orders::order(caller, OrderTask { session: session.clone(), order: TaskOrder::Cancel }).await;
    // The work may have ended by itself just then.
    if caller.info(session)?.is_unfinished() {
        cancelled?;
    }
    Ok(())
}

pub(super) async fn hand_back(caller: &Caller, HandBack { session }: HandBack) -> Result<()> {
    let info = caller.info(&session)?;
    let (task, worktree) = worktree_of(&info)?;
    let text = task.merge.as_ref().and_then(|outcome| what_to_mend(outcome, &worktree.base));
    let text = text.with_context(|| format!("{} has no failed merge to mend; merge it first", task.name))?;
    if let Some(parent) = &info.parent {
        bail!(
            "{} is a subagent's, which its parent instructs; tell {parent} to mend it in {}",
            task.name,
            worktree.path
        );
    }
    let prompt = Prompt { id: PromptId(host::new_id("prm")), text, kind: PromptKind::Say, command: None };
    orders::order(caller, OrderTask { session, order: TaskOrder::Send(prompt) }).await?;
    Ok(())
}

fn what_to_mend(outcome: &MergeOutcome, base: &str) -> Option<String> {
    let afterwards = "The user will then merge again.";
    match outcome {
        MergeOutcome::Merged { .. } => None,
        MergeOutcome::Conflict { files } => Some(format!(
            "Your work conflicts with what {base} has gained since you began. A merge of {base} is under way in your \
             worktree, with conflicts in:\n\n{}\n\nResolve each so that the intent of both sides is kept, remove the \
             markers, and `git add` the file. `git status` lists any others. Do not abort the merge. {afterwards}",
            files.join("\n")
        )),
        MergeOutcome::CheckFailed { command, output } => Some(format!(
            "Your worktree has been brought up to date with {base}, and the check `{command}` fails there. The end of \
             its output is:\n\n{output}\n\nMend the cause, and run the check to see it pass. {afterwards}"
        )),
    }
}

async fn hold(caller: &Caller, session: &SessionId) -> Result<(Arc<()>, SessionInfo)> {
    caller.shared.worktrees.settled().await;
    orders::wait_until_wound_down(caller, session).await?;
    let info = caller.info(session)?;
    if let Some(Task { name, .. }) = info.task.as_deref().filter(|_| info.has_work()) {
        bail!("{name} has not finished; `skein wait {name}` waits for it, and `skein cancel {name}` ends its work");
    }
    if let Some(worktree) = info.task.as_ref().filter(|task| !task.is_dropped).and_then(|task| task.worktree.as_ref()) {
        require_no_guest(&caller.shared, session, worktree)?;
    }
    let hold = Arc::new(());
    let info = caller.ask(session, |responder| Input::Hold(Arc::downgrade(&hold), responder)).await?;
    Ok((hold, info))
}

/// A fork of the task, or a session that the user has begun in its worktree, would have its files taken from under it.
fn require_no_guest(shared: &Shared, task: &SessionId, worktree: &Worktree) -> Result<()> {
    let journal = shared.journal();
    let mut after = None;
    loop {
        let mut page = journal.ids_on_board(after.as_ref())?;
        for id in page.iter().filter(|id| *id != task) {
            let Ok(Some(other)) = journal.session(id) else { continue };
            ensure!(
                !other.has_work() || !Path::new(&other.directory).starts_with(&worktree.path),
                "another session is at work in its worktree; `skein wait {id}` waits for it, and `skein cancel {id}` ends its work"
            );
        }
        after = page.pop();
        if after.is_none() {
            return Ok(());
        }
    }
}

pub(super) fn worktree_of(info: &SessionInfo) -> Result<(&Task, Worktree)> {
    let task =
        info.task.as_deref().context("that session is no task, and has no worktree; `skein board` lists the tasks")?;
    ensure!(!task.is_dropped, "{} has been dropped, and its worktree is gone", task.name);
    let worktree = task.worktree.clone();
    let mut worktree = worktree
        .with_context(|| format!("{} has no worktree: its changes are in {} already", task.name, info.directory))?;
    worktree.is_sandboxed |= info.profile.as_ref().is_some_and(|profile| profile.is_sandboxed());
    Ok((task, worktree))
}

/// Another project's grant has that project's check, rules and sandbox.
fn is_of_project(grant: &Grant, worktree: &Worktree) -> bool {
    let own = [Some(Path::new(&worktree.checkout)), Path::new(&worktree.path).parent(), worktree.main_checkout()];
    own.into_iter().flatten().any(|root| Path::new(&grant.profile.directory).starts_with(root))
}

async fn conclude(caller: &Caller, session: &SessionId, event: Event) -> Result<()> {
    match caller.edit(session, Edit::WhileHeld(event.into())).await {
        Ok(()) => {}
        Err(error) if error.is::<Restarting>() => return Err(error),
        Err(error) => bail!("git has done its part, but that could not be recorded ({error}); ask again"),
    }
    worktrees::keep(&caller.shared, session);
    Ok(())
}

/// Finishes, or takes back, whatever a kill has left half done. This runs once, as the session server starts.
pub(crate) async fn settle_worktrees(shared: Arc<Shared>, directory: Address<Order>) {
    let caller = Caller { shared, directory, id: ClientId(u64::MAX), lent: None };
    let intents: Vec<_> = Intent::all(&caller.shared.home).collect();
    for intent in intents {
        let settled = tokio::time::timeout(SETTLE_TIME, settle(&caller, &intent)).await;
        if let Err(error) = settled.map_err(anyhow::Error::from).flatten() {
            tracing::warn!(session = %intent.session, "could not settle {}: {error:#}", intent.worktree.path);
        }
    }
    caller.shared.worktrees.mark_settled();
}

async fn settle(caller: &Caller, Intent { session, worktree, change, .. }: &Intent) -> Result<()> {
    let task = caller.shared.journal().session(session)?.and_then(|info| info.task);
    let is_stored =
        task.is_some_and(|task| !task.is_dropped && task.worktree.is_some_and(|own| own.path == worktree.path));
    if *change == Change::Make && is_stored {
        worktrees::keep(&caller.shared, session);
        return Ok(());
    }
    match worktrees::settle(&caller.shared, session).await? {
        WorktreeAnswer::Merge(outcome) if is_stored => {
            conclude(caller, session, Event::MergeEnded { outcome: outcome.into() }).await
        }
        WorktreeAnswer::Removed(_) if is_stored => conclude(caller, session, Event::TaskDropped {}).await,
        _ => {
            worktrees::keep(&caller.shared, session);
            Ok(())
        }
    }
}
