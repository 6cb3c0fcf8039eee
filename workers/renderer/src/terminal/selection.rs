//! Cells of the screen that the mouse has been dragged over, and the text in them.

use super::row::{Row, cells, graphemes};
use super::style::{Fill, Style};
use std::ops::Range;
use termina::event::{MouseButton, MouseEvent, MouseEventKind};

/// What stands before a prompt, output or reasoning, and is no part of its text.
const GUTTERS: [&str; 3] = ["┃ ", "  │ ", "  ┊ "];

/// Begins a row of code that goes on from the row before.
const CONTINUED: char = '↳';

/// They are ordered as they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cell {
    row: usize,
    column: usize,
}

/// What the mouse's left button does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Button {
    Down(Cell),
    Dragged(Cell),
    Up,
}

impl Button {
    pub(super) fn of(event: MouseEvent) -> Option<Self> {
        let cell = Cell { row: event.row.into(), column: event.column.into() };
        match event.kind {
            MouseEventKind::Down(MouseButton::Left) => Some(Self::Down(cell)),
            MouseEventKind::Drag(MouseButton::Left) => Some(Self::Dragged(cell)),
            MouseEventKind::Up(MouseButton::Left) => Some(Self::Up),
            _ => None,
        }
    }
}

/// Both of its ends are in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Selection {
    from: Cell,
    to: Cell,
}

impl Selection {
    pub(crate) fn at(cell: Cell) -> Self {
        Self { from: cell, to: cell }
    }

    pub(crate) fn extend_to(&mut self, cell: Cell) {
        self.to = cell;
    }

    pub(crate) fn is_drag(self) -> bool {
        self.from != self.to
    }

    pub(crate) fn first_row(self) -> usize {
        self.from.min(self.to).row
    }

    /// Where the button went down.
    pub(crate) fn origin(self) -> Cell {
        self.from
    }

    /// The row on which the button went down, and the row that the mouse is on.
    pub(crate) fn end_rows(self) -> (usize, usize) {
        (self.from.row, self.to.row)
    }

    /// The same drag in a longer list of rows, of which `shown` are on screen and `added` have been put before the rest.
    pub(crate) fn scrolled(self, added: usize, shown: Range<usize>) -> Self {
        let from = Cell { row: self.from.row + added, ..self.from };
        let to = if self.to.row < shown.len() {
            Cell { row: shown.start + self.to.row, ..self.to }
        } else {
            Cell { row: shown.end - 1, column: usize::MAX }
        };
        Self { from, to }
    }

    /// The bytes of the row `y` that are selected, without its gutter and its padding.
    fn within(self, y: usize, text: &str) -> Option<Range<usize>> {
        let first = self.from.min(self.to);
        let last = self.from.max(self.to);
        if y < first.row || y > last.row {
            return None;
        }
        let start = if y == first.row { grapheme_at(text, first.column).start } else { 0 };
        let end = if y == last.row { grapheme_at(text, last.column).end } else { text.len() };
        let end = end.min(text.trim_end().len());
        Some(start.max(gutter_bytes(text)).min(end)..end)
    }

    pub(crate) fn marked(self, rows: &[Row]) -> Vec<Row> {
        let mark = |(y, row): (usize, &Row)| {
            let Some(range) = self.within(y, row.text()) else { return row.clone() };
            let selected = row.slice(range.clone()).restyled(|style| Style { fill: Fill::Selected, ..style });
            row.slice(0..range.start).then(&selected).then(&row.slice(range.end..row.text().len()))
        };
        rows.iter().enumerate().map(mark).collect()
    }

    /// The indentation that all the rows share is left out, and a line of code that was wrapped is whole again.
    pub(crate) fn text(self, rows: &[Row]) -> String {
        let selected = rows.iter().enumerate().filter_map(|(y, row)| Some((row.text(), self.within(y, row.text())?)));
        let selected: Vec<_> = selected.collect();
        let continuation = |row: &str| Some(row.len() - row.trim_start().strip_prefix(CONTINUED)?.len());
        let indentation = |row: &str| row[gutter_bytes(row)..].bytes().take_while(|byte| *byte == b' ').count();
        let lines = selected.iter().filter(|(row, range)| !range.is_empty() && continuation(row).is_none());
        let margin = lines.map(|(row, _)| indentation(row)).min().unwrap_or(0);

        let mut text = String::new();
        let mut was_padded = false;
        for (row, range) in selected {
            let start = continuation(row).unwrap_or(gutter_bytes(row) + margin);
            match continuation(row) {
                // Code is broken after a space, unless one word has filled the row.
                Some(_) if was_padded => text.push(' '),
                Some(_) => {}
                None => text.push('\n'),
            }
            text += &row[start.clamp(range.start, range.end)..range.end];
            was_padded = row.ends_with("  ");
        }
        text.trim_matches('\n').into()
    }
}

fn gutter_bytes(text: &str) -> usize {
    GUTTERS.iter().find(|gutter| text.starts_with(**gutter)).map_or(0, |gutter| gutter.len())
}

/// The bytes of what covers a column. Past the end of the text there are none.
fn grapheme_at(text: &str, column: usize) -> Range<usize> {
    let mut used = 0;
    for (at, grapheme) in graphemes(text) {
        used += cells(grapheme);
        if used > column {
            return at..at + grapheme.len();
        }
    }
    text.len()..text.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terminal::style::Ink;
    use proptest::prelude::*;

    fn selection([row, column]: [usize; 2], to: [usize; 2]) -> Selection {
        Selection { from: Cell { row, column }, to: Cell { row: to[0], column: to[1] } }
    }

    #[test]
    fn the_text_has_no_gutter_margin_or_padding() {
        let text = |rows: &[&str], from, to| {
            selection(from, to).text(&rows.iter().map(|row| Row::of(row, Ink::Plain)).collect::<Vec<_>>())
        };
        assert_eq!(text(&["  │ one", "  │   two"], [1, 40], [0, 0]), "one\n  two");
        assert_eq!(text(&["   if a:    ", "       b(c,  ", "  ↳d)   "], [0, 0], [2, 9]), "if a:\n    b(c, d)");
        assert_eq!(text(&["  a击b c"], [0, 4], [0, 5]), "击b");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_drag_leaves_the_text_as_it_is(
            rows in prop::collection::vec("(┃ |  │ |  ↳)?[a 击\u{301}\u{3000}]{0,8}", 0..4),
            from in [0..5usize, 0..14],
            to in [0..5usize, 0..14],
        ) {
            let rows: Vec<_> = rows.iter().map(|row| Row::of(row, Ink::Plain)).collect();
            let marked = selection(from, to).marked(&rows);
            prop_assert!(marked.iter().map(Row::text).eq(rows.iter().map(Row::text)));
            prop_assert_eq!(selection(from, to).text(&rows), selection(to, from).text(&rows));
        }
    }
}
