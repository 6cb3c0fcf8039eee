//! Where each of vim's motions leads.

use super::object;
use crate::direction::Direction;
use crate::input::lines::{grapheme_after, grapheme_before, line_around};
use std::ops::Range;
use unicode_segmentation::UnicodeSegmentation;

/// Vim's "word" and "WORD".
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Words {
    OfOneClass,
    BetweenSpaces,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Blank,
    Letter,
    Sign,
}

impl Words {
    /// The class of the grapheme at `at`. The end of the text is blank.
    pub(super) fn class_at(self, text: &str, at: usize) -> Class {
        match text[at..].chars().next() {
            None => Class::Blank,
            Some(c) if c.is_whitespace() => Class::Blank,
            Some(c) if self == Self::BetweenSpaces || c.is_alphanumeric() || c == '_' => Class::Letter,
            Some(_) => Class::Sign,
        }
    }

    /// Where the graphemes of `class` that begin at `at` end.
    pub(super) fn skip(self, text: &str, mut at: usize, class: Class) -> usize {
        while at < text.len() && self.class_at(text, at) == class {
            at = grapheme_after(text, at);
        }
        at
    }

    /// Where the graphemes of `class` that end at `at` begin.
    pub(super) fn skip_back(self, text: &str, mut at: usize, class: Class) -> usize {
        while at > 0 && self.class_at(text, grapheme_before(text, at)) == class {
            at = grapheme_before(text, at);
        }
        at
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Find {
    pub(super) wanted: char,
    pub(super) is_backward: bool,
    pub(super) stops_short: bool,
    /// A repeated `t` passes the character that it stands before.
    pub(super) is_repeated: bool,
}

impl Find {
    pub(super) fn again(self) -> Self {
        Self { is_repeated: true, ..self }
    }

    pub(super) fn opposite(self) -> Self {
        Self { is_backward: !self.is_backward, ..self }
    }

    fn from(self, text: &str, at: usize, times: usize) -> Option<usize> {
        let line = line_around(text, at);
        let passed = usize::from(self.stops_short && self.is_repeated && times == 1);
        let is_wanted = |(_, grapheme): &(usize, &str)| grapheme.starts_with(self.wanted);
        if self.is_backward {
            let before = text[line.start..at].grapheme_indices(true).rev();
            let found = line.start + before.skip(passed).filter(is_wanted).nth(times - 1)?.0;
            return Some(if self.stops_short { grapheme_after(text, found) } else { found });
        }
        let found = at + text[at..line.end].grapheme_indices(true).skip(1 + passed).filter(is_wanted).nth(times - 1)?.0;
        Some(if self.stops_short { grapheme_before(text, found) } else { found })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Motion {
    Left,
    Right,
    Up,
    Down,
    LineStart,
    FirstNonBlank,
    LineEnd,
    NextWord(Words),
    WordStart(Words),
    WordEnd(Words),
    PreviousWordEnd(Words),
    FirstLine,
    LastLine,
    Paragraph(Direction),
    MatchingBracket,
    Find(Find),
    /// These two lead nowhere until they are replaced by the find that they repeat.
    FindAgain,
    FindOpposite,
}

/// How much of the way an operator takes.
#[derive(PartialEq)]
pub(super) enum Reach {
    Exclusive,
    Inclusive,
    Lines,
}

impl Motion {
    pub(super) fn reach(self) -> Reach {
        match self {
            Self::Up | Self::Down | Self::FirstLine | Self::LastLine => Reach::Lines,
            Self::WordEnd(_) | Self::PreviousWordEnd(_) | Self::MatchingBracket => Reach::Inclusive,
            Self::Find(find) if !find.is_backward => Reach::Inclusive,
            _ => Reach::Exclusive,
        }
    }

    /// `None` if the motion fails.
    pub(super) fn from(self, text: &str, at: usize, count: Option<usize>) -> Option<usize> {
        let times = count.unwrap_or(1);
        let line = line_around(text, at);
        let repeated = |step: &dyn Fn(usize) -> usize| (0..times).fold(at, |at, _| step(at));
        Some(match self {
            Self::Left => repeated(&|at| grapheme_before(text, at).max(line.start)),
            Self::Right => repeated(&|at| grapheme_after(text, at).min(line.end)),
            Self::Up if line.start > 0 => same_column(text, at, line_above(text, at, times)),
            Self::Down if line.end < text.len() => same_column(text, at, line_below(text, at, times)),
            Self::Up | Self::Down | Self::FindAgain | Self::FindOpposite => return None,
            Self::LineStart => line.start,
            Self::FirstNonBlank => first_non_blank(text, at),
            Self::LineEnd => line_below(text, at, times - 1).end,
            Self::NextWord(words) => repeated(&|at| next_word(text, at, words)),
            Self::WordStart(words) => repeated(&|at| word_start(text, at, words)),
            Self::WordEnd(words) => repeated(&|at| word_end(text, at, words)),
            Self::PreviousWordEnd(words) => repeated(&|at| previous_word_end(text, at, words)),
            Self::LastLine if count.is_none() => first_non_blank(text, text.len()),
            Self::FirstLine | Self::LastLine => first_non_blank(text, line_below(text, 0, times - 1).start),
            Self::Paragraph(direction) => repeated(&|at| paragraph_edge(text, at, direction)),
            Self::MatchingBracket => object::matching_bracket(text, at)?,
            Self::Find(find) => find.from(text, at, times)?,
        })
    }
}

pub(super) fn first_non_blank(text: &str, at: usize) -> usize {
    let line = line_around(text, at);
    line.end - text[line].trim_start_matches([' ', '\t']).len()
}

/// The line so many below that of `at`, or else the last.
pub(super) fn line_below(text: &str, at: usize, lines: usize) -> Range<usize> {
    let ending = text[at..].match_indices('\n').take(lines).last();
    line_around(text, ending.map_or(at, |(ending, _)| at + ending + 1))
}

fn line_above(text: &str, at: usize, lines: usize) -> Range<usize> {
    let ending = text[..at].rmatch_indices('\n').take(lines).last();
    line_around(text, ending.map_or(at, |(ending, _)| ending))
}

fn same_column(text: &str, at: usize, line: Range<usize>) -> usize {
    let column = text[line_around(text, at).start..at].graphemes(true).count();
    text[line.clone()].grapheme_indices(true).nth(column).map_or(line.end, |(offset, _)| line.start + offset)
}

/// An empty line counts as a word.
fn next_word(text: &str, at: usize, words: Words) -> usize {
    let end = match words.class_at(text, at) {
        Class::Blank => at,
        class => words.skip(text, at, class),
    };
    let next = words.skip(text, end, Class::Blank);
    text[end..next].find("\n\n").map_or(next, |ending| end + ending + 1)
}

fn word_start(text: &str, at: usize, words: Words) -> usize {
    let end = words.skip_back(text, at, Class::Blank);
    match text[end..at].rfind("\n\n") {
        Some(ending) => end + ending + 1,
        None => words.skip_back(text, end, words.class_at(text, grapheme_before(text, end))),
    }
}

fn word_end(text: &str, at: usize, words: Words) -> usize {
    let start = words.skip(text, grapheme_after(text, at), Class::Blank);
    grapheme_before(text, words.skip(text, start, words.class_at(text, start))).max(at)
}

fn previous_word_end(text: &str, at: usize, words: Words) -> usize {
    let start = words.skip_back(text, at, words.class_at(text, at));
    let end = words.skip_back(text, start, Class::Blank);
    text[end..at].rfind("\n\n").map_or(grapheme_before(text, end), |ending| end + ending + 1)
}

/// The empty line before or after the paragraph, or else an end of the text.
fn paragraph_edge(text: &str, at: usize, direction: Direction) -> usize {
    if direction.is_backward() {
        let is_on_empty_line = line_around(text, at).is_empty();
        let before = if is_on_empty_line { text[..at].trim_end_matches('\n') } else { &text[..at] };
        return before.rfind("\n\n").map_or(0, |ending| ending + 1);
    }
    let start = text.len() - text[at..].trim_start_matches('\n').len();
    text[start..].find("\n\n").map_or(text.len(), |ending| start + ending + 1)
}
