//! The thread that talks to models.
//!
//! Waking for each token costs more than all that is then done with it. So while every stream is a trickle, this thread
//! naps between batches and lets the kernel collect them. The actors' thread, which answers clients, never naps.

use host::heap::Owner;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::Thread;
use tokio::runtime::Handle;

pub(crate) struct Network {
    runtime: Handle,
    thread: Thread,
    owner: Owner,
    /// Each clone but the thread's own is a reason not to nap.
    eager: std::sync::Weak<()>,
    tired: Arc<AtomicBool>,
}

impl Network {
    pub(crate) fn start() -> std::io::Result<Self> {
        let (eager, tired) = (Arc::new(()), Arc::new(AtomicBool::new(false)));
        let (weak, is_tired) = (Arc::downgrade(&eager), tired.clone());
        let nap = move || {
            if is_tired.swap(false, Relaxed) && Arc::strong_count(&eager) == 1 {
                std::thread::park_timeout(models::BATCH_TIME);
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
        })
    }

    /// There are no naps while this is held.
    pub(crate) fn stay_awake(&self) -> Option<Arc<()>> {
        self.eager.upgrade().inspect(|_| self.thread.unpark())
    }

    pub(crate) fn may_nap(&self) {
        self.tired.store(true, Relaxed);
    }

    /// Dropping the result ends the work, and its panic is the caller's.
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let mut task = tokio::task::JoinSet::new();
        task.spawn_on(self.owner.drive(work), &self.runtime);
        self.thread.unpark();
        match task.join_next().await.expect("one task was spawned") {
            Ok(done) => done,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    }
}
