//! Which rows lie before or after a position. The transcript is walked outward from there, so the work follows the
//! size of the screen and not of the session or of a message.

use super::diff_marks::DiffMarks;
use crate::direction::Direction;
use crate::terminal::row::{Link, Row};
use crate::terminal::style::Ink;
use crate::text::{self, Look};
use crate::transcript::Transcript;
use crate::transcript::blocks::{self, Block, Key};
use crate::transcript::folds::{Fold, Folds};
use crate::transcript::opened::FOLD;
use crate::transcript::position::Position;
use crate::transcript::reader::{Reader, Used};
use crate::transcript::tally::Tally;
use crate::transcript::window::{FETCH_AROUND, MESSAGES_MAX, PAGE_BYTES, Want};
use domain::text::{one_line, size};
use domain::{Message, TextId, TextRef};
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

/// One walk must fit the window's 100 messages, with room for a fetch.
const WALK_MESSAGES_MAX: usize = 80;
const _: () = assert!(WALK_MESSAGES_MAX + 2 * (FETCH_AROUND as usize) < MESSAGES_MAX);

/// Text that makes no rows, such as a megabyte of blank lines, must not make one walk read without end.
const WALK_PAGES_MAX: usize = 200;

/// Rows of a call's output, and of its diff, that are shown until it is opened.
const ENDING_ROWS: usize = 6;
const START_ROWS: usize = 16;

/// More calls than two of the tallest screens show. Past it they are all forgotten, and counted again if they are shown.
const TALLIES_MAX: usize = 1024;

/// A fold's line comes after a gap, and before the parts of its first message.
const FOLD_KEY: Key = 1;

/// What a passage's rows were made from.
#[derive(PartialEq)]
struct Source {
    /// Where the text ended, or else the last page that the passage reaches into.
    end: u64,
    look: Look,
    width: usize,
}

struct Laid {
    source: Source,
    rows: Arc<Vec<Row>>,
    /// The rows before this offset stay as they are when the text grows.
    settled: u64,
    used: bool,
}

/// The passages that are on screen, laid out. Whatever leaves the screen is freed.
#[derive(Default)]
pub(super) struct Rendered {
    passages: BTreeMap<(TextId, u64), Laid>,
    /// These outlast the screen, since each is a few numbers and took a whole text to make.
    tallies: BTreeMap<TextId, Tally>,
    folds: Folds,
    diff_marks: DiffMarks,
    /// How many have ever been laid out.
    pub(super) count: u64,
}

impl Rendered {
    /// Returns the bytes that are kept.
    pub(super) fn keep_used(&mut self) -> usize {
        self.passages.retain(|_, laid| std::mem::take(&mut laid.used));
        self.passages.values().flat_map(|laid| laid.rows.iter()).map(|row| size_of::<Row>() + row.text().len()).sum()
    }
}

pub(super) struct Layout<'a> {
    transcript: &'a Transcript,
    reader: Reader<'a>,
    rendered: &'a mut Rendered,
    width: usize,
}

pub(super) struct Walk {
    /// Nearest first.
    pub(super) rows: Vec<(Position, Row)>,
    /// Where it gave up, short of both the rows wanted and the transcript's end.
    pub(super) stopped: Option<Position>,
}

fn directed<T>(mut items: impl DoubleEndedIterator<Item = T>, direction: Direction) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || if direction.is_backward() { items.next_back() } else { items.next() })
}

fn more(what: String, part: u32) -> Row {
    Row::of("  │ ", Ink::Faint).and(&what, Ink::Quiet.italic()).linked(Link::Toggle(Some(part)))
}

/// Whether the fold leaves out most or all of this message. One that is selected, or was opened or found, shows whole.
fn is_shut_for(fold: &Fold, no: u32, transcript: &Transcript) -> bool {
    let place = transcript.place();
    !place.opened.has(fold.start, FOLD) && place.selected != Some(no) && !place.opened.has_singled_out(no)
}

impl<'a> Layout<'a> {
    pub(super) fn new(transcript: &'a Transcript, rendered: &'a mut Rendered, width: usize) -> Self {
        Self { transcript, reader: Reader::new(transcript.window()), rendered, width }
    }

    /// What the last walk has read.
    pub(super) fn into_used(mut self) -> Used {
        self.reader.take_used()
    }

    /// Frees the passages that were only walked past.
    pub(super) fn free_unused(&mut self) {
        self.rendered.keep_used();
    }

