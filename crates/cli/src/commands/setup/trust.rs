//! Asking for, and recording, the user's trust in a project's config.

use crate::output::{Out, note};
use anyhow::{Context, Result};
use config::{Config, Untrusted};
use host::Home;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

fn show(out: &mut Out, untrusted: &Untrusted) -> Result<()> {
    out.line(format_args!(
        "{} can start programs, set permissions, or choose where prompts and keys go:\n",
        untrusted.path.display()
    ))?;
    for setting in &untrusted.settings {
        out.line(format_args!("    {setting}"))?;
    }
    Ok(out.line("")?)
}

/// Asks on the terminal about all that waits in the project, and returns whether the user gave their trust.
pub(crate) fn ask(config: &Config) -> Result<bool> {
    let waiting: Vec<_> = config.untrusted.iter().chain(config.hooks.awaiting_trust()).collect();
    if waiting.is_empty() {
        return Ok(false);
    }
    let mut out = Out::new();
    for untrusted in &waiting {
        show(&mut out, untrusted)?;
    }
    out.text("Trust these settings? [y/N] ")?;
    out.flush()?;
    let mut answer = String::new();
    std::io::stdin().lock().take(256).read_line(&mut answer)?;
    let given = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    if given {
        for untrusted in waiting {
            untrusted.trust().context("could not record your trust")?;
        }
    }
    Ok(given)
}

pub(crate) fn give(home: &Home, directory: Option<PathBuf>) -> Result<()> {
    let directory = profile::project_directory(directory)?;
    let config = Config::of_project(home, Path::new(&directory))?;
    let waiting: Vec<_> = config.untrusted.iter().chain(config.hooks.awaiting_trust()).collect();
    if waiting.is_empty() {
        note(format_args!("nothing in {directory} waits for your trust"));
        return Ok(());
    }
    show_and_trust(&waiting, "They are trusted until one of them changes. `skein trust --revoke` takes that back.")
}

pub(super) fn show_and_trust(waiting: &[&Untrusted], last_line: &str) -> Result<()> {
    let mut out = Out::new();
    for untrusted in waiting {
        show(&mut out, untrusted)?;
        untrusted.trust().context("could not record your trust")?;
    }
    out.line(last_line)?;
    Ok(out.flush()?)
}

pub(crate) fn revoke(home: &Home, directory: Option<PathBuf>) -> Result<()> {
    let directory = profile::project_directory(directory)?;
    if config::revoke_trust(home, Path::new(&directory)) {
        note(format_args!("{directory} is no longer trusted"));
    } else {
        note(format_args!("{directory} was not trusted"));
    }
    Ok(())
}
