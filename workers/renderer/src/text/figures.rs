//! Counts and times, in few cells.

use std::time::Duration;

/// `950`, `4.1k`, `200k`, `1.2M`.
pub(crate) fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..9950 => format!("{:.1}k", count as f64 / 1e3),
        9950..999_500 => format!("{:.0}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// For a time that is running, in whole seconds so that it changes seldom.
pub(crate) fn elapsed(ms: u64) -> String {
    domain::text::span(Duration::from_secs(ms / 1000))
}

/// For a time that is over.
pub(crate) fn taken(ms: u64) -> String {
    if ms < 10_000 { format!("{}.{}s", ms / 1000, ms % 1000 / 100) } else { elapsed(ms) }
}

/// `09:30`, or `2026-01-31 09:30` on any other day than today. Both moments are in local time.
pub(crate) fn time_of_day(ms: u64, now_ms: u64) -> String {
    const DAY_MS: u64 = 24 * 60 * 60 * 1000;
    let stamp = host::timestamp(ms);
    let (date, time) = stamp.split_once('T').unwrap_or_default();
    let time = domain::text::head(time, "09:30".len());
    if ms / DAY_MS == now_ms / DAY_MS { time.into() } else { format!("{date} {time}") }
}
