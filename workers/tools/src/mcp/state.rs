//! What the task of an MCP server and those who use it tell each other.

use super::catalog::Catalog;
use super::connection::Connection;
use domain::text::one_line;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::watch;
use tree::watched::ProgramPid;

pub(super) type Reporter = watch::Sender<Report>;

#[derive(Clone, Default)]
pub(super) struct Report {
    pub(super) state: State,
    /// How many calls use it now, or wait to.
    pub(super) calls: u32,
    /// When its last call ended, if it has had one since it was started.
    pub(super) last_called: Option<Instant>,
    /// It was put to rest after it had been called, and the model has not been told yet.
    pub(super) has_forgotten: bool,
    /// It has ended for want of a login, so there is no use in starting it before there is one.
    pub(super) needs_login: bool,
    /// The pid of its watcher, while it has a process.
    pub(super) leader: Option<u32>,
    pub(super) program_pid: ProgramPid,
}

#[derive(Clone, Default)]
pub(super) enum State {
    /// It waits for a slot.
    #[default]
    Queued,
    Starting,
    Running(Arc<Connection>, Arc<Catalog>),
    /// It has made room for another, and is started again when it is called.
    Resting(Arc<Catalog>),
    /// The text says why, and follows the server's name in a sentence.
    Ended(String),
}

impl Report {
    pub(super) fn ended(why: String) -> Self {
        Self { state: State::Ended(why), ..Self::default() }
    }

    pub(super) fn rest(&mut self) {
        if let State::Running(_, catalog) = &self.state {
            let has_forgotten = self.has_forgotten || self.last_called.is_some();
            *self = Self { state: State::Resting(catalog.clone()), has_forgotten, ..Self::default() };
        }
    }

    pub(super) fn why_ended(&self) -> Option<String> {
        match &self.state {
            State::Ended(why) => Some(why.clone()),
            State::Queued | State::Starting | State::Running(..) | State::Resting(_) => None,
        }
    }
}

/// An error of the library, without the name of its transport's type, which it puts before the cause.
pub(super) fn briefly(error: impl Display) -> String {
    let text = error.to_string();
    one_line(text.split_once("] error: ").map_or(&text, |(_, cause)| cause), 300)
}
