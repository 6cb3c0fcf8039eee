//! What a run's turns have come to, those of their subagents included. It is added up from the journal's events.

use super::answer;
use anyhow::Result;
use domain::hooks::HookEffect;
use domain::{Budget, BudgetLimit, Event, Finish, Incarnation, Interruption, PartKind, SessionId, TextRef};
use domain::{Outcome, ToolFailure, Usage};
use journal::Reader;
use serde::Serialize;

/// A model that is denied again and again must not make the last line long. The rest are only counted.
const DENIALS_MAX: usize = 100;

#[derive(Default)]
pub(super) struct Account {
    pub(super) usage: Usage,
    /// The replies that have ended.
    pub(super) steps: u64,
    pub(super) denials: Vec<Denial>,
    pub(super) denied: u64,
    /// A turn has completed though its hooks still objected.
    pub(super) has_overruled_hooks: bool,
    pub(super) reply: Reply,
    /// When the first turn began.
    started_ms: Option<u64>,
}

#[derive(Serialize)]
pub(super) struct Denial {
    session: SessionId,
    pub(super) tool: String,
    pub(super) summary: String,
    reason: String,
}

/// The model's last reply. One that its limit on output has cut off goes on in the next few steps.
#[derive(Default)]
pub(super) struct Reply {
    /// Each text, with what stands before it.
    pub(super) texts: Vec<(&'static str, TextRef)>,
    is_cut_off: bool,
}

impl Account {
    /// `beginnings` has the number of the first event of each turn.
    pub(super) fn of(reader: &Reader, session: &SessionId, beginnings: &[u64]) -> Result<Self> {
        let mut account = Self::default();
        for first in beginnings {
            account.reply = account.add_turn(reader, session, first - 1)?;
        }
        Ok(account)
    }

    /// Adds the events that follow `after`, until a turn ends.
    fn add_turn(&mut self, reader: &Reader, session: &SessionId, mut after: u64) -> Result<Reply> {
        let mut reply = Reply::default();
        // The message of the step that has not ended. A summary is no reply, so a compaction has none.
        let mut open_step = None;
        let mut do_hooks_object = false;
        loop {
            let page = reader.events(session, after)?;
            let Some(last) = page.last() else {
                // The run has left in the middle of the turn, as it does after `skein stop`.
                if let Some(message) = open_step {
                    reply.take_step(reader, session, message)?;
                }
                return Ok(reply);
            };
            after = last.seq;
            for record in page.iter().filter_map(|stored| stored.record()) {
                self.started_ms.get_or_insert(record.time_ms);
                match record.event {
                    Event::TurnEnded { outcome, .. } => {
                        self.has_overruled_hooks |= do_hooks_object && outcome == Outcome::Completed;
                        return Ok(reply);
                    }
                    Event::HookEnded { hook, effect, .. } if hook.is_stop() => {
                        do_hooks_object = effect == HookEffect::Blocked;
                    }
                    Event::StepStarted { message, .. } => open_step = Some(message),
                    Event::CompactionStarted { .. } => open_step = None,
                    Event::CompactionEnded { usage, .. } => self.add_usage(usage),
                    Event::StepEnded { message, finish, usage } => {
                        open_step = None;
                        self.steps += 1;
                        self.add_usage(usage);
                        reply.take_step(reader, session, message)?;
                        reply.is_cut_off = finish == Finish::Length;
                    }
                    Event::StepInterrupted { by: Interruption::Crash, .. } => open_step = None,
                    Event::StepFailed { .. } | Event::StepInterrupted { .. } => {
                        if let Some(message) = open_step.take() {
                            reply.take_step(reader, session, message)?;
                        }
                    }
                    Event::ToolFailed { message, part, cause: ToolFailure::Denied, output } => {
                        self.add_denial(reader, session, (message, part), output)?;
                    }
                    // A call that only joins a subagent in the background has no session, and so adds nothing.
                    Event::ToolCalled { message, part, incarnation, .. } if incarnation == Incarnation::subagent() => {
                        self.add_subagent(reader, &session.subagent(message, part))?;
                    }
                    _ => {}
                }
            }
        }
    }

    fn add_subagent(&mut self, reader: &Reader, subagent: &SessionId) -> Result<()> {
        if reader.session(subagent)?.is_some() {
            self.add_turn(reader, subagent, reader.dropped(subagent)?)?;
        }
        Ok(())
    }

    fn add_usage(&mut self, more: Usage) {
        self.usage.input_tokens += more.input_tokens;
        self.usage.cached_tokens += more.cached_tokens;
        self.usage.cache_write_tokens += more.cache_write_tokens;
        self.usage.output_tokens += more.output_tokens;
        self.usage.cost_micros += more.cost_micros;
    }

    fn add_denial(&mut self, reader: &Reader, session: &SessionId, call: (u32, u32), output: TextRef) -> Result<()> {
        self.denied += 1;
        let (message, part) = call;
        if self.denials.len() < DENIALS_MAX
            && let Some(tool) = reader.message(session, message)?.call(part)
        {
            self.denials.push(Denial {
                session: session.clone(),
                tool: tool.name.clone(),
                summary: tool.summary.clone(),
                reason: answer::reason(ToolFailure::Denied, &reader.text(output)?),
            });
        }
        Ok(())
    }

    /// What is left of a run's budget for its next turn, or else the limit that has been reached.
    pub(super) fn left_of(&self, budget: Budget, now_ms: u64) -> Result<Budget, BudgetLimit> {
        let left = |limit: Option<u64>, spent: u64, reached: fn(u64) -> BudgetLimit| match limit {
            Some(limit) if spent >= limit => Err(reached(limit)),
            _ => Ok(limit.map(|limit| limit - spent)),
        };
        let elapsed_ms = now_ms.saturating_sub(self.started_ms.unwrap_or(now_ms));
        Ok(Budget {
            time_ms: left(budget.time_ms, elapsed_ms, BudgetLimit::TimeMs)?,
            cost_micros: left(budget.cost_micros, self.usage.cost_micros, BudgetLimit::CostMicros)?,
            steps: left(budget.steps, self.steps, BudgetLimit::Steps)?,
        })
    }
}

impl Reply {
    fn take_step(&mut self, reader: &Reader, session: &SessionId, message: u32) -> Result<()> {
        if !self.is_cut_off {
            self.texts.clear();
        }
        let parts = reader.message(session, message)?.parts;
        for (index, part) in parts.iter().filter(|part| part.kind == PartKind::Text).enumerate() {
            self.texts.push((if index == 0 { "" } else { "\n\n" }, part.text));
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> u64 {
        self.texts.iter().map(|(_, text)| text.bytes).sum()
    }

    pub(super) fn read(&self, reader: &Reader) -> Result<String> {
        let mut whole = String::new();
        for (before, text) in &self.texts {
            whole += before;
            whole += &reader.text(*text)?;
        }
        Ok(whole)
    }
}
