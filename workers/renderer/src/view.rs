//! A frame: the transcript, then whatever needs the user's eye, the input and the footer.
//!
//! Drawing only reads the [`App`]. What a frame finds out goes back to it as a [`Drawn`].

mod aside;
mod bearings;
mod board;
mod caption;
mod diff_marks;
mod dragging;
mod footer;
mod greeting;
mod hints;
mod layout;
mod notes;
mod pane;
mod review;

pub(crate) use bearings::terminal_title;

use crate::app::{App, BoardMessage, Drawn, Message};
use crate::terminal::Size;
use crate::terminal::row::Row;
use crate::terminal::screen::Frame;
use crate::terminal::selection::Selection;
use crate::terminal::style::Ink;
use crate::transcript::blocks::SPINNING;
use crate::transcript::position::Position;
use crate::transcript::reader::Reader;
use caption::Asking;
use dragging::Drag;
use pane::Pane;

const INPUT_ROWS_MAX: usize = 10;
const MENU_ROWS_MAX: usize = 10;
/// The caption, the rule under the input, and the footer.
const FIXED_ROWS: usize = 3;
/// A menu leaves at least this much of the screen to the transcript and the notes.
const ABOVE_MENU_ROWS_MIN: usize = 2;
/// A gap and a warning, which a long list of rules must not push out.
const NOTE_ROWS_MIN: usize = 3;
/// The mark before the input.
const MARK_COLUMNS: usize = 2;
const SPINNER: [&str; 8] = ["⠋", "⠙", "⠸", "⢰", "⣠", "⣄", "⡆", "⠇"];

/// All that drawing keeps from one frame to the next, which is only what is costly to make again.
pub(crate) struct View {
    pane: Pane,
    /// For the session that the board previews, while the board is open.
    preview: Option<Pane>,
    drag: Option<Drag>,
}

/// What a drag does to the transcript.
#[derive(Default)]
pub(crate) struct Dragging {
    /// What takes the place of the screen's first rows, once it has scrolled.
    pub(crate) rows: Option<Vec<Row>>,
    pub(crate) report: Option<Message>,
    /// It will go on scrolling with no news from the mouse.
    pub(crate) is_at_edge: bool,
}

/// A frame, and what the app and the shell have to know of it.
pub(crate) struct Drawing {
    pub(crate) frame: Frame,
    pub(crate) report: Message,
    /// When a time on the board is next to change.
    pub(crate) good_for_ms: Option<u64>,
}

impl View {
    pub(crate) fn new() -> Self {
        Self { pane: Pane::new(), preview: None, drag: None }
    }

    /// Takes the place of [`Self::draw`] while the mouse is dragged.
    pub(crate) fn drag(&mut self, app: &App, selection: Selection, beat: usize) -> Dragging {
        if !self.drag.as_ref().is_some_and(|drag| drag.is_of(selection)) {
            self.drag = Drag::begin(app, &self.pane, selection);
        }
        let Some(drag) = &mut self.drag else { return Dragging::default() };
        let report = drag.follow(app, &mut self.pane, selection, beat);
        Dragging { rows: drag.shown(selection), report, is_at_edge: drag.pull(selection).is_some() }
    }

    /// The text of a drag that has scrolled.
    pub(crate) fn dragged_text(&self, selection: Selection) -> Option<String> {
        self.drag.as_ref()?.text(selection)
    }

    /// `beat` turns the spinner.
    pub(crate) fn draw(&mut self, app: &App, size: Size, beat: usize) -> Drawing {
        self.drag = None;
        if let Some(review) = app.reviewing().open() {
            return Drawing { frame: review::draw(app, review, size), report: Message::Tick, good_for_ms: None };
        }
        if let Some(board) = app.board() {
            let (frame, drawn) = board::draw(app, board, self.preview.get_or_insert_with(Pane::new), size);
            let good_for_ms = drawn.good_for_ms;
            return Drawing { frame, report: Message::Board(BoardMessage::Drawn(drawn.into())), good_for_ms };
        }
        self.preview = None;
        let (frame, drawn) = self.draw_session(app, size, beat);
        Drawing { frame, report: Message::Drawn(drawn.into()), good_for_ms: None }
    }

