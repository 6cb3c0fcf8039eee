//! Carries out what a review needs of the session server.

use crate::app::board::action::Done;
use crate::app::review::{Order, Target};
use crate::review::sheet::Sheet;
use anyhow::{Context, Result, bail};
use client::Connection;
use domain::SessionId;
use host::Home;
use proto::Grant;
use proto::request::{OpenReview, OrderTask, RevertFile};
use proto::revert::RevertReport;
use proto::tasks::TaskOrder;

pub(super) async fn carry_out(target: Target, order: Order, home: &Home, mut grant: Grant) -> Result<Done> {
    let Target { session, directory, label } = target;
    if !matches!(order, Order::Send(..)) {
        grant.profile.directory = directory;
    }
    let mut connection = Connection::lending(home, &grant).await?;
    Ok(match order {
        Order::Open => {
            let review = connection.ask(OpenReview { session }).await?;
            Done::Review(Sheet::open(*review).context("their file could not be read")?.into())
        }
        Order::Revert(file) => {
            let report = connection.ask(RevertFile { session: session.clone(), file }).await?;
            // From the board, `/redo` would be about the terminal's own session.
            let redo = if label.is_some() { format!("`skein redo --session {session}`") } else { "/redo".into() };
            Done::Said(about_revert(&report, &session, &redo)?)
        }
        Order::Send(prompt, _) => {
            Done::Said(connection.ask(OrderTask { session, order: TaskOrder::Send(prompt) }).await?)
        }
    })
}

/// It is an error unless the file was reverted.
fn about_revert(report: &RevertReport, session: &SessionId, redo: &str) -> Result<String> {
    if let Some(name) = report.restored.first() {
        let later = match report.saved_as {
            Some(number) => format!(", and later `skein recover {number} FOLDER --session {session}`"),
            None => String::new(),
        };
        let said = format!("Reverted {name}. {redo} brings it back until the next prompt{later}.");
        return Ok([&[said], &report.gaps[..]].concat().join("\n"));
    }
    if let Some(name) = report.conflicts.first().or(report.doubtful.first()) {
        bail!("you or someone else may have changed {name} too, and that would be lost. Edit it by hand.");
    }
    match report.lost.first().or(report.gaps.first()) {
        Some(why) => bail!("{why}"),
        None => bail!("none of its changes are this session's own."),
    }
}
