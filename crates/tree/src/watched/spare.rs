//! A watcher that is started before its program is known, so that the program does not wait for it.
//!
//! Starting a watcher takes as long as a short command does. One that is started while a call is being synced to the disk
//! is ready by the time that the call may run.
//!
//! Invariant: a process has at most one spare, and none once every [`Spare`] has been dropped.

use super::order::Order;
use super::spec::{Containment, ExecSpec};
use super::{Watched, watcher_arguments, watcher_command};
use host::{Home, fault, process};
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};

static IDLE: Mutex<Option<IdleWatcher>> = Mutex::new(None);

fn idle() -> MutexGuard<'static, Option<IdleWatcher>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The watcher exits when this is dropped, since its link then closes.
struct IdleWatcher {
    process: tokio::process::Child,
    ours: UnixStream,
    /// The watcher's end of the link, whose buffer is sized for each message.
    theirs: UnixStream,
}

/// While this is held, the next program that needs a watcher finds one ready.
pub struct Spare {
    pid: u32,
}

impl Spare {
    /// `None` if there is a spare already, or if none can be started. A program then gets a watcher in the usual way.
    pub fn start(home: &Home) -> Option<Self> {
        let mut idle = idle();
        if idle.is_some() {
            return None;
        }
        let watcher = IdleWatcher::start(home).ok()?;
        let pid = watcher.process.id()?;
        *idle = Some(watcher);
        Some(Self { pid })
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        let unused = idle().take_if(|watcher| watcher.process.id() == Some(self.pid));
        if let Some(mut watcher) = unused {
            // If it has been stopped, it would not see its link close.
            let _ = watcher.process.start_kill();
        }
    }
}

impl IdleWatcher {
    fn start(home: &Home) -> io::Result<Self> {
        let mut command = watcher_command(home);
        // A sandbox's first process is a copy of the watcher, and must not show the owner's environment to the command.
        command.env_clear().envs(std::env::var_os(fault::VARIABLE).map(|value| (fault::VARIABLE, value)));
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        process::pass_link(&mut command, theirs.try_clone()?.into());
        Ok(Self { process: tokio::process::Command::from(command).spawn()?, ours, theirs })
    }
}

/// Has the spare start the program. With `None`, the program has not been started and will not be.
pub(super) fn spawn(spec: &ExecSpec<'_>) -> Option<Watched> {
    let IdleWatcher { mut process, ours, theirs } = idle().take()?;
    if !matches!(process.try_wait(), Ok(None)) {
        return None;
    }
    let order = Order { arguments: watcher_arguments(spec), env: spec.env.clone() }.encode()?;
    let (pipes, streams) = spec.streams.open().ok()?;
    // Nothing may fail once the watcher has all that it needs, or the program would be started a second time.
    let link = tokio::net::UnixStream::from_std(ours.try_clone().ok()?).ok()?;
    Order::send(&order, &streams, &ours, &theirs).ok()?;
    if let Containment::Fenced(_, fence) = spec.containment {
        fence.send(&ours, &theirs).ok()?;
    }
    Some(Watched::under_watcher(process, link, pipes, spec.containment))
}
