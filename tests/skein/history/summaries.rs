//! Session summaries. The rules of discovery are tested beside it, against a naive version.

use crate::{key, sandbox, say};
use host::process::Signal;
use serde_json::json;
use testkit::{Act, Gate, Opencode, Sandbox, assert_has, wait_until};

/// With these sessions, oldest first. The model fails for `bad`.
fn with_sessions(settings: &str, ids: &[&str]) -> Sandbox {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    for id in ids {
        source.session(id, id);
        source.turn(&format!("prompt of {id}"), "answer");
    }
    sandbox.run(&["import", "opencode"]).ok();
    sandbox.configure(&format!("small_model = \"openai/small\"\n[summary]\n{settings}"));
    sandbox.model.respond(|request| {
        request
            .has("<transcript>")
            .then(|| vec![if request.has("of bad") { Act::Refuse(400, "no") } else { Act::text("About a\nwombat.") }])
    });
    sandbox
}

#[test]
fn a_sweep_takes_the_newest_first_and_a_failure_blocks_nothing() {
    let sandbox = with_sessions("auto = false\nmax_per_sweep = 2\npage_size = 3", &["a", "b", "c", "bad"]);
    let dry = sandbox.json(&["summarize", "--dry-run"]);
    assert_eq!(
        json!([dry["candidates"], dry["summarized"], dry["pages"], dry["rows"], dry["sessions"]]),
        json!([["bad", "c", "b", "a"], [], 3, 8, 4])
    );
    assert!(sandbox.model.requests().is_empty());
    let before = sandbox.sessions();
    let first = sandbox.json(&["summarize"]);
    assert_eq!(json!([first["summarized"], first["failed"][0]["session"]]), json!([["c", "b"], "bad"]));
    assert_eq!(sandbox.json(&["summarize"])["candidates"], json!(["bad", "a"]));
    sandbox.run(&["summarize"]).fails(1, &["bad was not summarised"]);

    let after = sandbox.sessions();
    assert_eq!((after[1].summary.as_deref(), after[1].updated_ms), (Some("About a wombat."), before[1].updated_ms));
    assert_eq!(sandbox.json(&["search", "wombat"]).as_array().unwrap().len(), 3);
    let terminal = sandbox.open(&[]);
    terminal.send(&key::ctrl('s'));
    terminal.wait_for("About a wombat.");
    wait_until("the summarizer to exit", || {
        sandbox.ps().unwrap().workers.iter().all(|worker| worker.role != "summarizer")
    });
    sandbox.configure("");
    sandbox.run(&["summarize"]).fails(1, &["small_model"]);
}

#[test]
fn summaries_and_titles_are_counted_in_the_stats() {
    let sandbox =
        with_sessions("auto = false\n[providers.openai.models.small]\nprice = { input = 1, output = 10 }", &["a"]);
    let usage = json!({ "usage": { "prompt_tokens": 1000, "completion_tokens": 50 } });
    sandbox.model.respond(move |request| {
        (request.body["model"] == "small").then(|| vec![Act::text("Wombats"), Act::Event(usage.clone())])
    });
    sandbox.run(&["summarize"]).ok();
    sandbox.run(&["run", "go"]).ok();
    wait_until("the title", || sandbox.sessions()[0].title == "Wombats");
    let small = &sandbox.json(&["stats"])[0];
    assert_eq!(
        json!([small["model"], small["steps"], small["input_tokens"], small["cost_micros"]]),
        json!(["openai/small", 2, 2000, 3000])
    );
}

#[test]
fn sessions_that_are_open_working_or_fresh_are_skipped_and_one_that_has_grown_is_not() {
    let sandbox = with_sessions("auto = false\ncooldown = \"0s\"", &["shown", "working", "grown"]);
    sandbox.run(&["summarize"]).ok();
    let terminal = sandbox.open(&["--session", "shown"]);
    say(&terminal, "more");
    let _gate = crate::held_reply(&sandbox);
    let _run = sandbox.spawn(&["run", "-s", "working", "go"]);
    wait_until("its turn", || sandbox.messages("working").len() == 4);
    sandbox.run(&["run", "-s", "grown", "more"]).ok();
    assert_eq!(sandbox.json(&["summarize", "--dry-run"])["candidates"], json!(["grown"]));
    sandbox.configure("");
    assert_eq!(sandbox.json(&["summarize", "--dry-run"])["candidates"], json!([]));
}

#[test]
fn a_long_session_is_summarised_in_pieces_that_shrink_to_fit_and_through_a_kill() {
    let sandbox = sandbox();
    let gate = Gate::default();
    let mut source = Opencode::new(&sandbox);
    source.session("long", "Long");
    for turn in 0..300 {
        source.turn(&format!("prompt {turn}."), &"words ".repeat(500));
    }
    sandbox.run(&["import", "opencode"]).ok();
    sandbox.configure("small_model = \"openai/small\"\nsummary.auto = false");
    let held = gate.clone();
    sandbox.model.respond(move |request| {
        Some(if request.body.to_string().len() > 10_000 {
            vec![Act::Refuse(400, "prompt is too long")]
        } else {
            vec![Act::wait(&held), Act::Fresh]
        })
    });
    let sweep = sandbox.spawn(&["summarize"]);
    wait_until("a piece that fits", || sandbox.model.requests().len() == 3);
    sandbox.signal("summarizer", Signal::SIGKILL);
    gate.open();
    sweep.finish().ok();
    let requests = sandbox.model.requests();
    assert!((10..40).contains(&requests.len()), "{}", requests.len());
    assert_has(requests.last().unwrap().texts("user")[0], &["Your summary of its earlier part: w", "prompt 29"]);
    assert!(sandbox.sessions()[0].summary.is_some());
}

#[test]
fn it_sweeps_by_itself_once_the_model_is_not_busy() {
    let sandbox = with_sessions("", &["old"]);
    let gate = crate::held_reply(&sandbox);
    let _run = sandbox.spawn(&["run", "go"]);
    wait_until("the turn", || !sandbox.model.requests().is_empty());
    let terminal = sandbox.open(&[]);
    assert!(sandbox.ps().is_some() && sandbox.sessions()[1].summary.is_none());
    gate.open();
    wait_until("a summary", || sandbox.ps().is_some() && sandbox.sessions()[1].summary.is_some());
    drop(terminal);
}

#[test]
fn one_session_is_counted_in_the_singular() {
    let sandbox = with_sessions("auto = false", &["a"]);
    assert_has(&sandbox.run(&["summarize", "--dry-run"]).ok(), &["Looked at: 1 session, 2 messages."]);
}
