//! What a session is made of: plain types and pure functions, with no I/O.
//!
//! [`Event`] is what the journal keeps. [`Message`] and [`SessionInfo`] are what events add up to, and the journal, the
//! session server and the screen all add them up with the same functions.
//!
//! Invariant: these types also travel between processes, so none is recursive or uses a serde attribute that bincode
//! cannot decode.

mod access;
mod background;
mod clock;
mod constraint;
pub mod diff;
mod documents;
pub mod embedded;
mod event;
mod feature;
pub mod hooks;
pub mod hosts;
mod id;
mod looping;
pub mod mention;
mod model;
mod preamble;
mod profile;
mod quirks;
mod reply;
mod secret;
mod server;
mod session;
pub mod setup;
mod task;
pub mod text;
mod transcript;
pub mod units;

pub use access::{Access, KeyCommand, KeySource, Login, McpLogin, OAuthClient, PlanModel, ProviderStatus, Tokens};
pub use background::StartedJob;
pub use clock::Clocks;
pub use constraint::{BuiltIn, CommandTerms, Constraint, Switch, always_denied};
pub use event::{CompactionReason, Event, Finish, Interruption, Outcome, PromptKind, Record, ToolFailure, Usage};
pub use feature::Feature;
pub use id::{Incarnation, JobId, ProcessId, PromptId, SessionId, TextId, TextRef};
pub use looping::{Loop, LoopLimits, LoopOrder, LoopRequest, LoopStage, LoopTurn, micros, milliseconds};
pub use model::{Api, Effort, Efforts, Facts, Listed, Model, Price, Reasoning, Route};
pub use preamble::{Preamble, ToolSpec};
pub use profile::{
    Approval, Budget, BudgetLimit, Leeway, Mode, NOBODY_TO_APPROVE, Persistence, Profile, SharedLimits, Spending,
};
pub use quirks::{Dialect, EffortField, Quirks};
pub use reply::{ModelError, Piece, Seal};
pub use secret::Secret;
pub use server::{Served, Server};
pub use session::{
    Activity, Asked, CallPlace, ContextState, Ending, Health, Imported, Instructed, Joined, Listing, OpenCalls, Origin,
    Outage, Progress, QueuedPrompt, RevertedFiles, RewindScope, Rewinds, Scope, SessionInfo, SessionStatus, Situation,
    Steps, SubagentAccount, Summary, Totals, Turn, TurnReport, Work, WorkKind,
};
pub use task::{BRANCH_PREFIX, MergeOutcome, Task, TaskState, Worktree, check_task_name, task_name_from};
pub use transcript::{Message, MessageState, Part, PartKind, Question, Role, Slot, Tool, ToolState, call_id};

/// A prompt travels in one frame. This is about 500,000 tokens.
pub const PROMPT_BYTES_MAX: usize = 2 << 20;

/// Roughly what a message holds in memory. Mailboxes charge this against their byte cap.
pub trait Weigh {
    /// Bytes on the heap; the value's own size is added by the mailbox.
    fn weight(&self) -> usize;
}
