//! The parser, with examples in its `--help`.

use super::grammar::{self, Cli};
use clap::{Command, CommandFactory, FromArgMatches, Subcommand};
use std::ffi::OsString;
use std::path::Path;

/// Each is shown in the help of the command that it begins with, and of the commands above that one.
const EXAMPLES: &[&str] = &[
    "skein start",
    "skein start --continue",
    "skein start ~/src/app --model ollama/qwen3-coder",
    "skein run --yes 'fix the failing test'",
    "skein run --continue --json 'now add a test for it'",
    "skein run --allow edit --allow 'bash cargo test *' --strict --cost 2 'fix the failing test'",
    "skein run --no-stdin --output-schema findings.json '/review main'",
    "skein run --final --file build.log 'why did this fail?'",
    "skein loop --yes --until 'cargo test' --for 8h 'make the tests pass'",
    "skein loop --every 10m --rounds 6 'read the log and report new errors'",
    "skein loop --yes --persist --every 1h 'triage the new issues'",
    "skein spawn --name login 'fix the redirect after login'",
    "skein spawn --until 'cargo test' --cost 5 'make the tests pass'",
    "skein merge login",
    "skein merge login --check 'npm test' --hand-back",
    "skein hand-back login",
    "skein drop login",
    "skein board",
    "skein board --json",
    "skein wait parser docs --timeout 30m",
    "skein approve parser --always",
    "skein deny parser 'use the test database'",
    "skein send parser 'keep the old name'",
    "skein cancel parser",
    "skein pause parser",
    "skein resume parser",
    "skein loops --json",
    "skein loops pause ID",
    "skein loops resume ID",
    "skein loops stop ID",
    "skein jobs --json",
    "skein jobs logs ID",
    "skein jobs stop ID",
    "skein undo --dry-run",
    "skein undo --session ID",
    "skein rewind",
    "skein rewind 3 --dry-run",
    "skein rewind 3 --files",
    "skein redo",
    "skein diff",
    "skein diff --patch > session.patch",
    "skein recover",
    "skein recover 2 ../recovered",
    "skein permissions",
    "skein permissions --revoke 2",
    "skein permissions --explain bash 'git push origin main'",
    "skein permissions --explain edit src/main.rs --agent plan --json",
    "skein mcp list",
    "skein mcp add everything npx -y @modelcontextprotocol/server-everything",
    "skein mcp add docs https://example.com/mcp",
    "skein mcp add search -e API_KEY=abc -- npx -y search-server",
    "skein mcp add --scope project team --url https://example.com/mcp -H 'X-Team: core'",
    "skein mcp login docs",
    "skein mcp logout docs",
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
    "skein autostart",
    "skein autostart --remove",
    "skein import claude",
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
    "skein hooks --json",
    "skein hooks trust",
    "skein trust",
    "skein trust --revoke ~/src/app",
    "skein sandbox",
    "skein sandbox -- cargo test",
    "skein doctor",
    "skein doctor --repair",
    "skein completions bash > ~/.skein.bash    # and in ~/.bashrc: source ~/.skein.bash",
    "skein completions zsh > ~/.skein.zsh      # and in ~/.zshrc, after compinit: source ~/.skein.zsh",
    "skein completions fish > ~/.skein.fish    # and in config.fish: source ~/.skein.fish",
    "skein man ~/.local/share/man/man1",
];

/// These are for `skein --help`, where all of them would be too many.
const FIRST_STEPS: &[&str] = &["skein", "skein auth anthropic", "skein run --yes 'fix the failing test'", "skein ps"];

pub(crate) fn command() -> Command {
    with_examples(Cli::command(), "skein").after_help(listed(FIRST_STEPS))
}

/// This exits the process if the arguments are wrong, or ask only for help or the version.
pub(crate) fn parse(arguments: Vec<OsString>) -> grammar::Command {
    if let Some(first) = arguments.get(1).and_then(|word| word.to_str()) {
        refuse_unknown_command(first);
    }
    let matches = command().get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.command.unwrap_or(grammar::Command::Start(cli.start))
}

/// A first word may also be a directory, so the usual parser would not suggest the command that was meant.
fn refuse_unknown_command(word: &str) {
    let is_known = grammar::Command::has_subcommand(word) || word == "help" || word.starts_with('-');
    let is_directory = word.contains('/') || Path::new(word).is_dir();
    if !is_known && !is_directory {
        let usage = "skein [DIR]\n       skein run PROMPT\n       skein COMMAND";
        let commands_only = grammar::Command::augment_subcommands(Command::new("skein")).override_usage(usage);
        commands_only.get_matches_from(["skein", word]);
    }
}

fn with_examples(command: Command, path: &str) -> Command {
    let is_own =
        |example: &str| example.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    let own: Vec<&str> = EXAMPLES.iter().copied().filter(|example| is_own(example)).collect();
    command.after_help(listed(&own)).mut_subcommands(|below| {
        let path = format!("{path} {}", below.get_name());
        with_examples(below, &path)
    })
}

fn listed(examples: &[&str]) -> String {
    let mut text = String::from("Examples:");
    for example in examples {
        text.push_str("\n  ");
        text.push_str(example);
    }
    text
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
            for option in command.get_arguments() {
                assert!(option.get_help().is_some(), "{name} {}", option.get_id());
            }
            left.extend(command.get_subcommands().cloned());
        }
    }
}
