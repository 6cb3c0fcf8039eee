//! The arguments of the commands that start work in the tree, and that act on loops and jobs.

use super::session::{BudgetArgs, SessionArgs, TaskArgs};
use clap::{Args, Subcommand};
use std::path::PathBuf;

#[derive(Args)]
pub(crate) struct StartArgs {
    /// The project's directory [default: this one]
    #[arg(value_name = "DIR")]
    pub(crate) directory: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) session: SessionArgs,
    #[command(flatten)]
    pub(crate) task: TaskArgs,
    /// Start the tree with no interface, and keep it up until `skein stop`
    #[arg(long, conflicts_with_all = ["resume", "session", "worktree", "name"])]
    pub(crate) detach: bool,
}

#[derive(Args)]
pub(crate) struct LoopArgs {
    /// What to do in each round. A directory may come first, as for `start`
    #[arg(value_name = "PROMPT", required = true)]
    pub(crate) words: Vec<String>,
    #[command(flatten)]
    pub(crate) session: SessionArgs,
    #[command(flatten)]
    pub(crate) task: TaskArgs,
    /// End once this succeeds; it runs after each round
    #[arg(long, value_name = "COMMAND")]
    pub(crate) until: Option<String>,
    /// Begin a round at most this often, such as 10m
    #[arg(long, value_name = "TIME", value_parser = domain::milliseconds)]
    pub(crate) every: Option<u64>,
    /// End after this many rounds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) rounds: Option<u32>,
    /// Go on whenever a tree next starts, as after a reboot, unless you have stopped or paused it
    #[arg(long)]
    pub(crate) persist: bool,
    #[command(flatten)]
    pub(crate) budget: BudgetArgs,
}

#[derive(Args)]
#[command(mut_arg("worktree", |flag| flag.hide(true)))]
#[command(mut_arg("words", |words| words.help("What to do. A directory may come first, as for `start`")))]
pub(crate) struct SpawnArgs {
    #[command(flatten)]
    pub(crate) work: LoopArgs,
    /// Work in the directory itself
    #[arg(long, conflicts_with = "worktree")]
    pub(crate) no_worktree: bool,
}

#[derive(Subcommand)]
pub(crate) enum LoopsAction {
    /// Begin no more rounds for now
    Pause {
        /// The session's id
        id: String,
    },
    /// Go on with a loop that was paused
    Resume {
        /// The session's id
        id: String,
    },
    /// End the loop, and interrupt its round
    Stop {
        /// The session's id
        id: String,
    },
}

#[derive(Subcommand)]
pub(crate) enum JobsAction {
    /// Print the newest output of a job, also of one that has ended
    Logs {
        /// As `skein jobs` lists it
        id: String,
    },
    /// Stop a job, with all its processes
    Stop {
        /// As `skein jobs` lists it
        id: String,
    },
}
