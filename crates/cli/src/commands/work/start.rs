//! `skein start`: the user's foreground process. It lends the terminal, forwards keys and signals, and restores it.
//!
//! Keys go through this process and a pipe. So they wait there while a renderer is replaced, and when this process is
//! stopped or dies, nothing is left to take them from the shell.

mod connecting;
mod showing;

use crate::args::StartArgs;
use crate::commands::setup::{first_run, models, trust};
use crate::launch;
use crate::output::note;
use crate::terminal::{ExitSignals, KEYS, Mouse, RawTerminal, forward_keys, require_terminal};
use anyhow::{Context, Result, bail, ensure};
use domain::SessionInfo;
use host::{Home, Service, process};
use mailbox::{Connection, Lane, WireError};
use profile::{GrantRequest, Prepared, Project};
use proto::front::{Attachment, Changed, FromFront, Leave, Standing, TerminalModes, ToFront};
use showing::Showing;
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tree::QuickDeaths;

/// After this the terminal is handed back whether or not the supervisor has said that the renderer is dead.
const LEAVE_TIME: Duration = Duration::from_secs(2);

pub(crate) fn start(runtime: &Runtime, home: &Home, args: StartArgs) -> Result<()> {
    require_terminal("start", "`skein run PROMPT` or `skein start --detach`")?;
    let request = args.session.request(args.directory);
    let mut prepared = prepare_asking(runtime, home, &request)?;
    runtime.block_on(launch::join_tree(home))?;
    if args.task.is_task() {
        runtime.block_on(super::spawn::make_task(home, &mut prepared, args.task, None))?;
    }
    show(runtime, home, Showing::new(home, prepared, request.effort)?)
}

/// `skein board`, on a terminal.
pub(crate) fn board(runtime: &Runtime, home: &Home) -> Result<()> {
    let prepared = runtime.block_on(profile::prepare(home, &GrantRequest::default()))?;
    runtime.block_on(launch::join_tree(home))?;
    show(runtime, home, Showing::under_board(home, prepared)?)
}

fn show(runtime: &Runtime, home: &Home, showing: Showing) -> Result<()> {
    runtime.spawn(models::refresh_in_background(home.clone()));
    host::log::init(&home.logs(), "client");
    let Ok(ended) = catch_unwind(AssertUnwindSafe(|| runtime.block_on(Front::lend(home, showing)))) else {
        bail!("the client panicked; see `skein logs client`. `skein start --continue` goes on");
    };
    let (left, attachment) = ended?;
    let stored = profile::find_session(home, &attachment.session.0).ok().map(|(_, session)| session);
    match left {
        Leave::Moved { program } if attachment.standing == Standing::UnderBoard => {
            return Err(launch::become_board(&program));
        }
        Leave::Moved { program } => {
            let session = stored.as_ref().map(|session| &session.id);
            let grant = &attachment.grant;
            return Err(launch::become_program(&program, &["start", &grant.profile.directory], session, grant));
        }
        Leave::Failed(reason) => bail!(reason),
        Leave::Stopped => note("the tree was stopped"),
        _ => {
            if let Some(session) = &stored {
                say_how_to_return(session);
            }
        }
    }
    Ok(())
}

/// Puts the first run's question to the user, and the question of trust, where they are due.
fn prepare_asking(runtime: &Runtime, home: &Home, request: &GrantRequest) -> Result<Prepared> {
    let mut project = Project::find(home, request)?;
    let welcome = first_run::welcome(runtime, home, &project.config)?;
    if !welcome.report.is_empty() {
        project = Project::find(home, request)?;
    }
    if trust::ask(&project.config)? {
        project = Project::find(home, request)?;
    }
    let mut prepared = runtime.block_on(Prepared::new(home, project, request))?;
    prepared.config.warnings.extend(welcome.report);
    Ok(prepared)
}

/// The user's editor. By convention it is a shell command, such as `code --wait`.
fn editor_command() -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or_else(|| "vi".into())
}

fn say_how_to_return(session: &SessionInfo) {
    let state = if session.has_work() { "the turn goes on; to return to it" } else { "to go on with this session" };
    note(format_args!("{state}: skein start --session {}", session.id));
}

struct Front<'a> {
    home: &'a Home,
    showing: Showing,
    keys: PipeReader,
    terminal_gone: watch::Receiver<()>,
    signals: ExitSignals,
    resized: Signal,
    suspended: Signal,
}

