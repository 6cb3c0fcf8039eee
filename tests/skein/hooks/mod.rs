//! Hooks, in the protocol of Claude Code and Codex.

mod calls;
mod faults;
mod sources;
mod turns;

use serde_json::{Map, Value, json};
use testkit::Sandbox;

/// A hook that adds its input to the file `heard` in the user's home.
const LISTEN: &str = "cat >> ~/heard";

/// A hook that does nothing more until the file `release` is in the project.
const HELD: &str = "echo x >> ran; echo $$ > pid; until [ -e release ]; do sleep 0.02; done";

/// A file of hooks, from the event, the matcher and the command of each.
pub(crate) fn file_of(hooks: &[(&str, &str, &str)]) -> String {
    let mut events = Map::new();
    for (event, matcher, command) in hooks {
        let group = json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] });
        events.entry(*event).or_insert(json!([])).as_array_mut().unwrap().push(group);
    }
    json!({ "hooks": events }).to_string()
}

/// A sandbox whose user has these hooks.
fn with_hooks(hooks: &[(&str, &str, &str)]) -> Sandbox {
    let sandbox = crate::sandbox();
    sandbox.write("home/hooks.json", file_of(hooks));
    sandbox
}

/// A command that prints this `hookSpecificOutput`.
fn answering(specific: Value) -> String {
    format!("echo '{}'", json!({ "hookSpecificOutput": specific }))
}

/// The whole inputs that [`LISTEN`] has got so far.
fn heard(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("heard").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// One field of each input that [`LISTEN`] has got.
fn heard_of(sandbox: &Sandbox, field: &str) -> Vec<Value> {
    heard(sandbox).iter().map(|input| input[field].clone()).collect()
}
