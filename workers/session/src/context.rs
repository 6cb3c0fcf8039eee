//! Builds a request from the newest history that fits the model's context.
//!
//! Invariants: this reads no more than the budget, however long the session; and whatever the journal holds, the
//! history alternates, has no empty text, and gives every call valid arguments and one result.

use crate::instructions::{TOOLS, system_prompt};
use journal::{Error, Reader, Result};
use models::{Call, Entry, Request};
use proto::text::{head, size};
use proto::{Message, MessageState, PartKind, SessionInfo, TextRef};

/// What a message or a call costs beyond its text.
const FRAMING_BYTES: usize = 48;

/// A step cut to less than this would say nothing.
const CUT_BYTES_MIN: usize = 512;

const NO_REPLY: &str = "(This turn has no reply to show.)";

/// The bytes of request that a context holds, with room left for the reply. Code runs at about 3.5 bytes a token.
pub(crate) fn budget_bytes(context_tokens: u64) -> usize {
    /// Ten million tokens: past any model, and it keeps a typing error from loading a whole history.
    const TOKENS_MAX: u64 = 10_000_000;
    const REPLY_TOKENS_MAX: u64 = 32_000;
    let tokens = context_tokens.min(TOKENS_MAX);
    ((tokens - (tokens / 4).min(REPLY_TOKENS_MAX)) * 7 / 2) as usize
}

pub(crate) struct Built {
    pub(crate) request: Request,
    pub(crate) bytes: usize,
    /// It holds more than the prompt.
    pub(crate) shrinkable: bool,
}

/// Takes turns from the newest back. Each keeps its prompt, and as many of its newest steps as fit.
pub(crate) fn build(reader: &Reader, session: &SessionInfo, directory: &str, budget: usize) -> Result<Built> {
    let system = system_prompt(directory);
    let tools: usize = TOOLS.iter().map(|tool| FRAMING_BYTES + tool.description.len() + tool.parameters.len()).sum();
    let (mut used, mut end, mut backwards) = (system.len() + tools, session.messages, Vec::new());
    let mut full = false;
    while !full && let Some(start) = reader.prompt_before(&session.id, end)? {
        let is_current = end == session.messages;
        let prompt = reader.message(&session.id, start)?;
        let cost = FRAMING_BYTES + cost_of(&prompt);
        if !is_current && used + cost > budget {
            break;
        }
        used += cost;
        let steps_begin = backwards.len();
        for no in (start + 1..end).rev() {
            let message = reader.message(&session.id, no)?;
            let (cost, room) = (cost_of(&message), budget.saturating_sub(used));
            full = cost > room;
            // A turn's newest step is worth having in part, and the model cannot go on without its last results.
            let is_newest = backwards.len() == steps_begin;
            if !full || (is_newest && (is_current || room >= CUT_BYTES_MIN)) {
                backwards.extend(step(reader, &message, if full { room.max(CUT_BYTES_MIN) } else { usize::MAX })?);
                used += cost.min(room);
            }
            if full {
                break;
            }
        }
        let ends_with_answer =
            matches!(backwards.get(steps_begin), Some(Entry::Assistant { calls, .. }) if calls.is_empty());
        if !is_current && !ends_with_answer {
            backwards.insert(steps_begin, Entry::Assistant { text: NO_REPLY.into(), calls: Vec::new() });
        }
        backwards.push(Entry::User(words_of(reader, &prompt, budget / 8)?));
        end = start;
    }
    backwards.reverse();
    Ok(Built {
        shrinkable: backwards.len() > 1,
        bytes: used,
        request: Request { system, history: backwards, tools: TOOLS },
    })
}

/// A prompt with the files that it names, or the user's own command with its output, each cut to `output_bytes`.
fn words_of(reader: &Reader, prompt: &Message, output_bytes: usize) -> Result<String> {
    let mut pieces = Vec::new();
    for part in &prompt.parts {
        match &part.kind {
            PartKind::Text => pieces.push(text(reader, part.text, usize::MAX)?),
            PartKind::Tool(tool) => {
                let output =
                    tool.output.map(|output| text(reader, output, output_bytes)).transpose()?.unwrap_or_default();
                let what = if prompt.is_shell() { "I ran" } else { "Contents of" };
                pieces.push(format!("{what} `{}`:\n{output}", tool.summary));
            }
            PartKind::Reasoning | PartKind::Notice => {}
        }
    }
    Ok(pieces.join("\n\n"))
}

