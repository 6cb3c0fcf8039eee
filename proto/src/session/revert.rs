//! An undo, a rewind or a redo, and what it reports.

use crate::tools::TurnKey;
use domain::diff::Diff;
use domain::{RewindScope, SessionId, SessionInfo};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revert {
    pub redo: bool,
    /// A rewind goes back to before the turn that has this message. An undo has `None`, and goes back one turn.
    pub to: Option<u32>,
    pub scope: RewindScope,
    /// If this is false, the report only says what would be done.
    pub apply: bool,
    /// Also overwrite what has changed since, and what may be someone else's.
    pub force: bool,
    /// Where the session stood when this was previewed. It is refused if the session has moved since.
    pub previewed_at: Option<Position>,
}

/// All of a session that decides which turns an undo, a rewind or a redo is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    messages: u32,
    conversation_back_to: Option<u32>,
    files_back_to: Option<u32>,
}

impl Position {
    pub fn of(info: &SessionInfo) -> Self {
        let files_back_to = info.rewinds.files_back_to(info.messages);
        Self { messages: info.messages, conversation_back_to: info.reverted, files_back_to }
    }
}

/// What `tools` is asked to do to the files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestoreOrder {
    pub session: SessionId,
    /// How many messages the session has. A redo brings back all that was undone while it had this many.
    pub messages: u32,
    /// The turns to undo, or those that a redo brings back, oldest first. Only those that may have changed files are named.
    pub turns: Vec<TurnKey>,
    pub how: Revert,
    /// All other files are left alone.
    pub only: Option<crate::review::FileKey>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RevertReport {
    pub diff: Diff,
    pub restored: Vec<String>,
    /// These are left alone, since they have been changed or committed since.
    pub conflicts: Vec<String>,
    /// These are left alone, since the change may be another session's or the user's.
    pub doubtful: Vec<String>,
    /// These cannot be restored. Each has its reason.
    pub lost: Vec<String>,
    /// Sentences about changes that are not known, and so cannot be named.
    pub gaps: Vec<String>,
    /// Sentences about what undo never covers.
    pub notes: Vec<String>,
    /// The number under which what was overwritten or removed is saved.
    pub saved_as: Option<u32>,
    /// The prompt that is undone.
    pub prompt: String,
    /// Where the session stood before.
    pub position: Position,
}

impl RevertReport {
    /// Whether `force` would restore more.
    pub fn can_be_forced(&self) -> bool {
        !self.conflicts.is_empty() || !self.doubtful.is_empty()
    }

    /// Whether every file that is covered is, or would be, as it was.
    pub fn is_exact(&self) -> bool {
        !self.can_be_forced() && self.lost.is_empty() && self.gaps.is_empty()
    }
}

/// Some of the prompts that a session can be rewound to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PromptList {
    /// How many the session has.
    pub total: u32,
    /// The oldest is first.
    pub prompts: Vec<ListedPrompt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedPrompt {
    /// The session's first prompt has the number 1.
    pub number: u32,
    pub message: u32,
    pub time_ms: u64,
    /// Its first words, safe to print.
    pub words: String,
    /// It is out of the conversation, and a redo would bring it back.
    pub is_undone: bool,
}

/// A session's changes, for `git apply`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    /// It is in this file, which its reader removes.
    pub file: PathBuf,
    /// The changed files that it lacks, each with its reason.
    pub left_out: Vec<String>,
    /// Sentences about changes that are not known.
    pub gaps: Vec<String>,
    /// Sentences about changes in it that may be someone else's.
    pub notes: Vec<String>,
}

/// The files that one undo or redo overwrote or removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedFiles {
    pub number: u32,
    pub is_redo: bool,
    pub at_ms: u64,
    pub files: u32,
    /// The first few.
    pub names: Vec<String>,
}
