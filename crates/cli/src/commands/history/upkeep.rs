//! `skein summarize` and `skein gc`: what the tree also does by itself.

use crate::args::SummarizeArgs;
use crate::launch;
use crate::output::{Out, note, notes};
use anyhow::{Result, ensure};
use domain::text::counted;
use host::Home;
use proto::history::{Freed, Sweep};
use proto::request::Collect;

pub(crate) async fn summarize(home: &Home, SummarizeArgs { dry_run, json }: SummarizeArgs) -> Result<()> {
    let prepared = launch::prepare_here(home).await?;
    launch::join_tree(home).await?;
    notes(&prepared.config.warnings);
    ensure!(
        dry_run || prepared.grant.loan.small_model.is_some(),
        "summaries need a model; set `small_model` in {}",
        home.config_file().display()
    );
    let report = tree::request_summaries(home, Sweep { grant: prepared.grant, dry_run }).await?;
    let mut out = Out::new();
    if json {
        out.json(&report)?;
    } else {
        let listed = if dry_run { &report.candidates } else { &report.summarized };
        for session in listed {
            out.line(session)?;
        }
        out.line(format_args!(
            "Looked at: {}, {}. In need of a summary: {}. Summarised: {}.",
            counted(report.sessions, "session"),
            counted(report.rows, "message"),
            report.candidates.len(),
            report.summarized.len()
        ))?;
    }
    out.flush()?;
    if report.stopped_early {
        note(format_args!(
            "the scan stopped at its safety break, after {} pages; the next sweep goes on from there",
            report.pages
        ));
    }
    for failed in &report.failed {
        note(format_args!("{} was not summarised: {}", failed.session, failed.error));
    }
    ensure!(report.failed.is_empty() || !report.summarized.is_empty(), "no summary could be made");
    Ok(())
}

pub(crate) async fn collect(home: &Home, json: bool) -> Result<()> {
    let retention = launch::prepare_here(home).await?.config.retention();
    launch::join_tree(home).await?;
    let freed = client::Connection::open(home).await?.ask(Collect { retention }).await?;
    sandbox::Temporary::remove_unused(home);
    let mut out = Out::new();
    let Freed { events, sessions, orphans, files, bytes } = freed;
    if json {
        out.json(&freed)?;
    } else {
        out.line(format_args!(
            "Freed {}. Events: {events}, sessions: {sessions}, orphaned rows: {orphans}, files: {files}.",
            domain::text::size(bytes)
        ))?;
    }
    Ok(out.flush()?)
}
