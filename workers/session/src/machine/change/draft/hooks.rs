//! The events that the answer of a run of hooks becomes.

use super::Draft;
use crate::machine::hooks::{STOP_BLOCKS_MAX, is_abandoned};
use crate::store::ledger::NOTICE_PARTS_MAX;
use domain::hooks::{HookEffect, HookEvent, HookKey};
use domain::{Event, Message, PromptId, Role, SessionStatus, ToolFailure};
use proto::hooks::HookAnswer;
use proto::tools::ToolResult;

impl Draft<'_> {
    pub(super) fn end_hooks(&mut self, key: HookKey, mut answer: HookAnswer) {
        let HookKey { event, message, part } = key;
        let is_cancelling = self.info.status == SessionStatus::Cancelling;
        if is_abandoned(self.info, key) {
            // Only a run that has stopped its `/compact` is repeated for the next one.
            self.add_remarks(answer.notes.join("\n"), String::new());
            self.events.push(Event::HookEnded { hook: event, message, part, effect: HookEffect::Stopped });
            return;
        }
        let reasons = std::mem::take(&mut answer.reasons).join("\n");
        match answer.effect {
            HookEffect::Blocked | HookEffect::Unknown | HookEffect::Stopped if event.is_before_call() => {
                self.deny_call(key, reasons);
            }
            _ if event.is_before_call() => self.replace_input(key, answer.input.take()),
            HookEffect::Blocked if event.is_stop() && self.info.hooks.stop_blocks >= STOP_BLOCKS_MAX => {
                answer
                    .notes
                    .push(format!("The turn ends, since hooks have kept it going {STOP_BLOCKS_MAX} times. {reasons}"));
            }
            HookEffect::Blocked if event.is_stop() => answer.context.push(reasons),
            _ if reasons.is_empty() => {}
            _ => answer.notes.push(reasons),
        }
        if let Some(output) = answer.output {
            let output = (self.store)(output);
            self.events.push(Event::ToolOutputReplaced { message, part, output });
        }
        let is_rejected = answer.effect.rejects(event);
        let is_prompt_refused = is_rejected && event == HookEvent::UserPromptSubmit;
        if is_prompt_refused {
            answer.notes.push("The prompt was not sent.".into());
        }
        self.add_remarks(answer.notes.join("\n"), answer.context.join("\n\n"));
        if is_prompt_refused {
            self.events.push(Event::RevertCommitted { message });
        }
        // Words that the user adds to a running turn are refused by themselves.
        let is_steer = self.latest.is_some_and(|latest| latest.role == Role::Steer);
        let spares_turn = is_prompt_refused && is_steer && answer.effect != HookEffect::Stopped;
        if is_rejected && !spares_turn && !is_cancelling {
            match (&self.info.turn, self.info.queue.first()) {
                (Some(_), _) => self.events.push(Event::TurnCancelled { over_budget: None }),
                // A `/compact` has no turn until its request is sent.
                (None, Some(queued)) => self.events.push(Event::Withdrawn { prompt: queued.prompt.clone() }),
                (None, None) => {}
            }
        }
        self.events.push(Event::HookEnded { hook: event, message, part, effect: answer.effect });
    }

    /// The name of the tool that is called in `part`, unless a cancel has given the call its result already.
    fn open_call(&self, part: u32) -> Option<&str> {
        self.latest?.call(part).filter(|tool| !tool.state.is_finished()).map(|tool| tool.name.as_str())
    }

    fn deny_call(&mut self, key: HookKey, reasons: String) {
        if self.open_call(key.part).is_some() {
            let why = if reasons.is_empty() { "A hook has stopped the turn.".into() } else { reasons };
            self.result(key.message, key.part, ToolResult::failed(ToolFailure::Denied, why));
        }
    }

    fn replace_input(&mut self, HookKey { message, part, .. }: HookKey, input: Option<String>) {
        let Some((tool, input)) = self.open_call(part).zip(input) else { return };
        let summary = toolspec::summary(tool, &input).unwrap_or_default();
        let input = (self.store)(input);
        self.events.push(Event::ToolInputReplaced { message, part, input, summary });
    }

    /// `notes` are for the user, and `context` is for the model.
    fn add_remarks(&mut self, notes: String, context: String) {
        let has_room = |latest: &&Message| latest.parts.len() < NOTICE_PARTS_MAX;
        let Some(latest) = self.latest.filter(has_room) else { return };
        let message = latest.no;
        let mut part = latest.next_part_no();
        if !notes.is_empty() {
            let text = (self.store)(notes);
            self.events.push(Event::Noted { message, part, text });
            part += 1;
        }
        if context.is_empty() {
            return;
        }
        if latest.role == Role::Summary {
            // Nothing that is added to a summary is sent, so this needs a message of its own.
            let prompt = PromptId(format!("hook_{}-{}", self.info.id, self.info.seq));
            let text = (self.store)(format!("[{context}]"));
            self.events.push(Event::Steered { prompt, message: self.info.messages, text });
        } else {
            let text = (self.store)(context);
            self.events.push(Event::Advised { message, part, text });
        }
    }
}
