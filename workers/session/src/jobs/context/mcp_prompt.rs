//! Beginning a turn with the prompt of an MCP server, which the user has called as a command.

use crate::input::Report;
use crate::jobs::launcher::Launcher;
use crate::jobs::tools_link;
use crate::machine::mentions::Mentions;
use crate::machine::{Change, Opening};
use crate::store::ledger::Ledger;
use domain::Outcome;
use journal::Result;
use mailbox::Task;
use proto::Grant;
use proto::mcp::PromptCall;
use proto::tools::{FromTools, WorkspaceRequest};
use std::sync::Arc;

pub(crate) fn start(ledger: &Ledger, grant: &Grant, call: PromptCall, launcher: Launcher<'_>) -> Task {
    let shared = ledger.shared.clone();
    let grant = Arc::new(grant.clone());
    let request = WorkspaceRequest::GetPrompt(ledger.info().id.clone(), call);
    launcher.spawn(|line| async move {
        let fetched = match tools_link::ask_for(Some(&line), &shared, grant, request).await {
            Ok(FromTools::Prompt(text)) => Ok(text),
            Ok(FromTools::Failed(why)) => Err(why),
            _ => Err("The MCP server could not be asked: `skein logs tools` may say why.".into()),
        };
        line.report(Report::ServedPrompt(fetched)).await;
    })
}

/// A server's words attach no file. If there are none the turn fails, since a model would only guess at the command.
pub(crate) fn finish(ledger: &mut Ledger, grant: &Grant, fetched: std::result::Result<String, String>) -> Result<()> {
    let Some(queued) = ledger.info().queue.first().cloned() else { return Ok(()) };
    match fetched {
        Ok(mut text) => {
            grant.redact(&mut text);
            ledger.commit_change(Change::BeginTurn(queued, Opening::Served(text)))
        }
        Err(mut why) => {
            grant.redact(&mut why);
            ledger.commit_change(Change::BeginTurn(queued, Opening::Words(Mentions::default())))?;
            ledger.commit_change(Change::EndTurn { outcome: Outcome::Failed, note: Some(why) })
        }
    }
}
