//! Vim's text objects: the word, the quotation, the brackets or the paragraph around the cursor.

use super::motion::{Class, Words};
use crate::input::lines::line_around;
use std::ops::Range;

const BRACKETS: [(char, char); 3] = [('(', ')'), ('[', ']'), ('{', '}')];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Extent {
    Inner,
    /// With its delimiters, or the blanks beside it.
    Around,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Object {
    Word(Words),
    Quoted(char),
    Bracketed(char, char),
    /// This one is made of whole lines.
    Paragraph,
}

impl Object {
    pub(super) fn of_key(key: char) -> Option<Self> {
        Some(match key {
            'w' => Self::Word(Words::OfOneClass),
            'W' => Self::Word(Words::BetweenSpaces),
            '"' | '\'' | '`' => Self::Quoted(key),
            '(' | ')' | 'b' => Self::Bracketed('(', ')'),
            '{' | '}' | 'B' => Self::Bracketed('{', '}'),
            '[' | ']' => Self::Bracketed('[', ']'),
            '<' | '>' => Self::Bracketed('<', '>'),
            'p' => Self::Paragraph,
            _ => return None,
        })
    }

    pub(super) fn at(self, text: &str, at: usize, extent: Extent, times: usize) -> Option<Range<usize>> {
        let line = line_around(text, at);
        let in_line = match self {
            Self::Word(words) => word(&text[line.clone()], at - line.start, words, extent, times),
            Self::Quoted(quote) => quoted(&text[line.clone()], at - line.start, quote, extent)?,
            Self::Bracketed(open, close) => return bracketed(text, at, (open, close), extent, times),
            Self::Paragraph => return Some(paragraph(text, at, extent)),
        };
        Some(line.start + in_line.start..line.start + in_line.end)
    }
}

fn word(line: &str, at: usize, words: Words, extent: Extent, times: usize) -> Range<usize> {
    let skip_run = |at| words.skip(line, at, words.class_at(line, at));
    let class = words.class_at(line, at);
    let start = words.skip_back(line, at, class);
    if extent == Extent::Inner {
        return start..(0..times).fold(at, |at, _| skip_run(at));
    }
    let end = (0..times).fold(at, |at, _| skip_run(words.skip(line, at, Class::Blank)));
    if class == Class::Blank { start..end } else { with_blanks(line, start..end) }
}

/// Adds the blanks that follow, or else those before.
fn with_blanks(line: &str, range: Range<usize>) -> Range<usize> {
    let end = line.len() - line[range.end..].trim_start().len();
    match line[..range.start].trim_end().len() {
        start @ 1.. if end == range.end => start..end,
        _ => range.start..end,
    }
}

/// The quotation that the cursor is in, or else the next on its line.
fn quoted(line: &str, at: usize, quote: char, extent: Extent) -> Option<Range<usize>> {
    let quotes = line.match_indices(quote).map(|(at, _)| at).filter(|at| !line[..*at].ends_with('\\'));
    let quotes: Vec<_> = quotes.collect();
    let before = quotes.partition_point(|quote| *quote < at);
    let first = if quotes.get(before) == Some(&at) { before - before % 2 } else { before.saturating_sub(1) };
    let open = *quotes.get(first)?;
    let close = *quotes.get(first + 1)?;
    Some(if extent == Extent::Inner { open + 1..close } else { with_blanks(line, open..close + 1) })
}

fn bracketed(text: &str, at: usize, pair: (char, char), extent: Extent, times: usize) -> Option<Range<usize>> {
    let before = if text[at..].starts_with(pair.0) { at + 1 } else { at };
    let enclosing = (0..times).try_fold(before, |before, _| opening_before(text, before, pair));
    let next = || Some(at + text[at..].find(pair.0)?).filter(|_| times == 1);
    let open = enclosing.or_else(next)?;
    let close = closing_after(text, open + 1, pair)?;
    Some(if extent == Extent::Inner { open + 1..close } else { open..close + 1 })
}

fn opening_before(text: &str, at: usize, (open, close): (char, char)) -> Option<usize> {
    first_unmatched(text[..at].char_indices().rev(), open, close)
}

fn closing_after(text: &str, at: usize, (open, close): (char, char)) -> Option<usize> {
    Some(at + first_unmatched(text[at..].char_indices(), close, open)?)
}

fn first_unmatched(characters: impl Iterator<Item = (usize, char)>, wanted: char, other: char) -> Option<usize> {
    let mut depth = 0usize;
    for (at, c) in characters {
        if c == other {
            depth += 1;
        } else if c == wanted && depth == 0 {
            return Some(at);
        } else if c == wanted {
            depth -= 1;
        }
    }
    None
}

/// The partner of the first bracket at or after the cursor on its line.
pub(super) fn matching_bracket(text: &str, at: usize) -> Option<usize> {
    for (offset, c) in text[at..line_around(text, at).end].char_indices() {
        match BRACKETS.into_iter().find(|(open, close)| c == *open || c == *close) {
            Some(pair) if c == pair.0 => return closing_after(text, at + offset + 1, pair),
            Some(pair) => return opening_before(text, at + offset, pair),
            None => {}
        }
    }
    None
}

fn paragraph(text: &str, at: usize, extent: Extent) -> Range<usize> {
    let own = line_around(text, at);
    let is_gap = own.is_empty();
    let grown_up = |mut start: usize, is_gap: bool| {
        while start > 0 && line_around(text, start - 1).is_empty() == is_gap {
            start = line_around(text, start - 1).start;
        }
        start
    };
    let grown_down = |mut end: usize, is_gap: bool| {
        while end < text.len() && line_around(text, end + 1).is_empty() == is_gap {
            end = line_around(text, end + 1).end;
        }
        end
    };
    let start = grown_up(own.start, is_gap);
    let end = grown_down(own.end, is_gap);
    match extent {
        Extent::Inner => start..end,
        Extent::Around if end < text.len() => start..grown_down(end, !is_gap),
        Extent::Around => grown_up(start, true)..end,
    }
}
