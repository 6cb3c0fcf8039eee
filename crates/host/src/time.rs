//! The clocks.

use crate::platform;
use domain::Clocks;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

/// Wall-clock time. It may be set back, which [`clocks`] can show.
pub fn now_ms() -> u64 {
    epoch_ms(SystemTime::now()).saturating_add_signed(crate::fault::clock_error_ms())
}

pub fn clocks() -> Clocks {
    static BOOT: LazyLock<Option<u64>> = LazyLock::new(|| Some(crate::stable_hash(platform::boot_id()?.as_bytes())));
    let mut uptime = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`. The call fails only for a clock that does not exist.
    unsafe { libc::clock_gettime(platform::UPTIME_CLOCK, &mut uptime) };
    let uptime_ms = uptime.tv_sec as u64 * 1000 + uptime.tv_nsec as u64 / 1_000_000;
    Clocks { wall_ms: now_ms(), uptime_ms, boot: *BOOT }
}

/// How far local time is ahead of UTC at that moment. The C library knows `TZ` and the machine's zones, at no cost in code.
pub fn utc_offset_ms(at_ms: u64) -> i64 {
    let seconds = (at_ms / 1000) as _;
    // SAFETY: a `tm` is numbers and one pointer, which may be null.
    let mut local: libc::tm = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are valid. If the call fails, the offset stays 0.
    unsafe { libc::localtime_r(&seconds, &mut local) };
    local.tm_gmtoff * 1000
}

pub(crate) fn epoch_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// Milliseconds since 1970, from a number of them or an ISO date. One with no offset is taken as UTC.
pub fn moment_ms(text: &str) -> Option<u64> {
    let text = text.trim();
    if let Ok(ms) = text.parse::<f64>() {
        return (0.0..1e15).contains(&ms).then_some(ms as u64);
    }
    let moment = match text.parse::<jiff::Timestamp>() {
        Ok(moment) => moment,
        Err(_) => jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok()?,
    };
    moment.as_millisecond().try_into().ok()
}

/// `2026-01-31T09:30:00Z`.
pub fn timestamp(ms: u64) -> String {
    format!("{:.0}", jiff::Timestamp::from_millisecond(ms as i64).unwrap_or_default())
}
