//! One row of styled text.
//!
//! Invariant: text enters a row only through [`Row::push`], which shows control codes as pictures of themselves. All
//! that is drawn is a row, so nothing from a user, a model or a tool can act on the terminal.

use crate::terminal::address::{self, Address, Url};
use crate::terminal::style::{Fill, Ink, Style};
use domain::TextRef;
use std::ops::Range;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

const TAB: &str = "    ";

/// What a click on a row does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Link {
    #[default]
    None,
    /// Opens or closes the row's message, or this part of it.
    Toggle(Option<u32>),
    /// Copies the code block that begins here.
    Code(TextRef, u64),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Row {
    text: String,
    /// Where each style ends.
    runs: Vec<(usize, Style)>,
    /// The pieces that lead somewhere.
    anchors: Vec<(Range<usize>, Address)>,
    /// About where in its source the row begins.
    pub(crate) offset: u64,
    pub(crate) link: Link,
}

/// The cells that a grapheme takes once it is in a row.
pub(crate) fn cells(grapheme: &str) -> usize {
    match grapheme.as_bytes() {
        b"\t" => TAB.len(),
        [_] => 1,
        _ if grapheme.chars().any(|c| domain::text::visible(c) != c) => grapheme.chars().count(),
        _ => grapheme.width(),
    }
}

/// Each grapheme with its offset. Most text is ASCII, which needs no tables.
pub(crate) fn graphemes(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (ascii, other) = if text.is_ascii() { (text, "") } else { ("", text) };
    (0..ascii.len()).map(|at| (at, &ascii[at..=at])).chain(other.grapheme_indices(true))
}

pub(crate) fn width(text: &str) -> usize {
    // Letters, and the lines and marks that frames are made of, are one cell each and never combine.
    if text.chars().all(|c| matches!(c, ' '..='~' | '─'..='╿' | '·' | '•' | '›' | '…')) {
        return text.chars().count();
    }
    graphemes(text).map(|(_, grapheme)| cells(grapheme)).sum()
}

/// Cuts a line into rows, after spaces where it can and between graphemes where it must. Nothing is left out: a row
/// may end with one space more than fits.
pub(crate) fn breaks(line: &str, width: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut start = 0;
    let mut used = 0;
    // The last place where the row may break, and the cells before it.
    let mut word = None;
    let mut has_begun = false;
    for (at, grapheme) in graphemes(line) {
        let cells = cells(grapheme);
        let is_space = grapheme == " ";
        while used + cells > width + usize::from(is_space) && at > start {
            let (end, before) = word.take().unwrap_or((at, used));
            rows.push(start..end);
            start = end;
            used -= before;
        }
        used += cells;
        has_begun |= !is_space;
        // Chinese and Japanese have no spaces, and break anywhere.
        if (is_space && has_begun) || (cells == 2 && used <= width) {
            word = Some((at + grapheme.len(), used));
        }
    }
    rows.push(start..line.len());
    rows
}

impl Row {
    pub(crate) fn of(text: &str, style: impl Into<Style>) -> Self {
        Self::default().and(text, style)
    }

    pub(crate) fn and(mut self, text: &str, style: impl Into<Style>) -> Self {
        self.push(text, style);
        self
    }

