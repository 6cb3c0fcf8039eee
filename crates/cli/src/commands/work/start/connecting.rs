//! `/connect`. `skein auth` asks for the key while the interface is away, so that it can reach neither the draft nor the
//! history, and so that the memory of checking it goes with that process.

use super::Front;
use crate::commands::setup::auth::Outcome;
use crate::terminal::KEYS;
use anyhow::{Context, Result, ensure};
use host::{process, ready};
use proto::front::{Change, ChangeOutcome};
use std::io::{self, Read};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::process::Child;

/// An outcome is a few sentences, but they quote the config. A longer one is an error.
const OUTCOME_BYTES_MAX: u64 = 16 << 10;

impl Front<'_> {
    /// A terminal that had no model takes the one that was tried.
    pub(super) async fn connect(&mut self, provider: &str) -> Result<()> {
        let keys = KEYS.lock().await;
        let outcome = self.ask_for_key(provider).await;
        self.discard_typing();
        drop(keys);
        let Outcome { model, mut message } = outcome?;

        // Any change renews the grant, which must have the new key among its secrets before the next prompt.
        let current = &self.showing.attachment.grant.loan.model;
        let change = match model {
            Some(name) if current.api == domain::Api::Demo => Change::Model(name),
            _ => {
                if model.is_some() {
                    message += " /model switches to it.";
                }
                Change::Effort(self.showing.effort())
            }
        };
        if let ChangeOutcome::Refused(why) = self.showing.change(self.home, change).await {
            message = format!("{message}\n{why}");
        }
        self.showing.attachment.notice = Some(format!("{provider}: {message}"));
        Ok(())
    }

    /// The child reads this terminal, so it cannot run under a watcher, which would give it a session of its own.
    async fn ask_for_key(&mut self, provider: &str) -> Result<Outcome> {
        let mut command = process::own_command();
        command.args(["auth", "--check", "--json", "--", provider]).stdout(Stdio::piped());
        command.current_dir(&self.showing.attachment.grant.profile.directory);
        // Left behind, it would take the next line that is typed to the shell for a key.
        process::kill_on_parent_death(&mut command);
        let child = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
        let mut reading = std::pin::pin!(read_outcome(child));
        loop {
            tokio::select! {
                biased;
                // Ctrl+C was meant for the child. If the terminal has gone, the keys will say so.
                () = self.signals.any() => {}
                _ = self.suspended.recv() => process::suspend_job(),
                outcome = &mut reading => return outcome.with_context(|| format!("`skein auth {provider}`")),
            }
        }
    }

    /// A key that was pasted too early, or twice, would otherwise be typed into the draft.
    fn discard_typing(&mut self) {
        let _ = nix::sys::termios::tcflush(io::stdin(), nix::sys::termios::FlushArg::TCIFLUSH);
        let mut buffer = [0; 4096];
        while ready::to_read(&self.keys, Some(Duration::ZERO)) && matches!(self.keys.read(&mut buffer), Ok(1..)) {}
    }
}

/// Waits for the child, and reads what it has printed. A child that prints too much is dropped, which ends it.
async fn read_outcome(mut child: Child) -> Result<Outcome> {
    let stdout = child.stdout.take().context("it has no output")?;
    let mut printed = Vec::new();
    stdout.take(OUTCOME_BYTES_MAX + 1).read_to_end(&mut printed).await?;
    ensure!(
        printed.len() as u64 <= OUTCOME_BYTES_MAX,
        "it printed more than {}; run it in a shell to see what it says",
        domain::text::size(OUTCOME_BYTES_MAX)
    );
    let status = child.wait().await?;
    serde_json::from_slice(&printed).ok().with_context(|| format!("it {}", process::describe_exit(status)))
}
