//! Following a run's turn to its end. It rides out restarts by reconnecting and catching up from the journal.

use super::ending::RunOutcome;
use super::turn_printer::TurnPrinter;
use crate::launch;
use crate::output::note;
use crate::terminal::ExitSignals;
use anyhow::{Result, bail, ensure};
use client::{Follower, Outage, Update};
use domain::setup::Expanded;
use domain::{Budget, Outcome, PromptId, PromptKind, SessionId};
use host::Home;
use proto::Grant;
use proto::client::{FromSession, Interrupt, Live, Prompt, ToSession};
use std::time::Duration;

/// How long to go on connecting in vain, while the supervisor says that the session server is up.
const RECONNECT_TIME: Duration = Duration::from_secs(30);

pub(super) struct Turn<'a> {
    pub(super) home: &'a Home,
    pub(super) session: SessionId,
    pub(super) grant: Grant,
    /// The run's first prompt. The ids of any others are made from this one's.
    pub(super) first_prompt: PromptId,
    pub(super) prompt: PromptId,
    /// The prompt's text, until the session has been opened.
    pub(super) unsent: Option<Expanded>,
    pub(super) follower: Follower,
    pub(super) printer: TurnPrinter,
    pub(super) signals: ExitSignals,
    pub(super) is_interrupted: bool,
    /// What a newer skein is told, if it takes the run over.
    pub(super) flags_to_rejoin: Vec<String>,
}

impl Turn<'_> {
    /// Begins the run's turn of this number. If a predecessor has sent its prompt, the session does not take it twice.
    pub(super) async fn follow_up(&mut self, number: u32, Expanded { text, command }: Expanded, budget: Budget) {
        self.prompt = PromptId(format!("{}_{number}", self.first_prompt.0));
        self.printer.turn_to(self.prompt.clone());
        let mut grant = self.grant.clone();
        grant.profile.budget = budget;
        self.follower.send(ToSession::Lend(grant.into())).await;
        self.follower.submit(Prompt { id: self.prompt.clone(), text, kind: PromptKind::Say, command }).await;
    }

    pub(super) async fn see_through(&mut self) -> Result<Outcome> {
        loop {
            let update = tokio::select! {
                update = self.follower.next() => update,
                () = self.signals.deliberate() => {
                    if self.is_interrupted {
                        return Err(RunOutcome::Interrupted.because("left before the turn had ended; see `skein sessions`"));
                    }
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
            () = self.signals.deliberate() => {
                return Err(RunOutcome::Interrupted.because("gave up waiting for the session server; see `skein ps`"));
            }
        };
        let has_moved = build.protocol != host::process::build().protocol;
        if has_moved
            && !self.follower.is_submitting()
            && let Some(seq) = self.printer.cursor()
        {
            let seq = seq.to_string();
            let mut command = vec!["run", "--rejoin", &self.first_prompt.0, &seq];
            command.extend(self.flags_to_rejoin.iter().map(String::as_str));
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
