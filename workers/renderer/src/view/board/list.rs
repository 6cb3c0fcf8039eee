//! The board's list. Only the lines that are on screen are laid out.

use super::expire_in;
use crate::app::board::Board;
use crate::app::board::roster::{Status, label};
use crate::app::{App, BoardDrawn};
use crate::terminal::Size;
use crate::terminal::row::{self, Row};
use crate::terminal::style::{Fill, Ink, Style};
use domain::MergeOutcome;
use domain::text::{dollars, one_line, span};
use proto::tasks::{BoardRow, LinesChanged};
use std::time::Duration;

/// The mark of the selection.
const MARGIN_COLUMNS: usize = 2;
const GAP: &str = "  ";
/// A mark, a space and the longest word.
const STATE_COLUMNS: usize = 10;
/// A narrower screen shows the branch of the selected task alone, below the list.
const WIDTH_FOR_BRANCHES: usize = 120;
/// From here on there is room for titles too. They get a third of what the other columns leave.
const WIDTH_FOR_TITLES: usize = 160;
/// The columns of figures give way, from the right, before what a task is doing gets less than this.
const DOING_COLUMNS_MIN: usize = 14;

#[derive(Clone, Copy)]
enum Figure {
    Time,
    Cost,
    Lines,
    Memory,
}

impl Figure {
    const ALL: [Self; 4] = [Self::Time, Self::Cost, Self::Lines, Self::Memory];

    fn title(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Cost => "cost",
            Self::Lines => "lines",
            Self::Memory => "memory",
        }
    }

    /// With the space before it. These are fixed, so that a figure that grows moves nothing.
    fn width(self) -> usize {
        match self {
            Self::Time => 6,
            Self::Cost => 7,
            Self::Memory => 8,
            Self::Lines => 10,
        }
    }

    fn of(self, row: &BoardRow, now_ms: u64) -> Row {
        match (self, row.lines) {
            (Self::Time, _) if row.started_ms > 0 => Row::of(&time(elapsed_ms(row, now_ms)), Ink::Quiet),
            (Self::Cost, _) if row.cost_micros > 0 => Row::of(&cost(row.cost_micros), Ink::Quiet),
            (Self::Lines, Some(lines)) => changed(lines),
            (Self::Memory, _) if row.memory_bytes > 0 => Row::of(&memory(row.memory_bytes), Ink::Quiet),
            _ => Row::default(),
        }
    }
}

/// How wide each column is. They follow all the rows, so that they hold still while the list scrolls.
struct Columns {
    name: usize,
    doing: usize,
    /// This and the next are 0 if there is no such column.
    title: usize,
    branch: usize,
    figures: Vec<Figure>,
}

impl Columns {
    fn fit(board: &Board, width: usize) -> Self {
        let rows = || board.roster().rows();
        let indent = |row: &BoardRow| if row.parent.is_some() { 2 } else { 0 };
        let name = rows().map(|row| indent(row) + row::width(label(row))).max().unwrap_or(0);
        let name = name.min(width / 6).max("task".len());
        let branch = rows().filter_map(|row| row.branch.as_deref()).map(row::width).max().unwrap_or(0);
        let branch = if width >= WIDTH_FOR_BRANCHES { branch.min(width / 6) } else { 0 };
        let mut figures = Figure::ALL.to_vec();
        // A local model costs nothing, and its user needs no column to say so.
        figures.retain(|figure| !matches!(figure, Figure::Cost) || rows().any(|row| row.cost_micros > 0));
        loop {
            let words: usize =
                [name, STATE_COLUMNS, branch].iter().filter(|width| **width > 0).map(|width| width + GAP.len()).sum();
            let numbers: usize = figures.iter().map(|figure| figure.width()).sum();
            let room = width.saturating_sub(MARGIN_COLUMNS + words + numbers + 1);
            if width >= WIDTH_FOR_TITLES {
                let title = room / 3;
                return Self { name, doing: room - title - GAP.len(), title, branch, figures };
            }
            if room >= DOING_COLUMNS_MIN || figures.pop().is_none() {
                return Self { name, doing: room, title: 0, branch, figures };
            }
        }
    }

    fn join(&self, [name, state, doing, title, branch]: [Row; 5], figure: impl Fn(Figure) -> Row) -> Row {
        let left = |cell: Row, width| cell.clipped(width).padded(width);
        let mut row = left(name, self.name);
        for (cell, width) in [(state, STATE_COLUMNS), (doing, self.doing), (title, self.title), (branch, self.branch)] {
            if width > 0 {
                row = row.and(GAP, Ink::Plain).then(&left(cell, width));
            }
        }
        for column in &self.figures {
            let cell = figure(*column);
            let space = column.width().saturating_sub(cell.width()).max(1);
            row = row.then(&Row::default().padded(space)).then(&cell);
        }
        row
    }
}

