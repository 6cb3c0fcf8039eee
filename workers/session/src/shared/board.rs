//! What the board's followers share: which sessions have changed, and the rows that have been made since.
//!
//! A change only marks its session. A row is made when a follower is ready to send it, so any number of changes
//! cost one row, and with no follower they cost nothing.

use super::LEASES_MAX;
use domain::SessionId;
use mailbox::Gauge;
use proto::tasks::BoardRow;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use tokio::sync::Notify;

/// So many rows are kept for the other followers. Past this each makes its own.
const ROWS_KEPT_MAX: usize = 1024;

/// Every session that can be at work fits twice. A follower that is further behind is cut off, and connects again.
const UNSENT_MAX: usize = 2 * LEASES_MAX;

pub(crate) struct Board(Mutex<Table>);

struct Table {
    /// Each of these sessions has an actor, and those are capped.
    hold_ups: HashMap<SessionId, HoldUp>,
    rows: HashMap<SessionId, Arc<BoardRow>>,
    rows_gauge: Gauge,
    /// There are at most as many as the listener lets in.
    subscriptions: Vec<Weak<Subscription>>,
}

/// Why a session's work does not move, as only its actor knows.
#[derive(Clone, PartialEq)]
pub(crate) struct HoldUp {
    /// These words follow "waiting for".
    pub(crate) what: String,
    pub(crate) is_queued: bool,
}

/// How much a follower wants to know.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    States,
    /// Lines are counted, and memory is measured, only while a follower wants them.
    Measures,
}

/// One follower's list of the sessions that it has yet to look at.
pub(crate) struct Subscription {
    detail: Detail,
    unsent: Mutex<BTreeSet<SessionId>>,
    changed: Notify,
}

impl Default for Board {
    fn default() -> Self {
        Self(Mutex::new(Table {
            hold_ups: HashMap::new(),
            rows: HashMap::new(),
            rows_gauge: Gauge::new("rows of the board", ROWS_KEPT_MAX, "sessions"),
            subscriptions: Vec::new(),
        }))
    }
}

impl Board {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn subscribe(&self, detail: Detail) -> Arc<Subscription> {
        let subscription = Arc::new(Subscription { detail, unsent: Mutex::default(), changed: Notify::new() });
        let mut table = self.table();
        table.forget_departed();
        table.subscriptions.push(Arc::downgrade(&subscription));
        subscription
    }

    pub(crate) fn wants_measures(&self) -> bool {
        let table = self.table();
        table.subscriptions.iter().filter_map(Weak::upgrade).any(|subscription| subscription.detail == Detail::Measures)
    }

    /// Says that the session's row may have changed.
    pub(crate) fn touch(&self, session: &SessionId) {
        let mut table = self.table();
        if table.subscriptions.is_empty() {
            return;
        }
        table.rows.remove(session);
        table.forget_departed();
        for subscription in table.subscriptions.iter().filter_map(Weak::upgrade) {
            subscription.mark(session);
        }
    }

    pub(crate) fn set_hold_up(&self, session: &SessionId, hold_up: Option<HoldUp>) {
        match hold_up {
            Some(hold_up) => self.table().hold_ups.insert(session.clone(), hold_up),
            None => self.table().hold_ups.remove(session),
        };
        self.touch(session);
    }

    pub(crate) fn hold_up(&self, session: &SessionId) -> Option<HoldUp> {
        self.table().hold_ups.get(session).cloned()
    }

    /// The row that was made since the session last changed, if one was.
    pub(crate) fn kept_row(&self, session: &SessionId) -> Option<Arc<BoardRow>> {
        self.table().rows.get(session).cloned()
    }

    pub(crate) fn keep_row(&self, row: &Arc<BoardRow>) {
        let mut table = self.table();
        if table.rows.len() < ROWS_KEPT_MAX {
            table.rows.insert(row.session.clone(), row.clone());
            table.rows_gauge.set(table.rows.len());
        }
    }
}

impl Table {
    /// With no follower nothing marks a row as stale, so none may be kept.
    fn forget_departed(&mut self) {
        self.subscriptions.retain(|subscription| subscription.strong_count() > 0);
        if self.subscriptions.is_empty() {
            self.rows = HashMap::new();
        }
        self.rows_gauge.set(self.rows.len());
    }
}

impl Subscription {
    fn unsent(&self) -> MutexGuard<'_, BTreeSet<SessionId>> {
        self.unsent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn mark(&self, session: &SessionId) {
        let mut unsent = self.unsent();
        if unsent.len() < UNSENT_MAX && !unsent.contains(session) {
            unsent.insert(session.clone());
        }
        self.changed.notify_one();
    }

    /// Waits for sessions to change. `None` if so many have that some were not noted.
    pub(crate) async fn changes(&self) -> Option<BTreeSet<SessionId>> {
        self.changed.notified().await;
        let unsent = std::mem::take(&mut *self.unsent());
        (unsent.len() < UNSENT_MAX).then_some(unsent)
    }
}
