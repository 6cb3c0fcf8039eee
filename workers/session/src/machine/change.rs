//! What the machine commits. Each change is one transaction, and becomes one or more events.

mod draft;

use super::mentions::Mentions;
use domain::setup::Rule;
use domain::{
    BudgetLimit, CallPlace, Event, Interruption, Loop, Message, Outcome, PromptKind, QueuedPrompt, SessionInfo,
    Spending, StartedJob, TextRef,
};
use proto::tools::ToolResult;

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
        draft::events_of(self, info, latest, store)
    }
}
