//! The shell commands in a template: ``!`command` ``, and Claude Code's fence that opens with `!`.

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
