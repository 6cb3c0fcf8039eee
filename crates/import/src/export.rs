//! The format of `skein export --json`: what its writer and its reader share, and the reader.

use crate::importer::{Call, Importer, ROW_BYTES_MAX, TooLong};
use anyhow::{Result, bail};
use domain::{
    ContextState, Message, MessageState, PartKind, Role, Scope, SessionId, SessionInfo, ToolFailure, ToolState, Usage,
};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, Read};

/// The names of the states in which a call can finish.
const FINISHED: [(ToolState, &str); 5] = [
    (ToolState::Succeeded, "success"),
    (ToolState::Failed(ToolFailure::Error), "error"),
    (ToolState::Failed(ToolFailure::Denied), "denied"),
    (ToolState::Failed(ToolFailure::Interrupted), "interrupted"),
    (ToolState::Failed(ToolFailure::Unknown), "unknown"),
];

/// What an export calls the state of a call.
pub fn status_name(state: &ToolState) -> &'static str {
    match state {
        ToolState::Asking { .. } => "asking",
        ToolState::Running { .. } => "running",
        _ => FINISHED.into_iter().find(|(other, _)| other == state).map_or("pending", |(_, name)| name),
    }
}

/// A call that was unfinished must never be run here, so its outcome is unknown.
fn state_named(status: &str) -> ToolState {
    let found = FINISHED.into_iter().find(|(_, name)| *name == status);
    found.map_or(ToolState::Failed(ToolFailure::Unknown), |(state, _)| state)
}

/// What the first line of an export says about its session.
#[derive(Serialize, Deserialize)]
pub struct Header {
    id: SessionId,
    title: String,
    directory: String,
    parent: Option<SessionId>,
    model: Option<String>,
    created_ms: u64,
    updated_ms: u64,
    scope: Scope,
}

impl Header {
    pub fn of(session: SessionInfo) -> Self {
        let SessionInfo { id, title, directory, parent, created_ms, updated_ms, context, .. } = session;
        Self { id, title, directory, parent, model: context.model, created_ms, updated_ms, scope: context.scope }
    }

    fn into_session(self) -> SessionInfo {
        let Self { id, title, directory, parent, model, created_ms, updated_ms, scope } = self;
        let context = ContextState { model, scope, ..ContextState::default() };
        SessionInfo { title, directory, parent, created_ms, updated_ms, context, ..SessionInfo::new(id) }
    }
}

#[derive(Deserialize)]
struct Line {
    role: Role,
    time_ms: u64,
    state: MessageState,
    model: Option<String>,
    usage: Option<Usage>,
    error: Option<String>,
    id: Option<String>,
    session: Option<Header>,
    parts: Vec<Part>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    r#type: String,
    #[serde(alias = "input")]
    text: String,
    tool: String,
    call: String,
    status: String,
    output: String,
    diff: Option<String>,
    image: Option<String>,
}

/// Where the reader is in a file. Several exports may be joined in one.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    InWantedSession,
    InUnwantedSession,
}

/// An export is known by its first key, which may be any of a line's if a tool has reordered them.
pub(crate) fn is_export(start: &[u8]) -> bool {
    const KEYS: [&str; 10] =
        ["role", "message", "time_ms", "state", "model", "usage", "error", "id", "session", "parts"];
    let first_key = start.split(|byte| *byte == b'"').nth(1);
    KEYS.iter().any(|key| first_key == Some(key.as_bytes()))
}

/// Imports each session in the file.
pub fn read(mut file: impl BufRead, importer: &mut Importer<'_>) -> Result<()> {
    let mut place = Place::Start;
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        if file.by_ref().take(ROW_BYTES_MAX as u64).read_until(b'\n', &mut bytes)? == 0 || importer.has_failed {
            break;
        }
        if bytes.trim_ascii().is_empty() {
            continue;
        }
        let parsed = if bytes.len() == ROW_BYTES_MAX && !bytes.ends_with(b"\n") {
            file.skip_until(b'\n')?;
            Err(TooLong.to_string())
        } else {
            serde_json::from_slice::<Line>(&bytes).map_err(|error| format!("cannot be read ({error})"))
        };
        if place == Place::Start && !parsed.as_ref().is_ok_and(|line| line.session.is_some()) {
            bail!("its first line cannot be read, or does not say which session it is");
        }
        match parsed {
            Ok(line) => place = take_line(line, place, importer),
            Err(trouble) if place == Place::InWantedSession => {
                // It keeps its place, so that later messages keep their numbers.
                importer.message(Message::lost(0, "This message could not be imported."));
                importer.lose_here(&format!("line {number} {trouble}"));
            }
            Err(_) => {}
        }
    }
    if place == Place::InWantedSession {
        end_session(importer);
    }
    Ok(())
}

fn take_line(mut line: Line, mut place: Place, importer: &mut Importer<'_>) -> Place {
    if let Some(header) = line.session.take() {
        if place == Place::InWantedSession {
            end_session(importer);
        }
        let is_wanted = importer.begin(header.into_session());
        place = if is_wanted { Place::InWantedSession } else { Place::InUnwantedSession };
    }
    if place == Place::InWantedSession {
        take_message(line, importer);
    }
    place
}

/// The file may have been cut short, so the scope is kept within the messages that were there.
fn end_session(importer: &mut Importer<'_>) {
    let messages = importer.session.messages;
    let scope = &mut importer.session.context.scope;
    *scope = scope.within(messages);
    scope.kept_from = scope.kept_from.min(messages);
    importer.end();
}

fn take_message(line: Line, importer: &mut Importer<'_>) {
    importer.message(Message {
        state: if line.state == MessageState::Streaming { MessageState::Interrupted } else { line.state },
        model: line.model,
        usage: line.usage.unwrap_or_default(),
        error: line.error,
        origin: line.id,
        ..Message::finished(line.role, line.time_ms)
    });
    for part in &line.parts {
        take_part(part, importer);
    }
}

fn take_part(part: &Part, importer: &mut Importer<'_>) {
    importer.counts.parts += 1;
    match part.r#type.as_str() {
        "text" => importer.part(PartKind::Text, &part.text),
        "reasoning" => importer.part(PartKind::Reasoning, &part.text),
        "tool" => {
            importer.counts.tool_calls += 1;
            importer.call(Call {
                id: &part.call,
                name: &part.tool,
                input: &part.text,
                state: state_named(&part.status),
                output: &part.output,
                diff: part.diff.as_deref(),
                image: part.image.as_deref(),
            });
        }
        _ => importer.note(&part.text),
    }
}
