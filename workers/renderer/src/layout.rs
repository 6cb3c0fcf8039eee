//! Which rows are on screen. The transcript is walked outward from one position, so the work follows the size of the
//! screen and not of the session.

use crate::blocks::{self, Block, Look};
use crate::window::{PAGE_BYTES, Want, Window};
use crate::wrap::{exact, settled, wrap};
use proto::text::{one_line, size};
use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

/// One walk must fit the window's 100 messages, with room for a fetch.
const WALK_MESSAGES_MAX: usize = 80;

/// Rows of a call's output that are shown without `details`.
const ENDING_ROWS: usize = 6;

/// Columns for the mark at the start of a row.
pub(crate) const MARGIN: usize = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    message: u32,
    block: usize,
    page: u64,
    row: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Row {
    pub(crate) text: String,
    pub(crate) look: Look,
}

/// The end of what a running call has printed.
pub(crate) struct LiveOutput {
    pub(crate) message: u32,
    pub(crate) part: u32,
    pub(crate) tail: String,
    pub(crate) bytes: u64,
}

pub(crate) struct Layout<'a> {
    pub(crate) window: &'a mut Window,
    pub(crate) width: usize,
    pub(crate) details: bool,
    /// Messages before this one are folded.
    pub(crate) first_in_full: u32,
    pub(crate) live: Option<&'a LiveOutput>,
}

pub(crate) fn rows_of(text: &str, look: Look, width: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for line in text.split_terminator('\n') {
        let line = if look == Look::Output { settled(line) } else { exact(line) };
        let look = match (look, line.as_bytes()) {
            (Look::Change, [b'+', b' ', ..]) => Look::Added,
            (Look::Change, [b'-', b' ', ..]) => Look::Removed,
            _ => look,
        };
        rows.extend(
            wrap(&line, width.saturating_sub(MARGIN).max(1)).into_iter().map(|text| Row { text: text.into(), look }),
        );
    }
    rows
}

fn pages(block: &Block) -> u64 {
    if let Block::Text(text, _) = block { text.bytes.div_ceil(PAGE_BYTES) } else { 1 }
}

impl Layout<'_> {
    fn ending(&self, text: &str, bytes: u64) -> Vec<Row> {
        let mut rows = rows_of(text.trim_end(), Look::Output, self.width);
        if rows.len() > ENDING_ROWS {
            rows.splice(
                ..rows.len() - ENDING_ROWS + 1,
                [Row { text: format!("… {} in all", size(bytes)), look: Look::Output }],
            );
        }
        rows
    }

    fn rows(&mut self, message: u32, block: &Block, page: u64) -> Result<Vec<Row>, Want> {
        Ok(match block {
            Block::Gap => vec![Row { text: String::new(), look: Look::Answer }],
            Block::Note(text, look) => rows_of(text, *look, self.width),
            Block::Text(text, look) => rows_of(&self.window.passage(*text, page)?, *look, self.width),
            Block::Ending(text) => {
                let last = text.bytes.div_ceil(PAGE_BYTES);
                let end = (last.saturating_sub(2)..last)
                    .map(|page| self.window.passage(*text, page))
                    .collect::<Result<String, _>>()?;
                self.ending(proto::text::tail(&end, PAGE_BYTES as usize), text.bytes)
            }
            Block::Live(part) => {
                let live = self.live.filter(|live| (live.message, live.part) == (message, *part));
                live.map(|live| self.ending(&live.tail, live.bytes)).unwrap_or_default()
            }
            Block::Folded { who, words, rest } => {
                let start = words.map(|text| self.window.page(text, 0)).transpose()?.unwrap_or_default();
                let room = self.width.saturating_sub(MARGIN + who.len() + rest.width() + 6);
                let text = exact(&format!("▸ {who}: {} {rest}", one_line(&String::from_utf8_lossy(start), room)));
                vec![Row { text, look: Look::Quiet }]
            }
        })
    }

    fn blocks(&mut self, no: u32) -> Result<Vec<Block>, Want> {
        let message = self.window.message(no)?;
        Ok(if no < self.first_in_full && !self.details {
            blocks::folded(message)
        } else {
            blocks::blocks(message, self.details)
        })
    }

    /// Up to `count` rows, nearest first: those from `from` on, or with `backward` those before it.
    fn walk(&mut self, from: Position, backward: bool, count: usize) -> Result<Vec<(Position, Row)>, Want> {
        fn directed<T>(range: impl DoubleEndedIterator<Item = T>, backward: bool) -> impl Iterator<Item = T> {
            let mut range = range;
            std::iter::from_fn(move || if backward { range.next_back() } else { range.next() })
        }
        let (mut found, end) = (Vec::new(), self.window.info.messages);
        let messages = if backward { 0..end.min(from.message.saturating_add(1)) } else { from.message..end };
        for message in directed(messages, backward).take(WALK_MESSAGES_MAX) {
            let blocks = self.blocks(message)?;
            for (index, block) in directed(blocks.iter().enumerate(), backward) {
                let pages = match (message, index).cmp(&(from.message, from.block)) {
                    std::cmp::Ordering::Equal if backward => 0..pages(block).min(from.page + 1),
                    std::cmp::Ordering::Equal => from.page..pages(block),
                    order if order.is_lt() == backward => 0..pages(block),
                    _ => continue,
                };
                for page in directed(pages, backward) {
                    let rows = self.rows(message, block, page)?.into_iter().enumerate();
                    let placed = rows.map(|(row, content)| (Position { message, block: index, page, row }, content));
                    found.extend(
                        directed(placed, backward).filter(|(at, _)| (*at < from) == backward).take(count - found.len()),
                    );
                    if found.len() == count {
                        return Ok(found);
                    }
                }
            }
        }
        Ok(found)
    }

    /// The rows for a screen whose top row was `top` and has since been scrolled by `scroll`, and the new top row.
    /// A top of `None` follows the end of the transcript.
    pub(crate) fn screen(
        &mut self,
        top: Option<Position>,
        scroll: isize,
        height: usize,
    ) -> Result<(Option<Position>, Vec<Row>), Want> {
        const END: Position = Position { message: u32::MAX, block: 0, page: 0, row: 0 };
        self.window.begin_frame();
        let distance = scroll.unsigned_abs();
        let reached = |rows: Vec<(Position, Row)>| rows.last().map(|(at, _)| *at);
        let top = match top {
            None if scroll < 0 => reached(self.walk(END, true, height + distance)?),
            Some(top) if scroll < 0 => reached(self.walk(top, true, distance)?).or(Some(top)),
            Some(top) if scroll > 0 => reached(self.walk(top, false, distance + 1)?),
            top => top,
        };
        if let Some(top) = top {
            let rows = self.walk(top, false, height + 1)?;
            let stopped_short = top.message as usize + WALK_MESSAGES_MAX < self.window.info.messages as usize;
            if rows.len() > height || stopped_short {
                return Ok((Some(top), rows.into_iter().take(height).map(|(_, row)| row).collect()));
            }
        }
        Ok((None, self.walk(END, true, height)?.into_iter().rev().map(|(_, row)| row).collect()))
    }
}
