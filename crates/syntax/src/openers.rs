//! Whether a comment or a string begins at some place in a line. `before` and `rest` are the line on either side of it.

use crate::Class;
use crate::languages::{Dialect, Inside, Language};
use std::borrow::Cow;

/// The name of a here-document, or the marks around a raw string, are shorter than this in any real file.
const MARK_BYTES_MAX: usize = 64;

/// Where a slash may also divide, its partner is sought only this far. That keeps a long line from taking quadratic time.
const REGEX_BYTES_MAX: usize = 500;

/// A comment or a string that has begun.
#[derive(Clone)]
pub(crate) struct Open {
    /// On a line by itself, this would begin the same.
    pub(crate) opener: Cow<'static, str>,
    pub(crate) closer: Cow<'static, str>,
    pub(crate) class: Class,
    pub(crate) inside: Inside,
    pub(crate) depth: usize,
}

impl Open {
    fn literal(opener: String, closer: String, inside: Inside) -> Self {
        Self { opener: opener.into(), closer: closer.into(), class: Class::Literal, inside, depth: 1 }
    }
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// One that may span lines, and the length of its opener in `rest`.
pub(crate) fn span(language: &Language, before: &str, rest: &str) -> Option<(Open, usize)> {
    if let Some(raw) = raw_string(language.dialect, before, rest) {
        return Some(raw);
    }
    let span = language.spans.iter().find(|span| rest.starts_with(span.opener))?;
    // Ruby's `=begin` counts only at the start of a line.
    if span.opener.starts_with('=') && !before.is_empty() {
        return None;
    }
    let open = Open {
        opener: span.opener.into(),
        closer: span.closer.into(),
        class: span.class,
        inside: span.inside,
        depth: 1,
    };
    Some((open, span.opener.len()))
}

fn raw_string(dialect: Dialect, before: &str, rest: &str) -> Option<(Open, usize)> {
    let after = rest.strip_prefix('"')?;
    match dialect {
        Dialect::Rust => {
            let prefix = before.trim_end_matches('#');
            let hashes = &before[prefix.len()..];
            let is_raw = prefix.ends_with('r') && hashes.len() < MARK_BYTES_MAX;
            is_raw.then(|| (Open::literal(format!("r{hashes}\""), format!("\"{hashes}"), Inside::Nothing), 1))
        }
        Dialect::Cpp if before.ends_with('R') => {
            let name = &after[..after.find(|c| !is_word(c))?];
            let is_raw = after[name.len()..].starts_with('(') && name.len() < MARK_BYTES_MAX;
            is_raw
                .then(|| (Open::literal(format!("R\"{name}("), format!("){name}\""), Inside::Nothing), name.len() + 2))
        }
        _ => None,
    }
}

/// One that begins on the next line.
pub(crate) fn here_document(dialect: Dialect, before: &str, rest: &str) -> Option<Open> {
    let mark = match dialect {
        Dialect::Shell | Dialect::Ruby => "<<",
        Dialect::Php => "<<<",
        _ => return None,
    };
    let mut after = rest.strip_prefix(mark)?.trim_start_matches(['-', '~']);
    // These are a here-string and a shift.
    if before.ends_with('<') || before.rfind("((") > before.rfind("))") {
        return None;
    }
    if dialect == Dialect::Shell {
        after = after.trim_start();
    }
    let name = after.trim_start_matches(['"', '\'', '\\']).split(|c| !is_word(c)).next()?;
    let may_begin =
        |c: char| c.is_ascii_uppercase() || c == '_' || (dialect != Dialect::Ruby && c.is_ascii_lowercase());
    let is_name = name.starts_with(may_begin) && name.len() < MARK_BYTES_MAX;
    is_name.then(|| Open::literal(format!("{mark}{name}"), name.into(), Inside::HereDocument))
}

/// One that ends on this line, with its length.
pub(crate) fn within_line(language: &Language, before: &str, rest: &str) -> Option<(Class, usize)> {
    if let Some(mark) = language.comments.iter().find(|mark| rest.starts_with(**mark)) {
        // Elsewhere they are more often part of something else, as in `https://` or `$#`.
        let last = before.chars().next_back();
        let is_comment =
            if *mark == "//" { last != Some(':') } else { last.is_none_or(|c| c.is_whitespace() || c == ';') };
        return is_comment.then_some((Class::Comment, rest.len()));
    }
    let first = rest.chars().next()?;
    let is_quote = language.quotes.contains(first) || (first == '\'' && is_character(rest));
    let length = match first {
        _ if is_quote => quoted(rest, first)?,
        '/' if language.dialect == Dialect::JavaScript && expects_value(before) => regex(rest)?,
        _ => return None,
    };
    Some((Class::Literal, length))
}

/// Where a single quote begins no string, as in Rust, it may still begin a character.
fn is_character(rest: &str) -> bool {
    let mut inside = rest.chars().skip(1);
    inside.next() == Some('\\') || inside.next() == Some('\'')
}

fn quoted(rest: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    let end = rest[1..].find(|c| {
        let ends = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends
    })?;
    Some(end + 2)
}

fn expects_value(before: &str) -> bool {
    let before = before.trim_end();
    before.is_empty()
        || before.ends_with(['(', ',', '=', ':', '[', '!', '&', '|', '?', ';'])
        || before.ends_with("return")
}

fn regex(rest: &str) -> Option<usize> {
    let mut is_escaped = false;
    let mut is_in_class = false;
    for (at, byte) in rest.bytes().enumerate().take(REGEX_BYTES_MAX).skip(1) {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'[' => is_in_class = true,
            b']' => is_in_class = false,
            b'/' if !is_in_class => return Some(at + 1),
            _ => {}
        }
    }
    None
}
