//! Undo, rewind and redo. An undo is a rewind of both the files and the conversation, by one turn.
//!
//! Files are restored first and the event is committed second. Restoring again changes nothing, so after a crash between
//! the two the user only has to ask again.

use super::caller::Caller;
use super::changes::{self, Turns};
use crate::input::{Edit, Input};
use anyhow::{Context, Result, ensure};
use domain::text::one_line;
use domain::{Event, PartKind, RewindScope, Rewinds, SessionInfo};
use journal::Reader;
use proto::request::{ListPrompts, RevertTurn};
use proto::revert::{ListedPrompt, Position, PromptList, RestoreOrder, Revert, RevertReport};
use proto::tools::WorkspaceRequest;
use std::sync::Arc;

/// A longer prompt does not come back as the draft, since it shares its answer with a diff.
const PROMPT_BYTES_MAX: u64 = 64 << 10;

/// A page of prompts fits an answer, and each has about a line of its words.
const LISTED_MAX: u32 = 500;
const WORDS_BYTES_MAX: u32 = 100;

pub(super) async fn revert(caller: &Caller, RevertTurn { session, how }: RevertTurn) -> Result<Box<RevertReport>> {
    let hold = Arc::new(());
    let info = caller.ask(&session, |responder| Input::Hold(Arc::downgrade(&hold), responder)).await?;
    let position = Position::of(&info);
    ensure!(
        how.previewed_at.is_none_or(|then| then == position),
        "nothing was changed, since the session has moved on from what was shown; ask again"
    );
    let (report, event) = if how.redo { redo(caller, &info, how).await? } else { rewind(caller, &info, how).await? };
    host::fault::point("session.after_restore");
    if let Some(event) = event.filter(|_| how.apply) {
        caller.edit(&session, Edit::WhileHeld(event.into())).await?;
    }
    if how.redo && how.apply {
        for file in info.context.reverted_files.untold().filter(|file| report.restored.iter().any(|name| name == file))
        {
            caller.edit(&session, Edit::WhileHeld(Event::FileRedone { file: file.into() }.into())).await?;
        }
    }
    Ok(Box::new(RevertReport { position, ..report }))
}

/// `tools` is asked even if the journal has nothing to redo. It may have files that an earlier redo left, or that were
/// restored just before a crash.
async fn redo(caller: &Caller, info: &SessionInfo, how: Revert) -> Result<(RevertReport, Option<Event>)> {
    // `tools` needs the turns only for what release 0.1.0 undid, which it kept with each turn.
    let as_if_redone = SessionInfo { reverted: None, rewinds: Rewinds::default(), ..info.clone() };
    let turns = changes::turns_from(&caller.shared, &as_if_redone, info.reverted.unwrap_or(info.messages)).await?;
    let report = restore(caller, info, Turns { keys: turns.keys, gaps: Vec::new() }, how).await?;
    let first_undone = info.first_undone();
    ensure!(first_undone.is_some() || !report.restored.is_empty() || !report.is_exact(), "there is nothing to redo");
    Ok((report, first_undone.map(|message| Event::RevertCleared { message })))
}

async fn rewind(caller: &Caller, info: &SessionInfo, how: Revert) -> Result<(RevertReport, Option<Event>)> {
    let end = how.to.map_or(info.reverted.unwrap_or(info.messages), |message| message.saturating_add(1));
    let message = caller.shared.journal().prompt_before(&info.id, end)?.context("there is nothing to undo")?;
    let is_past = info.reverted.is_some_and(|first_undone| first_undone < message);
    ensure!(
        !is_past || !how.scope.has_conversation(),
        "that prompt is undone already; redo first, to go forward to it"
    );

    let mut report =
        if how.scope.has_files() { rewind_files(caller, info, message, how).await? } else { RevertReport::default() };
    let journal = caller.shared.journal();
    let prompt = journal.message(&info.id, message)?;
    if let Some(part) =
        prompt.parts.first().filter(|part| part.kind == PartKind::Text && part.text.bytes < PROMPT_BYTES_MAX)
    {
        report.prompt = journal.text(part.text)?;
    }
    let event = match how.scope {
        RewindScope::Files => Event::FilesReverted { message },
        scope => Event::RevertStaged { message, keeps_files: !scope.has_files() },
    };
    Ok((report, Some(event)))
}

