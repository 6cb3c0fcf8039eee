//! Every command, flag, JSON field, event type, setting, key and route of every release is still offered.
//!
//! Most of it is held as facts, one to a line. The function that finds them in today's binary is the one that recorded
//! them from the release, so an addition passes, and a removal or a new name fails with the lines that were lost.

mod command_line;
mod events;
mod gateway;
mod interface;
mod json;
mod settings;

use super::{Release, record_once};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;

type Facts = BTreeSet<String>;

/// A file of facts, and how they are found.
struct Pin {
    file: &'static str,
    observe: fn() -> Facts,
}

impl Pin {
    #[track_caller]
    fn check(&self) {
        let now = (self.observe)();
        let lost: Vec<_> = entries(self.file).into_iter().filter(|fact| !now.contains(fact)).collect();
        assert!(lost.is_empty(), "these lines of {} no longer hold:\n{}", self.file, lost.join("\n"));
    }

    /// A release's file has only what that release added.
    fn record(&self, release: Release) {
        let earlier_releases = Release::honoured().into_iter().filter(|earlier| *earlier < release);
        let pinned: Facts = earlier_releases.flat_map(|earlier| entries_of(earlier, self.file)).collect();
        write_once(release, self.file, (self.observe)().difference(&pinned).cloned());
    }
}

fn read(release: Release, file: &str) -> String {
    fs::read_to_string(release.path("surface").join(file)).unwrap()
}

/// The lines of a release's file that are neither blank nor comments.
fn entries_of(release: Release, file: &str) -> Vec<String> {
    let is_entry = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let entries: Vec<_> = read(release, file).lines().filter(is_entry).map(String::from).collect();
    assert!(!entries.is_empty(), "{file} of {} pins nothing", release.version());
    entries
}

/// The same, for every release.
fn entries(file: &str) -> Vec<String> {
    Release::honoured().into_iter().flat_map(|release| entries_of(release, file)).collect()
}

fn write_once(release: Release, file: &str, lines: impl IntoIterator<Item = String>) {
    let text: String = lines.into_iter().map(|line| line + "\n").collect();
    record_once(&release.path("surface").join(file), &text);
}

/// Adds the path and the JSON type of all that is in `value`, as in `ps.workers[].pid: integer`. An object with a
/// `type` has that in its path, since its other fields depend on it.
fn add_shape(facts: &mut Facts, path: &str, value: &Value) {
    let json_type = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                add_shape(facts, &format!("{path}[]"), item);
            }
            "array"
        }
        Value::Object(fields) => {
            let variant = value["type"].as_str().map(|name| format!("({name})")).unwrap_or_default();
            for (name, field) in fields {
                add_shape(facts, &format!("{path}{variant}.{name}"), field);
            }
            "object"
        }
    };
    facts.insert(format!("{path}: {json_type}"));
}

#[test]
#[ignore = "writes fixtures"]
fn record_the_surface() {
    let release = Release::to_record();
    for pin in [command_line::HELP, json::FIELDS, settings::SCHEMA, settings::DEFAULTS, gateway::ROUTES] {
        pin.record(release);
    }
    events::record(release);
}
