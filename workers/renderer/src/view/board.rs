//! A frame of the board: a heading, the list, the selected session below it, and the keys that matter now.

mod bottom;
mod list;

use super::pane::Pane;
use super::rule;
use crate::app::board::preview::Preview;
use crate::app::board::roster::{ROWS_MAX, Status, label};
use crate::app::board::{Board, Focus, Lower};
use crate::app::{App, BoardDrawn};
use crate::terminal::Size;
use crate::terminal::row::Row;
use crate::terminal::screen::Frame;
use crate::terminal::style::Ink;
use crate::text::beside;
use crate::transcript::blocks::SPINNING;
use domain::text::{counted, dollars};

/// The heading, the titles of the columns, the two rules and the footer.
const FIXED_ROWS: usize = 5;
const INPUT_ROWS_MAX: usize = 5;
/// The mark before the input.
const MARK_COLUMNS: usize = 2;

const KEYS: [(&str, &str); 16] = [
    ("up, down, home, end", "Select a task"),
    ("tab", "Select the next one that needs you"),
    ("enter", "Open it, in its own mode"),
    ("space", "Give its transcript the whole screen, or take that back"),
    ("pgup, pgdn", "Scroll its transcript or its diff"),
    ("d", "Show what it has changed"),
    ("y, a", "Allow the call that is shown, once or always"),
    ("n", "Deny that call, with a reason if you like"),
    ("s", "Steer it, give it more to do, or answer its question"),
    ("p", "Pause or resume it"),
    ("c", "Cancel its work"),
    ("t", "Start a new task"),
    ("m", "Merge it into the branch that it started from"),
    ("h", "Hand a conflict or a failed check back to its agent"),
    ("x", "Drop it and its worktree"),
    ("esc, q", "Go back"),
];

pub(super) fn draw(app: &App, board: &Board, pane: &mut Pane, size: Size) -> (Frame, BoardDrawn) {
    let Size { width, height } = size;
    let mut drawn = BoardDrawn::default();
    let input = match board.focus() {
        Focus::Typing(_, editor) => {
            Some(editor.show(width.saturating_sub(MARK_COLUMNS), (height / 4).clamp(1, INPUT_ROWS_MAX)))
        }
        Focus::List | Focus::Confirming(_) => None,
    };
    let room = height.saturating_sub(FIXED_ROWS);
    // The list's height follows only the number of tasks, so that it holds still while the selection moves.
    let list_height = board.roster().len().min(if board.is_list_folded() { 1 } else { (room / 2).max(1) });
    let room = room.saturating_sub(list_height + input.as_ref().map_or(0, |input| input.rows.len()));
    let notes = bottom::notes(app, board, width, room * 2 / 3);
    drawn.lower_height = room - notes.len();

    let mut rows = vec![heading(app, board, width)];
    rows.extend(list::draw(app, board, Size { width, height: list_height }, rows.len(), &mut drawn));
    rows.push(selection_rule(board, list_height, width));
    let lower_size = Size { width: width.saturating_sub(1).max(1), height: drawn.lower_height };
    let mut lower = match (board.lower(), board.preview()) {
        (Lower::Keys, _) => KEYS.iter().map(|(key, does)| explained(key, does)).collect(),
        (Lower::Transcript, Some(preview)) => transcript(preview, pane, lower_size, app.now_ms(), &mut drawn),
        (Lower::Transcript, None) if board.roster().is_known() => welcome(width),
        (Lower::Transcript, None) => Vec::new(),
    };
    lower.resize(drawn.lower_height, Row::default());
    rows.extend(lower);
    rows.extend(notes);

    let (caption, ink) = bottom::caption(board, pane, &drawn);
    rows.push(rule(caption, ink, width));
    let mut cursor = None;
    if let Some(input) = input {
        let cursor_x = (input.cursor.0 + MARK_COLUMNS).min(width.saturating_sub(1));
        cursor = Some((cursor_x, rows.len() + input.cursor.1));
        for (y, row) in input.rows.iter().enumerate() {
            rows.push(Row::of(if y == 0 { "› " } else { "  " }, Ink::Accent.bold()).then(row));
        }
        drawn.input = input.viewport;
    }
    rows.push(bottom::footer(app, board, width));

    // On a tiny screen the top gives way.
    let cut = rows.len().saturating_sub(height);
    if cut > 0 {
        drawn.listed.clear();
    }
    let rows = rows.into_iter().skip(cut).map(|row| row.clipped(width)).collect();
    let cursor = cursor.map(|(x, y)| (x, y.saturating_sub(cut)));
    (Frame { rows, cursor, scrolling: 0 }, drawn)
}

