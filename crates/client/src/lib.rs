//! A client's side of the session server.
//!
//! - A [`Connection`] makes requests, each of which has a typed answer. It is over when the server restarts.
//! - A [`Follower`] follows one session, or all of them, across restarts. The renderer, `run`, ACP, the gateway and a
//!   subagent's parent all follow through it.
//!
//! Neither starts any work unless it is told to resume a session or to send it a prompt.

pub mod board;
mod connection;
mod follower;
pub mod json;
pub mod preflight;
pub mod tasks;
pub mod wording;

pub use connection::{Connection, Pending, interrupt};
pub use follower::{Follower, Outage, Update};

use mailbox::WireError;
use proto::request::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the session server restarted before it had answered; try again")]
    Lost(#[from] WireError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the session server gave an answer of the wrong kind; `skein restart` replaces it")]
    WrongAnswer,
}
