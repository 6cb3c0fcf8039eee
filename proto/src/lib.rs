//! Every message and event in skein: plain types and pure functions, no I/O.
//!
//! - [`Event`] is what the journal keeps; [`Message`] and [`SessionInfo`] are what events add up to.
//! - [`client`], [`tools`], [`link`] and [`front`] hold one enum per direction for each kind of connection.
//! - [`admin`] is the one conversation that works across versions.
//!
//! Invariant: no type here is recursive or uses a serde attribute that bincode cannot decode.

pub mod admin;
pub mod client;
mod event;
pub mod fence;
pub mod front;
mod grant;
pub mod history;
mod id;
pub mod importer;
pub mod keys;
pub mod link;
mod looping;
mod model;
pub mod query;
mod session;
pub mod setup;
pub mod status;
pub mod text;
mod tool_call;
pub mod tools;
mod transcript;
pub mod units;

pub use event::{CompactionReason, Event, Finish, Interruption, Outcome, PromptKind, Record, ToolFailure, Usage};
pub use grant::{Approval, Grant, Lease, Secret};
pub use id::{Incarnation, PromptId, SessionId, TextId, TextRef};
pub use looping::{Loop, LoopLimits, LoopOrder, LoopRequest, LoopStage, LoopTurn, micros, milliseconds};
pub use model::{Api, Dialect, Effort, Facts, Listed, Model, Price, Reasoning, Route};
pub use session::{QueuedPrompt, Scope, SessionInfo, SessionStatus};
pub use tool_call::ToolCall;
pub use transcript::{Message, MessageState, Part, PartKind, Question, Role, Tool, ToolState};

/// Two processes understand each other's bincode only if this is equal.
pub const PROTOCOL: u32 = include!(concat!(env!("OUT_DIR"), "/protocol.rs"));

/// A prompt travels in one frame. This is about 500,000 tokens.
pub const PROMPT_BYTES_MAX: usize = 2 << 20;

/// The environment variable that holds skein's directory.
pub const HOME_VARIABLE: &str = "SKEIN_HOME";

/// Roughly what a message holds in memory. Mailboxes charge this against their byte cap.
pub trait Weigh {
    /// Bytes on the heap; the value's own size is added by the mailbox.
    fn weight(&self) -> usize;
}

/// A message that can absorb the one after it, so that a slow reader gets fewer, larger ones.
pub trait Coalesce {
    /// Takes `next` into `self` and returns true, or changes nothing and returns false.
    fn absorb(&mut self, next: &Self) -> bool;
}
