//! The thread that talks to models.
//!
//! Waking for each token costs more than all that is then done with it. So this thread naps and lets the kernel collect
//! them: between batches while every stream is a trickle, and briefly during a fast one. The main thread, which
//! takes new jobs, never naps.

use host::heap::Owner;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::Thread;
use std::time::Duration;
use tokio::runtime::Handle;

/// Too short to see, and for a fast server to fill a socket's buffer.
const SHORT_NAP: Duration = Duration::from_millis(4);

/// Enough to connect and take in a short reply with no nap at all.
const WAKES_BEFORE_NAPS: u32 = 32;

pub(crate) struct Network {
    runtime: Handle,
    thread: Thread,
    owner: Owner,
    /// Each clone but the thread's own is a reason not to nap.
    eager: std::sync::Weak<()>,
    tired: Arc<AtomicBool>,
    /// How many wake-ups are left until the short naps begin. Each new request resets it, and so does a full backlog.
    wakes_left: Arc<AtomicU32>,
}

impl Network {
    pub(crate) fn start() -> std::io::Result<Self> {
        let eager = Arc::new(());
        let tired = Arc::new(AtomicBool::new(false));
        let weak = Arc::downgrade(&eager);
        let is_tired = tired.clone();
        let wakes_left = Arc::new(AtomicU32::new(0));
        let left = wakes_left.clone();
        let nap = move || {
            if is_tired.swap(false, Relaxed) && Arc::strong_count(&eager) == 1 {
                std::thread::park_timeout(models::BATCH_TIME);
            } else if left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err() {
                std::thread::park_timeout(SHORT_NAP);
            }
        };
        let runtime = tree::runtime_builder().on_thread_park(nap).build()?;
        let handle = runtime.handle().clone();
        let thread = std::thread::Builder::new()
            .name("network".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(Self {
            runtime: handle,
            thread: thread.thread().clone(),
            owner: Owner::new("model streams", None),
            eager: weak,
            tired,
            wakes_left,
        })
    }

    /// There are no long naps while this is held.
    pub(crate) fn stay_awake(&self) -> Option<Arc<()>> {
        self.eager.upgrade().inspect(|_| self.thread.unpark())
    }

    pub(crate) fn put_off_short_naps(&self) {
        self.wakes_left.store(WAKES_BEFORE_NAPS, Relaxed);
    }

    pub(crate) fn may_nap(&self) {
        self.tired.store(true, Relaxed);
    }

    /// Dropping the result ends the work, and its panic is the caller's.
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        self.put_off_short_naps();
        let mut task = tokio::task::JoinSet::new();
        task.spawn_on(self.owner.drive(work), &self.runtime);
        self.thread.unpark();
        match task.join_next().await.expect("one task was spawned") {
            Ok(done) => done,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    }
}
