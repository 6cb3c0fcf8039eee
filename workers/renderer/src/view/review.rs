//! A frame of a review: a heading, the diff, and then a comment that is being written, a question or the keys.

use super::hints::hint_row;
use super::{MARK_COLUMNS, rule};
use crate::app::App;
use crate::app::review::{Focus, ROWS_ABOVE, ROWS_BELOW, Review};
use crate::review::layout::{counts, shortened};
use crate::terminal::Size;
use crate::terminal::row::{self, Row};
use crate::terminal::screen::Frame;
use crate::terminal::style::Ink;
use crate::text::beside;
use domain::diff::Kind;
use domain::text::counted;

const INPUT_ROWS_MAX: usize = 6;

const KEYS: [(&str, &str); 14] = [
    ("up, down, k, j", "Move by a row"),
    ("pgup, pgdn, b, space", "Move by a screen"),
    ("home, end, g, G", "Go to the start or the end"),
    ("n, p", "Go to the next or the previous hunk"),
    ("], [", "Go to the next or the previous file"),
    ("f", "Go to the list of files, where enter opens one"),
    ("v", "Show old and new side by side, or in one column"),
    ("left, right, h, l", "Side by side, move to the old or the new line"),
    ("c, enter", "Comment on the line or the file, or edit a comment"),
    ("x", "Delete the comment"),
    ("s", "Send all the comments to the model"),
    ("r", "Revert the file"),
    ("u", "Update to the files as they are now"),
    ("esc, q", "Go back, and keep the comments"),
];

pub(super) fn draw(app: &App, review: &Review, size: Size) -> Frame {
    let Size { width, height } = size;
    let mut below = notes(app, review, width);
    below.truncate(height / 3);
    let mut cursor = None;
    if let Focus::Writing(subject, editor) = &review.focus {
        let place = shortened(&subject.place(), width.saturating_sub(16));
        below.push(rule(Row::of(&format!("Comment on {place}"), Ink::Warning), Ink::Warning, width));
        let input = editor.show(width.saturating_sub(MARK_COLUMNS), (height / 4).clamp(1, INPUT_ROWS_MAX));
        cursor = Some(((input.cursor.0 + MARK_COLUMNS).min(width.saturating_sub(1)), below.len() + input.cursor.1));
        for (y, row) in input.rows.iter().enumerate() {
            below.push(Row::of(if y == 0 { "› " } else { "  " }, Ink::Accent.bold()).then(row));
        }
    }

    let mut rows = vec![heading(app, review, width), file_rule(review, width)];
    rows.extend(body(review, height.saturating_sub(ROWS_ABOVE + ROWS_BELOW + below.len())));
    let above = rows.len();
    rows.extend(below);
    rows.push(hints(review, width));

    // On a tiny screen the top gives way.
    let cut = rows.len().saturating_sub(height);
    let rows = rows.into_iter().skip(cut).map(|row| row.clipped(width)).collect();
    Frame { rows, cursor: cursor.map(|(x, y)| (x, (above + y).saturating_sub(cut))), scrolling: 0 }
}

/// What is below may leave less room than the pager has. The cursor stays in view.
fn body(review: &Review, height: usize) -> Vec<Row> {
    let mut rows = if matches!(review.focus, Focus::Keys) {
        KEYS.iter().map(|(key, does)| Row::of(&format!("  {key:<22}"), Ink::Plain).and(does, Ink::Quiet)).collect()
    } else {
        let (mut rows, (x, y)) = review.pager.screen();
        if let Some(row) = rows.get_mut(y) {
            *row = with_cursor(row, x);
        }
        rows.split_off((y + 1).saturating_sub(height).min(rows.len()))
    };
    rows.resize(height, Row::default());
    rows
}

/// The cell in column `x` is blank.
fn with_cursor(drawn: &Row, x: usize) -> Row {
    let drawn = drawn.clone().padded(x + 1);
    let mut used = 0;
    let cell = row::graphemes(drawn.text()).find(|(_, grapheme)| {
        used += row::cells(grapheme);
        used > x
    });
    let Some((at, grapheme)) = cell else { return drawn.clone() };
    drawn.slice(0..at).and("▌", Ink::Accent.bold()).then(&drawn.slice(at + grapheme.len()..drawn.text().len()))
}

fn heading(app: &App, review: &Review, width: usize) -> Row {
    let sheet = review.pager.sheet();
    let title = match (&review.target.label, &sheet.merges_into) {
        (Some(label), Some(base)) => format!("{label} · what a merge into {base} would bring"),
        (Some(label), None) => format!("{label} · what it has changed"),
        (None, Some(base)) => format!("What a merge into {base} would bring"),
        (None, None) => "What this session has changed".into(),
    };
    let mut right = Row::default();
    if app.question().is_some() {
        right = right.and("a question waits", Ink::Warning.bold()).and(" · ", Ink::Faint);
    }
    right =
        right.and(&counted(sheet.files.len(), "file"), Ink::Quiet).and(" ", Ink::Plain).then(&counts(sheet.total()));
    Row::of("  ", Ink::Plain).and(&title, Ink::Plain.bold()).against(&right, width.saturating_sub(1))
}

/// Names the file that the cursor is in, since its heading may be far above.
fn file_rule(review: &Review, width: usize) -> Row {
    let files = &review.pager.sheet().files;
    let Some(index) = review.pager.file() else { return rule(Row::default(), Ink::Faint, width) };
    let place = format!(" · {} of {}", index + 1, files.len());
    let name = shortened(&files[index].name, width.saturating_sub(place.len() + 4));
    rule(Row::of(&name, Ink::Accent.bold()).and(&place, Ink::Quiet), Ink::Faint, width)
}

fn notes(app: &App, review: &Review, width: usize) -> Vec<Row> {
    let (text, ink) = match (&review.focus, app.notice()) {
        (Focus::Reverting(file), _) => {
            let file = &review.pager.sheet().files[*file];
            let name = shortened(&file.name, width / 2);
            let effect = match file.kind {
                Kind::Added(_) => "The session made it, so it is removed.",
                _ => "All that the session did to it is taken back.",
            };
            (format!("Revert {name}? {effect} A copy is kept."), Ink::Warning)
        }
        (_, Some(notice)) => (notice.text.clone(), notice.ink),
        (_, None) => return Vec::new(),
    };
    let margin = Row::of("  ", Ink::Plain);
    let lines = text.lines().flat_map(|line| beside(&margin, &Row::of(line, ink), width));
    [rule(Row::default(), Ink::Faint, width)].into_iter().chain(lines).collect()
}

fn hints(review: &Review, width: usize) -> Row {
    let comments = review.pager.comments().len();
    let send = format!("send {}", counted(comments, "comment"));
    let mut hints = match review.focus {
        Focus::Writing(..) => vec![("enter", "keep"), ("ctrl+j", "new line")],
        Focus::Reverting(_) => vec![("y", "revert"), ("any other key", "keep it")],
        Focus::Keys => vec![("any key", "back to the diff")],
        Focus::Diff => vec![("n p", "hunk"), ("] [", "file"), ("c", "comment"), ("r", "revert"), ("v", "columns")],
    };
    if !matches!(review.focus, Focus::Diff) {
        return hint_row(hints, &[], width);
    }
    hints.splice(0..0, (comments > 0).then_some(("s", send.as_str())));
    hint_row(hints, &[("?", "keys"), ("esc", "back")], width)
}
