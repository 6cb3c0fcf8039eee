//! The request for a summary, or for the answer to a side question.
//!
//! History goes in as one plain text, which any model can read and none will try to continue.

use super::fit::{self, is_sent};
use super::{Built, Context, FRAMING_BYTES, PRUNE_ALL, fair_share};
use domain::{Message, PartKind, Preamble, TextRef};
use journal::Result;
use models::{BodyWriter, Entry, Text};
use proto::relay::Shape;
use std::cell::Cell;
use std::path::Path;
use std::{io, iter};

const SYSTEM: &str =
    "You write handover notes for a coding agent whose context is full. It will have only your notes to go on.";

const ASK: &str = "Write the notes now, under these headings: Goal (what the user asked for, and every rule or preference \
    they gave); Done (files changed, commands run, and what was found); Next (what is left, and the very next step). Keep \
    exact paths, names and error messages. Do not do the task, and do not answer anything in the conversation.";

const ASIDE_SYSTEM: &str = "You are a coding agent. The user has a side question about your conversation, in which you may \
    still be at work. Answer it briefly, from the conversation and from what you know. You have no tools here and cannot \
    act on anything, and the work goes on without this exchange.";

/// For a summary, what a call printed matters less than that it was made.
const OUTPUT_BYTES_MAX: usize = 600;

/// A side question is often about what a call printed.
const ASIDE_OUTPUT_BYTES_MAX: usize = 16 << 10;

/// Less than this says nothing, so past that the oldest messages are left out.
const TEXT_BYTES_MIN: usize = 160;

/// The lengths of the texts that a message adds to the digest.
fn digest_lengths(message: &Message, output_bytes_max: usize) -> Vec<usize> {
    let mut lengths = fit::lengths(message, 0);
    // A message's calls come last, each with its arguments and its output.
    for length in lengths.iter_mut().rev().take(2 * message.tools().count()) {
        *length = output_bytes_max.min(*length);
    }
    lengths
}

/// What a digest is made for.
struct Brief {
    system: &'static str,
    /// What follows the conversation.
    closing: String,
    /// A call's arguments and its output are each cut to this.
    output_bytes_max: usize,
}

/// Which messages a digest retells, and how fully.
struct Selection {
    first: u32,
    /// The length to which each text is cut.
    share: usize,
    newest_prompt: Option<u32>,
}

