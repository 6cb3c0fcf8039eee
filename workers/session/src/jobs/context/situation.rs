//! Telling the model the date and the git branch, without changing what a server has cached.
//!
//! The system prompt keeps them as they were at the first turn. A later change is said with the next prompt.

use crate::machine::Change;
use crate::store::ledger::Ledger;
use domain::Message;
use std::path::Path;

/// This blocks.
pub(crate) fn read(directory: &Path) -> String {
    let now = host::timestamp(host::now_ms());
    let date = now.split('T').next().unwrap_or_default();
    let git = match host::files::repository(directory).map(host::project::branch) {
        Some(Some(branch)) => format!("The git branch is {branch}."),
        Some(None) => "This is a git repository.".into(),
        None => "This is no git repository.".into(),
    };
    format!("The date is {date} (UTC). {git}")
}

pub(crate) fn store(ledger: &mut Ledger, situation: String) -> journal::Result<()> {
    let is_due = match &ledger.info().context.situation {
        Some(told) => told.latest != situation && ledger.latest().is_some_and(Message::is_users),
        None => true,
    };
    if is_due { ledger.commit_change(Change::Situate(situation)) } else { Ok(()) }
}
