//! The first `skein start`: what other agents have left on this machine is offered in one question.
//!
//! Invariant: a later launch only looks for one file.

use crate::commands::history::import::{self as importing, History};
use crate::output::{Out, note, notes};
use anyhow::{Context, Result};
use config::{Config, Untrusted};
use domain::text::counted;
use host::Home;
use journal::Reader;
use std::io::{BufRead, Read};
use std::path::PathBuf;
use tokio::runtime::Runtime;

const OPENCODE_HINTS: [&str; 6] = [
    "opencode's config is in use underneath skein's: `skein config` shows it.",
    "",
    "  skein import opencode               brings your history",
    "  skein import opencode --keys        and its API keys",
    "  skein import opencode --allow-all   and its default of never asking",
    "",
];

/// What waits for the user's yes.
struct Offer<'a> {
    /// Each with the name of its program.
    histories: Vec<(&'static str, History)>,
    /// Providers for which opencode has a key and skein has none.
    keys: Vec<(String, String)>,
    /// The user's own settings for other programs that have hooks. A project's wait for the question of trust.
    hooks: Vec<&'a Untrusted>,
}

/// An empty file, which says that the question has been answered or that there was none to ask.
fn marker(home: &Home) -> PathBuf {
    home.state().join("welcomed")
}

fn has_sessions(home: &Home) -> bool {
    let Ok(Some(reader)) = Reader::open(home.data()) else { return false };
    !reader.sessions(None).is_ok_and(|page| page.is_empty())
}

/// The lines that the empty screen has for a user of opencode, until there is a session.
pub(crate) fn hints(home: &Home) -> Vec<String> {
    let has_opencode = opencode::database().exists() || opencode::config_directory().exists();
    if has_opencode && !has_sessions(home) { OPENCODE_HINTS.map(String::from).into() } else { Vec::new() }
}

/// Asks the question if it is due, and acts on the answer. The caller has a terminal.
pub(crate) fn welcome(runtime: &Runtime, home: &Home, config: &Config) -> Result<Welcome> {
    // A script may have a terminal too, but nobody is there to answer.
    if marker(home).exists() || std::env::var_os("CI").is_some_and(|value| !value.is_empty()) {
        return Ok(Welcome::default());
    }
    let offer = if has_sessions(home) { None } else { Offer::find(home, config) };
    let mut accepted = None;
    if let Some(offer) = offer {
        // The end of the input is no answer, so the question stays due.
        let Some(is_accepted) = offer.ask()? else { return Ok(Welcome::default()) };
        accepted = is_accepted.then_some(offer);
    }
    if let Err(error) = host::files::replace(&marker(home), b"") {
        note(format_args!("the first run could not be recorded in {}: {error}", marker(home).display()));
    }
    Ok(accepted.map(|offer| offer.take(runtime, home)).unwrap_or_default())
}

/// What came of the first run.
#[derive(Default)]
pub(crate) struct Welcome {
    /// What was done and what failed, to be shown once the interface has taken the screen. If there is any, the
    /// config must be read again.
    pub(crate) report: Vec<String>,
}

impl<'a> Offer<'a> {
    fn find(home: &Home, config: &'a Config) -> Option<Self> {
        let mut histories = Vec::new();
        if let Some(folder) = config.claude_home().filter(|folder| import::claude::has_history(folder)) {
            histories.push(("Claude Code", History::Claude(folder)));
        }
        if import::codex::has_history(&config::codex_home()) {
            histories.push(("Codex", History::Codex(config::codex_home())));
        }
        let mut keys = Vec::new();
        let database = opencode::database();
        if opencode::has_history(&database) {
            // `skein import opencode --keys` says why, if they cannot be read.
            for (provider, key) in importing::opencodes_keys(Some(&database)).unwrap_or_default() {
                keys.extend(key.filter(|_| !config::has_stored_key(home, &provider)).map(|key| (provider, key)));
            }
            histories.push(("opencode", History::File(database)));
        }
        let hooks: Vec<_> = config.hooks.awaiting_consent().collect();
        if histories.is_empty() && hooks.is_empty() {
            return None;
        }
        Some(Self { histories, keys, hooks })
    }

    /// `None` if the input has ended.
    fn ask(&self) -> Result<Option<bool>> {
        let mut out = Out::new();
        out.line("Other agents have left these on this machine. skein only reads their files.\n")?;
        for (program, history) in &self.histories {
            out.line(format_args!("    {program}'s history, in {}", history.path().display()))?;
        }
        if !self.keys.is_empty() {
            let providers: Vec<&str> = self.keys.iter().map(|(provider, _)| &**provider).collect();
            out.line(format_args!("    opencode's API keys for {}", providers.join(", ")))?;
        }
        for file in &self.hooks {
            out.line(format_args!("    The hooks in {}, which would run here too:", file.path.display()))?;
            for hook in &file.settings {
                out.line(format_args!("        {hook}"))?;
            }
        }
        out.line("\nTheir instructions, agents, commands, skills and MCP servers are in use either")?;
        out.line("way, and `skein config` lists them. You are asked only once: later, use")?;
        out.line("`skein import` and `skein hooks trust`.\n")?;
        out.text("Bring all of this in? [y/N] ")?;
        out.flush()?;
        let mut answer = String::new();
        let bytes = std::io::stdin().lock().take(256).read_line(&mut answer).context("could not read the answer")?;
        Ok((bytes > 0).then(|| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
    }

    /// One thing that fails costs neither the others nor the launch.
    fn take(self, runtime: &Runtime, home: &Home) -> Welcome {
        let mut report = Vec::new();
        for file in &self.hooks {
            report.push(match file.trust() {
                Ok(()) => format!("The hooks in {} now run.", file.path.display()),
                Err(error) => {
                    format!("Your consent to the hooks in {} could not be recorded: {error}", file.path.display())
                }
            });
        }
        for (provider, key) in &self.keys {
            report.push(match config::store_key(home, provider, key) {
                Ok(()) => format!("The key for {provider} is copied."),
                Err(error) => format!("The key for {provider} is not copied: {error}"),
            });
        }
        for (program, history) in &self.histories {
            match importing::bring(runtime, home, history) {
                Ok(counts) => {
                    notes(&counts.remarks);
                    report.push(format!("Imported {} from {program}.", counted(counts.sessions, "session")));
                    if counts.lost > 0 {
                        report.push("Not all of it could be read; importing it again names what is missing.".into());
                    }
                }
                Err(error) => report.push(format!("{program}: {error:#}")),
            }
        }
        Welcome { report }
    }
}
