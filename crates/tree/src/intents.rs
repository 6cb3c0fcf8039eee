//! Records of changes to a repository that a kill could leave half made.
//!
//! `tools` writes one before it begins, and `session` removes it once the outcome is in the journal. One that is found
//! later says what to finish, or to take back.

use domain::{SessionId, Worktree};
use host::{Home, files};
use proto::Grant;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// A record has a few paths, and the list of what was copied.
const RECORD_BYTES_MAX: u64 = 1 << 20;

/// With these, git is found and has the user's settings when no client is there to lend an environment.
const VARIABLES: [&str; 4] = ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Intent {
    pub session: SessionId,
    pub worktree: Worktree,
    pub change: Change,
    pub began_ms: u64,
    pub variables: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// This is taken back unless the journal has the task.
    Make,
    /// A task's work is committed and brought up to date in its own worktree. Only git's locks are cleared away.
    Prepare,
    /// The base branch moves between these commits, the second of which has passed its check. This is finished.
    Land { from: String, to: String },
    /// This is finished.
    Remove,
}

impl Intent {
    /// A session has one record at most, so this replaces any other.
    pub fn record(
        home: &Home,
        grant: &Grant,
        session: &SessionId,
        worktree: &Worktree,
        change: Change,
    ) -> io::Result<()> {
        let variable = |name: &&str| Some((name.to_string(), grant.variable(name)?.to_owned()));
        let intent = Self {
            session: session.clone(),
            worktree: worktree.clone(),
            change,
            began_ms: host::now_ms(),
            variables: VARIABLES.iter().filter_map(variable).collect(),
        };
        files::replace(&path_of(home, session), &serde_json::to_vec(&intent)?)
    }

    pub fn of(home: &Home, session: &SessionId) -> Option<Self> {
        read(&path_of(home, session))
    }

    pub fn all(home: &Home) -> impl Iterator<Item = Self> + use<> {
        let entries = fs::read_dir(home.intents()).into_iter().flatten().flatten();
        // A name with an extension is that of a record which is still being written.
        entries.map(|entry| entry.path()).filter(|path| path.extension().is_none()).filter_map(|path| read(&path))
    }

    pub fn forget(home: &Home, session: &SessionId) {
        let _ = fs::remove_file(path_of(home, session));
    }
}

fn path_of(home: &Home, session: &SessionId) -> PathBuf {
    home.intents().join(format!("{:016x}", host::stable_hash(session.0.as_bytes())))
}

fn read(path: &Path) -> Option<Intent> {
    serde_json::from_slice(&files::read_capped(path, RECORD_BYTES_MAX).ok()?).ok()
}
