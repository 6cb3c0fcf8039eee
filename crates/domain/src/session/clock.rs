//! Telling whether the wall clock has been set back.
//!
//! Deadlines are stored as times on the wall clock, since no other clock lasts beyond a reboot. So when it is set back,
//! they must be moved back with it. When it jumps ahead they stay, since that is what a sleep looks like in a virtual machine.

use serde::{Deserialize, Serialize};

/// The clocks drift apart by less than this, and a wait that is so much too long does no harm.
const TOLERANCE_MS: u64 = 2000;

/// The wall clock, beside one that nobody can set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clocks {
    pub wall_ms: u64,
    /// This goes on while the machine sleeps.
    pub uptime_ms: u64,
    /// Names the boot that `uptime_ms` counts from, if that is known.
    pub boot: Option<u64>,
}

impl Clocks {
    /// How far the wall clock has been set back between this reading and `now`, if it has.
    pub fn set_back_ms(self, now: Self) -> Option<u64> {
        // Across a reboot, all that is known is that time has not run backwards.
        let is_same_boot = self.boot.is_some() && self.boot == now.boot;
        let passed_ms = if is_same_boot { now.uptime_ms.saturating_sub(self.uptime_ms) } else { 0 };
        self.wall_ms.saturating_add(passed_ms).checked_sub(now.wall_ms).filter(|ms| *ms > TOLERANCE_MS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_was_set_back_is_told_from_a_sleep_and_from_a_reboot() {
        let clocks = |wall_s: u64, uptime_s: u64, boot| Clocks {
            wall_ms: wall_s * 1000,
            uptime_ms: uptime_s * 1000,
            boot: Some(boot),
        };
        let set_back_s = |now| clocks(10_000, 100, 1).set_back_ms(now).map(|ms| ms / 1000);
        assert_eq!(set_back_s(clocks(15_000, 5100, 1)), None, "it slept");
        assert_eq!(set_back_s(clocks(15_000, 101, 1)), None, "it jumped ahead");
        assert_eq!(set_back_s(clocks(7060, 160, 1)), Some(3000));
        assert_eq!(set_back_s(clocks(12_000, 5100, 1)), Some(3000), "it slept too");
        assert_eq!(set_back_s(clocks(10_060, 9999, 2)), None, "the home was moved to another machine");
        assert_eq!(set_back_s(clocks(7000, 20, 2)), Some(3000), "it rebooted too");
    }
}
