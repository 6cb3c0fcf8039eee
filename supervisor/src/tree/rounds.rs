//! The supervisor's rounds: probing, measuring, and noticing that the tree is no longer wanted.

use super::{Ending, SESSION, Supervisor};
use crate::child::ChildId;
use crate::input::{Cx, Input};
use crate::machine::lifecycle::{Cause, Event, Kind, State};
use crate::machine::watchdog::Health;
use crate::memory::history;
use crate::spec::Role;
use domain::text::span;
use host::process::{self, RunState};
use proto::front::Leave;
use proto::link::{CommandLimits, ToWorker};
use proto::status::Vitals;
use std::time::Duration;

/// Memory moves only while a turn runs; an idle tree should hardly wake.
const BUSY_PERIOD: Duration = Duration::from_millis(250);
const IDLE_PERIOD: Duration = Duration::from_secs(1);
const PERIOD_MIN: Duration = Duration::from_millis(50);

/// Covers the gap between a client's finding the tree and its opening a session.
const IDLE_TIME: Duration = Duration::from_secs(2);

/// Measuring exactly is not cheap, so an idle tree does it seldom.
const FOOTER_BUSY_PERIOD: Duration = Duration::from_secs(3);
const FOOTER_IDLE_PERIOD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Rounds {
    last_used: Duration,
    next_sample: Duration,
    footers_told: Option<Duration>,
    /// Whether a turn was running when the footers were last told.
    was_busy_for_footers: bool,
    pub(super) limits_sent: Option<CommandLimits>,
}

impl Rounds {
    pub(super) fn note_use(&mut self, now: Duration) {
        self.last_used = now;
    }
}

impl Supervisor {
    pub(super) fn schedule_round(&self, cx: &mut Cx) {
        let usual = if self.leases.is_empty() { IDLE_PERIOD } else { BUSY_PERIOD };
        let period = self
            .children
            .values()
            .map(|child| child.spec.limits.wedge_timeout / 4)
            .fold(usual, Duration::min)
            .max(PERIOD_MIN);
        cx.after(period, Input::Round(period)).detach();
    }

    pub(super) fn round(&mut self, period: Duration, cx: &mut Cx) {
        self.schedule_round(cx);
        if self.ending.is_some() {
            return;
        }
        if self.lock.as_ref().is_some_and(|lock| !lock.is_intact()) {
            // The home was deleted. Another tree could now be elected, and this one could never be stopped.
            return self.end(Ending::Deleted);
        }
        for id in self.ids() {
            self.watch(id, period, cx);
            self.weigh(id, cx);
        }
        self.keep_budget(cx);
        self.keep_own_limit();
        self.tell_footers();
        if self.now() >= self.rounds.next_sample {
            self.rounds.next_sample = self.now() + history::SAMPLE_EVERY;
            let heap_bytes = host::heap::allocations().iter().map(|allocation| allocation.bytes).sum();
            history::record(&self.home, &self.status(Vitals { heap_bytes, ..Vitals::default() }));
            // A watcher may also be killed together with its worker while the tree goes on.
            let home = self.home.clone();
            tokio::task::spawn_blocking(move || ::tree::watched::end_orphans(&home));
        }
        if self.is_in_use() {
            self.rounds.note_use(self.now());
        } else if self.now() - self.rounds.last_used >= IDLE_TIME {
            self.end(Ending::Idle);
        }
    }

    fn tell_footers(&mut self) {
        let is_busy = !self.leases.is_empty() || self.rounds.was_busy_for_footers;
        let period = if is_busy { FOOTER_BUSY_PERIOD } else { FOOTER_IDLE_PERIOD };
        if self.rounds.footers_told.is_none_or(|at| self.now() >= at + period) {
            self.measure_for_footers();
        }
    }

    pub(super) fn measure_for_footers(&mut self) {
        self.rounds.footers_told = Some(self.now());
        self.rounds.was_busy_for_footers = !self.leases.is_empty();
        let renderers: Vec<_> = self.children.values().filter(|child| child.terminal.is_some()).collect();
        if renderers.is_empty() {
            return;
        }
        // Only skein's own processes count: a model's server would drown the figure.
        let workers = self.children.values().filter(|child| child.spec.role != Role::Service);
        let clients = renderers.iter().filter_map(|child| child.terminal.as_ref()?.client_pid);
        let pids = workers.flat_map(|child| child.pids()).chain(clients).chain([std::process::id()]);
        let bytes = pids.filter_map(process::memory_bytes).sum();
        for renderer in renderers {
            renderer.order(ToWorker::TreeMemory(bytes));
        }
    }

    fn is_in_use(&self) -> bool {
        let has_work = !self.leases.is_empty() && self.children[&SESSION].lifecycle.state != State::Failed;
        let has_terminal = self.children.values().any(|child| child.terminal.is_some() || child.port.is_some());
        self.detached || self.sessions_active || has_work || has_terminal || self.is_awaited()
    }

    fn watch(&mut self, id: ChildId, period: Duration, cx: &mut Cx) {
        let Some(child) = self.children.get_mut(&id) else { return };
        let client = child.terminal.as_ref().and_then(|terminal| process::activity(terminal.client_pid?));
        if client.is_some_and(|client| client.state == RunState::Stopped) {
            return self.reclaim(id, Leave::Frozen, cx);
        }
        let Some(running) = child.process.as_mut().filter(|_| child.spec.role != Role::Service) else { return };
        let pid = running.pid;
        let mut timeout = child.spec.limits.wedge_timeout;
        if child.lifecycle.state == State::Starting {
            timeout = timeout.max(tree::worker::START_TIME_MIN);
        }
        match running.watchdog.tick(period, timeout, || process::activity(pid)) {
            Health::Fine => {}
            Health::NeedsProbe => child.probe(),
            Health::Wedged => {
                let cause = Cause::new(Kind::Fault, format!("wedged: no answer for {}", span(timeout)));
                self.step(id, Event::Replace(cause), cx);
            }
        }
    }
}
