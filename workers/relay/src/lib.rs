//! Talks to models, apart from the session server so that a reply outlives a restart of it.
//!
//! - `connections` takes the session server's jobs, and `replies` knows every reply that is in progress.
//! - `keeper` holds one reply until it is in the journal, in a `backlog`.
//! - `asking` and `errand` send a request, once `lanes` and `pacing` let them. They run on the `network` thread.
//! - `context` makes a request from the journal, on one of the threads of `readers`.
//!
//! Invariants: this process never writes the journal. It holds neither a whole request nor a whole reply.

mod aside;
mod asking;
mod backlog;
mod connections;
mod context;
mod errand;
mod keeper;
mod lanes;
mod network;
mod pacing;
mod readers;
mod replies;
mod shared;

use anyhow::Result;
use host::{Home, Service, process};
use mailbox::Listener;
use proto::link::{FromWorker, ToWorker};
use replies::Input;
use shared::Shared;
use std::process::ExitCode;
use std::sync::Arc;
use tree::worker::{Exit, Link};

/// The `relay` role.
pub fn run() -> Result<ExitCode> {
    // It has nothing to hand over.
    process::signal_on_parent_death(process::Signal::SIGKILL);
    process::allow_descriptors(replies::DESCRIPTORS_MAX);
    tree::worker::run("relay", serve)
}

async fn serve(home: Home, link: Link) -> Result<Exit> {
    let Link { mut orders, supervisor, .. } = link;
    let lock = tree::worker::take_over(&home, Service::Relay).await?;
    let listener = Listener::bind(&home, Service::Relay, &lock)?;
    let shared = Arc::new(Shared::new(home)?);
    let (replies, ended) = replies::start(listener, shared.clone());
    supervisor.tell(FromWorker::Ready);
    let obey = async {
        while let Some(order) = orders.next().await {
            match order {
                ToWorker::Stop => break,
                ToWorker::Probe => {
                    // A wedge of that thread would stop every reply, and no actor would show it.
                    shared.network.run(async {}).await;
                    supervisor.answer_probe(Default::default()).await;
                }
                ToWorker::Shed => {
                    shared.heads.clear();
                    shared.readers.shed();
                    host::heap::trim();
                }
                ToWorker::Retire => _ = replies.send(Input::Retire).await,
                _ => {}
            }
        }
    };
    tokio::select! {
        stopped = ended => Ok(if stopped { Exit::Done } else { Exit::Panicked }),
        () = obey => Ok(Exit::Done),
    }
}
