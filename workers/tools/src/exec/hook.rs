//! One run of one hook: its input, its two outputs and its exit.

use super::command::{Confinement, Script, Shell, Until, has_left_some};
use super::enclosure::spec_of;
use crate::error::ToolError;
use crate::halt::Reason;
use domain::text::{lossy, size, span};
use hooks::Exit;
use host::process;
use mailbox::meanwhile;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::time::{sleep, timeout};
use tree::watched::{self, GRACE, Streams, Watched};

/// A hook's answer may hold a whole file that is about to be written.
const STDOUT_BYTES_MAX: usize = 1 << 20;

/// More is read than is shown, so that a key is not cut in two before it is taken out.
const STDERR_BYTES_MAX: usize = 2 * hooks::TEXT_BYTES_MAX;

/// A test suite may print much, and what is not kept is dropped. A hook that prints this much will not stop by itself.
const FLOOD_BYTES: usize = 16 << 20;

/// What a hook leaves running, such as a sound or a notification, has this long. `tools` stays up for longer than that.
const LEFT_BEHIND_TIME: Duration = Duration::from_secs(10);

/// The most that a pipe can be made to hold.
const PIPE_BYTES_MAX: usize = 1 << 20;
const READ_BYTES: usize = 16 << 10;

pub(crate) struct HookRun<'a> {
    pub(crate) command: &'a str,
    /// It runs here, and is told that this is the project's directory.
    pub(crate) directory: &'a Path,
    pub(crate) input: &'a [u8],
    pub(crate) timeout: Duration,
    pub(crate) confinement: Confinement,
}

/// The start of what has come through one pipe.
struct Printed {
    pipe: pipe::Receiver,
    is_open: bool,
    kept: Vec<u8>,
    kept_max: usize,
    bytes: usize,
}

impl Printed {
    fn new(pipe: pipe::Receiver, kept_max: usize) -> Self {
        Self { pipe, is_open: true, kept: Vec::new(), kept_max, bytes: 0 }
    }

    fn push(&mut self, read: &[u8]) {
        self.is_open = !read.is_empty();
        self.bytes += read.len();
        self.kept.extend(read.iter().take(self.kept_max - self.kept.len()));
    }

    /// It is safe to cancel.
    async fn read(&mut self) {
        let mut buffer = vec![0; READ_BYTES];
        let bytes = self.pipe.read(&mut buffer).await.unwrap_or(0);
        self.push(&buffer[..bytes]);
    }

    /// Reads past tokio, which may not have heard yet that the pipe has more.
    fn finish(&mut self) -> String {
        let mut buffer = vec![0; READ_BYTES];
        for _ in 0..PIPE_BYTES_MAX / READ_BYTES {
            let Ok(bytes @ 1..) = nix::unistd::read(&self.pipe, &mut buffer) else { break };
            self.push(&buffer[..bytes]);
        }
        lossy(&std::mem::take(&mut self.kept)).into_owned()
    }
}

impl Shell<'_> {
    /// The error is for a hook that could not be started.
    pub(crate) async fn run_hook(&self, run: HookRun<'_>) -> Result<Exit, ToolError> {
        let slot = self.wait_for_slot().await?;
        let until = Until::Exit(run.timeout);
        let script = Script { text: run.command.into(), env: Vec::new(), until, confinement: run.confinement };
        let enclosed = self.enclose(&script).await?;
        let words = vec![self.program.into(), "-c".into(), script.text.into()];
        let mut spec = spec_of(self.home, self.grant, enclosed.as_deref(), words, Streams::Separate);
        spec.directory = run.directory;
        spec.env
            .extend(["PWD", "CLAUDE_PROJECT_DIR", "SKEIN_PROJECT_DIR"].map(|name| (name.into(), run.directory.into())));
        let not_started = |error: io::Error| ToolError::not_run(format!("the shell could not be started ({error})"));
        let mut watched = watched::spawn(&spec).map_err(not_started)?;
        let registration = self.commands.register(self, &watched);
        if let Some(enclosed) = &enclosed {
            enclosed.pass.attach(watched.leader());
        }
        let mut input = watched.take_input().map_err(not_started)?;
        let mut stdout = Printed::new(watched.take_output().map_err(not_started)?, STDOUT_BYTES_MAX);
        let mut stderr = Printed::new(watched.take_errors().map_err(not_started)?, STDERR_BYTES_MAX);
        // A hook need not read its input.
        let write = async move {
            let _ = input.write_all(run.input).await;
        };
        let ending = meanwhile(self.follow_hook(&mut watched, &mut stdout, &mut stderr, run.timeout), write).await;
        let code = match ending {
            Ok(code) => code,
            Err(how) => {
                watched.end(GRACE).await;
                return Ok(Exit::Failed(how));
            }
        };
        let mut texts = [stdout.finish(), stderr.finish()];
        for text in &mut texts {
            self.grant.redact(text);
        }
        if has_left_some(&mut watched).await {
            tokio::spawn(async move {
                let _held = (slot, registration, enclosed, stdout.pipe, stderr.pipe);
                let _ = timeout(LEFT_BEHIND_TIME, watched.emptied()).await;
                watched.end(GRACE).await;
            });
        } else {
            watched.end(Duration::ZERO).await;
        }
        let [stdout, stderr] = texts;
        Ok(Exit::Exited { code, stdout, stderr })
    }

    /// Gives the exit status. The error is as for [`Exit::Failed`].
    async fn follow_hook(
        &self,
        watched: &mut Watched,
        stdout: &mut Printed,
        stderr: &mut Printed,
        time_max: Duration,
    ) -> Result<i32, String> {
        let mut deadline = pin!(sleep(time_max));
        let mut halted = pin!(self.halt.raised());
        while stdout.bytes + stderr.bytes <= FLOOD_BYTES {
            // Reading comes last, so that a flood cannot hold off a timeout or a cancel.
            tokio::select! {
                biased;
                status = watched.exit() => {
                    let status = status.ok_or("has an unknown outcome, since the process that watched it was killed")?;
                    return status.code().ok_or_else(|| process::describe_exit(status).replace("killed", "was killed"));
                }
                reason = &mut halted => return Err(match reason {
                    Reason::Cancelled => "was interrupted".into(),
                    Reason::Memory(_) => "was ended, since commands took too much memory".into(),
                }),
                () = &mut deadline => return Err(format!("was ended, since it ran past its `timeout` of {}", span(time_max))),
                () = stderr.read(), if stderr.is_open => {}
                () = stdout.read(), if stdout.is_open => {}
            }
        }
        Err(format!("was ended, since it printed over {}", size(FLOOD_BYTES as u64)))
    }
}
