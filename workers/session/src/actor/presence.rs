//! Tells the board, and other sessions' terminals, what only this session's actor knows.

use crate::shared::{HoldUp, Shared};
use crate::store::ledger::Ledger;
use domain::{SessionId, SessionStatus};
use std::sync::Arc;

/// What has been told. Dropping this takes it back, so an actor that panics leaves nothing behind.
pub(super) struct Presence {
    shared: Arc<Shared>,
    session: SessionId,
    hold_up: Option<HoldUp>,
    has_lease: bool,
    is_asking: bool,
}

impl Presence {
    pub(super) fn new(ledger: &Ledger) -> Self {
        let session = ledger.info().id.clone();
        Self { shared: ledger.shared.clone(), session, hold_up: None, has_lease: false, is_asking: false }
    }

    pub(super) fn update(&mut self, ledger: &Ledger, hold_up: Option<HoldUp>) {
        let info = ledger.info();
        // Work that is resumed under the profile that it had commits nothing.
        let has_lease = ledger.grant().is_some();
        if self.hold_up != hold_up || self.has_lease != has_lease {
            self.hold_up.clone_from(&hold_up);
            self.has_lease = has_lease;
            self.shared.board.set_hold_up(&self.session, hold_up);
        }
        let is_asking = has_lease && info.status == SessionStatus::Waiting;
        if is_asking && !self.is_asking {
            self.shared.askers.add(self.session.clone(), ledger.assigner().cloned());
        } else if self.is_asking && !is_asking {
            self.shared.askers.remove(&self.session);
        }
        self.is_asking = is_asking;
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if self.hold_up.is_some() {
            self.shared.board.set_hold_up(&self.session, None);
        }
        if self.is_asking {
            self.shared.askers.remove(&self.session);
        }
    }
}
