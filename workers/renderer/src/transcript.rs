//! The transcript as the user has it: what is held of it, where it is scrolled to, and what is open and selected.

pub(crate) mod blocks;
pub(crate) mod folds;
pub(crate) mod live;
mod lru;
pub(crate) mod opened;
pub(crate) mod position;
pub(crate) mod reader;
pub(crate) mod tally;
pub(crate) mod window;

use crate::terminal::row::Link;
use domain::{Message, Record, SessionId, SessionInfo, Slot};
use live::{LiveOutput, LiveOutputs};
use opened::Opened;
use position::Position;
use proto::find::Spot;
use reader::Used;
use serde::{Deserialize, Serialize};
use window::Window;

/// Scrolling that has yet to be laid out. The wheel of a trackpad can ask for far more than anyone meant.
const SCROLL_MAX: isize = 2000;

/// What a renderer's successor needs in order to show the same rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Place {
    /// `None` follows the end.
    pub(crate) top: Option<Position>,
    pub(crate) opened: Opened,
    pub(crate) selected: Option<u32>,
    /// The newest message when the user scrolled away from a running turn. From there on nothing folds under their eyes.
    pub(crate) unfolded_from: Option<u32>,
}

/// Where the transcript is scrolled to. Only a layout can turn `rows` into a new `top`.
#[derive(Clone, Copy)]
pub(crate) struct Scroll {
    pub(crate) top: Option<Position>,
    /// Still to be scrolled from `top`, with up negative.
    pub(crate) rows: isize,
}

/// What laying the transcript out has found.
pub(crate) struct LaidOut {
    pub(crate) scroll: Scroll,
    /// Each row on screen, and what a click on it does. `None` if something has to be fetched first.
    pub(crate) rows: Option<Vec<(Position, Link)>>,
}

pub(crate) struct Transcript {
    window: Window,
    live: LiveOutputs,
    place: Place,
    /// Still to be scrolled from the place's top.
    scroll_rows: isize,
    /// These are the rows as they were last laid out.
    rows: Vec<(Position, Link)>,
    /// The rows no longer show the state.
    is_stale: bool,
    /// The rows that the last frame had for the transcript.
    height: usize,
    /// The setting `transcript_window`.
    in_full: u32,
}

impl Transcript {
    pub(crate) fn new(session: SessionId, place: Place, in_full: u32) -> Self {
        Self {
            window: Window::new(session),
            live: LiveOutputs::new(),
            place,
            scroll_rows: 0,
            rows: Vec::new(),
            is_stale: true,
            height: 0,
            in_full,
        }
    }

    pub(crate) fn window(&self) -> &Window {
        &self.window
    }

    pub(crate) fn live(&self) -> &LiveOutputs {
        &self.live
    }

    pub(crate) fn place(&self) -> &Place {
        &self.place
    }

    pub(crate) fn scroll(&self) -> Scroll {
        Scroll { top: self.place.top, rows: self.scroll_rows }
    }

    pub(crate) fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// Messages before this one are collapsed.
    pub(crate) fn first_in_full(&self) -> u32 {
        if self.in_full == 0 { 0 } else { self.window.info().messages.saturating_sub(self.in_full) }
    }

    /// What is on this row of the screen.
    pub(crate) fn row(&self, y: usize) -> Option<(Position, Link)> {
        self.rows.get(y).copied().filter(|_| y < self.height)
    }

    /// The message from which a jump starts: the selected one if it is in view, or else the nearest edge's.
    pub(crate) fn origin(&self) -> u32 {
        let is_in_view = |no: &u32| self.is_stale || self.rows.iter().any(|(at, _)| at.message == *no);
        let top = self.place.top.map(|top| top.message);
        self.place.selected.filter(is_in_view).or(top).unwrap_or(self.window.info().messages)
    }

    fn first_row(&self) -> Option<Position> {
        self.rows.first().map(|(at, _)| *at)
    }

    /// Whatever is done to the window may show, so the rows are laid out again.
    pub(crate) fn window_mut(&mut self) -> &mut Window {
        self.is_stale = true;
        &mut self.window
    }

    /// Takes the state that a new connection goes on from.
    pub(crate) fn open(&mut self, info: SessionInfo, latest: Option<Message>) {
        self.window_mut().open(info, latest);
        self.live.forget_finished(self.window.latest());
    }

    pub(crate) fn apply(&mut self, record: &Record) {
        let info = self.window.info();
        if self.place.top.is_none() {
            self.place.unfolded_from = None;
        } else if info.turn.is_some() {
            self.place.unfolded_from.get_or_insert(info.messages.saturating_sub(1));
        }
        self.window_mut().apply(record);
        self.live.forget_finished(self.window.latest());
    }

