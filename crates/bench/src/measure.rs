//! Taking measurements of a sandbox.

use host::process;
use std::time::{Duration, Instant};
use testkit::Sandbox;

pub(crate) const MB: f64 = (1 << 20) as f64;

/// The memory of all the sandbox's processes: PSS on Linux, footprint on macOS.
pub(crate) fn megabytes(sandbox: &Sandbox) -> f64 {
    sandbox.processes().into_iter().filter_map(process::memory_bytes).sum::<u64>() as f64 / MB
}

/// The memory of these processes that is not the program's code.
pub(crate) fn private_megabytes(pids: &[u32]) -> f64 {
    pids.iter().copied().filter_map(testkit::private_bytes).sum::<u64>() as f64 / MB
}

/// The share of one core that the sandbox's processes use while `work` runs.
pub(crate) fn cpu_percent(sandbox: &Sandbox, work: impl FnOnce()) -> f64 {
    let pids = sandbox.processes();
    let used = || pids.iter().filter_map(|pid| testkit::cpu_time(*pid)).sum::<Duration>();
    let before = used();
    let began = Instant::now();
    work();
    100.0 * used().saturating_sub(before).as_secs_f64() / began.elapsed().as_secs_f64()
}

/// Waits until `holds`, which is looked at far more often than a test would look.
pub(crate) fn watch_until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting");
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// The milliseconds from `act` until `holds`.
pub(crate) fn time(act: impl FnOnce(), holds: impl FnMut() -> bool) -> f64 {
    time_of(|| {
        act();
        watch_until(holds);
    })
}

/// The milliseconds that `work` takes.
pub(crate) fn time_of(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    milliseconds(began.elapsed())
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub(crate) fn percentile(samples: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

pub(crate) fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(samples, 50)
}

pub(crate) fn maximum(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(samples, 100)
}

/// The rise for each step of the line that fits `values` best, by least squares.
pub(crate) fn slope(values: &[f64]) -> f64 {
    let middle = (values.len() - 1) as f64 / 2.0;
    let offsets = (0..values.len()).map(|step| step as f64 - middle);
    let covariance: f64 = offsets.clone().zip(values).map(|(offset, value)| offset * value).sum();
    let variance: f64 = offsets.map(|offset| offset * offset).sum();
    covariance / variance
}

/// The length of a run, if this variable sets it.
pub(crate) fn minutes_from(variable: &str, least: u32) -> Option<u32> {
    let minutes = std::env::var(variable).ok()?.parse().ok().filter(|minutes| *minutes >= least);
    Some(minutes.unwrap_or_else(|| panic!("{variable} is a number, {least} or more")))
}
