//! The cursor in a review, and the rows around it.

use super::comments::{Comment, Line};
use super::layout::{Laid, Layout, Shows};
use super::sheet::{LISTED_PER_PAGE, Page, Sheet, Start};
use crate::direction::Direction;
use crate::terminal::Size;
use crate::terminal::row::Row;
use serde::{Deserialize, Serialize};

/// From this width on, each of two columns has room for a usual line of code.
const SPLIT_COLUMNS_MIN: usize = 140;

/// A jump leaves this many rows above a change: its file's heading or a gap, and the lines before it.
const ROWS_ABOVE_CHANGE: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
struct Spot {
    page: usize,
    row: usize,
}

/// A place that can be found again in a newer review of the same changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    file: String,
    /// If the file is gone, whichever has this index now takes its place.
    index: usize,
    /// Counted from the file's heading. With `None` the cursor was in the list.
    page: Option<usize>,
    row: usize,
}

/// What the cursor is on.
pub(crate) enum Pointed {
    Nothing,
    /// This file, in the list.
    Listed(usize),
    Comment(usize),
    /// This file, and a line of it unless the cursor is on its heading.
    Text(usize, Option<Line>),
}

pub(crate) struct Pager {
    sheet: Sheet,
    /// Those about this session.
    comments: Vec<Comment>,
    size: Size,
    /// With `None` the width decides.
    wants_split: Option<bool>,
    /// Of two columns, the cursor is in the left.
    prefers_old: bool,
    top: Spot,
    cursor: Spot,
}

impl Pager {
    pub(crate) fn new(sheet: Sheet, comments: Vec<Comment>, size: Size, wants_split: Option<bool>) -> Self {
        let start = Spot::default();
        let mut pager = Self { sheet, comments, size, wants_split, prefers_old: false, top: start, cursor: start };
        pager.go_to_start();
        pager
    }

    pub(crate) fn sheet(&self) -> &Sheet {
        &self.sheet
    }

    pub(crate) fn comments(&self) -> &[Comment] {
        &self.comments
    }

    pub(crate) fn height(&self) -> usize {
        self.size.height
    }

    pub(crate) fn wants_split(&self) -> Option<bool> {
        self.wants_split
    }

    fn is_split(&self) -> bool {
        self.wants_split.unwrap_or(self.size.width >= SPLIT_COLUMNS_MIN)
    }

    fn laid(&self, page: usize) -> Laid {
        let layout =
            Layout { sheet: &self.sheet, comments: &self.comments, width: self.size.width, is_split: self.is_split() };
        layout.page(self.sheet.pages[page])
    }

    /// The row that is `rows` away, or the last one in that direction. If `from` is gone, the nearest before it counts.
    fn moved(&self, from: Spot, rows: isize) -> Spot {
        let length = |page| self.laid(page).rows.len() as isize;
        let mut page = from.page;
        let mut own = length(page);
        let mut row = (from.row as isize).min(own - 1) + rows;
        let mut last = from;
        while row < 0 && page > 0 {
            page -= 1;
            own = length(page);
            row += own;
        }
        row = row.max(0);
        while row >= own {
            if own > 0 {
                last = Spot { page, row: own as usize - 1 };
            }
            if page + 1 == self.sheet.pages.len() {
                return last;
            }
            row -= own;
            page += 1;
            own = length(page);
        }
        Spot { page, row: row as usize }
    }

    /// Scrolls as little as will show the cursor, and leaves no rows empty below the end.
    fn reveal(&mut self) {
        let below_top = self.size.height as isize - 1;
        let lowest = self.moved(self.cursor, -below_top);
        if self.top > self.cursor {
            self.top = self.cursor;
        } else if self.top < lowest {
            self.top = lowest;
        }
        self.top = self.moved(self.moved(self.top, below_top), -below_top);
    }

    pub(crate) fn step(&mut self, rows: isize) {
        self.cursor = self.moved(self.cursor, rows);
        self.reveal();
    }

    /// The cursor keeps its place on the screen.
    pub(crate) fn scroll(&mut self, rows: isize) {
        self.top = self.moved(self.top, rows);
        self.step(rows);
    }

    pub(crate) fn point_at(&mut self, y: usize) {
        self.cursor = self.moved(self.top, y as isize);
    }

    fn jump(&mut self, to: Spot, rows_above: usize) {
        self.cursor = self.moved(to, 0);
        self.top = self.moved(self.cursor, -(rows_above as isize));
        self.reveal();
    }

    pub(crate) fn go_to_start(&mut self) {
        self.jump(Spot::default(), 0);
    }

    pub(crate) fn go_to_end(&mut self) {
        self.jump(Spot { page: self.sheet.pages.len() - 1, row: isize::MAX as usize }, 0);
    }

    /// A heading follows a blank row.
    fn heading_of(&self, file: usize) -> Spot {
        Spot { page: self.sheet.files[file].page, row: 1 }
    }

    pub(crate) fn go_to_file(&mut self, file: usize) {
        self.jump(self.heading_of(file), 0);
    }

    pub(crate) fn go_to_list(&mut self) {
        self.go_to_listed(self.file().unwrap_or(0));
    }

    fn go_to_listed(&mut self, file: usize) {
        self.jump(Spot { page: 1 + file / LISTED_PER_PAGE, row: file % LISTED_PER_PAGE }, self.size.height / 2);
    }

    /// Returns whether there is one.
    pub(crate) fn go_to_next_file(&mut self, direction: Direction) -> bool {
        let mut files = 0..self.sheet.files.len();
        let found = match direction {
            Direction::Forward => files.find(|file| self.heading_of(*file) > self.cursor),
            Direction::Backward => files.rfind(|file| self.heading_of(*file) < self.cursor),
        };
        found.map(|file| self.go_to_file(file)).is_some()
    }