impl Front<'_> {
    async fn lend(home: &Home, showing: Showing) -> Result<(Leave, Attachment)> {
        // Signals are caught before the terminal is touched, so that none can leave it raw.
        let signals = ExitSignals::listen()?;
        let resized = signal(SignalKind::window_change())?;
        let suspended = signal(SignalKind::from_raw(process::Signal::SIGTSTP as i32))?;
        let mouse = if showing.attachment.interface.mouse { Mouse::Reported } else { Mouse::Ignored };
        let mut taken = RawTerminal::take(mouse)?;
        host::fault::point("client.start");
        let (keys, terminal_gone) = forward_keys()?;
        let mut front = Front { home, showing, keys, terminal_gone, signals, resized, suspended };
        loop {
            match front.stay_attached(&taken.modes_before).await? {
                leave @ (Leave::Suspend | Leave::Edit | Leave::Connect(_)) => {
                    let _following = tokio::time::timeout(LEAVE_TIME, front.follow_session()).await;
                    drop(taken);
                    let done = match leave {
                        Leave::Edit => front.edit().await,
                        Leave::Connect(provider) => front.connect(&provider).await,
                        _ => {
                            process::suspend_job();
                            Ok(())
                        }
                    };
                    if let Err(error) = done {
                        front.showing.attachment.notice = Some(format!("{error:#}"));
                    }
                    taken = RawTerminal::take(mouse)?;
                }
                Leave::Frozen => taken.set_modes()?,
                leave => return Ok((leave, front.showing.attachment)),
            }
        }
    }

    /// While there is no renderer, this keeps the session and its MCP servers from being taken for abandoned.
    async fn follow_session(&self) -> Result<client::Connection, client::Error> {
        let mut connection = client::Connection::open(self.home).await?;
        connection.follow(&self.showing.attachment.session).await?;
        Ok(connection)
    }

    /// Runs the user's editor on the draft.
    async fn edit(&mut self) -> Result<()> {
        let _keys = KEYS.lock().await;
        let path = self.showing.views.lend_draft().context("could not write the draft for the editor")?;
        let editor = editor_command();
        #[expect(
            clippy::disallowed_methods,
            reason = "the user's editor needs the terminal, so it must stay in this job"
        )]
        let mut command = tokio::process::Command::new("sh");
        command.arg("-c").arg(format!("{editor} \"$1\"")).arg("sh").arg(&path);
        let mut child = command.current_dir(&self.showing.attachment.grant.profile.directory).spawn()?;
        let status = loop {
            tokio::select! {
                biased;
                // Ctrl+C was meant for the editor. If the terminal has gone, the keys will say so.
                () = self.signals.any() => {}
                _ = self.suspended.recv() => process::suspend_job(),
                status = child.wait() => break status?,
            }
        };
        ensure!(
            status.success(),
            "`{editor}` {}, so the draft is as it was. $EDITOR names the editor",
            process::describe_exit(status)
        );
        self.showing
            .views
            .take_draft_back()
            .with_context(|| format!("the draft is as it was, and your text is in {}", path.display()))
    }

    /// Attaches again whenever a supervisor dies, until there is a reason to leave.
    async fn stay_attached(&mut self, before: &TerminalModes) -> Result<Leave> {
        let mut orphaned = false;
        let mut quick_deaths = QuickDeaths::default();
        loop {
            let build = tokio::select! {
                build = tree::ensure(self.home) => build?,
                () = self.signals.any() => return Ok(Leave::Quit),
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
            orphaned = true;
            quick_deaths.back_off(began.elapsed(), &error).await?;
        }
    }

    async fn attach(&mut self, before: &TerminalModes, orphaned: bool) -> Result<Leave, WireError> {
        let connection = Connection::connect(&self.home.socket(Service::Supervisor)?, Lane::Data).await?;
        connection.send_descriptors([self.keys.as_fd(), io::stdout().as_fd()]).await?;
        let (mut inbound, mut outbound) = connection.split::<ToFront, FromFront>();
        let attachment = self.showing.next_attachment();
        outbound.send(FromFront::Attach { attachment, before: before.clone(), orphaned }).await?;
        host::heap::trim();
        // A send that fails is ignored: the next read fails too, after any last message.
        let leave = loop {
            tokio::select! {
                message = inbound.recv() => match message? {
                    ToFront::Change(change) => {
                        let outcome = self.showing.change(self.home, change.clone()).await;
                        let _ = outbound.send(FromFront::Changed(Changed { change, outcome })).await;
                        host::heap::trim();
                    }
                    ToFront::Showing { view } => self.showing.views.renderer_shows(&view),
                    ToFront::Leave(leave) => return Ok(leave),
                },
                _ = self.resized.recv() => {
                    let _ = outbound.send(FromFront::Resized).await;
                }
                _ = self.suspended.recv() => break Leave::Suspend,
                _ = self.terminal_gone.changed() => break Leave::Quit,
                () = self.signals.any() => break Leave::Quit,
            }
        };
        let _ = outbound.send(FromFront::Leave(leave.clone())).await;
        let renderer_is_dead = async {
            // What the renderer had said before it died no longer matters.
            while let Ok(ToFront::Change(_) | ToFront::Showing { .. }) = inbound.recv().await {}
        };
        let _ = tokio::time::timeout(LEAVE_TIME, renderer_is_dead).await;
        Ok(leave)
    }
}
