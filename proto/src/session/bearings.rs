//! What tells a user where a session stands: its list of steps, how its turn is going, and what fills its context.

use domain::{Event, Record};
use serde::{Deserialize, Serialize};

/// One item of the model's list of steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedStep {
    pub text: String,
    pub state: StepState,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum StepState {
    Pending,
    InProgress,
    Done,
    Cancelled,
}

/// About how many tokens of each kind the next request would hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContextUse {
    pub system_prompt: u64,
    pub instructions: u64,
    pub skills: u64,
    pub tools: u64,
    pub mcp_tools: u64,
    pub messages: u64,
    pub tool_output: u64,
}

impl ContextUse {
    pub fn total(&self) -> u64 {
        let preamble = self.system_prompt + self.instructions + self.skills + self.tools + self.mcp_tools;
        preamble + self.messages + self.tool_output
    }

    /// The same, with each size put through `convert`.
    pub fn map(self, convert: impl Fn(u64) -> u64) -> Self {
        Self {
            system_prompt: convert(self.system_prompt),
            instructions: convert(self.instructions),
            skills: convert(self.skills),
            tools: convert(self.tools),
            mcp_tools: convert(self.mcp_tools),
            messages: convert(self.messages),
            tool_output: convert(self.tool_output),
        }
    }
}

/// The times and tokens of a session's newest turn. It is a fold, so the journal and the screen agree on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnMeter {
    /// The newest event that has been applied.
    pub seq: u64,
    /// `None` if the turn's start was not seen, in which case the sums are only of its later part.
    pub started_ms: Option<u64>,
    pub ended_ms: Option<u64>,
    /// The tokens of the replies that have ended, and how long those took.
    pub output_tokens: u64,
    pub replying_ms: u64,
    /// When the reply that is streaming was asked for.
    pub reply_started_ms: Option<u64>,
    /// The part of each call that runs, and when it began. A message's calls are capped, and so are these.
    pub calls: Vec<(u32, u64)>,
}

impl TurnMeter {
    /// A record that has been applied already changes nothing.
    pub fn apply(&mut self, record: &Record) {
        if record.seq <= self.seq {
            return;
        }
        let time_ms = record.time_ms;
        match &record.event {
            Event::Prompted { .. } | Event::ShellStarted { .. } => self.begin_turn(time_ms),
            Event::CompactionStarted { prompt, .. } => {
                if prompt.is_some() {
                    self.begin_turn(time_ms);
                }
                self.reply_started_ms = Some(time_ms);
            }
            Event::StepStarted { .. } => {
                self.reply_started_ms = Some(time_ms);
                self.calls.clear();
            }
            Event::StepEnded { usage, .. } | Event::CompactionEnded { usage, .. } => {
                if let Some(started_ms) = self.reply_started_ms.take() {
                    self.output_tokens += usage.output_tokens;
                    self.replying_ms += time_ms.saturating_sub(started_ms);
                }
            }
            Event::ToolCalled { part, .. } => {
                self.forget_call(*part);
                self.calls.push((*part, time_ms));
            }
            Event::ToolSucceeded { part, .. } | Event::ToolFailed { part, .. } => self.forget_call(*part),
            Event::TurnEnded { .. } => self.ended_ms = Some(time_ms),
            Event::ClockSetBack { by_ms } => self.move_back(*by_ms),
            _ => {}
        }
        self.seq = record.seq;
    }

    fn begin_turn(&mut self, time_ms: u64) {
        *self = Self { started_ms: Some(time_ms), ..Self::default() };
    }

    fn forget_call(&mut self, part: u32) {
        self.calls.retain(|(running, _)| *running != part);
    }

    fn move_back(&mut self, by_ms: u64) {
        let calls = self.calls.iter_mut().map(|(_, at_ms)| at_ms);
        for at_ms in self.started_ms.iter_mut().chain(&mut self.reply_started_ms).chain(&mut self.ended_ms).chain(calls)
        {
            *at_ms = at_ms.saturating_sub(by_ms);
        }
    }
}
