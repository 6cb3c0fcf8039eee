//! The command line, and the wiring of the roles: the one crate that knows every worker.
//!
//! `args` parses a command, `commands` carries it out through the other crates, and `output` prints the result. A
//! process of the tree is this same program, started in one of the `roles`.

mod admin;
mod args;
mod commands;
mod error;
mod launch;
mod output;
mod roles;
mod terminal;

use anyhow::Result;
use host::process;
use std::ffi::OsString;
use std::process::ExitCode;

pub fn main() -> ExitCode {
    // The build is noted now, since the program's file may be replaced while it runs.
    process::build();
    match run(std::env::args_os().collect()) {
        Ok(status) => status,
        // As in `skein export ID | head`, the reader has what it wanted.
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format_args!("{error:#}"));
            error::exit_status(&error).into()
        }
    }
}

fn run(arguments: Vec<OsString>) -> Result<ExitCode> {
    if let [_, command, role, rest @ ..] = &arguments[..]
        && command == process::ROLE_COMMAND
    {
        return roles::run(&role.to_string_lossy(), rest);
    }
    commands::run(args::parse(arguments))?;
    Ok(ExitCode::SUCCESS)
}
