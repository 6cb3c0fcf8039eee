//! What a client reads as it starts, and what a user does to a session.

use super::{NONE, each, id};
use crate::{sandbox, write};
use base64::Engine;
use serde_json::json;
use testkit::{Act, Gateway, assert_has};

#[test]
fn a_client_starts_and_learns_no_key() {
    let sandbox = sandbox();
    sandbox.write("home/commands/hi.md", "Say hi");
    sandbox.write("project/src/needle.rs", "");
    sandbox.configure("mcp.x = { url = \"http://127.0.0.1:1/?key=hidden\" }");
    sandbox.commit();
    let gateway = Gateway::start(&sandbox, &[]);
    let document = gateway.get("/doc");
    let plain = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, methods)| !path.contains('{') && !path.ends_with("event") && methods["get"].is_object());
    for (path, _) in plain {
        let answer = gateway.get(&format!("{path}?query=needle")).to_string();
        assert!(
            !["sk-scripted", "hidden", Gateway::PASSWORD].iter().any(|secret| answer.contains(secret)),
            "{path}: {answer}"
        );
    }
    assert_eq!(gateway.get("/config/providers")["default"], json!({ "openai": "scripted" }));
    assert_eq!(each(&gateway.get("/agent"), "/mode"), json!(["primary", "primary", "subagent", "subagent"]));
    assert_eq!(gateway.get("/find/file?query=NEED"), json!(["src/needle.rs"]));
    assert_eq!(each(&gateway.get("/command"), "/name"), json!(["hi", "init", "review"]));
    assert_eq!(gateway.get("/vcs")["branch"], sandbox.sh("git branch --show-current").trim());
    let manual = include_str!("../../../../docs/gateway.md");
    for path in document["paths"].as_object().unwrap().keys() {
        assert_has(manual, &[path.rsplit('/').next().unwrap()]);
    }
}

#[test]
fn a_users_actions_reach_the_session() {
    let sandbox = sandbox();
    sandbox.write("home/commands/make.md", "make $1");
    let todos = Act::Call("todowrite", json!({ "todos": [{ "content": "Make it", "status": "pending" }] }));
    sandbox.model.script("make it", [vec![todos, write("made", "x\n")]]);
    let gateway = Gateway::start(&sandbox, &["--yes"]);
    let session = gateway.session();
    let mut events = gateway.subscribe("/event");
    let at = |route: &str| format!("{session}/{route}");
    let made = gateway.post(&at("command"), json!({ "command": "make", "arguments": "it", "model": "openai/other" }));
    assert_eq!(made["info"]["modelID"], "other");
    assert_eq!(each(&gateway.get(&at("todo")), "/content"), json!(["Make it"]));
    assert_eq!(each(&gateway.get(&at("diff")), "/additions"), json!([1]));
    assert_eq!(gateway.post(&at("shell"), json!({ "command": "cat made" }))["parts"][0]["state"]["output"], "x\n");

    let first = json!({ "messageID": made["info"]["parentID"] });
    assert_eq!(gateway.post(&at("revert"), first.clone())["revert"], first);
    assert!(!sandbox.path("project/made").exists());
    assert!(gateway.post(&at("unrevert"), NONE)["revert"].is_null() && sandbox.path("project/made").exists());

    let image = format!("data:image/png;base64,{}", base64::engine::general_purpose::STANDARD.encode(crate::png(99)));
    gateway.post(
        &at("message"),
        json!({ "parts": [{ "type": "text", "text": "see" }, { "type": "file", "url": image }] }),
    );
    assert!(sandbox.model.last_request().has(&image));
    gateway.post(&at("summarize"), NONE);
    assert_eq!(gateway.get(&at("message?limit=1"))[0]["info"]["summary"], true);

    let fork = gateway.post(&at("fork"), json!({ "messageID": made["info"]["id"] }));
    assert_eq!(sandbox.messages(id(&fork)).len(), 2);
    assert_eq!(gateway.call(&format!("PATCH {session}"), json!({ "title": "Mine" })).ok()["title"], "Mine");
    gateway.call(&format!("DELETE {session}"), NONE).ok();
    assert_eq!(events.next("session.deleted")["sessionID"], session[9..]);
    gateway.call(&format!("GET {session}"), NONE).fails(404, "no session");
}
