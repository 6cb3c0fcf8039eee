//! Holding one reply for as long as the journal says that it is wanted, whoever is connected meanwhile.
//!
//! No message ends a reply, since a crash could lose it. When the connection closes, the keeper looks at the journal: a
//! step that has ended or been interrupted is no longer streaming there.

use crate::backlog::{self, Backlog, Gap};
use crate::connections::Line;
use crate::readers::Length;
use crate::shared::Shared;
use domain::{MessageState, ModelError};
use mailbox::{Gauge, WireError};
use proto::relay::{FromRelay, News, Position, ReplyKey, Stage, ToRelay};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;

/// How often the journal is looked at while nobody is connected.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A session server that has not come back in ten minutes has been given up on.
const LOOKS_MAX: u32 = 600;

/// A connection that goes on with a reply, from where its message ends.
pub(crate) struct Joiner {
    pub(crate) line: Line,
    pub(crate) written: Position,
}

pub(crate) struct Keeper {
    shared: Arc<Shared>,
    key: ReplyKey,
    news: mpsc::Receiver<News>,
    joiners: mpsc::Receiver<Joiner>,
    stage: Option<Stage>,
    backlog: Backlog,
    /// This comes after all of the backlog.
    failure: Option<ModelError>,
    gauge: Gauge,
}

impl Keeper {
    pub(crate) fn new(
        shared: Arc<Shared>,
        key: ReplyKey,
        news: mpsc::Receiver<News>,
        joiners: mpsc::Receiver<Joiner>,
    ) -> Self {
        let gauge = Gauge::new(format!("reply to {}", key.session), backlog::BYTES_MAX, "bytes");
        Self { shared, key, news, joiners, stage: None, backlog: Backlog::default(), failure: None, gauge }
    }

    /// Returns once the reply is no longer wanted. `line` is the connection that asked for it.
    pub(crate) async fn run(mut self, mut line: Line) {
        loop {
            let joiner = match self.serve(line).await {
                Ok(joiner) => Some(joiner),
                Err(_closed) => self.wait_alone().await,
            };
            let Some(mut joiner) = joiner else { return };
            if let Err(Gap) = self.backlog.skip_to(joiner.written) {
                tracing::error!(session = %self.key.session, "the journal has lost part of a reply");
                let _ = joiner.line.outbound.send(FromRelay::Unknown).await;
                return;
            }
            line = joiner.line;
        }
    }

    /// Passes the reply on, until the connection closes or another takes its place.
    async fn serve(&mut self, mut line: Line) -> Result<Joiner, WireError> {
        for news in self.all_that_is_kept() {
            line.outbound.send(FromRelay::Reply(news)).await?;
        }
        loop {
            self.gauge.set(self.backlog.bytes());
            if !self.backlog.has_room() {
                // The reply now waits for `session` and not for tokens, so a nap would leave both of them idle.
                self.shared.network.put_off_short_naps();
            }
            tokio::select! {
                biased;
                message = line.inbound.recv() => {
                    if let ToRelay::Written { batches } = message? {
                        self.backlog.forget(batches);
                    }
                }
                Some(joiner) = self.joiners.recv() => return Ok(joiner),
                Some(news) = self.news.recv(), if self.backlog.has_room() => {
                    self.keep(news.clone());
                    line.outbound.send(FromRelay::Reply(news)).await?;
                }
            }
        }
    }

    /// Goes on reading the model with nobody to tell. `None` once the reply is no longer wanted.
    async fn wait_alone(&mut self) -> Option<Joiner> {
        for _ in 0..LOOKS_MAX {
            if !is_wanted(&self.shared, &self.key).await {
                return None;
            }
            let mut next_look = std::pin::pin!(tokio::time::sleep(LOOK_EVERY));
            loop {
                tokio::select! {
                    Some(joiner) = self.joiners.recv() => return Some(joiner),
                    Some(news) = self.news.recv(), if self.backlog.has_room() => self.keep(news),
                    () = &mut next_look => break,
                }
            }
        }
        tracing::warn!(session = %self.key.session, "nobody came back for a reply");
        None
    }

    fn keep(&mut self, news: News) {
        match news {
            News::Stage(stage) => self.stage = Some(stage),
            News::Batch(batch) => self.backlog.push(batch),
            News::Failed(error) => self.failure = Some(error),
        }
    }

    fn all_that_is_kept(&self) -> Vec<News> {
        let mut all = Vec::new();
        all.extend(self.stage.map(News::Stage));
        all.extend(self.backlog.batches().cloned().map(News::Batch));
        all.extend(self.failure.clone().map(News::Failed));
        all
    }
}

async fn is_wanted(shared: &Shared, key: &ReplyKey) -> bool {
    let ReplyKey { session, message } = key.clone();
    let message = shared.readers.run(Length::Short, move |reader| reader.message(&session, message)).await;
    match message {
        Ok(message) => message.state == MessageState::Streaming,
        // Its session has been deleted, or will be set aside.
        Err(journal::Error::Damaged(_)) => false,
        Err(error) => {
            tracing::warn!(session = %key.session, "cannot tell whether a reply is wanted: {error}");
            true
        }
    }
}
