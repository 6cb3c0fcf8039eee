//! What an editor is told of a session's messages.

use crate::rpc;
use crate::schema::{
    self, ContentChunk, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionNotification, SessionUpdate,
    ToolCallContent, ToolCallLocation, ToolCallStatus, ToolKind,
};
use domain::diff::{Hunks, Side};
use domain::{Event, Message, MessageState, Part, PartKind, PromptId, Role, SessionId, TextRef, Tool, ToolState};
use journal::{Change, Reader, Result};
use serde::Serialize;
use std::path::Path;
use toolspec::tools::todowrite;
use toolspec::{Kind, ToolCall};

/// This is more than any call's result.
const OUTPUT_BYTES_MAX: u32 = 256 << 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NewCallNotification {
    session_id: String,
    update: NewCall,
}

/// The schema's own type leaves out a field that has its default, such as the status `pending`. Release 0.1.0 sent
/// those, so a new call is written with the type of an update, which keeps them.
#[derive(Serialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
enum NewCall {
    ToolCall(schema::ToolCallUpdate),
}

/// Whose words a text is.
#[derive(Clone, Copy)]
enum Voice {
    User,
    Agent,
    Thought,
}

pub(crate) struct Reporter<'a> {
    pub(crate) reader: &'a Reader,
    pub(crate) session: &'a SessionId,
    /// The editor wants absolute paths, and a call's are relative to this.
    pub(crate) directory: &'a Path,
}

