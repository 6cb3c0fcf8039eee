//! Steps: one request to the model, and its reply.

use super::{Activity, Cx, Doing, Input, Session, Ticket};
use crate::context::{self, Built};
use crate::reply::{Progress, Reply};
use crate::retry::{self, Verdict};
use mailbox::Address;
use models::{ModelError, Piece, Request};
use proto::{Event, Grant, Message, MessageState, ToolState};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A model whose every call has failed this many steps in a row is stuck, and each step costs time or money.
const FRUITLESS_STEPS_MAX: u32 = 25;

impl Session {
    pub(super) fn start_step(&mut self, grant: Arc<Grant>, cx: &mut Cx) -> journal::Result<()> {
        let (message, model) = (self.ledger.info.messages, grant.model.name());
        let learned =
            self.learned_budget.as_ref().filter(|(name, _)| *name == model).map_or(usize::MAX, |(_, bytes)| *bytes);
        let budget = context::budget_bytes(grant.model.context_tokens).min(learned);
        let built = context::build(&self.ledger.shared.journal(), &self.ledger.info, &grant.directory, budget);

        let previous = self.ledger.latest.as_ref().filter(|latest| latest.state != MessageState::Superseded);
        let fruitless_steps =
            previous.map_or(self.fruitless_steps, |m| if is_fruitless(m) { self.fruitless_steps + 1 } else { 0 });
        self.ledger.commit(|batch, ledger| {
            if ledger.info.model.as_ref() != Some(&model) {
                batch.push(Event::ModelSwitched { model: model.clone() });
            }
            batch.push(Event::StepStarted { message, model });
            Ok(())
        })?;
        self.fruitless_steps = fruitless_steps;

        let error = match built {
            Ok(Built { request, bytes, shrinkable }) if fruitless_steps < FRUITLESS_STEPS_MAX => {
                let (kind, actor) = (Doing::Streaming { reply: Reply::new(bytes), shrinkable }, cx.address());
                self.begin(kind, |ticket| cx.spawn(stream(grant, request, actor, ticket)));
                return Ok(());
            }
            Ok(_) => {
                format!("Every tool call in the last {FRUITLESS_STEPS_MAX} steps failed. Tell the model how to go on.")
            }
            Err(error) => format!("The history could not be read: {error}."),
        };
        self.ledger.end_step([Event::StepFailed { message, error }])
    }

    pub(super) fn on_model(&mut self, pieces: Result<Vec<Piece>, ModelError>, cx: &mut Cx) -> journal::Result<()> {
        let Some(Activity { kind: Doing::Streaming { reply, shrinkable }, .. }) = &mut self.activity else {
            return Ok(());
        };
        host::fault::point("session.delta");
        let mut progress = Progress::Streaming;
        match pieces {
            Ok(pieces) => {
                for piece in pieces {
                    if matches!(progress, Progress::Streaming) {
                        progress = reply.write(&mut self.ledger, piece)?;
                    }
                }
            }
            Err(error) => progress = Progress::Refused(error),
        }
        match progress {
            Progress::Streaming => {}
            Progress::Ended => (self.activity, self.retries) = (None, 0),
            Progress::Refused(error) => {
                let is_down = matches!(error, ModelError::Unreachable(_) | ModelError::Transient { .. });
                let verdict = if is_down && self.ledger.shared.services_starting.load(Relaxed) {
                    Verdict::AwaitServices
                } else {
                    retry::judge(&error, self.retries, reply.request_bytes, *shrinkable)
                };
                self.activity = None;
                self.on_failure(error.to_string(), verdict, cx)?;
            }
        }
        Ok(())
    }

    fn on_failure(&mut self, error: String, verdict: Verdict, cx: &mut Cx) -> journal::Result<()> {
        let message = self.ledger.message_no();
        tracing::warn!(session = %self.ledger.info.id, "{error}");
        let delay = match verdict {
            Verdict::Fail(error) => return self.ledger.end_step([Event::StepFailed { message, error }]),
            Verdict::Wait(delay) => delay,
            // Bounded by the service's own restart budget and readiness timeout.
            Verdict::AwaitServices => {
                let error = "The model is not answering yet; waiting for the services to be ready.".into();
                self.ledger.end_step([Event::StepRetried {
                    message,
                    attempt: self.retries + 1,
                    delay_ms: 0,
                    error,
                }])?;
                let (shared, actor) = (self.ledger.shared.clone(), cx.address());
                self.begin(Doing::Pausing, |ticket| {
                    cx.spawn(async move {
                        while shared.services_starting.load(Relaxed) {
                            tokio::time::sleep(Duration::from_millis(100)).await;
                        }
                        let _ = actor.send(Input::PauseOver(ticket)).await;
                    })
                });
                return Ok(());
            }
            Verdict::Shrink(bytes) => {
                self.learned_budget = self.ledger.info.model.clone().map(|model| (model, bytes));
                Duration::ZERO
            }
        };
        self.retries += 1;
        let (attempt, delay_ms) = (self.retries, delay.as_millis() as u64);
        self.ledger.end_step([Event::StepRetried { message, attempt, delay_ms, error }])?;
        self.pause(delay, cx);
        Ok(())
    }
}

fn is_fruitless(message: &Message) -> bool {
    message.tools().next().is_some() && message.tools().all(|(_, tool)| matches!(tool.state, ToolState::Failed(_)))
}

/// Reads from the model only as fast as the actor's mailbox takes it.
async fn stream(grant: Arc<Grant>, request: Request, actor: Address<Input>, ticket: Ticket) {
    let mut reply = match models::Reply::start(&grant.model, request).await {
        Ok(reply) => reply,
        Err(error) => return drop(actor.send(Input::Model(ticket, Err(error))).await),
    };
    loop {
        let pieces = reply.next().await;
        let is_last = !matches!(pieces.as_deref(), Ok([.., last]) if !matches!(last, Piece::End { .. }));
        if let Err(error) = actor.send(Input::Model(ticket, pieces)).await {
            let error = ModelError::Fatal(format!("The reply could not be taken in: {error}."));
            return drop(actor.send(Input::Model(ticket, Err(error))).await);
        }
        if is_last {
            return;
        }
    }
}