    fn draw_session(&mut self, app: &App, size: Size, beat: usize) -> (Frame, Drawn) {
        let Size { width, height } = size;
        let spinner = SPINNER[beat % SPINNER.len()];

        // The input and the menu take the rows that they need, the notes up to half of the rest.
        let input = app.input().show(width.saturating_sub(MARK_COLUMNS), (height / 3).clamp(1, INPUT_ROWS_MAX));
        let mut menu_height = height.saturating_sub(input.rows.len() + FIXED_ROWS + ABOVE_MENU_ROWS_MIN);
        if !app.panel().is_some_and(|panel| panel.is_help()) {
            menu_height = menu_height.min(MENU_ROWS_MAX);
        }
        let menu = app.menu().map(|menu| menu.rows(width, menu_height)).unwrap_or_default();
        let room = height.saturating_sub(menu.len() + input.rows.len() + FIXED_ROWS);
        let mut reader = Reader::new(app.transcript().window());
        let mut notes = notes::notes(app, &mut reader, width);
        if app.panel().is_none() {
            notes.rows.extend(bearings::pinned(app, width, height));
        }
        let mut answers = caption::other_answers(app, width);
        answers.truncate((room / 2).saturating_sub(notes.rows.len().min(NOTE_ROWS_MIN)));
        notes.rows.truncate(room / 2 - answers.len());
        let aside = aside::draw(app, width, room - notes.rows.len() - answers.len());
        notes.rows.extend(aside.rows);

        let pane_height = room - notes.rows.len() - answers.len();
        let pane_size = Size { width: width.saturating_sub(1).max(1), height: pane_height };
        let mut found = self.pane.lay_out(app.transcript(), app.connection(), pane_size);
        found.used.add(reader.take_used());
        let in_view = app.question().filter(|question| app.panel().is_none() && self.pane.shows(*question));
        let offered = in_view.filter(|question| app.may_offer(*question));
        let asking = match (in_view, offered) {
            (_, Some(_)) => Asking::Offered,
            (Some(_), None) => Asking::InView,
            (None, None) => Asking::Unseen,
        };
        if offered.is_none() {
            // An answer would be refused. The rows stay, so that the transcript does not move.
            answers.fill(Row::default());
        }
        let (caption, ink) = caption::caption(app, &self.pane, asking, &input);

        let mut rows = self.transcript_rows(app, Size { width, height: pane_height }, spinner);
        rows.extend(notes.rows);
        rows.extend(answers);
        rows.push(rule(caption::with_vim_mode(app, caption), ink, width));
        let menu_rows = rows.len()..rows.len() + menu.len();
        rows.extend(menu);
        let cursor_x = (input.cursor.0 + MARK_COLUMNS).min(width.saturating_sub(1));
        let cursor_y = rows.len() + input.cursor.1;
        let mark = if app.panel().is_some() { "? " } else { "› " };
        for (y, row) in input.rows.iter().enumerate() {
            rows.push(Row::of(if y == 0 { mark } else { "  " }, Ink::Accent.bold()).then(row));
        }
        rows.push(bearings::place_rule(app, ink, width));
        rows.push(footer::footer(app, width, spinner));

        // On a tiny screen, what is around the cursor comes first.
        let cut = rows.len().saturating_sub(height).min(cursor_y);
        let rows = rows.into_iter().skip(cut).take(height).map(|row| row.clipped(width)).collect();
        let frame = Frame { rows, cursor: Some((cursor_x, cursor_y - cut)), scrolling: pane_height };
        let drawn = Drawn {
            transcript_height: pane_height,
            laid_out: found.laid_out,
            used: found.used,
            want: notes.want.or(found.want),
            input: input.viewport,
            menu_rows,
            menu_first: app.menu().map_or(0, |menu| menu.first_shown(menu_height)),
            aside_pages: aside.pages,
            question_in_view: in_view,
            question_offered: offered,
        };
        (frame, drawn)
    }

    /// The transcript, or what stands in its place.
    fn transcript_rows(&self, app: &App, size: Size, spinner: &str) -> Vec<Row> {
        let mut rows = if let Some(page) = app.panel().and_then(|panel| panel.page()) {
            page.rows(size.width.saturating_sub(1), size.height)
        } else if app.connection().is_open() && app.info().messages == 0 && app.turn().is_none() {
            greeting::greeting(app.settings(), size.width)
        } else {
            self.pane.rows().iter().map(|(at, row)| dressed(app, *at, row, spinner, size.width)).collect()
        };
        rows.resize(size.height, Row::default());
        rows
    }

    /// How many passages have ever been laid out.
    #[cfg(test)]
    pub(crate) fn passages_laid_out(&self) -> u64 {
        self.pane.passages_laid_out()
    }
}

/// Adds what changes too often to be laid out: the matches of a search, the spinner, a call's time and the selection.
fn dressed(app: &App, at: Position, row: &Row, spinner: &str, width: usize) -> Row {
    let mut row = match app.panel().and_then(|panel| panel.searched()) {
        Some(words) => row.marked(words),
        None => row.clone(),
    };
    if row.text().starts_with(SPINNING) {
        row = Row::of(&format!("  {spinner} "), Ink::Accent).then(&row.slice(SPINNING.len()..row.text().len()));
        row = bearings::with_call_time(app, at, row, width);
    }
    // Over SSH, the terminal would look for the file on the wrong machine.
    if row.has_paths() && app.settings().grant().variable("SSH_CONNECTION").is_none() {
        row.resolve_paths(app.settings().directory());
    }
    if app.transcript().place().selected == Some(at.message)
        && let Some(first) = row.text().chars().next()
    {
        row = Row::of("▌", Ink::Warning).then(&row.slice(first.len_utf8()..row.text().len()));
    }
    row
}

fn rule(caption: Row, ink: Ink, width: usize) -> Row {
    let start = if caption.text().is_empty() { caption } else { Row::of("─ ", ink).then(&caption).and(" ", ink) };
    let rest = "─".repeat(width.saturating_sub(start.width()));
    start.and(&rest, ink)
}
