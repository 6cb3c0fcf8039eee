//! Opening a session's changes for review, and reverting one file.

use super::caller::Caller;
use super::changes::{self, TOOLS_FAILED};
use super::merging;
use crate::input::{Edit, Input};
use anyhow::{Result, bail};
use domain::Event;
use proto::request::{OpenReview, RevertFile};
use proto::revert::{RestoreOrder, Revert, RevertReport};
use proto::review::{Review, ReviewOrder};
use proto::tools::{FromTools, WorkspaceRequest};
use std::sync::Arc;

pub(super) async fn open(caller: &Caller, OpenReview { session }: OpenReview) -> Result<Box<Review>> {
    let info = caller.info(&session)?;
    let turns = changes::turns_from(&caller.shared, &info, 0).await?;
    let has_worktree = info.task.as_ref().is_some_and(|task| task.worktree.is_some());
    let worktree = if has_worktree { Some(merging::worktree_of(&info)?.1.into()) } else { None };
    let order = ReviewOrder { session, turns: turns.keys, worktree };
    let FromTools::Review(mut review) = changes::ask_tools(caller, WorkspaceRequest::Review(order)).await? else {
        bail!(TOOLS_FAILED)
    };
    if review.merges_into.is_none() {
        review.notes.extend(turns.gaps);
    }
    Ok(review)
}

/// To a later undo this is as if the user had edited the file.
pub(super) async fn revert(caller: &Caller, RevertFile { session, file }: RevertFile) -> Result<Box<RevertReport>> {
    let hold = Arc::new(());
    let info = caller.ask(&session, |responder| Input::Hold(Arc::downgrade(&hold), responder)).await?;
    let turns = changes::turns_from(&caller.shared, &info, 0).await?;
    let how = Revert { apply: true, ..Revert::default() };
    let order =
        RestoreOrder { session: session.clone(), messages: info.messages, turns: turns.keys, how, only: Some(file) };
    let mut report = changes::report(caller, WorkspaceRequest::Restore(order)).await?;
    report.gaps.extend(turns.gaps);
    for file in report.restored.clone() {
        // The file is reverted whether or not this can be stored, so the request has not failed.
        if let Err(error) = caller.edit(&session, Edit::WhileHeld(Event::FileReverted { file }.into())).await {
            report.gaps.push(format!("The model will not be told ({error}), so say it in your next prompt."));
        }
    }
    Ok(Box::new(report))
}
