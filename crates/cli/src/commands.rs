//! The commands, grouped by what they are about.

mod history;
pub(crate) mod setup;
mod supervision;
mod work;

use crate::args::Command;
use anyhow::Result;
use history::{events, export, import, search, sessions, stats, upkeep};
use host::Home;
use proto::tasks::TaskOrder;
use setup::{auth, completions, doctor, hooks, manual, mcp, models, permissions, sandbox, settings, trust};
use std::io::{IsTerminal, stdin, stdout};
use supervision::{autostart, control, logs, memory, ps, top};
use work::{acp, diff, jobs, loops, merge, orders, recover, revert, run, serve, spawn, start, tasks};

pub(crate) fn run(command: Command) -> Result<()> {
    let home = &Home::from_env()?;
    let runtime = tree::runtime()?;
    match command {
        Command::Start(args) if args.detach => runtime.block_on(control::detach(home)),
        Command::Start(args) => start::start(&runtime, home, args),
        Command::Run(args) => runtime.block_on(run::run(home, args)),
        Command::Loop(args) => runtime.block_on(loops::start(home, args)),
        Command::Spawn(args) => runtime.block_on(spawn::spawn(home, args)),
        Command::Merge { task, check, hand_back } => runtime.block_on(merge::merge(home, &task, check, hand_back)),
        Command::HandBack { task } => runtime.block_on(merge::hand_back_last(home, &task)),
        Command::Drop { task, force } => runtime.block_on(merge::drop_task(home, &task, force)),
        Command::Board { names: true, .. } => tasks::print_names(home),
        Command::Board { json: false, .. } if stdin().is_terminal() && stdout().is_terminal() => {
            start::board(&runtime, home)
        }
        Command::Board { json, .. } => runtime.block_on(tasks::list(home, json)),
        Command::Wait { tasks, timeout } => runtime.block_on(tasks::wait(home, &tasks, timeout)),
        Command::Approve { task, always } => runtime.block_on(orders::approve(home, &task, always)),
        Command::Deny { task, reason } => runtime.block_on(orders::deny(home, &task, &reason)),
        Command::Send { task, text } => runtime.block_on(orders::send(home, &task, &text)),
        Command::Cancel { task } => runtime.block_on(orders::give(home, &task, TaskOrder::Cancel)),
        Command::Pause { task } => runtime.block_on(orders::give(home, &task, TaskOrder::Pause)),
        Command::Resume { task } => runtime.block_on(orders::give(home, &task, TaskOrder::Resume)),
        Command::Loops { action: Some(action), .. } => runtime.block_on(loops::order(home, action)),
        Command::Loops { action: None, json } => runtime.block_on(loops::list(home, json)),
        Command::Jobs { action, json } => runtime.block_on(jobs::run(home, action, json)),
        Command::Undo(args) => runtime.block_on(revert::undo(home, args)),
        Command::Redo(args) => runtime.block_on(revert::redo(home, args)),
        Command::Rewind(args) => runtime.block_on(revert::rewind(home, args)),
        Command::Diff { session, patch: false } => runtime.block_on(diff::show(home, session)),
        Command::Diff { session, patch: true } => runtime.block_on(diff::patch(home, session)),
        Command::Recover(args) => runtime.block_on(recover::run(home, args)),
        Command::Serve { port, cors, leeway } => runtime.block_on(serve::serve(home, port, cors, leeway.leeway())),
        Command::Acp { model, leeway } => runtime.block_on(acp::serve(home, model, leeway.leeway())),

        Command::Sessions { json } => runtime.block_on(sessions::list(home, json)),
        Command::Export { id, json } => export::print(home, &id, json),
        Command::Events { id, after, follow } => events::print(home, &id, after, follow),
        Command::Import(args) => import::import(&runtime, home, args),
        Command::Search(args) => search::print(home, args),
        Command::Stats { days, json } => stats::print(home, days, json),
        Command::Summarize(args) => runtime.block_on(upkeep::summarize(home, args)),
        Command::Gc { json } => runtime.block_on(upkeep::collect(home, json)),

        Command::Config { schema: true, .. } => settings::print_schema(),
        Command::Config { json, .. } => settings::print(home, json),
        Command::Models(args) => runtime.block_on(models::list(home, args)),
        Command::Auth(args) => runtime.block_on(auth::run(home, args)),
        Command::Permissions(args) => runtime.block_on(permissions::run(home, args)),
        Command::Mcp { action } => runtime.block_on(mcp::run(home, action)),
        Command::Hooks { action, json } => hooks::run(home, action, json),
        Command::Trust { directory, revoke: true } => trust::revoke(home, directory),
        Command::Trust { directory, revoke: false } => trust::give(home, directory),
        Command::Sandbox { json, words } if words.is_empty() => runtime.block_on(sandbox::describe(home, json)),
        Command::Sandbox { words, .. } => runtime.block_on(sandbox::run(home, words)),
        Command::Doctor { models: true, .. } => runtime.block_on(doctor::examine_models(home)),
        Command::Doctor { repair, .. } => runtime.block_on(doctor::examine(home, repair)),
        Command::Completions { shell } => completions::print(shell),
        Command::Man { directory } => manual::man(directory),

        Command::Ps { history: true, csv: true, .. } => memory::print_csv(home),
        Command::Ps { history: true, hours, .. } => memory::print_summary(home, hours),
        Command::Ps { json, .. } => runtime.block_on(ps::print(home, json)),
        Command::Top => runtime.block_on(top::show(home)),
        Command::Report => runtime.block_on(control::report(home)),
        Command::Restart { name, session } => runtime.block_on(control::restart(home, name, session)),
        Command::Stop => runtime.block_on(control::stop(home)),
        Command::Autostart { remove: false } => runtime.block_on(autostart::install(home)),
        Command::Autostart { remove: true } => runtime.block_on(autostart::remove(home)),
        Command::Logs { name, lines, follow } => logs::print(home, name.as_deref(), lines, follow),
    }
}
