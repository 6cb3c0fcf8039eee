//! Fail points. Outside a test build they compile to nothing.
//!
//! A test arms one by writing an action to `$SKEIN_FAULTS/<name>`. The first process to reach the point takes the file
//! away and acts, unless the action ends in ` always`.

#[cfg(not(feature = "faults"))]
#[inline(always)]
pub fn point(_name: &str) -> bool {
    false
}

/// Names the directory of armed points.
pub const VARIABLE: &str = "SKEIN_FAULTS";

/// Returns true if the caller is to misbehave on purpose.
#[cfg(feature = "faults")]
pub fn point(name: &str) -> bool {
    use nix::sys::signal::{Signal, raise};
    use std::{env, fs, path::Path, thread, time::Duration};

    let Some(directory) = env::var_os(VARIABLE) else { return false };
    let path = Path::new(&directory).join(name);
    let Ok(armed) = fs::read_to_string(&path) else { return false };
    if !armed.ends_with(" always") && fs::remove_file(&path).is_err() {
        return false;
    }
    tracing::warn!("fail point {name}: {armed}");
    let mut words = armed.split(' ');
    match words.next() {
        Some("kill") => {
            let _ = raise(Signal::SIGKILL);
        }
        Some("freeze") => {
            let _ = raise(Signal::SIGSTOP);
        }
        Some("panic") => panic!("fail point {name}"),
        Some("hang") => loop {
            thread::sleep(Duration::from_secs(3600));
        },
        Some("spin") => loop {
            std::hint::spin_loop();
        },
        Some("leak") => {
            let megabytes: usize = words.next().and_then(|n| n.parse().ok()).unwrap_or(1);
            std::mem::forget(std::hint::black_box(vec![1u8; megabytes << 20]));
        }
        _ => return true,
    }
    false
}

/// A test sets the wall clock for its own processes alone, by writing to `$SKEIN_FAULTS/clock` what to add to it.
pub(crate) fn clock_error_ms() -> i64 {
    if !cfg!(feature = "faults") {
        return 0;
    }
    let Some(directory) = std::env::var_os(VARIABLE) else { return 0 };
    let written = std::fs::read_to_string(std::path::Path::new(&directory).join("clock"));
    written.unwrap_or_default().parse().unwrap_or(0)
}

/// No test looks up a real name. It writes a name's addresses to `$SKEIN_FAULTS/names/NAME`, and can tell from
/// `$SKEIN_FAULTS/looked-up/NAME` that they were asked for. `None` outside a test.
pub fn addresses_of(name: &str) -> Option<Vec<std::net::IpAddr>> {
    if !cfg!(feature = "faults") {
        return None;
    }
    let directory = std::path::PathBuf::from(std::env::var_os(VARIABLE)?);
    let _ = std::fs::create_dir_all(directory.join("looked-up").join(name));
    let written = std::fs::read_to_string(directory.join("names").join(name)).unwrap_or_default();
    Some(written.split_whitespace().filter_map(|address| address.parse().ok()).collect())
}

/// A copy of a test build that is named `skein-next` speaks another protocol, as a later release may.
pub(crate) fn is_other_protocol(program: &std::path::Path) -> bool {
    cfg!(feature = "faults") && program.ends_with("skein-next")
}
