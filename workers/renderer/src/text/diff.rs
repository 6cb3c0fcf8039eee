//! A diff, with line numbers and colour.
//!
//! Invariant: the old and the new version are each coloured as their own file, from where the hunk's heading says it is.

mod words;

use super::Passage;
use super::highlight::Highlighter;
use crate::terminal::row::Row;
use crate::terminal::style::{Fill, Ink};
use domain::diff::{Diff, Entry, Side};
use domain::text::head;

/// A page shows this much of one line, which is more than a screen holds.
const LINE_BYTES_MAX: usize = 32 << 10;

/// A page reads this many lines beyond each of its edges, to find what took the place of what.
const LINES_BEYOND: usize = 20;

/// Where in a diff its reader is. It must be given the entries in order.
#[derive(Clone)]
pub(crate) struct Painter {
    old: Highlighter,
    new: Highlighter,
    /// The numbers of the next old line and the next new one. An imported diff may have none.
    numbers: Option<(u64, u64)>,
    is_first_hunk: bool,
    /// The side of a line that the last passage ended in the middle of.
    unfinished: Option<Side>,
}

/// An entry, ready to be laid out.
pub(crate) struct Painted<'a> {
    pub(crate) entry: Entry<'a>,
    /// For a line: its numbers in the old and the new version, and its text in colour.
    numbers: Option<(u64, u64)>,
    code: Row,
    /// For a removed line, the index of the added line that it became; and the other way round.
    pub(crate) partner: Option<usize>,
    /// It begins a hunk, and lines are left out above it.
    follows_gap: bool,
}

impl Painter {
    pub(crate) fn new(name: &str) -> Self {
        let code = Highlighter::new(name);
        Self { old: code.clone(), new: code, numbers: None, is_first_hunk: true, unfinished: None }
    }

    fn count(&mut self, side: Side) {
        if let Some((old, new)) = &mut self.numbers {
            *old = old.saturating_add((side != Side::New).into());
            *new = new.saturating_add((side != Side::Old).into());
        }
    }

    /// Moves past an entry that is not shown.
    fn pass(&mut self, entry: Entry<'_>) {
        match entry {
            Entry::File(name) => *self = Self::new(name),
            Entry::Hunk { old, new, inside } => {
                self.numbers = Some((old.lines_before().saturating_add(1), new.lines_before().saturating_add(1)));
                self.old.jump(inside.old);
                self.new.jump(inside.new);
                self.is_first_hunk = false;
            }
            Entry::Line(side, line) => {
                self.count(side);
                if side != Side::New {
                    self.old.skip(line);
                }
                if side != Side::Old {
                    self.new.skip(line);
                }
            }
            _ => {}
        }
    }

    fn paint_one<'a>(&mut self, entry: Entry<'a>) -> Painted<'a> {
        let numbers = self.numbers;
        let follows_gap = !self.is_first_hunk;
        let mut code = Row::default();
        if let Entry::Line(side, line) = entry {
            let line = line.strip_suffix('\r').unwrap_or(line);
            self.count(side);
            if side == Side::Both {
                self.old.skip(line);
            }
            code = if side == Side::Old { self.old.line(line) } else { self.new.line(line) };
        } else {
            self.pass(entry);
        }
        Painted { entry, numbers, code, partner: None, follows_gap }
    }

    pub(crate) fn paint<'a>(&mut self, entries: impl Iterator<Item = Entry<'a>>) -> Vec<Painted<'a>> {
        let mut painted: Vec<_> = entries.map(|entry| self.paint_one(entry)).collect();
        words::mark(&mut painted);
        painted
    }

    /// A line that is longer than a passage goes on in the next, and is no new entry there.
    fn entries_of<'a>(&mut self, passage: &'a Passage) -> Vec<Entry<'a>> {
        let mut entries: Vec<_> = Entry::all_in(&passage.text).collect();
        if let Some((side, first)) = self.unfinished.zip(entries.first_mut()) {
            *first = Entry::Line(side, passage.text.split('\n').next().unwrap_or_default());
            if let Some((old, new)) = &mut self.numbers {
                *old = old.saturating_sub((side != Side::New).into());
                *new = new.saturating_sub((side != Side::Old).into());
            }
        }
        entries
    }

    /// Moves past a passage of a stored diff, to where the next begins.
    pub(crate) fn pass_over(&mut self, passage: &Passage) {
        for entry in self.entries_of(passage) {
            self.pass(entry);
            self.unfinished = if let Entry::Line(side, _) = entry { Some(side) } else { None };
        }
        if passage.text.ends_with('\n') {
            self.unfinished = None;
        }
    }

    /// The rows of the passage of a stored diff that begins here.
    pub(crate) fn rows(mut self, passage: &Passage, width: usize) -> Vec<Row> {
        let entries = self.entries_of(passage);
        let painted = self.paint(entries.into_iter());
        let offsets = super::lines(&passage.text, passage.offset).map(|(at, _)| at);
        painted.iter().zip(offsets).flat_map(|(entry, at)| entry.rows(at, width)).collect()
    }
}

