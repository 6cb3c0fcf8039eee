//! The language servers of one workspace, which all its sessions share.

use super::findings::Findings;
use super::life::{Launch, Life};
use super::{Ended, Revision};
use crate::exec::Confinement;
use domain::SessionId;
use domain::setup::LanguageServer;
use host::heap::Owner;
use host::process;
use mailbox::Gauge;
use proto::status::WorkerStatus;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinSet;
use tree::watched::{self, ProgramPid};

/// Each check holds its files. A server that is so far behind would only answer about texts that are long gone.
const CHECKS_MAX: usize = 8;

/// A server that has failed this often, with no answer between, is left alone until `skein restart lsp:NAME`.
const FAILURES_MAX: u32 = 3;

/// The files that one call has changed.
pub(super) struct Check {
    pub(super) session: SessionId,
    pub(super) files: Vec<Revision>,
    /// The call stops waiting when this is dropped.
    waiter: oneshot::Sender<()>,
}

/// What a server's task shares with those who use the server.
pub(super) struct Server {
    pub(super) settings: LanguageServer,
    /// A sandboxed session's files must not be given to a server that runs outside.
    pub(super) confinement: Confinement,
    pub(super) has_work: Notify,
    state: Mutex<State>,
    gauge: Gauge,
}

#[derive(Default)]
pub(super) struct State {
    /// The first is the one that it is working on.
    checks: VecDeque<Arc<Check>>,
    pub(super) process: Option<(u32, ProgramPid)>,
    pub(super) is_ready: bool,
    /// When its task began, if it has one.
    alive_since: Option<Instant>,
    starts: u32,
    failures: u32,
    last_exit: Option<Ended>,
}

struct Entry {
    server: Arc<Server>,
    /// Dropping this ends the server.
    task: JoinSet<()>,
}

#[derive(Clone, Default)]
pub(crate) struct LanguageServers {
    entries: Arc<Mutex<Vec<Entry>>>,
    findings: Arc<Mutex<Findings>>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl LanguageServers {
    /// Has the server check the files, and starts it if need be. Gives what to wait on, unless the server is behind already.
    pub(crate) fn check(
        &self,
        settings: &LanguageServer,
        launch: Launch,
        session: &SessionId,
        files: Vec<Revision>,
    ) -> Option<oneshot::Receiver<()>> {
        let mut entries = lock(&self.entries);
        entries.retain(|entry| entry.server.is_worth_keeping());
        let is_wanted =
            |entry: &Entry| entry.server.settings == *settings && entry.server.confinement == launch.confinement;
        let index = entries.iter().position(is_wanted).unwrap_or_else(|| {
            entries.push(Entry { server: Server::new(settings, launch.confinement), task: JoinSet::new() });
            entries.len() - 1
        });
        let Entry { server, task } = &mut entries[index];
        let mut state = server.state();
        if state.failures >= FAILURES_MAX {
            let words = format!("is off after {FAILURES_MAX} failures, until `skein restart {}`", server.name());
            lock(&self.findings).add_trouble(session, &settings.name, words);
            return None;
        }
        if state.checks.len() == CHECKS_MAX {
            lock(&self.findings).add_trouble(session, &settings.name, "is too far behind to check this change".into());
            return None;
        }
        let is_behind = state.checks.iter().any(|check| check.waiter.is_closed());
        let (waiter, answered) = oneshot::channel();
        state.checks.push_back(Check { session: session.clone(), files, waiter }.into());
        server.gauge.set(state.checks.len());
        server.has_work.notify_one();
        if state.alive_since.is_none() {
            state.alive_since = Some(Instant::now());
            state.starts += 1;
            let life = Life { server: server.clone(), launch, findings: self.findings.clone() };
            *task = JoinSet::new();
            task.spawn(Owner::new("language servers", None).drive(life.live()));
        }
        (!is_behind).then_some(answered)
    }

    /// What the servers have found for this session, as lines to add to a result.
    pub(crate) fn take_findings(&self, session: &SessionId) -> String {
        lock(&self.findings).take(session)
    }

    /// `name` is as in `skein ps`.
    pub(crate) fn end(&self, name: &str) {
        lock(&self.entries).retain(|entry| entry.server.name() != name);
    }

    pub(crate) fn status(&self) -> Vec<WorkerStatus> {
        let entries = lock(&self.entries);
        entries.iter().filter(|entry| entry.server.is_worth_keeping()).map(|entry| entry.server.status()).collect()
    }
}

impl Server {
    fn new(settings: &LanguageServer, confinement: Confinement) -> Arc<Self> {
        Arc::new(Self {
            settings: settings.clone(),
            confinement,
            has_work: Notify::new(),
            state: Mutex::default(),
            gauge: Gauge::new(format!("checks for lsp:{}", settings.name), CHECKS_MAX, "checks"),
        })
    }

    /// The server's name in `skein ps` and `skein logs`.
    pub(super) fn name(&self) -> String {
        format!("lsp:{}", self.settings.name)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn is_worth_keeping(&self) -> bool {
        let state = self.state();
        state.alive_since.is_some() || state.failures > 0
    }

    pub(super) fn next_check(&self) -> Option<Arc<Check>> {
        self.state().checks.front().cloned()
    }

    pub(super) fn finish_check(&self) {
        let mut state = self.state();
        state.checks.pop_front();
        state.failures = 0;
        self.gauge.set(state.checks.len());
    }

    /// Notes that its process has gone. Returns whether a check has come meanwhile, for which it must start again.
    pub(super) fn note_stop(&self) -> bool {
        let mut state = self.state();
        state.process = None;
        state.is_ready = false;
        if state.checks.is_empty() {
            state.alive_since = None;
        }
        !state.checks.is_empty()
    }

    /// Returns the checks that it will not answer.
    pub(super) fn note_failure(&self, why: &str) -> VecDeque<Arc<Check>> {
        let mut state = self.state();
        state.failures += 1;
        state.last_exit = Some(why.into());
        self.gauge.set(0);
        std::mem::take(&mut state.checks)
    }

    fn status(&self) -> WorkerStatus {
        let state = self.state();
        let pids = state.process.as_ref().map(|(leader, _)| watched::members(*leader)).unwrap_or_default();
        let word = match state.alive_since {
            None => "stopped",
            Some(_) if state.is_ready => "running",
            Some(_) => "starting",
        };
        WorkerStatus {
            name: self.name(),
            role: "lsp".into(),
            pid: state.process.as_ref().and_then(|(_, program)| program.get()),
            state: word.into(),
            uptime_seconds: state.alive_since.map_or(0, |since| since.elapsed().as_secs()),
            restarts: state.starts.saturating_sub(1),
            last_exit: state.last_exit.clone(),
            memory_bytes: pids.into_iter().filter_map(process::memory_bytes).sum(),
            memory_limit_bytes: self.settings.memory_bytes,
            ..WorkerStatus::default()
        }
    }
}
