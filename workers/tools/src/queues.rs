//! What the calls of all sessions share, and how one of them waits its turn for it.

use crate::waiting::Waiting;
use domain::SessionId;
use mailbox::{FRAME_BYTES_MAX, FairPool, PoolLimits, Share, meanwhile};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::time::timeout;
use tree::directories::{self, Panicked};

/// This many sessions can work at once, each with up to eight calls.
pub(crate) const SESSIONS_MAX: usize = 256;
pub(crate) const CALLS_MAX: usize = SESSIONS_MAX * 8;

/// Each fetch holds a connection and up to 2 MB.
pub(crate) const FETCHES_MAX: usize = 32;

/// Heavy work that has had its place for this long goes on without one, so that a few endless searches stop nobody.
/// It is as long as a scan is given, so that waiting checkpoints cannot crowd one past its deadline.
const HEAVY_TIME: Duration = Duration::from_secs(10);

/// A path that has answered this recently is not asked again before heavy work, since each asking takes a thread.
const REACHED_TIME: Duration = Duration::from_millis(100);

pub(crate) struct Queue {
    pool: FairPool,
    /// These words follow "waiting for".
    what: &'static str,
}

impl Queue {
    fn new(name: &str, unit: &str, total: usize, each: usize, what: &'static str) -> Self {
        Self { pool: FairPool::new(name, unit, PoolLimits { total, each, waiters: CALLS_MAX }), what }
    }
}

pub(crate) struct Queues {
    /// Quick work on files. Every session has room for its two, so none waits for another.
    looks: Queue,
    /// Searches and conversions. Each may use every core and some megabytes.
    pub(crate) searches: Queue,
    /// Each keeps a core or the disk busy, so more at once would only slow them all.
    pub(crate) snapshots: Queue,
    /// Work on the tasks' worktrees, which does the same.
    pub(crate) worktrees: Queue,
    pub(crate) fetches: Queue,
    /// Images from before they are read until they are committed. The largest fits.
    pub(crate) images: Queue,
    /// Large messages on their way to the session server, where each is held twice more.
    pub(crate) sending: Queue,
}

impl Queues {
    pub(crate) fn new() -> Self {
        Self {
            looks: Queue::new("reads", "reads", CALLS_MAX, 2, "its earlier reads"),
            searches: Queue::new("searches", "searches", 8, 2, "other searches"),
            snapshots: Queue::new("checkpoints", "checkpoints", 8, 1, "other sessions' checkpoints"),
            worktrees: Queue::new("worktrees", "worktrees", 8, 1, "other tasks' worktrees"),
            fetches: Queue::new("fetches", "fetches", FETCHES_MAX, 8, "other fetches"),
            images: Queue::new("images in flight", "bytes", FRAME_BYTES_MAX, 1 << 20, "other images to be stored"),
            sending: Queue::new("results being sent", "bytes", FRAME_BYTES_MAX, 1 << 20, "other results to be stored"),
        }
    }
}

/// One call or request, as it stands in the queues.
#[derive(Clone)]
pub(crate) struct Requester {
    /// Whose share it uses. For a subagent that is its parent's, so that eight of them are not eight times as much.
    pub(crate) session: SessionId,
    pub(crate) queues: Arc<Queues>,
    pub(crate) waiting: Waiting,
    /// The path that was last reached, and when.
    reached: Arc<Mutex<Option<(PathBuf, Instant)>>>,
}

impl Requester {
    pub(crate) fn new(session: &SessionId, queues: &Arc<Queues>) -> Self {
        Self { session: session.clone(), queues: queues.clone(), waiting: Waiting::default(), reached: Arc::default() }
    }

    /// Waits its turn, visibly. Safe to cancel.
    pub(crate) async fn take(&self, queue: &Queue, amount: usize) -> Share {
        self.waiting.during(queue.what, queue.pool.take(&self.session.0, amount)).await
    }

    /// Runs quick blocking work on the files at `path`. If this is cancelled, work that has begun goes on.
    pub(crate) async fn look<T: Send + 'static>(
        &self,
        path: &Path,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Panicked> {
        let looking = async {
            let _place = self.take(&self.queues.looks, 1).await;
            directories::run(path, work).await
        };
        self.waiting.watching(path, looking).await
    }

    /// Does as [`Self::look`] for work that may be long, once it has a place in `queue`.
    pub(crate) async fn run_heavy<T: Send + 'static>(
        &self,
        queue: &Queue,
        path: &Path,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Panicked> {
        // A path that is dead already is found out here, where that takes no place from others.
        if !self.has_just_reached(path) {
            self.reach(path).await;
        }
        let place = self.take(queue, 1).await;
        let give_way = async {
            let _ = timeout(HEAVY_TIME, directories::silence(path)).await;
            drop(place);
        };
        self.waiting.watching(path, meanwhile(directories::run(path, work), give_way)).await
    }

    /// Returns once `path` has answered, with whether it is a directory.
    pub(crate) async fn reach(&self, path: &Path) -> bool {
        let own = path.to_owned();
        let is_directory = self.look(path, move || own.is_dir()).await.unwrap_or(false);
        *self.reached.lock().unwrap_or_else(PoisonError::into_inner) = Some((path.into(), Instant::now()));
        is_directory
    }

    fn has_just_reached(&self, path: &Path) -> bool {
        let reached = self.reached.lock().unwrap_or_else(PoisonError::into_inner);
        reached.as_ref().is_some_and(|(last, at)| last == path && at.elapsed() < REACHED_TIME)
    }
}
