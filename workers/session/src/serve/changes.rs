//! What a session has changed in the files. The journal says which turns count, and `tools` knows what each of them did.

use super::caller::Caller;
use crate::jobs::tools_link;
use crate::shared::Shared;
use anyhow::{Result, bail};
use domain::{MessageState, Role, SessionInfo};
use proto::request::{Diff, ListSaved, MakePatch, Recover};
use proto::revert::{Patch, RevertReport, SavedFiles};
use proto::tools::{FromTools, TurnKey, WorkspaceRequest};
use std::path::PathBuf;
use tree::directories;

/// The turns travel in one frame, and this is more than the checkpoints' quota holds.
const TURNS_MAX: usize = 5000;

pub(super) const TOOLS_FAILED: &str = "the tools process failed; `skein logs tools` may say why";

/// Turns that may have changed files, and whose changes have not been taken back.
#[derive(Default)]
pub(crate) struct Turns {
    /// The oldest is first.
    pub(crate) keys: Vec<TurnKey>,
    /// Sentences about any that are missing.
    pub(super) gaps: Vec<String>,
}

/// Those from the message `first` on. The journal is read a page at a time, so that other sessions go on meanwhile.
pub(crate) async fn turns_from(shared: &Shared, info: &SessionInfo, first: u32) -> Result<Turns> {
    let mut turns = Turns::default();
    let mut end = info.messages;
    let mut changes_files = false;
    while end > first && turns.keys.len() <= TURNS_MAX {
        let page = shared.chore(|journal| journal.messages(&info.id, first..end)).await?;
        end = page.first().map_or(first, |message| message.no);
        for message in page.iter().rev() {
            let no = message.no;
            changes_files |= toolspec::may_have_changed_files(message);
            // A damaged prompt reads as a failed answer, and only the index still knows it.
            let is_damaged_prompt =
                message.state == MessageState::Failed && shared.journal().prompt_before(&info.id, no + 1)? == Some(no);
            if message.role != Role::User && !is_damaged_prompt {
                continue;
            }
            let is_out = message.state == MessageState::Undone || info.reverted.is_some_and(|from| no >= from);
            if changes_files && !info.rewinds.are_files_undone(no, is_out) {
                turns.keys.push(TurnKey { session: info.id.clone(), prompt: no });
            }
            changes_files = false;
        }
    }
    if turns.keys.len() > TURNS_MAX {
        turns.keys.truncate(TURNS_MAX);
        turns.gaps.push(format!("Only the newest {TURNS_MAX} turns that changed files are covered."));
    }
    if first < info.rewinds.forgotten_before() {
        turns
            .gaps
            .push("Some turns were rewound too long ago to know whether their files were, and may be missed.".into());
    }
    if let Some(parent) = info.parent.as_ref().filter(|_| !turns.keys.is_empty()) {
        turns
            .gaps
            .push(format!("What a subagent changes belongs to the session that began it: use `--session {parent}`."));
    }
    turns.keys.reverse();
    Ok(turns)
}

pub(super) async fn diff(caller: &Caller, Diff { session }: Diff) -> Result<Box<RevertReport>> {
    let turns = turns_from(&caller.shared, &caller.info(&session)?, 0).await?;
    let mut report = report(caller, WorkspaceRequest::Diff(turns.keys)).await?;
    report.gaps.extend(turns.gaps);
    Ok(Box::new(report))
}

pub(super) async fn patch(caller: &Caller, MakePatch { session }: MakePatch) -> Result<Patch> {
    let turns = turns_from(&caller.shared, &caller.info(&session)?, 0).await?;
    let FromTools::Patch(mut patch) = ask_tools(caller, WorkspaceRequest::Patch(turns.keys)).await? else {
        bail!(TOOLS_FAILED)
    };
    patch.gaps.extend(turns.gaps);
    Ok(patch)
}

pub(super) async fn list_saved(caller: &Caller, ListSaved { session }: ListSaved) -> Result<Vec<SavedFiles>> {
    let FromTools::Saved(saved) = ask_tools(caller, WorkspaceRequest::ListSaved(session)).await? else {
        bail!(TOOLS_FAILED)
    };
    Ok(saved)
}

pub(super) async fn recover(
    caller: &Caller,
    Recover { session, number, folder }: Recover,
) -> Result<Box<RevertReport>> {
    report(caller, WorkspaceRequest::Recover { session, number, folder: folder.into() }).await.map(Box::new)
}

/// Asks `tools` for a report, and takes any key out of its diff.
pub(super) async fn report(caller: &Caller, request: WorkspaceRequest) -> Result<RevertReport> {
    let grant = caller.grant()?;
    let FromTools::Report(mut report) = ask_tools(caller, request).await? else { bail!(TOOLS_FAILED) };
    report.diff.rewrite(|text| grant.redact(text));
    Ok(report)
}

pub(super) async fn ask_tools(caller: &Caller, request: WorkspaceRequest) -> Result<FromTools> {
    let grant = caller.grant()?;
    // An undo that waited for a dead mount would hold the session, and would happen at some time that nobody chose.
    let directory = PathBuf::from(&grant.profile.directory);
    directories::try_run(grant.profile.directory.as_ref(), move || directory.exists()).await?;
    match tools_link::ask(&caller.shared, grant, request).await? {
        FromTools::Failed(why) => bail!(why),
        answer => Ok(answer),
    }
}
