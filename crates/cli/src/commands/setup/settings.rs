//! `skein config`.

use crate::output::{Out, note, notes};
use anyhow::Result;
use config::{Config, Listing, Setting};
use host::Home;
use std::path::PathBuf;

pub(crate) fn print_schema() -> Result<()> {
    let mut out = Out::new();
    out.raw(&config::schema())?;
    Ok(out.flush()?)
}

pub(crate) fn print(home: &Home, json: bool) -> Result<()> {
    let directory = PathBuf::from(profile::project_directory(None)?);
    let mut config = Config::of_project(home, &directory)?;
    config.check(&directory);
    notes(&config.warnings);
    if let Some(untrusted) = &config.untrusted {
        note(format_args!("some of {} waits for `skein trust`", untrusted.path.display()));
    }
    let listing = config.listing(&directory);
    let mut out = Out::new();
    if json {
        out.json(&listing)?;
    } else {
        print_listing(&mut out, &listing)?;
    }
    Ok(out.flush()?)
}

fn print_listing(out: &mut Out, listing: &Listing) -> Result<()> {
    print_settings(out, &listing.settings)?;
    if !listing.inherited.is_empty() {
        out.line("\nAlso from opencode:")?;
        print_settings(out, &listing.inherited)?;
    }
    if !listing.hooks.is_empty() {
        out.line("\nHooks:")?;
        super::hooks::print(out, &listing.hooks)?;
    }
    if !listing.documents.is_empty() {
        out.line("\nInstructions, agents, commands and skills:")?;
    }
    for document in &listing.documents {
        out.line(format_args!("{:<56}  # {}", format!("{} {}", document.kind, document.name), document.source))?;
        for remark in &document.remarks {
            out.line(format_args!("    {remark}"))?;
        }
    }
    if !listing.unsupported.is_empty() {
        out.line("\nNot supported:")?;
    }
    for item in &listing.unsupported {
        out.line(format_args!("{:<56}  # {}", item.key, item.source))?;
    }
    Ok(())
}

fn print_settings(out: &mut Out, settings: &[Setting]) -> Result<()> {
    for setting in settings {
        let assignment = format!("{} = {}", setting.key, setting.value);
        out.line(format_args!("{assignment:<56}  # {}", setting.source))?;
    }
    Ok(())
}
