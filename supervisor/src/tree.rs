//! The supervisor's one actor: it holds the children, and carries out what their machines decide.

mod children;
mod ending;
mod incidents;
mod limits;
mod requests;
mod rounds;
mod terminals;
mod waiters;

pub(crate) use ending::{Ending, Legacy};

use crate::child::{Child, ChildId, Process};
use crate::input::{Cx, Input};
use crate::machine::lifecycle::{Event, State};
use crate::spec::{ChildSpec, Role};
use ::tree::LeaseTable;
use config::{Config, TreeSettings};
use host::{Home, Lock, process};
use incidents::Incidents;
use mailbox::{Actor, Address, Limits, Spec};
use proto::front::ToFront;
use proto::link::{FromWorker, ToWorker};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;

const LIMITS: Limits = Limits { count: 256, bytes: 2 * mailbox::FRAME_BYTES_MAX as u32 };

/// For the defaults, if the machine will not say.
const ASSUMED_MACHINE_BYTES: u64 = 8 << 30;

const SESSION: ChildId = ChildId(0);
const RELAY: ChildId = ChildId(1);
const TOOLS: ChildId = ChildId(2);
const SUMMARIZER: ChildId = ChildId(3);
/// The children before this one are never removed.
const FIRST_ADDED: ChildId = ChildId(4);

pub(crate) struct Supervisor {
    home: Home,
    lock: Option<Arc<Lock>>,
    settings: TreeSettings,
    born: Instant,
    children: BTreeMap<ChildId, Child>,
    next_id: u64,
    /// As many as the session server holds, which caps them.
    leases: LeaseTable,
    incidents: Incidents,
    detached: bool,
    sessions_active: bool,
    services_starting: bool,
    /// There is at most one for each open connection.
    waiters: Vec<waiters::Waiter>,
    rounds: rounds::Rounds,
    /// The ending that follows once the session server has retired.
    pending_ending: Option<Ending>,
    ending: Option<Ending>,
    legacy: Option<oneshot::Sender<Legacy>>,
}

fn read_settings(home: &Home) -> Result<TreeSettings, config::Error> {
    Config::of_user(home).map(|config| config.tree(machine_bytes()))
}

fn machine_bytes() -> u64 {
    process::machine_memory().map_or(ASSUMED_MACHINE_BYTES, |machine| machine.total_bytes)
}

impl Supervisor {
    pub(crate) fn start(home: Home, lock: Arc<Lock>) -> (Address<Input>, oneshot::Receiver<Legacy>) {
        // A config that is being edited must not keep a running turn from its new supervisor.
        let settings = read_settings(&home).unwrap_or_else(|error| {
            tracing::error!("using the default settings: {error}");
            TreeSettings::defaults(machine_bytes())
        });
        let (legacy, ended) = oneshot::channel();
        let (address, _) = mailbox::start(Spec { name: "supervisor", session: None, limits: LIMITS }, |cx| {
            let specs = [
                (SESSION, ChildSpec::session(&settings)),
                (RELAY, ChildSpec::relay(&settings)),
                (TOOLS, ChildSpec::tools(&settings)),
                (SUMMARIZER, ChildSpec::summarizer(&settings)),
            ];
            let mut supervisor = Self {
                children: specs.map(|(id, spec)| (id, Child::new(spec))).into(),
                next_id: FIRST_ADDED.0,
                home,
                lock: Some(lock),
                settings,
                born: Instant::now(),
                leases: LeaseTable::default(),
                incidents: Incidents::default(),
                detached: false,
                sessions_active: false,
                services_starting: false,
                waiters: Vec::new(),
                rounds: rounds::Rounds::default(),
                pending_ending: None,
                ending: None,
                legacy: Some(legacy),
            };
            supervisor.step(SESSION, Event::Wanted, cx);
            supervisor.apply_settings(cx);
            supervisor.schedule_round(cx);
            supervisor
        });
        (address, ended)
    }

    fn now(&self) -> Duration {
        self.born.elapsed()
    }

    fn ids(&self) -> Vec<ChildId> {
        self.children.keys().copied().collect()
    }

