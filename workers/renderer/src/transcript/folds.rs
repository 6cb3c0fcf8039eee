//! The steps that answered a prompt, summed up so that one line can stand for their calls.
//!
//! Invariant: a count goes on from where it lacked something, so a turn never has to fit the window.

use super::blocks;
use super::opened::FOLD;
use super::reader::Reader;
use super::tally::{Edits, Tally};
use super::window::Want;
use crate::terminal::row::{Link, Row};
use crate::terminal::style::Ink;
use domain::text::counted;
use domain::{Message, MessageState, Role, Tool, ToolFailure, ToolState};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Fewer calls that succeeded than this say more than a count of them would, in little more room.
const CALLS_MIN: u32 = 3;

/// All of a fold is read before it is shown, so none reaches across a multiple of this many messages.
const MESSAGES_MAX: u32 = 500;

/// More failures than a screen shows. A later one is still shown, but not the call that made it good.
const FAILURES_MAX: u32 = 100;

/// This is several times what one screen shows. Past it they are all forgotten, and counted again if they are shown.
const FOLDS_MAX: usize = 256;

/// The model's steps between two messages of any other kind.
#[derive(Default)]
pub(crate) struct Fold {
    pub(crate) start: u32,
    /// The first message that has not been counted.
    pub(crate) end: u32,
    /// No later message can join it.
    is_closed: bool,
    /// The messages of which something shows beside the fold's line, in order.
    showing: Vec<u32>,
    calls: u32,
    succeeded: u32,
    failed: u32,
    /// A hash of the tool and subject of each call that has failed, and not succeeded since.
    failing: Vec<u64>,
    /// The calls that then did succeed. They stay in view, or tests that were mended would seem to be failing still.
    pub(crate) made_good: Vec<(u32, u32)>,
    edits: Edits,
    /// How many calls of the message `end` have been counted, and how far the next one's diff has.
    calls_of_next: usize,
    tally: Tally,
}

#[derive(Default)]
pub(crate) struct Folds {
    by_start: BTreeMap<u32, Fold>,
    /// Steps that belong together, and whose first is still being looked for.
    seeking: Option<RangeInclusive<u32>>,
}

fn is_step(message: &Message) -> bool {
    message.role == Role::Assistant && message.state != MessageState::Undone
}

/// A hash of what a call tries to do. Any change of a file can make good another that failed, or whose check did.
fn attempt(tool: &Tool) -> u64 {
    let name = if matches!(&*tool.name, "write" | "apply_patch") { "edit" } else { &tool.name };
    host::stable_hash(format!("{name} {}", tool.summary).as_bytes())
}

impl Folds {
    /// The fold that a message is in. There is none while the steps go on, or if they made few calls.
    pub(crate) fn around(&mut self, no: u32, reader: &mut Reader) -> Result<Option<&Fold>, Want> {
        let mut nearest = self.by_start.range_mut(..=no).next_back().map(|(_, fold)| fold);
        if let Some(fold) = &mut nearest {
            fold.count_on(reader)?;
        }
        let start = match nearest {
            Some(fold) if no < fold.end || !fold.is_closed => fold.start,
            _ if is_step(reader.message(no)?) => self.find_start(no, reader)?,
            _ => return Ok(None),
        };
        if self.by_start.len() > FOLDS_MAX {
            self.by_start.retain(|other, _| *other == start);
        }
        let fold = self.by_start.entry(start).or_insert_with(|| Fold { start, end: start, ..Fold::default() });
        fold.count_on(reader)?;
        let is_over = fold.is_closed || reader.info().turn.is_none();
        Ok((is_over && fold.succeeded >= CALLS_MIN).then_some(fold))
    }

    fn find_start(&mut self, no: u32, reader: &mut Reader) -> Result<u32, Want> {
        let mut start = self.seeking.take().filter(|steps| steps.contains(&no)).map_or(no, |steps| *steps.start());
        while !start.is_multiple_of(MESSAGES_MAX) {
            self.seeking = Some(start..=no);
            if !is_step(reader.message(start - 1)?) {
                break;
            }
            start -= 1;
        }
        Ok(start)
    }
}

impl Fold {
    /// Counts the steps that have ended since it was last looked at.
    fn count_on(&mut self, reader: &mut Reader) -> Result<(), Want> {
        let info = reader.info();
        while !self.is_closed && self.end < info.messages {
            let message = reader.message(self.end)?;
            if !is_step(message) || (self.end > self.start && self.end.is_multiple_of(MESSAGES_MAX)) {
                self.is_closed = true;
            } else if info.turn.is_some() && self.end + 1 == info.messages {
                break;
            } else {
                self.count(message, reader)?;
            }
        }
        Ok(())
    }

    fn count(&mut self, message: &Message, reader: &mut Reader) -> Result<(), Want> {
        for (part, tool) in message.tools().skip(self.calls_of_next) {
            if let Some(diff) = tool.diff {
                self.tally.add_to(&mut self.edits, diff, &tool.summary, reader)?;
                self.tally = Tally::default();
            }
            self.calls += 1;
            let call = attempt(tool);
            if tool.state == ToolState::Failed(ToolFailure::Error) || tool.has_failed_check {
                self.failed += 1;
                if self.failed <= FAILURES_MAX {
                    self.failing.push(call);
                }
            } else if tool.state == ToolState::Succeeded {
                self.succeeded += 1;
                if self.failing.contains(&call) {
                    self.failing.retain(|other| *other != call);
                    self.made_good.push((message.no, part.no));
                }
            }
            self.calls_of_next += 1;
        }
        if !blocks::beside_fold(message, false, &self.made_good).is_empty() {
            self.showing.push(message.no);
        }
        self.calls_of_next = 0;
        self.end += 1;
        Ok(())
    }

    pub(crate) fn is_last(&self, no: u32) -> bool {
        no + 1 == self.end
    }

    /// Whether the message has no row while the fold is shut. The first has the fold's own line.
    pub(crate) fn hides(&self, no: u32) -> bool {
        no != self.start && !self.is_last(no) && self.showing.binary_search(&no).is_err()
    }

    pub(crate) fn line(&self, is_open: bool) -> Row {
        let mark = if is_open { "  ▾ " } else { "  ▸ " };
        let mut row = Row::of(mark, Ink::Quiet).and(&counted(self.calls, "call"), Ink::Quiet);
        if self.failed > 0 {
            row.push(&format!(", {} failed", self.failed), Ink::Quiet);
        }
        row.then(&self.edits.describe()).linked(Link::Toggle(FOLD))
    }
}
