//! The words after a command's name, and the placeholders that stand for them.

use crate::Contents;
use domain::setup::Syntax;

/// What a placeholder stands for.
pub(super) struct Value<'a> {
    pub(super) text: &'a str,
    /// The same as separate arguments, for a shell command.
    pub(super) words: &'a [String],
}

pub(super) struct Arguments<'a> {
    syntax: Syntax,
    typed: &'a str,
    words: Vec<String>,
    /// The number of the first word.
    first: usize,
    /// In opencode the highest number takes all the words from there on: that number, and those words.
    rest: Option<(usize, String)>,
    /// Claude Code's `arguments` name the words in order. Codex's are typed as `NAME=value`.
    named: Vec<(String, String)>,
    folder: String,
    has_place: bool,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(contents: &Contents, syntax: Syntax, typed: &'a str, folder: &str) -> Self {
        let words = split(typed);
        let numbers = || contents.body.split('$').skip(1).filter_map(|piece| Some(number(piece)?.0));
        // Claude Code once counted from 1, and now counts from 0. A file that has no use for a word 0 is of the first kind.
        let counts_from_zero = numbers().any(|number| number == 0) || contents.body.contains("$ARGUMENTS[");
        let first = usize::from(syntax != Syntax::Claude || !counts_from_zero);
        let highest = numbers().max().filter(|highest| syntax == Syntax::Opencode && *highest > 0);
        let rest = highest.map(|highest| (highest, words.get(highest - 1..).unwrap_or_default().join(" ")));
        let named = match syntax {
            Syntax::Claude => {
                let values = words.iter().cloned().chain(std::iter::repeat(String::new()));
                names(contents).into_iter().zip(values).collect()
            }
            Syntax::Codex => {
                let pairs = words.iter().filter_map(|word| word.split_once('='));
                pairs.map(|(name, value)| (name.into(), value.into())).collect()
            }
            Syntax::Skein | Syntax::Opencode => Vec::new(),
        };
        Self { syntax, typed, words, first, rest, named, folder: folder.into(), has_place: false }
    }

    /// Whether any placeholder has taken the words.
    pub(super) fn has_place(&self) -> bool {
        self.has_place
    }

    /// Adds `template` to `filled`. This is one pass, so that a `$1` in the words stays as it is.
    pub(super) fn fill(&mut self, mut template: &str, filled: &mut String, append: fn(&mut String, Value<'_>)) {
        while let Some((before, after)) = template.split_once('$') {
            template = after;
            *filled += before;
            if self.syntax == Syntax::Claude && before.ends_with('\\') && number(after).is_some() {
                filled.pop();
                filled.push('$');
            } else if let Some(rest) = after.strip_prefix('$').filter(|_| self.syntax == Syntax::Codex) {
                *filled += "$$";
                template = rest;
            } else if let Some(rest) = after.strip_prefix("{CLAUDE_SKILL_DIR}") {
                append(filled, one(&self.folder));
                template = rest;
            } else if let Some((value, rest)) = self.placeholder(after) {
                // A template that repeats long words must not grow without end. What is too long is refused as a prompt.
                if filled.len() <= domain::PROMPT_BYTES_MAX {
                    append(filled, value);
                }
                self.has_place = true;
                template = rest;
            } else {
                filled.push('$');
            }
        }
        *filled += template;
    }

    /// If `text`, which follows a `$`, begins with a placeholder: its value, and the rest of the text.
    fn placeholder<'t>(&self, text: &'t str) -> Option<(Value<'_>, &'t str)> {
        if let Some(rest) = text.strip_prefix("ARGUMENTS") {
            let indexed = rest.strip_prefix('[').and_then(number).filter(|_| self.syntax == Syntax::Claude);
            if let Some((index, after)) = indexed
                && let Some(after) = after.strip_prefix(']')
            {
                return Some((one(self.words.get(index)?), after));
            }
            return Some((Value { text: self.typed, words: &self.words }, rest));
        }
        let digits = if matches!(self.syntax, Syntax::Skein | Syntax::Codex) { text.get(..1)? } else { text };
        if let Some((number, after)) = number(digits) {
            return Some((self.numbered(number)?, &text[digits.len() - after.len()..]));
        }
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        let (_, value) = self.named.iter().find(|(name, _)| end > 0 && *name == text[..end])?;
        Some((one(value), &text[end..]))
    }

    fn numbered(&self, number: usize) -> Option<Value<'_>> {
        let index = number.checked_sub(self.first)?;
        match (&self.rest, self.words.get(index)) {
            (Some((highest, text)), Some(_)) if *highest == number => Some(Value { text, words: &self.words[index..] }),
            (_, Some(word)) => Some(one(word)),
            // Claude Code leaves a number that has no word as it is.
            (_, None) if self.syntax == Syntax::Claude => None,
            (_, None) => Some(Value { text: "", words: &[] }),
        }
    }
}

fn one(word: &String) -> Value<'_> {
    Value { text: word, words: std::slice::from_ref(word) }
}

/// The number that `text` begins with, and the rest.
fn number(text: &str) -> Option<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

fn names(contents: &Contents) -> Vec<String> {
    match contents.field("arguments") {
        serde_json::Value::Array(items) => items.iter().filter_map(|item| item.as_str()).map(Into::into).collect(),
        other => other.as_str().unwrap_or_default().split_whitespace().map(Into::into).collect(),
    }
}

/// Quotes hold words together. One that is inside a word, as in "don't", or is never closed, is only a character.
fn split(typed: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut rest = typed.trim_start();
    while !rest.is_empty() {
        let plain = rest.split(char::is_whitespace).next().unwrap_or_default();
        let start = if plain.starts_with(['"', '\'']) { 0 } else { plain.find('=').map_or(0, |at| at + 1) };
        let quote = rest[start..].chars().next().filter(|c| ['"', '\''].contains(c));
        match quote.and_then(|quote| rest[start + 1..].split_once(quote)) {
            Some((quoted, after)) => {
                let end = after.split(char::is_whitespace).next().unwrap_or_default();
                words.push([&rest[..start], quoted, end].concat());
                rest = &after[end.len()..];
            }
            None => {
                words.push(plain.into());
                rest = &rest[plain.len()..];
            }
        }
        rest = rest.trim_start();
    }
    words
}
