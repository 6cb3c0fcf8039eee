//! What follows `/spawn`: options as for `skein spawn`, and then the prompt.

use crate::app::Settings;
use crate::app::draft::{Given, split_options};
use domain::Api;
use proto::request::Refusal;

pub(crate) const USAGE: &str = "[--name N] [--no-worktree] [--yes] [--until \"COMMAND\"] [--cost 5] PROMPT";

const SWITCHES: [&str; 5] = ["no-worktree", "auto", "yes", "sandbox", "persist"];
const WITH_VALUE: [&str; 11] =
    ["name", "model", "effort", "agent", "approval", "until", "every", "rounds", "for", "cost", "max-steps"];

/// The prompt is one argument of a command, and Linux takes none of more than 128 KB.
const PROMPT_BYTES_MAX: usize = 100 << 10;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spawn {
    /// As typed, to be given back if the task cannot be made.
    pub(crate) words: String,
    /// Of `skein spawn`, which judges the values.
    pub(crate) arguments: Vec<String>,
}

impl Spawn {
    /// The task starts from `directory`. It has the terminal's model, effort and agent, unless the words name others.
    pub(crate) fn read(words: &str, directory: &str, settings: &Settings) -> Result<Self, Refusal> {
        let (options, prompt) = split_options(words, &WITH_VALUE, &SWITCHES)?;
        if prompt.is_empty() {
            return Err(Refusal::new("say what the task is to do, after any options"));
        }
        Ok(Self { words: words.into(), arguments: arguments(&options, directory, prompt, settings)? })
    }
}

/// The arguments of a command that starts work, with the terminal's terms wherever the options name no others.
pub(in crate::app) fn arguments(
    options: &[Given<'_>],
    directory: &str,
    prompt: &str,
    settings: &Settings,
) -> Result<Vec<String>, Refusal> {
    if prompt.len() > PROMPT_BYTES_MAX {
        return Err(Refusal::new("the prompt can hold 100 KB here; put the text in a file, and name the file"));
    }
    let is_given = |name: &str| options.iter().any(|(given, _)| *given == name);
    let model = settings.model();
    let model_name = model.name();
    let mut inherited = Vec::new();
    if !is_given("model") && !is_given("agent") && model.api != Api::Demo {
        inherited.push(("model", Some(model_name.as_str())));
    }
    if let Some(effort) = model.effort.filter(|_| !is_given("effort") && !is_given("model")) {
        inherited.push(("effort", Some(effort.name())));
    }
    if !is_given("agent") {
        inherited.push(("agent", Some(settings.agent())));
    }
    if !is_given("sandbox") && settings.grant().profile.needs_sandbox {
        inherited.push(("sandbox", None));
    }

    let written = |(name, value): &Given<'_>| match value {
        Some(value) => format!("--{name}={value}"),
        None => format!("--{name}"),
    };
    let mut arguments: Vec<_> = options.iter().map(written).chain(inherited.iter().map(written)).collect();
    arguments.extend(["--", directory, prompt].map(String::from));
    Ok(arguments)
}