fn heading(app: &App, board: &Board, width: usize) -> Row {
    let tasks = || board.roster().rows().filter(|row| row.parent.is_none());
    let count = |counts: fn(Status) -> bool| tasks().filter(|row| counts(Status::of(row))).count();
    let in_need = count(Status::needs_user);
    let groups = [
        (in_need, if in_need == 1 { "needs you" } else { "need you" }, Ink::Warning.bold()),
        (count(|status| status == Status::Running), "running", Ink::Quiet.into()),
        (count(|status| status == Status::Queued), "queued", Ink::Quiet.into()),
        (count(|status| status == Status::Paused), "paused", Ink::Quiet.into()),
        (count(|status| status >= Status::Done), "done", Ink::Quiet.into()),
    ];
    let mut left = Row::of("  ", Ink::Plain).and(&counted(tasks().count(), "task"), Ink::Plain.bold());
    if board.roster().is_known() && !board.connection().is_open() {
        left = left.and(" · ", Ink::Faint).and("reconnecting", Ink::Warning);
    }
    if board.roster().len() >= ROWS_MAX {
        left = left.and(" · ", Ink::Faint).and("any more are not shown", Ink::Warning);
    }
    for (count, what, style) in groups.into_iter().filter(|(count, ..)| *count > 0) {
        left = left.and(" · ", Ink::Faint).and(&format!("{count} {what}"), style);
    }
    // A parent's cost includes that of its subagents.
    let cost_micros = tasks().fold(0u64, |sum, row| sum.saturating_add(row.cost_micros));
    let cost = (cost_micros > 0).then(|| dollars(cost_micros));
    let memory = app.tree_bytes().map(|bytes| format!("{} MB", bytes.div_ceil(1 << 20)));
    let figures = cost.into_iter().chain(memory).collect::<Vec<_>>().join(" · ");
    let heading = left.against(&Row::of(&figures, Ink::Quiet), width.saturating_sub(1));
    if board.roster().is_known() { heading } else { Row::default() }
}

/// Names what is below it, with the branch, which a narrow list has no column for.
fn selection_rule(board: &Board, list_height: usize, width: usize) -> Row {
    let caption = match (board.lower(), board.selected()) {
        (Lower::Keys, _) => Row::of("Keys", Ink::Accent.bold()),
        (_, None) => Row::default(),
        (Lower::Transcript, Some(row)) => {
            let mut caption = Row::of(label(row), Ink::Accent.bold());
            for detail in [row.branch.as_deref().unwrap_or_default(), &row.title] {
                if !detail.is_empty() && detail != label(row) {
                    caption = caption.and(" · ", Ink::Faint).and(detail, Ink::Quiet);
                }
            }
            caption
        }
    };
    let total = board.roster().len();
    let place = match board.place() {
        Some(place) if total > list_height => Row::of(&format!(" {} of {total} ", place + 1), Ink::Quiet),
        _ => Row::default(),
    };
    let room = width.saturating_sub(place.width() + 1);
    rule(caption.clipped(room.saturating_sub(4)), Ink::Faint, room).then(&place).and("─", Ink::Faint)
}

fn transcript(preview: &Preview, pane: &mut Pane, size: Size, now_ms: u64, drawn: &mut BoardDrawn) -> Vec<Row> {
    let found = pane.lay_out(preview.transcript(), preview.connection(), size);
    drawn.laid_out = found.laid_out;
    drawn.used = found.used;
    drawn.want = found.want;
    drawn.question_in_view = preview.asking().map(|(question, _)| question).filter(|question| pane.shows(*question));
    if let Some(question) = drawn.question_in_view {
        match preview.pause_left_ms(question, now_ms) {
            0 => drawn.question_offered = Some(question),
            left_ms => expire_in(drawn, left_ms),
        }
    }
    pane.rows().iter().map(|(_, row)| stilled(row)).collect()
}

/// Nothing spins on the board, so a call that runs has the mark of a task that does.
fn stilled(row: &Row) -> Row {
    if row.text().starts_with(SPINNING) {
        return Row::of("  ● ", Ink::Accent).then(&row.slice(SPINNING.len()..row.text().len()));
    }
    row.clone()
}

/// Has the next frame drawn within this time.
fn expire_in(drawn: &mut BoardDrawn, ms: u64) {
    drawn.good_for_ms = Some(drawn.good_for_ms.map_or(ms, |sooner| sooner.min(ms)));
}

fn explained(key: &str, does: &str) -> Row {
    Row::of("  ", Ink::Plain).and(key, Ink::Plain).padded(24).and(does, Ink::Quiet)
}

fn welcome(width: usize) -> Vec<Row> {
    let text = "A task is an agent with a git worktree and a branch of its own. Start one with t, \
                or with `skein spawn PROMPT` from a shell.";
    let mut rows = vec![Row::default()];
    rows.extend(beside(&Row::of("  ", Ink::Plain), &Row::of(text, Ink::Quiet), width.saturating_sub(1)));
    rows
}
