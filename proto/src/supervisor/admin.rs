//! Questions to the supervisor: one request and one reply on a connection.
//!
//! Invariant: these travel as JSON and only ever gain fields, so `ps`, `stop` and an upgrade work across versions.

mod handover;

pub use handover::HandedLease;

use crate::status::TreeStatus;
use domain::SessionId;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Status,
    /// Answered with [`Reply::Ready`] once the session server takes connections.
    Ready {
        /// Keep the tree up when it is idle.
        detach: bool,
        /// Start a worker that had been given up on.
        retry: bool,
    },
    /// Answered once the workers are gone.
    Stop,
    RestartWorker(String),
    /// Answered once this on-demand worker is running.
    Summon(String),
    RestartActor(SessionId),
    /// Hands the tree over to a new supervisor that runs this program.
    Replace {
        program: PathBuf,
        /// Let the steps in flight end first.
        patient: bool,
    },
    /// What the last supervisor held.
    Adopt {
        leases: Vec<HandedLease>,
        detached: bool,
        reason: String,
    },
    /// Writes a memory report.
    Report,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Status(TreeStatus),
    Ready(Build),
    Done,
    Report(PathBuf),
    /// The supervisor is on its way out; ask its successor.
    Leaving,
    Failed(String),
}

/// Which skein a process runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    pub version: String,
    /// The program file's modification time, which orders two builds of one version.
    pub built_ms: u64,
    pub protocol: u32,
    pub program: PathBuf,
}

impl Build {
    pub fn is_newer_than(&self, other: &Self) -> bool {
        let rank = |build: &Self| {
            let numbers: Vec<u64> = build.version.split(['.', '-']).map_while(|n| n.parse().ok()).collect();
            (numbers, build.built_ms)
        };
        rank(self) > rank(other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builds_are_ordered_by_version_then_by_age() {
        let build = |version: &str, built_ms| Build { version: version.into(), built_ms, ..Build::default() };
        assert!(build("0.10.0", 1).is_newer_than(&build("0.9.0", 2)));
        assert!(build("0.9.0", 3).is_newer_than(&build("0.9.0", 2)));
        assert!(!build("0.9.0", 2).is_newer_than(&build("0.9.0", 2)));
    }
}
