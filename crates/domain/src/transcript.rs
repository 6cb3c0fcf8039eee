//! Messages and their parts: what a session's events add up to.
//!
//! Invariant: [`Message::begin`] and [`Message::apply`] are the only way a message changes, in the journal, in the
//! session's actor and on screen alike.

mod fold;

use crate::setup::Rule;
use crate::{Incarnation, TextId, TextRef, ToolFailure, Usage, Weigh};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub no: u32,
    pub role: Role,
    pub time_ms: u64,
    pub state: MessageState,
    pub model: Option<String>,
    pub usage: Usage,
    pub error: Option<String>,
    /// The id that it had where it was imported from.
    pub origin: Option<String>,
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
    /// Written by a compaction.
    Summary,
    /// The user, within a turn.
    Steer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    Streaming,
    Complete,
    /// Cut off by the model's limit on output.
    Truncated,
    Interrupted,
    /// Cut off by a fault and asked for again. It stays in the transcript and is never sent to the model.
    Superseded,
    Failed,
    /// Taken back by the user.
    Undone,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub no: u32,
    pub kind: PartKind,
    /// For a tool call, its arguments.
    pub text: TextRef,
    /// The text is still growing, in the spool.
    pub open: bool,
    #[serde(default)]
    pub seal: Option<TextRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Text,
    Reasoning,
    Tool(Box<Tool>),
    Notice,
    /// A notice that a background job has ended. It is sent to the model.
    JobEnd,
    /// A notice that is meant for the model.
    Advice,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// The model's id for the call.
    pub call: String,
    pub name: String,
    pub summary: String,
    pub state: ToolState,
    /// The result, or until there is one the latest output that was written down.
    pub output: Option<TextRef>,
    pub diff: Option<TextRef>,
    /// A `data:` URL.
    pub image: Option<TextRef>,
    /// It has failed before it was given to anyone to run. Release 0.1.0 did not record this, nor does an import.
    #[serde(default)]
    pub was_skipped: bool,
    /// It has changed its files, and then an `after_edit` command has failed.
    #[serde(default)]
    pub has_failed_check: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolState {
    Pending,
    Asking {
        detail: TextRef,
        always: Vec<Rule>,
        for_subagent: bool,
        /// A call that asks as it runs, which it does about a host, is still with this run of `tools`.
        #[serde(default)]
        running_in: Option<Incarnation>,
    },
    Allowed,
    Running {
        incarnation: Incarnation,
    },
    Succeeded,
    Failed(ToolFailure),
}

/// An id for a call that has none of its own. Nine letters and digits is all that Mistral takes, and so suits everyone.
pub fn call_id(message: u32, part: u32) -> String {
    format!("c{:05x}{:03x}", message % (1 << 20), part % (1 << 12))
}

/// Which of a part's texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Slot {
    Text,
    Output,
    Diff,
    Image,
    Seal,
}

/// One asking. All of a subagent's are in the same part of its parent, and only `detail` tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub message: u32,
    pub part: u32,
    pub detail: TextId,
}

impl ToolState {
    pub fn is_finished(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed(_))
    }

    /// Who has the call, from its `tool.called` until its result.
    pub fn runner(&self) -> Option<Incarnation> {
        match self {
            Self::Running { incarnation } => Some(incarnation.clone()),
            Self::Asking { for_subagent: true, .. } => Some(Incarnation::subagent()),
            Self::Asking { running_in, .. } => running_in.clone(),
            _ => None,
        }
    }

    /// Whether the call's command is running, and waits to hear if it may reach a host.
    pub fn is_asking_for_host(&self) -> bool {
        matches!(self, Self::Asking { running_in: Some(_), always, .. } if !always.is_empty())
    }

    /// Whether the call is running, and its MCP server has a question for the user.
    pub fn is_asking_for_server(&self) -> bool {
        matches!(self, Self::Asking { running_in: Some(_), always, .. } if always.is_empty())
    }
}

impl Tool {
    /// False for a call that has yet to be run, or that ended before it was.
    pub fn may_have_run(&self) -> bool {
        if self.state.is_finished() { !self.was_skipped } else { self.state.runner().is_some() }
    }

    /// Whether what the call asks of the user is an answer in words, and not an approval.
    pub fn wants_words(&self) -> bool {
        self.name == "question" || self.state.is_asking_for_server()
    }
}

