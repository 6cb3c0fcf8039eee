//! Taking measurements of a sandbox.

use host::process;
use std::time::{Duration, Instant};
use testkit::Sandbox;

pub(crate) const MB: f64 = (1 << 20) as f64;

/// Of all its processes: PSS on Linux, footprint on macOS.
pub(crate) fn megabytes(sandbox: &Sandbox) -> f64 {
    sandbox.processes().into_iter().filter_map(process::memory_bytes).sum::<u64>() as f64 / MB
}

/// The share of one core that the sandbox's processes use while `work` runs.
pub(crate) fn cpu_percent(sandbox: &Sandbox, work: impl FnOnce()) -> f64 {
    let pids = sandbox.processes();
    let used = || pids.iter().filter_map(|pid| testkit::cpu_time(*pid)).sum::<Duration>();
    let (before, began) = (used(), Instant::now());
    work();
    100.0 * used().saturating_sub(before).as_secs_f64() / began.elapsed().as_secs_f64()
}

/// Milliseconds from `act` until `holds`, which is looked at far more often than a test would.
pub(crate) fn time(act: impl FnOnce(), mut holds: impl FnMut() -> bool) -> f64 {
    let began = Instant::now();
    act();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting");
        std::thread::sleep(Duration::from_micros(100));
    }
    began.elapsed().as_secs_f64() * 1000.0
}

pub(crate) fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}
