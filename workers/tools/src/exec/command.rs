//! One shell command, from its start to its result.

use super::background::{BackgroundJob, Origin, Processes, grace_after};
use super::capture::CaptureStore;
use super::commands::Commands;
use super::enclosure::{Enclosed, Enclosure, NotEnclosed, spec_of};
use super::output::Output;
use super::slots::Slot;
use crate::error::{Result, ToolError};
use crate::halt::{Halt, Reason};
use crate::network::Questions;
use domain::text::{counted, span};
use domain::{SessionId, ToolFailure};
use host::{Home, process};
use proto::Grant;
use proto::tools::ToolResult;
use sandbox::Duty;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep, timeout};
use tree::watched::{self, GRACE, Streams, Watched};

const TIMEOUT: Duration = Duration::from_secs(120);

/// A command for longer than a day belongs in the background, or in a service.
const TIMEOUT_MAX: Duration = Duration::from_secs(24 * 3600);

/// A background command that fails within this time has its error returned.
const SETTLE_TIME: Duration = Duration::from_millis(500);

/// What outlasts the shell by this long has been left behind. Anything else, such as the end of a pipeline, was exiting.
const LEFT_BEHIND_TIME: Duration = Duration::from_millis(50);

/// The live feed is about a screenful, as often as an eye can follow.
const PROGRESS_BYTES: usize = 2 << 10;
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

/// A pipe's usual capacity.
const READ_BYTES: usize = 64 << 10;

/// The most that a pipe can be made to hold, in reads. Whatever comes after that is a background process's.
const FINAL_READS_MAX: usize = 16;

/// Nobody is there to page, edit or type a password, so what would wait for that fails or goes on at once.
const UNATTENDED: [(&str, &str); 11] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];

pub(crate) struct Script {
    pub(crate) text: String,
    /// Variables beside those of the grant.
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) until: Until,
    pub(crate) confinement: Confinement,
}

/// Whether a command runs in the sandbox.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Confinement {
    Outside,
    /// On a machine that has no sandbox it runs outside, since it has then been asked about as any command is.
    WherePossible,
    Required,
}

/// How long the call waits for its command.
#[derive(Clone, Copy)]
pub(crate) enum Until {
    /// The call waits for the shell to exit, and ends it after this long.
    Exit(Duration),
    /// The call waits a moment, and leaves the command running.
    Settled,
}

impl Until {
    /// Waits for the exit, with the timeout that the model asked for, if any.
    pub(crate) fn exit(timeout_ms: Option<u64>) -> Self {
        Self::Exit(timeout_of(timeout_ms))
    }
}

/// How long to wait, given what the model asked for.
pub(crate) fn timeout_of(timeout_ms: Option<u64>) -> Duration {
    match timeout_ms {
        None | Some(0) => TIMEOUT,
        Some(ms) => Duration::from_millis(ms).min(TIMEOUT_MAX),
    }
}

/// Shows the user the end of a call's output, and how many bytes there are in all.
pub(crate) struct Progress(Box<dyn Fn(String, u64) + Send + Sync>);

impl Progress {
    pub(crate) fn new(show: impl Fn(String, u64) + Send + Sync + 'static) -> Self {
        Self(Box::new(show))
    }

    pub(crate) fn show(&self, tail: String, bytes: u64) {
        (self.0)(tail, bytes);
    }
}

enum Ending {
    Exited(ExitStatus),
    WatcherKilled,
    TimedOut(Duration),
    /// The shell is left running.
    Settled,
    Halted(Reason),
}

/// Runs the commands of one call.
pub(crate) struct Shell<'a> {
    /// The shell itself. Finding it looks at every directory in `PATH`, any of which may hang.
    pub(crate) program: &'a Path,
    pub(crate) home: &'a Home,
    pub(crate) session: &'a SessionId,
    /// The session whose share the commands take, and whose jobs they become. For a subagent, that is its parent.
    pub(crate) owner: &'a SessionId,
    pub(crate) grant: &'a Arc<Grant>,
    pub(crate) enclosure: &'a Enclosure,
    pub(crate) commands: &'a Commands,
    pub(crate) halt: &'a Halt,
    pub(crate) progress: &'a Progress,
    pub(crate) questions: &'a Questions,
}

