//! Drives the real binary from outside: a scripted [`Model`] on loopback, a [`Sandbox`] to run in, and a [`Terminal`].
//!
//! Invariant: everything waits on a condition, and a wait that fails says what it saw.

#![expect(clippy::disallowed_methods, reason = "tests start programs as a user would, from outside the tree")]

mod disk;
mod gateway;
mod ignore_case;
mod logs;
mod model;
mod mount;
mod namespace;
mod opencode;
mod platform;
mod running;
mod sandbox;
mod stored;
mod terminal;

pub use disk::SmallDisk;
pub use gateway::{Gateway, Response};
pub use ignore_case::IgnoreCase;
pub use logs::{ClaudeLog, CodexLog};
pub use model::{Act, Gate, Model, Request, behind_tls};
pub use mount::FarMount;
pub use opencode::Opencode;
pub use platform::{bytes_written, cpu_time, descriptors, peak_bytes, private_bytes, threads};
pub use running::{Ran, Running};
pub use sandbox::Sandbox;
pub use stored::{Event, Message, Part, Session};
pub use terminal::Terminal;

use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it can allow for a very slow machine.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Looks until `look` finds something. The error is what the last look saw.
pub fn poll<T, E>(mut look: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let began = Instant::now();
    loop {
        let seen = look();
        if seen.is_ok() || began.elapsed() >= PATIENCE {
            return seen;
        }
        // A short wait is noticed soon, and a long one costs little.
        std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

/// Waits until `look` finds something, and returns it. `what` completes "gave up waiting for".
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    match poll(|| look().ok_or(())) {
        Ok(found) => found,
        Err(()) => panic!("gave up waiting for {what}"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Asserts that `text` contains each of `wanted`.
#[track_caller]
pub fn assert_has(text: &str, wanted: &[&str]) {
    for wanted in wanted {
        assert!(text.contains(wanted), "{wanted:?} is not in:\n{}", domain::text::tail(text, 8 << 10));
    }
}
