//! What opencode's clients count on in a message, and what they ask for that is refused.

use super::{each, id};
use crate::sandbox;
use serde_json::json;
use testkit::{Act, Gateway, assert_has};

#[test]
fn only_the_models_text_has_an_end_and_a_question_that_is_denied_waits_for_nobody() {
    let sandbox = sandbox();
    sandbox.model.script("go", [vec![Act::Call("question", json!({ "question": "Which?" }))]]);
    let gateway = Gateway::start(&sandbox, &[]);
    let deny = |tool| json!({ "permission": tool, "action": "deny", "pattern": "*" });
    let permission = ["question", "plan_enter", "plan_exit"].map(deny);
    let session = format!("/session/{}", id(&gateway.post("/session", json!({ "permission": permission }))));
    let mut events = gateway.subscribe("/event");
    gateway.post(&format!("{session}/message"), Gateway::words("go"));
    let parts = each(&events.until("session.idle").into(), "/properties/part");
    let texts = parts.as_array().unwrap().iter().filter(|part| part["type"] == "text");
    let (ended, endless): (Vec<_>, Vec<_>) = texts.partition(|part| part["time"]["end"].is_number());
    assert_eq!(each(&json!(ended), "/text"), json!(["Done: go"]));
    assert_eq!(endless[0]["text"], "go");
    assert_has(&sandbox.model.last_request().texts("tool")[0].to_lowercase(), &["den"]);
}

#[test]
fn a_format_and_archiving_are_refused_and_nothing_is_done() {
    let sandbox = sandbox();
    let gateway = Gateway::start(&sandbox, &[]);
    let session = gateway.session();
    let mut prompt = Gateway::words("go");
    prompt["format"] = json!({ "type": "json_schema", "schema": { "type": "object" } });
    for route in ["message", "prompt_async"] {
        gateway.call(&format!("POST {session}/{route}"), prompt.clone()).fails(400, "`format`");
    }
    let archive = json!({ "title": "Gone", "time": { "archived": 1_800_000_000_000_u64 } });
    gateway.call(&format!("PATCH {session}"), archive).fails(400, "archiving");
    assert_eq!(gateway.get(&session)["title"], "New session");
    assert_eq!(gateway.get(&format!("{session}/message")), json!([]));

    prompt["format"] = json!({ "type": "text" });
    assert_eq!(gateway.post(&format!("{session}/message"), prompt)["parts"][0]["text"], "Done: go");
}

#[test]
fn the_diff_of_a_call_that_changed_several_files_is_a_diff() {
    let sandbox = sandbox();
    sandbox.write("project/kept", "one\ntwo\n");
    sandbox.write("project/gone", "bye\n");
    let patch = "*** Begin Patch\n*** Add File: new\n+hi\n*** Update File: kept\n@@\n-two\n+2\n*** Delete File: gone\n*** End Patch";
    sandbox.model.script("go", [vec![Act::Call("apply_patch", json!({ "input": patch }))]]);
    let gateway = Gateway::start(&sandbox, &["--yes"]);
    let session = gateway.session();
    gateway.post(&format!("{session}/message"), Gateway::words("go"));
    let metadata = &gateway.get(&format!("{session}/message"))[1]["parts"][0]["state"]["metadata"];
    let wanted = [
        "--- new\n+++ new\n@@ -0,0 +1,1 @@\n+hi\n",
        "--- kept\n+++ kept\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n",
        "--- gone\n+++ gone\n@@ -1,1 +0,0 @@\n-bye\n",
    ];
    assert_eq!(metadata["diff"], wanted.concat());
    assert_eq!(each(&metadata["files"], "/patch"), json!(wanted));
    assert_eq!(each(&metadata["files"], "/type"), json!(["add", "update", "delete"]));
}