impl Shell<'_> {
    /// Gives the result when the shell exits, and with it whatever is still running.
    pub(crate) async fn run(&self, script: Script) -> Result<(ToolResult, Option<BackgroundJob>)> {
        if let Until::Settled = script.until
            && let Some(shortage) = self.commands.jobs().shortage(self.owner)
        {
            return Err(ToolError::not_run(shortage));
        }
        let _slot = self.wait_for_slot().await?;
        let enclosed = self.enclose(&script).await?;
        let mut processes = self.start(&script, enclosed.as_deref())?;
        let mut output = Output::new(CaptureStore::of(self.home, self.grant));
        let mut buffer = vec![0; READ_BYTES];
        let ending = self.follow(&mut processes, &mut buffer, &mut output, script.until).await;

        let origin = match ending {
            Ending::Settled => Some(Origin::Background),
            Ending::Exited(_) if has_left_some(&mut processes.watched).await => Some(Origin::LeftBehind),
            _ => None,
        };
        let notes = Box::pin(network_notes(&processes, origin)).await;
        let shortage = origin.and_then(|_| self.commands.jobs().shortage(self.owner));
        if let Some(origin) = origin.filter(|_| shortage.is_none()) {
            read_rest(&processes.pipe, &mut buffer, &mut output);
            let (mut text, redactor) = output.hand_over();
            for note in notes {
                add_line(&mut text, &format!("[{note}]\n"));
            }
            let job = BackgroundJob::new(self, &script.text, &text, redactor, processes, origin);
            let mut result = ending.into_result(text);
            add_line(&mut result.output, &job.note(enclosed.is_some()));
            result.jobs.extend(job.started());
            return Ok((result, Some(job)));
        }

        let grace = match &ending {
            Ending::Halted(reason) => grace_after(reason),
            Ending::Exited(_) if origin.is_none() => Duration::ZERO,
            _ => GRACE,
        };
        processes.watched.end(grace).await;
        read_rest(&processes.pipe, &mut buffer, &mut output);
        let mut result = ending.into_result(output.finish());
        if let Some(note) = enclosed.and_then(|enclosed| enclosed.explain(&result)) {
            add_line(&mut result.output, &note);
        }
        for note in notes {
            add_line(&mut result.output, &format!("[{note}]"));
        }
        if let Some(shortage) = shortage {
            add_line(&mut result.output, &format!("[What it left running was ended: {shortage}.]"));
        }
        Ok((result, None))
    }

    pub(super) async fn wait_for_slot(&self) -> Result<Slot> {
        let slots = self.commands.slots();
        let mut slot = slots.claim(self.owner);
        if !slot.is_granted() {
            self.progress.show(format!("[Waiting for its turn behind {}.]", counted(slots.running(), "command")), 0);
            slot = self.halt.unless_raised(slot.granted()).await.ok_or(ToolError::InterruptedBeforeRun)?;
            self.progress.show(String::new(), 0);
        }
        self.commands.require_memory()?;
        Ok(slot)
    }

    /// This is all boxed, so that a command outside the sandbox holds no room for it.
    pub(super) async fn enclose(&self, script: &Script) -> Result<Option<Box<Enclosed>>> {
        if script.confinement == Confinement::Outside {
            return Ok(None);
        }
        let (duty, questions) = match script.until {
            Until::Exit(_) => (Duty::Brief, Some(self.questions.clone())),
            Until::Settled => (Duty::Lasting, None),
        };
        self.questions.set_command(&script.text, self.grant);
        let enclosing = Box::pin(self.enclosure.enclose(self.home, self.grant, duty, questions));
        match self.halt.unless_raised(enclosing).await.ok_or(ToolError::InterruptedBeforeRun)? {
            Ok(enclosed) => Ok(Some(Box::new(enclosed))),
            Err(NotEnclosed::Unavailable(_)) if script.confinement == Confinement::WherePossible => Ok(None),
            Err(error) => Err(ToolError::not_run(error)),
        }
    }

    fn start(&self, script: &Script, enclosed: Option<&Enclosed>) -> Result<Processes> {
        self.spawn(script, enclosed).map_err(|error| match error.kind() {
            io::ErrorKind::ArgumentListTooLong => {
                ToolError::not_run("the command is too long; write it to a file and run that")
            }
            _ => ToolError::not_run(format!("the shell could not be started ({error})")),
        })
    }

    fn spawn(&self, script: &Script, enclosed: Option<&Enclosed>) -> io::Result<Processes> {
        let words = vec![self.program.into(), "-c".into(), script.text.clone().into()];
        let streams = match script.until {
            Until::Exit(_) => Streams::Merged,
            Until::Settled => Streams::InputAndMerged,
        };
        let mut spec = spec_of(self.home, self.grant, enclosed, words, streams);
        spec.env.extend_from_slice(&script.env);
        spec.env.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
        spec.env.push(("PWD".into(), spec.directory.into()));
        let mut watched = watched::spawn(&spec)?;
        let pipe = watched.take_output()?;
        let input = watched.take_input().ok();
        let registration = self.commands.register(self, &watched);
        let pass = enclosed.map(|enclosed| enclosed.pass.clone());
        if let Some(pass) = &pass {
            pass.attach(watched.leader());
        }
        Ok(Processes { watched, pipe, input, registration, pass })
    }

    /// Reads and shows the output until the wait is over.
    async fn follow(&self, processes: &mut Processes, buffer: &mut [u8], output: &mut Output, until: Until) -> Ending {
        let Processes { watched, pipe, .. } = processes;
        let mut deadline = pin!(self.questions.sleep_unless_asking(match until {
            Until::Exit(timeout) => timeout,
            Until::Settled => SETTLE_TIME,
        }));
        let pid = watched.program_pid();
        let mut halted = pin!(self.halt.raised());
        let mut next_report = pin!(sleep(PROGRESS_EVERY));
        let mut is_open = true;
        let mut has_news = false;
        loop {
            // Reading comes last, so that a flood cannot hold off a timeout or a cancel.
            tokio::select! {
                biased;
                status = watched.exit() => return status.map_or(Ending::WatcherKilled, Ending::Exited),
                reason = &mut halted => return Ending::Halted(reason),
                () = &mut deadline => match until {
                    Until::Exit(timeout) => return Ending::TimedOut(timeout),
                    Until::Settled if pid.get().is_some() => return Ending::Settled,
                    // The machine is so busy that the watcher has yet to start the shell.
                    Until::Settled => deadline.set(self.questions.sleep_unless_asking(SETTLE_TIME)),
                },
                () = &mut next_report, if has_news => {
                    self.progress.show(output.end(PROGRESS_BYTES), output.total_bytes());
                    next_report.as_mut().reset(Instant::now() + PROGRESS_EVERY);
                    has_news = false;
                }
                read = pipe.read(buffer), if is_open => match read {
                    Ok(bytes @ 1..) => {
                        output.push(&buffer[..bytes]);
                        has_news = true;
                    }
                    _ => is_open = false,
                },
            }
        }
    }
}

