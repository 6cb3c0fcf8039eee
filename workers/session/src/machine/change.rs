//! What the machine commits. Each change is one transaction, and becomes one or more events.

mod hooks;

use super::delegates;
use super::mentions::Mentions;
use domain::setup::Rule;
use domain::text::{dollars, one_line, span};
use domain::{
    BudgetLimit, CallPlace, CompactionReason, Event, Incarnation, Interruption, Loop, Message, Origin, Outcome,
    PromptId, PromptKind, QueuedPrompt, SessionInfo, Spending, StartedJob, TextRef,
};
use proto::tools::ToolResult;
use serde::Serialize;
use std::time::Duration;
use toolspec::Tool;

/// A call's summary fits one line of a wide terminal.
const SUMMARY_BYTES_MAX: usize = 200;

/// A `part` is one of the newest message's.
#[derive(Debug, PartialEq)]
pub(crate) enum Change {
    /// An event that brings no new text.
    Event(Event),
    /// A remark of skein's own, for the user.
    Note(String),
    /// A remark of skein's own, for the model.
    Advise(String),
    /// The model is given the instructions in these files.
    Instruct {
        text: String,
        files: Vec<String>,
    },
    /// The date or the branch is new. Unless the system prompt can say so, the model is told in the conversation.
    Situate(String),
    SwitchModel {
        model: String,
        note: Option<String>,
    },
    /// Ends the open step, whose reply cannot be taken as it is.
    MendStep(Mending, Event),
    BeginTurn(QueuedPrompt, Opening),
    /// Ends the open step with these events. All that it has written is kept.
    EndStep(Vec<Event>),
    Ask {
        part: u32,
        detail: String,
        always: Vec<Rule>,
        for_subagent: bool,
    },
    /// An answer that settles the call comes with its `result`.
    Reply {
        part: u32,
        allowed: bool,
        result: Option<ToolResult>,
    },
    /// A subagent's call comes with all that the subagent has `spent`.
    FinishCall {
        part: u32,
        result: ToolResult,
        spent: Option<Spending>,
    },
    /// The call ends with these words, and its subagent goes on in the background.
    DetachSubagent {
        part: u32,
        words: String,
    },
    /// Adds a message whose call waits for the background subagent of `call`.
    JoinSubagent {
        call: CallPlace,
        is_reply_due: bool,
    },
    /// The turn is ending without the result of the background subagent of `call`, which has stopped.
    DismissSubagent {
        call: CallPlace,
        spent: Option<Spending>,
        jobs: Vec<StartedJob>,
    },
    EndHooks(domain::hooks::HookKey, Box<proto::hooks::HookAnswer>),
    Cancel(Option<BudgetLimit>),
    EndTurn {
        outcome: Outcome,
        note: Option<String>,
    },
    /// The loop's new state, and the prompt that it admits for itself.
    AdvanceLoop {
        state: Box<Loop>,
        admit: Option<(TextRef, PromptKind)>,
    },
    EndLoop {
        state: Box<Loop>,
        outcome: Outcome,
        why: String,
        now_ms: u64,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) enum Mending {
    /// The reply's text is these words and then these calls.
    Calls { words: String, calls: Vec<toolspec::leak::LeakedCall> },
    /// The reply stands, and the model is told this.
    Advice(&'static str),
    /// The reply's text is not sent back to the model, which is told this.
    Discard(&'static str),
}

/// The first message of a turn.
#[derive(Debug, PartialEq)]
pub(crate) enum Opening {
    Words(Mentions),
    /// The text of the MCP server's prompt that the user's words have called.
    Served(String),
    /// A saved command, with the shell commands whose output it wants.
    WordsWithOutput(Mentions, Vec<String>),
    /// A saved command whose words go to a subagent.
    Subtask {
        command: String,
        agent: String,
        words: String,
    },
    Command(String),
    /// Only for a `/compact` that is stopped before it has begun. Otherwise its turn begins with its request.
    Compaction,
}

impl Change {
    pub(crate) fn finish_call(part: u32, result: ToolResult) -> Self {
        Self::FinishCall { part, result, spent: None }
    }

    /// Ends a step that nothing is streaming into. After a crash its request will be sent again.
    pub(crate) fn abandon_step(message: u32, by: Interruption) -> Self {
        let mut events = vec![Event::StepInterrupted { message, by }];
        if by == Interruption::Crash {
            events.push(Event::StepRecovered { message });
        }
        Self::EndStep(events)
    }

    /// `store` takes each new text into the transaction.
    pub(crate) fn into_events(
        self,
        info: &SessionInfo,
        latest: Option<&Message>,
        store: &mut dyn FnMut(String) -> TextRef,
    ) -> Vec<Event> {
        let mut draft = Draft { info, latest, store, events: Vec::new() };
        draft.add(self);
        draft.events
    }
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

    fn begin_turn(&mut self, QueuedPrompt { prompt, text, .. }: QueuedPrompt, opening: Opening) {
        #[derive(Serialize)]
        struct Bash<'a> {
            command: &'a str,
            timeout: u32,
        }
        #[derive(Serialize)]
        struct Plain<'a> {
            command: &'a str,
        }
        #[derive(Serialize)]
        struct Subtask<'a> {
            prompt: &'a str,
            subagent_type: &'a str,
        }
        let message = self.info.messages;
        match opening {
            Opening::Compaction => {
                let reason = CompactionReason::Manual;
                self.events.push(Event::CompactionStarted {
                    message,
                    reason,
                    model: String::new(),
                    prompt: Some(prompt),
                });
            }
            Opening::Command(command) => {
                // The user ends their own command, so it has no timeout to speak of.
                let input = self.store_arguments(Bash { command: &command, timeout: u32::MAX });
                let summary = one_line(&command, SUMMARY_BYTES_MAX);
                self.events.push(Event::ShellStarted { prompt, message, input, summary });
            }
            Opening::Served(words) => {
                let text = (self.store)(words);
                self.events.push(Event::Prompted { prompt, message, text });
            }
            Opening::Words(mentions) => {
                self.events.push(Event::Prompted { prompt, message, text });
                self.attach(message, &mentions);
            }
            Opening::WordsWithOutput(mentions, commands) => {
                self.events.push(Event::Prompted { prompt, message, text });
                let next_part = self.attach(message, &mentions);
                for (command, part) in commands.into_iter().zip(next_part..) {
                    let input = self.store_arguments(Plain { command: &command });
                    self.add_call(message, part, toolspec::tools::Bash::NAME, input, &command);
                }
            }
            Opening::Subtask { command, agent, words } => {
                let text = (self.store)(format!("I gave /{command} to a subagent. Tell me what came of it."));
                self.events.push(Event::Prompted { prompt, message, text });
                let input = self.store_arguments(Subtask { prompt: &words, subagent_type: &agent });
                self.add_call(message, 1, toolspec::tools::Task::NAME, input, &format!("{agent}: /{command}"));
            }
        }
    }

