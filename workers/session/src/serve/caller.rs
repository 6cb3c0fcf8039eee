//! The client that has made a request, and its way to the sessions' actors.

use crate::directory::{Order, Visit};
use crate::input::{Edit, Input, Responder};
use crate::shared::Shared;
use crate::store::audience::ClientId;
use anyhow::{Context, Result};
use domain::{SessionId, SessionInfo};
use mailbox::Address;
use proto::Grant;
use std::sync::Arc;
use std::time::Duration;

/// Three panics in a row set a session aside, and the try after those is told so.
const TRIES_MAX: usize = 4;

/// This lets the directory hear that the actor has ended.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// The session's actor ended before it had answered.
#[derive(Debug, thiserror::Error)]
#[error("that session is restarting; try again")]
pub(super) struct Restarting;

/// Rides out a restart of the session's actor, for a request that is safe to carry out again.
pub(super) async fn through_restarts<T, F: Future<Output = Result<T>>>(carry_out: impl Fn() -> F) -> Result<T> {
    for _ in 1..TRIES_MAX {
        match Box::pin(carry_out()).await {
            Err(error) if error.is::<Restarting>() => tokio::time::sleep(RETRY_PAUSE).await,
            answer => return answer,
        }
    }
    Box::pin(carry_out()).await
}

#[derive(Clone)]
pub(super) struct Caller {
    pub(super) shared: Arc<Shared>,
    pub(super) directory: Address<Order>,
    pub(super) id: ClientId,
    pub(super) lent: Option<Arc<Grant>>,
}

impl Caller {
    pub(super) fn grant(&self) -> Result<Arc<Grant>> {
        self.lent.clone().context("this connection has lent no grant")
    }

    pub(super) fn info(&self, session: &SessionId) -> Result<SessionInfo> {
        self.shared.journal().session(session)?.context("that session has no messages")
    }

    /// `None` if the process is ending.
    pub(super) async fn visit(&self, session: &SessionId) -> Option<journal::Result<Visit>> {
        self.directory.ask(|reply| Order::Find(session.clone(), reply)).await.ok()
    }

    /// Sends a message to a session's actor, which is its only writer, and waits for the answer.
    pub(super) async fn ask<T>(&self, session: &SessionId, input: impl FnOnce(Responder<T>) -> Input) -> Result<T> {
        let visit = self.visit(session).await.ok_or(Restarting)??;
        Ok(visit.actor.ask(input).await.map_err(|_| Restarting)??)
    }

    pub(super) async fn edit(&self, session: &SessionId, edit: Edit) -> Result<()> {
        self.ask(session, |responder| Input::Edit(edit, responder)).await
    }
}
