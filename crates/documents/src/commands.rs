//! From `/name words` to a prompt.
//!
//! Invariant: the words are only ever text. None is read as a placeholder, as a command or as a shell's syntax.

mod arguments;
pub(crate) mod built_in;
mod quoting;
mod shell;

use crate::{Contents, Problem};
use arguments::Arguments;
use built_in::Review;
use domain::setup::{Body, Expanded, Syntax, Template};
use domain::{BuiltIn, CommandTerms};
use shell::Piece;
use std::path::PathBuf;

/// Each is a call in the prompt's message, and its output goes into the context.
const SHELL_COMMANDS_MAX: usize = 16;

/// They are stored with the prompt's profile.
const SHELL_BYTES_MAX: usize = 32 << 10;

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("/{name} cannot be read from {}: {problem}", path.display())]
    Unreadable { name: String, path: PathBuf, problem: Problem },
    #[error("/{0} has more than {SHELL_COMMANDS_MAX} shell commands, or over 32 KB of them; put them in a script")]
    TooManyCommands(String),
}

/// The prompt for `/name words`, or `None` if none of `templates` has that name.
pub fn expand(templates: &[Template], typed: &str) -> Result<Option<Expanded>, CommandError> {
    let Some(typed) = typed.strip_prefix('/').map(str::trim_end) else { return Ok(None) };
    let (name, words) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let Some(template) = find(templates, name) else { return Ok(None) };
    let (contents, folder) = match &template.body {
        Body::Text(text) => (Contents { head: serde_json::Value::Null, body: text.clone(), is_garbled: false }, None),
        Body::File(file) => {
            let unreadable = |problem| CommandError::Unreadable { name: name.into(), path: file.path.clone(), problem };
            (Contents::of(file).map_err(unreadable)?, file.path.parent())
        }
    };
    let folder = folder.map(|folder| folder.to_string_lossy()).unwrap_or_default();
    let mut command = template.terms.clone();
    let (mut text, shell) = match Review::of(template, words.trim()) {
        Some(Review { body, branch, focus }) => {
            let branch_if_any = (!branch.is_empty()).then(|| branch.into());
            command.get_or_insert_default().built_in = Some(BuiltIn::Review { branch: branch_if_any });
            let (text, shell) = fill(&Contents { body, ..contents }, template.syntax, branch, &folder);
            (format!("{text}\n\n{focus}").trim_end().into(), shell)
        }
        None => fill(&contents, template.syntax, words.trim(), &folder),
    };
    if shell.len() > SHELL_COMMANDS_MAX || shell.iter().map(String::len).sum::<usize>() > SHELL_BYTES_MAX {
        return Err(CommandError::TooManyCommands(name.into()));
    }
    if template.is_skill {
        text += &format!("\n\n[These are the instructions of a skill. Its other files are in {folder}.]");
    }
    if !shell.is_empty() {
        let plain = || Box::new(CommandTerms { name: template.name.clone(), ..CommandTerms::default() });
        command.get_or_insert_with(plain).shell = shell;
    }
    Ok(Some(Expanded { text, command }))
}

/// As [`expand`], but what names no command is a prompt as it stands.
pub fn expand_or_keep(templates: &[Template], typed: String) -> Result<Expanded, CommandError> {
    Ok(expand(templates, &typed)?.unwrap_or(Expanded::plain(typed)))
}

/// Whether a skill's text wants the output of a command in it.
pub fn has_shell_commands(text: &str) -> bool {
    shell::pieces(text, Syntax::Claude).iter().any(|piece| matches!(piece, Piece::Command(_)))
}

/// Claude Code puts `:` after a folder's name, and opencode `/`. Codex puts `prompts:` before each name.
fn find<'a>(templates: &'a [Template], name: &str) -> Option<&'a Template> {
    let name = name.replace('/', ":");
    let named = |name: &str| templates.iter().find(|template| template.name.replace('/', ":") == name);
    named(&name)
        .or_else(|| named(name.strip_prefix("prompts:")?).filter(|template| template.syntax == Syntax::Codex))
        .or_else(|| named(name.strip_prefix("skill:")?).filter(|template| template.is_skill))
}

/// Gives the prompt, and the shell commands whose output it wants.
fn fill(contents: &Contents, syntax: Syntax, words: &str, folder: &str) -> (String, Vec<String>) {
    let mut arguments = Arguments::new(contents, syntax, words, folder);
    let mut text = String::new();
    let mut commands = Vec::new();
    for piece in shell::pieces(&contents.body, syntax) {
        match piece {
            Piece::Text(prose) => arguments.fill(prose, &mut text, |text, value| *text += value.text),
            Piece::Command(written) => {
                let mut command = String::new();
                arguments.fill(written, &mut command, quoting::append_quoted);
                text += &format!("[the output of `{command}`, below]");
                if !commands.contains(&command) {
                    commands.push(command);
                }
            }
        }
    }
    // Words that the template has no place for go at its end.
    if !arguments.has_place() && !words.is_empty() {
        let label = if syntax == Syntax::Claude { "ARGUMENTS: " } else { "" };
        text.extend(["\n\n", label, words]);
    }
    (text, commands)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn filled(syntax: Syntax, body: &str, words: &str) -> (String, Vec<String>) {
        let contents = Contents { head: json!({ "arguments": ["from", "to"] }), body: body.into(), is_garbled: false };
        fill(&contents, syntax, words, "/s")
    }

    #[test]
    fn placeholders_mean_what_they_mean_in_each_tool() {
        for (syntax, body, words, wanted) in [
            (Syntax::Skein, "$1|$2|$4|$10", "\"a b\" c d", "a b|c||a b0"),
            (Syntax::Skein, "$1|$2", "don't won't", "don't|won't"),
            (Syntax::Skein, "$1 $ARGUMENTS", "$2 x", "$2 $2 x"),
            (Syntax::Opencode, "$1|$2", "\"a b\" c d", "a b|c d"),
            (Syntax::Opencode, "Go.", "now", "Go.\n\nnow"),
            (Syntax::Claude, "$0|$1|$ARGUMENTS[2]|$3", "'a b' c d", "a b|c|d|$3"),
            (Syntax::Claude, "$1|$2|$ARGUMENTS", "\"a b\" c", "a b|c|\"a b\" c"),
            (Syntax::Claude, "$from>$to $toad \\$1 ${CLAUDE_SKILL_DIR}/x", "a b", "a>b $toad $1 /s/x"),
            (Syntax::Claude, "It costs $100.", "now", "It costs $100.\n\nARGUMENTS: now"),
            (Syntax::Codex, "$FILE|$$1|$HOME", "FILE=\"a b\"", "a b|$$1|$HOME"),
            (Syntax::Codex, "$2 !`ls`", "a b", "b !`ls`"),
        ] {
            assert_eq!(filled(syntax, body, words), (wanted.into(), Vec::new()), "{body}");
        }
    }

    #[test]
    fn only_the_template_has_commands_and_words_stay_words_in_them() {
        for (body, words, wanted) in [
            ("!`git log $ARGUMENTS`", "-5 \"a b\" ;rm", &["git log -5 'a b' ';rm'"][..]),
            ("!`echo \"$1\" '$2'`", "$(x) it's", &["echo \"\\$(x)\" 'it'\\''s'"]),
            ("```!\nls\npwd\n```\n- !`ls`", "", &["ls\npwd", "ls"]),
            ("$ARGUMENTS, `#REF!` and `x`", "!`id`", &[]),
        ] {
            assert_eq!(filled(Syntax::Claude, body, words).1, wanted, "{body}");
        }
    }
}