async fn rewind_files(caller: &Caller, info: &SessionInfo, message: u32, how: Revert) -> Result<RevertReport> {
    let mut left = RevertReport::default();
    match info.rewinds.files_back_to(info.messages) {
        Some(back_to) if back_to < message => {
            ensure!(how.scope.has_conversation(), "the files are further back already; redo first, to go forward");
            let note = "The files had been rewound to an earlier prompt already, and stay so.".into();
            return Ok(RevertReport { notes: vec![note], ..RevertReport::default() });
        }
        Some(back_to) if back_to == message => return rewind_files_again(caller, info, back_to, how).await,
        // An undo is about one turn. A rewind answers for all of them, so it names what an earlier one left.
        Some(back_to) if how.to.is_some() => {
            left = rewind_files_again(caller, info, back_to, Revert { apply: false, force: false, ..how }).await?;
        }
        _ => {}
    }
    let turns = changes::turns_from(&caller.shared, info, message).await?;
    let mut report = restore(caller, info, turns, how).await?;
    add_new(&mut report.conflicts, [left.conflicts, left.restored].concat());
    add_new(&mut report.doubtful, left.doubtful);
    add_new(&mut report.lost, left.lost);
    add_new(&mut report.gaps, left.gaps);
    Ok(report)
}

/// For files that have been rewound to `message` already. Whatever that left is named again, or is forced.
async fn rewind_files_again(caller: &Caller, info: &SessionInfo, message: u32, how: Revert) -> Result<RevertReport> {
    let mut as_if_redone = SessionInfo { reverted: None, ..info.clone() };
    as_if_redone.rewinds.redo(info.messages);
    let turns = changes::turns_from(&caller.shared, &as_if_redone, message).await?;
    restore(caller, info, turns, how).await
}

fn add_new(list: &mut Vec<String>, mut more: Vec<String>) {
    more.retain(|item| !list.contains(item));
    list.append(&mut more);
}

async fn restore(caller: &Caller, info: &SessionInfo, turns: Turns, how: Revert) -> Result<RevertReport> {
    let order = RestoreOrder { session: info.id.clone(), messages: info.messages, turns: turns.keys, how, only: None };
    let mut report = changes::report(caller, WorkspaceRequest::Restore(order)).await?;
    report.gaps.extend(turns.gaps);
    Ok(report)
}

pub(super) async fn list_prompts(caller: &Caller, ListPrompts { session, first }: ListPrompts) -> Result<PromptList> {
    let info = caller.info(&session)?;
    let total = caller.shared.chore(|journal| journal.count_prompts(&session)).await?;
    let skipped = first.map_or(total.saturating_sub(LISTED_MAX), |first| first.saturating_sub(1));
    let messages = caller.shared.chore(|journal| journal.prompts(&session, skipped, LISTED_MAX)).await?;
    let mut prompts = Vec::new();
    for (index, message) in (1..).zip(messages) {
        prompts.push(caller.shared.chore(|journal| listed(journal, &info, skipped + index, message)).await?);
    }
    Ok(PromptList { total, prompts })
}

fn listed(reader: &Reader, info: &SessionInfo, number: u32, message: u32) -> Result<ListedPrompt> {
    let prompt = reader.messages(&info.id, message..message + 1)?.pop().context("that prompt is gone")?;
    let words = match prompt.parts.first() {
        Some(part) if let Some(command) = part.tool() => format!("!{}", command.summary),
        Some(part) => String::from_utf8_lossy(&reader.read(part.text.id, 0, 4 * WORDS_BYTES_MAX)?).into_owned(),
        None => prompt.error.unwrap_or_default(),
    };
    Ok(ListedPrompt {
        number,
        message,
        time_ms: prompt.time_ms,
        words: one_line(&words, WORDS_BYTES_MAX as usize),
        is_undone: info.reverted.is_some_and(|first_undone| message >= first_undone),
    })
}
