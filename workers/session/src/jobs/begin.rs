//! Beginning the turn of the first prompt in the queue.

use super::launcher::Launcher;
use crate::input::Report;
use crate::machine::mentions::Mentions;
use crate::machine::{Change, Opening};
use crate::store::ledger::Ledger;
use domain::PromptKind;
use journal::Result;
use mailbox::Task;
use proto::Grant;
use std::path::PathBuf;

/// There is a task only if the prompt may name files, which must then be looked for, or is an MCP server's.
pub(super) fn start(ledger: &mut Ledger, grant: &Grant, launcher: Launcher<'_>) -> Result<Option<Task>> {
    let Some(queued) = ledger.info().queue.first().cloned() else { return Ok(None) };
    let words = ledger.words_of(&queued)?;
    let is_users_prompt = ledger.info().parent.is_none() && queued.kind != PromptKind::Shell;
    if let Some(call) = grant.prompt_call(&words).filter(|_| is_users_prompt) {
        return Ok(Some(super::mcp_prompt::start(ledger, grant, call, launcher)));
    }
    // An attachment needs no approval, and a subagent's prompt is a model's words.
    let may_attach = ledger.info().parent.is_none() && words.contains('@');
    let opening = match queued.kind {
        PromptKind::Shell => Opening::Command(words),
        _ if !may_attach => Opening::Words(Mentions::default()),
        _ => {
            let directory = PathBuf::from(&grant.profile.directory);
            let look = move || Report::Mentions(Mentions::of(&words, |path| directory.join(path).exists()));
            return Ok(Some(launcher.report_from(PathBuf::from(&grant.profile.directory), look)));
        }
    };
    ledger.commit_change(Change::BeginTurn(queued, opening))?;
    Ok(None)
}

/// The prompt is still the first in the queue, or the machine would have dropped the job.
pub(super) fn finish(ledger: &mut Ledger, mentions: Mentions) -> Result<()> {
    let Some(queued) = ledger.info().queue.first().cloned() else { return Ok(()) };
    ledger.commit_change(Change::BeginTurn(queued, Opening::Words(mentions)))
}
