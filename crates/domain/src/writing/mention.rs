//! The files that a prompt names with `@`, and the lines of them.

use crate::text::head;
use std::fmt;

/// A pasted log may have thousands of words that look like one, and each costs a look at the disk.
const CANDIDATES_MAX: usize = 64;

/// No path that a system takes is longer.
const WORD_BYTES_MAX: usize = 1024;

const PUNCTUATION: [char; 7] = ['.', ',', ':', ';', '?', '!', ')'];

/// Both ends are included, and the first line of a file is 1. They are as written, and so may be wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LineRange {
    pub first: u64,
    pub last: u64,
}

impl LineRange {
    /// Reads `10`, `10-20`, `L10-L20`, or a compiler's `10:5`.
    pub fn read(text: &str) -> Option<Self> {
        let number = |text: &str| {
            let digits = text.strip_prefix('L').unwrap_or(text);
            let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
            is_number.then(|| digits.parse().unwrap_or(u64::MAX))
        };
        let (first, last) = match text.split_once(':') {
            Some((line, column)) => number(column).map(|_| (line, line))?,
            None => text.split_once(['-', '–']).unwrap_or((text, text)),
        };
        Some(Self { first: number(first)?, last: number(last)? })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    pub path: String,
    pub lines: Option<LineRange>,
}

impl Mention {
    /// Takes a word as a path, with the lines that it ends in if it does.
    pub fn read(word: &str) -> Self {
        for (at, _) in word.match_indices([':', '#']) {
            if let Some(lines) = LineRange::read(&word[at + 1..]) {
                return Self { path: word[..at].into(), lines: Some(lines) };
            }
        }
        Self::whole(word)
    }

    fn whole(path: &str) -> Self {
        Self { path: path.into(), lines: None }
    }
}

impl fmt::Display for Mention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lines {
            None => write!(f, "{}", self.path),
            Some(LineRange { first, last }) if first == last => write!(f, "{}:{first}", self.path),
            Some(LineRange { first, last }) => write!(f, "{}:{first}-{last}", self.path),
        }
    }
}

/// A word that follows an `@`.
pub enum Named {
    Present(Mention),
    Absent(Mention),
}

/// A path with spaces is in double quotes. Punctuation or lines after a path are not part of it, unless such a file exists.
pub fn find(prompt: &str, exists: impl Fn(&str) -> bool) -> Vec<Named> {
    let prompt = &crate::embedded::own_words(prompt);
    let begins_word = |at: &usize| prompt[..*at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
    let mut found = Vec::new();
    for at in prompt.match_indices('@').map(|(at, _)| at).filter(begins_word).take(CANDIDATES_MAX) {
        let rest = head(&prompt[at + 1..], WORD_BYTES_MAX);
        let word = match rest.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
            Some((path, after)) => {
                let after = first_word(after).trim_end_matches(PUNCTUATION);
                let has_lines = after.strip_prefix([':', '#']).and_then(LineRange::read).is_some();
                format!("{path}{}", if has_lines { after } else { "" })
            }
            None => first_word(rest).into(),
        };
        let bare = word.trim_end_matches(PUNCTUATION);
        let readings = [Mention::whole(bare), Mention::whole(&word), Mention::read(bare)];
        found.push(match readings.into_iter().find(|reading| !reading.path.is_empty() && exists(&reading.path)) {
            Some(mention) => Named::Present(mention),
            None => Named::Absent(Mention::read(bare)),
        });
    }
    found
}

fn first_word(text: &str) -> &str {
    text.split(char::is_whitespace).next().unwrap_or_default()
}
