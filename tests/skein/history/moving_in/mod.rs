//! Histories from Claude Code, Codex and opencode 2, and the first run that offers them.

mod bad_input;
mod claude;
mod codex;
mod first_run;
mod opencode_2;

use serde_json::Value;
use std::sync::Arc;
use testkit::{Request, Sandbox};

/// The id of the one session with this title.
#[track_caller]
fn titled(sandbox: &Sandbox, title: &str) -> String {
    let sessions = sandbox.sessions();
    let ids: Vec<_> = sessions.iter().filter(|session| session.title == title).map(|session| &session.id).collect();
    assert_eq!(ids.len(), 1, "{title} in {sessions:?}");
    ids[0].clone()
}

/// Each message as its role, its state and its text.
fn outline(sandbox: &Sandbox, session: &str) -> Vec<String> {
    let line = |message: &testkit::Message| format!("{} {} {}", message.role, message.state, message.text());
    sandbox.messages(session).iter().map(|message| line(message).trim().to_owned()).collect()
}

fn export(sandbox: &Sandbox, session: &str) -> String {
    sandbox.run(&["export", session, "--json"]).ok()
}

fn input_tokens(sandbox: &Sandbox, session: &str) -> u64 {
    let tokens = |line| serde_json::from_str::<Value>(line).unwrap()["usage"]["input_tokens"].as_u64();
    export(sandbox, session).lines().filter_map(tokens).sum()
}

/// Sends a session one more prompt, and gives the request, which a real server would take.
#[track_caller]
fn continued(sandbox: &Sandbox, session: &str) -> Arc<Request> {
    sandbox.run(&["run", "-s", session, "next"]).ok();
    let request = sandbox.model.last_request();
    assert_eq!(request.fault(), None);
    request
}

/// Each call in a request as its name, its arguments and the result that has its id.
fn calls(request: &Request) -> Vec<String> {
    let messages = request.body["messages"].as_array().unwrap();
    let described = |call: &Value| {
        let result = messages.iter().find(|message| message["tool_call_id"] == call["id"]).unwrap();
        let words = [&call["function"]["name"], &call["function"]["arguments"], &result["content"]];
        words.map(|word| word.as_str().unwrap()).join(" ")
    };
    messages.iter().filter_map(|message| message["tool_calls"].as_array()).flatten().map(described).collect()
}

/// Every file in a folder of `HOME`, with its checksum.
fn checksums(sandbox: &Sandbox, folder: &str) -> String {
    sandbox.sh(&format!("find ../{folder} -type f -exec cksum {{}} + | sort"))
}
