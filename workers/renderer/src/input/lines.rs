//! A text as wrapped rows, each found from a byte near it and without laying out the rest.

use crate::terminal::row;
use std::ops::Range;
use unicode_segmentation::UnicodeSegmentation;

/// A longer line is wrapped in pieces of this size, so that a key costs the same in a pasted megabyte.
pub(super) const PIECE_BYTES: usize = 4 << 10;

/// The line that holds the byte `at`, without its ending.
pub(super) fn line_around(text: &str, at: usize) -> Range<usize> {
    let bytes = text.as_bytes();
    let start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |before| before + 1);
    start..memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |ahead| at + ahead)
}

pub(super) fn grapheme_before(text: &str, at: usize) -> usize {
    at - text[..at].graphemes(true).next_back().map_or(0, str::len)
}

pub(super) fn grapheme_after(text: &str, at: usize) -> usize {
    at + text[at..].graphemes(true).next().map_or(0, str::len)
}

pub(super) struct Lines<'a> {
    pub(super) text: &'a str,
    pub(super) width: usize,
}

impl Lines<'_> {
    /// The row that holds `at`.
    pub(super) fn row(&self, at: usize) -> Range<usize> {
        let line = line_around(self.text, at);
        let edge = |piece: usize| self.text.ceil_char_boundary((line.start + piece * PIECE_BYTES).min(line.end));
        let mut piece = (at - line.start).min(line.len().saturating_sub(1)) / PIECE_BYTES;
        piece -= usize::from(edge(piece) > at);
        let start = edge(piece);
        let end = edge(piece + 1);
        let rows = row::breaks(&self.text[start..end], self.width.max(1));
        let row = rows.into_iter().rfind(|row| start + row.start <= at).unwrap_or_default();
        start + row.start..start + row.end
    }

    pub(super) fn above(&self, row: &Range<usize>) -> Option<Range<usize>> {
        Some(self.row(self.text.floor_char_boundary(row.start.checked_sub(1)?)))
    }

    pub(super) fn below(&self, row: &Range<usize>) -> Option<Range<usize>> {
        (row.end < self.text.len()).then(|| self.row(row.end + usize::from(self.text.as_bytes()[row.end] == b'\n')))
    }
}
