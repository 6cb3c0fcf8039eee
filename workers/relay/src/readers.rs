//! Reading the journal, on threads apart.
//!
//! Long and short jobs have places of their own, so that a small request never waits behind large ones.

use host::Home;
use journal::{Error, Reader, Result};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

/// Each place costs a thread and a connection with its cache, about half a megabyte, while it is in use.
const PLACES_OF_EACH_LENGTH: usize = 2;

#[derive(Clone, Copy)]
pub(crate) enum Length {
    /// A few milliseconds at most.
    Short,
    Long,
}

pub(crate) struct Readers {
    directory: PathBuf,
    /// The main thread's, so that the network thread needs no pool of its own.
    runtime: Handle,
    short: Arc<Semaphore>,
    long: Arc<Semaphore>,
    /// There is at most one for each place.
    idle: Arc<Mutex<Vec<Reader>>>,
}

impl Readers {
    pub(crate) fn new(home: &Home) -> Self {
        let places = || Arc::new(Semaphore::new(PLACES_OF_EACH_LENGTH));
        let runtime = Handle::current();
        Self { directory: home.data().into(), runtime, short: places(), long: places(), idle: Arc::default() }
    }

    /// Runs `read` on one state of the journal. Its panic is the caller's.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        length: Length,
        read: impl FnOnce(&Reader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let places = match length {
            Length::Short => &self.short,
            Length::Long => &self.long,
        };
        let place = places.clone().acquire_owned().await;
        let idle = self.idle.clone();
        let directory = self.directory.clone();
        let work = move || {
            // The thread goes on even if the caller has gone, and keeps its place until it ends.
            let _place = place;
            let kept = lock(&idle).pop();
            let reader = match kept {
                Some(reader) => reader,
                None => Reader::open(&directory)?.ok_or_else(|| Error::Io(std::io::ErrorKind::NotFound.into()))?,
            };
            let done = reader.snapshot(|| read(&reader));
            lock(&idle).push(reader);
            done
        };
        match self.runtime.spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
            Ok(done) => done,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The process is exiting.
            Err(Err(_)) => std::future::pending().await,
        }
    }

    /// Closes the connections that are not in use. Opening one takes less than a millisecond.
    pub(crate) fn shed(&self) {
        lock(&self.idle).clear();
    }
}

fn lock(idle: &Mutex<Vec<Reader>>) -> MutexGuard<'_, Vec<Reader>> {
    idle.lock().unwrap_or_else(PoisonError::into_inner)
}
