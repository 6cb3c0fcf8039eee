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
