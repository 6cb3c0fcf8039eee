//! `skein start`: the user's foreground process. It lends the terminal, forwards keys and signals, and restores it.
//!
//! Keys go through this process and a pipe. So they wait there while a renderer is replaced, and when this process is
//! stopped or dies, nothing is left to take them from the shell.

use crate::args::Start;
use crate::launch::{self, Launch};
use crate::out::note;
use anyhow::{Context, Result, bail, ensure};
use host::{Home, Service, process, terminal};
use mailbox::{Connection, Lane, WireError};
use proto::front::{Attachment, FromFront, Leave, TerminalModes};
use proto::{SessionId, SessionInfo};
use renderer::ViewFile;
use std::io::{self, IsTerminal, PipeReader, Write};
use std::os::fd::AsFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;

/// After this the terminal is handed back whether or not the supervisor has said that the renderer is dead.
const LEAVE_TIME: Duration = Duration::from_secs(2);

/// Supervisors that each die within a second, after which the user is better off with an error.
const QUICK_DEATHS_MAX: u32 = 20;

const CTRL_C: u8 = 3;

/// A terminal in raw mode. Dropping this hands it back, in a panic too.
pub(crate) struct Taken(TerminalModes);

impl Taken {
    pub(crate) fn take(command: &str, instead: &str) -> Result<Self> {
        require_terminal(command, instead)?;
        let taken = Self(terminal::modes(io::stdout())?);
        terminal::take(io::stdout().as_fd()).context("could not set the terminal up")?;
        Ok(taken)
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        terminal::hand_back(io::stdout().as_fd(), &self.0);
    }
}

fn require_terminal(command: &str, instead: &str) -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "`skein {command}` needs a terminal; in a script, use {instead}"
    );
    Ok(())
}

/// The signals that ask a foreground process to go.
pub(crate) struct Farewells([Signal; 4]);

impl Farewells {
    pub(crate) fn listen() -> io::Result<Self> {
        let [a, b, c, d] =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()].map(signal);
        Ok(Self([a?, b?, c?, d?]))
    }

    pub(crate) async fn next(&mut self) {
        let [a, b, c, d] = &mut self.0;
        tokio::select! { _ = a.recv() => {} _ = b.recv() => {} _ = c.recv() => {} _ = d.recv() => {} }
    }
}

/// Whether something takes what is in the pipe, in about the time that a restart needs.
fn is_read(pipe: &PipeReader) -> bool {
    use nix::poll::{PollFd, PollFlags, poll};
    (0..200).any(|_| {
        std::thread::sleep(Duration::from_millis(5));
        poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], 0u8) == Ok(0)
    })
}

/// Copies keys into a pipe. The receiver changes when the terminal has gone, or a Ctrl+C finds no renderer to take it.
pub(crate) fn forward_keys() -> io::Result<(PipeReader, watch::Receiver<()>)> {
    let ((reader, mut writer), (alive, gone)) = (io::pipe()?, watch::channel(()));
    let unread = reader.try_clone()?;
    let copy = move || {
        let (_alive, mut buffer) = (alive, [0; 4096]);
        loop {
            match nix::unistd::read(io::stdin(), &mut buffer) {
                Ok(bytes @ 1..) if writer.write_all(&buffer[..bytes]).is_ok() => {
                    if buffer[..bytes] == [CTRL_C] && !is_read(&unread) {
                        return;
                    }
                }
                Err(nix::Error::EINTR) => {}
                // Another program has left the terminal non-blocking.
                Err(nix::Error::EAGAIN) => std::thread::sleep(Duration::from_millis(5)),
                _ => return,
            }
        }
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(copy)?;
    Ok((reader, gone))
}

const INSTEAD: &str = "`skein run PROMPT` or `skein start --detach`";

pub(crate) fn start(runtime: &tokio::runtime::Runtime, home: &Home, start: Start) -> Result<()> {
    require_terminal("start", INSTEAD)?;
    let launch = launch::prepare(home, start.directory, &start.session, true)?;
    runtime.block_on(launch::join_tree(home, false))?;
    let view = ViewFile::claim(home, launch.session.as_ref(), &launch.grant.directory)
        .context("could not make a file for the draft")?;
    let attachment = Attachment {
        session: launch.session.clone().or(view.session.clone()).unwrap_or_else(|| SessionId(host::new_id("ses"))),
        view: view.path(),
        transcript_window: launch.config.transcript_window(),
        greeting: greeting(home, &launch),
        grant: launch.grant,
    };

    host::log::init(&home.logs(), "client", false);
    let left = catch_unwind(AssertUnwindSafe(|| runtime.block_on(Front::lend(home, &attachment))));
    let left =
        left.ok().context("the client panicked; see `skein logs client`. `skein start --continue` goes on")??;
    let stored = crate::store::find(home, &attachment.session.0).ok().map(|(_, session)| session);
    match left {
        Leave::Moved { program } => {
            let (session, grant) = (stored.as_ref().map(|session| &session.id), &attachment.grant);
            return Err(launch::become_program(&program, &["start", &grant.directory], session, grant));
        }
        Leave::Failed(reason) => bail!(reason),
        Leave::Stopped => note("the tree was stopped"),
        Leave::Quit | Leave::Suspend | Leave::Frozen => stored.iter().for_each(say_how_to_return),
    }
    Ok(())
}

fn say_how_to_return(session: &SessionInfo) {
    let state = if session.has_work() { "the turn goes on; to return to it" } else { "to go on with this session" };
    note(format_args!("{state}: skein start --session {}", session.id));
}

fn greeting(home: &Home, launch: &Launch) -> Vec<String> {
    let mut lines =
        vec![String::new(), format!("skein {} in {}", process::build().version, launch.grant.directory), String::new()];
    if launch.has_no_model {
        lines.extend(config::no_model_help(home));
        lines.extend(
            [
                "",
                "Meanwhile, type anything to try the offline demo model. It is a fixed script,",
                "but the tree, `skein ps` and `skein restart` are real.",
            ]
            .map(String::from),
        );
    } else {
        lines.push("Say what you want done. Enter sends, and ctrl+j adds a line.".into());
    }
    lines.extend(launch.config.warnings.iter().map(|warning| format!("\nNote: {warning}")));
    lines
}

struct Front<'a> {
    home: &'a Home,
    attachment: &'a Attachment,
    keys: PipeReader,
    terminal_gone: watch::Receiver<()>,
    farewells: Farewells,
    resized: Signal,
    suspended: Signal,
}