    fn passage(&mut self, text: TextRef, look: &Look, page: u64) -> Result<Arc<Vec<Row>>, Want> {
        let source = Source { end: text.bytes.min((page + 2) * PAGE_BYTES), look: look.clone(), width: self.width };
        if let Some(laid) = self.rendered.passages.get_mut(&(text.id, page)).filter(|laid| laid.source == source) {
            laid.used = true;
            return Ok(laid.rows.clone());
        }
        let painter = match look {
            Look::Diff(name) => Some(self.rendered.diff_marks.at(&mut self.reader, text, name, page)?),
            _ => None,
        };
        let whole = self.reader.passage(text, page)?;
        // An answer that has grown keeps the rows of its finished blocks.
        let earlier = self.rendered.passages.remove(&(text.id, page));
        let earlier = earlier
            .filter(|laid| *look == Look::Answer && laid.source.look == *look && laid.source.width == self.width);
        let (mut rows, rest) = match earlier.and_then(|laid| Some((whole.after(laid.settled)?, laid.rows))) {
            Some((rest, rows)) => (Arc::unwrap_or_clone(rows), rest),
            None => (Vec::new(), whole),
        };
        rows.truncate(rows.partition_point(|row| row.offset < rest.offset));
        rows.extend(match painter {
            Some(painter) => text::diff_rows(&rest, painter, self.width),
            None => text::rows(&rest, look, self.width),
        });
        let rows = Arc::new(rows);
        self.rendered.count += 1;
        self.rendered
            .passages
            .insert((text.id, page), Laid { source, rows: rows.clone(), settled: rest.settled(), used: true });
        Ok(rows)
    }

    fn ending(&self, tail: &str, bytes: u64, part: u32) -> Vec<Row> {
        let tail = tail.trim_end();
        let start = memchr::memrchr_iter(b'\n', tail.as_bytes()).nth(ENDING_ROWS).map_or(0, |at| at + 1);
        let mut rows = text::output_rows(&tail[start..], 0, self.width);
        if rows.len() > ENDING_ROWS {
            rows.splice(..=rows.len() - ENDING_ROWS, [more(format!("… {} in all", size(bytes)), part)]);
        }
        rows.into_iter().map(|row| row.at(0)).collect()
    }

    fn rows(&mut self, message: u32, block: &Block, page: u64) -> Result<Arc<Vec<Row>>, Want> {
        Ok(match block {
            Block::Line(row) => vec![row.clone().clipped(self.width)].into(),
            Block::Tallied(row, text, counting) => {
                if self.rendered.tallies.len() > TALLIES_MAX {
                    self.rendered.tallies.clear();
                }
                let outcome =
                    self.rendered.tallies.entry(text.id).or_default().finish(*text, *counting, &mut self.reader)?;
                let row = row.clone().clipped(self.width.saturating_sub(outcome.width())).then(&outcome);
                vec![row.clipped(self.width)].into()
            }
            Block::Note(mark, line) => {
                let indent = Row::default().padded(mark.width());
                let rows = line.wrapped(self.width.saturating_sub(mark.width()));
                let beside = |(y, row)| if y == 0 { mark } else { &indent }.clone().then(row);
                rows.iter().enumerate().map(beside).collect::<Vec<_>>().into()
            }
            Block::Text(text, look) => self.passage(*text, look, page)?,
            Block::Start(text, look, part) => match self.passage(*text, look, 0)? {
                rows if rows.len() <= START_ROWS && text.bytes <= PAGE_BYTES => rows,
                rows => {
                    let rest = more(format!("… {} in all", size(text.bytes)), *part).at(text.bytes);
                    rows.iter().take(START_ROWS - 1).cloned().chain([rest]).collect::<Vec<_>>().into()
                }
            },
            Block::Ending(text, part) => {
                let last = text.bytes.div_ceil(PAGE_BYTES);
                let mut end = Vec::new();
                for page in last.saturating_sub(2)..last {
                    end.extend(self.reader.page(*text, page)?.0);
                }
                let end = String::from_utf8_lossy(&end);
                self.ending(domain::text::tail(&end, PAGE_BYTES as usize), text.bytes, *part).into()
            }
            Block::Advice(text) => {
                let why = self.reader.page(*text, 0)?.0;
                let why = String::from_utf8_lossy(why);
                let advice = why.find(domain::setup::HOW_TO_ALLOW).map(|at| one_line(&why[at..], why.len()));
                let Some(advice) = advice else { return Ok(Arc::default()) };
                return self.rows(message, &Block::Note(Row::default().padded(4), Row::of(&advice, Ink::Quiet)), page);
            }
            Block::Live(part) => {
                let live = self.transcript.live().of(message, *part);
                live.map(|live| self.ending(&live.tail, live.bytes, *part)).unwrap_or_default().into()
            }
        })
    }

    fn fold_around(&mut self, no: u32) -> Result<Option<&Fold>, Want> {
        let unfolded_from = self.transcript.place().unfolded_from;
        let fold = self.rendered.folds.around(no, &mut self.reader)?;
        Ok(fold.filter(|fold| unfolded_from.is_none_or(|from| fold.end <= from)))
    }

    /// Such a message need not be held, so any number of them can be walked past.
    fn is_folded_away(&mut self, no: u32) -> Result<bool, Want> {
        let transcript = self.transcript;
        Ok(self.fold_around(no)?.is_some_and(|fold| fold.hides(no) && is_shut_for(fold, no, transcript)))
    }

