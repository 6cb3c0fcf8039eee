//! What a draft means when it is sent.

use domain::setup::{Expanded, Template};
use domain::{PromptKind, Tool, ToolState};
use keymap::Command;
use proto::client::Verdict;
use proto::request::Refusal;

/// No name that anyone types is longer.
pub(crate) const NAME_BYTES_MAX: usize = 200;

pub(super) enum Meaning {
    Nothing,
    Prompt(PromptKind, String),
    /// The prompt that one of the user's own commands stands for.
    Expanded(Expanded),
    /// Why such a command cannot be used.
    Unusable(String),
    Command(Command),
    CommandWith(Command, String),
    UnknownCommand(String),
}

/// The name in `/name`. A path such as `/usr/bin` is not one.
pub(super) fn slash_command(text: &str) -> Option<&str> {
    let name = text.strip_prefix('/')?;
    let is_name = name.len() < NAME_BYTES_MAX && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c));
    is_name.then_some(name)
}

/// An ordinary prompt is of the kind `manner`. The file of one of the user's own commands is read here.
pub(super) fn meaning(draft: &str, templates: &[Template], manner: PromptKind) -> Meaning {
    let text = draft.trim_end();
    match documents::expand(templates, text) {
        Ok(Some(prompt)) => return Meaning::Expanded(prompt),
        Ok(None) => {}
        Err(error) => return Meaning::Unusable(error.to_string()),
    }
    // The words of these are prose, of any length and on any number of lines.
    if let Some((first, words)) = text.split_once(char::is_whitespace)
        && let Some(command @ (Command::Aside | Command::CarryOut | Command::CarryOutAsTask)) =
            slash_command(first).and_then(Command::named)
    {
        return Meaning::CommandWith(command, words.trim().into());
    }
    if let Some(name) = slash_command(text) {
        return Command::named(name).map_or_else(|| Meaning::UnknownCommand(name.into()), Meaning::Command);
    }
    if (text.len() < NAME_BYTES_MAX || text.starts_with("/loop ") || text.starts_with("/spawn "))
        && let Some((first, words)) = text.split_once(' ')
        && let Some(command) = slash_command(first).and_then(Command::named)
        && command != Command::Compact
    {
        return Meaning::CommandWith(command, words.trim().into());
    }
    let marked = |kind: PromptKind| Some((kind, draft.strip_prefix(kind.mark())?));
    let (kind, text) = marked(PromptKind::Shell).or(marked(PromptKind::Compact)).unwrap_or((manner, draft));
    if text.trim().is_empty() { Meaning::Nothing } else { Meaning::Prompt(kind, text.into()) }
}

/// What a draft means as the answer to a call that waits, if it is one.
pub(super) fn verdict(draft: &str, asking: &Tool) -> Option<Verdict> {
    let text = draft.trim_end();
    let can_save = matches!(&asking.state, ToolState::Asking { always, .. } if !always.is_empty());
    match &*text.to_lowercase() {
        "" => None,
        _ if asking.wants_words() => (!text.starts_with(['/', '!'])).then(|| Verdict::Words(text.into())),
        "y" | "yes" => Some(Verdict::Allow),
        "a" | "always" if can_save => Some(Verdict::Always),
        "n" | "no" => Some(Verdict::Deny),
        lower if ["n ", "n,", "no,"].iter().any(|start| lower.starts_with(start)) => {
            let reason = &text.trim_start_matches(char::is_alphabetic)[1..];
            Some(Verdict::Words(reason.trim().into()))
        }
        _ => None,
    }
}

/// An option's name, and its value if it takes one.
pub(super) type Given<'a> = (&'a str, Option<&'a str>);

/// The options at the start of a command's words, and the rest.
pub(super) fn split_options<'a>(
    words: &'a str,
    with_value: &[&str],
    switches: &[&str],
) -> Result<(Vec<Given<'a>>, &'a str), Refusal> {
    let mut options = Vec::new();
    let mut rest = words.trim_start();
    loop {
        let (flag, after_flag) = rest.split_once(|c: char| c.is_whitespace() || c == '=').unwrap_or((rest, ""));
        let name = match (flag, flag.strip_prefix("--")) {
            ("-y", _) => "yes",
            ("-m", _) => "model",
            (_, Some("")) => return Ok((options, after_flag.trim())),
            (_, Some(name)) => name,
            (_, None) => return Ok((options, rest.trim())),
        };
        if switches.contains(&name) && rest[flag.len()..].starts_with('=') {
            return Err(Refusal(format!("--{name} takes no value")));
        } else if switches.contains(&name) {
            options.push((name, None));
            rest = after_flag.trim_start();
        } else if with_value.contains(&name) {
            let (value, after_value) = split_value(after_flag.trim_start());
            options.push((name, Some(value)));
            rest = after_value.trim_start();
        } else {
            let known = [with_value, switches].concat().join(", --");
            return Err(Refusal(format!("--{name} is not an option; there are --{known}")));
        }
    }
}

/// The first word of `text`, or what is in quotes there, and the rest.
fn split_value(text: &str) -> (&str, &str) {
    if let Some(quote @ ('"' | '\'')) = text.chars().next()
        && let Some(split) = text[1..].split_once(quote)
    {
        return split;
    }
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}
