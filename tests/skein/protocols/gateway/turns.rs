//! Turns, through both families of routes.

use super::{NONE, each, id};
use crate::{held_command, held_reply, sandbox};
use serde_json::json;
use testkit::{Act, Gateway, Response, assert_has, wait_until};

#[test]
fn a_file_with_a_range_is_attached_once_and_only_those_lines() {
    let sandbox = sandbox();
    sandbox.write("project/lines", "first\nsecond\nthird\n");
    let gateway = Gateway::start(&sandbox, &[]);
    let url = format!("file://{}?start=2&end=2", sandbox.path("project/lines").display());
    for text in ["see", "see @lines#2-2"] {
        let parts = json!([{ "type": "text", "text": text }, { "type": "file", "url": url }]);
        gateway.post(&format!("{}/message", gateway.session()), json!({ "parts": parts }));
        let sent = sandbox.model.last_request().body.to_string();
        assert_eq!(["1: first", "2: second", "3: third"].map(|line| sent.matches(line).count()), [0, 1, 0], "{text}");
    }
}

#[test]
fn a_turn_streams_in_order_and_reads_back_the_same() {
    let sandbox = sandbox();
    let long = "解析 \"quoted\"\n".repeat(9000);
    sandbox.model.script(
        "go",
        [
            vec![Act::Reason("Hm.".into()), Act::bash("echo $SKEIN_SERVER_PASSWORD hi")],
            vec![Act::text("Short, "), Act::text(&long)],
        ],
    );
    let gateway = Gateway::start(&sandbox, &["--yes"]);
    let mut all = gateway.subscribe("/global/event");
    let mut elsewhere = gateway.subscribe("/event?directory=/tmp");
    let session = gateway.session();
    let last = gateway.post(&format!("{session}/message"), Gateway::words("go"));
    assert!(last["parts"][0]["text"] == format!("Short, {long}") && last["info"]["finish"] == "stop");

    // As a client builds it: a delta is dropped unless its part is known.
    let mut parts = std::collections::BTreeMap::new();
    let mut streamed = String::new();
    for event in all.until("session.idle") {
        let properties = &event["properties"];
        match event["type"].as_str().unwrap() {
            "message.part.updated" => {
                parts.insert(id(&properties["part"]).to_owned(), properties["part"].clone());
            }
            "message.part.delta" if parts[properties["partID"].as_str().unwrap()]["time"]["end"].is_null() => {
                streamed += properties["delta"].as_str().unwrap()
            }
            kind => assert_ne!(kind, "message.part.delta"),
        }
    }
    assert!(streamed == format!("Hm.Short, {long}"));
    let messages = gateway.get(&format!("{session}/message"));
    let stored: Vec<_> =
        messages.as_array().unwrap().iter().flat_map(|message| message["parts"].as_array().unwrap().clone()).collect();
    assert!(stored == parts.into_values().collect::<Vec<_>>());
    assert_eq!(stored[2]["state"]["output"], json!("hi\n"));
    assert_eq!(messages[2]["info"]["parentID"], messages[0]["info"]["id"]);

    let newest = gateway.call(&format!("GET {session}/message?limit=2"), NONE);
    let older = gateway.get(&format!("{session}/message?limit=2&before={}", newest.headers["x-next-cursor"]));
    assert_eq!(each(&older, "/info/role"), json!(["user"]));
    assert_eq!(each(&newest.ok(), "/info/role"), json!(["assistant", "assistant"]));
    let packed = Response::of(gateway.send(
        &format!("GET {session}/message"),
        &[Gateway::AUTHORIZATION, "accept-encoding: gzip"],
        "",
    ));
    assert_eq!(packed.headers["content-encoding"], "gzip");
    assert_eq!(each(&gateway.get("/session"), "/title"), json!(["go"]));
    assert_eq!(gateway.get("/session?directory=/usr"), json!([]));
    gateway.post("/session?directory=/tmp", json!({ "title": "There" }));
    assert_eq!(
        each(&elsewhere.until("session.created").into(), "/type"),
        json!(["server.connected", "session.created"])
    );
}

