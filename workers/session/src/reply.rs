//! Writing a model's reply into the ledger as it arrives.

use crate::ledger::Ledger;
use models::{ModelError, Piece};
use proto::text::size;
use proto::{Event, Part, PartKind, TextRef, ToolCall, Usage};

/// A reply this long is a model that will never stop.
const REPLY_BYTES_MAX: u64 = 64 << 20;

/// Some servers switch between reasoning and text with every token. From this many parts on, both stay open.
const ALTERNATIONS_MAX: usize = 64;

/// For when a server reports no usage.
const BYTES_PER_TOKEN: u64 = 4;

/// The step in flight.
pub(crate) struct Reply {
    /// The part that holds each call.
    calls: Vec<u32>,
    bytes: u64,
    pub(crate) request_bytes: usize,
}

pub(crate) enum Progress {
    Streaming,
    Ended,
    Refused(ModelError),
}

impl Reply {
    pub(crate) fn new(request_bytes: usize) -> Self {
        Self { calls: Vec::new(), bytes: 0, request_bytes }
    }

    pub(crate) fn write(&mut self, ledger: &mut Ledger, piece: Piece) -> journal::Result<Progress> {
        let too_long = |what, limit| {
            Progress::Refused(ModelError::Fatal(format!(
                "{what} passed {} and was ended. Ask for less at once.",
                size(limit)
            )))
        };
        let (text, data) = match piece {
            Piece::Text(data) => (open_prose(ledger, PartKind::Text)?, data),
            Piece::Reasoning(data) => (open_prose(ledger, PartKind::Reasoning)?, data),
            Piece::Call { id, name } => {
                self.calls.push(open_call(ledger, id, name)?);
                return Ok(Progress::Streaming);
            }
            Piece::Arguments { call, data } => {
                let Some(part) = self.calls.get(call).and_then(|no| ledger.part(*no)) else {
                    return Ok(Progress::Streaming);
                };
                if part.text.bytes + data.len() as u64 > ToolCall::INPUT_BYTES_MAX {
                    return Ok(too_long("A tool call", ToolCall::INPUT_BYTES_MAX));
                }
                (part.text, data)
            }
            Piece::End { finish, usage } => {
                let (input_tokens, output_tokens) =
                    (self.request_bytes as u64 / BYTES_PER_TOKEN, self.bytes / BYTES_PER_TOKEN);
                let usage = usage.unwrap_or(Usage { input_tokens, output_tokens, cached_tokens: 0 });
                ledger.end_step([Event::StepEnded { message: ledger.message_no(), finish, usage }])?;
                return Ok(Progress::Ended);
            }
        };
        self.bytes += data.len() as u64;
        if self.bytes > REPLY_BYTES_MAX {
            return Ok(too_long("The reply", REPLY_BYTES_MAX));
        }
        ledger.append(text, data)?;
        Ok(Progress::Streaming)
    }
}

fn is_prose(part: &Part) -> bool {
    part.tool().is_none()
}

/// The open part of this kind, begun now if need be.
fn open_prose(ledger: &mut Ledger, kind: PartKind) -> journal::Result<TextRef> {
    if let Some(open) = ledger.parts().iter().rfind(|part| part.open && part.kind == kind) {
        return Ok(open.text);
    }
    ledger.commit(|batch, ledger| {
        ledger.close_parts(batch, |part| is_prose(part) && ledger.parts().len() < ALTERNATIONS_MAX)?;
        let (message, part, text_id) = (ledger.message_no(), ledger.next_part_no(), batch.open_text());
        batch.push(match kind {
            PartKind::Reasoning => Event::ReasoningStarted { message, part, text_id },
            _ => Event::TextStarted { message, part, text_id },
        });
        Ok(TextRef::empty(text_id))
    })
}

fn open_call(ledger: &mut Ledger, id: Option<String>, tool: String) -> journal::Result<u32> {
    let (message, part) = (ledger.message_no(), ledger.next_part_no());
    let is_new = |id: &String| ledger.parts().iter().filter_map(Part::tool).all(|earlier| earlier.call != *id);
    let call = id.filter(is_new).unwrap_or_else(|| format!("call_{message}_{part}"));
    ledger.commit(|batch, ledger| {
        ledger.close_parts(batch, |part| is_prose(part) && ledger.parts().len() < ALTERNATIONS_MAX)?;
        let text_id = batch.open_text();
        batch.push(Event::ToolInputStarted { message, part, text_id, call, tool });
        Ok(part)
    })
}
