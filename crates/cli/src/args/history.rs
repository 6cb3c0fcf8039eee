//! The arguments of the commands that read or add to the history.

use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub(crate) struct ImportArgs {
    /// The program, or a file that opencode or skein exported
    #[arg(value_name = "claude|codex|opencode|FILE")]
    pub(crate) source: PathBuf,
    /// That program's home, or opencode's database [default: where the program keeps it]
    pub(crate) path: Option<PathBuf>,
    /// Also copy opencode's API keys
    #[arg(long)]
    pub(crate) keys: bool,
    /// Also allow whatever no rule speaks of, as opencode does
    #[arg(long)]
    pub(crate) allow_all: bool,
    /// Print the counts as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct SearchArgs {
    /// Words that must all be in one passage. Nothing in them is syntax
    #[arg(value_name = "QUERY", required = true)]
    pub(crate) words: Vec<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Only this directory's sessions
    #[arg(long)]
    pub(crate) here: bool,
    /// The most matches to print
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub(crate) limit: u16,
}

#[derive(Args)]
pub(crate) struct SummarizeArgs {
    /// Only find them
    #[arg(short = 'n', long)]
    pub(crate) dry_run: bool,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}
