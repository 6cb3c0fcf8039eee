//! Tells code from its comments and strings, a line at a time. This reads marks and not grammars: syntect would add over
//! 4 MB to a tree of 13, and cannot begin in mid-file.
//!
//! Invariant: all that one line leaves to the next is a comment or a string that is still open. [`Lexer::opener`] gives
//! that as a few characters, from which [`Lexer::inside`] goes on. So a hunk can be coloured without its file.

mod languages;
mod openers;
#[cfg(test)]
mod tests;

use languages::{Dialect, Inside, Language};
use openers::Open;

/// Comments that are nested deeper count as this deep, so that an opener stays short.
const DEPTH_MAX: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Code,
    Comment,
    Literal,
}

#[derive(Clone, Default)]
pub struct Lexer {
    language: Option<&'static Language>,
    open: Option<Open>,
}

impl Lexer {
    /// `name` is a file's name, or what follows a code fence.
    pub fn new(name: &str) -> Self {
        Self { language: languages::named(name), open: None }
    }

    /// A lexer of the same language, at a place for which [`Self::opener`] gave this.
    pub fn inside(&self, opener: &str) -> Self {
        let mut lexer = Self { language: self.language, open: None };
        lexer.skip(opener);
        lexer
    }

    /// What began the comment or string that is open. It has no spaces, and is empty if nothing is open.
    pub fn opener(&self) -> String {
        self.open.as_ref().map(|open| open.opener.repeat(open.depth)).unwrap_or_default()
    }

    pub fn knows_language(&self) -> bool {
        self.language.is_some()
    }

    pub fn is_keyword(&self, word: &str) -> bool {
        self.language.is_some_and(|language| language.keywords.split(' ').any(|keyword| keyword == word))
    }

    pub fn skip(&mut self, line: &str) {
        self.read(line, |_, _| {});
    }

    /// Gives all of `line` to `take`, piece by piece. A piece may be empty.
    pub fn read(&mut self, line: &str, mut take: impl FnMut(&str, Class)) {
        let Some(language) = self.language else { return take(line, Class::Code) };
        let mut at = self.go_on(line, &mut take);
        let mut code_start = at;
        let mut here_document = None;
        while let Some(skipped) = line.as_bytes()[at..].iter().position(may_begin_something) {
            at += skipped;
            let (before, rest) = line.split_at(at);
            if let Some((open, length)) = openers::span(language, before, rest) {
                take(&line[code_start..at], Class::Code);
                take(&rest[..length], open.class);
                self.open = Some(open);
                at += length + self.go_on(&rest[length..], &mut take);
                code_start = at;
            } else if let Some((class, length)) = openers::within_line(language, before, rest) {
                take(&line[code_start..at], Class::Code);
                take(&rest[..length], class);
                at += length;
                code_start = at;
            } else {
                here_document = here_document.or_else(|| openers::here_document(language.dialect, before, rest));
                let is_escape =
                    language.dialect == Dialect::Shell && matches!(rest.as_bytes(), [b'\\', b' '..=b'~', ..]);
                at += 1 + usize::from(is_escape);
            }
        }
        take(&line[code_start..], Class::Code);
        if self.open.is_none() {
            self.open = here_document;
        }
    }

    /// Takes as much of `text` as belongs to what is open, and gives its length.
    fn go_on(&mut self, text: &str, take: &mut impl FnMut(&str, Class)) -> usize {
        let Some(open) = &mut self.open else { return 0 };
        let end = find_end(open, text);
        let length = end.unwrap_or(text.len());
        take(&text[..length], open.class);
        if end.is_some() {
            self.open = None;
        }
        length
    }
}

/// Every opener of every language begins with one of these.
fn may_begin_something(byte: &u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`' | b'/' | b'#' | b'-' | b'<' | b'{' | b'[' | b'=' | b'@' | b'\\')
}

/// Where in `text` the span has ended, if it does.
fn find_end(open: &mut Open, text: &str) -> Option<usize> {
    if open.inside == Inside::HereDocument {
        return (text.trim().trim_end_matches([';', ',', ')']) == open.closer).then_some(text.len());
    }
    let closer = open.closer.as_bytes();
    let opener = open.opener.as_bytes();
    let mut at = 0;
    while let Some(rest @ [first, ..]) = text.as_bytes().get(at..) {
        if *first == closer[0] && rest.starts_with(closer) {
            at += closer.len();
            open.depth -= 1;
            if open.depth == 0 {
                return Some(at);
            }
        } else if open.inside == Inside::Nesting && rest.starts_with(opener) {
            at += opener.len();
            open.depth = DEPTH_MAX.min(open.depth + 1);
        } else {
            at += 1 + usize::from(open.inside == Inside::Backslashes && *first == b'\\');
        }
    }
    None
}
