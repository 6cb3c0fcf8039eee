//! The one way to start another program: describe it in an [`ExecSpec`], and [`spawn`] it.
//!
//! Whatever must hold for every child is done here, and clippy refuses `Command::new` anywhere else.
//!
//! Invariant: a watcher is reaped only after its session is empty, so its pid names that session and no other.

mod lookout;
mod order;
mod record;
mod report;
mod session;
mod spare;
mod spec;
mod watcher;

pub use record::end_orphans;
pub use report::ProgramPid;
pub use session::{GRACE, members, signal_session};
pub use spare::Spare;
pub use spec::{Containment, ExecSpec, Streams};
pub use watcher::run;

use crate::patience::Patience;
use host::Home;
use host::process::{self, Signal};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use report::Reports;
use session::{KILL_TIME, Reach};
use spec::Pipes;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

/// A watcher exits by itself once it has reaped its session. One that takes longer than this is frozen.
const WATCHER_EXIT_TIME: Duration = Duration::from_millis(500);

/// This is half of a pipe's usual capacity.
const READ_BYTES: usize = 32 << 10;

/// A running program, as its owner holds it. Dropping this ends the program.
pub struct Watched {
    child: Child,
    leader: u32,
    pipes: Pipes,
    reach: Reach,
}

enum Child {
    Watcher { process: Box<tokio::process::Child>, link: Reports },
    Direct(DirectChild),
}

struct DirectChild(std::process::Child);

