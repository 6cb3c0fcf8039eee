//! Prints a turn for a person or a script: the model's text on stdout, and a line on stderr for each thing that is done.
//!
//! A terminal sees text as it streams. A pipe gets each step's text once the step has ended, since a step that is
//! recovered is written again, and a script could not tell the two apart.

use crate::output::stored::Printer;
use crate::output::{Out, note};
use anyhow::Result;
use domain::setup::HOW_TO_ALLOW;
use domain::text::{one_line, span};
use domain::{Event, Interruption, Message, MessageState, PartKind, SessionId, TextId, TextRef, ToolFailure};
use journal::Reader;
use std::time::Duration;

/// A failed call's line on stderr has this much of its reason.
const REASON_BYTES_MAX: usize = 300;

/// A denial also says how to allow the call, which may take a few rules and the path of a file.
const DENIAL_BYTES_MAX: usize = 2000;

/// Where the last text that was printed left off.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The next text follows with nothing between.
    Start,
    InLine,
    AfterLine,
}

pub(super) struct AnswerPrinter {
    out: Out,
    session: SessionId,
    /// Only the lines on stderr are printed, since stdout is kept for the last reply.
    is_muted: bool,
    /// A summary is no part of the answer.
    is_compacting: bool,
    /// The streaming text, as far as it has been printed.
    open: Option<TextRef>,
    position: Position,
}

impl AnswerPrinter {
    pub(super) fn new(session: SessionId) -> Self {
        Self { out: Out::new(), session, is_muted: false, is_compacting: false, open: None, position: Position::Start }
    }

    pub(super) fn muted(self) -> Self {
        Self { is_muted: true, ..self }
    }

    /// The open text `id` is now `bytes` long.
    pub(super) fn grow(&mut self, reader: &Reader, id: TextId, bytes: u64) -> Result<()> {
        let Some(printed) = self.open.filter(|open| open.id == id && open.bytes < bytes) else { return Ok(()) };
        let text = TextRef { id, bytes };
        self.open = Some(text);
        self.text(reader, text, printed.bytes)
    }

    pub(super) fn event(&mut self, reader: &Reader, event: &Event) -> Result<()> {
        let is_streamed = self.out.is_terminal;
        match *event {
            Event::StepStarted { .. } => self.is_compacting = false,
            Event::CompactionStarted { .. } => {
                self.is_compacting = true;
                note("compacting the context");
            }
            Event::TextStarted { .. } | Event::TextEnded { .. } | Event::StepFailed { .. } if self.is_compacting => {}
            Event::TextStarted { text_id, .. } if is_streamed => self.open = Some(TextRef::empty(text_id)),
            Event::TextEnded { text, .. } if is_streamed => {
                let printed = self.open.take_if(|open| open.id == text.id).map_or(0, |open| open.bytes);
                self.text(reader, text, printed)?;
                self.end_line()?;
            }
            Event::StepInterrupted { by: Interruption::Crash, .. } => {}
            Event::StepEnded { message, .. }
            | Event::StepFailed { message, .. }
            | Event::StepInterrupted { message, .. }
                if !is_streamed =>
            {
                self.step(reader, &reader.message(&self.session, message)?)?;
            }
            Event::StepRetried { ref error, delay_ms, .. } => {
                note(format_args!("{error} Trying again in {}.", span(Duration::from_millis(delay_ms))));
            }
            Event::Noted { text, .. } | Event::JobEnded { text, .. } => note(reader.text(text)?),
            // A package's instructions are long, and their first line names their file.
            Event::Advised { text, .. } => {
                note(reader.text(text)?.lines().next().unwrap_or_default().trim_end_matches(':'))
            }
            // Calls may run side by side, so each gets one whole line, when it ends.
            Event::ToolSucceeded { message, part, .. } => self.call(reader, message, part, "")?,
            Event::ToolFailed { message, part, cause, output } => {
                self.call(reader, message, part, &format!(": {}", reason(cause, &reader.text(output)?)))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn step(&mut self, reader: &Reader, message: &Message) -> Result<()> {
        for part in message.parts.iter().filter(|part| part.kind == PartKind::Text) {
            self.text(reader, part.text, 0)?;
            // What was cut off goes on in the next step, perhaps in mid-word.
            if message.state == MessageState::Truncated {
                self.position = Position::Start;
            }
            self.end_line()?;
        }
        Ok(())
    }

    fn call(&self, reader: &Reader, message: u32, part: u32, outcome: &str) -> Result<()> {
        if let Some(tool) = reader.message(&self.session, message)?.call(part) {
            note(format_args!("{} {}{outcome}", tool.name, tool.summary));
        }
        Ok(())
    }

    fn text(&mut self, reader: &Reader, text: TextRef, from: u64) -> Result<()> {
        if self.is_muted {
            return Ok(());
        }
        let begins_paragraph = from == 0 && text.bytes > 0;
        if begins_paragraph && self.position != Position::Start {
            self.out.raw("\n")?;
        }
        let mut printer = Printer::new(&mut self.out, reader);
        printer.pieces(text, from, |out, piece| {
            self.position = if piece.ends_with('\n') { Position::AfterLine } else { Position::InLine };
            Ok(out.text(piece)?)
        })?;
        printer.finish()
    }

    fn end_line(&mut self) -> Result<()> {
        if self.position == Position::InLine {
            self.position = Position::AfterLine;
            self.out.raw("\n")?;
        }
        Ok(self.out.flush()?)
    }
}

/// Why a call failed, in one line.
pub(super) fn reason(cause: ToolFailure, output: &str) -> String {
    if cause == ToolFailure::Denied {
        let why = match output.lines().next().unwrap_or_default() {
            domain::NOBODY_TO_APPROVE => "denied, since nobody is here to approve it.",
            why => why,
        };
        let advice = output.find(HOW_TO_ALLOW).map_or("", |at| &output[at..]);
        return one_line(&format!("{} {advice}", one_line(why, REASON_BYTES_MAX)), DENIAL_BYTES_MAX);
    }
    let unknown = output.lines().rfind(|line| line.starts_with("Outcome unknown"));
    one_line(unknown.or(output.lines().next_back()).unwrap_or("failed"), REASON_BYTES_MAX)
}
