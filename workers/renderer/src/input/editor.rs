//! A text being typed. It is edited by grapheme, and only the rows near the cursor are ever laid out.

use super::folds::{self, Folded, Folds};
use super::lines::{Lines, grapheme_before};
use super::shell_keys::{self, Step};
use super::undo::{State, Undo};
use crate::direction::Direction;
use crate::terminal::row::{self, Row};
use crate::terminal::style::Ink;
use domain::PROMPT_BYTES_MAX;
use keymap::Chord;
use std::iter::successors;
use std::ops::Range;

/// The text would be longer than a prompt may be, so nothing was changed.
#[derive(Debug)]
pub(crate) struct TooLong;

/// Which rows of the text are on screen.
#[derive(Clone, Copy)]
pub(crate) struct Viewport {
    /// Where the first of them begins.
    top: usize,
    width: usize,
}

impl Default for Viewport {
    fn default() -> Self {
        Self { top: 0, width: 78 }
    }
}

/// Which edits are undone together.
#[derive(Clone, Copy, Default, PartialEq)]
enum Grouping {
    /// Small ones that follow one another are, up to a space.
    #[default]
    ByWord,
    /// All from the next one on are.
    FromNext,
    WithLast,
}

#[derive(Default)]
pub(crate) struct Editor {
    state: State,
    undo: Undo,
    grouping: Grouping,
    /// Where the last edit left the cursor, if the next may be undone with it.
    run: Option<usize>,
    /// Counts the changes to the text.
    revision: u64,
    killed: String,
    /// This is as the last frame left it.
    viewport: Viewport,
}

pub(crate) struct Shown {
    pub(crate) rows: Vec<Row>,
    pub(crate) viewport: Viewport,
    /// The column and the row.
    pub(crate) cursor: (usize, usize),
    pub(crate) is_cut: bool,
}

impl Editor {
    pub(crate) fn new(text: String, cursor: usize) -> Self {
        let state = State { cursor: text.floor_char_boundary(cursor), text, folds: Folds::default() };
        Self { state, ..Self::default() }
    }

    /// Folds that do not fit the text are left out.
    pub(crate) fn with_folds(mut self, folds: Folds) -> Self {
        if folds.fit(self.text()) {
            self.state.folds = folds;
            let compact = self.compact();
            self.state.cursor = compact.in_whole(compact.place_of(self.cursor()));
        }
        self
    }

    /// All of it, whatever is folded.
    pub(crate) fn text(&self) -> &str {
        &self.state.text
    }

    pub(crate) fn cursor(&self) -> usize {
        self.state.cursor
    }

