//! Colours for code: comments, strings, numbers, keywords, calls and types.

use crate::terminal::row::Row;
use crate::terminal::style::Ink;
use syntax::{Class, Lexer};

const CONSTANTS: [&str; 9] = ["true", "false", "null", "nil", "None", "True", "False", "NULL", "undefined"];

#[derive(Clone)]
pub(super) struct Highlighter {
    lexer: Lexer,
    is_diff: bool,
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Highlighter {
    pub(super) fn new(name: &str) -> Self {
        Self { lexer: Lexer::new(name), is_diff: matches!(name, "diff" | "patch") }
    }

    /// Goes on at another place in the file, which is inside what `opener` began.
    pub(super) fn jump(&mut self, opener: &str) {
        self.lexer = self.lexer.inside(opener);
    }

    pub(super) fn skip(&mut self, line: &str) {
        self.lexer.skip(line);
    }

    pub(super) fn line(&mut self, line: &str) -> Row {
        if !self.lexer.knows_language() {
            let ink = match line.as_bytes() {
                [b'+', ..] if self.is_diff => Ink::Good,
                [b'-', ..] if self.is_diff => Ink::Bad,
                _ => Ink::Plain,
            };
            return Row::of(line, ink);
        }
        let mut row = Row::default();
        let language = self.lexer.inside("");
        self.lexer.read(line, |text, class| match class {
            _ if text.is_empty() => {}
            Class::Code => push_code(&mut row, text, &language),
            Class::Comment => row.push(text, Ink::Quiet),
            Class::Literal => row.push(text, Ink::Literal),
        });
        row
    }
}

fn push_code(row: &mut Row, mut code: &str, language: &Lexer) {
    while let Some(first) = code.chars().next() {
        let (word, after) = code.split_at(code.find(|c| is_word(c) != is_word(first)).unwrap_or(code.len()));
        let ink = match first {
            _ if !is_word(first) => Ink::Plain,
            _ if first.is_ascii_digit() || CONSTANTS.contains(&word) => Ink::Number,
            _ if !row.text().ends_with('.') && language.is_keyword(word) => Ink::Keyword,
            _ if after.starts_with('(') || after.starts_with("!(") => Ink::Function,
            'A'..='Z' if word.contains(char::is_lowercase) => Ink::Type,
            _ => Ink::Plain,
        };
        row.push(word, ink);
        code = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_coloured_across_lines() {
        let mut rust = Highlighter::new("src/main.rs");
        let mut inks = |line| {
            let row = rust.line(line);
            let coloured = row.runs().filter(|(_, style)| style.ink != Ink::Plain);
            coloured.map(|(text, style)| format!("{:?}:{text}", style.ink)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            inks(r#"let a: &'a Foo = go("x\"y", 1); /* open"#),
            r#"Keyword:let Type:Foo Function:go Literal:"x\"y" Number:1 Quiet:/* open"#
        );
        assert_eq!(inks("let */ fn // end"), "Quiet:let */ Keyword:fn Quiet:// end");
    }
}
