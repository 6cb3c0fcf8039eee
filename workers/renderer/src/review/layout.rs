//! The rows of one page of a review. Each begins with a blank cell, in which the cursor is drawn.

use super::comments::{Comment, Line};
use super::sheet::{LISTED_PER_PAGE, Listed, Page, Sheet, Start};
use crate::terminal::row::{self, Row};
use crate::terminal::style::{Fill, Ink};
use crate::text::beside;
use crate::text::diff::{self, Painted, Painter};
use domain::diff::{Entry, Kind, Side};
use domain::text::{one_line, tail};
use proto::tasks::LinesChanged;

/// What a row shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shows {
    Nothing,
    /// This file, in the list.
    Listed(usize),
    /// The comment with this index.
    Comment(usize),
    /// An entry of the page.
    Entry(usize),
    /// An entry in each column.
    Columns {
        old: Option<usize>,
        new: Option<usize>,
    },
}

#[derive(Default)]
pub(super) struct Laid {
    pub(super) rows: Vec<(Row, Shows)>,
    /// For each entry of the page, its line of the file if it is one.
    pub(super) lines: Vec<Option<Line>>,
    /// The row of the first line that is added or removed.
    pub(super) first_change: Option<usize>,
}

pub(super) struct Layout<'a> {
    pub(super) sheet: &'a Sheet,
    pub(super) comments: &'a [Comment],
    pub(super) width: usize,
    pub(super) is_split: bool,
}

pub(crate) fn counts(LinesChanged { added, removed }: LinesChanged) -> Row {
    let ink = |count, ink| if count == 0 { Ink::Faint } else { ink };
    Row::of(&format!("+{added}"), ink(added, Ink::Good)).and(&format!(" -{removed}"), ink(removed, Ink::Bad))
}

/// The end of a path tells most, so that is what is kept.
pub(crate) fn shortened(name: &str, width: usize) -> String {
    if row::width(name) <= width { name.into() } else { format!("…{}", tail(name, width.saturating_sub(1))) }
}

fn indent() -> Row {
    Row::of("  ", Ink::Plain)
}

impl Laid {
    fn add(&mut self, rows: impl IntoIterator<Item = Row>, shows: Shows) {
        self.rows.extend(rows.into_iter().map(|row| (row, shows)));
    }
}

