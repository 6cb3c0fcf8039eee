//! Giving the model the instructions of a package, once it has worked there.
//!
//! They go into the conversation, since a change to the system prompt makes a server read everything again. The
//! session's state says which have been given, and forgets those that a compaction or an undo takes away.

use crate::input::Report;
use crate::jobs::launcher::Launcher;
use crate::machine::Change;
use crate::store::ledger::Ledger;
use documents::Instructions;
use domain::{Message, Role, ToolState};
use mailbox::Task;
use proto::Grant;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toolspec::{Need, ToolCall};

/// A patch may name thousands of files, and each costs a few looks at the disk.
const PATHS_MAX: usize = 64;

/// Words that steer a turn come between a step's calls and the next step. No more of them are looked past.
const MESSAGES_MAX: u32 = 4;

/// Whether the newest messages may have calls that have worked in a package.
pub(crate) fn may_be_due(latest: Option<&Message>) -> bool {
    latest.is_some_and(|latest| latest.role == Role::Steer || latest.tools().next().is_some())
}

/// There is a task only if a call has named a path.
pub(crate) fn start(ledger: &Ledger, grant: Arc<Grant>, launcher: Launcher<'_>) -> Option<Task> {
    let directory = PathBuf::from(&grant.profile.directory);
    let paths = paths(ledger, &directory);
    if paths.is_empty() {
        return None;
    }
    let context = &ledger.info().context;
    let given: Vec<_> = context.instructed.iter().map(|instructed| instructed.file.clone()).collect();
    // About an eighth of the context. These words cannot be cut later, as a tool's output can.
    let bytes_max = grant.model_in_use(context).context_tokens(context.limit) as usize / 2;
    let home = ledger.shared.home.clone();
    Some(launcher.report_from(directory, move || {
        let mut found =
            super::instructions::read(&home, &grant, |reading| reading.for_paths(&paths, &given, bytes_max));
        grant.redact(&mut found.text);
        Report::Packages(Box::new(found))
    }))
}

pub(crate) fn store(ledger: &mut Ledger, found: Instructions) -> journal::Result<()> {
    if found.text.is_empty() {
        return Ok(());
    }
    ledger.commit_change(Change::Instruct { text: found.text.trim_start().into(), files: found.settled })?;
    if found.problems.is_empty() { Ok(()) } else { ledger.commit_change(Change::Note(found.problems.join("\n"))) }
}

fn paths(ledger: &Ledger, directory: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let mut message = ledger.latest().cloned();
    for _ in 0..MESSAGES_MAX {
        let Some(current) = message.take() else { break };
        for (part, tool) in current.tools().filter(|(_, tool)| tool.state == ToolState::Succeeded) {
            let input = ledger.shared.journal().text(part.text).unwrap_or_default();
            if let Ok(call) = toolspec::parse(&tool.name, &input) {
                paths.extend(named_by(&call).into_iter().take(PATHS_MAX).map(|path| directory.join(path)));
            }
        }
        if current.role == Role::Steer && current.no > 0 {
            message = ledger.shared.journal().message(&ledger.info().id, current.no - 1).ok();
        }
    }
    paths.truncate(PATHS_MAX);
    paths
}

fn named_by(call: &ToolCall) -> Vec<&str> {
    if let ToolCall::Bash(bash) = call {
        let entered =
            bash.command.trim_start().strip_prefix("cd ").and_then(|rest| rest.split(['&', ';', '\n']).next());
        let entered = entered.map(|folder| folder.trim().trim_matches(['"', '\'']));
        return bash.workdir.as_deref().or(entered).into_iter().collect();
    }
    let path = |need| if let Need::Read(path) | Need::Edit(path) = need { Some(path) } else { None };
    call.needs().into_iter().filter_map(path).collect()
}
