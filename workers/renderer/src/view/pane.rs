//! The rows of the transcript that are on screen, kept until the transcript or the screen's size changes.

use super::layout::{Layout, Rendered};
use crate::app::Connection;
use crate::direction::Direction;
use crate::terminal::Size;
use crate::terminal::row::Row;
use crate::transcript::position::Position;
use crate::transcript::reader::Used;
use crate::transcript::window::Want;
use crate::transcript::{LaidOut, Scroll, Transcript};
use domain::{Question, SessionId};
use mailbox::Gauge;

/// A large screen of the densest text, for the gauge. The screen's size is what bounds it.
const RENDERED_BYTES: usize = 2 << 20;

/// A long scroll goes in stretches of this many rows, so that it never needs more than the window holds.
const STRETCH_ROWS: usize = 60;

/// What [`Pane::lay_out`] has to tell the app.
#[derive(Default)]
pub(super) struct Found {
    pub(super) laid_out: Option<LaidOut>,
    pub(super) used: Used,
    pub(super) want: Option<Want>,
}

pub(super) struct Pane {
    session: Option<SessionId>,
    /// They stay up while something that is missing is fetched.
    rows: Vec<(Position, Row)>,
    /// Whether the rows show the transcript as it is now.
    is_current: bool,
    follows_end: bool,
    size: Size,
    rendered: Rendered,
    gauge: Gauge,
}

impl Pane {
    pub(super) fn new() -> Self {
        Self {
            session: None,
            rows: Vec::new(),
            is_current: false,
            follows_end: true,
            size: Size::default(),
            rendered: Rendered::default(),
            gauge: Gauge::new("laid out", RENDERED_BYTES, "bytes"),
        }
    }

    pub(super) fn rows(&self) -> &[(Position, Row)] {
        &self.rows
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows.len() == self.size.height
    }

    /// Up to `count` rows before or after the row at `edge`, nearest first.
    pub(super) fn rows_beyond(
        &mut self,
        transcript: &Transcript,
        edge: Position,
        direction: Direction,
        count: usize,
        used: &mut Used,
    ) -> Result<Vec<(Position, Row)>, Want> {
        let from = if direction.is_backward() { edge } else { Position { row: edge.row + 1, ..edge } };
        let mut layout = Layout::new(transcript, &mut self.rendered, self.size.width);
        let walk = layout.walk(from, direction, count);
        layout.free_unused();
        used.add(layout.into_used());
        Ok(walk?.rows)
    }

    pub(super) fn follows_end(&self) -> bool {
        self.follows_end
    }

    /// Whether some of what the question asks about is on screen.
    pub(super) fn shows(&self, question: Question) -> bool {
        self.is_current && self.rows.iter().any(|(at, _)| at.is_in(question))
    }

    #[cfg(test)]
    pub(super) fn passages_laid_out(&self) -> u64 {
        self.rendered.count
    }

    pub(super) fn lay_out(&mut self, transcript: &Transcript, connection: &Connection, size: Size) -> Found {
        let info = transcript.window().info();
        let session = &info.id;
        if self.session.as_ref() != Some(session) {
            self.session = Some(session.clone());
            self.rows.clear();
            self.rendered = Rendered::default();
        }
        let mut scroll = transcript.scroll();
        self.follows_end = scroll.top.is_none();
        self.is_current &= !transcript.is_stale() && size == self.size;
        self.size = size;
        // Until the session has been heard of, a saved position would be taken for one past its end.
        let is_known = connection.is_open() || info.seq > 0;
        if self.is_current || !is_known {
            return Found::default();
        }

        let mut layout = Layout::new(transcript, &mut self.rendered, size.width);
        let rows = screenful(&mut layout, &mut scroll, size.height);
        let used = layout.into_used();
        self.follows_end = scroll.top.is_none();
        match rows {
            Ok(rows) => {
                let links = rows.iter().map(|(at, row)| (*at, row.link)).collect();
                self.rows = rows;
                self.is_current = true;
                self.gauge.set(self.rendered.keep_used());
                Found { laid_out: Some(LaidOut { scroll, rows: Some(links) }), used, want: None }
            }
            Err(want) => Found { laid_out: Some(LaidOut { scroll, rows: None }), used, want: Some(want) },
        }
    }
}

/// Carries out the scroll and gives the rows there. Whatever way `scroll` has made is kept when something is missing.
fn screenful(layout: &mut Layout, scroll: &mut Scroll, height: usize) -> Result<Vec<(Position, Row)>, Want> {
    while let Some(from) = scroll.top
        && scroll.rows != 0
    {
        let distance = scroll.rows.unsigned_abs().min(STRETCH_ROWS);
        let walk = if scroll.rows < 0 {
            layout.walk(from, Direction::Backward, distance)?
        } else {
            // The first row of a walk forward is the top itself.
            layout.walk(from, Direction::Forward, distance + 1)?
        };
        let has_room = walk.rows.len() >= distance && walk.stopped.is_none();
        scroll.top = Some(walk.stopped.or(walk.rows.last().map(|(at, _)| *at)).unwrap_or(from));
        scroll.rows = if has_room { scroll.rows - scroll.rows.signum() * distance as isize } else { 0 };
        layout.free_unused();
    }
    if let Some(top) = scroll.top {
        let mut walk = layout.walk(top, Direction::Forward, height + 1)?;
        if walk.rows.len() > height || walk.stopped.is_some() {
            walk.rows.truncate(height);
            return Ok(walk.rows);
        }
    }
    // The end is in view, so it is followed from now on.
    *scroll = Scroll { top: None, rows: 0 };
    let walk = layout.walk(Position::END, Direction::Backward, height.max(1))?;
    Ok(walk.rows.into_iter().take(height).rev().collect())
}
