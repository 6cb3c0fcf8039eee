//! A tool whose name was cut, or has a hash, does not slip past what is written for its plain name.

use super::{call, offered, serving};
use crate::results;
use serde_json::json;
use testkit::{Sandbox, assert_has};

/// The plain name of the first of two tools that are the same once they are cut.
fn long_name() -> String {
    format!("mcp__full__{}1", "x".repeat(70))
}

fn long_tools_offered(sandbox: &Sandbox) -> Vec<String> {
    let request = sandbox.model.last_request();
    offered(&request).into_iter().filter(|name| name.starts_with("full_xxx")).map(String::from).collect()
}

fn write_agent(sandbox: &Sandbox, line: &str) {
    sandbox.write("home/agents/a.md", format!("---\nmode: primary\n{line}\n---\nGo."));
}

#[test]
fn a_tool_that_is_denied_by_its_plain_name_is_not_offered_and_does_not_run() {
    let sandbox = serving("colliding", "");
    sandbox.run(&["run", "go"]).ok();
    let both = long_tools_offered(&sandbox);
    write_agent(&sandbox, &format!("disallowedTools: {}", long_name()));
    let calls = both.iter().map(|name| call(name.clone().leak()));
    let told = results(&sandbox, &["--yes", "--agent", "a"], calls).concat();
    assert_has(&told, &["x2\n", "deny that tool"]);
    assert!(!told.contains("x1\n"), "{told}");
    assert_eq!(long_tools_offered(&sandbox).len(), 1);
}

#[test]
fn a_list_with_the_plain_name_is_told_which_name_to_add() {
    let sandbox = serving("colliding", "");
    write_agent(&sandbox, &format!("tools: Read, {}", long_name()));
    let said = sandbox.run(&["run", "--agent", "a", "go"]).stderr;
    assert_has(&said, &["x1 of the MCP server full is left out", "a list of tools"]);

    let name = said.split('`').find(|part| part.starts_with("full_xxx")).unwrap();
    write_agent(&sandbox, &format!("tools: Read, {name}"));
    sandbox.run(&["run", "--agent", "a", "go"]).ok();
    assert_eq!(long_tools_offered(&sandbox), [name]);
}

#[test]
fn a_tool_that_a_rule_with_a_pattern_would_miss_is_left_out() {
    let sandbox = serving("colliding", "");
    write_agent(&sandbox, &format!("disallowedTools: {}(*secret*)", long_name()));
    assert_has(&sandbox.run(&["run", "--agent", "a", "go"]).stderr, &["is left out", "*secret*"]);
    assert_eq!(long_tools_offered(&sandbox).len(), 1);
}

#[test]
fn a_tool_that_a_hook_would_miss_is_left_out() {
    let sandbox = serving("colliding", "");
    let hook = json!({ "matcher": long_name(), "hooks": [{ "type": "command", "command": "exit 2" }] });
    sandbox.write("home/hooks.json", json!({ "hooks": { "PreToolUse": [hook] } }).to_string());
    assert_has(&sandbox.run(&["run", "go"]).stderr, &["is left out", "the matcher of a hook"]);
    assert_eq!(long_tools_offered(&sandbox).len(), 1);
}
