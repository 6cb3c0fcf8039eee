//! Between the session server and `tools`.
//!
//! Each call has a data connection of its own: `tools` names its incarnation, `session` sends [`ToTools::Run`], and
//! `tools` answers until `session` acknowledges the result. A control connection carries one [`ToolControl`].
//!
//! `skein jobs` uses a data connection too.

use crate::Grant;
use crate::hooks::{HookAnswer, Hooking};
use crate::mcp::{McpListing, McpQuery, PromptCall};
use crate::revert::{Patch, RestoreOrder, RevertReport, SavedFiles};
use crate::worktrees::{WorktreeAnswer, WorktreeOrder};
use domain::diff::CallDiff;
use domain::setup::Rule;
use domain::{Incarnation, JobId, SessionId, StartedJob, ToolFailure, Weigh};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallKey {
    pub session: SessionId,
    pub message: u32,
    pub part: u32,
    /// For a run of hooks, the number of its `hook.started`.
    pub hook: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CallOrder {
    pub key: CallKey,
    /// The tool's name.
    pub name: String,
    /// The arguments, as the JSON text that the model wrote.
    pub input: String,
    pub grant: Arc<Grant>,
    /// For a subagent, its parent's.
    pub turn: TurnKey,
    pub approver: Approver,
    pub hooking: Hooking,
}

/// On whose word a call runs, which decides how far the sandbox holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Approver {
    /// The rules and the mode allow it, or have yet to be asked.
    Rules,
    /// The user was asked, and agreed.
    User,
    /// The user typed the command or the path themselves, so the sandbox is not meant for it.
    Typist,
}

/// A turn, by the message that began it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnKey {
    pub session: SessionId,
    pub prompt: u32,
}

/// Work that is no call, has one answer, and is safe to ask for again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum WorkspaceRequest {
    ListTools(McpQuery),
    /// Asks one of the session's MCP servers for the text of a prompt.
    GetPrompt(SessionId, PromptCall),
    /// The turn is ending.
    Checkpoint(TurnKey),
    Restore(RestoreOrder),
    Diff(Vec<TurnKey>),
    Patch(Vec<TurnKey>),
    Review(crate::review::ReviewOrder),
    /// Counts the lines of the diff.
    CountLines(Vec<TurnKey>),
    /// Lists what the session's undos and redos have saved.
    ListSaved(SessionId),
    /// Writes what is saved under that number into a folder, whose path is absolute. No file there is overwritten.
    Recover {
        session: SessionId,
        number: u32,
        folder: std::path::PathBuf,
    },
    Worktree(SessionId, WorktreeOrder),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum ToTools {
    /// Asks whether the call needs approval. This has no effect, so it can be asked again.
    Inspect(Box<CallOrder>),
    /// Starts the call, or joins it if this incarnation has seen its key.
    Run(Box<CallOrder>),
    Request(Arc<Grant>, WorkspaceRequest),
    /// The result is committed and may be forgotten.
    Ack,
    ListJobs,
    ListCommands,
    /// It is answered once the job has gone.
    StopJob(JobId),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToolControl {
    Cancel(CallKey),
    /// `detail` names the question. An answer to one that no longer waits is ignored.
    Answer {
        key: CallKey,
        detail: String,
        answer: CallAnswer,
    },
}

/// What a call asks as it runs: its command wants to reach a host, or its MCP server has a question.
/// No two questions of one call have the same `detail`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallQuestion {
    pub detail: String,
    /// A server's question has none, and one about a host always has.
    pub always: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CallAnswer {
    Allowed,
    Denied,
    /// The answer to a server's question, or the reason why a host is denied.
    Words(String),
    /// A loop's time for an approval has run out.
    Unanswered,
    NobodyToAsk,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromTools {
    Hello(Incarnation),
    Inspected(Inspection),
    Listed(McpListing),
    Prompt(String),
    /// How many files the turn changed.
    Checkpointed(u32),
    Report(RevertReport),
    Patch(Patch),
    Review(Box<crate::review::Review>),
    Lines(crate::tasks::LinesChanged),
    Commands(Vec<crate::status::CommandStatus>),
    /// The newest is first.
    Saved(Vec<SavedFiles>),
    Worktree(Box<WorktreeAnswer>),
    /// The request could not be met, for this reason.
    Failed(String),
    /// From here on, a cancel will find the call.
    Accepted,
    Progress {
        tail: String,
        bytes: u64,
    },
    /// What the inspection, the call or the request waits for, in words that follow "waiting for"; `None` once it goes on.
    Waiting(Option<String>),
    /// The call's command waits for a [`ToolControl::Answer`]. Whoever joins the call is asked again.
    Asks(CallQuestion),
    Finished(Arc<ToolResult>),
    /// The jobs that are running, oldest first.
    Jobs(Vec<JobStatus>),
    /// Whether such a job was running.
    JobStopped(bool),
}

/// A background job that is running. As JSON, this is what `skein jobs --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobStatus {
    pub id: JobId,
    /// For a subagent's job, this is the parent.
    pub session: SessionId,
    pub directory: String,
    /// Any key has been taken out of it.
    pub command: String,
    /// The id of its process group.
    pub pid: u32,
    pub started_ms: u64,
    /// The ports on which the job listens in the sandbox.
    pub ports: Vec<ForwardedPort>,
}

/// A server in a workspace's own loopback, and the port of 127.0.0.1 at which the user reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForwardedPort {
    pub inside: u16,
    pub outside: u16,
}

