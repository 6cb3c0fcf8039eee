//! Programs that cannot outlive whoever started them.
//!
//! Each runs under a *watcher*: a small process that leads a session of its own, starts the program, reports its exit
//! status, and ends the whole session when its socket to the owner closes. A parent-death signal would miss
//! grandchildren, and macOS has none.
//!
//! Invariant: the watcher is reaped only after its session is empty, so its pid names that session and no other.

use crate::Patience;
use anyhow::{Context, Result};
use host::process::{self, Signal};
use host::{Home, Lock};
use nix::sys::wait::{WaitStatus, wait};
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

/// Between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(2);

/// A process that SIGKILL has not ended by now is stuck in the kernel, and waiting will not help.
const KILL_TIME: Duration = Duration::from_secs(2);

/// As a shell reports a program that it could not start.
const NOT_STARTED: i32 = 127;

/// A program's stdin, stdout and stderr.
pub type Pipes = (pipe::Sender, pipe::Receiver, pipe::Receiver);

/// The owner's end. Dropping it ends the program.
pub struct Watched {
    watcher: tokio::process::Child,
    link: UnixStream,
    leader: u32,
}

fn members(leader: u32) -> Vec<u32> {
    process::members(&[leader]).swap_remove(0)
}

/// Returns whether the session had anything in it.
pub fn signal_session(leader: u32, signal: Signal) -> bool {
    let members = members(leader);
    members.iter().for_each(|pid| process::signal(*pid, signal));
    !members.is_empty()
}

