//! The MCP servers of one workspace.

use super::life::Life;
use super::server::Server;
use super::slots::ServerSlots;
use super::state::{Report, Reporter, State};
use crate::exec::Enclosure;
use domain::SessionId;
use domain::setup::{McpServer, Transport};
use host::heap::Owner;
use host::{Home, process};
use proto::Grant;
use proto::status::WorkerStatus;
use std::sync::Arc;
use std::time::{Instant, SystemTime};
use tokio::task::JoinSet;
use tree::watched;

/// A server that has ended this often is not started again, until `skein restart mcp:NAME` or the session's next opening.
const RESTARTS_MAX: u32 = 5;

pub(crate) struct ServerRequest {
    pub(crate) session: SessionId,
    pub(crate) grant: Arc<Grant>,
    pub(crate) settings: McpServer,
    pub(crate) start: Start,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    /// The server is started if it has not been, if it has ended, or if its settings have changed.
    IfNeeded,
    Never,
}

struct Entry {
    session: SessionId,
    settings: McpServer,
    report: Reporter,
    started: Instant,
    history: History,
    /// When its login had last changed as it was started.
    login_changed: Option<SystemTime>,
    /// Dropping this ends the server.
    _task: JoinSet<()>,
}

/// Its task is dropped without a word, and a call may still be waiting for the server.
impl Drop for Entry {
    fn drop(&mut self) {
        self.report.send_replace(Report::ended("was ended".into()));
    }
}

#[derive(Default)]
struct History {
    restarts: u32,
    last_exit: Option<String>,
}

pub(crate) struct Servers {
    home: Home,
    slots: ServerSlots,
    enclosure: Enclosure,
    entries: Vec<Entry>,
}

impl Servers {
    pub(crate) fn new(home: Home, slots: ServerSlots, enclosure: Enclosure) -> Self {
        Self { home, slots, enclosure, entries: Vec::new() }
    }

    pub(crate) fn count(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn end(&mut self, name: &str) {
        self.entries.retain(|entry| entry.settings.name != name);
    }

    pub(crate) fn owners(&self) -> Vec<SessionId> {
        self.entries.iter().map(|entry| entry.session.clone()).collect()
    }

    pub(crate) fn release(&mut self, session: &SessionId) {
        self.entries.retain(|entry| entry.session != *session);
    }

    /// The session's server of that name.
    pub(crate) fn ensure(&mut self, request: ServerRequest) -> Server {
        let is_wanted =
            |entry: &Entry| entry.session == request.session && entry.settings.name == request.settings.name;
        let Some(index) = self.entries.iter().position(is_wanted) else {
            return match request.start {
                Start::IfNeeded => self.start(request, History::default()),
                Start::Never => Server::not_started(&request.settings, "has not been started".into()),
            };
        };
        let old = &self.entries[index];
        let needs_login = old.report.borrow().needs_login && old.settings == request.settings;
        if request.start == Start::Never || (needs_login && old.login_changed == self.login_changed(&old.settings)) {
            return Server::new(&old.settings, old.report.clone());
        }
        let last_exit = old.report.borrow().why_ended();
        let restarts = if old.settings != request.settings || needs_login {
            0
        } else if last_exit.is_some() && old.history.restarts < RESTARTS_MAX {
            old.history.restarts + 1
        } else {
            return Server::new(&old.settings, old.report.clone());
        };
        self.entries.remove(index);
        let mut server = self.start(request, History { restarts, last_exit });
        server.has_new_login = needs_login;
        server
    }

    fn login_changed(&self, settings: &McpServer) -> Option<SystemTime> {
        match &settings.transport {
            Transport::Http { url, .. } => credentials::mcp::changed_at(&self.home, url),
            Transport::Stdio { .. } => None,
        }
    }

    fn start(&mut self, request: ServerRequest, history: History) -> Server {
        let ServerRequest { session, grant, settings, .. } = request;
        let login_changed = self.login_changed(&settings);
        let report = Reporter::default();
        let life = Life {
            home: self.home.clone(),
            slots: self.slots.clone(),
            enclosure: self.enclosure.clone(),
            session: session.clone(),
            grant,
            settings: settings.clone(),
            reporter: report.clone(),
        };
        let mut task = JoinSet::new();
        task.spawn(Owner::new("MCP", Some(session.clone())).drive(life.live()));
        let server = Server::new(&settings, report.clone());
        self.entries.push(Entry {
            session,
            settings,
            report,
            started: Instant::now(),
            history,
            login_changed,
            _task: task,
        });
        server
    }

    pub(crate) fn status(&self) -> Vec<WorkerStatus> {
        self.entries.iter().map(Entry::status).collect()
    }
}

impl Entry {
    fn status(&self) -> WorkerStatus {
        let report = self.report.borrow().clone();
        let pids = report.leader.map(watched::members).unwrap_or_default();
        let state = match report.state {
            State::Queued | State::Starting => "starting",
            State::Resting(_) => "resting",
            State::Running(..) => "running",
            State::Ended(_) => "stopped",
        };
        WorkerStatus {
            name: format!("mcp:{}", self.settings.name),
            role: "mcp".into(),
            pid: report.program_pid.get(),
            state: state.into(),
            uptime_seconds: self.started.elapsed().as_secs(),
            restarts: self.history.restarts,
            last_exit: report.why_ended().or_else(|| self.history.last_exit.clone()),
            memory_bytes: pids.into_iter().filter_map(process::memory_bytes).sum(),
            memory_limit_bytes: self.settings.memory_bytes,
            ..WorkerStatus::default()
        }
    }
}