    pub(crate) fn push(&mut self, text: &str, style: impl Into<Style>) {
        if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            self.text.push_str(text);
        } else {
            for c in text.chars() {
                if c == '\t' { self.text.push_str(TAB) } else { self.text.push(domain::text::visible(c)) }
            }
        }
        self.end_run(style.into());
    }

    fn end_run(&mut self, style: Style) {
        match self.runs.last_mut() {
            Some((end, last)) if *last == style || *end == self.text.len() => *end = self.text.len(),
            _ => self.runs.push((self.text.len(), style)),
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn width(&self) -> usize {
        width(&self.text)
    }

    fn ranges(&self) -> impl Iterator<Item = (Range<usize>, Style)> {
        self.runs.iter().scan(0, |start, (end, style)| Some((std::mem::replace(start, *end)..*end, *style)))
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = (&str, Style)> {
        self.ranges().map(|(range, style)| (&self.text[range], style))
    }

    fn append(&mut self, other: &Self, within: Range<usize>, restyle: impl Fn(Style) -> Style) {
        for (range, address) in &other.anchors {
            let moved =
                |at: usize| self.text.len() + at.clamp(within.start, within.end.max(within.start)) - within.start;
            let range = moved(range.start)..moved(range.end);
            if !range.is_empty() {
                self.anchors.push((range, address.clone()));
            }
        }
        for (range, style) in other.ranges().filter(|(range, _)| range.start < within.end && within.start < range.end) {
            self.text.push_str(&other.text[range.start.max(within.start)..range.end.min(within.end)]);
            self.end_run(restyle(style));
        }
    }

    pub(crate) fn then(mut self, other: &Self) -> Self {
        self.append(other, 0..other.text.len(), |style| style);
        Self {
            offset: self.offset.max(other.offset),
            link: if other.link == Link::None { self.link } else { other.link },
            ..self
        }
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        let mut row = Self { offset: self.offset + range.start as u64, link: self.link, ..Self::default() };
        row.append(self, range, |style| style);
        row
    }

    pub(crate) fn at(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    pub(crate) fn linked(self, link: Link) -> Self {
        Self { link, ..self }
    }

    /// Has the text from `start` to the end lead to `address`, unless some of it leads somewhere already.
    pub(crate) fn anchor(&mut self, start: usize, address: Option<Address>) {
        if let Some(address) = address {
            self.add_anchor(start..self.text.len(), address);
        }
    }

    fn add_anchor(&mut self, range: Range<usize>, address: Address) {
        let index = self.anchors.partition_point(|(other, _)| other.end <= range.start);
        let is_free = self.anchors.get(index).is_none_or(|(next, _)| range.end <= next.start);
        if is_free && !range.is_empty() {
            self.anchors.insert(index, (range, address));
        }
    }

    /// Each web address that is written out leads to itself.
    pub(crate) fn with_web_links(mut self) -> Self {
        let found: Vec<_> = address::written_in(&self.text).collect();
        for (range, address) in found {
            self.add_anchor(range, address);
        }
        self
    }

    pub(crate) fn has_paths(&self) -> bool {
        self.anchors.iter().any(|(_, address)| matches!(address, Address::Path(_)))
    }

    pub(crate) fn resolve_paths(&mut self, directory: &str) {
        for (_, address) in &mut self.anchors {
            address.resolve(directory);
        }
    }

    /// The pieces that a terminal can open, in order.
    pub(crate) fn urls(&self) -> impl Iterator<Item = (Range<usize>, &Url)> {
        self.anchors.iter().filter_map(|(range, address)| match address {
            Address::Url(url) => Some((range.clone(), url)),
            Address::Path(_) => None,
        })
    }

    pub(crate) fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.and(&" ".repeat(missing), Ink::Plain)
    }

    /// Padded to `width`, on a background.
    pub(crate) fn filled(self, fill: Fill, width: usize) -> Self {
        let mut row = self.padded(width);
        for (_, style) in &mut row.runs {
            if style.fill == Fill::None {
                style.fill = fill;
            }
        }
        row
    }

    pub(crate) fn restyled(mut self, restyle: impl Fn(Style) -> Style) -> Self {
        for (_, style) in &mut self.runs {
            *style = restyle(*style);
        }
        self
    }

    /// At most `width` cells, ending in `…` if something was cut.
    pub(crate) fn clipped(self, width: usize) -> Self {
        if self.text.len() <= width && self.text.is_ascii() || self.width() <= width {
            return self;
        }
        let mut used = 0;
        let too_far = graphemes(&self.text).find(|(_, grapheme)| {
            used += cells(grapheme);
            used >= width
        });
        self.slice(0..too_far.map_or(0, |(at, _)| at)).and(if width > 0 { "…" } else { "" }, Ink::Quiet)
    }

    /// `self` on the left, giving way if need be to `right`.
    pub(crate) fn against(self, right: &Self, width: usize) -> Self {
        let room = width.saturating_sub(right.width());
        if right.text.is_empty() {
            self.clipped(width)
        } else {
            self.clipped(room.saturating_sub(2)).padded(room).then(right)
        }
    }

    pub(crate) fn wrapped(&self, width: usize) -> Vec<Self> {
        let row = |range: Range<usize>| {
            let overhangs = self::width(&self.text[range.clone()]) > width && self.text[range.clone()].ends_with(' ');
            self.slice(range.start..range.end - usize::from(overhangs))
        };
        breaks(&self.text, width.max(1)).into_iter().map(row).collect()
    }

    /// Gives this row with each match of `words` marked.
    pub(crate) fn marked(&self, words: &str) -> Self {
        let mut row = self.slice(0..0);
        let mut done = 0;
        for hit in domain::text::matches(&self.text, words) {
            row.append(self, done..hit.start.max(done), |style| style);
            row.append(self, hit.start.max(done)..hit.end, |style| Style {
                ink: Ink::Plain,
                fill: Fill::Match,
                ..style
            });
            done = hit.end;
        }
        row.append(self, done..self.text.len(), |style| style);
        row
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn rows_break_between_words() {
        let rows = Row::of("one two three 你好世界", Ink::Plain).wrapped(7);
        assert_eq!(rows.iter().map(Row::text).collect::<Vec<_>>(), ["one two", "three ", "你好世", "界"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_text_fits_and_is_inert(text in "[a b\t\r\x1b\u{9b}击✅\u{202f}\u{202e}⚠\u{fe0f}\u{301}]{0,60}", width in 2..20usize) {
            let row = Row::of(&text, Ink::Plain);
            prop_assert_eq!(row.width(), super::width(&text));
            prop_assert!(!row.text().contains(char::is_control));
            let rows = row.wrapped(width);
            prop_assert!(rows.iter().chain([&row.clone().clipped(width)]).all(|row| row.width() <= width));
            prop_assert_eq!(rows.iter().map(Row::text).collect::<String>().replace(' ', ""), row.text().replace(' ', ""));
            let marked = row.marked("A");
            prop_assert_eq!(marked.text(), row.text());
        }
    }
}
