//! The command line.

mod grammar;
mod help;
mod leeway;
mod prompt;
mod server;

pub(crate) use grammar::*;
pub(crate) use help::{command, parse};
pub(crate) use leeway::flags_for;
pub(crate) use prompt::split_directory;
pub(crate) use server::Scope;