impl Watched {
    /// Starts `words` with exactly `env`, no terminal and no stdin. The pipe carries its stdout and stderr.
    pub fn start(
        home: &Home,
        words: &[impl AsRef<OsStr>],
        directory: &Path,
        env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> io::Result<(Self, pipe::Receiver)> {
        let (output, input) = io::pipe()?;
        let watched =
            Self::spawn(home, words, directory, env, [Stdio::null(), input.try_clone()?.into(), input.into()])?;
        Ok((watched, pipe::Receiver::from_owned_fd(OwnedFd::from(output))?))
    }

    /// As [`Self::start`], with a pipe for each standard stream.
    pub fn start_piped(
        home: &Home,
        words: &[String],
        directory: &Path,
        env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> io::Result<(Self, Pipes)> {
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let watched = Self::spawn(home, words, directory, env, [input.0.into(), output.1.into(), errors.1.into()])?;
        let receiver = |end: io::PipeReader| pipe::Receiver::from_owned_fd(end.into());
        Ok((watched, (pipe::Sender::from_owned_fd(input.1.into())?, receiver(output.0)?, receiver(errors.0)?)))
    }

    /// As [`Self::start`], on a pseudo-terminal.
    pub fn start_on(
        terminal: OwnedFd,
        home: &Home,
        words: &[String],
        directory: &Path,
        env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> io::Result<Self> {
        Self::spawn(
            home,
            words,
            directory,
            env,
            [terminal.try_clone()?.into(), terminal.try_clone()?.into(), terminal.into()],
        )
    }

    fn spawn(
        home: &Home,
        words: &[impl AsRef<OsStr>],
        directory: &Path,
        env: impl IntoIterator<Item = (OsString, OsString)>,
        [stdin, stdout, stderr]: [Stdio; 3],
    ) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut command = process::role_command(home, None, "watcher");
        command.arg(home.watchers_lock()).args(words).current_dir(directory).env_clear().envs(env);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        process::pass_link(&mut command, theirs.into());
        let watcher = tokio::process::Command::from(command).spawn()?;
        ours.set_nonblocking(true)?;
        Ok(Self { leader: watcher.id().unwrap_or(0), watcher, link: UnixStream::from_std(ours)? })
    }

    /// The watcher's pid, which is the id of the program's session.
    pub fn leader(&self) -> u32 {
        self.leader
    }

    /// How the program itself ended; `None` if its watcher was killed first. Safe to cancel.
    pub async fn exit(&mut self) -> Option<ExitStatus> {
        // Written at once, so read at once.
        let mut status = [0; 4];
        (self.link.read(&mut status).await.ok()? == 4).then(|| ExitStatus::from_raw(i32::from_le_bytes(status)))
    }

    /// After [`Self::exit`]: returns once all that the program left running has gone too. Safe to cancel.
    pub async fn emptied(&mut self) {
        let _ = self.link.read(&mut [0]).await;
    }

    /// Ends whatever is left, without the watcher's help: SIGTERM, then after `grace` SIGKILL.
    pub async fn end(mut self, grace: Duration) {
        if !grace.is_zero() && signal_session(self.leader, Signal::SIGTERM) {
            let mut patience = Patience::new(grace);
            while patience.wait().await && !members(self.leader).is_empty() {}
        }
        let mut patience = Patience::new(KILL_TIME);
        while signal_session(self.leader, Signal::SIGKILL) && patience.wait().await {}
        // It exits by itself once it has reaped them, unless it is frozen.
        drop(self.link);
        if tokio::time::timeout(Duration::from_millis(500), self.watcher.wait()).await.is_err() {
            let _ = self.watcher.kill().await;
        }
    }
}

/// The `watcher` role. Its arguments are the watchers' lock, the program, and the program's arguments.
pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let mut link = process::inherited_link()?;
    let [lock, program, arguments @ ..] = arguments else { anyhow::bail!("no program to watch") };
    let _lock = Lock::share(Path::new(lock));
    process::survive_group_signals();
    process::become_subreaper();
    process::volunteer_for_oom_kill();
    // If it has been stopped, it must still wake to do its job.
    process::signal_on_parent_death(Signal::SIGCONT);

    // A group of its own, so that its `kill -KILL 0` spares the watcher.
    let mut command = Command::new(program);
    if io::IsTerminal::is_terminal(&io::stdin()) {
        host::terminal::put_in_foreground(&mut command);
    }
    let child = match command.args(arguments).process_group(0).spawn() {
        Ok(child) => child.id(),
        Err(error) => {
            let _ = writeln!(io::stderr(), "cannot start {}: {error}", program.display());
            link.write_all(&(NOT_STARTED << 8).to_le_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    let (leader, mut owner) = (std::process::id(), link.try_clone()?);
    let watch = move || {
        let _ = owner.read_exact(&mut [0]);
        end_session(leader);
    };
    std::thread::Builder::new()
        .stack_size(64 << 10)
        .spawn(watch)
        .inspect_err(|_| end_session(leader))
        .context("no thread")?;

    let mut exited = false;
    while !(exited && members(leader).is_empty()) {
        let status = match wait() {
            Ok(WaitStatus::Exited(pid, code)) if pid.as_raw() as u32 == child => code << 8,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid.as_raw() as u32 == child => signal as i32,
            Ok(_) => continue,
            // What is left is not ours to wait for (macOS), or the signal is one that nix has no name for.
            Err(_) if exited || process::is_alive(child) => {
                std::thread::sleep(Duration::from_millis(500));
                continue;
            }
            Err(_) => Signal::SIGKILL as i32,
        };
        exited = true;
        let _ = link.write_all(&status.to_le_bytes());
    }
    reap();
    Ok(ExitCode::SUCCESS)
}

/// Collects the dead, which in a container nobody else may do.
fn reap() {
    use nix::sys::wait::{WaitPidFlag, waitpid};
    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status != WaitStatus::StillAlive) {}
}

fn end_session(leader: u32) {
    const LOOK: Duration = Duration::from_millis(20);
    let looks = |time: Duration| 0..time.as_millis() / LOOK.as_millis();
    let pause = |more: bool| more.then(|| std::thread::sleep(LOOK)).is_some();
    signal_session(leader, Signal::SIGTERM);
    looks(GRACE).all(|_| pause(!members(leader).is_empty()));
    looks(KILL_TIME).all(|_| pause(signal_session(leader, Signal::SIGKILL)));
    reap();
    std::process::exit(0);
}
