//! The work on git repositories that the session server asks of `tools`.

use domain::{MergeOutcome, Worktree};
use serde::{Deserialize, Serialize};

/// Each is safe to ask for again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum WorktreeOrder {
    /// Makes and prepares a worktree of the repository that the grant's directory is in.
    Make {
        name: String,
    },
    Merge {
        worktree: Box<Worktree>,
        title: String,
        check: Option<String>,
    },
    Remove {
        worktree: Box<Worktree>,
        is_forced: bool,
    },
    /// Brings to an end whatever a kill has left half done for the session.
    Settle,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WorktreeAnswer {
    Made(NewWorktree),
    /// The repository has a branch of that name already.
    BranchTaken,
    Merge(MergeOutcome),
    /// The words say what was removed.
    Removed(String),
    /// Nothing was half done, or it has been taken back.
    Unchanged,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewWorktree {
    pub worktree: Worktree,
    /// See [`crate::tasks::Spawned`] for these two.
    pub directory: String,
    pub notes: Vec<String>,
}
