//! `skein merge` and `skein drop`.

use crate::launch;
use crate::output::{Out, note, notes};
use anyhow::{Result, bail};
use domain::text::head;
use domain::{MergeOutcome, SessionInfo};
use host::Home;
use profile::{GrantRequest, SessionChoice};
use proto::Grant;
use proto::request::{DropTask, HandBack, Merge};

/// As much of a commit's id as git shows in a large repository.
const SHORT_ID_BYTES: usize = 12;

pub(crate) async fn merge(home: &Home, task: &str, check: Option<String>, hands_back: bool) -> Result<()> {
    let (_, info) = profile::find_task(home, task)?;
    let grant = grant_of_checkout(home, &info).await?;
    let command = check.as_ref().or(grant.loan.setup.worktree.check.as_ref());
    let has_check = command.is_some_and(|command| !command.trim().is_empty());
    let outcome = launch::ask_until_answered(home, &grant, Merge { session: info.id.clone(), check }).await?;
    let name = info.task.as_ref().map_or(task, |task| &task.name);
    let worktree = info.task.as_ref().and_then(|task| task.worktree.clone()).unwrap_or_default();
    let base = &worktree.base;
    let why = match outcome {
        MergeOutcome::Merged { commit } => {
            let mut out = Out::new();
            out.line(format_args!(
                "merged: {base} has all the work of {name}, and is at {}",
                head(&commit, SHORT_ID_BYTES)
            ))?;
            out.flush()?;
            if !has_check {
                note("nothing was checked; --check, or `worktree.check` in the config, names a command that must pass");
            }
            return Ok(());
        }
        MergeOutcome::Conflict { files } => format!("it has conflicts with {base}, in {}", files.join(", ")),
        MergeOutcome::CheckFailed { command, output } => {
            note(output);
            format!("the check `{command}` failed")
        }
    };
    let cure = if hands_back {
        launch::ask(home, &grant, HandBack { session: info.id.clone() }).await?;
        format!("Its agent is mending that; merge again after `skein wait {name}`")
    } else {
        format!("`skein hand-back {name}` has its agent mend that; or do so yourself in {}", worktree.path)
    };
    bail!("{name} was not merged, and your checkout is as it was: {why}. {cure}")
}

/// Unlike `merge --hand-back`, this tries no merge first, so it never moves the base branch.
pub(crate) async fn hand_back_last(home: &Home, task: &str) -> Result<()> {
    let (_, info) = profile::find_task(home, task)?;
    let grant = grant_of_checkout(home, &info).await?;
    launch::ask(home, &grant, HandBack { session: info.id.clone() }).await?;
    let mut out = Out::new();
    out.line(format_args!("handed back to {}; merge it again once it is done", info.name()))?;
    Ok(out.flush()?)
}

pub(crate) async fn drop_task(home: &Home, task: &str, is_forced: bool) -> Result<()> {
    let (_, info) = profile::find_task(home, task)?;
    let grant = grant_of_checkout(home, &info).await?;
    let done = launch::ask_until_answered(home, &grant, DropTask { session: info.id, is_forced }).await?;
    let mut out = Out::new();
    out.line(done)?;
    Ok(out.flush()?)
}

/// The check is the one in the user's own config, whatever the task's branch has made of that.
async fn grant_of_checkout(home: &Home, info: &SessionInfo) -> Result<Grant> {
    let request =
        GrantRequest { directory: profile::in_checkout(info), ..GrantRequest::without_model(SessionChoice::New) };
    let prepared = profile::prepare(home, &request).await?;
    notes(&prepared.config.warnings);
    Ok(prepared.grant)
}