    /// Returns whether there is one.
    pub(crate) fn go_to_next_hunk(&mut self, direction: Direction) -> bool {
        let first_change = |page: usize| match self.sheet.pages[page] {
            Page::Text { start: Start::FirstHunk | Start::LaterHunk, .. } => {
                Some(Spot { page, row: self.laid(page).first_change? })
            }
            _ => None,
        };
        let here = self.cursor;
        let found = match direction {
            Direction::Forward => (here.page..self.sheet.pages.len()).filter_map(first_change).find(|at| *at > here),
            Direction::Backward => (0..=here.page).rev().filter_map(first_change).find(|at| *at < here),
        };
        found.map(|spot| self.jump(spot, ROWS_ABOVE_CHANGE)).is_some()
    }

    /// Makes a change that moves rows about, and keeps the cursor on what it was on.
    fn relay(&mut self, change: impl FnOnce(&mut Self)) {
        let on = self.laid(self.cursor.page).rows.get(self.cursor.row).map(|(_, shows)| self.narrowed(*shows));
        change(self);
        let is_same = |(_, shows): &(Row, Shows)| match (*shows, on) {
            (Shows::Columns { old, new }, Some(Shows::Entry(entry))) => old == Some(entry) || new == Some(entry),
            (shows, on) => Some(shows) == on && shows != Shows::Nothing,
        };
        let row = self.laid(self.cursor.page).rows.iter().position(is_same).unwrap_or(self.cursor.row);
        self.cursor = self.moved(Spot { row, ..self.cursor }, 0);
        self.top = self.moved(self.top, 0);
        self.reveal();
    }

    pub(crate) fn resize(&mut self, size: Size) {
        self.relay(|pager| pager.size = size);
    }

    pub(crate) fn toggle_split(&mut self) {
        self.relay(|pager| pager.wants_split = Some(!pager.is_split()));
    }

    pub(crate) fn set_comments(&mut self, comments: Vec<Comment>) {
        self.relay(|pager| pager.comments = comments);
    }

    pub(crate) fn choose_column(&mut self, direction: Direction) {
        self.prefers_old = direction.is_backward();
    }

    fn is_in_old_column(&self, old: Option<usize>, new: Option<usize>) -> bool {
        new.is_none() || (self.prefers_old && old.is_some())
    }

    /// Of two columns, only the one that the cursor is in.
    fn narrowed(&self, shows: Shows) -> Shows {
        let Shows::Columns { old, new } = shows else { return shows };
        let entry = if self.is_in_old_column(old, new) { old } else { new };
        entry.map_or(Shows::Nothing, Shows::Entry)
    }

    /// The file whose lines the cursor is among, or which it is on in the list.
    pub(crate) fn file(&self) -> Option<usize> {
        match self.sheet.pages[self.cursor.page] {
            Page::Text { file, .. } => Some(file as usize),
            Page::List(first) => Some(first as usize + self.cursor.row),
            Page::Notes | Page::Comments => None,
        }
    }

    pub(crate) fn pointed(&self) -> Pointed {
        let laid = self.laid(self.cursor.page);
        match (laid.rows.get(self.cursor.row).map(|(_, shows)| self.narrowed(*shows)), self.file()) {
            (Some(Shows::Listed(file)), _) => Pointed::Listed(file),
            (Some(Shows::Comment(index)), _) => Pointed::Comment(index),
            (Some(Shows::Entry(entry)), Some(file)) => Pointed::Text(file, laid.lines[entry].clone()),
            _ => Pointed::Nothing,
        }
    }

    pub(crate) fn bookmark(&self) -> Option<Bookmark> {
        let index = self.file()?;
        let file = self.sheet.files.get(index)?;
        let page = self.cursor.page.checked_sub(file.page);
        Some(Bookmark { file: file.name.clone(), index, page, row: self.cursor.row })
    }

    pub(crate) fn go_to_bookmark(&mut self, mark: &Bookmark) {
        let files = &self.sheet.files;
        let Some(last) = files.len().checked_sub(1) else { return };
        let same = files.iter().position(|file| file.name == mark.file);
        let index = same.unwrap_or(mark.index.min(last));
        match (mark.page, same) {
            (None, _) => self.go_to_listed(index),
            (Some(_), None) => self.go_to_file(index),
            (Some(page), Some(_)) => {
                let end = files.get(index + 1).map_or(self.sheet.pages.len(), |next| next.page);
                let page = files[index].page.saturating_add(page).min(end - 1);
                self.jump(Spot { page, row: mark.row }, self.size.height / 2);
            }
        }
    }

    /// The rows on screen, and the column and the row of the cursor among them.
    pub(crate) fn screen(&self) -> (Vec<Row>, (usize, usize)) {
        let mut rows = Vec::new();
        let mut cursor = (0, 0);
        for page in self.top.page..self.sheet.pages.len() {
            let skipped = if page == self.top.page { self.top.row } else { 0 };
            let room = self.size.height - rows.len();
            if room == 0 {
                break;
            }
            for (row, (drawn, shows)) in self.laid(page).rows.into_iter().enumerate().skip(skipped).take(room) {
                if self.cursor == (Spot { page, row }) {
                    let is_right = matches!(shows, Shows::Columns { old, new } if !self.is_in_old_column(old, new));
                    cursor = (if is_right { self.size.width / 2 } else { 0 }, rows.len());
                }
                rows.push(drawn);
            }
        }
        (rows, cursor)
    }
}
