//! A part of a message: text, reasoning, a file or a call.

use super::common::Empty;
use super::diff::CallDiff;
use super::ids::{call_id, message_id, part_id};
use crate::json::mark::Mark;
use domain::{Message, PartKind, SessionId, TextRef, Tool, ToolState};
use journal::Reader;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use toolspec::ToolCall;

/// The tool with which the model keeps its list of steps.
pub(crate) const TODO_TOOL: &str = "todowrite";
/// This holds hundreds of steps. A list that is longer is shown as empty.
const TODO_BYTES_MAX: u32 = 64 << 10;

#[derive(Serialize)]
pub(crate) struct Part {
    id: String,
    #[serde(rename = "sessionID")]
    session: SessionId,
    #[serde(rename = "messageID")]
    message: String,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Content {
    Text {
        text: Mark,
        time: Span,
        synthetic: bool,
        ignored: bool,
    },
    Reasoning {
        text: Mark,
        time: Span,
    },
    File {
        mime: &'static str,
        filename: String,
        url: String,
    },
    Tool {
        tool: String,
        #[serde(rename = "callID")]
        call: String,
        state: CallState,
    },
}

#[derive(Clone, Copy, Serialize)]
struct Span {
    start: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    end: Option<u64>,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum CallState {
    Pending { input: Empty, raw: &'static str },
    Running { input: Arguments, title: String, metadata: Metadata, time: Span },
    Completed { input: Arguments, output: String, title: String, metadata: Metadata, time: Span },
    Error { input: Arguments, error: String, time: Span },
}

/// What a client draws a call with, besides its arguments and output.
#[derive(Serialize)]
#[serde(untagged)]
enum Metadata {
    Edit(CallDiff),
    Command {
        output: String,
    },
    Task {
        #[serde(rename = "sessionId")]
        subagent: SessionId,
    },
    Todos {
        todos: Vec<Todo>,
    },
    Nothing {},
}

/// A call's arguments. Clients require an object, whatever the model sent.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Arguments {
    Stored(Mark),
    NotAnObject {},
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Todo {
    content: String,
    #[serde(default)]
    status: String,
    #[serde(default)]
    priority: String,
}

/// In opencode, a command that the user runs is an assistant's message.
pub(super) fn is_shown_as_users(message: &Message) -> bool {
    message.is_users() && !message.is_shell()
}

impl Part {
    pub(crate) fn of(reader: &Reader, session: &SessionId, message: &Message, part: &domain::Part) -> Self {
        let text = Mark::text(part.text);
        // `opencode run` takes each text that has an end for the model's, and prints it.
        let has_end = !part.open && !is_shown_as_users(message);
        let time = Span { start: message.time_ms, end: has_end.then_some(message.time_ms) };
        let content = match &part.kind {
            PartKind::Text => Content::Text { text, time, synthetic: false, ignored: false },
            PartKind::Notice => Content::Text { text, time, synthetic: true, ignored: true },
            PartKind::JobEnd | PartKind::Advice => Content::Text { text, time, synthetic: true, ignored: false },
            PartKind::Reasoning => Content::Reasoning { text, time },
            PartKind::Tool(tool) if is_shown_as_users(message) => attachment(tool),
            PartKind::Tool(tool) => Content::Tool {
                tool: tool.name.clone(),
                call: call_id(message.no, part.no, tool),
                state: call_state(reader, session, message, part, tool),
            },
        };
        Self {
            id: part_id(session, message.no, part.no),
            session: session.clone(),
            message: message_id(session, message.no),
            content,
        }
    }
}

/// skein stores a file that a prompt names as a call that reads it.
fn attachment(read: &Tool) -> Content {
    let filename = read.summary.clone();
    match read.image {
        Some(image) => Content::File { mime: "image/*", url: Mark::text(image).to_string(), filename },
        None => Content::File { mime: "text/plain", url: format!("file:{filename}"), filename },
    }
}

fn call_state(reader: &Reader, session: &SessionId, message: &Message, part: &domain::Part, tool: &Tool) -> CallState {
    if part.open {
        return CallState::Pending { input: Empty {}, raw: "" };
    }
    let input = Arguments::of(reader, part.text);
    let title = tool.summary.clone();
    let output = tool.output.map(|output| Mark::text(output).to_string()).unwrap_or_default();
    let metadata = match (tool.name.as_str(), tool.diff) {
        (_, Some(diff)) => Metadata::Edit(CallDiff::of(reader, &title, diff)),
        ("bash", None) => Metadata::Command { output: output.clone() },
        ("task", None) => Metadata::Task { subagent: session.subagent(message.no, part.no) },
        (TODO_TOOL, None) => Metadata::Todos { todos: Todo::list_in(reader, part) },
        (_, None) => Metadata::Nothing {},
    };
    let time = Span { start: message.time_ms, end: tool.state.is_finished().then_some(message.time_ms) };
    match tool.state {
        ToolState::Succeeded => CallState::Completed { input, output, title, metadata, time },
        ToolState::Failed(_) => CallState::Error { input, error: output, time },
        _ => CallState::Running { input, title, metadata, time },
    }
}

impl Arguments {
    pub(super) fn of(reader: &Reader, text: TextRef) -> Self {
        if text.bytes <= ToolCall::INPUT_BYTES_MAX
            && let Ok(json) = reader.text(text)
            && json.trim_start().starts_with('{')
            && serde_json::from_str::<IgnoredAny>(&json).is_ok()
        {
            return Self::Stored(Mark::json(text));
        }
        Self::NotAnObject {}
    }
}

impl Todo {
    /// The steps that a call of [`TODO_TOOL`] lists.
    pub(crate) fn list_in(reader: &Reader, call: &domain::Part) -> Vec<Self> {
        #[derive(Default, Deserialize)]
        struct List {
            todos: Vec<Todo>,
        }
        let json = reader.read(call.text.id, 0, TODO_BYTES_MAX).unwrap_or_default();
        serde_json::from_slice::<List>(&json).unwrap_or_default().todos
    }
}