impl Drop for DirectChild {
    fn drop(&mut self) {
        // Neither call does anything once the child has been reaped.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Why [`Watched::collect`] has no output to give.
#[derive(Debug, thiserror::Error)]
pub enum CollectError {
    #[error("it took too long")]
    TooSlow,
    #[error("it printed too much")]
    TooLong,
    #[error("it {}", process::describe_exit(*.0))]
    Failed(ExitStatus),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Starts a program.
pub fn spawn(spec: &ExecSpec<'_>) -> io::Result<Watched> {
    let (Containment::Watcher(home) | Containment::Fenced(home, _)) = spec.containment else {
        let mut command = direct(spec)?;
        let pipes = give_streams_and_env(&mut command, spec)?;
        let process = command.spawn()?;
        let leader = process.id();
        return Ok(Watched { leader, child: Child::Direct(DirectChild(process)), pipes, reach: Reach::Session });
    };
    if let Some(watched) = spare::spawn(spec) {
        return Ok(watched);
    }
    let mut command = watcher_command(home);
    command.args(watcher_arguments(spec));
    let pipes = give_streams_and_env(&mut command, spec)?;
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    if let Containment::Fenced(_, fence) = spec.containment {
        fence.send(&ours, &theirs)?;
    }
    let link = UnixStream::from_std(ours)?;
    process::pass_link(&mut command, theirs.into());
    let process = tokio::process::Command::from(command).spawn()?;
    Ok(Watched::under_watcher(process, link, pipes, spec.containment))
}

fn give_streams_and_env(command: &mut Command, spec: &ExecSpec<'_>) -> io::Result<Pipes> {
    let (pipes, [input, output, errors]) = spec.streams.open()?;
    command.stdin(input).stdout(output).stderr(errors);
    command.env_clear().envs(spec.env.iter().map(|(name, value)| (name, value)));
    Ok(pipes)
}

/// A watcher that has yet to be given a program.
fn watcher_command(home: &Home) -> Command {
    let mut command = process::role_command(home, None, "watcher");
    command.arg(home.watchers_lock()).arg(home.watched());
    command
}

fn watcher_arguments(spec: &ExecSpec<'_>) -> Vec<OsString> {
    let mut arguments = Vec::new();
    if let Containment::Fenced(..) = spec.containment {
        arguments.push(watcher::FENCED.into());
    }
    // The watcher enters the directory, since starting a child there would block this thread until it answered.
    arguments.push(spec.directory.into());
    arguments.extend_from_slice(&spec.words);
    arguments
}

#[expect(clippy::disallowed_methods, reason = "this is `spawn` itself")]
fn direct(spec: &ExecSpec<'_>) -> io::Result<Command> {
    let (program, arguments) = spec.words.split_first().ok_or_else(|| io::Error::other("no program is named"))?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(spec.directory);
    process::kill_on_parent_death(&mut command);
    process::restore_descriptor_limit(&mut command);
    Ok(command)
}

fn taken<T>(pipe: &mut Option<T>) -> io::Result<T> {
    pipe.take().ok_or_else(|| io::Error::other("the program was not given that pipe"))
}

/// Waits for a watcher whose link has closed.
async fn reap(mut watcher: tokio::process::Child) {
    if tokio::time::timeout(WATCHER_EXIT_TIME, watcher.wait()).await.is_err() {
        let _ = watcher.kill().await;
    }
}

impl Watched {
    fn under_watcher(
        process: tokio::process::Child,
        link: UnixStream,
        pipes: Pipes,
        containment: Containment<'_>,
    ) -> Self {
        let reach = if let Containment::Fenced(..) = containment { Reach::Daemons } else { Reach::Session };
        let leader = process.id().unwrap_or(0);
        Self { leader, child: Child::Watcher { process: process.into(), link: Reports::new(link) }, pipes, reach }
    }

    /// The pid of the watcher, which is the id of the program's session. With no watcher, it is the program's pid.
    pub fn leader(&self) -> u32 {
        self.leader
    }

    /// The program's own pid, which is known once [`Self::exit`] has been awaited for a moment.
    pub fn program_pid(&self) -> ProgramPid {
        match &self.child {
            Child::Watcher { link, .. } => link.program_pid(),
            Child::Direct(_) => ProgramPid::known(self.leader),
        }
    }

    /// The pipe to the program's stdin.
    pub fn take_input(&mut self) -> io::Result<pipe::Sender> {
        pipe::Sender::from_owned_fd(taken(&mut self.pipes.input)?.into())
    }

    /// The pipe from the program's stdout.
    pub fn take_output(&mut self) -> io::Result<pipe::Receiver> {
        pipe::Receiver::from_owned_fd(taken(&mut self.pipes.output)?.into())
    }

    /// The pipe from the program's stderr.
    pub fn take_errors(&mut self) -> io::Result<pipe::Receiver> {
        pipe::Receiver::from_owned_fd(taken(&mut self.pipes.errors)?.into())
    }

    /// How the program itself ended, or `None` if its watcher was killed first. It is safe to cancel.
    pub async fn exit(&mut self) -> Option<ExitStatus> {
        match &mut self.child {
            Child::Watcher { link, .. } => link.exit().await,
            Child::Direct(child) => {
                let mut patience = Patience::new(Duration::MAX);
                loop {
                    if let Some(status) = child.0.try_wait().ok()? {
                        return Some(status);
                    }
                    patience.wait().await;
                }
            }
        }
    }

    /// After [`Self::exit`], returns once all that the program left under its watcher has gone. It is safe to cancel.
    pub async fn emptied(&mut self) {
        if let Child::Watcher { link, .. } = &mut self.child {
            link.emptied().await;
            // Finding daemons reads the status of every process, and a watcher that has exited has none.
            self.reach = Reach::Session;
        }
    }

    /// Whether any process is alive under the watcher.
    pub fn has_processes(&self) -> bool {
        !self.reach.members(self.leader).is_empty()
    }

    /// Ends whatever is left, without the watcher's help: SIGTERM, and after `grace` SIGKILL. A program with no watcher
    /// gets SIGKILL at once.
    pub async fn end(self, grace: Duration) {
        let reach = self.reach;
        let Child::Watcher { process, link } = self.child else { return };
        if link.has_said_empty() {
            // The watcher has nothing left to do but exit, which nobody need wait for.
            tokio::spawn(reap(*process));
            return;
        }
        if !grace.is_zero() && reach.signal(self.leader, Signal::SIGTERM) {
            let mut patience = Patience::new(grace);
            while patience.wait().await && !reach.members(self.leader).is_empty() {}
        }
        let mut patience = Patience::new(KILL_TIME);
        while reach.signal(self.leader, Signal::SIGKILL) && patience.wait().await {}
        drop(link);
        reap(*process).await;
    }

    /// All that a [`Containment::Direct`] program prints, if it succeeds within both limits. This blocks.
    pub fn collect(self, bytes_max: u64, time_max: Duration) -> Result<Vec<u8>, CollectError> {
        let mut bytes = Vec::new();
        self.copy_output(&mut bytes, bytes_max, time_max)?;
        Ok(bytes)
    }

    /// Does as [`Self::collect`], for output that is too long to hold.
    pub fn copy_output(mut self, mut sink: impl Write, bytes_max: u64, time_max: Duration) -> Result<(), CollectError> {
        let Child::Direct(child) = &mut self.child else {
            return Err(io::Error::other("a program under a watcher is read through its pipe").into());
        };
        let mut output = taken(&mut self.pipes.output)?;
        let began = Instant::now();
        let mut buffer = vec![0; READ_BYTES];
        let mut bytes = 0;
        loop {
            let left = PollTimeout::try_from(time_max.saturating_sub(began.elapsed())).unwrap_or(PollTimeout::MAX);
            match poll(&mut [PollFd::new(output.as_fd(), PollFlags::POLLIN)], left) {
                Ok(0) => return Err(CollectError::TooSlow),
                Ok(_) => {}
                Err(nix::Error::EINTR) => continue,
                Err(error) => return Err(io::Error::from(error).into()),
            }
            let count = output.read(&mut buffer)?;
            if count == 0 {
                break;
            }
            sink.write_all(&buffer[..count])?;
            bytes += count as u64;
            if bytes > bytes_max {
                return Err(CollectError::TooLong);
            }
        }
        let status = child.0.wait()?;
        if status.success() { Ok(()) } else { Err(CollectError::Failed(status)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Watched {
        let spec = ExecSpec {
            words: vec!["/bin/sh".into(), "-c".into(), script.into()],
            directory: "/".as_ref(),
            env: vec![("PATH".into(), "/usr/bin:/bin".into()), ("GIVEN".into(), "yes".into())],
            streams: Streams::Output,
            containment: Containment::Direct,
        };
        spawn(&spec).unwrap()
    }

    #[test]
    fn a_program_gets_only_the_directory_and_the_environment_of_its_spec() {
        let printed = shell("echo $GIVEN $PWD $CARGO_MANIFEST_DIR").collect(99, Duration::from_secs(60));
        assert_eq!(printed.unwrap(), b"yes /\n");
    }

    #[test]
    fn a_program_that_passes_a_limit_is_ended() {
        for (script, time_max, wanted) in [
            ("exec yes", Duration::from_secs(60), "it printed too much"),
            ("exec sleep 999", Duration::from_millis(20), "it took too long"),
            ("exit 3", Duration::from_secs(60), "it exited with status 3"),
        ] {
            let program = shell(script);
            let pid = program.leader();
            assert_eq!(program.collect(99, time_max).unwrap_err().to_string(), wanted);
            assert!(process::activity(pid).is_none(), "{script}");
        }
    }
}