    /// Adds advice to the prompt that has just been drafted. A command of the user's and a `/compact` are no prompts.
    fn tell_of_reverted_files(&mut self) {
        let Some(&Event::Prompted { message, .. }) = self.events.first() else { return };
        let Some(advice) = self.info.context.reverted_files.advice() else { return };
        // Part 0 is the prompt's own text.
        let last_part = self.events.iter().filter_map(|event| event.target()?.1).max().unwrap_or(0);
        let text = (self.store)(advice);
        self.events.push(Event::Advised { message, part: last_part + 1, text });
    }

    /// Adds a call to the user's message, which the rules judge as they would the model's.
    fn add_call(&mut self, message: u32, part: u32, tool: &str, input: TextRef, summary: &str) {
        let call = domain::call_id(message, part);
        self.events.extend([
            Event::ToolInputStarted { message, part, text_id: input.id, call, tool: tool.into() },
            Event::ToolInputEnded { message, part, input, summary: one_line(summary, SUMMARY_BYTES_MAX) },
        ]);
    }

    /// Gives the number of the next part.
    fn attach(&mut self, message: u32, mentions: &Mentions) -> u32 {
        #[derive(Serialize)]
        struct Read<'a> {
            #[serde(rename = "filePath")]
            path: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            offset: Option<u64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            limit: Option<u64>,
        }
        // Part 0 is the prompt's own text.
        let mut parts = 1..;
        for (mention, part) in mentions.attached.iter().zip(&mut parts) {
            let offset = mention.lines.map(|lines| lines.first);
            let limit = mention.lines.map(|lines| lines.last.saturating_sub(lines.first).saturating_add(1));
            let input = self.store_arguments(Read { path: &mention.path, offset, limit });
            let summary = one_line(&mention.to_string(), SUMMARY_BYTES_MAX);
            self.events.push(Event::Attached { message, part, input, summary });
        }
        for (remark, part) in mentions.remarks().into_iter().zip(&mut parts) {
            let text = (self.store)(remark);
            self.events.push(Event::Noted { message, part, text });
        }
        parts.start
    }

    fn result(&mut self, message: u32, part: u32, result: ToolResult) {
        let output = (self.store)(result.output);
        let event = match result.failure {
            Some(cause) => Event::ToolFailed { message, part, cause, output },
            None => {
                let diff = result.diff.map(|diff| (self.store)(diff.to_string()));
                let image = result.image.map(&mut self.store);
                Event::ToolSucceeded { message, part, output, diff, image }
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
