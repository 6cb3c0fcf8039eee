//! Acting on a session without opening it. This finds the grants that an order needs, and the session's actor obeys it.

use super::caller::Caller;
use super::own_grant::own_grant;
use crate::input::{Edit, Input};
use anyhow::{Result, bail, ensure};
use domain::text::span;
use domain::{SessionId, SessionInfo, SessionStatus, WorkKind};
use proto::Grant;
use proto::request::OrderTask;
use proto::tasks::TaskOrder;
use std::sync::Arc;
use std::time::Duration;

/// A cancelled turn has ended its commands and its hooks, and taken its checkpoint, well within this.
const CANCEL_TIME: Duration = Duration::from_secs(30);

pub(super) async fn order(caller: &Caller, OrderTask { session, order }: OrderTask) -> Result<String> {
    let info = caller.info(&session)?;
    let is_asking = info.status == SessionStatus::Waiting;
    let mut was_stranded = false;
    let grant = match &order {
        TaskOrder::Pause => None,
        TaskOrder::Cancel => grant_to_wind_down(caller, &info).await?,
        TaskOrder::Answer { .. } if !is_asking => None,
        TaskOrder::Answer { .. } => {
            revive(caller, &info).await?;
            None
        }
        TaskOrder::Send(prompt) => {
            ensure!(!prompt.text.trim().is_empty(), "the text is empty; say what you want done");
            ensure!(prompt.command.is_none(), "a saved command can only be run in the session itself; open it first");
            revive(caller, &info).await?;
            match &info.parent {
                _ if is_asking => None,
                // Its grant came from its parent's, and cannot be made again from a config.
                Some(parent) => bail!("a subagent is told what to do by its parent; send this to {parent}, or open it"),
                None => Some(own_grant(caller, &info, info.profile.as_deref()).await?),
            }
        }
        TaskOrder::Resume => {
            was_stranded = revive(caller, &info).await?;
            match &info.looping {
                Some(state) if state.is_paused => {
                    let profile = info.loop_profile.as_deref();
                    Some(own_grant(caller, &info, profile).await?)
                }
                _ => None,
            }
        }
    };
    if was_stranded && !info.is_paused() {
        return Ok(format!("resumed {}", info.name()));
    }
    let is_cancel = matches!(order, TaskOrder::Cancel);
    let done = caller.ask(&session, |responder| Input::Order(order.into(), grant, responder)).await?;
    if is_cancel {
        wait_until_wound_down(caller, &session).await?;
    }
    Ok(done)
}

/// A turn that is cancelled takes a moment to end, and until then its task cannot be merged or dropped.
pub(super) async fn wait_until_wound_down(caller: &Caller, session: &SessionId) -> Result<()> {
    let mut patience = tree::Patience::new(CANCEL_TIME);
    loop {
        let info = caller.info(session)?;
        if info.status != SessionStatus::Cancelling {
            return Ok(());
        }
        let name = info.name();
        ensure!(
            patience.wait().await,
            "{name} is being cancelled, but its turn has not ended within {}; `skein wait {name}` waits for that",
            span(CANCEL_TIME)
        );
    }
}

/// Lends each piece of work that a crash has left a grant on its own terms. Returns whether there was any.
async fn revive(caller: &Caller, info: &SessionInfo) -> Result<bool> {
    let mut was_stranded = false;
    for work in info.work() {
        if caller.shared.leases().grant(&info.id, work.id).is_some() {
            continue;
        }
        if let Some(parent) = info.parent.as_ref().filter(|_| work.kind == WorkKind::Subagent) {
            bail!("a crash left this subagent's work unfinished; `skein resume {parent}` goes on with it");
        }
        let grant = own_grant(caller, info, work.profile).await?;
        caller.edit(&info.id, Edit::Revive(work.id.clone(), grant)).await?;
        was_stranded = true;
    }
    Ok(was_stranded)
}

/// Only a turn that a crash has left needs one.
async fn grant_to_wind_down(caller: &Caller, info: &SessionInfo) -> Result<Option<Arc<Grant>>> {
    let Some(work) = info.turn.as_ref().map(|turn| turn.work()) else { return Ok(None) };
    if caller.shared.leases().grant(&info.id, work.id).is_some() {
        return Ok(None);
    }
    // If its directory or its config is broken, the turn is ended as `skein stop` would end it.
    Ok(own_grant(caller, info, work.profile).await.ok().filter(|_| work.kind != WorkKind::Subagent))
}