/// The titles of the columns, and then `size.height` lines. The titles are on the screen's row `top`.
pub(super) fn draw(app: &App, board: &Board, size: Size, top: usize, drawn: &mut BoardDrawn) -> Vec<Row> {
    if size.height == 0 {
        return vec![Row::default()];
    }
    let columns = Columns::fit(board, size.width);
    let title = |text| Row::of(text, Ink::Faint);
    let titles = columns.join(["task", "state", "doing", "title", "branch"].map(title), |figure| title(figure.title()));
    let mut rows = vec![Row::default().padded(MARGIN_COLUMNS).then(&titles)];
    drawn.first = board.first_shown(size.height);
    let selected = board.place();
    for place in drawn.first..drawn.first + size.height {
        let Some((row, depth)) = board.roster().line(place) else { continue };
        drawn.listed.push((top + rows.len(), row.session.clone()));
        if is_timed(row) {
            expire_in(drawn, until_time_changes_ms(elapsed_ms(row, app.now_ms())));
        }
        let line = columns.join(cells(app, row, depth), |figure| figure.of(row, app.now_ms()));
        rows.push(if selected == Some(place) {
            Row::of("› ", Ink::Accent).then(&line).filled(Fill::Selected, size.width)
        } else {
            Row::default().padded(MARGIN_COLUMNS).then(&line)
        });
    }
    rows.resize(size.height + 1, Row::default());
    rows
}

/// The name, the state, what it is doing, the title and the branch.
fn cells(app: &App, row: &BoardRow, depth: usize) -> [Row; 5] {
    let status = Status::of(row);
    let is_merging = app.actions().is_merging(&row.session);
    let (state, ink) = if is_merging { ("● merging", Ink::Accent) } else { state(status) };
    let name_style: Style = match status {
        _ if status.needs_user() => Ink::Plain.bold(),
        Status::Merged => Ink::Quiet.into(),
        _ => Ink::Plain.into(),
    };
    let indent = if depth > 0 { format!("{}└ ", " ".repeat(depth - 1)) } else { String::new() };
    let doing_ink = if status.needs_user() { Ink::Plain } else { Ink::Quiet };
    [
        Row::of(&indent, Ink::Faint).and(label(row), name_style),
        Row::of(state, ink),
        Row::of(&one_line(&doing(row, status), 400), doing_ink),
        Row::of(if row.name.is_some() { &row.title } else { "" }, Ink::Quiet),
        Row::of(row.branch.as_deref().unwrap_or_default(), Ink::Quiet),
    ]
}

/// Each has a mark of its own, so that it can be told apart without colour.
fn state(status: Status) -> (&'static str, Ink) {
    match status {
        Status::Waiting => ("? waiting", Ink::Warning),
        Status::Conflict => ("✗ conflict", Ink::Bad),
        Status::CheckFailed => ("✗ check", Ink::Bad),
        Status::Failed => ("✗ failed", Ink::Bad),
        Status::Interrupted => ("■ stopped", Ink::Warning),
        Status::Running => ("● running", Ink::Accent),
        Status::Queued => ("○ queued", Ink::Quiet),
        Status::Paused => ("‖ paused", Ink::Quiet),
        Status::Done => ("✓ done", Ink::Good),
        Status::Merged => ("✓ merged", Ink::Quiet),
    }
}

fn doing(row: &BoardRow, status: Status) -> String {
    match (status, &row.waiting_for, &row.merge) {
        (Status::Waiting, Some(waiting), _) => waiting.summary.clone(),
        (Status::Conflict, _, Some(MergeOutcome::Conflict { files })) => format!("in {}", files.join(", ")),
        (Status::CheckFailed, _, Some(MergeOutcome::CheckFailed { command, .. })) => format!("failed: {command}"),
        (Status::Merged, _, Some(MergeOutcome::Merged { commit })) => format!("as {}", domain::text::head(commit, 7)),
        _ => row.doing.clone(),
    }
}

/// Whether its time is running.
fn is_timed(row: &BoardRow) -> bool {
    row.started_ms > 0 && row.ended_ms.is_none()
}

fn elapsed_ms(row: &BoardRow, now_ms: u64) -> u64 {
    row.ended_ms.unwrap_or(now_ms).saturating_sub(row.started_ms)
}

const MINUTE_MS: u64 = 60_000;
const HOUR_MS: u64 = 60 * MINUTE_MS;

/// The longer a time, the less of it is shown, so that a board of long tasks is seldom drawn.
fn unit_ms(elapsed_ms: u64) -> u64 {
    match elapsed_ms {
        0..MINUTE_MS => 1000,
        _ if elapsed_ms < 10 * HOUR_MS => MINUTE_MS,
        _ => HOUR_MS,
    }
}

fn time(elapsed_ms: u64) -> String {
    span(Duration::from_millis(elapsed_ms - elapsed_ms % unit_ms(elapsed_ms)))
}

fn until_time_changes_ms(elapsed_ms: u64) -> u64 {
    unit_ms(elapsed_ms) - elapsed_ms % unit_ms(elapsed_ms)
}

/// Writes a cost in at most six cells.
fn cost(micros: u64) -> String {
    match micros {
        0..10_000 => "<1¢".into(),
        10_000..99_990_000 => dollars(micros),
        _ => format!("${}", micros / 1_000_000),
    }
}

/// A count of nothing is left out.
fn changed(lines: LinesChanged) -> Row {
    let added = Row::of(&format!("+{}", short(lines.added)), Ink::Good);
    let removed = Row::of(&format!("-{}", short(lines.removed)), Ink::Bad);
    match (lines.added, lines.removed) {
        (0, 0) => Row::default(),
        (_, 0) => added,
        (0, _) => removed,
        _ => added.and(" ", Ink::Plain).then(&removed),
    }
}

/// In at most three cells, short of a million.
fn short(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{}k", count / 1000) }
}

/// In whole megabytes, since tenths would flicker.
fn memory(bytes: u64) -> String {
    match bytes.div_ceil(1 << 20) {
        megabytes @ 0..1000 => format!("{megabytes} MB"),
        megabytes => format!("{:.1} GB", megabytes as f64 / 1024.0),
    }
}
