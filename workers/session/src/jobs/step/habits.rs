//! Reading what a model has written for the mistakes that models are known to make.

use crate::machine::Mending;
use crate::machine::repetition::{self, Circles, ENDLESS_BYTES, Response};
use crate::store::ledger::Ledger;
use domain::{Message, MessageState, PartKind, Role, TextRef};
use proto::Grant;
use std::hash::{DefaultHasher, Hash, Hasher};
use toolspec::leak::{self, Leak};
use toolspec::tools::{Bash, Job, Question};
use toolspec::{Tool, ToolCall};

/// A reply is held whole while it is searched for calls. Few models can write this much at once.
const SEARCHED_BYTES_MAX: u64 = 256 << 10;

/// This much of a longer reply shows whether it ends as a call does.
const ENDING_BYTES: u64 = 128;

/// A call is compared with what came in this many messages before it. A model quotes what it has just been shown.
const SOURCES_MAX: u32 = 16;

/// A growing text is checked for repetition each time that it passes a multiple of this.
const CHECK_EVERY_BYTES: u64 = 8 << 10;

const BROKEN_CALL: &str = "That tool call came as text that could not be used, so nothing was run. Send it again as a \
real tool call, with nothing after it.";
const DOUBTFUL_CALL: &str = "That reply has a tool call as text, and nothing was run. If you meant to make the call, \
send it as a real tool call. Otherwise give your answer again.";
pub(super) const ENDLESS: &str = "That reply repeated the same words over and over, so it was cut off and dropped. \
Decide now: call a tool, or give your answer.";

/// The tool that the model means by a name. A name that has no one meaning stays as it is.
pub(super) fn tool_meant(written: &str, grant: &Grant) -> String {
    let name = toolspec::bare_name(written);
    // Claude Code writes a server's tool as `mcp__SERVER__TOOL`.
    let served = name.strip_prefix("mcp__").map(|rest| rest.replacen("__", "_", 1));
    if grant.server_of(name).is_some() {
        name.into()
    } else if let Some(served) = served.filter(|served| grant.server_of(served).is_some()) {
        served
    } else {
        toolspec::built_in_meant(name).unwrap_or(written).into()
    }
}

/// What to do about any call that is in the text of the newest message, which is whole.
pub(super) fn leaked_calls(ledger: &Ledger, grant: &Grant) -> journal::Result<Option<Mending>> {
    if ledger.parts().iter().any(|part| part.tool().is_some()) {
        return Ok(None);
    }
    let texts: Vec<_> =
        ledger.parts().iter().filter(|part| part.kind == PartKind::Text).map(|part| part.text).collect();
    let Some(last) = texts.last() else { return Ok(None) };
    let journal = ledger.shared.journal();
    let mut text = String::new();
    let found = if texts.iter().map(|text| text.bytes).sum::<u64>() > SEARCHED_BYTES_MAX {
        let ending = journal.read(last.id, last.bytes.saturating_sub(ENDING_BYTES), ENDING_BYTES as u32)?;
        leak::ends_like_a_call(&domain::text::lossy(&ending)).then_some(Leak::Doubtful)
    } else {
        for piece in texts.iter().flat_map(|text| journal.pieces(*text, 0)) {
            // A text with a hole in it must not be taken for a whole call.
            let Ok(piece) = piece else { return Ok(None) };
            text += &piece;
        }
        let is_served = |name: &str| grant.server_of(&tool_meant(name, grant)).is_some();
        leak::find(&text, &|name| toolspec::built_in_meant(name).is_some() || is_served(name))
    };
    let found = match found {
        Some(Leak::Calls { start, .. }) if is_copied(ledger, &journal, &text[start..])? => Some(Leak::Doubtful),
        found => found,
    };
    let was_asked_again = ledger.info().turn.as_ref().is_some_and(|turn| turn.steps.unfinished > 0);
    Ok(match found {
        Some(Leak::Calls { start, mut calls }) => {
            for call in &mut calls {
                call.name = tool_meant(&call.name, grant);
            }
            Some(Mending::Calls { words: text[..start].trim().into(), calls })
        }
        Some(Leak::Broken) => Some(Mending::Advice(BROKEN_CALL)),
        Some(Leak::Doubtful) if !was_asked_again => Some(Mending::Advice(DOUBTFUL_CALL)),
        Some(Leak::Doubtful) | None => None,
    })
}

