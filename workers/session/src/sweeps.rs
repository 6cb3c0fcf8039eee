//! When to sweep for summaries, and with whose `small_model`.

use proto::Grant;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A sweep reads the metadata of every message.
const SWEEP_GAP_MIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Sweeps {
    grant: Option<Arc<Grant>>,
    /// When a session was last opened or worked in, or a sweep left something to do.
    stirred: Option<Instant>,
    swept: Option<Instant>,
    is_running: bool,
}

impl Sweeps {
    pub(crate) fn offer(&mut self, grant: &Arc<Grant>) {
        if grant.small_model.is_some() && grant.setup.summary.auto {
            (self.grant, self.stirred) = (Some(grant.clone()), Some(Instant::now()));
        }
    }

    /// The grant to sweep with, if it is time. The caller then calls [`Self::ended`].
    pub(crate) fn due(&mut self, is_busy: bool, now: Instant) -> Option<Arc<Grant>> {
        if is_busy {
            self.stirred = Some(now);
        }
        let (grant, stirred) = self.grant.clone().zip(self.stirred).filter(|_| !is_busy && !self.is_running)?;
        let cooldown = grant.setup.summary.cooldown;
        self.is_running =
            self.swept.is_none_or(|swept| swept < stirred + cooldown && now >= swept + cooldown.max(SWEEP_GAP_MIN));
        self.is_running.then(|| {
            self.swept = Some(now);
            grant
        })
    }

    pub(crate) fn ended(&mut self, has_more: bool) {
        (self.is_running, self.stirred) = (false, has_more.then(Instant::now).or(self.stirred));
    }
}
