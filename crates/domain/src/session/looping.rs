//! A prompt that is repeated until something ends it.

use crate::{Approval, Budget, CommandTerms, Outcome, PromptId, TextRef, Totals};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoopRequest {
    pub prompt: String,
    /// A command whose success ends the loop.
    pub until: Option<String>,
    pub limits: LoopLimits,
    /// The terms of the saved command that the prompt came from.
    pub command: Option<Box<CommandTerms>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoopLimits {
    pub every_ms: Option<u64>,
    pub rounds: Option<u32>,
    pub time_ms: Option<u64>,
    pub cost_micros: Option<u64>,
    #[serde(default)]
    pub steps: Option<u64>,
}

impl LoopLimits {
    /// The limits that go into the loop's profile.
    pub fn budget(&self) -> Budget {
        Budget { cost_micros: self.cost_micros, time_ms: self.time_ms, steps: self.steps }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LoopOrder {
    /// The id is the client's, so that sending this again is harmless.
    Start(PromptId, LoopRequest),
    Pause,
    Resume,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoopStage {
    Ready,
    Working,
    Checking,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loop {
    pub id: PromptId,
    pub text: TextRef,
    pub until: Option<TextRef>,
    pub limits: LoopLimits,
    pub approval: Approval,
    pub started_ms: u64,
    /// This and the next two are the session's totals from before the loop.
    pub cost_micros_before: u64,
    pub calls_before: u64,
    #[serde(default)]
    pub steps_before: u64,
    pub stage: LoopStage,
    pub is_paused: bool,
    /// The rounds that have finished, not counting those that the provider failed.
    pub rounds: u32,
    pub next_at_ms: u64,
    /// How many rounds in a row the provider has failed.
    pub failures: u32,
    /// A hash of what the last round did.
    pub fingerprint: u64,
    /// How many rounds in a row have done just that again.
    pub repeats: u32,
    pub last_turn: Option<LoopTurn>,
}

impl Loop {
    /// A loop that has had no round, and has no check. `totals` are those of its session at `started_ms`.
    pub fn new(
        id: PromptId,
        text: TextRef,
        limits: LoopLimits,
        approval: Approval,
        started_ms: u64,
        totals: Totals,
    ) -> Self {
        Self {
            id,
            text,
            until: None,
            limits,
            approval,
            started_ms,
            cost_micros_before: totals.spent.cost_micros,
            calls_before: totals.calls,
            steps_before: totals.spent.steps,
            stage: LoopStage::Ready,
            is_paused: false,
            rounds: 0,
            next_at_ms: 0,
            failures: 0,
            fingerprint: 0,
            repeats: 0,
            last_turn: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoopTurn {
    /// The message that began the turn.
    pub message: u32,
    pub outcome: Outcome,
}

/// Reads a time such as `10m`. The error is for the user.
pub fn milliseconds(text: &str) -> Result<u64, String> {
    match crate::units::span(text) {
        Some(time) => Ok(time.as_millis() as u64),
        None => Err(format!("{text:?} is not a time; write one such as 10m or 8h")),
    }
}

/// Reads dollars, and gives millionths of one. The error is for the user.
pub fn micros(text: &str) -> Result<u64, String> {
    match text.trim_start_matches('$').parse::<f64>() {
        Ok(dollars) if dollars > 0.0 && dollars.is_finite() => Ok((dollars * 1e6) as u64),
        _ => Err(format!("{text:?} is not a cost; write dollars, such as 2.50")),
    }
}
