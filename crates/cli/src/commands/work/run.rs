//! `skein run`: one turn with no interface. It rides out restarts by reconnecting and catching up from the journal.

mod answer;
mod turn_printer;

use crate::args::{RunArgs, split_directory};
use crate::error::CommandError;
use crate::launch;
use crate::output::{is_closed_pipe, note, notes};
use crate::terminal::ExitSignals;
use anyhow::{Context, Result, bail, ensure};
use client::{Follower, Outage, Update};
use domain::setup::Expanded;
use domain::{Outcome, PROMPT_BYTES_MAX, PromptId, PromptKind, SessionId};
use host::Home;
use nix::poll::{PollFd, PollFlags, poll};
use profile::{GrantRequest, Presence};
use proto::Grant;
use proto::client::{FromSession, Interrupt, Live, Prompt};
use std::io::{IsTerminal, Read};
use std::os::fd::AsFd;
use std::time::Duration;
use turn_printer::{Format, TurnPrinter};

/// How long to go on connecting in vain, while the supervisor says that the session server is up.
const RECONNECT_TIME: Duration = Duration::from_secs(30);

/// A pipe that is silent for this long may never be written to, so the user is told what is being waited for.
const STDIN_SILENCE_MS: u16 = 3000;

pub(crate) async fn run(home: &Home, args: RunArgs) -> Result<()> {
    let (directory, words) = split_directory(&args.words)?;
    let (prompt, typed, printed) = match &args.rejoin[..] {
        [prompt, seq] => (PromptId(prompt.clone()), None, Some(seq.parse()?)),
        _ => (PromptId(host::new_id("prm")), Some(read_prompt(&words)?), None),
    };
    let request = GrantRequest { presence: Presence::Absent, ..args.session.request(directory) };
    let mut prepared = profile::prepare(home, &request).await?;
    prepared.grant.profile.budget = args.budget.budget();
    notes(&prepared.config.warnings);
    ensure!(
        !prepared.has_no_model,
        "{}\n\nTo try skein with no model: skein run --model {} hello",
        config::no_model_help(home).join("\n"),
        config::DEMO_MODEL
    );
    let unsent = typed.map(|typed| documents::expand_or_keep(&prepared.templates, typed)).transpose()?;
    launch::join_tree(home).await?;
    if args.task.is_task() {
        super::spawn::make_task(home, &mut prepared, args.task, None).await?;
    }

    let session = prepared.session_or_new();
    let format = if args.json { Format::Events } else { Format::Answer };
    let mut turn = Turn {
        home,
        follower: Follower::of_session(home, &session).resuming(prepared.grant.clone()),
        printer: TurnPrinter::new(home.clone(), session.clone(), prompt.clone(), format, printed),
        session,
        grant: prepared.grant,
        prompt,
        unsent,
        signals: ExitSignals::listen()?,
        is_interrupted: false,
    };
    match turn.see_through().await {
        Ok(outcome) => turn.printer.conclude(outcome),
        Err(error) if is_closed_pipe(&error) => {
            bail!("stdout was closed. Nothing is lost: `skein export {}` prints the turn", turn.session)
        }
        Err(error) => Err(error),
    }
}

/// The words that were given, followed by whatever is piped in.
fn read_prompt(given: &str) -> Result<String> {
    let piped = read_piped()?;
    let piped = String::from_utf8_lossy(&piped);
    let mut pieces = vec![given, piped.trim_start_matches('\u{feff}')];
    pieces.retain(|piece| !piece.trim().is_empty());
    let prompt = pieces.join("\n\n");
    ensure!(
        !prompt.is_empty(),
        CommandError::Usage("there is no prompt; give it as an argument, or pipe it in".into())
    );
    ensure!(
        prompt.len() <= PROMPT_BYTES_MAX,
        "the prompt is over {}; put the text in a file, and name the file",
        domain::text::size(PROMPT_BYTES_MAX as u64)
    );
    Ok(prompt)
}

fn read_piped() -> Result<Vec<u8>> {
    let stdin = std::io::stdin();
    let mut piped = Vec::new();
    if stdin.is_terminal() {
        return Ok(piped);
    }
    if poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], STDIN_SILENCE_MS) == Ok(0) {
        note("waiting for stdin; if nothing is coming, run with </dev/null");
    }
    stdin.lock().take(PROMPT_BYTES_MAX as u64 + 1).read_to_end(&mut piped).context("could not read stdin")?;
    Ok(piped)
}

