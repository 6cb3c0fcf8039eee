//! How a process starts, finds and joins the tree.
//!
//! - A client starts or upgrades the tree with [`join`], and reaches the supervisor through [`ask`].
//! - A worker runs inside [`worker::run`], which holds its link to the supervisor.
//! - Any other program runs [`watched`], so that it cannot outlive the process that started it.
//! - A worker touches a project's files only through [`directories`], so that a dead mount stops nobody else.

mod client;
pub mod directories;
pub mod git;
pub mod intents;
mod join;
mod leases;
mod patience;
mod summaries;
pub mod watched;
pub mod worker;

pub use client::{ask, ensure, hand_over, mark_stopped, revive, supervisor_pid};
pub use join::{Lifetime, QuickDeaths, check_protocol, join};
pub use leases::LeaseTable;
pub use patience::Patience;
pub use summaries::request_summaries;

/// These threads run name lookups, and never touch a project's files. tokio's default allows 512, each with a stack.
pub const BLOCKING_THREADS_MAX: usize = 8;

/// One thread runs all of a process's actors.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    runtime_builder().build()
}

pub fn runtime_builder() -> tokio::runtime::Builder {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(BLOCKING_THREADS_MAX);
    builder
}
