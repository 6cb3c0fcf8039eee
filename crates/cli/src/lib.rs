//! The commands, and the wiring of the roles: the one crate that knows every worker.

mod acp;
mod args;
mod control;
mod doctor;
mod export;
mod front;
mod help;
mod history;
mod import;
mod json;
mod launch;
mod logs;
mod mcp;
mod models;
mod orders;
mod out;
mod permissions;
mod ps;
mod run;
mod search;
mod serve;
mod settings;
mod stats;
mod store;
mod terminal;
mod top;
mod trust;
mod turn_printer;
mod upkeep;

use anyhow::{Result, bail};
use args::{Cli, Command};
use clap::FromArgMatches;
use host::{Home, process};
use std::ffi::OsString;
use std::process::ExitCode;

/// Errors with an exit status of their own. Any other gives 1.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{0}")]
    Usage(String),
    #[error("no tree is running; `skein start` starts one")]
    NoTree,
}

pub fn main() -> ExitCode {
    // Noted now, since the program's file may be replaced while it runs.
    process::build();
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let ended = match &arguments[..] {
        [_, command, role, rest @ ..] if command == process::ROLE_COMMAND => play(&role.to_string_lossy(), rest),
        _ => {
            help::refuse_unknown_command(&arguments);
            let parsed = Cli::from_arg_matches(&help::command().get_matches_from(arguments));
            perform(parsed.unwrap_or_else(|error| error.exit())).map(|()| ExitCode::SUCCESS)
        }
    };
    ended.unwrap_or_else(|error| {
        // As in `skein export ID | head`: the reader has what it wanted.
        if out::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        out::note(format_args!("{error:#}"));
        ExitCode::from(match error.downcast_ref() {
            Some(Refusal::Usage(_)) => 2,
            Some(Refusal::NoTree) => 3,
            None => 1,
        })
    })
}

fn play(role: &str, arguments: &[OsString]) -> Result<ExitCode> {
    process::set_name(role);
    match role {
        "supervisor" => supervisor::run(),
        "session" => session::run(),
        "renderer" => renderer::run(),
        "tools" => tools::run(),
        "gateway" => gateway::run(serve::DESK),
        "summarizer" => summarizer::run(),
        "catalogue" => {
            tree::runtime()?.block_on(models::fetch_catalogue(&Home::from_env()?)).map(|_| ExitCode::SUCCESS)
        }
        "watcher" => tree::watched::run(arguments),
        _ => bail!("there is no role named {role:?}"),
    }
}

fn perform(cli: Cli) -> Result<()> {
    let home = &Home::from_env()?;
    let runtime = tree::runtime()?;
    match cli.command.unwrap_or(Command::Start(cli.start)) {
        Command::Start(start) if start.detach => runtime.block_on(control::detach(home)),
        Command::Start(start) => front::start(&runtime, home, start),
        Command::Run(run) => runtime.block_on(run::run(home, run)),
        Command::Ps { history: true, csv: true, .. } => history::print_csv(home),
        Command::Ps { history: true, hours, .. } => history::print_summary(home, hours),
        Command::Ps { json, .. } => runtime.block_on(ps::print(home, json)),
        Command::Models { json, refresh } => runtime.block_on(models::print(home, json, refresh)),
        Command::Auth { provider, remove } => models::auth(home, provider, remove),
        Command::Stats { days, json } => stats::print(home, days, json),
        Command::Undo(args) => runtime.block_on(orders::revert(home, args, false)),
        Command::Redo(args) => runtime.block_on(orders::revert(home, args, true)),
        Command::Diff { session } => runtime.block_on(orders::diff(home, session)),
        Command::Loop(args) => runtime.block_on(orders::start_loop(home, args)),
        Command::Loops { action, json } => runtime.block_on(orders::loops(home, action, json)),
        Command::Permissions { revoke } => runtime.block_on(permissions::run(home, revoke)),
        Command::Mcp { action } => runtime.block_on(mcp::run(home, action)),
        Command::Import(args) => import::import(&runtime, home, args),
        Command::Search { words, json, here, limit } => search::print(home, &words.join(" "), here, limit.into(), json),
        Command::Summarize { dry_run, json } => runtime.block_on(upkeep::summarize(home, dry_run, json)),
        Command::Gc { json } => runtime.block_on(upkeep::collect(home, json)),
        Command::Config { json, schema } => settings::run(home, json, schema),
        Command::Serve { port, cors, yes } => runtime.block_on(serve::serve(home, port, cors, yes)),
        Command::Acp { model, yes } => tokio::task::LocalSet::new()
            .block_on(&runtime, acp::serve(home, args::SessionArgs { model, yes, ..Default::default() })),
        Command::Top => runtime.block_on(top::show(home)),
        Command::Report => runtime.block_on(control::report(home)),
        Command::Restart { name, session } => runtime.block_on(control::restart(home, name, session)),
        Command::Stop => runtime.block_on(control::stop(home)),
        Command::Sessions { json } => runtime.block_on(store::print_sessions(home, json)),
        Command::Export { id, json } => export::print(home, &id, json),
        Command::Events { id, after, follow } => store::print_events(home, &id, after, follow),
        Command::Logs { name, lines, follow } => logs::print(home, name.as_deref(), lines, follow),
        Command::Trust { directory, revoke } => trust::command(home, directory, revoke),
        Command::Doctor { repair } => runtime.block_on(doctor::examine(home, repair)),
        Command::Completions { shell } => help::print_completions(shell),
        Command::Man { directory } => help::man(directory),
    }
}
