//! Every type of event, with every value of its enums, as each release stored and printed it.

use super::{entries, read, write_once};
use crate::database;
use crate::released::{Release, assert_keeps, folder, json_lines, sandbox};
use serde_json::{Value, json};

/// The `type` and `body` of rows in the table `events`. Each text that they refer to is the first in `format-1`.
const STORED: &str = "events-stored.jsonl";

/// What `skein events` printed for each of those rows.
const PRINTED: &str = "events-printed.jsonl";

/// It stands in for an event that a repair could not read, and is only ever printed.
const LOST: &str = "journal.lost";

#[test]
fn a_stored_event_of_every_type_parses_and_is_written_with_the_same_fields() {
    for row in json_lines(&entries(STORED).join("\n")).into_iter().filter(|row| row["type"] != LOST) {
        let stored = json!({ row["type"].as_str().unwrap(): row["body"] });
        let event: domain::Event =
            serde_json::from_value(stored.clone()).unwrap_or_else(|error| panic!("{stored} does not parse: {error}"));
        assert_keeps(&serde_json::to_value(event).unwrap(), &stored);
    }
}

#[test]
fn a_stored_event_of_every_type_is_printed_with_the_same_fields() {
    for release in Release::honoured() {
        let now = print_stored_events(release);
        let then = json_lines(&read(release, PRINTED));
        assert_eq!(now.len(), then.len());
        for (now, then) in now.iter().zip(&then) {
            assert_keeps(now, then);
        }
    }
}

pub(super) fn record(release: Release) {
    write_once(release, PRINTED, print_stored_events(release).iter().map(Value::to_string));
}

/// Appends the rows to an idle session of the `format-1` store, and has the binary print them.
fn print_stored_events(release: Release) -> Vec<Value> {
    let sandbox = sandbox();
    sandbox.sh(&format!("cp -R '{}/format-1/data' ../home; chmod -R go= ../home/data", folder().display()));
    let database = database(&sandbox);
    let session: String = database.query_row("SELECT id FROM sessions WHERE key = 1", [], |row| row.get(0)).unwrap();
    let last: u32 = database.query_row("SELECT max(seq) FROM events WHERE session = 1", [], |row| row.get(0)).unwrap();
    for (seq, row) in (last + 1..).zip(json_lines(&read(release, STORED))) {
        let values = (seq, row["type"].as_str(), row["body"].to_string());
        database.execute("INSERT INTO events VALUES (1, ?, 1800000000000, ?, ?)", values).unwrap();
        database.execute("UPDATE sessions SET body = json_set(body, '$.seq', ?) WHERE key = 1", [seq]).unwrap();
    }
    drop(database);

    // The tree migrates the store, if need be.
    sandbox.run(&["start", "--detach"]).ok();
    json_lines(&sandbox.run(&["events", &session, "--after", &last.to_string()]).ok())
}
