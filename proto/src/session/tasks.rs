//! Tasks and the board, between a client and the session server.

use crate::client::{Prompt, Verdict};
use domain::{LoopRequest, MergeOutcome, PromptId, Question, SessionId, Task, TaskState};
use serde::{Deserialize, Serialize};

/// What a new task begins with. The ids are the client's, so that sending this again is harmless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FirstWork {
    Prompt(Prompt),
    Loop(PromptId, LoopRequest),
}

impl FirstWork {
    pub fn words(&self) -> &str {
        match self {
            Self::Prompt(prompt) => &prompt.text,
            Self::Loop(_, request) => &request.prompt,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Workplace {
    NewWorktree,
    /// The grant's own directory.
    Here,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spawned {
    pub task: Task,
    /// Where it works. That is a folder inside its worktree, if the grant's was one inside its checkout.
    pub directory: String,
    /// What the user should know, such as that their uncommitted changes are not in the worktree.
    pub notes: Vec<String>,
}

/// What the user can do to a session without opening it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TaskOrder {
    /// With no `question`, the first that waits is answered.
    Answer {
        question: Option<Question>,
        verdict: Verdict,
    },
    /// Answers the question that waits, or else steers the running turn, or else begins a turn.
    Send(Prompt),
    Cancel,
    Pause,
    Resume,
}

/// One session on the board: a task, any other session that has work, or a subagent of either.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoardRow {
    pub session: SessionId,
    pub parent: Option<SessionId>,
    /// Only a task has a name.
    pub name: Option<String>,
    pub title: String,
    pub state: TaskState,
    /// In one line: what it is doing, or why it failed or ended.
    pub doing: String,
    pub waiting_for: Option<WaitingFor>,
    pub directory: String,
    pub branch: Option<String>,
    pub merge: Option<MergeOutcome>,
    /// When its present work began, or its last.
    pub started_ms: u64,
    /// When that work ended, if it has.
    pub ended_ms: Option<u64>,
    pub cost_micros: u64,
    pub lines: Option<LinesChanged>,
    /// The memory of its commands and background jobs.
    pub memory_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaitingFor {
    pub question: Question,
    /// The call or the question, in one line.
    pub summary: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LinesChanged {
    pub added: u64,
    pub removed: u64,
}

/// A follower of the board gets a `Row` for each session that is on it, then `Whole`, and then whatever changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BoardNews {
    Row(Box<BoardRow>),
    Gone(SessionId),
    Whole,
}

impl domain::Weigh for BoardRow {
    fn weight(&self) -> usize {
        let merge = match &self.merge {
            Some(MergeOutcome::Conflict { files }) => files.iter().map(String::len).sum(),
            Some(MergeOutcome::CheckFailed { command, output }) => command.len() + output.len(),
            _ => 0,
        };
        size_of::<Self>() + self.title.len() + 2 * self.doing.len() + self.directory.len() + merge
    }
}
