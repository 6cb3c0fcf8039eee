//! Scrolling the transcript while a drag is held at its top or past its bottom.
//!
//! Invariant: a row stays as it was first seen, so what is copied is what was marked.

use super::pane::Pane;
use crate::app::{App, Message};
use crate::direction::Direction;
use crate::terminal::row::Row;
use crate::terminal::selection::{Cell, Selection};
use crate::transcript::position::Position;
use crate::transcript::reader::Used;

/// This is as much as any other copy may hold. With this much behind it, a drag scrolls no further.
const ROWS_BYTES_MAX: usize = 256 << 10;

/// All the rows of the transcript that one drag has seen.
pub(super) struct Drag {
    origin: Cell,
    rows: Vec<(Position, Row)>,
    /// How many of them are above those that it began with.
    added_above: usize,
    /// The first that is on screen, and how many are.
    top: usize,
    height: usize,
    /// The beat in which it last scrolled, or came to the edge.
    beat: Option<usize>,
}

impl Drag {
    /// `None` unless it begins in a transcript that fills its part of the screen.
    pub(super) fn begin(app: &App, pane: &Pane, selection: Selection) -> Option<Self> {
        let is_covered = app.board().is_some()
            || app.reviewing().open().is_some()
            || app.panel().is_some_and(|panel| panel.page().is_some());
        let height = pane.rows().len();
        let (first_row, _) = selection.end_rows();
        if is_covered || !pane.is_full() || first_row >= height {
            return None;
        }
        Some(Self {
            origin: selection.origin(),
            rows: pane.rows().to_vec(),
            added_above: 0,
            top: 0,
            height,
            beat: None,
        })
    }

    pub(super) fn is_of(&self, selection: Selection) -> bool {
        self.origin == selection.origin()
    }

    /// A drag along the top row selects in that row.
    pub(super) fn pull(&self, selection: Selection) -> Option<Direction> {
        match selection.end_rows() {
            (0, 0) if !self.has_scrolled() => None,
            (_, 0) => Some(Direction::Backward),
            (_, row) if row >= self.height => Some(Direction::Forward),
            _ => None,
        }
    }

    fn has_scrolled(&self) -> bool {
        self.rows.len() > self.height
    }

    /// Scrolls once in a beat, and returns what the app has to know of that.
    pub(super) fn follow(&mut self, app: &App, pane: &mut Pane, selection: Selection, beat: usize) -> Option<Message> {
        let Some(direction) = self.pull(selection) else {
            self.beat = None;
            return None;
        };
        if self.beat.replace(beat).is_none_or(|last| last == beat) {
            return None;
        }
        let step = app.settings().interface().scroll_speed as usize;
        let backward = direction.is_backward();
        let in_hand = if backward { self.top } else { self.rows.len() - self.top - self.height };
        let bytes: usize = self.rows.iter().map(|(_, row)| size_of::<Row>() + row.text().len()).sum();
        let mut used = Used::default();
        let mut want = None;
        if in_hand < step && bytes < ROWS_BYTES_MAX {
            let (edge, _) = if backward { self.rows.first() } else { self.rows.last() }?;
            match pane.rows_beyond(app.transcript(), *edge, direction, step, &mut used) {
                Ok(rows) if backward => {
                    self.added_above += rows.len();
                    self.top += rows.len();
                    self.rows.splice(..0, rows.into_iter().rev());
                }
                Ok(rows) => self.rows.extend(rows),
                Err(lacking) => want = Some(lacking),
            }
        }
        let last_top = self.rows.len() - self.height;
        self.top = if backward { self.top.saturating_sub(step) } else { (self.top + step).min(last_top) };
        Some(Message::DragScrolled { top: self.rows[self.top].0, used, want })
    }

    /// `None` until it has scrolled, since the screen itself has all that is selected.
    fn selected(&self, selection: Selection) -> Option<(Selection, Vec<Row>)> {
        if !self.has_scrolled() || !self.is_of(selection) {
            return None;
        }
        let rows = self.rows.iter().map(|(_, row)| row.clone()).collect();
        Some((selection.scrolled(self.added_above, self.top..self.top + self.height), rows))
    }

    /// The rows that are on screen, with the selection marked.
    pub(super) fn shown(&self, selection: Selection) -> Option<Vec<Row>> {
        let (selection, rows) = self.selected(selection)?;
        Some(selection.marked(&rows).into_iter().skip(self.top).take(self.height).collect())
    }

    pub(super) fn text(&self, selection: Selection) -> Option<String> {
        let (selection, rows) = self.selected(selection)?;
        Some(selection.text(&rows))
    }
}