    pub(crate) fn folds(&self) -> &Folds {
        &self.state.folds
    }

    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    /// The text with one character for each fold.
    pub(crate) fn compact(&self) -> Folded<'_> {
        self.state.folds.compact(&self.state.text)
    }

    pub(super) fn move_to(&mut self, at: usize) {
        self.state.cursor = at;
    }

    pub(crate) fn replace(&mut self, range: Range<usize>, with: &str) -> Result<(), TooLong> {
        if with.len() > range.len() && self.text().len() - range.len() + with.len() > PROMPT_BYTES_MAX {
            return Err(TooLong);
        }
        self.splice(range, with);
        Ok(())
    }

    /// Has no limit, so it is only for text that the user has written already and must not lose.
    pub(crate) fn splice(&mut self, range: Range<usize>, with: &str) {
        let bytes = range.len() + with.len();
        if bytes > 0 {
            let is_small = bytes <= 4 && with != " " && with != "\n";
            match self.grouping {
                Grouping::ByWord if is_small && self.run == Some(self.cursor()) => {}
                Grouping::ByWord => self.undo.keep(&self.state),
                Grouping::FromNext => {
                    self.undo.keep(&self.state);
                    self.grouping = Grouping::WithLast;
                }
                Grouping::WithLast => {}
            }
            self.revision += 1;
        }
        self.state.cursor = range.start + with.len();
        self.run = (bytes <= 4).then_some(self.cursor());
        self.state.folds.splice(&range, with.len());
        self.state.text.replace_range(range, with);
    }

    pub(crate) fn insert(&mut self, text: &str) -> Result<(), TooLong> {
        self.replace(self.cursor()..self.cursor(), text)
    }

    /// Inserts text that is shown as `label`.
    pub(crate) fn insert_folded(&mut self, text: &str, label: String) -> Result<(), TooLong> {
        let start = self.cursor();
        self.insert(text)?;
        self.state.folds.add(start..self.cursor(), label);
        Ok(())
    }

    /// Inserts text, folded if it is long.
    pub(crate) fn paste(&mut self, text: &str) -> Result<(), TooLong> {
        match folds::label_of_paste(text) {
            Some(label) => self.insert_folded(text, label),
            None => self.insert(text),
        }
    }

    /// It can be undone.
    pub(crate) fn unfold(&mut self) {
        self.undo.keep(&self.state);
        self.run = None;
        self.state.folds = Folds::default();
    }

    /// It can be undone.
    pub(crate) fn set(&mut self, text: &str) {
        self.run = None;
        self.grouping = Grouping::ByWord;
        self.splice(0..self.text().len(), text);
    }

    /// Forgets the text and how to undo it.
    pub(crate) fn clear(&mut self) {
        *self = Self { viewport: Viewport { top: 0, ..self.viewport }, ..Self::default() };
    }

    /// The edits from here on are undone as one, until [`Self::end_group`].
    pub(super) fn group_edits(&mut self) {
        if self.grouping == Grouping::ByWord {
            self.grouping = Grouping::FromNext;
        }
    }

    pub(super) fn end_group(&mut self) {
        self.grouping = Grouping::ByWord;
        self.run = None;
    }

    pub(super) fn undo(&mut self) {
        self.end_group();
        self.revision += 1;
        self.undo.undo(&mut self.state);
    }

    pub(super) fn redo(&mut self) {
        self.end_group();
        self.revision += 1;
        self.undo.redo(&mut self.state);
    }

    pub(crate) fn drawn(&mut self, viewport: Viewport) {
        self.viewport = viewport;
    }

    /// False if there is no row there.
    pub(crate) fn move_by_row(&mut self, direction: Direction) -> bool {
        let shown = self.state.folds.labelled(&self.state.text);
        let text = &*shown.text;
        let cursor = shown.place_of(self.cursor());
        let lines = Lines { text, width: self.viewport.width };
        let row = lines.row(cursor);
        let Some(to) = (if direction.is_backward() { lines.above(&row) } else { lines.below(&row) }) else {
            return false;
        };
        let column = row::width(&text[row.start..cursor]);
        let mut used = 0;
        let past = row::graphemes(&text[to.clone()]).find(|(_, grapheme)| {
            used += row::cells(grapheme);
            used > column
        });
        let mut cursor = past.map_or(to.end, |(at, _)| to.start + at);
        if lines.row(cursor) != to {
            cursor = grapheme_before(text, cursor);
        }
        // The end of a label that wraps is on the row that is being left.
        if let Some(label) = shown.labels().find(|label| direction.is_backward() && label.contains(&cursor)) {
            cursor = label.start;
        }
        self.state.cursor = shown.in_whole(cursor);
        true
    }

    /// The keys of a shell.
    pub(crate) fn press(&mut self, chord: Chord) -> Result<(), TooLong> {
        if let Some(c) = chord.typed() {
            return self.insert(c.encode_utf8(&mut [0; 4]));
        }
        let compact = self.compact();
        match shell_keys::step(&compact.text, compact.place_of(self.cursor()), chord) {
            Some(Step::MoveTo(place)) => self.move_to(compact.in_whole(place)),
            Some(Step::Delete(range)) => self.splice(compact.range_in_whole(range), ""),
            Some(Step::Kill(range)) if !range.is_empty() => {
                let range = compact.range_in_whole(range);
                self.killed = self.text()[range.clone()].to_owned();
                self.splice(range, "");
            }
            Some(Step::PutBack) => self.paste(&self.killed.clone())?,
            Some(Step::Undo) => self.undo(),
            Some(Step::Kill(_)) | None => {}
        }
        Ok(())
    }

    /// The rows around the cursor, scrolled as little as possible from those of the last frame.
    pub(crate) fn show(&self, width: usize, rows_max: usize) -> Shown {
        // One column is for the cursor, or for a space that overhangs.
        let width = width.saturating_sub(1).max(1);
        let shown = self.state.folds.labelled(&self.state.text);
        let text = &*shown.text;
        let cursor = shown.place_of(self.cursor());
        let lines = Lines { text, width };
        let own = lines.row(cursor);
        let before: Vec<_> = successors(lines.above(&own), |row| lines.above(row)).take(rows_max - 1).collect();
        let after: Vec<_> = successors(lines.below(&own), |row| lines.below(row)).take(rows_max - 1).collect();
        let were_shown = before.iter().take_while(|row| row.start >= self.viewport.top).count();
        let y = were_shown.max((rows_max - 1 - after.len()).min(before.len()));
        let ranges: Vec<_> = before[..y].iter().rev().chain([&own]).chain(&after).take(rows_max).collect();
        let top = ranges[0].start;
        Shown {
            rows: ranges.iter().map(|range| row_of(&shown, range)).collect(),
            viewport: Viewport { top, width },
            cursor: (row::width(&text[own.start..cursor]).min(width), y),
            is_cut: top > 0 || ranges[ranges.len() - 1].end < text.len(),
        }
    }
}

