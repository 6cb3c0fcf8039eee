//! Reading the agent's own prompt, and the instructions that hold for a whole turn.

use crate::input::Report;
use crate::jobs::launcher::Launcher;
use crate::machine::Change;
use crate::store::ledger::Ledger;
use documents::{Instructions, Reading};
use domain::Event;
use domain::text::{head, printable, size};
use host::Home;
use mailbox::Task;
use proto::Grant;
use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Twice the largest public agent. It is in every request.
const AGENT_BYTES_MAX: usize = 128 << 10;

pub(crate) fn start(home: &Home, grant: Arc<Grant>, launcher: Launcher<'_>) -> Task {
    host::fault::point("session.before_instructions");
    let home = home.clone();
    launcher.report_from(PathBuf::from(&grant.profile.directory), move || {
        let Instructions { text, mut problems, .. } = read(&home, &grant, |reading| reading.for_session());
        let mut text = agents_prompt(&grant, &mut problems) + &text;
        grant.redact(&mut text);
        Report::Instructions { text, problems, situation: super::situation::read(grant.profile.directory.as_ref()) }
    })
}

/// Commits the instructions if they have changed, and then tells the user of any problem with them.
pub(crate) fn store(ledger: &mut Ledger, text: &str, problems: &[String]) -> journal::Result<()> {
    let stored = ledger.info().context.instructions.and_then(|text| ledger.shared.journal().text(text).ok());
    if text == stored.unwrap_or_default() {
        return Ok(());
    }
    ledger.commit_text(text, |text| Event::ContextUpdated { text })?;
    if problems.is_empty() { Ok(()) } else { ledger.commit_change(Change::Note(problems.join("\n"))) }
}

/// This blocks.
pub(crate) fn read(home: &Home, grant: &Grant, gather: impl FnOnce(&Reading<'_>) -> Instructions) -> Instructions {
    // Most steps find no file, and need no policy.
    let sandbox = LazyCell::new(|| grant.profile.is_sandboxed().then(|| sandbox::Policy::of(home, grant)));
    let is_hidden =
        |real: &Path| sandbox.as_ref().is_some_and(|sandbox| sandbox.access(real) == sandbox::Access::Hidden);
    let directory = Path::new(&grant.profile.directory);
    let directory = &directory.canonicalize().unwrap_or_else(|_| directory.into());
    gather(&Reading { home, setup: &grant.loan.setup, agent: &grant.loan.agent, directory, is_hidden: &is_hidden })
}

/// The body of the agent's file, if it has one. This blocks.
fn agents_prompt(grant: &Grant, problems: &mut Vec<String>) -> String {
    let Some(file) = grant.loan.agent.prompt.file() else { return String::new() };
    let path = file.path.display();
    match documents::Contents::of(file) {
        Ok(contents) => {
            if contents.body.len() > AGENT_BYTES_MAX {
                problems.push(printable(&format!("{path} is cut after {}", size(AGENT_BYTES_MAX as u64))));
            }
            format!("\n\n{}", head(&contents.body, AGENT_BYTES_MAX))
        }
        Err(problem) => {
            let problem = printable(&format!("the agent's prompt cannot be read from {path}: {problem}"));
            problems.push(problem.clone());
            format!("\n\n[{problem}]")
        }
    }
}
