//! The arguments of the commands that take work back.

use clap::Args;

#[derive(Args)]
pub(crate) struct RevertArgs {
    /// The session [default: this directory's latest]
    #[arg(short, long, value_name = "ID")]
    pub(crate) session: Option<String>,
    /// Also overwrite files that have been changed or committed since
    #[arg(long)]
    pub(crate) force: bool,
    /// Only show the diff
    #[arg(short = 'n', long)]
    pub(crate) dry_run: bool,
}

#[derive(Args)]
pub(crate) struct RewindArgs {
    /// The prompt to go back to, by its number in the list
    #[arg(value_name = "N")]
    pub(crate) number: Option<u32>,
    /// Only take back the files, and keep the conversation
    #[arg(long, requires = "number", conflicts_with = "conversation")]
    pub(crate) files: bool,
    /// Only take back the conversation, and keep the files
    #[arg(long, requires = "number", conflicts_with = "force")]
    pub(crate) conversation: bool,
    #[command(flatten)]
    pub(crate) revert: RevertArgs,
}

#[derive(Args)]
pub(crate) struct RecoverArgs {
    /// Which files, by their number in the list
    #[arg(value_name = "N", requires = "folder")]
    pub(crate) number: Option<u32>,
    /// Where to write them; no file there is overwritten
    #[arg(value_name = "FOLDER")]
    pub(crate) folder: Option<String>,
    /// The session [default: this directory's latest]
    #[arg(short, long, value_name = "ID")]
    pub(crate) session: Option<String>,
}