/// Whether a recent prompt or result has these calls, so that the model may only be quoting a file or a page.
fn is_copied(ledger: &Ledger, journal: &journal::Reader, calls: &str) -> journal::Result<bool> {
    let newest = ledger.message_no();
    for message in journal.messages(&ledger.info().id, newest.saturating_sub(SOURCES_MAX)..newest)? {
        for part in &message.parts {
            let is_given = message.is_users() || part.kind == PartKind::JobEnd;
            let Some(source) = part.tool().map_or(is_given.then_some(part.text), |tool| tool.output) else { continue };
            // A text that is damaged or has been deleted is not shown to the model either.
            let bytes = journal.read(source.id, 0, source.bytes.min(SEARCHED_BYTES_MAX) as u32).unwrap_or_default();
            if leak::is_copied_from(calls, &domain::text::lossy(&bytes)) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether a text, which has just grown by `added_bytes`, has become one sentence without end.
pub(super) fn has_become_endless(ledger: &Ledger, before: TextRef, added_bytes: u64) -> journal::Result<bool> {
    let bytes = before.bytes + added_bytes;
    let is_due = bytes / CHECK_EVERY_BYTES > before.bytes / CHECK_EVERY_BYTES;
    let Some(start) = bytes.checked_sub(ENDLESS_BYTES as u64).filter(|_| is_due) else { return Ok(false) };
    Ok(repetition::is_endless(&ledger.shared.journal().read(before.id, start, ENDLESS_BYTES as u32)?))
}

/// Watches a session's steps for calls that go round in circles. After a restart it counts afresh.
#[derive(Default)]
pub(super) struct CircleWatch {
    circles: Circles,
    /// The message that was counted last.
    counted: Option<u32>,
}

impl CircleWatch {
    /// Counts the newest message, once, before the step that follows it.
    pub(super) fn look(&mut self, ledger: &Ledger) -> Option<Response> {
        let is_step_or_prompt =
            |latest: &&Message| latest.role != Role::Summary && latest.state != MessageState::Superseded;
        let latest = ledger.latest().filter(is_step_or_prompt)?;
        if self.counted.replace(latest.no) == Some(latest.no) {
            return None;
        }
        self.circles.after(fingerprint(latest, ledger))
    }
}

/// A hash of a step's calls and their results. `None` if it has no calls, or if it waits for something.
fn fingerprint(step: &Message, ledger: &Ledger) -> Option<u64> {
    if step.is_users() || step.tools().next().is_none() {
        return None;
    }
    let journal = ledger.shared.journal();
    let mut hasher = DefaultHasher::new();
    for (part, tool) in step.tools() {
        let input = journal.text(part.text).ok()?;
        let is_waiting = match tool.name.as_str() {
            Bash::NAME => {
                matches!(toolspec::parse(Bash::NAME, &input), Ok(ToolCall::Bash(call)) if repetition::waits(&call.command))
            }
            Job::NAME => !ledger.info().background.is_empty(),
            Question::NAME => ledger.grant().is_some_and(|grant| grant.profile.is_attended),
            _ => false,
        };
        if is_waiting {
            return None;
        }
        (&tool.name, input, tool.image.map(|image| image.bytes)).hash(&mut hasher);
        for piece in tool.output.into_iter().flat_map(|output| journal.pieces(output, 0)) {
            hasher.write(piece.ok()?.as_bytes());
        }
    }
    Some(hasher.finish())
}