impl Reporter<'_> {
    pub(crate) fn send(&self, update: SessionUpdate) {
        let session_id = self.session.0.clone();
        match update {
            SessionUpdate::ToolCall(call) => rpc::notify(
                "session/update",
                NewCallNotification { session_id, update: NewCall::ToolCall(call.into()) },
            ),
            other => rpc::notify("session/update", SessionNotification::new(session_id, other)),
        }
    }

    /// Reports all of a stored message.
    pub(crate) fn replay(&self, message: &Message) -> Result<()> {
        if message.role == Role::Summary || matches!(message.state, MessageState::Undone | MessageState::Superseded) {
            return Ok(());
        }
        let voice = if message.is_users() { Voice::User } else { Voice::Agent };
        for part in &message.parts {
            match &part.kind {
                PartKind::Text => self.stream(voice, part.text, 0)?,
                PartKind::Reasoning => self.stream(Voice::Thought, part.text, 0)?,
                PartKind::Tool(tool) if !part.open => {
                    self.send(SessionUpdate::ToolCall(self.view_call(message.no, part, tool)?));
                }
                PartKind::Tool(_) | PartKind::Notice | PartKind::JobEnd | PartKind::Advice => {}
            }
        }
        Ok(())
    }

    /// Reports something that has just happened. The editor has shown `own_prompt` itself.
    pub(crate) fn report(&self, change: &Change, own_prompt: Option<&PromptId>) -> Result<()> {
        match *change {
            Change::Event(ref record) => self.report_event(&record.event, own_prompt),
            Change::Grew { message, is_reasoning, text, from, .. } => {
                let is_thought = is_reasoning || self.reader.message(self.session, message)?.role == Role::Summary;
                self.stream(if is_thought { Voice::Thought } else { Voice::Agent }, text, from)
            }
        }
    }

    fn report_event(&self, event: &Event, own_prompt: Option<&PromptId>) -> Result<()> {
        match *event {
            Event::Prompted { ref prompt, text, .. } | Event::Steered { ref prompt, text, .. }
                if Some(prompt) != own_prompt =>
            {
                self.stream(Voice::User, text, 0)?;
            }
            Event::Noted { text, .. } | Event::JobEnded { text, .. } => self.remark(&self.start_of(text)?),
            Event::StepRetried { ref error, .. } => self.remark(&format!("{error} Trying again.")),
            // The reason for which a turn stops has no place for words.
            Event::StepFailed { ref error, is_declined: true, .. } => self.remark(error),
            Event::ShellStarted { message, .. } => self.report_call(message, 0, SessionUpdate::ToolCall)?,
            Event::ToolInputEnded { message, part, .. } | Event::Attached { message, part, .. } => {
                self.report_call(message, part, SessionUpdate::ToolCall)?;
            }
            // When a subagent's question is answered, no other event says that its call is running again.
            Event::PermissionReplied { message, part, .. }
            | Event::ToolCalled { message, part, .. }
            | Event::ToolProgress { message, part, .. }
            | Event::ToolFailed { message, part, .. } => self.report_call(message, part, call_update)?,
            Event::ToolSucceeded { message, part, .. } => {
                self.report_call(message, part, call_update)?;
                self.report_plan(message, part)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn stream(&self, voice: Voice, text: TextRef, from: u64) -> Result<()> {
        for piece in self.reader.pieces(text, from) {
            self.say(voice, piece?);
        }
        Ok(())
    }

    fn say(&self, voice: Voice, text: String) {
        let content = ContentChunk::new(text.into());
        self.send(match voice {
            Voice::User => SessionUpdate::UserMessageChunk(content),
            Voice::Agent => SessionUpdate::AgentMessageChunk(content),
            Voice::Thought => SessionUpdate::AgentThoughtChunk(content),
        });
    }

    /// Words of skein's own are set apart in italics.
    pub(crate) fn remark(&self, text: &str) {
        self.say(Voice::Agent, format!("\n\n*{text}*\n\n"));
    }

    fn report_call(&self, message: u32, part: u32, wrap: fn(schema::ToolCall) -> SessionUpdate) -> Result<()> {
        let message = self.reader.message(self.session, message)?;
        if let Some((part, tool)) = message.tools().find(|(other, _)| other.no == part) {
            self.send(wrap(self.view_call(message.no, part, tool)?));
        }
        Ok(())
    }

    /// The model's list of steps is the protocol's plan. Any other call reports nothing here.
    fn report_plan(&self, message: u32, part: u32) -> Result<()> {
        let message = self.reader.message(self.session, message)?;
        if let Some((part, tool)) = message.tools().find(|(other, _)| other.no == part)
            && let Some(ToolCall::TodoWrite(list)) = self.parse_call(part, tool)
        {
            self.send(SessionUpdate::Plan(Plan::new(list.todos.into_iter().map(plan_entry).collect())));
        }
        Ok(())
    }

    fn start_of(&self, text: TextRef) -> Result<String> {
        let bytes = self.reader.read(text.id, 0, OUTPUT_BYTES_MAX)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The call's arguments, unless they cannot be read.
    pub(crate) fn parse_call(&self, part: &Part, tool: &Tool) -> Option<ToolCall> {
        if part.text.bytes > ToolCall::INPUT_BYTES_MAX {
            return None;
        }
        let input = self.reader.text(part.text).ok()?;
        toolspec::parse(&tool.name, &input).ok()
    }

    pub(crate) fn view_call(&self, message: u32, part: &Part, tool: &Tool) -> Result<schema::ToolCall> {
        let kind = toolspec::kind(&tool.name);
        let call = self.parse_call(part, tool);
        let path = call.as_ref().and_then(ToolCall::path);
        let absolute = |path: &str| self.directory.join(path).display().to_string();
        let paths = match path {
            Some(path) => vec![path],
            None => call.as_ref().map(ToolCall::edited_paths).unwrap_or_default(),
        };
        let is_asking = matches!(tool.state, ToolState::Asking { running_in: None, .. });
        let is_diff = matches!(kind, Kind::Edit) && (is_asking || tool.diff.is_some());
        let shown = self.text_to_show(tool)?;
        // Some editors show no more of a request than its title.
        let title = match shown.as_deref().and_then(|detail| detail.lines().next()) {
            Some(question) if tool.state.is_asking_for_host() => question.into(),
            _ => format!("{} {}", tool.name, tool.summary),
        };
        let content = match shown {
            Some(diff) if is_diff => changes(&diff, path, absolute),
            Some(text) => vec![fenced(&text)],
            None => Vec::new(),
        };
        // The model's own ids may repeat, and a call's place does not.
        Ok(schema::ToolCall::new(format!("{message}.{}", part.no), title)
            .kind(tool_kind(kind))
            .status(status(&tool.state))
            .content(content)
            .locations(paths.into_iter().map(|path| ToolCallLocation::new(absolute(path))).collect())
            .raw_input(serde_json::from_str::<serde_json::Value>(&self.start_of(part.text)?).ok()))
    }

    fn text_to_show(&self, tool: &Tool) -> Result<Option<String>> {
        let text = match tool.state {
            // What the user is to approve is never cut.
            ToolState::Asking { detail, .. } => return Ok(Some(self.reader.text(detail)?)),
            ToolState::Pending | ToolState::Allowed => None,
            ToolState::Running { .. } => tool.output,
            ToolState::Succeeded | ToolState::Failed(_) => tool.diff.or(tool.output),
        };
        text.map(|text| self.start_of(text)).transpose()
    }
}

/// Each update replaces all that the editor had of the call.
fn call_update(call: schema::ToolCall) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(call.into())
}

fn tool_kind(kind: Kind) -> ToolKind {
    match kind {
        Kind::Read => ToolKind::Read,
        Kind::Edit => ToolKind::Edit,
        Kind::Execute => ToolKind::Execute,
        Kind::Search => ToolKind::Search,
        Kind::Fetch => ToolKind::Fetch,
        Kind::Other => ToolKind::Other,
    }
}

fn status(state: &ToolState) -> ToolCallStatus {
    match state {
        ToolState::Pending | ToolState::Asking { .. } | ToolState::Allowed => ToolCallStatus::Pending,
        ToolState::Running { .. } => ToolCallStatus::InProgress,
        ToolState::Succeeded => ToolCallStatus::Completed,
        ToolState::Failed(_) => ToolCallStatus::Failed,
    }
}

fn plan_entry(todo: todowrite::Todo) -> PlanEntry {
    let status = match todo.status {
        todowrite::Status::Pending => PlanEntryStatus::Pending,
        todowrite::Status::InProgress => PlanEntryStatus::InProgress,
        // The protocol has no status for a step that was given up.
        todowrite::Status::Completed | todowrite::Status::Cancelled => PlanEntryStatus::Completed,
    };
    PlanEntry::new(todo.content, PlanEntryPriority::Medium, status)
}

fn fenced(text: &str) -> ToolCallContent {
    format!("````\n{}\n````", text.trim_end()).into()
}

/// The file as it was and as it becomes, around each change. The journal keeps only the text of the `diff`.
fn changes(diff: &str, only_path: Option<&str>, absolute: impl Fn(&str) -> String) -> Vec<ToolCallContent> {
    let mut files = Hunks::parse_by_file(diff);
    if files.is_empty() {
        files.extend(only_path.map(|path| (path, Hunks::parse(diff))));
    }
    // A change with no lines, such as the removal of a binary file, can only be shown in words.
    if files.is_empty() || files.iter().any(|(_, hunks)| hunks.list.is_empty()) {
        return vec![fenced(diff)];
    }
    let mut views = Vec::new();
    for (name, hunks) in files {
        for hunk in &hunks.list {
            let view = schema::Diff::new(absolute(name), hunk.text_of(Side::New)).old_text(hunk.text_of(Side::Old));
            views.push(view.into());
        }
    }
    views
}
