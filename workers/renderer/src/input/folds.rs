//! Stretches of a text that are shown as a label and edited as one character: long pastes, and images.
//!
//! Invariant: a fold only hides. The text itself is always whole, so losing a fold loses nothing.

use domain::text::{counted, size};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::ops::Range;

/// A paste with more of either would fill the input's rows.
const PLAIN_LINES_MAX: usize = 10;
const PLAIN_BYTES_MAX: usize = 1000;

/// Every key walks through them all. Further pastes stay unfolded.
const FOLDS_MAX: usize = 100;

/// What a fold is to the keys that move and delete.
const STAND_IN: &str = "\u{fffc}";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Fold {
    range: Range<usize>,
    label: String,
}

/// They are in order, and do not overlap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Folds(Vec<Fold>);

/// The label for a paste, if it is long enough to be folded.
pub(crate) fn label_of_paste(text: &str) -> Option<String> {
    let lines = text.lines().count();
    let is_long = lines > PLAIN_LINES_MAX || text.len() > PLAIN_BYTES_MAX;
    is_long.then(|| format!("[pasted {}, {}]", counted(lines, "line"), size(text.len() as u64)))
}

impl Folds {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where the last fold before `at` ends, or else 0.
    pub(crate) fn end_before(&self, at: usize) -> usize {
        self.0.iter().map(|fold| fold.range.end).rfind(|end| *end <= at).unwrap_or(0)
    }

    /// Folds that were read from a file may be those of another text.
    pub(super) fn fit(&self, text: &str) -> bool {
        self.0.iter().all(|fold| text.get(fold.range.clone()).is_some_and(|hidden| !hidden.is_empty()))
            && self.0.is_sorted_by(|before, after| before.range.end <= after.range.start)
    }

    /// The range must be outside all other folds.
    pub(super) fn add(&mut self, range: Range<usize>, label: String) {
        if self.0.len() < FOLDS_MAX {
            let index = self.0.partition_point(|fold| fold.range.start < range.start);
            self.0.insert(index, Fold { range, label });
        }
    }

    /// Follows an edit that has put `length` bytes in place of `range`. A fold that it reaches into is opened.
    pub(super) fn splice(&mut self, range: &Range<usize>, length: usize) {
        self.0.retain(|fold| fold.range.end <= range.start || range.end <= fold.range.start);
        for fold in self.0.iter_mut().filter(|fold| range.end <= fold.range.start) {
            fold.range = fold.range.start - range.len() + length..fold.range.end - range.len() + length;
        }
    }

    /// The text as it is shown.
    pub(super) fn labelled<'a>(&self, text: &'a str) -> Folded<'a> {
        self.folded(text, |fold| &fold.label)
    }

    /// The text as it is edited.
    pub(super) fn compact<'a>(&self, text: &'a str) -> Folded<'a> {
        self.folded(text, |_| STAND_IN)
    }

    fn folded<'a>(&self, whole: &'a str, stand_in: fn(&Fold) -> &str) -> Folded<'a> {
        if self.is_empty() {
            return Folded { text: whole.into(), spans: Vec::new() };
        }
        let mut text = String::new();
        let mut spans = Vec::new();
        let mut copied = 0;
        for fold in &self.0 {
            text.push_str(&whole[copied..fold.range.start]);
            let start = text.len();
            text.push_str(stand_in(fold));
            spans.push(Span { folded: start..text.len(), whole: fold.range.clone() });
            copied = fold.range.end;
        }
        text.push_str(&whole[copied..]);
        Folded { text: text.into(), spans }
    }
}

/// Where one fold is in both texts.
struct Span {
    folded: Range<usize>,
    whole: Range<usize>,
}

/// A text with something short in the place of each fold.
pub(crate) struct Folded<'a> {
    pub(crate) text: Cow<'a, str>,
    spans: Vec<Span>,
}

impl Folded<'_> {
    /// Where a place in the whole text is in this one.
    pub(super) fn place_of(&self, in_whole: usize) -> usize {
        let before = self.spans.iter().rfind(|span| span.whole.start < in_whole);
        before.map_or(in_whole, |span| span.folded.end + in_whole.saturating_sub(span.whole.end))
    }

    /// Where a place in this text is in the whole one. One inside a label is after its fold.
    pub(super) fn in_whole(&self, place: usize) -> usize {
        let before = self.spans.iter().rfind(|span| span.folded.start < place);
        before.map_or(place, |span| span.whole.end + place.saturating_sub(span.folded.end))
    }

    pub(super) fn range_in_whole(&self, range: Range<usize>) -> Range<usize> {
        self.in_whole(range.start)..self.in_whole(range.end)
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = Range<usize>> {
        self.spans.iter().map(|span| span.folded.clone())
    }
}