impl Front<'_> {
    async fn lend(home: &Home, attachment: &Attachment) -> Result<Leave> {
        // Before the terminal is touched, so that no signal can leave it raw.
        let (farewells, resized) = (Farewells::listen()?, signal(SignalKind::window_change())?);
        let suspended = signal(SignalKind::from_raw(process::Signal::SIGTSTP as i32))?;
        let mut taken = Taken::take("start", INSTEAD)?;
        host::fault::point("client.start");
        let (keys, terminal_gone) = forward_keys()?;
        let mut front = Front { home, attachment, keys, terminal_gone, farewells, resized, suspended };
        loop {
            match front.stay_attached(&taken.0).await? {
                Leave::Suspend => {
                    // Keeps the session, and what it runs in the background, from being taken for abandoned.
                    let open = tree::open_session(home, &attachment.session, &attachment.grant);
                    let _open = tokio::time::timeout(LEAVE_TIME, open).await;
                    drop(taken);
                    process::suspend_job();
                    taken = Taken::take("start", INSTEAD)?;
                }
                Leave::Frozen => terminal::take(io::stdout().as_fd())?,
                leave => return Ok(leave),
            }
        }
    }

    /// Outlasts the death of supervisors.
    async fn stay_attached(&mut self, before: &TerminalModes) -> Result<Leave> {
        let (mut orphaned, mut quick_deaths) = (false, 0);
        loop {
            let build = tokio::select! {
                build = tree::ensure(self.home, false, false) => build?,
                () = self.farewells.next() => return Ok(Leave::Quit),
                _ = self.terminal_gone.changed() => return Ok(Leave::Quit),
            };
            if build.protocol != process::build().protocol {
                return Ok(Leave::Moved { program: build.program });
            }
            let began = Instant::now();
            let error = match self.attach(before, orphaned).await {
                Ok(leave) => return Ok(leave),
                Err(_) if self.home.stop_marker().exists() => return Ok(Leave::Stopped),
                Err(error) => error,
            };
            tracing::warn!("lost the supervisor: {error}");
            (orphaned, quick_deaths) =
                (true, if began.elapsed() < Duration::from_secs(1) { quick_deaths + 1 } else { 0 });
            ensure!(
                quick_deaths < QUICK_DEATHS_MAX,
                "the supervisor keeps failing ({error}); see `skein logs supervisor`"
            );
            tokio::time::sleep(Duration::from_millis(5) * quick_deaths).await;
        }
    }

    async fn attach(&mut self, before: &TerminalModes, orphaned: bool) -> Result<Leave, WireError> {
        let connection = Connection::connect(&self.home.socket(Service::Supervisor)?, Lane::Data).await?;
        connection.send_descriptors([self.keys.as_fd(), io::stdout().as_fd()]).await?;
        let (mut inbound, mut outbound) = connection.split::<Leave, FromFront>();
        outbound
            .send(FromFront::Attach { attachment: self.attachment.clone().into(), before: before.clone(), orphaned })
            .await?;
        host::heap::trim();
        let leave = loop {
            tokio::select! {
                left = inbound.recv() => return left,
                _ = self.resized.recv() => drop(outbound.send(FromFront::Resized).await),
                _ = self.suspended.recv() => break Leave::Suspend,
                _ = self.terminal_gone.changed() => break Leave::Quit,
                () = self.farewells.next() => break Leave::Quit,
            }
        };
        let _ = outbound.send(FromFront::Leave(leave.clone())).await;
        let _ = tokio::time::timeout(LEAVE_TIME, inbound.recv()).await;
        Ok(leave)
    }
}
