//! What a draft means when it is sent.

use domain::setup::{Expanded, Template};
use domain::{LoopOrder, LoopRequest, PromptId, PromptKind, Tool, ToolState};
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

/// What follows `/loop`: an order, or options as for `skein loop` and then the prompt.
pub(super) fn loop_order(words: &str) -> Result<LoopOrder, Refusal> {
    Ok(match words {
        "pause" => LoopOrder::Pause,
        "resume" => LoopOrder::Resume,
        "stop" => LoopOrder::Stop,
        _ => LoopOrder::Start(PromptId(host::new_id("loop")), loop_request(words)?),
    })
}

fn loop_request(mut rest: &str) -> Result<LoopRequest, Refusal> {
    let mut request = LoopRequest::default();
    while let Some(option) = rest.trim_start().strip_prefix("--") {
        let (name, after_name) = option.split_once([' ', '=']).unwrap_or((option, ""));
        let (value, after_value) = split_value(after_name.trim_start());
        rest = after_value;
        match name {
            "until" => request.until = Some(value.into()),
            "every" => request.limits.every_ms = Some(domain::milliseconds(value).map_err(Refusal::new)?),
            "for" => request.limits.time_ms = Some(domain::milliseconds(value).map_err(Refusal::new)?),
            "cost" => request.limits.cost_micros = Some(domain::micros(value).map_err(Refusal::new)?),
            "rounds" => match value.parse() {
                Ok(rounds @ 1..) => request.limits.rounds = Some(rounds),
                _ => return Err(Refusal::new("--rounds needs a number, 1 or more")),
            },
            _ => {
                let options = "--until, --every, --rounds, --for and --cost";
                return Err(Refusal(format!("--{name} is not an option; there are {options}")));
            }
        }
    }
    Ok(LoopRequest { prompt: rest.trim().into(), ..request })
}

/// The first word of `text`, or what is in quotes there, and the rest.
pub(super) fn split_value(text: &str) -> (&str, &str) {
    if let Some(quote @ ('"' | '\'')) = text.chars().next()
        && let Some(split) = text[1..].split_once(quote)
    {
        return split;
    }
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}
