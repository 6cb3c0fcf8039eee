//! Language servers, which say what errors an edit has made.
//!
//! A server is shown the files as they were and then as they are, and only the difference between its two answers is
//! reported. No file stays open in it. It is not told of what commands change, so it may remember an old imported file.
//!
//! - `servers` has a workspace's servers, and the checks that wait for each.
//! - `life` runs one server, `client` asks it for diagnostics, and `connection` carries the messages.
//! - `findings` keeps what has been found until a call of that session takes it to the model.
//!
//! Invariant: no call waits for a server for longer than its `wait`.

mod client;
mod connection;
mod findings;
mod life;
mod servers;

pub(crate) use life::Launch;
pub(crate) use servers::LanguageServers;

use std::path::PathBuf;

/// A file that a call has changed. One that did not exist was empty.
#[derive(Clone)]
pub(crate) struct Revision {
    pub(crate) path: PathBuf,
    /// The file's path from the workspace's directory.
    pub(crate) name: String,
    pub(crate) before: String,
    pub(crate) after: String,
}

/// An error that a server has found.
#[derive(Clone, Debug, PartialEq)]
struct Problem {
    /// These two count from 1.
    line: u64,
    column: u64,
    message: String,
}

/// Why a server is of no more use, in words that follow its name.
type Ended = String;