    fn process(&mut self, id: ChildId) -> Option<&mut Process> {
        self.children.get_mut(&id)?.process.as_mut()
    }

    fn order(&self, id: ChildId, order: ToWorker) {
        if let Some(child) = self.children.get(&id) {
            child.order(order);
        }
    }

    fn on_worker(&mut self, id: ChildId, message: FromWorker, cx: &mut Cx) {
        match message {
            FromWorker::Ready => {
                if let Some(terminal) = self.terminal(id) {
                    terminal.attachment.notice = None;
                }
                if let Some(process) = self.process(id) {
                    process.watchdog.answered();
                }
                self.step(id, Event::Ready, cx);
                self.measure_for_footers();
            }
            FromWorker::Vitals(vitals) => {
                if let Some(process) = self.process(id) {
                    process.watchdog.answered();
                    process.vitals = vitals;
                }
                self.relieve(id, cx);
            }
            FromWorker::Busy(busy) => self.sessions_active = busy,
            FromWorker::Hold(lease) => {
                self.leases.hold(lease);
                // The work will ask a model, so the relay starts while its prompt is being synced.
                self.step(RELAY, Event::Wanted, cx);
            }
            FromWorker::Release(session, work) => _ = self.leases.retain(&session, |held| *held != work),
            FromWorker::NeedRelay => self.step(RELAY, Event::Wanted, cx),
            FromWorker::JournalDeleted => self.end(Ending::Deleted),
            FromWorker::NeedTools => self.step(TOOLS, Event::Wanted, cx),
            FromWorker::ActorRestarted { session, error } => self.on_actor_restarted(&session, error),
            FromWorker::Leave(leave) => self.dismiss(id, leave, cx),
            FromWorker::Change(change) => self.tell_front(id, ToFront::Change(change)),
            FromWorker::Showing { view } => self.tell_front(id, ToFront::Showing { view }),
            // The link's task keeps these for the exit that follows.
            FromWorker::Fatal(_) => {}
        }
    }

    /// The session server waits for services, since one of them may be the model's server.
    fn tell_whether_services_are_starting(&mut self) {
        let mut services = self.children.values().filter(|child| child.spec.role == Role::Service);
        let starting = services.any(|service| !matches!(service.lifecycle.state, State::Running | State::Failed));
        if starting != self.services_starting {
            self.services_starting = starting;
            self.order(SESSION, ToWorker::ServicesStarting(starting));
        }
    }
}

impl Actor for Supervisor {
    type Message = Input;

    fn handle(&mut self, input: Input, cx: &mut Cx) {
        host::fault::point("supervisor.handle");
        match input {
            Input::Worker(id, message) => self.on_worker(id, message, cx),
            Input::Exited(id, cause) => self.exited(id, cause, cx),
            Input::Timer(id, number) if self.children.get(&id).is_some_and(|child| child.timer.is_latest(number)) => {
                self.step(id, Event::Timer, cx);
            }
            Input::Timer(..) | Input::Wake => {}
            Input::Request(request, own, reply) => self.on_request(request, *own, reply, cx),
            // The client's connection closes, and it tries the next supervisor.
            Input::Attach { .. } | Input::Serve(..) if self.ending.is_some() => {}
            Input::Attach { terminal, orphaned, reply } => {
                if orphaned {
                    self.tell_of_takeover(&terminal.attachment.session, "died");
                }
                let _ = reply.send(self.attach(*terminal, cx));
            }
            Input::Serve(port, reply) => {
                let _ = reply.send(self.serve(*port, cx));
            }
            Input::Front(id, message) => self.on_front(id, message, cx),
            Input::FrontGone(id) => self.on_front_gone(id, cx),
            Input::Outdated => {
                self.end(Ending::Replaced { program: process::build().program.clone(), reason: "upgraded".into() })
            }
            Input::Relieve(id) => self.relieve(id, cx),
            Input::Round(period) => self.round(period, cx),
            Input::Signalled => self.end(Ending::Signalled),
        }
        self.tell_whether_services_are_starting();
        self.answer_waiters();
        if let Some(ending) = self.ending.clone() {
            self.wind_down(ending, cx);
        }
    }
}
