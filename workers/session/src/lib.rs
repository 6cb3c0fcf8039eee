//! The session server: one actor for each active session, which runs its turns and is that session's only writer.
//!
//! - `machine` decides what a session does next, and is pure.
//! - `actor` carries that out, through `jobs` and `store`.
//! - `serve` attends to clients' connections, and `directory` finds or starts the actor that they need.
//!
//! Invariant: whatever is published has been written first.

mod actor;
mod board;
mod directory;
mod helper;
mod input;
mod jobs;
mod machine;
mod request;
mod resumer;
mod serve;
mod shared;
mod store;
mod supervisor_link;
mod worktrees;

use anyhow::{Context, Result, bail};
use directory::Directory;
use host::process::{self, Signal};
use host::{Home, Service};
use mailbox::Listener;
use proto::link::{FromWorker, Welcome};
use shared::Shared;
use std::process::ExitCode;
use std::sync::Arc;
use store::{ledger, retention};
use supervisor_link::End;
use tree::worker::{Exit, Link};

/// The `session` role.
pub fn run() -> Result<ExitCode> {
    // If it has been stopped, it must still wake to hand its work over.
    process::signal_on_parent_death(Signal::SIGCONT);
    tree::worker::run("session", serve)
}

async fn serve(home: Home, link: Link) -> Result<Exit> {
    let Link { welcome, mut orders, supervisor, .. } = link;
    let Welcome::Session { backlog, mut detached, services_starting, wedge_timeout, retention } = welcome else {
        bail!("wrong role")
    };
    let (leases, incidents) = supervisor_link::take_backlog(&mut orders, backlog).await?;
    let lock = tree::worker::take_over(&home, Service::Session).await?;
    let (notifier, notices) = mailbox::queue("notices", board::NOTICE_LIMITS);
    let shared = Arc::new(Shared::new(home, supervisor, leases, notifier)?);
    // The grants that have outlived a restart may be older than the limits that were in force.
    shared.refresh_limits().await;
    shared.set_service_starting(services_starting);
    if shared.home.stop_marker().exists() {
        ledger::stop_all(&shared)?;
        std::fs::remove_file(shared.home.stop_marker()).context("could not clear the mark left by `skein stop`")?;
    }
    let listener = Listener::bind(&shared.home, Service::Session, &lock)?.admitting(serve::CONNECTIONS_MAX);
    let (directory, ended) =
        Directory::start(shared.clone(), incidents, |directory| serve::accept(listener, directory, shared.clone()));
    shared.supervisor.tell(FromWorker::Ready);
    let measuring = tokio::spawn(board::measure_for_ever(shared.clone()));
    let notifying = tokio::spawn(board::notify_for_ever(shared.clone(), directory.clone(), notices));
    let collecting = tokio::spawn(retention::collect_for_ever(shared.clone(), retention));
    let resuming = tokio::spawn(resumer::resume_all(shared.clone(), directory.clone()));
    let settling = tokio::spawn(serve::settle_worktrees(shared.clone(), directory.clone()));

    let mut ended = std::pin::pin!(ended);
    let end = tokio::select! {
        _ = &mut ended => return Ok(Exit::Panicked),
        end = supervisor_link::obey(&shared, &mut orders, &directory, &mut detached, wedge_timeout) => end,
    };
    measuring.abort();
    notifying.abort();
    collecting.abort();
    resuming.abort();
    settling.abort();
    directory.kill();
    ended.await;

    let leases = shared.leases().all();
    match end {
        _ if shared.home.stop_marker().exists() => ledger::stop_all(&shared)?,
        // With its home deleted, there is nothing to go on with.
        End::SupervisorLost(reason) if !leases.is_empty() && lock.is_intact() => {
            tracing::warn!("the supervisor {reason}; handing {} unfinished prompts to a new one", leases.len());
            tree::hand_over(&shared.home, None, leases, detached, reason, Some(lock)).await?;
            tracing::info!("the new supervisor has the prompts");
        }
        End::SupervisorLost(_) | End::Ordered => {}
    }
    Ok(Exit::Done)
}
