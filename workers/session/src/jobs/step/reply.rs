//! Writing a model's reply into the ledger as it arrives.
//!
//! Invariant: the message is all the state that this needs, so any run of `session` can go on with a reply.

use super::habits;
use crate::machine::{Change, Mending};
use crate::request::usage;
use crate::store::ledger::Ledger;
use domain::text::size;
use domain::{Event, Finish, ModelError, Part, PartKind, Piece, Seal, TextRef, Usage, call_id};
use proto::Grant;
use proto::relay::{Position, Purpose, Terms};
use toolspec::ToolCall;

/// A reply this long is a model that will never stop.
const REPLY_BYTES_MAX: u64 = 64 << 20;

/// Some servers switch between reasoning and text with every token. From this many parts on, both stay open.
const ALTERNATIONS_MAX: usize = 64;

/// With a call's limit, this keeps a message small enough to send whole. Further seals are dropped.
const SEALED_PARTS_MAX: usize = 190;

/// How much of the reply has been written.
pub(crate) enum Written {
    Partly,
    /// The step has ended, with this usage if the server gave any.
    Whole(Option<Usage>),
    Refused(ModelError),
}

pub(crate) fn write(ledger: &mut Ledger, grant: &Grant, terms: Terms, pieces: Vec<Piece>) -> journal::Result<Written> {
    for piece in pieces {
        match write_piece(ledger, grant, terms, piece)? {
            Written::Partly => {}
            ended => return Ok(ended),
        }
    }
    Ok(Written::Partly)
}

fn write_piece(ledger: &mut Ledger, grant: &Grant, terms: Terms, piece: Piece) -> journal::Result<Written> {
    let too_long = |what, limit| {
        Written::Refused(ModelError::Fatal(format!(
            "{what} passed {} and was ended. Ask for less at once.",
            size(limit)
        )))
    };
    let is_words = matches!(piece, Piece::Text(_) | Piece::Reasoning(_));
    let (text, data) = match piece {
        Piece::Text(data) => (open_prose(ledger, PartKind::Text)?, data),
        Piece::Reasoning(data) => (open_prose(ledger, PartKind::Reasoning)?, data),
        Piece::Arguments { call, data } => {
            let Some(part) = nth_call(ledger, call) else { return Ok(Written::Partly) };
            if part.text.bytes + data.len() as u64 > ToolCall::INPUT_BYTES_MAX {
                return Ok(too_long("A tool call", ToolCall::INPUT_BYTES_MAX));
            }
            (part.text, data)
        }
        Piece::WasReasoning => return reclassify(ledger).map(|()| Written::Partly),
        Piece::Seal { call, seal } => return write_seal(ledger, call, &seal).map(|()| Written::Partly),
        Piece::Call { id, name } => {
            return open_call(ledger, id, habits::tool_meant(&name, grant)).map(|()| Written::Partly);
        }
        Piece::End { finish, usage } => return end(ledger, grant, terms, finish, usage),
    };
    if written_bytes(ledger) + data.len() as u64 > REPLY_BYTES_MAX {
        return Ok(too_long("The reply", REPLY_BYTES_MAX));
    }
    let added_bytes = data.len() as u64;
    ledger.append(text, data)?;
    if is_words && habits::has_become_endless(ledger, text, added_bytes)? {
        return cut_short(ledger, terms);
    }
    Ok(Written::Partly)
}

/// Ends a reply that only repeats itself. The server gives no usage for it, so what it has cost is estimated.
fn cut_short(ledger: &mut Ledger, terms: Terms) -> journal::Result<Written> {
    if matches!(terms.purpose, Purpose::Summary { .. }) {
        let why = "The model's summary repeated the same words without end, so nothing was replaced.";
        return Ok(Written::Refused(ModelError::Fatal(why.into())));
    }
    let usage = usage::settle(None, terms.shape.bytes as u64, written_bytes(ledger), terms.price);
    let ending = Event::StepEnded { message: ledger.message_no(), finish: Finish::NoAnswer, usage };
    ledger.commit_change(Change::MendStep(Mending::Discard(habits::ENDLESS), ending))?;
    Ok(Written::Whole(None))
}

fn written_bytes(ledger: &Ledger) -> u64 {
    ledger.latest().map_or(0, |latest| Position::of(latest).bytes)
}

fn nth_call(ledger: &Ledger, call: usize) -> Option<&Part> {
    ledger.latest()?.tools().nth(call).map(|(part, _)| part)
}

fn text_parts(ledger: &Ledger) -> impl Iterator<Item = &Part> {
    ledger.parts().iter().filter(|part| part.kind == PartKind::Text)
}

