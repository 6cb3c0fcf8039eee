//! One run of a worker process: spawning it, and the task that holds its link until it has exited.

use super::ORDER_LIMITS;
use crate::child::{Child, ChildId, Process};
use crate::input::{Cx, Input};
use crate::machine::lifecycle::{Cause, Kind};
use host::{Home, process};
use mailbox::{Address, Connection, Receiver, WireError, queue};
use proto::link::{FromWorker, ToWorker, Welcome};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::oneshot;

/// A worker whose link has closed is exiting. If it has not by now, it never will.
const EXIT_TIME: Duration = Duration::from_secs(2);

/// The other threads of a process end within this long of its first.
const REAP_TIME: Duration = Duration::from_secs(1);

pub(crate) fn spawn(
    home: &Home,
    id: ChildId,
    child: &Child,
    welcome: Welcome,
    backlog: Vec<ToWorker>,
    cx: &mut Cx,
) -> io::Result<Process> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = process::role_command(home, None, child.spec.role.name());
    if let Welcome::Gateway(serving) = &welcome {
        // It makes the grants of its clients' turns.
        command
            .env_clear()
            .envs(serving.grant.loan.env.iter().cloned())
            .envs(home.root().map(|root| (proto::HOME_VARIABLE, root)));
    }
    host::heap::tune_worker(&mut command);
    if let Welcome::Renderer { attachment } = &welcome {
        // It shows the time of day, and the tree may have been started from a terminal in another zone.
        command.env_remove("TZ").envs(attachment.grant.loan.env.iter().filter(|(name, _)| name == "TZ").cloned());
    }
    process::pass_link(&mut command, theirs.into());
    let mut running = tokio::process::Command::from(command).spawn()?;
    let (sender, orders) = queue(format!("to {}", child.spec.name), ORDER_LIMITS);
    let (kill, killed) = oneshot::channel();
    let mut process = Process::new(running.id().unwrap_or(0), sender, kill);
    // It owes `Ready` as it would owe the answer to a probe.
    process.watchdog.expect();
    let mut link = Link { id, supervisor: cx.address(), descriptors: child.descriptors(), last_words: None };
    let run = async move {
        let linked = async {
            match link.talk(ours, welcome, backlog, orders).await {
                Err(WireError::Version(_)) => link.report(Input::Outdated).await,
                Ok(()) | Err(WireError::HungUp) => {
                    let _ = tokio::time::timeout(EXIT_TIME, running.wait()).await;
                }
                Err(error) => link.last_words = Some(error.to_string()),
            }
        };
        tokio::select! {
            () = linked => {}
            _ = killed => {}
        }
        // The terminal is closed on another thread, by whoever holds it last.
        link.descriptors = None;
        let _ = running.start_kill();
        let cause = match reap(&mut running).await {
            Some(Ok(status)) => cause(status, link.last_words.take()),
            Some(Err(error)) => Cause::new(Kind::Fault, error.to_string()),
            None => Cause::new(Kind::Outside, "ended, with a thread that still hangs on a mount"),
        };
        link.report(Input::Exited(id, cause)).await;
    };
    cx.spawn(run).detach();
    Ok(process)
}

/// `None` if the worker is dead but for a thread that the system cannot end. That thread holds none of its locks.
async fn reap(running: &mut tokio::process::Child) -> Option<io::Result<ExitStatus>> {
    let pid = running.id().unwrap_or(0);
    loop {
        let is_dead = !process::is_alive(pid);
        match tokio::time::timeout(REAP_TIME, running.wait()).await {
            Ok(status) => return Some(status),
            Err(_) if is_dead => return None,
            Err(_) => {}
        }
    }
}

/// The supervisor's end of a worker's link.
struct Link {
    id: ChildId,
    supervisor: Address<Input>,
    descriptors: Option<Arc<[OwnedFd; 2]>>,
    /// Why the worker is about to exit, if it has said so.
    last_words: Option<String>,
}

impl Link {
    async fn report(&self, input: Input) {
        let _ = self.supervisor.send(input).await;
    }

    async fn talk(
        &mut self,
        socket: UnixStream,
        welcome: Welcome,
        backlog: Vec<ToWorker>,
        orders: Receiver<ToWorker>,
    ) -> Result<(), WireError> {
        let connection = Connection::link(socket).await?;
        if let Some(descriptors) = self.descriptors.take() {
            connection.send_descriptors([descriptors[0].as_fd(), descriptors[1].as_fd()]).await?;
        }
        let (mut inbound, mut outbound) = connection.split::<FromWorker, Welcome>();
        outbound.send(welcome).await?;
        // A renderer's welcome may be large, and it has now been decoded, copied and encoded again.
        host::heap::trim();
        let mut outbound = outbound.retype();
        for order in backlog {
            outbound.send(order).await?;
        }
        let write = async {
            let _ = outbound.drain(orders).await;
            // What it said before it died is still to be read.
            std::future::pending().await
        };
        let read = async {
            loop {
                match inbound.recv().await? {
                    FromWorker::Fatal(words) => self.last_words = Some(words),
                    message => self.report(Input::Worker(self.id, message)).await,
                }
            }
        };
        tokio::select! {
            ended = read => ended,
            never = write => never,
        }
    }
}

fn cause(status: ExitStatus, last_words: Option<String>) -> Cause {
    use process::Signal::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
    let is_from_outside =
        [SIGKILL, SIGTERM, SIGINT, SIGHUP].iter().any(|signal| status.signal() == Some(*signal as i32));
    match (last_words, status.code()) {
        (Some(words), _) => Cause::new(Kind::Fault, domain::text::one_line(&words, 500)),
        (None, Some(0)) => Cause::new(Kind::Planned, "finished"),
        (None, Some(code)) if code == i32::from(::tree::worker::PANICKED) => Cause::new(Kind::Fault, "panicked"),
        (None, _) => {
            Cause::new(if is_from_outside { Kind::Outside } else { Kind::Fault }, process::describe_exit(status))
        }
    }
}
