//! One step's request: waiting for a place, writing it, sending it, and reading its reply.

use crate::context::{self, Built, Context};
use crate::lanes::Place;
use crate::pacing::Permit;
use crate::shared::Shared;
use domain::text::size;
use domain::{Model, ModelError, Piece, Weigh};
use mailbox::FRAME_BYTES_MAX;
use models::{Body, Reply};
use proto::relay::{News, Purpose, RequestOrder, Stage, Terms};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;

/// A shorter wait for a place is not worth telling the user of.
const QUIET_WAIT: Duration = Duration::from_millis(500);

/// A provider refuses at once. A request that has had no answer for this long no longer keeps the others waiting.
const REFUSAL_TIME_MAX: Duration = Duration::from_secs(5);

/// How often a full disk is looked at.
const DISK_FULL_PAUSE: Duration = Duration::from_secs(1);
/// Some file systems do not say truly what is free, so once a minute the request is tried anyway.
const LOOKS_BEFORE_TRYING: u32 = 60;

/// A reply that has come in this many small batches in a row is a trickle, and a little delay is lost in it.
const SMALL_BATCHES: u32 = 6;
const SMALL_BATCH_BYTES: usize = 4 << 10;

pub(crate) struct Asking {
    pub(crate) shared: Arc<Shared>,
    pub(crate) purpose: Purpose,
    /// The model is read only as fast as the keeper takes from here.
    pub(crate) news: mpsc::Sender<News>,
}

impl Asking {
    /// A panic fails this reply alone. If it ended the process, the same request would end the next one too.
    pub(crate) async fn run(self, order: RequestOrder) {
        match mailbox::caught(self.ask(order)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.tell(News::Failed(error)).await,
            Err(panic) => self.tell(News::Failed(ModelError::Fatal(crate::connections::bug(&panic)))).await,
        }
    }

    async fn tell(&self, news: News) {
        // If the keeper has gone, this task is about to be dropped.
        let _ = self.news.send(news).await;
    }

    async fn ask(&self, order: RequestOrder) -> Result<(), ModelError> {
        let model = order.model.clone();
        let retries = order.retries;
        let (_place, Built { body, shape }) = self.prepare(Arc::new(order)).await?;
        let permit = self.wait_for(self.shared.pacing.enter(&model, retries), Stage::RateLimited).await;
        let terms = Terms { purpose: self.purpose, shape, price: model.facts.price };
        let sent = Instant::now();
        let reply = self.send(&model, body, terms, permit).await?;
        self.read(reply).await.inspect_err(|error| self.shared.pacing.failed(&model, sent, error))
    }

    async fn send(&self, model: &Model, body: Body, terms: Terms, permit: Permit<'_>) -> Result<Reply, ModelError> {
        let _awake = self.shared.network.stay_awake();
        self.tell(News::Stage(Stage::Sent(terms))).await;
        host::fault::point("relay.before_request");
        let sent = Instant::now();
        // This is most of the task's size, and is boxed so that the task is cheap to move.
        let mut starting = Box::pin(credentials::start(&self.shared.home, model, body));
        let (started, _permit) = match tokio::time::timeout(REFUSAL_TIME_MAX, &mut starting).await {
            Ok(started) => (started, Some(permit)),
            Err(_) => {
                drop(permit);
                (starting.await, None)
            }
        };
        match &started {
            Ok(_) => self.shared.pacing.accepted(model, sent),
            Err(error) => self.shared.pacing.failed(model, sent, error),
        }
        started
    }

    /// Tells the session of `stage`, unless the wait is short.
    async fn wait_for<T>(&self, waiting: impl Future<Output = T>, stage: Stage) -> T {
        let mut waiting = std::pin::pin!(waiting);
        if let Ok(done) = tokio::time::timeout(QUIET_WAIT, &mut waiting).await {
            return done;
        }
        self.tell(News::Stage(stage)).await;
        waiting.await
    }

    async fn wait_for_place(&self, order: &RequestOrder) -> Option<Place> {
        let entering = self.shared.lanes.enter(&order.model.base_url, order.places?, &order.family);
        Some(self.wait_for(entering, Stage::Queued).await)
    }

    /// No request is sent on a full disk, where its reply would most likely be held up too.
    async fn prepare(&self, order: Arc<RequestOrder>) -> Result<(Option<Place>, Built), ModelError> {
        loop {
            let place = self.wait_for_place(&order).await;
            match self.build(order.clone()).await {
                Ok(built) => return Ok((place, built)),
                Err(journal::Error::DiskFull) => {}
                Err(error) => return Err(ModelError::Fatal(context::unreadable(&error))),
            }
            // A smaller request may still find room.
            drop(place);
            self.shared.heads.clear();
            self.tell(News::Stage(Stage::DiskFull)).await;
            self.wait_for_room().await;
        }
    }

    async fn build(&self, order: Arc<RequestOrder>) -> journal::Result<Built> {
        let _awake = self.shared.network.stay_awake();
        let purpose = self.purpose;
        let shared = self.shared.clone();
        let build = move |reader: &_| Context::new(reader, &shared.heads, &order)?.build(purpose, shared.home.data());
        self.shared.readers.run(context::length_of_building(purpose), build).await
    }

    /// Trying to write at each look would fill the disk for the other sessions.
    async fn wait_for_room(&self) {
        let needed_bytes = match self.purpose {
            Purpose::Step { bytes, .. } => bytes,
            Purpose::Summary { .. } => 0,
        };
        for _ in 0..LOOKS_BEFORE_TRYING {
            tokio::time::sleep(DISK_FULL_PAUSE).await;
            let Ok(disk) = nix::sys::statvfs::statvfs(self.shared.home.data()) else { return };
            if u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()) > needed_bytes.into() {
                return;
            }
        }
    }

    async fn read(&self, mut reply: Reply) -> Result<(), ModelError> {
        let network = &self.shared.network;
        let mut small_batches = 0;
        loop {
            let _awake = if small_batches < SMALL_BATCHES { network.stay_awake() } else { None };
            let mut batch = reply.next().await?;
            let bytes = batch.weight();
            if bytes >= FRAME_BYTES_MAX {
                let limit = size(FRAME_BYTES_MAX as u64);
                return Err(ModelError::Fatal(format!("The model sent over {limit} at once. Ask for less.")));
            }
            small_batches = if bytes < SMALL_BATCH_BYTES { SMALL_BATCHES.min(small_batches + 1) } else { 0 };
            let is_last = matches!(batch.last(), Some(Piece::End { .. }));
            // A summary is not sent back as the model's own words, and it has no tools to call.
            if matches!(self.purpose, Purpose::Summary { .. }) {
                batch.retain(|piece| {
                    !matches!(piece, Piece::Call { .. } | Piece::Arguments { .. } | Piece::Seal { .. })
                });
            }
            if !batch.is_empty() {
                self.tell(News::Batch(batch)).await;
            }
            host::fault::point("relay.batch");
            if is_last {
                return Ok(());
            }
            network.may_nap();
        }
    }
}
