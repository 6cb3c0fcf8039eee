//! Whether a session has a place among those that work at once.

use crate::input::Report;
use crate::jobs::launcher::Launcher;
use crate::shared::{Holder, Parking, Place};
use crate::store::ledger::Ledger;
use domain::SessionInfo;
use mailbox::Task;

#[derive(Default)]
pub(crate) enum Standing {
    #[default]
    Out,
    Working(Place),
    /// Its jobs wait for something else, such as a model's server or a directory. Meanwhile another can use the place.
    Parked {
        _parking: Parking,
    },
}

impl Standing {
    /// There is a task only if the session has to wait.
    pub(crate) fn ask(&mut self, ledger: &Ledger, launcher: Launcher<'_>) -> Option<Task> {
        let places = &ledger.shared.places;
        let claim = Claim::of(ledger);
        if let Some(place) = places.take(claim.holder) {
            *self = Self::Working(place);
            return None;
        }
        let spot = places.join_queue(ledger.info().id.clone(), claim.holder, claim.turn_started_ms);
        let shared = ledger.shared.clone();
        Some(launcher.report(async move { Report::Place(shared.heeding_limits(spot.wait()).await) }))
    }

    /// Counts the session as working, whether or not a place is free.
    pub(crate) fn work(&mut self, ledger: &Ledger) {
        if !matches!(self, Self::Working(_)) {
            *self = Self::Working(ledger.shared.places.take_anyway(Claim::of(ledger).holder));
        }
    }

    pub(crate) fn park(&mut self) {
        if let Self::Working(place) = self
            && let Some(_parking) = place.park()
        {
            *self = Self::Parked { _parking };
        }
    }
}

/// What a session in the queue is said to be waiting for.
pub(crate) fn wording(ledger: &Ledger) -> String {
    ledger.shared.places.why_queued(Claim::of(ledger).holder)
}

struct Claim {
    holder: Holder,
    turn_started_ms: u64,
}

impl Claim {
    /// A subagent works for its parent's turn, and so queues as that would. A `/compact` has no turn until it has a place.
    fn of(ledger: &Ledger) -> Self {
        let parent = ledger.assigner().and_then(|parent| ledger.shared.journal().session(parent).ok()?);
        let owner: &SessionInfo = parent.as_ref().unwrap_or(ledger.info());
        // A task that the user has open is their own session for now.
        let is_task = owner.is_task() && !ledger.shared.attended.has(&owner.id);
        Self {
            holder: if is_task { Holder::Task } else { Holder::Other },
            turn_started_ms: owner.turn.as_ref().map_or_else(host::now_ms, |turn| turn.started_ms),
        }
    }
}