struct Turn<'a> {
    home: &'a Home,
    session: SessionId,
    grant: Grant,
    prompt: PromptId,
    /// The prompt's text, until the session has been opened.
    unsent: Option<Expanded>,
    follower: Follower,
    printer: TurnPrinter,
    signals: ExitSignals,
    is_interrupted: bool,
}

impl Turn<'_> {
    async fn see_through(&mut self) -> Result<Outcome> {
        loop {
            let update = tokio::select! {
                update = self.follower.next() => update,
                () = self.signals.deliberate() => {
                    ensure!(!self.is_interrupted, "left before the turn had ended; see `skein sessions`");
                    self.is_interrupted = true;
                    self.send_interrupt().await;
                    continue;
                }
            };
            let outcome = match update {
                Update::Connected => None,
                Update::Message(message) => self.take(message).await?,
                Update::Lost(outage) => self.outlast(outage).await?,
            };
            if let Some(outcome) = outcome {
                return Ok(outcome);
            }
        }
    }

    /// Waits for a session server, or goes on as the program that has taken the tree over.
    async fn outlast(&mut self, Outage { error, waited }: Outage) -> Result<Option<Outcome>> {
        self.printer.require_journal()?;
        if self.home.stop_marker().exists() {
            return Ok(Some(self.printer.catch_up()?.unwrap_or(Outcome::Stopped)));
        }
        ensure!(
            waited < RECONNECT_TIME,
            "could not reach the session server: {error}. See `skein ps` and `skein logs`"
        );
        let build = tokio::select! {
            build = tree::ensure(self.home) => build?,
            () = self.signals.deliberate() => bail!("gave up waiting for the session server; see `skein ps`"),
        };
        let has_moved = build.protocol != host::process::build().protocol;
        if has_moved
            && !self.follower.is_submitting()
            && let Some(seq) = self.printer.cursor()
        {
            let seq = seq.to_string();
            let mut command = vec!["run", "--rejoin", &self.prompt.0, &seq];
            if self.printer.format() == Format::Events {
                command.push("--json");
            }
            return Err(launch::become_program(&build.program, &command, Some(&self.session), &self.grant));
        }
        tree::check_protocol(&build)?;
        Ok(None)
    }

    /// An interrupt is sent again whenever it may have been lost, or have come before its prompt.
    async fn send_interrupt(&self) {
        if self.is_interrupted {
            let interrupt = Interrupt { session: self.session.clone(), prompt: self.prompt.clone() };
            let _ = client::interrupt(self.home, interrupt).await;
        }
    }

    async fn take(&mut self, message: FromSession) -> Result<Option<Outcome>> {
        match message {
            FromSession::Opened { info, .. } => {
                self.printer.require_journal()?;
                let is_accepted = self.unsent.is_none() && !self.follower.is_submitting();
                ensure!(!is_accepted || info.seq > 0, "the turn is gone, since its journal was deleted; run it again");
                if self.printer.cursor().is_none() {
                    self.printer.begin_after(info.seq);
                    if info.has_work() {
                        note("this session has a turn to finish first");
                    }
                }
                // The prompt is sent only now, so that none of its events can come before the cursor.
                if let Some(Expanded { text, command }) = self.unsent.take() {
                    let prompt = Prompt { id: self.prompt.clone(), text, kind: PromptKind::Say, command };
                    self.follower.submit(prompt).await;
                }
                self.send_interrupt().await;
            }
            FromSession::Accepted { .. } => self.send_interrupt().await,
            FromSession::Live(Live::Delta { text, offset, data }) => {
                self.printer.grow(text, offset + data.len() as u64)?;
                return Ok(None);
            }
            FromSession::Live(Live::Trouble(Some(why))) => {
                note(format_args!("paused, since nothing can be saved: {why}"))
            }
            FromSession::Live(Live::Waiting(Some(what))) => note(format_args!("waiting for {what}")),
            FromSession::Refused { reason, .. } => bail!("the prompt was not accepted: {reason}"),
            FromSession::Failed { reason } => bail!(reason),
            _ => {}
        }
        self.printer.catch_up()
    }
}