/// Labels have an ink of their own, so that typed text cannot pass for one.
fn row_of(shown: &Folded<'_>, range: &Range<usize>) -> Row {
    let mut row = Row::default();
    let mut at = range.start;
    for label in shown.labels().filter(|label| label.start < range.end && range.start < label.end) {
        let start = label.start.max(at);
        if at < start {
            row.push(&shown.text[at..start], Ink::Plain);
        }
        at = label.end.min(range.end);
        row.push(&shown.text[start..at], Ink::Accent);
    }
    row.and(&shown.text[at..range.end], Ink::Plain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn press(editor: &mut Editor, key: &str) {
        if let "up" | "down" = key {
            editor.move_by_row(if key == "up" { Direction::Backward } else { Direction::Forward });
        } else {
            editor.press(key.parse().unwrap()).unwrap();
        }
    }

    #[track_caller]
    fn check(text: &str, keys: &str, wanted: &str) {
        let mut editor = Editor::new(text.into(), usize::MAX);
        editor.drawn(editor.show(9, 4).viewport);
        for key in keys.split(' ') {
            press(&mut editor, key);
        }
        editor.insert("|").unwrap();
        assert_eq!(editor.text(), wanted);
    }

    #[test]
    fn editing_is_by_grapheme() {
        check("a⚠\u{fe0f}e\u{301}", "backspace left", "a|⚠\u{fe0f}");
        check("击击击\nabc", "up", "击|击击\nabc");
    }

    #[test]
    fn the_keys_of_a_shell_work() {
        check("one two.three", "alt+backspace ctrl+w ctrl+a ctrl+y", "two.|one ");
        check("one\nsecond", "ctrl+u ctrl+u x y ctrl+_", "one\n|");
        check("wrapped words here", "up up right down", "wrapped words| here");
    }

    #[test]
    fn a_fold_is_edited_as_one_character() {
        let long = "a line\n".repeat(20);
        for (keys, wanted) in [
            ("left x", format!("one x{long}")),
            ("left left ctrl+e x", format!("one {long}x")),
            ("backspace", "one ".into()),
            ("ctrl+u", String::new()),
            ("backspace ctrl+_ backspace x", "one x".into()),
        ] {
            let mut editor = Editor::new("one ".into(), usize::MAX);
            editor.paste(&long).unwrap();
            for key in keys.split(' ') {
                press(&mut editor, key);
            }
            assert_eq!(editor.text(), wanted, "{keys}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 64, ..Default::default() })]
        #[test]
        fn the_cursor_stays_on_screen(
            text in "[a \n\t击✅\u{202f}\u{301}]{0,30}",
            repeats in prop::sample::select(vec![1, 400]),
            keys in prop::collection::vec(prop::sample::select("up down left right home end delete backspace ctrl+w ctrl+k ctrl+y ctrl+_ alt+b".split(' ').collect::<Vec<_>>()), 0..12),
            width in 1..60usize,
        ) {
            let mut editor = Editor::new(text.repeat(repeats), crate::input::lines::PIECE_BYTES);
            if width % 2 == 0 {
                editor.paste(&text.repeat(100)).unwrap();
            }
            for key in keys {
                press(&mut editor, key);
                let Shown { rows, cursor: (x, y), viewport, .. } = editor.show(width, 3);
                editor.drawn(viewport);
                prop_assert!(y < rows.len() && rows.len() <= 3 && x < width.max(2));
            }
        }
    }
}
