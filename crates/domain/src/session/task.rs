//! A task: a session that has a name, and usually a git worktree of its own.
//!
//! Invariant: these are stored as JSON, so names never change and a new field needs `#[serde(default)]`.

use crate::Event;
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub name: String,
    pub worktree: Option<Worktree>,
    /// How its latest merge ended.
    pub merge: Option<MergeOutcome>,
    /// It has left the board, its worktree is gone, and its name is free again.
    pub is_dropped: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Worktree {
    pub path: String,
    pub branch: String,
    /// The branch that it started from, and that it is merged into.
    pub base: String,
    /// The root of the checkout that it was made from.
    pub checkout: String,
    /// The git directory that all the repository's worktrees share.
    pub repository: String,
    /// What `worktree.copy` brought in. It is never committed.
    pub copied: Vec<String>,
    /// It was made for a sandboxed agent, so git and the check go into it only inside the sandbox.
    pub is_sandboxed: bool,
}

impl Worktree {
    /// The root of the checkout that has the git directory. A bare repository has none.
    pub fn main_checkout(&self) -> Option<&Path> {
        let repository = Path::new(&self.repository);
        repository.parent().filter(|_| repository.ends_with(".git"))
    }
}

/// A task's branch is its name after this.
pub const BRANCH_PREFIX: &str = "skein/";

/// A name is typed often, and is part of a folder's name.
const NAME_BYTES_MAX: usize = 80;

/// A name that is made from a prompt fits a column of the board.
const MADE_NAME_BYTES_MAX: usize = 24;

/// Whether a name can be a task's, and so end a branch's. The error is for the user.
pub fn check_task_name(name: &str) -> Result<(), String> {
    let is_bad_character = |c: char| c.is_control() || c.is_whitespace() || "~^:?*[\\".contains(c);
    let is_bad_piece = |piece: &str| piece.is_empty() || piece.starts_with('.') || piece.ends_with(".lock");
    let why = if name.is_empty() {
        "it is empty".into()
    } else if name.len() > NAME_BYTES_MAX {
        format!("it is over {NAME_BYTES_MAX} bytes")
    } else if let Some(c) = name.chars().find(|c| is_bad_character(*c)) {
        format!("a git branch's name cannot have {c:?} in it")
    } else if name.starts_with('-') || name.starts_with("ses_") {
        "it would be taken for a flag or for a session's id".into()
    } else if name.contains("..") || name.contains("@{") || name.ends_with('.') || name.split('/').any(is_bad_piece) {
        "git takes no such name for a branch".into()
    } else {
        return Ok(());
    };
    Err(format!("{name:?} cannot be a task's name, since {why}; choose one such as fix-login"))
}

/// A name from the first words of a prompt.
pub fn task_name_from(prompt: &str) -> String {
    let mut name = String::new();
    for word in prompt.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if name.len() + word.len() >= MADE_NAME_BYTES_MAX {
            break;
        }
        if !name.is_empty() {
            name.push('-');
        }
        name.push_str(&word.to_ascii_lowercase());
    }
    if name.is_empty() { "task".into() } else { name }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeOutcome {
    /// The base branch is at this commit.
    Merged { commit: String },
    /// These are the first of the files that conflict.
    Conflict { files: Vec<String> },
    /// `output` is the end of what the check printed.
    CheckFailed { command: String, output: String },
}

/// What a task, or any other session, is doing as far as the user cares. The board lists them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    /// It needs the user's answer.
    Waiting,
    Failed,
    Interrupted,
    Running,
    Queued,
    Paused,
    Done,
}

impl TaskState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::Running => "running",
            Self::Queued => "queued",
            Self::Paused => "paused",
            Self::Done => "done",
        }
    }
}

impl Task {
    pub(crate) fn apply(task: &mut Option<Box<Self>>, event: &Event) {
        match (event, task.as_deref_mut()) {
            (Event::TaskCreated { name, worktree }, _) => {
                let worktree = worktree.as_deref().cloned();
                *task = Some(Box::new(Self { name: name.clone(), worktree, merge: None, is_dropped: false }));
            }
            (Event::MergeEnded { outcome }, Some(task)) => task.merge = Some((**outcome).clone()),
            (Event::TaskDropped {}, Some(task)) => task.is_dropped = true,
            // New work makes the last merge's outcome a thing of the past.
            (Event::Prompted { .. }, Some(task)) => task.merge = None,
            _ => {}
        }
    }
}