impl Part {
    pub fn texts(&self) -> impl Iterator<Item = (Slot, TextRef)> + use<> {
        let [output, diff, image] = self.tool().map_or([None; 3], |tool| [tool.output, tool.diff, tool.image]);
        let all = [
            (Slot::Text, Some(self.text)),
            (Slot::Output, output),
            (Slot::Diff, diff),
            (Slot::Image, image),
            (Slot::Seal, self.seal),
        ];
        all.into_iter().filter_map(|(slot, text)| Some((slot, text?)))
    }

    /// What a search of the history looks in.
    pub fn searchable(&self) -> impl Iterator<Item = TextRef> + use<> {
        let is_said = !self.is_notice() && !self.open;
        let output = match self.tool() {
            // What `recall` gives is in the history already.
            Some(tool) if tool.state.is_finished() && tool.name != "recall" => tool.output,
            _ => None,
        };
        is_said.then_some(self.text).into_iter().chain(output)
    }

    /// Whether these are skein's own words.
    pub fn is_notice(&self) -> bool {
        matches!(self.kind, PartKind::Notice | PartKind::JobEnd | PartKind::Advice)
    }

    pub fn tool(&self) -> Option<&Tool> {
        match &self.kind {
            PartKind::Tool(tool) => Some(tool),
            _ => None,
        }
    }
}

impl Message {
    fn new(no: u32, role: Role, time_ms: u64, state: MessageState) -> Self {
        let usage = Usage::default();
        Self { no, role, time_ms, state, model: None, usage, error: None, origin: None, parts: Vec::new() }
    }

    pub fn finished(role: Role, time_ms: u64) -> Self {
        Self::new(0, role, time_ms, MessageState::Complete)
    }

    /// Stands in for a message that cannot be read.
    pub fn lost(no: u32, why: &str) -> Self {
        Self { error: Some(why.into()), ..Self::new(no, Role::Assistant, 0, MessageState::Failed) }
    }

    /// Notes that the open text `id` has grown to `bytes`.
    pub fn grow(&mut self, id: TextId, bytes: u64) {
        if let Some(part) = self.parts.iter_mut().rev().find(|part| part.open && part.text.id == id) {
            part.text.bytes = bytes;
        }
    }

    pub fn part(&self, no: u32) -> Option<&Part> {
        self.parts.iter().find(|part| part.no == no)
    }

    /// The call in this part, if the part is one.
    pub fn call(&self, part: u32) -> Option<&Tool> {
        self.part(part)?.tool()
    }

    pub fn next_part_no(&self) -> u32 {
        self.parts.last().map_or(0, |part| part.no + 1)
    }

    pub fn tools(&self) -> impl Iterator<Item = (&Part, &Tool)> {
        self.parts.iter().filter_map(|part| Some((part, part.tool()?)))
    }

    /// The first call that waits for the user's answer.
    pub fn asking(&self) -> Option<(&Part, &Tool)> {
        self.tools().find(|(_, tool)| matches!(tool.state, ToolState::Asking { .. }))
    }

    /// All that wait for the user's answer, in the order of the calls.
    pub fn questions(&self) -> impl Iterator<Item = Question> {
        self.tools().filter_map(|(part, tool)| match &tool.state {
            ToolState::Asking { detail, .. } => Some(Question { message: self.no, part: part.no, detail: detail.id }),
            _ => None,
        })
    }

    /// The first of [`Self::questions`].
    pub fn question(&self) -> Option<Question> {
        self.questions().next()
    }

    /// The size of all its text.
    pub fn bytes(&self) -> u64 {
        self.parts.iter().flat_map(Part::texts).map(|(_, text)| text.bytes).sum()
    }

    pub fn is_users(&self) -> bool {
        matches!(self.role, Role::User | Role::Steer)
    }

    /// Whether it is the user's own command.
    pub fn is_shell(&self) -> bool {
        self.role == Role::User && self.parts.first().is_some_and(|part| part.tool().is_some())
    }
}

impl Weigh for Message {
    fn weight(&self) -> usize {
        let tool = |tool: &Tool| size_of::<Tool>() + tool.call.len() + tool.name.len() + tool.summary.len();
        let parts: usize = self.parts.iter().map(|part| size_of::<Part>() + part.tool().map_or(0, tool)).sum();
        size_of::<Self>() + parts + [&self.model, &self.error].into_iter().flatten().map(String::len).sum::<usize>()
    }
}
