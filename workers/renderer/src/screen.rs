//! From one frame to the next, as the bytes that change the terminal.

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Color;

/// A wall of pixels is under half of this. The size is the terminal's to claim, and each cell costs memory twice.
const COLUMNS_MAX: u16 = 1000;
const ROWS_MAX: u16 = 300;

pub(crate) struct Screen {
    shown: Buffer,
    next: Buffer,
    cursor: Option<Position>,
    /// What the terminal shows is unknown.
    stale: bool,
    colour: bool,
}

impl Screen {
    pub(crate) fn new(colour: bool) -> Self {
        Self { shown: Buffer::default(), next: Buffer::default(), cursor: None, stale: true, colour }
    }

    /// The next frame starts from a blank terminal of this size.
    pub(crate) fn reset(&mut self, (columns, rows): (u16, u16)) {
        let area = Rect::new(0, 0, columns.min(COLUMNS_MAX), rows.min(ROWS_MAX));
        (self.shown, self.next, self.stale) = (Buffer::empty(area), Buffer::empty(area), true);
    }

    /// `None` if nothing has changed.
    pub(crate) fn frame(&mut self, draw: impl FnOnce(&mut Buffer) -> Option<Position>) -> Option<Vec<u8>> {
        self.next.reset();
        let cursor = draw(&mut self.next);
        if !self.colour {
            self.next.content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
        }
        let mut changes = self.shown.diff_iter(&self.next).peekable();
        if changes.peek().is_none() && cursor == self.cursor && !self.stale {
            return None;
        }
        let mut bytes = Vec::new();
        if std::mem::take(&mut self.stale) {
            // The last renderer may have died inside a sequence. Wrapping is off, so that a character whose width
            // the terminal disputes cannot spill into the next row.
            bytes.extend(b"\x18\x1b[?2026h\x1b[0m\x1b[?7l\x1b[2J");
        }
        bytes.extend(b"\x1b[?2026h\x1b[?25l");
        // Writing to memory cannot fail.
        let _ = CrosstermBackend::new(&mut bytes).draw(changes);
        bytes.extend(cursor.iter().flat_map(|at| format!("\x1b[{};{}H\x1b[?25h", at.y + 1, at.x + 1).into_bytes()));
        bytes.extend(b"\x1b[?2026l");
        std::mem::swap(&mut self.shown, &mut self.next);
        self.cursor = cursor;
        Some(bytes)
    }
}
