//! The protocol of hooks that Claude Code and Codex share. This crate does no I/O.
//!
//! | Module | Job |
//! |---|---|
//! | `definitions` | From the JSON that people write to a list of hooks |
//! | `matcher` | Which hooks an occasion is for |
//! | `calls` | A call and its result under the names that hooks know, and back |
//! | `input` | What a hook reads on stdin |
//! | `reply` | What its exit status and its output mean |
//!
//! Invariant: whatever in a definition or a reply is not honoured is named.

mod calls;
mod definitions;
mod input;
mod matcher;
mod reply;

pub use calls::{Call, tool_name};
pub use definitions::{Definitions, event_named};
pub use input::{Occasion, View};
pub use matcher::{matching, matching_call};
pub use reply::{Exit, Replies, TEXT_BYTES_MAX};
