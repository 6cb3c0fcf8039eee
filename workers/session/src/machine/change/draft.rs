//! The events that a change becomes.

mod hooks;
mod opening;

use super::{Change, Mending};
use crate::machine::delegates;
use domain::text::{dollars, span};
use domain::{
    BudgetLimit, CallPlace, Event, Incarnation, Loop, Message, Origin, Outcome, PromptId, SessionInfo, Spending,
    TextRef,
};
use proto::tools::ToolResult;
use serde::Serialize;
use std::time::Duration;
use toolspec::Tool;

pub(super) fn events_of(
    change: Change,
    info: &SessionInfo,
    latest: Option<&Message>,
    store: &mut dyn FnMut(String) -> TextRef,
) -> Vec<Event> {
    let mut draft = Draft { info, latest, store, events: Vec::new() };
    draft.add(change);
    draft.events
}

struct Draft<'a> {
    info: &'a SessionInfo,
    latest: Option<&'a Message>,
    store: &'a mut dyn FnMut(String) -> TextRef,
    events: Vec<Event>,
}

impl Draft<'_> {
    fn add(&mut self, change: Change) {
        let message = self.info.messages.saturating_sub(1);
        match change {
            Change::Event(event) => self.events.push(event),
            Change::Note(line) => self.note(line),
            Change::Advise(line) => self.advise(line),
            Change::Instruct { text, files } => {
                self.advise(text);
                self.events.push(Event::Instructed { message, files });
            }
            Change::Situate(situation) => {
                if self.info.context.situation.is_some() {
                    self.advise(situation.clone());
                }
                self.events.push(Event::Situated { situation });
            }
            Change::SwitchModel { model, note } => {
                self.events.push(Event::ModelSwitched { model });
                if let Some(note) = note {
                    self.note(note);
                }
            }
            Change::MendStep(mending, ending) => {
                self.mend(mending);
                self.events.push(ending);
            }
            Change::BeginTurn(queued, opening) => {
                self.begin_turn(queued, opening);
                self.tell_of_reverted_files();
            }
            Change::EndStep(events) => self.events.extend(events),
            Change::Ask { part, detail, always, for_subagent } => {
                let detail = (self.store)(detail);
                self.events.push(Event::PermissionAsked { message, part, detail, always, for_subagent });
            }
            Change::Reply { part, allowed, result } => {
                self.events.push(Event::PermissionReplied { message, part, allowed });
                if let Some(result) = result {
                    self.result(message, part, result);
                }
            }
            Change::FinishCall { part, result, spent } => {
                self.settle_account(delegates::origin(self.info, part), spent);
                self.result(message, part, result);
            }
            Change::DetachSubagent { part, words } => {
                let call = delegates::origin(self.info, part);
                self.events.push(Event::SubagentDetached { message: call.message, part: call.part });
                self.result(message, part, ToolResult::success(words));
            }
            Change::JoinSubagent { call, is_reply_due } => self.join_subagent(call, is_reply_due),
            Change::DismissSubagent { call, spent, jobs } => {
                self.settle_account(call, spent);
                self.events.extend(jobs.into_iter().map(|job| Event::JobStarted { job: job.into() }));
                let id = self.info.id.subagent(call.message, call.part);
                self.note(format!(
                    "A background subagent was stopped with the turn. `skein export {id}` shows what it did."
                ));
            }
            Change::EndHooks(key, answer) => self.end_hooks(key, *answer),
            Change::Cancel(over_budget) => self.cancel(over_budget),
            Change::EndTurn { outcome, note } => self.end_turn(outcome, note),
            Change::AdvanceLoop { state, admit } => {
                let prompt = PromptId(format!("{}-{}", state.id, self.info.seq));
                let origin = Origin::Loop(state.id.clone());
                self.events.push(Event::LoopUpdated { state });
                if let Some((text, kind)) = admit {
                    self.events.push(Event::PromptAdmitted { prompt, text, kind, origin });
                }
            }
            Change::EndLoop { state, outcome, why, now_ms } => self.end_loop(&state, outcome, &why, now_ms),
        }
    }

    /// The subagent of `call`, if it has one, has ended.
    fn settle_account(&mut self, call: CallPlace, spent: Option<Spending>) {
        let CallPlace { message, part } = call;
        if let Some(total) = spent {
            self.events.push(Event::SubagentSpent { message, part, total });
        }
        if self.info.turn.as_ref().is_some_and(|turn| turn.calls.in_background().any(|other| other == call)) {
            self.events.push(Event::SubagentCollected { message, part });
        }
    }

    fn join_subagent(&mut self, call: CallPlace, is_reply_due: bool) {
        #[derive(Serialize)]
        struct Join<'a> {
            session: &'a str,
        }
        let id = self.info.id.subagent(call.message, call.part);
        let prompt = PromptId(format!("join_{}-{}", self.info.id, self.info.seq));
        let text = (self.store)(format!("[From the background subagent {id}, and not from the user:]"));
        let input = self.store_arguments(Join { session: &id.0 });
        let message = self.info.messages;
        // Part 0 is the message's own text.
        let part = 1;
        let tool = toolspec::tools::Task::NAME.into();
        self.events.extend([
            Event::Steered { prompt, message, text },
            Event::SubagentJoined { message: call.message, part: call.part, is_reply_due },
            Event::ToolInputStarted { message, part, text_id: input.id, call: domain::call_id(message, part), tool },
            Event::ToolInputEnded { message, part, input, summary: id.0 },
            Event::ToolCalled { message, part, incarnation: Incarnation::subagent(), may_change_files: false },
        ]);
    }

    /// A session with no message has nowhere to show it.
    fn note(&mut self, line: String) {
        if let Some(latest) = self.latest {
            let text = (self.store)(line);
            self.events.push(Event::Noted { message: latest.no, part: latest.next_part_no(), text });
        }
    }

    fn advise(&mut self, line: String) {
        if let Some(latest) = self.latest {
            let text = (self.store)(line);
            self.events.push(Event::Advised { message: latest.no, part: latest.next_part_no(), text });
        }
    }

    fn mend(&mut self, mending: Mending) {
        let Some(latest) = self.latest else { return };
        let message = latest.no;
        // As reasoning, the text can still be seen, but is neither an answer nor an example for the model to follow.
        if !matches!(mending, Mending::Advice(_)) {
            for part in latest.parts.iter().filter(|part| part.kind == domain::PartKind::Text) {
                self.events.push(Event::Reclassified { message, part: part.no });
            }
        }
        let (words, calls) = match mending {
            Mending::Advice(line) | Mending::Discard(line) => return self.advise(line.into()),
            Mending::Calls { words, calls } => (words, calls),
        };
        let mut part = latest.next_part_no();
        if !words.is_empty() {
            let text = (self.store)(words);
            self.events.push(Event::TextStarted { message, part, text_id: text.id });
            self.events.push(Event::TextEnded { message, part, text });
            part += 1;
        }
        for (leaked, part) in calls.into_iter().zip(part..) {
            let summary = toolspec::summary(&leaked.name, &leaked.arguments).unwrap_or_default();
            let input = (self.store)(leaked.arguments);
            let call = domain::call_id(message, part);
            self.events.push(Event::ToolInputStarted { message, part, text_id: input.id, call, tool: leaked.name });
            self.events.push(Event::ToolInputEnded { message, part, input, summary });
        }
    }

    fn store_arguments(&mut self, arguments: impl Serialize) -> TextRef {
        (self.store)(serde_json::to_string(&arguments).expect("strings and numbers can always be written as JSON"))
    }

    fn result(&mut self, message: u32, part: u32, result: ToolResult) {
        let output = (self.store)(result.output);
        let event = match result.failure {
            Some(cause) => Event::ToolFailed { message, part, cause, output },
            None => {
                let diff = result.diff.map(|diff| (self.store)(diff.to_string()));
                let image = result.image.map(&mut self.store);
                Event::ToolSucceeded { message, part, output, diff, image, has_failed_check: result.has_failed_check }
            }
        };
        self.events.push(event);
        self.events.extend(result.jobs.into_iter().map(|job| Event::JobStarted { job: job.into() }));
    }

    fn cancel(&mut self, over_budget: Option<BudgetLimit>) {
        self.events.push(Event::TurnCancelled { over_budget });
        // A loop says so in its own account, when it ends.
        if let Some(limit) = over_budget.filter(|_| self.info.running_loop().is_none()) {
            self.note(format!("The turn was stopped, since its {limit} ran out."));
        }
    }

    fn end_turn(&mut self, outcome: Outcome, note: Option<String>) {
        let Some(turn) = &self.info.turn else { return };
        if let Some(note) = note {
            self.note(note);
        }
        if let Some(shell) = self.latest.filter(|latest| latest.is_shell()) {
            self.events.push(Event::ShellEnded { message: shell.no });
        }
        self.events.push(Event::TurnEnded { prompt: turn.prompt.clone(), outcome });
    }

    /// Leaves an account of what the loop did, and why it ended.
    fn end_loop(&mut self, state: &Loop, outcome: Outcome, why: &str, now_ms: u64) {
        let totals = self.info.totals;
        let account = format!(
            "The loop ended, since {}. Rounds: {}, calls: {}, time: {}, cost: {}.",
            why.trim_end_matches('.'),
            state.rounds,
            totals.calls.saturating_sub(state.calls_before),
            span(Duration::from_secs(now_ms.saturating_sub(state.started_ms) / 1000)),
            dollars(totals.spent.cost_micros.saturating_sub(state.cost_micros_before)),
        );
        for queued in &self.info.queue {
            if matches!(&queued.origin, Origin::Loop(id) if *id == state.id) {
                self.events.push(Event::Withdrawn { prompt: queued.prompt.clone() });
            }
        }
        self.note(account.clone());
        self.events.push(Event::LoopEnded { account, outcome: Some(outcome) });
    }
}
