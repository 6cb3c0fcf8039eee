//! The last line of `run --json`.

use super::{last_line, one_dollar, priced};
use crate::{held_reply, read, sandbox, task, wait_for_death};
use host::process::Signal;
use serde_json::json;
use testkit::{Act, Gate, assert_has, wait_until};

#[test]
fn it_counts_this_run_and_its_subagents_once_across_a_restart() {
    let sandbox = priced();
    let gate = Gate::default();
    let in_background = Act::Call("task", json!({ "subagent_type": "general", "prompt": "far", "background": true }));
    sandbox.model.respond({
        let gate = gate.clone();
        move |request| {
            let mut acts = match (request.prompt(), request.step()) {
                ("go", 0) => vec![Act::text("Delegating."), task("general", "near"), in_background.clone()],
                ("near", 0) => vec![Act::bash("touch made")],
                ("far", 0) => vec![Act::wait(&gate), read(".")],
                _ => vec![Act::text("All \"done\".\n")],
            };
            acts.push(one_dollar());
            Some(acts)
        }
    });
    sandbox.run(&["run", "earlier"]).ok();
    let run = sandbox.spawn(&["run", "--continue", "--json", "--strict", "go"]);
    gate.wait_for_arrivals(1);
    wait_for_death(sandbox.signal("session", Signal::SIGKILL));
    gate.open();
    let line = last_line(&run.finish());

    let spent = &sandbox.json(&["stats"])[0];
    let steps = spent["output_tokens"].as_u64().unwrap() / 1000 - 1;
    assert!(steps >= 6, "{spent}");
    assert_eq!(line["steps"], steps);
    assert_eq!(line["usage"]["input_tokens"], 5000 * steps);
    assert_eq!(line["cost"], steps as f64);
    assert_eq!(line["outcome"], "completed");
    assert_eq!(line["exit_status"], 4);
    assert_eq!(line["text"], "All \"done\".\n");
    assert_eq!(line["denied"], 1);
    assert_eq!(line["denials"][0]["summary"], "touch made");
    assert_ne!(line["denials"][0]["session"], line["session"]);
}

#[test]
fn it_is_printed_when_a_run_fails_however_early() {
    let sandbox = priced();
    sandbox.model.script("go", [vec![read("."), one_dollar()], vec![Act::Refuse(400, "refused")]]);
    let ran = sandbox.run(&["run", "--json", "--final", "go"]);
    assert_eq!(ran.stdout.lines().count(), 1);
    let line = last_line(&ran);
    assert_eq!([&line["outcome"], &line["cost"]], [&json!("failed"), &json!(1.0)]);
    assert_has(line["error"].as_str().unwrap(), &["refused"]);

    let line = last_line(&sandbox.run(&["run", "--json", "--agent", "nobody", "go"]));
    assert_eq!([&line["outcome"], &line["session"]], [&json!("failed"), &json!(null)]);
}

#[test]
fn it_has_the_text_so_far_when_a_run_is_interrupted_or_stopped() {
    for outcome in ["interrupted", "stopped"] {
        let sandbox = sandbox();
        let _gate = held_reply(&sandbox);
        let run = sandbox.spawn(&["run", "--json", "go"]);
        sandbox.event("text.started");
        wait_until("the text to be stored", || {
            sandbox.run(&["export", &sandbox.session()]).ok().contains("First half.")
        });
        match outcome {
            "interrupted" => sandbox.sh(&format!("kill -TERM {}", run.pid())),
            _ => sandbox.run(&["stop"]).ok(),
        };
        let line = last_line(&run.finish());
        assert_eq!([&line["outcome"], &line["text"]], [outcome, "First half. "]);
    }
}
