//! The session server: one actor for each active session, which talks to the model and is that session's only writer.
//!
//! Invariants: whatever is published has been written first; and what a session does next follows from what is
//! committed ([`plan`]), so starting and recovering are one code path.

mod actor;
mod agents_md;
mod audience;
mod background;
mod connections;
mod context;
mod directory;
mod dispatch;
mod instructions;
mod lanes;
mod leases;
mod ledger;
mod looping;
mod mentions;
mod network;
mod pages;
mod plan;
mod queries;
mod registry;
mod reply;
mod retry;
mod revert;
mod subagent;
mod sweeps;
mod upkeep;
mod usage;

use anyhow::{Context, Result, bail};
use directory::{Directory, Order};
use host::process::{self, Signal};
use host::{Home, Service};
use journal::Journal;
use leases::Leases;
use mailbox::{Address, Listener};
use proto::link::{FromWorker, ToWorker, Welcome};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tree::worker::{Exit, Link, Orders, Reporter};

/// What the actors of this process share. They run on one thread, so the locks are never contended.
struct Shared {
    home: Home,
    supervisor: Reporter,
    journal: Mutex<Journal>,
    leases: Mutex<Leases>,
    lanes: lanes::Lanes,
    /// The sessions that have an actor, and those that a user is looking at.
    loaded: registry::Registry,
    attended: registry::Registry,
    sweeps: Mutex<sweeps::Sweeps>,
    watchers: audience::Watchers,
    network: network::Network,
    /// Each stream and each tool call in flight holds a clone.
    in_flight: Arc<()>,
    /// The process is to exit as soon as nothing is in flight.
    retiring: AtomicBool,
    services_starting: AtomicBool,
}

impl Shared {
    /// A panic rolls its transaction back, so the journal is sound after one.
    fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn leases(&self) -> MutexGuard<'_, Leases> {
        self.leases.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sweeps(&self) -> MutexGuard<'_, sweeps::Sweeps> {
        self.sweeps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_ready_to_retire(&self) -> bool {
        self.retiring.load(Relaxed) && Arc::strong_count(&self.in_flight) == 1
    }
}

/// Why the process is ending.
enum End {
    Ordered,
    SupervisorLost(&'static str),
}

/// The `session` role.
pub fn run() -> Result<ExitCode> {
    // If it has been stopped, it must still wake to hand its work over.
    process::signal_on_parent_death(Signal::SIGCONT);
    tree::worker::run("session", false, serve)
}

async fn serve(home: Home, link: Link) -> Result<Exit> {
    let Link { welcome, mut orders, supervisor, .. } = link;
    let Welcome::Session { leases, mut detached, services_starting, incidents, wedge_timeout, retention } = welcome
    else {
        bail!("wrong role")
    };
    let lock = tree::worker::take_over(&home, Service::Session).await?;
    let shared = Arc::new(Shared {
        journal: Mutex::new(Journal::open(home.data())?),
        leases: Mutex::new(Leases::new(supervisor.clone(), leases)),
        lanes: Default::default(),
        loaded: Default::default(),
        attended: Default::default(),
        sweeps: Default::default(),
        watchers: Default::default(),
        network: network::Network::start()?,
        in_flight: Arc::default(),
        retiring: AtomicBool::new(false),
        services_starting: services_starting.into(),
        home,
        supervisor,
    });
    if shared.home.stop_marker().exists() {
        ledger::stop_all(&shared)?;
        std::fs::remove_file(shared.home.stop_marker()).context("could not clear the mark left by `skein stop`")?;
    }
    let listener = Listener::bind(&shared.home, Service::Session, &lock)?;
    let (directory, ended) = Directory::start(shared.clone(), listener, incidents);
    shared.supervisor.tell(FromWorker::Ready);
    let collecting = tokio::spawn(upkeep::collect_for_ever(shared.clone(), retention));

    let mut ended = std::pin::pin!(ended);
    let end = tokio::select! {
        _ = &mut ended => return Ok(Exit::Panicked),
        end = obey(&shared, &mut orders, &directory, &mut detached, wedge_timeout) => end,
    };
    collecting.abort();
    directory.kill();
    ended.await;

    let leases = shared.leases().all();
    match end {
        _ if shared.home.stop_marker().exists() => ledger::stop_all(&shared)?,
        // With its home deleted, there is nothing to go on with.
        End::SupervisorLost(reason) if !leases.is_empty() && lock.is_intact() => {
            tracing::warn!("the supervisor {reason}; handing {} unfinished prompts to a new one", leases.len());
            tree::hand_over(&shared.home, None, leases, detached, reason).await?;
        }
        End::SupervisorLost(_) | End::Ordered => {}
    }
    Ok(Exit::Done)
}

/// Follows the supervisor's orders, and watches it in turn, since no other process is always there to.
async fn obey(
    shared: &Shared,
    orders: &mut Orders,
    directory: &Address<Order>,
    detached: &mut bool,
    wedge_timeout: Duration,
) -> End {
    const RETIRING_LOOK: Duration = Duration::from_millis(10);
    // Probes come twice in each wedge timeout. Looks are counted, not the clock, which a sleep would advance.
    const SILENT_LOOKS_MAX: u32 = 4;
    let (parent, mut silence) = (std::os::unix::process::parent_id(), Duration::ZERO);
    let look = wedge_timeout.max(Duration::from_secs(2)) / SILENT_LOOKS_MAX;
    loop {
        if shared.is_ready_to_retire() {
            return End::Ordered;
        }
        let wait = if shared.retiring.load(Relaxed) { RETIRING_LOOK } else { look };
        let Ok(order) = tokio::time::timeout(wait, orders.next()).await else {
            let starved = process::activity(parent).is_some_and(|activity| activity.state == process::RunState::Busy);
            silence += if starved { wait / 6 } else { wait };
            if silence > look * SILENT_LOOKS_MAX && std::os::unix::process::parent_id() == parent {
                process::signal(parent, Signal::SIGKILL);
                return End::SupervisorLost("stopped answering");
            }
            continue;
        };
        silence = Duration::ZERO;
        match order {
            None => return End::SupervisorLost("died"),
            Some(ToWorker::Stop) => return End::Ordered,
            Some(ToWorker::Probe) => {
                let _ = directory.control(Order::Measure);
                shared.supervisor.answer_probe(Default::default()).await;
            }
            Some(ToWorker::Shed) => {
                shared.journal().shed();
                host::heap::trim();
            }
            Some(ToWorker::Retire) => shared.retiring.store(true, Relaxed),
            Some(ToWorker::ServicesStarting(starting)) => shared.services_starting.store(starting, Relaxed),
            Some(ToWorker::Detached) => *detached = true,
            Some(ToWorker::Adopt(lease)) => drop(directory.send(Order::Adopt(lease)).await),
            Some(ToWorker::Incident(incident)) => drop(directory.send(Order::Incident(incident)).await),
            Some(ToWorker::RestartActor(session)) => drop(directory.send(Order::Restart(session)).await),
            Some(ToWorker::EndServers(_) | ToWorker::Limits(_) | ToWorker::Resized | ToWorker::TreeMemory(_)) => {}
        }
    }
}
