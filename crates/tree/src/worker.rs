//! What every worker does: take its link, answer probes, and exit when the supervisor says so or dies.

use crate::patience::Patience;
use anyhow::{Context, Result, bail};
use host::process::{self, Signal};
use host::{Home, Lock, Service};
use mailbox::{Connection, Inbound, Limits, Sender, queue};
use proto::link::{FromWorker, ToWorker, Welcome};
use proto::status::{CommandStatus, WorkerStatus};
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::ExitCode;
use std::time::Duration;

/// There is room to take and to release every lease that a session server can hold, and for each to summon a worker.
const LINK_LIMITS: Limits = Limits { count: 16_384, bytes: 16 << 20 };

/// How long a worker's last words may take to leave.
const FLUSH_TIME: Duration = Duration::from_secs(1);

/// A predecessor needs this long at most to hand over and exit. After that it is wedged.
const PREDECESSOR_TIME: Duration = Duration::from_secs(2);

/// A worker that is starting must be left this long, so that it can wait out a wedged predecessor and kill it.
pub const START_TIME_MIN: Duration = PREDECESSOR_TIME.saturating_mul(2);

/// The exit status of a Rust program that panicked.
pub const PANICKED: u8 = 101;

/// A worker's end of its link.
pub struct Link {
    pub welcome: Welcome,
    /// A renderer gets the keys and the terminal, and a gateway gets its socket.
    pub descriptors: Option<[OwnedFd; 2]>,
    pub orders: Orders,
    pub supervisor: Reporter,
}

/// What the supervisor says.
pub struct Orders(Inbound<ToWorker>);

impl Orders {
    /// Returns `None` once the supervisor is dead. It is safe to cancel.
    pub async fn next(&mut self) -> Option<ToWorker> {
        self.0.recv().await.ok()
    }
}

/// Tells the supervisor things, and never waits for it.
#[derive(Clone)]
pub struct Reporter(Sender<FromWorker>);

impl Reporter {
    pub fn tell(&self, message: FromWorker) {
        if let Err(error @ (mailbox::SendError::Full | mailbox::SendError::TooLarge)) = self.0.try_send(message) {
            tracing::warn!("a message to the supervisor was dropped: {error}");
        }
    }

    /// Answers a probe, once every actor in this process has.
    pub async fn answer_probe(&self, (commands, servers): (Vec<CommandStatus>, Vec<WorkerStatus>)) {
        self.tell(FromWorker::Vitals(proto::status::Vitals { commands, servers, ..mailbox::vitals().await }));
    }
}

/// How a worker ended, if not with an error.
pub enum Exit {
    Done,
    /// Its root actor panicked; the log has the details.
    Panicked,
}

/// Runs a worker's `body` to its end. An error goes to the log and to the supervisor.
pub fn run(role: &str, body: impl AsyncFnOnce(Home, Link) -> Result<Exit>) -> Result<ExitCode> {
    run_linked(role, Descriptors::None, body)
}

/// Does as [`run`], for a worker to which a client lends its terminal or its socket.
pub fn run_with_descriptors(role: &str, body: impl AsyncFnOnce(Home, Link) -> Result<Exit>) -> Result<ExitCode> {
    run_linked(role, Descriptors::Lent, body)
}

/// Whether the supervisor sends descriptors before its welcome.
enum Descriptors {
    None,
    Lent,
}

fn run_linked(
    role: &str,
    expected: Descriptors,
    body: impl AsyncFnOnce(Home, Link) -> Result<Exit>,
) -> Result<ExitCode> {
    let socket = process::inherited_link()?;
    let home = Home::from_env()?;
    host::log::init_with_stderr(&home.logs(), role);
    host::fault::point(&format!("{role}.start"));
    let runtime = crate::runtime()?;
    host::descriptors::mark_lasting(socket.as_raw_fd());
    let ended = runtime.block_on(async {
        let connection = Connection::link(socket).await?;
        let descriptors = match expected {
            Descriptors::Lent => Some(connection.receive_descriptors().await?),
            Descriptors::None => None,
        };
        let (mut inbound, outbound) = connection.split::<Welcome, FromWorker>();
        let welcome = inbound.recv().await?;
        let (sender, receiver) = queue("to supervisor", LINK_LIMITS);
        let writer = tokio::spawn(outbound.drain(receiver));
        let supervisor = Reporter(sender.clone());
        tracing::info!(pid = std::process::id(), "started");
        let ended = body(home, Link { welcome, descriptors, orders: Orders(inbound.retype()), supervisor }).await;
        if let Err(error) = &ended {
            let _ = sender.try_send(FromWorker::Fatal(format!("{error:#}")));
        }
        sender.finish();
        let _ = tokio::time::timeout(FLUSH_TIME, writer).await;
        ended
    });
    // A file tool that is stuck on a dead mount must not keep the process.
    runtime.shutdown_background();
    Ok(match ended {
        Ok(Exit::Done) => ExitCode::SUCCESS,
        Ok(Exit::Panicked) => ExitCode::from(PANICKED),
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    })
}

/// Takes a service's lock. A worker of an earlier supervisor that still holds it is given a moment, then killed.
pub async fn take_over(home: &Home, service: Service) -> Result<Lock> {
    let path = home.lock(service);
    let mut patience = Patience::new(4 * PREDECESSOR_TIME);
    loop {
        if let Some(lock) = Lock::try_take(&path).context("could not take the lock")? {
            return Ok(lock);
        }
        if patience.waited() > PREDECESSOR_TIME
            && let Some(pid) = Lock::holder(&path)
        {
            tracing::warn!(pid, "killing a predecessor that has not exited");
            process::signal(pid, Signal::SIGKILL);
        }
        if !patience.wait().await {
            bail!("another process holds {} and cannot be ended", path.display());
        }
    }
}