impl std::fmt::Display for ForwardedPort {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "port {} in the sandbox is http://127.0.0.1:{} outside", self.inside, self.outside)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Inspection {
    Clear,
    /// All that the call would run or change: a command, or the text of a [`domain::diff::FileDiff`].
    Ask {
        detail: String,
        always: Vec<Rule>,
    },
    /// The user would be asked, but the `PermissionRequest` hooks come first.
    AskHooks,
    /// It would fail, so there is nothing to ask.
    Refused(ToolResult),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub failure: Option<ToolFailure>,
    pub output: String,
    pub diff: Option<Box<CallDiff>>,
    /// A `data:` URL.
    pub image: Option<String>,
    /// The files were changed, and then an `after_edit` command failed.
    pub has_failed_check: bool,
    /// What the call has left running in the background.
    pub jobs: Vec<StartedJob>,
    /// Only a run of hooks has this.
    pub hooks: Option<Box<HookAnswer>>,
}

impl ToolResult {
    pub fn success(output: impl Into<String>) -> Self {
        Self {
            failure: None,
            output: output.into(),
            diff: None,
            image: None,
            has_failed_check: false,
            jobs: Vec::new(),
            hooks: None,
        }
    }

    pub fn failed(cause: ToolFailure, output: impl Into<String>) -> Self {
        Self { failure: Some(cause), ..Self::success(output) }
    }

    /// What the model and the user are told when a call may or may not have had its effect.
    pub fn unknown(why: &str) -> Self {
        let advice =
            "It may have run wholly, in part or not at all, and it was not run again. Check before you repeat it.";
        Self::failed(ToolFailure::Unknown, format!("Outcome unknown: {why}. {advice}"))
    }
}

impl Weigh for CallOrder {
    fn weight(&self) -> usize {
        self.input.len() + self.grant.weight() + self.hooking.weight()
    }
}

impl Weigh for ToolResult {
    fn weight(&self) -> usize {
        self.output.len()
            + self.diff.as_deref().map_or(0, CallDiff::weight)
            + self.image.as_ref().map_or(0, String::len)
            + self.hooks.as_deref().map_or(0, HookAnswer::weight)
    }
}

impl Weigh for FromTools {
    fn weight(&self) -> usize {
        match self {
            Self::Hello(_)
            | Self::Listed(_)
            | Self::Checkpointed(_)
            | Self::Report(_)
            | Self::Patch(_)
            | Self::Review(_)
            | Self::Lines(_)
            | Self::Commands(_)
            | Self::Saved(_)
            | Self::Worktree(_)
            | Self::Failed(_)
            | Self::Accepted
            | Self::JobStopped(_)
            | Self::Waiting(_)
            | Self::Inspected(Inspection::Clear | Inspection::AskHooks) => 0,
            Self::Jobs(jobs) => jobs.iter().map(|job| job.command.len() + job.directory.len()).sum(),
            Self::Progress { tail: text, .. } | Self::Inspected(Inspection::Ask { detail: text, .. }) => text.len(),
            Self::Prompt(text) => text.len(),
            Self::Asks(question) => question.detail.len(),
            Self::Finished(result) => result.weight(),
            Self::Inspected(Inspection::Refused(result)) => result.weight(),
        }
    }
}
