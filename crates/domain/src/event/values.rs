//! The small values that events carry. They are stored too, so their names never change.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    Failed,
    Interrupted,
    /// `skein stop` has ended it.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    Stop,
    ToolCalls,
    /// It said nothing or only reasoned, or what it wrote was of no use.
    NoAnswer,
    /// The model reached its limit on output.
    Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interruption {
    User,
    Crash,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolFailure {
    Error,
    Denied,
    Interrupted,
    /// The call may have run, wholly or in part.
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// In millionths of a dollar; 0 where the price is unknown.
    pub cost_micros: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptKind {
    /// Words for the model.
    Say,
    /// Words that the model gets at its next step, and not after the turn.
    Steer,
    /// A command to run.
    Shell,
    /// `/compact`, with what the summary should keep.
    Compact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CompactionReason {
    Auto,
    Manual,
}

impl PromptKind {
    /// What is typed before such a prompt's text.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Say | Self::Steer => "",
            Self::Shell => "!",
            Self::Compact => "/compact ",
        }
    }
}