impl Painted<'_> {
    /// A line's number in the old version if `side` is that, or else in the new.
    pub(crate) fn number(&self, side: Side) -> Option<u64> {
        self.numbers.map(|(old, new)| if side == Side::Old { old } else { new })
    }

    /// `at` is where the entry is in its text.
    pub(crate) fn rows(&self, at: u64, width: usize) -> Vec<Row> {
        match self.entry {
            Entry::Hunk { .. } if self.follows_gap => vec![gap().at(at)],
            Entry::Hunk { .. } => Vec::new(),
            Entry::Line(side, _) => self.rows_in(side, at, width),
            Entry::NoNewline => self.rows_in(Side::Both, at, width),
            heading => {
                let words = Row::of(&heading.to_string(), Ink::Plain.bold()).at(at);
                super::beside(&Row::of("    ", Ink::Plain), &words, width)
            }
        }
    }

    /// The rows of a line, or of the remark that it has no line feed, with the number that it has in `version`.
    pub(crate) fn rows_in(&self, version: Side, at: u64, width: usize) -> Vec<Row> {
        let Entry::Line(side, _) = self.entry else {
            return vec![Row::of("          no newline at the end", Ink::Faint).at(at)];
        };
        let (ink, fill) = match side {
            Side::New => (Ink::Good, Fill::Added),
            Side::Old => (Ink::Bad, Fill::Removed),
            Side::Both => (Ink::Faint, Fill::None),
        };
        let number = self.number(version).map(|number| number.to_string()).unwrap_or_default();
        let first = Row::of(&format!("{number:>5} "), Ink::Quiet).and(&format!("{} ", side.sign()), ink);
        let room = width.saturating_sub(2);
        let filled_width = if fill == Fill::None { 0 } else { room };
        let pieces = self.code.clone().at(at).wrapped(room.saturating_sub(first.width()));
        let row = |(index, piece)| {
            let gutter = if index == 0 { first.clone() } else { Row::default().padded(first.width()) };
            Row::of("  ", Ink::Plain).then(&gutter.then(piece).filled(fill, filled_width))
        };
        pieces.iter().enumerate().map(row).collect()
    }
}

/// Stands for the lines between two hunks.
pub(crate) fn gap() -> Row {
    Row::of("      ⋮", Ink::Faint)
}

/// A screenful of a diff of several files, from its entry `top`.
pub(crate) fn window(diff: &Diff, top: usize, width: usize, height: usize) -> Vec<Row> {
    let mut painter = Painter::new("");
    let mut entries = diff.entries().map(|entry| match entry {
        Entry::Line(side, line) => Entry::Line(side, head(line, LINE_BYTES_MAX)),
        other => other,
    });
    let above = top.min(LINES_BEYOND);
    for entry in entries.by_ref().take(top - above) {
        painter.pass(entry);
    }
    // Half of the entries may be headings of first hunks, which take no row.
    let painted = painter.paint(entries.take(above + 2 * height + LINES_BEYOND));
    painted.iter().skip(above).flat_map(|entry| entry.rows(0, width)).take(height).collect()
}
