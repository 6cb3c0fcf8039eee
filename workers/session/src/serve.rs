//! Clients' connections. Each is a task that moves frames between a socket and the actors' mailboxes.

mod aside;
mod bearings;
mod board;
mod caller;
mod changes;
mod connection;
mod context_use;
mod merging;
mod orders;
mod own_grant;
mod reading;
mod requests;
mod revert;
mod review;
mod spawning;

pub(crate) use changes::turns_from;
pub(crate) use merging::settle_worktrees;

use crate::directory::Order;
use crate::shared::Shared;
use mailbox::{Address, Listener};
use std::sync::Arc;

/// Every prompt that is unfinished may have a client that waits for it, and every subagent has its parent.
pub(crate) const CONNECTIONS_MAX: usize = crate::shared::LEASES_MAX;

pub(crate) async fn accept(listener: Listener, directory: Address<Order>, shared: Arc<Shared>) {
    listener.serve(move |connection| connection::serve(connection, directory.clone(), shared.clone())).await;
}
