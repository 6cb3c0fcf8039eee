//! The file that `transcript_path` names: the newest messages of a session, in the form of Claude Code's transcripts.

use crate::builtin::Context;
use domain::hooks::HookEvent;
use domain::text::lossy;
use domain::{Message, MessageState, PartKind, SessionId, TextRef, ToolState};
use journal::Reader;
use proto::Grant;
use serde::Serialize;
use serde_json::Value;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

/// The file is written anew for each run of hooks, which around calls may be many times a second.
const MESSAGES_MAX: u32 = 200;
const MESSAGES_AROUND_CALL_MAX: u32 = 10;

/// Each text is cut to this, so that a session of any size is written in a moment.
const TEXT_BYTES_MAX: u32 = 32 << 10;

/// Dropping it removes the file.
pub(super) struct Transcript(PathBuf);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    r#type: &'a str,
    session_id: &'a SessionId,
    cwd: &'a str,
    timestamp: String,
    message: Said<'a>,
}

#[derive(Serialize)]
struct Said<'a> {
    role: &'a str,
    content: Content<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Prompt(String),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text { text: String },
    ToolUse { id: &'a str, name: String, input: Value },
    ToolResult { tool_use_id: &'a str, content: String, is_error: bool },
}

impl Transcript {
    /// `None` if it cannot be written, as on a full disk. The hooks run all the same.
    pub(super) async fn write(context: &std::sync::Arc<Context>, event: HookEvent) -> Option<Self> {
        let own = context.clone();
        let count = if event.is_about_call() { MESSAGES_AROUND_CALL_MAX } else { MESSAGES_MAX };
        let write = move || {
            let transcript = Self(own.home.output().join(format!("{}.jsonl", host::new_id("transcript"))));
            transcript.fill(&own, count).map(|()| transcript)
        };
        let writing = tree::directories::run_sharing_descriptors(context.home.data(), write);
        let written = context.halt.unless_raised(writing).await?.ok()?;
        written.inspect_err(|error| tracing::warn!("a hook gets no transcript: {error:#}")).ok()
    }

    pub(super) fn path(&self) -> Option<&str> {
        self.0.to_str()
    }

    fn fill(&self, context: &Context, count: u32) -> anyhow::Result<()> {
        let Context { home, session, grant, .. } = context;
        let mut file = BufWriter::new(host::files::open_private(&self.0, File::options().write(true))?);
        let Some(reader) = Reader::open(home.data())? else { return Ok(()) };
        let end = reader.session(session)?.map_or(0, |info| info.messages);
        for no in end.saturating_sub(count)..end {
            let message = reader.message(session, no)?;
            for said in entries(&message, &reader, grant) {
                let timestamp = host::timestamp(message.time_ms);
                let cwd = &grant.profile.directory;
                serde_json::to_writer(
                    &mut file,
                    &Row { r#type: said.role, session_id: session, cwd, timestamp, message: said },
                )?;
                file.write_all(b"\n")?;
            }
        }
        Ok(file.flush()?)
    }
}

impl Drop for Transcript {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// A reply is followed by an entry of the user's that has its calls' results.
fn entries<'a>(message: &'a Message, reader: &Reader, grant: &Grant) -> Vec<Said<'a>> {
    if matches!(message.state, MessageState::Undone | MessageState::Superseded) {
        return Vec::new();
    }
    let read = |text: TextRef| lossy(&reader.read(text.id, 0, TEXT_BYTES_MAX).unwrap_or_default()).into_owned();
    let texts = message.parts.iter().filter(|part| part.kind == PartKind::Text).map(|part| read(part.text));
    if message.role != domain::Role::Assistant {
        return vec![Said { role: "user", content: Content::Prompt(texts.collect()) }];
    }
    let mut reply: Vec<_> = texts.map(|text| Block::Text { text }).collect();
    let mut results = Vec::new();
    for (part, tool) in message.tools() {
        let absolute = |path: &str| std::path::Path::new(&grant.profile.directory).join(path);
        let input = hooks::Call::new(grant, &tool.name, &read(part.text), &absolute).input().clone().into();
        reply.push(Block::ToolUse { id: &tool.call, name: hooks::tool_name(grant, &tool.name), input });
        if let Some(output) = tool.output.filter(|_| tool.state.is_finished()) {
            let is_error = tool.state != ToolState::Succeeded;
            results.push(Block::ToolResult { tool_use_id: &tool.call, content: read(output), is_error });
        }
    }
    let mut entries = vec![Said { role: "assistant", content: Content::Blocks(reply) }];
    if !results.is_empty() {
        entries.push(Said { role: "user", content: Content::Blocks(results) });
    }
    entries
}
