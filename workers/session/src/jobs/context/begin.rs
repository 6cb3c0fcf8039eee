//! Beginning the turn of the first prompt in the queue.

use crate::input::Report;
use crate::jobs::launcher::Launcher;
use crate::machine::mentions::Mentions;
use crate::machine::{Change, Opening};
use crate::store::ledger::Ledger;
use domain::PromptKind;
use journal::Result;
use mailbox::Task;
use proto::Grant;
use std::path::PathBuf;

/// There is a task only if the prompt may name files, which must then be looked for, or is an MCP server's.
pub(crate) fn start(ledger: &mut Ledger, grant: &Grant, launcher: Launcher<'_>) -> Result<Option<Task>> {
    let Some(queued) = ledger.info().queue.first().cloned() else { return Ok(None) };
    let words = ledger.words_of(&queued)?;
    let is_users_prompt = ledger.info().parent.is_none() && queued.kind != PromptKind::Shell;
    if let Some(call) = grant.prompt_call(&words).filter(|_| is_users_prompt) {
        return Ok(Some(super::mcp_prompt::start(ledger, grant, call, launcher)));
    }
    // An attachment needs no approval, and a subagent's prompt is a model's words.
    let may_attach = ledger.info().parent.is_none() && words.contains('@');
    if let Some(terms) = grant.profile.command.as_ref().filter(|_| queued.kind != PromptKind::Shell)
        && let Some(agent) = terms.subagent()
    {
        let opening = Opening::Subtask { command: terms.name.clone(), agent: agent.into(), words };
        return ledger.commit_change(Change::BeginTurn(queued, opening)).map(|()| None);
    }
    let opening = match queued.kind {
        PromptKind::Shell => Opening::Command(words),
        _ if !may_attach => with_output(Mentions::default(), grant),
        _ => {
            let directory = PathBuf::from(&grant.profile.directory);
            let look = move || {
                let mentions = Mentions::of(&words, |path| directory.join(path).exists());
                Report::Mentions(mentions.checked(|mention| host::lines::fault(&directory, mention)))
            };
            return Ok(Some(launcher.report_from(PathBuf::from(&grant.profile.directory), look)));
        }
    };
    ledger.commit_change(Change::BeginTurn(queued, opening))?;
    Ok(None)
}

/// The prompt is still the first in the queue, or the machine would have dropped the job.
pub(crate) fn finish(ledger: &mut Ledger, mentions: Mentions, grant: &Grant) -> Result<()> {
    let Some(queued) = ledger.info().queue.first().cloned() else { return Ok(()) };
    ledger.commit_change(Change::BeginTurn(queued, with_output(mentions, grant)))
}

/// A saved command may want the output of shell commands with its words.
fn with_output(mentions: Mentions, grant: &Grant) -> Opening {
    match grant.profile.command.as_ref().filter(|terms| !terms.shell.is_empty()) {
        Some(terms) => Opening::WordsWithOutput(mentions, terms.shell.clone()),
        None => Opening::Words(mentions),
    }
}
