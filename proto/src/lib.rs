//! The messages between skein's processes: a module for each pair of them, with one enum for each direction.
//!
//! [`admin`] is the one conversation that works across versions. What the messages are about is in the `domain` crate.
//!
//! Invariant: no type here is recursive or uses a serde attribute that bincode cannot decode.

pub mod admin;
pub mod bearings;
pub mod client;
pub mod find;
#[cfg(test)]
#[path = "../fingerprint.rs"]
mod fingerprint;
pub mod front;
mod grant;
pub mod history;
pub mod hooks;
pub mod link;
pub mod mcp;
mod packed;
pub mod relay;
pub mod request;
pub mod revert;
pub mod review;
pub mod status;
pub mod tasks;
pub mod tools;
pub mod worktrees;

pub use grant::{Grant, Lease, Loan};
pub use packed::Packed;

/// Two processes understand each other's bincode only if this is equal.
pub const PROTOCOL: u32 = include!(concat!(env!("OUT_DIR"), "/protocol.rs"));

/// The environment variable that holds skein's directory.
pub const HOME_VARIABLE: &str = "SKEIN_HOME";

/// A message that can absorb the one after it, so that a slow reader gets fewer, larger ones.
pub trait Coalesce {
    /// Takes `next` into `self` and returns true, or changes nothing and returns false.
    fn absorb(&mut self, next: &Self) -> bool;
}
