//! The handshake, and a connection that is lost.

use super::{Web, call, serving};
use crate::{results, sandbox};
use serde_json::Value;
use testkit::{Act, Sandbox, assert_has};

fn heard(sandbox: &Sandbox, method: &str) -> Vec<Value> {
    let all = sandbox.read("server/heard");
    let messages = all.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    messages.filter(|message| message["method"] == method).map(|message| message["params"].clone()).collect()
}

#[test]
fn an_older_server_is_greeted_by_skein_in_a_version_that_has_a_handshake() {
    for habits in ["", "brittle"] {
        let sandbox = serving(habits, "");
        assert_eq!(results(&sandbox, &["--yes"], [call("full_greet")]), ["called greet\n"]);
        let greeting = &heard(&sandbox, "initialize")[0];
        assert_eq!(greeting["protocolVersion"], "2025-11-25");
        assert_eq!(greeting["clientInfo"]["name"], "skein");
    }
}

#[test]
fn a_server_of_the_newest_version_needs_no_handshake() {
    let sandbox = serving("modern", "");
    let told = results(&sandbox, &["--yes"], ["full_form", "full_grow", "full_grown"].map(call));
    assert_has(&told[0], &["decline"]);
    assert_eq!(told[2], "called grown\n");
    assert!(heard(&sandbox, "initialize").is_empty());
    assert_has(&heard(&sandbox, "tools/call")[0]["_meta"].to_string(), &["2026-07-28", "skein"]);
    assert_eq!(heard(&sandbox, "subscriptions/listen")[0]["notifications"]["toolsListChanged"], true);
}

#[test]
fn a_restarted_server_that_answers_400_to_the_old_session_is_connected_to_again() {
    let sandbox = sandbox();
    let _web = Web::start(&sandbox, "");
    let forget = Act::bash("rm ../server/sessions");
    let told = results(&sandbox, &["--yes"], [call("web_greet"), forget, call("web_greet")]);
    assert_eq!([&told[0], &told[2]], ["called greet\n"; 2]);
    assert_eq!(sandbox.read("server/sessions").lines().count(), 1);
}

#[test]
fn the_root_is_the_sessions_directory() {
    let sandbox = serving("", "");
    let directory = sandbox.path("project").canonicalize().unwrap();
    assert_eq!(results(&sandbox, &["--yes"], [call("full_roots")]), [format!("file://{}\n", directory.display())]);
}

#[test]
fn a_server_that_has_printed_nothing_has_an_empty_log() {
    let sandbox = super::serving("", "");
    sandbox.run(&["run", "go"]).ok();
    sandbox.run(&["logs", "mcp:full"]).fails(0, &["nothing has been logged yet"]);
}
