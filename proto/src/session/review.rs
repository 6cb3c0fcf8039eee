//! A session's changes, for the user to review.

use crate::tools::TurnKey;
use domain::{SessionId, Worktree};
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

/// What `tools` is asked to compare.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewOrder {
    pub session: SessionId,
    /// The oldest is first.
    pub turns: Vec<TurnKey>,
    /// If merging this would bring anything, that is shown in place of the turns' changes.
    pub worktree: Option<Box<Worktree>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// The diff, as `domain::diff::Entry` writes it. Its reader removes this file. A long hunk is cut into several that
    /// adjoin, and a long line is cut short, so each hunk is small and can be shown by itself.
    pub sheet: PathBuf,
    /// They are in the sheet's order.
    pub files: Vec<ReviewedFile>,
    /// The branch that these changes would be merged into, if they are a worktree's.
    pub merges_into: Option<String>,
    /// Sentences about what is not shown, or may be someone else's.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewedFile {
    pub key: FileKey,
    /// `None` if its lines were not compared.
    pub lines: Option<crate::tasks::LinesChanged>,
}

/// Stands for a file's path, which may be long and need not be text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileKey(u64);

impl FileKey {
    pub fn of(path: &Path) -> Self {
        let mut hasher = DefaultHasher::new();
        path.hash(&mut hasher);
        Self(hasher.finish())
    }
}