    pub(crate) fn show_output(&mut self, output: LiveOutput) {
        self.live.keep(output);
        self.is_stale = true;
    }

    /// Takes in what a frame has found. A frame that reused the rows of the one before has no `laid_out`.
    pub(crate) fn drawn(&mut self, height: usize, laid_out: Option<LaidOut>, used: &Used) {
        self.height = height;
        if let Some(LaidOut { scroll, rows }) = laid_out {
            self.window.begin_frame();
            self.place.top = scroll.top;
            self.scroll_rows = scroll.rows;
            self.is_stale = rows.is_none();
            if let Some(rows) = rows {
                self.rows = rows;
            }
        }
        used.mark_in(&mut self.window);
    }

    pub(crate) fn dragged_to(&mut self, top: Position, used: &Used) {
        let scroll = Scroll { top: Some(top), rows: 0 };
        self.drawn(self.height, Some(LaidOut { scroll, rows: None }), used);
    }

    /// Stops following the end, so that what is on screen holds still.
    fn hold(&mut self) {
        self.place.top = self.place.top.or(self.first_row());
        self.is_stale = true;
    }

    pub(crate) fn scroll_by(&mut self, rows: isize) {
        if rows < 0 || self.place.top.is_some() {
            self.hold();
            self.scroll_rows = (self.scroll_rows + rows).clamp(-SCROLL_MAX, SCROLL_MAX);
        }
    }

    pub(crate) fn scroll_pages(&mut self, pages: isize) {
        self.scroll_by(pages * (self.height as isize - 2).max(1));
    }

    pub(crate) fn follow_end(&mut self) {
        self.place.top = None;
        self.place.selected = None;
        self.place.unfolded_from = None;
        self.scroll_rows = 0;
        self.is_stale = true;
    }

    pub(crate) fn go_to(&mut self, top: Position) {
        self.follow_end();
        self.place.top = Some(top);
    }

    /// Selects a message, and scrolls only if it is not in view.
    pub(crate) fn select(&mut self, message: u32) {
        let begins_in_view = self.first_row().is_some_and(|at| at <= Position::start_of(message));
        let ends_in_view = self.rows.last().is_some_and(|(at, _)| at.message > message || self.place.top.is_none());
        if begins_in_view && ends_in_view {
            self.place.selected = Some(message);
            self.is_stale = true;
        } else {
            self.select_at_top(message);
        }
    }

    pub(crate) fn select_at_top(&mut self, message: u32) {
        self.go_to(Position::start_of(message));
        self.place.selected = Some(message);
    }

    pub(crate) fn deselect(&mut self) {
        self.place.selected = None;
        self.is_stale = true;
    }

    pub(crate) fn toggle(&mut self, message: u32, part: Option<u32>) {
        let info = self.window.info();
        // Opening the live end keeps following it.
        if info.turn.is_none() || message + 1 < info.messages {
            self.hold();
        }
        self.place.opened.toggle(message, part);
        self.is_stale = true;
    }

    pub(crate) fn toggle_all(&mut self) {
        self.place.opened.toggle_all();
        self.is_stale = true;
    }

    /// Opens a message further: out of its placeholder, then its reasoning and calls, and then closes it all.
    pub(crate) fn cycle(&mut self, no: u32) {
        let is_collapsed = no < self.first_in_full() && !self.place.opened.has(no, None);
        let Some(message) = self.window.message(no) else { return };
        let parts: Vec<_> =
            message.parts.iter().filter(|part| blocks::can_open(message, part)).map(|part| part.no).collect();
        let opened = &mut self.place.opened;
        if is_collapsed {
            opened.open(no, None);
        } else {
            let has_more = parts.iter().any(|part| !opened.has(no, Some(*part)));
            let set = if has_more { Opened::open } else { Opened::close };
            for part in parts {
                set(opened, no, Some(part));
            }
            set(opened, no, None);
        }
        self.hold();
        self.place.top = self.place.top.map(|top| top.min(Position::start_of(no)));
    }

    /// Opens whatever hides a spot, and puts it a little below the top.
    pub(crate) fn reveal(&mut self, Spot { message, part, slot, offset }: Spot) {
        self.place.opened.open(message, None);
        self.place.opened.open(message, Some(part));
        let offset = if slot == Slot::Diff { 0 } else { offset };
        self.go_to(Position { message, block: blocks::key_of(part, slot), offset, row: 0 });
        self.scroll_rows = -(self.height as isize / 3).max(1);
        self.place.selected = Some(message);
    }
}
