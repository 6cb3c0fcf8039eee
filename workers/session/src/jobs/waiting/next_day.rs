//! The wait of a session whose next request the daily budget does not allow.

use crate::input::Report;
use crate::jobs::WAIT_MAX;
use crate::jobs::launcher::Launcher;
use crate::store::ledger::Ledger;
use domain::text::dollars;
use mailbox::Task;
use std::time::Duration;

const DAY_MS: u64 = 86_400_000;

/// It ends at midnight in UTC, or when the limits change. The machine then looks at the budget again.
pub(crate) fn start(ledger: &Ledger, launcher: Launcher<'_>) -> Task {
    let mut limits = ledger.shared.limits.subscribe();
    let left = Duration::from_millis(DAY_MS - host::now_ms() % DAY_MS);
    let shared = ledger.shared.clone();
    launcher.report(async move {
        let _ = tokio::time::timeout(left.min(WAIT_MAX), shared.heeding_limits(limits.changed())).await;
        Report::TimeIsUp
    })
}

pub(crate) fn wording(limit_micros: u64) -> String {
    format!("00:00 UTC, since today's {} is spent; or raise tasks.daily_cost", dollars(limit_micros))
}
