//! The shell commands in a template: ``!`command` ``, and Claude Code's fence that opens with `!`.

use super::arguments::Value;
use domain::setup::Syntax;

pub(super) enum Piece<'a> {
    Text(&'a str),
    Command(&'a str),
}

pub(super) fn pieces(template: &str, syntax: Syntax) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut taken = 0;
    for (at, _) in template.match_indices('!').filter(|_| syntax != Syntax::Codex) {
        let Some(before) = template.get(taken..at) else { continue };
        let after = &template[at + 1..];
        // Elsewhere the mark may end a piece of code, as in `#REF!`.
        let begins_word = template[..at].chars().next_back().is_none_or(char::is_whitespace);
        let found = match (before.strip_suffix("```"), after.strip_prefix('`')) {
            (Some(text), _) if syntax != Syntax::Opencode => after.split_once("```").map(|split| (text, split)),
            (_, Some(rest)) if begins_word || syntax == Syntax::Opencode => {
                rest.split_once('`').map(|split| (before, split))
            }
            _ => None,
        };
        if let Some((text, (command, rest))) = found.filter(|(_, (command, _))| !command.trim().is_empty()) {
            pieces.extend([Piece::Text(text), Piece::Command(command.trim())]);
            taken = template.len() - rest.len();
        }
    }
    pieces.push(Piece::Text(&template[taken..]));
    pieces
}

/// Adds a value to the start of a command, so that the shell takes it for text.
pub(super) fn append_quoted(command: &mut String, value: Value<'_>) {
    let in_single_quotes = |text: &str| text.replace('\'', r"'\''");
    match open_quote(command) {
        Some('\'') => *command += &in_single_quotes(value.text),
        Some(_) => {
            for c in value.text.chars() {
                if "\\\"$`".contains(c) {
                    command.push('\\');
                }
                command.push(c);
            }
        }
        None => {
            let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_-./:,+@=%".contains(c));
            let quoted =
                |word: &String| if is_plain(word) { word.clone() } else { format!("'{}'", in_single_quotes(word)) };
            *command += &value.words.iter().map(quoted).collect::<Vec<_>>().join(" ");
        }
    }
}

/// The quote that is open at the end of `command`. A `$(` begins anew, even between double quotes.
fn open_quote(command: &str) -> Option<char> {
    let mut open = Vec::new();
    let mut chars = command.chars().peekable();
    while let Some(c) = chars.next() {
        match (open.last(), c) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => _ = open.pop(),
            (Some('\''), _) => {}
            (_, '\\') => _ = chars.next(),
            (_, '$') => open.extend(chars.next_if_eq(&'(')),
            (None | Some('('), '"' | '\'' | '(') => open.push(c),
            _ => {}
        }
    }
    open.pop().filter(|quote| *quote != '(')
}
