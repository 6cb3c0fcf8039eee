//! What a session is made of: plain types and pure functions, with no I/O.
//!
//! [`Event`] is what the journal keeps. [`Message`] and [`SessionInfo`] are what events add up to, and the journal, the
//! session server and the screen all add them up with the same functions.
//!
//! Invariant: these types also travel between processes, so none is recursive or uses a serde attribute that bincode
//! cannot decode.

pub mod diff;
mod event;
mod id;
mod model;
mod secret;
mod session;
mod terms;
mod transcript;
mod writing;

pub use event::{CompactionReason, Event, Finish, Interruption, Outcome, PromptKind, Record, ToolFailure, Usage};
pub use id::{Incarnation, JobId, ProcessId, PromptId, SessionId, TextId, TextRef};
pub use model::access::{
    Access, KeyCommand, KeySource, Login, McpLogin, OAuthClient, PlanModel, ProviderStatus, Tokens,
};
pub use model::feature::Feature;
pub use model::preamble::{Preamble, ToolSpec};
pub use model::quirks::{Dialect, EffortField, Quirks};
pub use model::reply::{ModelError, Piece, Seal};
pub use model::server::{Served, Server};
pub use model::{Api, Effort, Efforts, Facts, Listed, Model, Price, Reasoning, Route};
pub use secret::Secret;
pub use session::background::StartedJob;
pub use session::clock::Clocks;
pub use session::looping::{Loop, LoopLimits, LoopOrder, LoopRequest, LoopStage, LoopTurn, micros, milliseconds};
pub use session::task::{BRANCH_PREFIX, MergeOutcome, Task, TaskState, Worktree, check_task_name, task_name_from};
pub use session::{
    Activity, Asked, CallPlace, ContextState, Ending, Health, Imported, Instructed, Joined, Listing, OpenCalls, Origin,
    Outage, Progress, QueuedPrompt, RevertedFiles, RewindScope, Rewinds, Scope, SessionInfo, SessionStatus, Situation,
    Steps, SubagentAccount, Summary, Totals, Turn, TurnReport, Work, WorkKind,
};
pub use terms::constraint::{BuiltIn, CommandTerms, Constraint, Switch, always_denied};
pub use terms::profile::{
    Approval, Budget, BudgetLimit, Leeway, Mode, NOBODY_TO_APPROVE, Persistence, Profile, SharedLimits, Spending,
};
pub use terms::{hooks, hosts, setup};
pub use transcript::{Message, MessageState, Part, PartKind, Question, Role, Slot, Tool, ToolState, call_id};
pub use writing::{embedded, mention, text, units};

/// A prompt travels in one frame. This is about 500,000 tokens.
pub const PROMPT_BYTES_MAX: usize = 2 << 20;

/// Roughly what a message holds in memory. Mailboxes charge this against their byte cap.
pub trait Weigh {
    /// Bytes on the heap; the value's own size is added by the mailbox.
    fn weight(&self) -> usize;
}
