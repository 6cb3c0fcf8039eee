//! What skein needs from the operating system: its directories, locks, logs, terminals, processes and their memory.
//!
//! Invariant: whatever differs between Linux and macOS is in `platform`.

pub mod approvals;
pub mod fault;
pub mod files;
pub mod heap;
mod home;
mod lock;
pub mod log;
mod platform;
pub mod process;
pub mod terminal;

pub use home::{Home, Service};
pub use lock::Lock;

use std::time::{SystemTime, UNIX_EPOCH};

/// Wall-clock time, for people to read. Nothing is ordered or timed by it.
pub fn now_ms() -> u64 {
    epoch_ms(SystemTime::now())
}

fn epoch_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// `ses_0194f0…`: unique, and roughly in order of time.
pub fn new_id(prefix: &str) -> String {
    let uuid = uuid::Uuid::now_v7().simple().to_string();
    // The time and 48 random bits: short enough to type.
    format!("{prefix}_{}{}", &uuid[..12], &uuid[20..])
}

/// A hash that is the same in every version, for naming files.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3))
}

/// Milliseconds since 1970, from a number of them or an ISO date. One with no offset is taken as UTC.
pub fn moment_ms(text: &str) -> Option<u64> {
    let text = text.trim();
    let in_utc =
        || text.parse::<jiff::civil::DateTime>().and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time)).ok();
    match text.parse::<f64>() {
        Ok(ms) => (0.0..1e15).contains(&ms).then_some(ms as u64),
        Err(_) => text.parse::<jiff::Timestamp>().ok().or_else(in_utc)?.as_millisecond().try_into().ok(),
    }
}

/// `2026-01-31T09:30:00Z`.
pub fn timestamp(ms: u64) -> String {
    format!("{:.0}", jiff::Timestamp::from_millisecond(ms as i64).unwrap_or_default())
}

/// 128 random bits, for a password or a ticket.
pub fn new_secret() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
