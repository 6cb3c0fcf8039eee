//! The task that carries one call to `tools` and its result back, across restarts of either side.

use super::ruling::Ruling;
use super::summons::Summons;
use super::tools_link::{self, Link};
use crate::input::{CallReport, Line, Report};
use crate::shared::Shared;
use mailbox::WireError;
use proto::tools::{CallKey, FromTools, ToTools, ToolControl};
use std::sync::Arc;
use tokio::sync::watch;

pub(super) struct Carrier {
    pub(super) shared: Arc<Shared>,
    pub(super) line: Line,
    pub(super) cancelled: watch::Receiver<bool>,
    pub(super) rulings: watch::Receiver<Option<Ruling>>,
}

impl Carrier {
    pub(super) async fn run(mut self) {
        let mut summons = Summons::of_tools();
        while let Err(error) = self.attempt().await {
            self.line.report(Report::Waiting(None)).await;
            if !summons.wait(&self.shared).await {
                self.line.report(Report::Call(CallReport::Unreachable(error.to_string()))).await;
                return;
            }
        }
    }

    async fn attempt(&mut self) -> Result<(), WireError> {
        let mut link = Link::open(&self.shared.home).await?;
        let mut inspection = None;
        let order = loop {
            let connected = |reply| CallReport::Connected(link.incarnation.clone(), inspection.take(), reply);
            match self.line.ask(connected).await {
                Some(ToTools::Run(order)) => break order,
                Some(inspect) => link.outbound.send(inspect).await?,
                None => return Ok(()),
            }
            let FromTools::Inspected(found) = link.answer(Some(&self.line)).await? else {
                return Err(WireError::HungUp);
            };
            inspection = Some(found);
        };
        let key = order.key.clone();
        host::fault::point("session.before_dispatch");
        link.outbound.send(ToTools::Run(order)).await?;
        host::fault::point("session.after_dispatch");
        self.await_result(link, key).await
    }

    /// Sends the answer to the question that reads `detail`. Returns false if there is none yet.
    async fn answer(&self, key: &CallKey, detail: &str) -> Result<bool, WireError> {
        let ruling = self.rulings.borrow().clone();
        let Some(ruling) = ruling.filter(|ruling| ruling.is_about(detail)) else { return Ok(false) };
        let order = ToolControl::Answer { key: key.clone(), detail: detail.into(), answer: ruling.for_command() };
        tools_link::control(&self.shared.home, order).await?;
        Ok(true)
    }

    async fn await_result(&mut self, mut link: Link, key: CallKey) -> Result<(), WireError> {
        let mut can_cancel = false;
        // The words of the question that the command waits on.
        let mut asked: Option<String> = None;
        loop {
            let cancelled = async { self.cancelled.wait_for(|cancelled| *cancelled).await.is_ok() };
            let message = tokio::select! {
                message = link.inbound.recv() => message?,
                true = cancelled, if can_cancel => {
                    can_cancel = false;
                    tools_link::control(&self.shared.home, ToolControl::Cancel(key.clone())).await?;
                    continue;
                }
                Ok(()) = self.rulings.changed(), if asked.is_some() => {
                    if let Some(detail) = &asked {
                        self.answer(&key, detail).await?;
                    }
                    continue;
                }
            };
            match message {
                FromTools::Accepted => can_cancel = true,
                FromTools::Progress { tail, bytes } => {
                    self.line.report(Report::Call(CallReport::Progress { tail, bytes })).await;
                }
                FromTools::Waiting(what) => self.line.report(Report::Waiting(what)).await,
                FromTools::Asks(question) => {
                    asked = Some(question.detail.clone());
                    // The answer may be here already, if the connection broke as it came.
                    if !self.answer(&key, &question.detail).await? {
                        self.line.report(Report::Call(CallReport::Asks(question))).await;
                    }
                }
                FromTools::Finished(result) => {
                    let result = Arc::unwrap_or_clone(result);
                    // `tools` keeps the result until it hears that the result is committed.
                    if self.line.ask(|committed| CallReport::Finished(result, committed)).await.is_some() {
                        host::fault::point("session.before_ack");
                        let _ = link.outbound.send(ToTools::Ack).await;
                    }
                    return Ok(());
                }
                // The rest answer other messages.
                _ => {}
            }
        }
    }
}