    fn blocks(&mut self, no: u32) -> Result<Vec<(Key, Block)>, Want> {
        let message = self.reader.message(no)?;
        let is_staged = self.reader.info().reverted.is_some_and(|from| no >= from);
        if is_staged || message.state == domain::MessageState::Undone {
            // One line stands for the whole turn. A prompt that a hook has refused also has a notice, which says why.
            let mut shown = Vec::new();
            if message.role == domain::Role::User {
                let note =
                    if is_staged { "  ↶ a turn is undone; /redo brings it back" } else { "  ↶ a turn was undone" };
                shown = vec![(0, Block::Line(Row::default())), (1, Block::Line(Row::of(note, Ink::Quiet)))];
            }
            if message.is_users() && !is_staged {
                shown.extend(blocks::notices(message));
            }
            return Ok(shown);
        }
        let transcript = self.transcript;
        let Some(fold) = self.fold_around(no)? else { return self.unfolded_blocks(message) };
        let is_old = no < transcript.first_in_full();
        let mut shown = Vec::new();
        if no == fold.start {
            shown.extend((!is_old).then(|| (0, Block::Line(Row::default()))));
            shown.push((FOLD_KEY, Block::Line(fold.line(transcript.place().opened.has(no, FOLD)))));
        }
        let mut own = blocks::beside_fold(message, fold.is_last(no), &fold.made_good);
        let has_old_text = is_old && own.iter().any(|(_, block)| matches!(block, Block::Text(..)));
        if has_old_text || !is_shut_for(fold, no, transcript) {
            own = self.unfolded_blocks(message)?;
        }
        // An old message's own line gives way to the fold's.
        let first_free = if shown.is_empty() { 0 } else { FOLD_KEY + 1 };
        shown.extend(own.into_iter().map(|(key, block)| (key.max(first_free), block)));
        Ok(shown)
    }

    fn unfolded_blocks(&mut self, message: &Message) -> Result<Vec<(Key, Block)>, Want> {
        let no = message.no;
        let is_old = no < self.transcript.first_in_full();
        let opened = &self.transcript.place().opened;
        if is_old && !opened.has(no, None) {
            let (message, words) = self.reader.glimpse(no)?;
            return Ok(vec![(0, Block::Line(blocks::placeholder(message, Some(words), self.width)))]);
        }
        let mut blocks = blocks::blocks(message, |part| opened.has(no, Some(part)));
        if is_old {
            blocks.insert(0, (0, Block::Line(blocks::placeholder(message, None, self.width))));
            blocks.push((Key::MAX, Block::Line(Row::default().at(u64::MAX))));
        }
        Ok(blocks)
    }

    /// Up to `count` rows: those from `from` on, or going backward those before it.
    pub(super) fn walk(&mut self, from: Position, direction: Direction, count: usize) -> Result<Walk, Want> {
        // What an earlier walk has read need not be kept for this one.
        self.reader.take_used();
        let backward = direction.is_backward();
        let end = self.reader.info().messages;
        let mut found = Vec::new();
        let mut pages_read = 0;
        let messages = if backward { 0..end.min(from.message.saturating_add(1)) } else { from.message..end };
        let mut visited = 0;
        for message in directed(messages, direction) {
            if self.is_folded_away(message)? {
                continue;
            }
            if visited == WALK_MESSAGES_MAX {
                return Ok(Walk { rows: found, stopped: Some(Position::start_of(message + u32::from(backward))) });
            }
            visited += 1;
            for (key, block) in directed(self.blocks(message)?.iter(), direction) {
                let pages = if let Block::Text(text, _) = block { text.bytes.div_ceil(PAGE_BYTES) } else { 1 };
                // A passage reaches into the page after its own.
                let own = (from.offset / PAGE_BYTES).min(pages);
                let pages = match (message, *key).cmp(&(from.message, from.block)) {
                    Ordering::Equal if backward => 0..pages.min(own + 1),
                    Ordering::Equal => own.saturating_sub(1)..pages,
                    order if order.is_lt() == backward => 0..pages,
                    _ => continue,
                };
                for page in directed(pages, direction) {
                    let rows = self.rows(message, block, page)?;
                    let start = Position { message, block: *key, offset: page * PAGE_BYTES, row: 0 };
                    pages_read += usize::from(rows.is_empty() && page > 0);
                    if pages_read > WALK_PAGES_MAX {
                        return Ok(Walk { rows: found, stopped: Some(start) });
                    }
                    let placed = rows.chunk_by(|a, b| a.offset == b.offset).flat_map(|same| {
                        same.iter()
                            .enumerate()
                            .map(move |(y, row)| (Position { offset: row.offset, row: y as u32, ..start }, row))
                    });
                    let wanted = directed(placed, direction).filter(|(at, _)| (*at < from) == backward);
                    found.extend(wanted.take(count - found.len()).map(|(at, row)| (at, row.clone())));
                    if found.len() == count {
                        return Ok(Walk { rows: found, stopped: None });
                    }
                }
            }
        }
        Ok(Walk { rows: found, stopped: None })
    }
}
