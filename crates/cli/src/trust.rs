//! Asking for, and recording, the user's trust in a project's config.

use crate::out::{Out, note};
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
    untrusted.settings.iter().try_for_each(|setting| out.line(format_args!("    {setting}")))?;
    Ok(out.line("")?)
}

/// Returns whether the user gave it.
pub(crate) fn ask(untrusted: &Untrusted) -> Result<bool> {
    let (mut out, mut answer) = (Out::new(), String::new());
    show(&mut out, untrusted)?;
    out.text("Trust these settings? [y/N] ")?;
    out.flush()?;
    std::io::stdin().lock().take(256).read_line(&mut answer)?;
    let given = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    if given {
        untrusted.trust().context("could not record your trust")?;
    }
    Ok(given)
}

pub(crate) fn command(home: &Home, directory: Option<PathBuf>, revoke: bool) -> Result<()> {
    let (directory, mut out) = (crate::launch::project_directory(directory)?, Out::new());
    let path = Path::new(&directory);
    if revoke {
        let what = if config::revoke_trust(home, path) { "is no longer" } else { "was not" };
        note(format_args!("{} {what} trusted", path.display()));
    } else if let Some(untrusted) = Config::of_project(home, Path::new(&directory))?.untrusted {
        show(&mut out, &untrusted)?;
        untrusted.trust().context("could not record your trust")?;
        out.line("They are trusted until one of them changes. `skein trust --revoke` takes that back.")?;
    } else {
        note(format_args!("nothing in {} waits for your trust", path.display()));
    }
    Ok(out.flush()?)
}