impl Context<'_> {
    /// Asks for a summary of all before the message `cut`. `focus` is what the user wants it to keep.
    pub(super) fn digest(&self, cut: u32, focus: Option<TextRef>, directory: &Path) -> Result<Built> {
        let focus = focus.map(|text| self.reader.text(text)).transpose()?.unwrap_or_default();
        let focus = domain::text::head(&focus, self.order.room_bytes / 8);
        let brief = Brief { system: SYSTEM, closing: self.closing(focus), output_bytes_max: OUTPUT_BYTES_MAX };
        self.write_digest(cut, ASK.len() + focus.len(), brief, directory)
    }

    /// Asks a question about all the messages so far.
    pub(crate) fn aside(&self, question: &str, directory: &Path) -> Result<Built> {
        let closing = format!("</conversation>\n\nThe side question: {question}");
        let asked_bytes = ASIDE_SYSTEM.len() + closing.len();
        let brief = Brief { system: ASIDE_SYSTEM, closing, output_bytes_max: ASIDE_OUTPUT_BYTES_MAX };
        self.write_digest(self.order.key.message, asked_bytes, brief, directory)
    }

    /// `asked_bytes` of the budget are kept for what is asked.
    fn write_digest(&self, cut: u32, asked_bytes: usize, brief: Brief, directory: &Path) -> Result<Built> {
        let Brief { system, closing, output_bytes_max } = brief;
        let mut opening = String::from("<conversation>\n");
        if let Some(summary) = self.scope.summary {
            opening += &format!("Notes on what came before:\n{}\n\n", self.text(summary, self.preface_share())?);
        }
        let room = self.budget.saturating_sub(opening.len() + self.preface_share() + asked_bytes);
        let Selection { first, share, newest_prompt } = self.select(cut, room, output_bytes_max)?;
        if let Some(prompt) = self.prompt_of(first)? {
            let words = self.words(&prompt, self.preface_share(), PRUNE_ALL)?;
            opening += &format!("User: {words}\n\n[Some steps are left out.]\n\n");
        }
        let retold = self.sent_in(first..cut).map(|message| {
            let message = message?;
            let text_share = if Some(message.no) == newest_prompt { share.max(self.preface_share()) } else { share };
            self.retell(&message, text_share, share.min(output_bytes_max))
        });

        let bytes = Cell::new(system.len());
        let pieces = iter::once(Ok(opening)).chain(retold).chain([Ok(closing)]).map(|piece| {
            let piece = piece.map_err(io::Error::other)?;
            bytes.set(bytes.get() + piece.len());
            Ok(piece)
        });
        let preamble = Preamble { system: system.into(), tools: Vec::new() };
        let mut writer = BodyWriter::new(&self.order.model, self.request(&preamble), directory)?;
        writer.push(Entry::user(Text::streamed(pieces)))?;
        let body = writer.finish()?;
        Ok(Built { body, shape: Shape { bytes: bytes.get(), shrinkable: true, strippable: false } })
    }

    /// The newest messages before `cut` that have a place in `room`.
    fn select(&self, cut: u32, room: usize, output_bytes_max: usize) -> Result<Selection> {
        let mut selection = Selection { first: cut, share: 0, newest_prompt: None };
        let mut unread = self.scope.kept_from..cut;
        let mut lengths = Vec::new();
        let mut least_needed = 0;
        while !unread.is_empty() && least_needed <= room {
            let page = self.last_page(unread.clone())?;
            unread.end -= page.len() as u32;
            for message in page.iter().rev().filter(|message| is_sent(message)) {
                let own = digest_lengths(message, output_bytes_max);
                least_needed += own.iter().map(|length| 2 * FRAMING_BYTES + length.min(&TEXT_BYTES_MIN)).sum::<usize>();
                if least_needed > room {
                    break;
                }
                lengths.extend(own);
                selection.first = message.no;
                if message.is_users() {
                    selection.newest_prompt.get_or_insert(message.no);
                }
            }
        }
        let room_for_text = room.saturating_sub(2 * FRAMING_BYTES * lengths.len());
        selection.share = fair_share(lengths, room_for_text).max(TEXT_BYTES_MIN);
        Ok(selection)
    }

    fn closing(&self, focus: &str) -> String {
        // The notes may take a sixth of what can be sent, at about six bytes a word.
        let words = (self.budget / 36).clamp(100, 1500);
        let mut closing = format!("</conversation>\n\n{ASK} Use at most {words} words.");
        if !focus.trim().is_empty() {
            closing += &format!(" The user adds: {focus}");
        }
        closing
    }

    fn retell(&self, message: &Message, text_share: usize, call_share: usize) -> Result<String> {
        let who = if message.is_users() { "User" } else { "Agent" };
        let mut told = String::new();
        for part in &message.parts {
            match &part.kind {
                PartKind::Text => told += &format!("{who}: {}\n\n", self.text(part.text, text_share)?),
                PartKind::Tool(tool) => {
                    let arguments = self.text(part.text, call_share)?;
                    let output = match tool.output {
                        Some(output) => self.text(output, call_share)?,
                        None => String::new(),
                    };
                    told += &format!("{who} called {} {arguments}\nResult: {output}\n\n", tool.name);
                }
                PartKind::JobEnd | PartKind::Advice => told += &format!("{}\n\n", self.text(part.text, call_share)?),
                PartKind::Reasoning | PartKind::Notice => {}
            }
        }
        Ok(told)
    }
}
