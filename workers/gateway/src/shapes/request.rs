//! An approval or a question that waits for the user's answer. opencode calls either a request.

use super::diff::unified;
use super::ids::{call_id, message_id};
use crate::json::mark::Mark;
use domain::diff::Hunks;
use domain::setup::Rule;
use domain::text::{head, one_line};
use domain::{Message, Question, SessionId, SessionInfo, SessionStatus, TextRef, Tool, ToolState};
use journal::Reader;
use serde::Serialize;
use toolspec::ToolCall;

/// This is more of a diff or a question than a dialog shows. An approval has all of it in `metadata.detail`.
const SHOWN_BYTES_MAX: u32 = 64 << 10;
/// Clients show the name of a permission as a heading.
const NAME_BYTES_MAX: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RequestKind {
    Permission,
    Question,
}

#[derive(Serialize)]
pub(crate) struct Request {
    /// This is how the session server knows it.
    #[serde(skip)]
    pub(crate) question: Question,
    pub(crate) id: String,
    #[serde(rename = "sessionID")]
    session: SessionId,
    tool: Asker,
    #[serde(flatten)]
    subject: Subject,
}

/// The call that asks.
#[derive(Serialize)]
struct Asker {
    #[serde(rename = "messageID")]
    message: String,
    #[serde(rename = "callID")]
    call: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Subject {
    Permission { permission: String, patterns: [String; 1], always: Vec<String>, metadata: Metadata },
    Question { questions: [QuestionText; 1] },
}

#[derive(Serialize)]
struct Metadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    filepath: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<Mark>,
    detail: Mark,
}

#[derive(Serialize)]
struct QuestionText {
    question: String,
    header: &'static str,
    options: Vec<Choice>,
}

#[derive(Serialize)]
struct Choice {
    label: String,
    description: &'static str,
}

impl Request {
    /// All that wait in a session, in the order of the calls. A subagent's are passed up to its parent, and shown there.
    pub(crate) fn waiting_in(reader: &Reader, session: &SessionInfo) -> Vec<Self> {
        if session.status != SessionStatus::Waiting || session.parent.is_some() {
            return Vec::new();
        }
        let Ok(latest) = reader.message(&session.id, session.messages.saturating_sub(1)) else { return Vec::new() };
        latest.questions().filter_map(|question| Self::of(reader, &session.id, &latest, question)).collect()
    }

    fn of(reader: &Reader, session: &SessionId, message: &Message, question: Question) -> Option<Self> {
        let part = message.part(question.part)?;
        let tool = part.tool()?;
        let ToolState::Asking { detail, always, .. } = &tool.state else { return None };
        // The call that joins a background subagent is skein's own, and has none of the model's arguments.
        let call = toolspec::parse(&tool.name, &reader.text(part.text).ok()?).ok();
        let (prefix, subject) = match call {
            Some(ToolCall::Question(asked)) => ("que", Subject::question(asked)),
            _ if tool.state.is_asking_for_server() => {
                let question = reader.text(*detail).ok()?;
                ("que", Subject::question(toolspec::tools::Question { question, options: Vec::new() }))
            }
            call => ("per", Subject::permission(reader, tool, call.as_ref(), *detail, always)?),
        };
        Some(Self {
            question,
            // Each asking has a text of its own, so a late answer cannot be taken for the next one's.
            id: format!("{prefix}_{:012}_{session}", detail.id.0),
            session: session.clone(),
            tool: Asker { message: message_id(session, message.no), call: call_id(message.no, part.no, tool) },
            subject,
        })
    }

    /// The session that a request's id names.
    pub(crate) fn session_in(id: &str) -> Option<SessionId> {
        id.splitn(3, '_').nth(2).map(SessionId::from)
    }

    pub(crate) fn kind(&self) -> RequestKind {
        match self.subject {
            Subject::Permission { .. } => RequestKind::Permission,
            Subject::Question { .. } => RequestKind::Question,
        }
    }
}

impl Subject {
    fn question(asked: toolspec::tools::Question) -> Self {
        let question = head(&asked.question, SHOWN_BYTES_MAX as usize).into();
        let options = asked.options.into_iter().map(|label| Choice { label, description: "" }).collect();
        Self::Question { questions: [QuestionText { question, header: "Question", options }] }
    }

    /// Gives `None` if `detail` cannot be read, since nobody should approve what they have not seen.
    fn permission(
        reader: &Reader,
        tool: &Tool,
        call: Option<&ToolCall>,
        detail: TextRef,
        always: &[Rule],
    ) -> Option<Self> {
        let shown = reader.read(detail.id, 0, SHOWN_BYTES_MAX).ok()?;
        let shown = String::from_utf8_lossy(&shown);
        let mut metadata = Metadata { filepath: None, diff: None, command: None, detail: Mark::text(detail) };
        let always: Vec<_> = always.iter().map(|rule| rule.pattern.clone()).collect();
        if tool.state.is_asking_for_host() {
            // Under the name `bash`, clients would show the command and not the host.
            let permission = one_line(shown.lines().next()?, NAME_BYTES_MAX);
            return Some(Self::Permission { permission, patterns: [always.concat()], always, metadata });
        }
        let permission = match call {
            // Clients would show the task, and not what the subagent wants to run.
            Some(ToolCall::Task(_)) | None => one_line(&shown, NAME_BYTES_MAX),
            Some(ToolCall::Bash(_)) => {
                metadata.command = Some(Mark::text(detail));
                "bash".into()
            }
            _ if toolspec::kind(&tool.name) == toolspec::Kind::Edit => {
                let path = call.and_then(ToolCall::path).unwrap_or(&tool.summary);
                metadata.filepath = Some(path.into());
                metadata.diff = Some(unified_diff(path, &shown));
                "edit".into()
            }
            _ => tool.name.clone(),
        };
        Some(Self::Permission { permission, patterns: [tool.summary.clone()], always, metadata })
    }
}

/// Clients parse the diff, so the sentences around its hunks are left out.
fn unified_diff(path: &str, detail: &str) -> String {
    match Hunks::parse_by_file(detail) {
        files if files.is_empty() => unified(path, Hunks::parse(detail)),
        files => files.into_iter().map(|(path, hunks)| unified(path, hunks)).collect(),
    }
}
