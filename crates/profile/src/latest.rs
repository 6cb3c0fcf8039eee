//! Which session `--continue` means.

use domain::SessionInfo;
use host::project::Directories;
use journal::{Reader, Result};
use std::path::Path;

/// The directory's own newest session comes first, so that tasks do not displace the user's conversation. Only if it has
/// none does a recent one of another worktree count, and never one that is at work.
pub(crate) fn find(reader: &Reader, directory: &str) -> Result<Option<SessionInfo>> {
    if let Some(own) = reader.latest_session(directory)? {
        return Ok(Some(own));
    }
    let project = Directories::of(directory);
    let is_free = |session: &SessionInfo| session.parent.is_none() && !session.has_work() && session.damage().is_none();
    Ok(reader.recent_sessions(Some(&project), 1, is_free)?.pop())
}

/// Where a session of another worktree goes on, and a line that says so. A task's work stays in its own worktree.
pub(crate) fn place_for(session: &SessionInfo, here: String) -> (String, String) {
    let SessionInfo { directory, .. } = session;
    match session.task.as_deref().filter(|task| task.worktree.is_some() && Path::new(directory).is_dir()) {
        Some(task) => {
            (directory.clone(), format!("this continues the task {}, in its worktree {directory}", task.name))
        }
        None => (here, format!("this continues a session that began in {directory}, another worktree of this project")),
    }
}
