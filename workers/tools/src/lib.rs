//! Runs the model's tool calls, apart from the session server so that a call outlives a restart of it.
//!
//! Each module depends only on those below it.
//!
//! - `calls` takes calls from the session server, runs them, and keeps their results.
//! - `builtin` has a module for each tool.
//! - `worktrees` makes, merges and removes the tasks' worktrees.
//! - `workspace` has an actor for each directory, which owns its snapshots, background jobs and MCP servers.
//! - `mcp` and `lsp` talk to MCP and language servers, `exec` runs commands, and `policy` says which calls may run.
//! - `network` is the proxy and the forwarded ports of sandboxed commands.
//! - `files` reads and changes a project's files.
//! - `queues` shares out what is scarce, and `waiting` tells the user what a call waits for.
//!
//! Invariants: a call's key is run at most once by one incarnation, its result is kept until it is acknowledged, and
//! no output is held beyond a fixed size.

mod builtin;
mod calls;
mod error;
mod exec;
mod files;
#[cfg(test)]
mod fixture;
mod halt;
mod lsp;
mod mcp;
mod network;
mod policy;
mod queues;
mod waiting;
mod workspace;
mod worktrees;

pub use exec::{run_in_sandbox, sandbox_policy};
pub use files::scaler::run_scaler;
pub use policy::{ExplainedPart, ExplainedRule, Explanation, explain};

/// The parsers that `fuzz` tries. None of them does any I/O.
#[doc(hidden)]
pub mod parsers {
    pub use crate::builtin::patched;
    pub use crate::network::http::{Body, Plain, Request, Response};
    pub use crate::policy::programs_only::{Program, programs};
}

use anyhow::{Result, bail};
use calls::Input;
use host::{Home, Service, process};
use mailbox::Listener;
use proto::link::{FromWorker, ToWorker, Welcome};
use std::process::ExitCode;
use tree::worker::{Exit, Link};

/// The `tools` role.
pub fn run() -> Result<ExitCode> {
    // It has nothing to hand over, and its watchers end its commands.
    process::signal_on_parent_death(process::Signal::SIGKILL);
    tree::worker::run("tools", serve)
}

async fn serve(home: Home, link: Link) -> Result<Exit> {
    let Link { welcome, mut orders, supervisor, .. } = link;
    let Welcome::Tools { limits } = welcome else { bail!("wrong role") };
    let lock = tree::worker::take_over(&home, Service::Tools).await?;
    let (calls, ended) = calls::start(Listener::bind(&home, Service::Tools, &lock)?, home, limits);
    supervisor.tell(FromWorker::Ready);
    let tell = async |input| {
        let _ = calls.send(input).await;
    };
    let obey = async {
        while let Some(order) = orders.next().await {
            match order {
                ToWorker::Stop => break,
                ToWorker::Probe => supervisor.answer_probe(calls.ask(Input::Status).await.unwrap_or_default()).await,
                ToWorker::Shed => host::heap::trim(),
                ToWorker::EndServers(name) => tell(Input::EndServers(name)).await,
                ToWorker::Retire => tell(Input::Retire).await,
                ToWorker::Limits(limits) => tell(Input::Limits(limits)).await,
                _ => {}
            }
        }
    };
    tokio::select! {
        stopped = ended => Ok(if stopped { Exit::Done } else { Exit::Panicked }),
        () = obey => Ok(Exit::Done),
    }
}
