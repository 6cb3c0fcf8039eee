//! A local server gets a few requests at a time, usually one.
//!
//! Sessions take turns, so one with many subagents gets no more than one with none. Errands give way to all of them.

use domain::SessionId;
use mailbox::Gauge;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

struct Lane {
    places: Arc<Semaphore>,
    /// A step needs the place that an errand may have.
    wanted: Notify,
    /// Only the holder of a family's lock stands in the queue for `places`. Its relatives wait behind it.
    families: Living<SessionId, tokio::sync::Mutex<()>>,
}

/// A value for each key that somebody is using now, so it is as bounded as the requests in progress.
struct Living<K, V>(Mutex<Vec<(K, Weak<V>)>>);

impl<K: Clone + PartialEq, V> Living<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: &K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|(_, value)| value.strong_count() > 0);
        if let Some(value) = entries.iter().find(|(other, _)| other == key).and_then(|(_, value)| value.upgrade()) {
            return value;
        }
        let value = Arc::new(make());
        entries.push((key.clone(), Arc::downgrade(&value)));
        value
    }
}

pub(crate) struct Lanes {
    /// The key is the server's address.
    lanes: Living<String, Lane>,
    queued: AtomicUsize,
    queued_gauge: Gauge,
}

/// The right to send one request. It is given up when this is dropped.
pub(crate) struct Place {
    _lane: Arc<Lane>,
    _permit: Option<OwnedSemaphorePermit>,
}

/// Counts a request as queued for as long as it lives.
struct Queued<'a>(&'a Lanes);

impl<'a> Queued<'a> {
    fn new(lanes: &'a Lanes) -> Self {
        lanes.queued_gauge.set(lanes.queued.fetch_add(1, Relaxed) + 1);
        Self(lanes)
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.queued_gauge.set(self.0.queued.fetch_sub(1, Relaxed) - 1);
    }
}

impl Lanes {
    pub(crate) fn new() -> Self {
        let queued_gauge = Gauge::new("requests waiting for a server", crate::replies::REPLIES_MAX, "requests");
        Self { lanes: Living::new(), queued: AtomicUsize::new(0), queued_gauge }
    }

    fn lane(&self, server: &str, places: u32) -> Arc<Lane> {
        let places = Arc::new(Semaphore::new(places as usize));
        self.lanes.get(&server.to_owned(), || Lane { places, wanted: Notify::new(), families: Living::new() })
    }

    /// Waits for a place for a step.
    pub(crate) async fn enter(&self, server: &str, places: u32, family: &SessionId) -> Place {
        let _queued = Queued::new(self);
        let lane = self.lane(server, places);
        let family = lane.families.get(family, Default::default);
        let _first_of_family = family.lock().await;
        if lane.places.available_permits() == 0 {
            lane.wanted.notify_waiters();
        }
        let permit = lane.places.clone().acquire_owned().await.ok();
        Place { _lane: lane, _permit: permit }
    }

    /// Runs an errand in a place of its own. `None` if it was dropped for a step's sake.
    pub(crate) async fn yielding<T>(&self, server: &str, places: u32, work: impl Future<Output = T>) -> Option<T> {
        let lane = self.lane(server, places);
        let in_place = async {
            let _permit = lane.places.acquire().await;
            work.await
        };
        tokio::select! {
            biased;
            () = lane.wanted.notified() => None,
            done = in_place => Some(done),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;

    #[tokio::test]
    async fn a_family_of_many_does_not_keep_a_lone_session_waiting() {
        let lanes = Lanes::new();
        let served = RefCell::new(String::new());
        let ask = async |family: &str| {
            let _place = lanes.enter("server", 1, &family.into()).await;
            served.borrow_mut().push_str(family);
            tokio::task::yield_now().await;
        };
        let first = lanes.enter("server", 1, &"first".into()).await;
        tokio::join!(biased; ask("a"), ask("a"), ask("a"), ask("a"), ask("b"), async { drop(first) });
        assert_eq!(served.into_inner(), "abaaa");
    }
}
