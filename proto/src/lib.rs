//! The messages between skein's processes: a module for each pair of them, with one enum for each direction.
//!
//! [`admin`] is the one conversation that works across versions. What the messages are about is in the `domain` crate.
//!
//! Invariant: no type here is recursive or uses a serde attribute that bincode cannot decode.

#[cfg(test)]
#[path = "../fingerprint.rs"]
mod fingerprint;
mod grant;
mod packed;
mod session;
mod supervisor;
mod workers;

pub use grant::{Grant, Lease, Loan};
pub use packed::Packed;
pub use session::{bearings, client, find, history, request, revert, review, tasks};
pub use supervisor::{admin, front, link, status};
pub use workers::{hooks, mcp, relay, tools, worktrees};

/// Two processes understand each other's bincode only if this is equal.
pub const PROTOCOL: u32 = include!(concat!(env!("OUT_DIR"), "/protocol.rs"));

/// The environment variable that holds skein's directory.
pub const HOME_VARIABLE: &str = "SKEIN_HOME";

/// A message that can absorb the one after it, so that a slow reader gets fewer, larger ones.
pub trait Coalesce {
    /// Takes `next` into `self` and returns true, or changes nothing and returns false.
    fn absorb(&mut self, next: &Self) -> bool;
}
