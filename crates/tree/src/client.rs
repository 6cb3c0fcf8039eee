//! Reaching the supervisor from another process.

use crate::patience::Patience;
use anyhow::{Context, Result, bail};
use domain::Weigh;
use host::{Home, Lock, Service, process};
use mailbox::{Connection, Lane, WireError};
use proto::Lease;
use proto::admin::{Build, Reply, Request};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::process::Child;

/// This covers an old supervisor's ordered shutdown and a new one's start on a loaded machine.
const START_TIME: Duration = Duration::from_secs(30);

/// A supervisor that does not even shake hands in this time is frozen.
const HANDSHAKE_TIME: Duration = Duration::from_secs(5);

/// The pid of this home's supervisor, as the kernel's lock names it.
pub fn supervisor_pid(home: &Home) -> Option<u32> {
    Lock::holder(&home.lock(Service::Supervisor))
}

/// Sees to it that no unfinished turn resumes: the next session server to start or stop ends them all.
pub fn mark_stopped(home: &Home) -> std::io::Result<()> {
    // Empty, so that it can be made on a full disk.
    host::files::open_private(&home.stop_marker(), std::fs::File::options().write(true))?;
    host::files::sync(&std::fs::File::open(home.data())?)
}

/// Makes one request of the supervisor.
pub async fn ask(home: &Home, request: Request) -> Result<Reply, WireError> {
    let path = home.socket(Service::Supervisor)?;
    let connection = tokio::time::timeout(HANDSHAKE_TIME, Connection::connect(&path, Lane::Admin)).await;
    let frozen = |_| std::io::Error::new(std::io::ErrorKind::TimedOut, "the supervisor does not answer");
    let (mut inbound, mut outbound) = connection.map_err(frozen)??.split();
    outbound.send(request).await?;
    inbound.recv().await
}

/// Asks, after starting a supervisor from `program` if none holds the lock. Several may start at once: the lock elects
/// one, and the others exit.
async fn ask_or_start(home: &Home, program: Option<&Path>, request: Request) -> Result<Reply> {
    let mut patience = Patience::new(START_TIME);
    let mut candidate = None;
    let started = std::time::Instant::now();
    loop {
        let problem = match supervisor_pid(home) {
            Some(_) => match ask(home, request.clone()).await {
                Ok(Reply::Leaving) => "it is still shutting down".to_owned(),
                Ok(Reply::Failed(reason)) => bail!(reason),
                Ok(reply) => return Ok(reply),
                Err(error) => error.to_string(),
            },
            None => {
                if !is_starting(&mut candidate).await? {
                    let mut command = tokio::process::Command::from(process::role_command(home, program, "supervisor"));
                    let child = command.stderr(Stdio::piped()).spawn().context("could not start the supervisor")?;
                    candidate = Some(Candidate::once_listening(child).await);
                    if supervisor_pid(home).is_some() && started.elapsed() < START_TIME {
                        continue;
                    }
                }
                "it did not take its lock".to_owned()
            }
        };
        if !patience.wait().await || started.elapsed() > 2 * START_TIME {
            bail!("could not reach the supervisor: {problem}. `skein stop` ends it, and `skein logs` may say why");
        }
    }
}

/// A supervisor that we have started.
struct Candidate {
    child: Child,
    /// What it wrote to stderr before it had a log.
    said: Vec<u8>,
}

impl Candidate {
    /// A supervisor lets go of stderr once it listens, which saves polling for that. One that cannot open its log never does.
    async fn once_listening(child: Child) -> Self {
        /// Many times what a start takes.
        const USUAL_TIME: Duration = Duration::from_millis(50);
        let mut candidate = Self { child, said: Vec::new() };
        let _ = tokio::time::timeout(USUAL_TIME, candidate.hear_out()).await;
        candidate
    }

    /// It is safe to cancel.
    async fn hear_out(&mut self) -> std::io::Result<()> {
        /// More than any reason that it gives.
        const REASON_BYTES_MAX: u64 = 4096;
        if let Some(stderr) = &mut self.child.stderr {
            stderr.take(REASON_BYTES_MAX).read_to_end(&mut self.said).await?;
        }
        Ok(())
    }
}

/// Whether the supervisor that we started is still running. If it failed, this gives its reason.
async fn is_starting(candidate: &mut Option<Candidate>) -> Result<bool> {
    let Some(candidate) = candidate else { return Ok(false) };
    let Some(status) = candidate.child.try_wait()? else { return Ok(true) };
    if status.code().is_some_and(|code| code != 0) {
        candidate.hear_out().await?;
        let reason = String::from_utf8_lossy(&candidate.said);
        // With nothing said, it had started and then died, which is no reason not to start another.
        if !reason.is_empty() {
            bail!("the supervisor could not start: {}", reason.trim().trim_start_matches("skein: "));
        }
    }
    Ok(false)
}

/// Returns once a tree is up and its session server takes connections.
pub async fn ensure(home: &Home) -> Result<Build> {
    ready(home, Request::Ready { detach: false, retry: false }).await
}

/// Does as [`ensure`], and also starts a worker that had been given up on. It is for when the user asks for new work.
pub async fn revive(home: &Home) -> Result<Build> {
    ready(home, Request::Ready { detach: false, retry: true }).await
}

/// Makes a [`Request::Ready`], and returns the build of the tree that has answered.
pub(crate) async fn ready(home: &Home, request: Request) -> Result<Build> {
    match ask_or_start(home, None, request).await? {
        Reply::Ready(build) => Ok(build),
        other => bail!("the supervisor gave an unexpected answer: {other:?}"),
    }
}

/// Gives what a supervisor held to its successor, starting one from `program` if no client has yet.
///
/// The caller's `lock` is released once there is a successor, which would otherwise kill a caller that takes long.
pub async fn hand_over(
    home: &Home,
    program: Option<&Path>,
    leases: Vec<Lease>,
    detached: bool,
    reason: &str,
    mut lock: Option<Lock>,
) -> Result<()> {
    let mut left = leases.as_slice();
    // With no leases, the successor must still be started and told the rest.
    loop {
        let (batch, rest) = left.split_at(count_that_fits(left));
        let request =
            Request::Adopt { leases: batch.iter().cloned().map(Into::into).collect(), detached, reason: reason.into() };
        ask_or_start(home, program, request).await?;
        drop(lock.take());
        left = rest;
        if left.is_empty() || home.stop_marker().exists() {
            return Ok(());
        }
    }
}

/// How many of the first leases go in one request.
fn count_that_fits(leases: &[Lease]) -> usize {
    /// As JSON an environment grows fourfold, and a request must fit a frame. The largest grant is this large.
    const BATCH_BYTES_MAX: usize = 256 << 10;
    let mut bytes = 0;
    for (count, lease) in leases.iter().enumerate() {
        bytes += lease.grant.weight();
        if bytes > BATCH_BYTES_MAX {
            return count.max(1);
        }
    }
    leases.len()
}
