//! The session server's connections, one for each job.

use crate::context::{self, Context};
use crate::keeper::Joiner;
use crate::replies::Input;
use crate::shared::Shared;
use crate::{aside, errand};
use domain::ModelError;
use mailbox::{Address, Connection, Inbound, Outbound, WireError, caught};
use proto::relay::{ErrandOutcome, Fit, FromRelay, Goal, RequestOrder, ToRelay};
use std::sync::Arc;

pub(crate) struct Line {
    pub(crate) inbound: Inbound<ToRelay>,
    pub(crate) outbound: Outbound<FromRelay>,
}

impl Line {
    /// Sends what `work` gives. The work is dropped if the session server hangs up first.
    async fn answer(mut self, work: impl Future<Output = FromRelay>) -> Result<(), WireError> {
        tokio::select! {
            answer = work => self.outbound.send(answer).await,
            _ = self.inbound.recv() => Ok(()),
        }
    }

    async fn answer_errand(self, errand: impl Future<Output = ErrandOutcome>) -> Result<(), WireError> {
        let failed = |panic: String| ErrandOutcome::Failed(ModelError::Fatal(bug(&panic)));
        self.answer(async { FromRelay::Errand(caught(errand).await.unwrap_or_else(failed)) }).await
    }
}

/// What the user is told of a panic.
pub(crate) fn bug(panic: &str) -> String {
    format!("skein met a bug ({}). `skein logs relay` has the details.", domain::text::one_line(panic, 200))
}

pub(crate) async fn serve(
    connection: Connection,
    replies: Address<Input>,
    shared: Arc<Shared>,
) -> Result<(), WireError> {
    let (inbound, outbound) = connection.split();
    let mut line = Line { inbound, outbound };
    let job = line.inbound.recv().await?;
    let _in_use = replies.ask(Input::Use).await.map_err(|_| WireError::HungUp)?;
    match job {
        ToRelay::Fit(order, goal) => line.answer(async { FromRelay::Fit(fit(&shared, order, goal).await) }).await,
        ToRelay::Ask(order, purpose) => {
            replies.send(Input::Ask(order, purpose, line)).await.map_err(|_| WireError::HungUp)
        }
        ToRelay::Join(key, written) => {
            let Ok(Some(keeper)) = replies.ask(|found| Input::Find(key, found)).await else {
                return line.outbound.send(FromRelay::Unknown).await;
            };
            let _awake = shared.network.stay_awake();
            // If the keeper has just ended, this hangs up, and the next try finds nothing.
            keeper.send(Joiner { line, written }).await.map_err(|_| WireError::HungUp)
        }
        // These are rare and their futures large, so they are boxed. Each step would otherwise allocate and copy that room.
        ToRelay::Probe(model) => {
            let probing = Box::pin(async move { FromRelay::Probed(models::probe(&model).await) });
            line.answer(shared.network.run(probing)).await
        }
        ToRelay::Errand(errand) => {
            line.answer_errand(shared.network.run(Box::pin(errand::run(shared.clone(), *errand)))).await
        }
        ToRelay::Aside(order, question) => {
            line.answer_errand(shared.network.run(Box::pin(aside::run(shared.clone(), *order, question)))).await
        }
        ToRelay::Written { .. } => Err(WireError::Garbled("expected a job".into())),
    }
}

async fn fit(shared: &Arc<Shared>, order: Box<RequestOrder>, goal: Goal) -> Result<Fit, String> {
    let length = context::length_of_fitting(&order);
    let for_thread = shared.clone();
    let fitting = shared.readers.run(length, move |reader| Context::new(reader, &for_thread.heads, &order)?.fit(goal));
    caught(fitting).await.map_err(|panic| bug(&panic))?.map_err(|error| context::unreadable(&error))
}
