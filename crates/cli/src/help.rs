//! The examples in `--help`, shell completions and man pages.

use crate::args::Cli;
use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use std::io::Write;
use std::path::PathBuf;

/// Each is shown in the help of the command that it begins with, and of the commands above that one.
const EXAMPLES: &[&str] = &[
    "skein start",
    "skein start --continue",
    "skein start ~/src/app --model ollama/qwen3-coder",
    "skein run --yes 'fix the failing test'",
    "skein run --continue --json 'now add a test for it'",
    "skein loop --yes --until 'cargo test' --for 8h 'make the tests pass'",
    "skein loop --every 10m --rounds 6 'read the log and report new errors'",
    "skein loops --json",
    "skein loops pause ID",
    "skein loops resume ID",
    "skein loops stop ID",
    "skein undo --dry-run",
    "skein undo --session ID",
    "skein redo",
    "skein diff",
    "skein permissions",
    "skein permissions --revoke 2",
    "skein mcp list",
    "skein mcp add everything npx -y @modelcontextprotocol/server-everything",
    "skein mcp add docs https://example.com/mcp",
    "skein mcp remove docs",
    "skein serve",
    "skein serve --port 8080 --cors http://localhost:5173",
    "skein acp --model ollama/qwen3-coder",
    "skein models",
    "skein models --refresh",
    "skein auth anthropic",
    "skein auth anthropic --remove",
    "skein stats --days 7",
    "skein ps",
    "skein ps --history --hours 12",
    "skein top",
    "skein report",
    "skein restart session",
    "skein restart --session ID",
    "skein stop",
    "skein import opencode --keys",
    "skein import session.json",
    "skein search --here parse_header",
    "skein summarize --dry-run",
    "skein gc",
    "skein config",
    "skein config --schema",
    "skein sessions --json",
    "skein export ID > session.md",
    "skein events ID --after 120 --follow",
    "skein logs session -n 200",
    "skein trust",
    "skein trust --revoke ~/src/app",
    "skein doctor",
    "skein doctor --repair",
    "skein completions bash > ~/.skein.bash    # and in ~/.bashrc: source ~/.skein.bash",
    "skein completions zsh > ~/.skein.zsh      # and in ~/.zshrc, after compinit: source ~/.skein.zsh",
    "skein completions fish > ~/.skein.fish    # and in config.fish: source ~/.skein.fish",
    "skein man ~/.local/share/man/man1",
];

/// For `skein --help`, where all of them would be too many.
const FIRST_STEPS: &[&str] = &["skein", "skein auth anthropic", "skein run --yes 'fix the failing test'", "skein ps"];

pub(crate) fn command() -> Command {
    with_examples(Cli::command(), "skein").after_help(listed(FIRST_STEPS.iter()))
}

/// A first word may also be a directory, so the parser would not suggest the command that was meant.
pub(crate) fn refuse_unknown_command(arguments: &[std::ffi::OsString]) {
    use crate::args::Command as Commands;
    use clap::Subcommand;
    let is_unknown = |word: &&str| {
        let is_known = Commands::has_subcommand(word) || *word == "help" || word.starts_with('-');
        !(is_known || word.contains('/') || PathBuf::from(word).is_dir())
    };
    if let Some(word) = arguments.get(1).and_then(|word| word.to_str()).filter(is_unknown) {
        let usage = "skein [DIR]\n       skein run PROMPT\n       skein COMMAND";
        Commands::augment_subcommands(Command::new("skein")).override_usage(usage).get_matches_from(["skein", word]);
    }
}

fn with_examples(command: Command, path: &str) -> Command {
    let is_of =
        |example: &&&str| example.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    command.after_help(listed(EXAMPLES.iter().filter(is_of))).mut_subcommands(|below| {
        let path = format!("{path} {}", below.get_name());
        with_examples(below, &path)
    })
}

fn listed<'a>(examples: impl Iterator<Item = &'a &'a str>) -> String {
    examples.fold("Examples:".into(), |text, example| text + "\n  " + example)
}

pub(crate) fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "skein", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub(crate) fn man(directory: Option<PathBuf>) -> Result<()> {
    let Some(directory) = directory else {
        return Ok(clap_mangen::Man::new(command()).render(&mut std::io::stdout())?);
    };
    std::fs::create_dir_all(&directory)
        .and_then(|()| clap_mangen::generate_to(command(), &directory))
        .with_context(|| format!("cannot write the pages to {}", directory.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_parses() {
        for example in EXAMPLES.iter().chain(FIRST_STEPS) {
            let pieces = example.split(" > ").next().unwrap().split('\'').enumerate();
            let words = pieces.flat_map(
                |(index, piece)| if index % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() },
            );
            command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }

    #[test]
    fn every_command_has_an_example_and_every_option_is_explained() {
        let mut left = vec![command()];
        while let Some(command) = left.pop() {
            let name = command.get_name();
            assert!(command.get_about().is_some(), "{name}");
            assert!(command.get_after_help().unwrap().to_string().contains("\n  skein"), "{name}");
            command
                .get_arguments()
                .for_each(|option| assert!(option.get_help().is_some(), "{name} {}", option.get_id()));
            left.extend(command.get_subcommands().cloned());
        }
    }
}
