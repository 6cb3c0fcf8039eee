//! The command line.

mod grammar;
mod help;
mod history;
mod leeway;
mod prompt;
mod revert;
mod run;
mod server;
mod session;
mod setup;
mod work;

pub(crate) use grammar::Command;
pub(crate) use help::{command, parse};
pub(crate) use history::*;
pub(crate) use leeway::flags_for;
pub(crate) use prompt::split_directory;
pub(crate) use revert::*;
pub(crate) use run::*;
pub(crate) use server::Scope;
pub(crate) use session::*;
pub(crate) use setup::*;
pub(crate) use work::*;