/// What the result is to say of the hosts that were refused, and of the servers of what is left running.
async fn network_notes(processes: &Processes, left_running: Option<Origin>) -> Vec<String> {
    let Some(pass) = &processes.pass else { return Vec::new() };
    pass.end_call();
    if left_running.is_some() {
        pass.show_servers().await;
    }
    pass.take_notes()
}

/// Whether a shell that has exited has left any process running.
pub(super) async fn has_left_some(watched: &mut Watched) -> bool {
    timeout(LEFT_BEHIND_TIME, watched.emptied()).await.is_err() && watched.has_processes()
}

fn add_line(output: &mut String, line: &str) {
    if !output.is_empty() && !output.ends_with('\n') {
        output.push('\n');
    }
    output.push_str(line);
}

/// Reads past tokio, which may not have heard yet that the pipe has more.
fn read_rest(pipe: &pipe::Receiver, buffer: &mut [u8], output: &mut Output) {
    for _ in 0..FINAL_READS_MAX {
        let Ok(bytes @ 1..) = nix::unistd::read(pipe, buffer) else { break };
        output.push(&buffer[..bytes]);
    }
}

impl Ending {
    fn into_result(self, mut output: String) -> ToolResult {
        let (cause, note) = match self {
            Self::Exited(status) if status.success() => return ToolResult::success(output),
            Self::Settled => return ToolResult::success(output),
            Self::Exited(status) => {
                let how = process::describe_exit(status).replace("killed", "was killed");
                (ToolFailure::Error, format!("The command {how}."))
            }
            Self::WatcherKilled => {
                (ToolFailure::Unknown, ToolResult::unknown("the process that watched it was killed").output)
            }
            Self::TimedOut(timeout) => {
                let cure = "Give a longer `timeout`, in milliseconds, or set `background`.";
                (ToolFailure::Error, format!("Timed out after {} and was ended. {cure}", span(timeout)))
            }
            Self::Halted(Reason::Cancelled) => (ToolFailure::Interrupted, "Interrupted by the user.".into()),
            Self::Halted(Reason::Memory(why)) => (ToolFailure::Error, why),
        };
        add_line(&mut output, &note);
        ToolResult::failed(cause, output)
    }
}