/// Whether the model has said more than white space.
fn has_answer(ledger: &Ledger) -> bool {
    let journal = ledger.shared.journal();
    let mut pieces = text_parts(ledger).flat_map(|part| journal.pieces(part.text, 0));
    pieces.any(|piece| piece.is_ok_and(|piece| !piece.trim().is_empty()))
}

fn end(
    ledger: &mut Ledger,
    grant: &Grant,
    terms: Terms,
    finish: Finish,
    given: Option<Usage>,
) -> journal::Result<Written> {
    let message = ledger.message_no();
    let usage = usage::settle(given, terms.shape.bytes as u64, written_bytes(ledger), terms.price);
    let event = match terms.purpose {
        Purpose::Summary { reason, kept_from, .. } => {
            let longest = text_parts(ledger).map(|part| part.text).max_by_key(|text| text.bytes);
            let Some(text) = longest.filter(|_| has_answer(ledger)) else {
                let why = "The model wrote no summary, so nothing was replaced.";
                return Ok(Written::Refused(ModelError::Fatal(why.into())));
            };
            Event::CompactionEnded { message, reason, text, recent: kept_from, usage }
        }
        Purpose::Step { .. } => {
            // The calls are committed with the step's end, so no crash can have them found twice.
            if finish != Finish::Length
                && let Some(mending) = habits::leaked_calls(ledger, grant)?
            {
                let finish =
                    if matches!(mending, Mending::Calls { .. }) { Finish::ToolCalls } else { Finish::NoAnswer };
                ledger.commit_change(Change::MendStep(mending, Event::StepEnded { message, finish, usage }))?;
                return Ok(Written::Whole(given));
            }
            let is_unanswered = finish == Finish::Stop && !has_answer(ledger);
            Event::StepEnded { message, finish: if is_unanswered { Finish::NoAnswer } else { finish }, usage }
        }
    };
    ledger.commit_change(Change::EndStep(vec![event]))?;
    Ok(Written::Whole(given))
}

fn reclassify(ledger: &mut Ledger) -> journal::Result<()> {
    let message = ledger.message_no();
    let parts: Vec<_> = text_parts(ledger).map(|part| part.no).collect();
    for part in parts {
        ledger.commit_event(Event::Reclassified { message, part })?;
    }
    Ok(())
}

fn write_seal(ledger: &mut Ledger, call: Option<usize>, seal: &Seal) -> journal::Result<()> {
    let kind = if matches!(seal, Seal::Phase(_)) { PartKind::Text } else { PartKind::Reasoning };
    let unsealed =
        |part: &&Part| part.kind == kind && part.seal.is_none() && (part.open || seal.is_for_whole_message());
    let part = match (call, ledger.parts().iter().rfind(unsealed)) {
        (Some(call), _) => nth_call(ledger, call).filter(|part| part.seal.is_none()).map(|part| part.no),
        (None, Some(part)) => Some(part.no),
        (None, None) if ledger.parts().len() >= SEALED_PARTS_MAX => None,
        (None, None) => open_prose(ledger, kind).map(|_| Some(ledger.next_part_no() - 1))?,
    };
    let message = ledger.message_no();
    let json = serde_json::to_string(seal)?;
    let Some(part) = part else { return Ok(()) };
    ledger.commit(|batch, ledger| {
        ledger.close_parts(batch, |open| open.no == part && call.is_none())?;
        let seal = batch.text(json);
        batch.push(Event::Sealed { message, part, seal });
        Ok(())
    })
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
        let message = ledger.message_no();
        let part = ledger.next_part_no();
        let text_id = batch.open_text();
        batch.push(match kind {
            PartKind::Reasoning => Event::ReasoningStarted { message, part, text_id },
            _ => Event::TextStarted { message, part, text_id },
        });
        Ok(TextRef::empty(text_id))
    })
}

fn open_call(ledger: &mut Ledger, id: Option<String>, tool: String) -> journal::Result<()> {
    let message = ledger.message_no();
    let part = ledger.next_part_no();
    let is_new = |id: &String| ledger.parts().iter().filter_map(Part::tool).all(|earlier| earlier.call != *id);
    let call = id.filter(is_new).unwrap_or_else(|| call_id(message, part));
    ledger.commit(|batch, ledger| {
        ledger.close_parts(batch, |part| is_prose(part) && ledger.parts().len() < ALTERNATIONS_MAX)?;
        let text_id = batch.open_text();
        batch.push(Event::ToolInputStarted { message, part, text_id, call, tool });
        Ok(())
    })
}
