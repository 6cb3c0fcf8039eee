//! What a release offered and stored, which every later version must honour. `README.md` says how it was recorded.

mod home;
mod moving;
mod release;
mod stores;
mod surface;
mod tasks;

pub(crate) use release::Release;

use serde_json::Value;
use std::path::{Path, PathBuf};
use testkit::Sandbox;

/// Names a released binary to drive in place of today's: to record from it, or to check a record against it.
const RELEASED_BINARY: &str = "SKEIN_RELEASED";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/skein/released")
}

/// A sandbox for today's binary, or for the released one if that is named.
pub(crate) fn sandbox() -> Sandbox {
    match std::env::var_os(RELEASED_BINARY) {
        Some(binary) => Sandbox::new(binary),
        None => crate::sandbox(),
    }
}

/// A record is never replaced, so a file that exists is left as it is.
pub(crate) fn record_once(path: &Path, text: &str) {
    if !path.exists() {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Asserts that `now` has every field of `then`, with the same value. A later release may add fields.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value) {
    match (now, then) {
        (Value::Object(fields_now), Value::Object(fields_then)) => {
            for (name, value_then) in fields_then {
                let Some(value_now) = fields_now.get(name) else { panic!("{name:?} is missing from {now}") };
                assert_keeps(value_now, value_then);
            }
        }
        (Value::Array(items_now), Value::Array(items_then)) if items_now.len() == items_then.len() => {
            for (item_now, item_then) in items_now.iter().zip(items_then) {
                assert_keeps(item_now, item_then);
            }
        }
        _ => assert_eq!(now, then),
    }
}