#[test]
fn a_turn_is_aborted_and_a_failure_is_an_event() {
    let sandbox = sandbox();
    let _gate = held_reply(&sandbox);
    sandbox.model.script("fail", [vec![Act::Refuse(401, "bad key")]]);
    let gateway = Gateway::start(&sandbox, &[]);
    let session = gateway.session();
    let mut events = gateway.subscribe("/event");
    let turn = gateway.begin(&format!("POST {session}/message"), Gateway::words("go"));
    events.until("message.part.delta");
    gateway.post(&format!("{session}/abort"), NONE);
    let last = Response::of(turn).ok();
    assert_eq!(last["info"]["error"]["name"], "MessageAbortedError");
    assert_eq!(last["parts"][0]["text"], "First half. ");
    gateway.post(&format!("{session}/message"), Gateway::words("fail"));
    assert_has(&events.next("session.error").to_string(), &["bad key"]);
}

#[test]
fn the_durable_routes_steer_queue_replay_and_see_the_same_sessions() {
    let sandbox = sandbox();
    held_command(&sandbox);
    let gateway = Gateway::start(&sandbox, &["--yes"]);
    let session = format!("/api/session/{}", id(&gateway.post("/api/session", NONE)["data"]));
    let prompt = |text, delivery| {
        gateway.post(
            &format!("{session}/prompt"),
            json!({ "id": format!("msg_{text}"), "prompt": { "text": text }, "delivery": delivery }),
        )
    };
    let admitted = prompt("go", "queue");
    sandbox.written_pid("pid");
    assert_eq!(prompt("go", "queue")["data"]["admittedSeq"], admitted["data"]["admittedSeq"]);
    prompt("later", "queue");
    prompt("now", "steer");
    let mut followed = gateway.subscribe(&format!("{session}/event?after=2"));
    sandbox.write("project/release", "");
    let mut events = followed.until("session.next.turn.ended");
    events.extend(followed.until("session.next.turn.ended"));
    let of_type = |kind: &str| {
        let kind = format!("session.next.{kind}");
        events.iter().filter(|event| event["type"] == kind).cloned().collect()
    };
    assert_eq!(each(&of_type("prompted"), "/data/messageID"), json!(["msg_go", "msg_now", "msg_later"]));
    assert_eq!(each(&of_type("tool.success"), "/data/content/0/text"), json!(["released\n"]));
    assert_eq!(each(&of_type("text.ended"), "/data/text"), json!(["Done: now", "Done: later"]));

    let page = gateway.get(&format!("{session}/history?after=2&limit=3"));
    assert_eq!(each(&page["data"], "/durable/seq"), json!([3, 4, 5]));
    assert_eq!(page["hasMore"], true);
    assert_eq!(page["data"][0], events[0]);
    assert_eq!(gateway.get(&format!("{}/message", &session[4..])).as_array().unwrap().len(), 6);
    gateway.call(&format!("GET {session}/event?after=9999"), NONE).fails(400, "reload");
    crate::database(&sandbox)
        .execute_batch("UPDATE sessions SET dropped = 5; DELETE FROM events WHERE seq <= 5")
        .unwrap();
    for route in ["event", "history"] {
        gateway.call(&format!("GET {session}/{route}?after=4"), NONE).fails(410, "reload");
    }
}

#[test]
fn a_turn_keeps_its_own_directory_though_its_id_begins_with_anothers() {
    let sandbox = sandbox();
    let _gate = held_reply(&sandbox);
    sandbox.write("other/here", "");
    sandbox.model.script("where", [vec![crate::read(".")]]);
    let gateway = Gateway::start(&sandbox, &[]);
    for (id, directory, text) in [("job", "project", "go"), ("job-2", "other", "where")] {
        gateway.post("/api/session", json!({ "id": id, "location": { "directory": sandbox.path(directory) } }));
        gateway.post(&format!("/api/session/{id}/prompt"), json!({ "id": "m1", "prompt": { "text": text } }));
    }
    let told = || sandbox.model.requests().iter().map(|request| request.texts("tool").concat()).collect::<String>();
    wait_until("the listing", || !told().is_empty());
    assert_eq!(told(), "here\n");
}