fn is_sent(message: &Message) -> bool {
    !matches!(message.state, MessageState::Superseded | MessageState::Failed | MessageState::Streaming)
}

/// The texts of a step that the model is sent.
fn texts(message: &Message) -> impl Iterator<Item = TextRef> {
    let parts =
        message.parts.iter().filter(|part| is_sent(message) && matches!(part.kind, PartKind::Text | PartKind::Tool(_)));
    parts.flat_map(|part| [Some(part.text), part.tool().and_then(|tool| tool.output)]).flatten()
}

fn cost_of(message: &Message) -> usize {
    FRAMING_BYTES + texts(message).map(|text| FRAMING_BYTES + text.bytes as usize).sum::<usize>()
}

/// The largest length to which `lengths` can be cut so that they add up to at most `room`.
fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

/// A step in about `room` bytes, or `None` if it has nothing to send.
fn step(reader: &Reader, message: &Message, room: usize) -> Result<Option<Entry>> {
    let lengths: Vec<_> = texts(message).map(|text| text.bytes as usize).collect();
    let framing = 3 * FRAMING_BYTES * lengths.len();
    let share = fair_share(lengths, room.saturating_sub(framing)).max(FRAMING_BYTES);
    let (mut answer, mut calls) = (String::new(), Vec::new());
    for part in message.parts.iter().filter(|_| is_sent(message)) {
        match &part.kind {
            PartKind::Text => answer += &text(reader, part.text, share)?,
            PartKind::Tool(tool) => {
                let result = tool.output.filter(|_| tool.state.is_finished()).map(|output| text(reader, output, share));
                calls.push(Call {
                    id: tool.call.clone(),
                    name: valid_name(&tool.name),
                    arguments: valid_arguments(text(reader, part.text, share)?),
                    result: match result.transpose()? {
                        Some(result) if result.trim().is_empty() => "(no output)".into(),
                        Some(result) => result,
                        None => "Interrupted before it finished.".into(),
                    },
                });
            }
            PartKind::Reasoning | PartKind::Notice => {}
        }
    }
    if answer.trim().is_empty() {
        answer.clear();
    }
    Ok((!answer.is_empty() || !calls.is_empty()).then_some(Entry::Assistant { text: answer, calls }))
}

/// A text, with its middle left out if it is longer than `bytes_max`.
fn text(reader: &Reader, text: TextRef, bytes_max: usize) -> Result<String> {
    let read = || {
        if text.bytes as usize <= bytes_max {
            return reader.text(text);
        }
        let half = bytes_max as u64 / 2;
        let [start, end] = [0, text.bytes - half].map(|offset| reader.read(text.id, offset, half as u32));
        let whole =
            |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim_matches(char::REPLACEMENT_CHARACTER).to_owned();
        let left_out = size(text.bytes - 2 * half);
        Ok(format!("{}\n[{left_out} left out to fit the context]\n{}", whole(start?), whole(end?)))
    };
    match read() {
        // One bad chunk must not fail every later request.
        Err(error @ Error::Damaged(_)) => {
            tracing::error!("{error}");
            Ok("[This text was damaged on disk.]".into())
        }
        other => other,
    }
}

/// Servers reject a whole request for one odd name in its history.
fn valid_name(name: &str) -> String {
    let valid: String = head(name, 64).chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).collect();
    if valid.is_empty() { "unnamed".into() } else { valid }
}

/// And for arguments that are not a JSON object. The call's result says what was wrong with them.
fn valid_arguments(arguments: String) -> String {
    let is_object = arguments.trim_start().starts_with('{')
        && serde_json::from_str::<&serde_json::value::RawValue>(&arguments).is_ok();
    if is_object { arguments } else { "{}".into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_texts_leave_their_share_to_long_ones() {
        assert_eq!(fair_share(vec![10, 5000, 20, 900], 1030), 500);
        assert_eq!(fair_share(vec![10, 20], 30), usize::MAX);
    }

    #[test]
    fn what_a_server_would_reject_is_repaired() {
        assert_eq!(["functions.read:0", ""].map(valid_name), ["functionsread0", "unnamed"]);
        assert_eq!(
            [r#"{"a":"#, "[]", "", r#"{"a":1}"#].map(|text| valid_arguments(text.into())),
            ["{}", "{}", "{}", r#"{"a":1}"#]
        );
    }
}
