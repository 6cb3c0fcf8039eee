//! What skein needs from the operating system: its directories, locks, logs, terminals, processes and their memory.
//!
//! Invariant: whatever differs between Linux and macOS is in `platform`.

pub mod approvals;
pub mod descriptors;
pub mod fault;
pub mod files;
pub mod heap;
mod home;
mod ids;
pub mod jobs;
pub mod lines;
mod lock;
pub mod log;
mod pinned;
mod platform;
pub mod process;
pub mod project;
pub mod ready;
pub mod terminal;
mod time;

pub use home::{Home, Service};
pub use ids::{new_id, new_secret, stable_hash};
pub use lock::Lock;
pub use pinned::Pinned;
pub use platform::prepare_name_lookup;
pub use time::{clocks, moment_ms, now_ms, timestamp, utc_offset_ms};