impl Layout<'_> {
    pub(super) fn page(&self, page: Page) -> Laid {
        let mut laid = Laid::default();
        match page {
            Page::Notes => {
                for note in &self.sheet.notes {
                    laid.add(beside(&indent(), &Row::of(note, Ink::Warning), self.width), Shows::Nothing);
                }
            }
            Page::List(first) => {
                for (index, file) in self.sheet.files.iter().enumerate().skip(first as usize).take(LISTED_PER_PAGE) {
                    laid.add([self.listed(file)], Shows::Listed(index));
                }
            }
            // Those whose lines have changed since are shown nowhere else.
            Page::Comments => {
                for (index, Comment { subject, words }) in self.comments.iter().enumerate() {
                    let place =
                        indent().and(&format!("✎ {} ", shortened(&subject.place(), self.width / 2)), Ink::Warning);
                    laid.add([place.and(&one_line(words, 4 * self.width), Ink::Plain)], Shows::Comment(index));
                }
            }
            Page::Text { offset, length, file, start } => {
                self.add_text(&mut laid, &self.sheet.read(offset, length), &self.sheet.files[file as usize], start);
            }
        }
        laid
    }

    fn listed(&self, file: &Listed) -> Row {
        let (mark, ink) = match file.kind {
            Kind::Added(_) => ("A ", Ink::Good),
            Kind::Removed(_) => ("D ", Ink::Bad),
            Kind::Modified | Kind::ModeChanged { .. } => ("M ", Ink::Warning),
        };
        let counts = file.lines.map_or_else(|| Row::of("not shown", Ink::Quiet), counts);
        // On a wide screen the counts stay near the names.
        let width = self.width.min(100);
        let name = shortened(&file.name, width.saturating_sub(counts.width() + 6));
        indent().and(mark, ink).and(&name, Ink::Plain).against(&counts, width)
    }

    fn add_text(&self, laid: &mut Laid, text: &str, file: &Listed, start: Start) {
        let painted = Painter::new(&file.name).paint(Entry::all_in(text));
        laid.lines = painted.iter().map(line_of).collect();
        if start == Start::LaterHunk {
            laid.add([diff::gap()], Shows::Nothing);
        }
        // A file that is new or gone would leave one column empty.
        let is_split = self.is_split && !matches!(file.kind, Kind::Added(_) | Kind::Removed(_));
        let all = if is_split { in_columns(&painted) } else { (0..painted.len()).map(Shows::Entry).collect() };
        for shows in all {
            let entries = match shows {
                Shows::Entry(index) => [Some(index), None],
                Shows::Columns { old, new } => [old, new.filter(|_| new != old)],
                _ => [None, None],
            };
            let is_change = |index: &usize| matches!(painted[*index].entry, Entry::Line(Side::Old | Side::New, _));
            if entries.iter().flatten().any(is_change) {
                laid.first_change.get_or_insert(laid.rows.len());
            }
            match shows {
                Shows::Entry(index) if matches!(painted[index].entry, Entry::File(_)) => {
                    laid.add([Row::default()], Shows::Nothing);
                    laid.add(self.heading(file), shows);
                    self.add_comments(laid, file, None);
                }
                Shows::Entry(index) => laid.add(self.entry(&painted[index]), shows),
                Shows::Columns { old, new } => laid.add(self.columns(&painted, old, new), shows),
                _ => {}
            }
            for index in entries.into_iter().flatten() {
                if let Some(line) = laid.lines[index].clone().filter(|_| !self.comments.is_empty()) {
                    self.add_comments(laid, file, Some(&line));
                }
            }
        }
    }

    fn heading(&self, file: &Listed) -> Vec<Row> {
        let counts = file.lines.map(counts).unwrap_or_default();
        let name = Row::of(&file.name, Ink::Plain.bold()).and("  ", Ink::Plain).then(&counts);
        beside(&indent(), &name, self.width).into_iter().map(|row| row.filled(Fill::Panel, self.width)).collect()
    }

    fn entry(&self, painted: &Painted<'_>) -> Vec<Row> {
        match painted.entry {
            Entry::Kind(_) | Entry::Remark(_) => {
                beside(&Row::default().padded(4), &Row::of(&painted.entry.to_string(), Ink::Quiet), self.width)
            }
            _ => painted.rows(0, self.width),
        }
    }

    fn columns(&self, painted: &[Painted<'_>], old: Option<usize>, new: Option<usize>) -> Vec<Row> {
        let half = self.width / 2;
        let column = |index: Option<usize>, version| {
            index.map(|index| painted[index].rows_in(version, 0, half)).unwrap_or_default()
        };
        let left = column(old, Side::Old);
        let right = column(new, Side::New);
        let at = |rows: &[Row], y: usize| rows.get(y).cloned().unwrap_or_default();
        (0..left.len().max(right.len())).map(|y| at(&left, y).clipped(half).padded(half).then(&at(&right, y))).collect()
    }

    fn add_comments(&self, laid: &mut Laid, file: &Listed, line: Option<&Line>) {
        let gutter = Row::of("        ┃ ", Ink::Warning);
        for (index, Comment { subject, words }) in self.comments.iter().enumerate() {
            if subject.file == file.name && subject.line.as_ref() == line {
                let rows = words.lines().flat_map(|words| beside(&gutter, &Row::of(words, Ink::Warning), self.width));
                laid.add(rows, Shows::Comment(index));
            }
        }
    }
}

fn line_of(painted: &Painted<'_>) -> Option<Line> {
    let Entry::Line(side, text) = painted.entry else { return None };
    Some(Line {
        number: painted.number(side)?,
        is_removed: side == Side::Old,
        text: text.trim_end_matches('\r').into(),
    })
}

/// Puts each removed line beside the line that it became.
fn in_columns(painted: &[Painted<'_>]) -> Vec<Shows> {
    let side_of = |index: usize| match (painted[index].entry, painted[index.saturating_sub(1)].entry) {
        (Entry::Line(side, _), _) | (Entry::NoNewline, Entry::Line(side, _)) => Some(side),
        _ => None,
    };
    let end_of_run =
        |start: usize, side| (start..painted.len()).find(|at| side_of(*at) != Some(side)).unwrap_or(painted.len());
    let mut all = Vec::new();
    let mut next = 0;
    while next < painted.len() {
        if matches!(side_of(next), None | Some(Side::Both)) {
            let both = Shows::Columns { old: Some(next), new: Some(next) };
            all.push(if side_of(next).is_some() { both } else { Shows::Entry(next) });
            next += 1;
            continue;
        }
        let middle = end_of_run(next, Side::Old);
        let end = end_of_run(middle, Side::New);
        let mut removed = (next..middle).peekable();
        let mut added = (middle..end).peekable();
        while removed.peek().is_some() || added.peek().is_some() {
            let has_partner = |index: Option<&usize>| index.is_some_and(|index| painted[*index].partner.is_some());
            let old_has_partner = has_partner(removed.peek());
            let new_has_partner = has_partner(added.peek());
            // A line with a partner waits until that is next in the other column.
            let old = removed.next_if(|_| !old_has_partner || new_has_partner);
            let new = added.next_if(|_| !new_has_partner || old_has_partner);
            all.push(Shows::Columns { old, new });
        }
        next = end;
    }
    all
}
