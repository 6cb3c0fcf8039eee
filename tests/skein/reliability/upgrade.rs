//! A newer binary, which speaks another protocol, meets a running tree.

use crate::{held_reply, sandbox, wait_for_death};
use testkit::{Act, Gate, Running, Sandbox, assert_has, wait_until};

/// Runs a later release. See `host::fault`.
fn next(sandbox: &Sandbox, args: &[&str]) -> Running {
    let path = sandbox.path("skein-next");
    if !path.exists() {
        std::fs::copy(&sandbox.binary, &path).unwrap();
        std::fs::File::open(&path).unwrap().set_modified(std::time::SystemTime::now()).unwrap();
    }
    Running::start(sandbox.program(path).args(args))
}

#[test]
fn a_newer_binary_takes_over_at_the_end_of_the_step_and_the_clients_follow() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    let terminal = sandbox.open(&[]);
    terminal.send("go\rmy draft");
    terminal.wait_until("the reply and the draft", |s| s.contains("First half.") && s.contains("my draft"));
    let old = sandbox.pid("supervisor");

    let newer = next(&sandbox, &["run", "newer"]);
    sandbox.worker_when("supervisor", |supervisor| supervisor.state == "upgrading");
    gate.open();
    assert_eq!(newer.finish().ok(), "Done: newer\n");
    wait_for_death(old);
    sandbox.worker("renderer");
    assert_has(&terminal.wait_for_end("First half. Second half."), &["my draft"]);
    assert_eq!(sandbox.model.requests().len(), 2, "a step was thrown away");
    assert!(sandbox.ps().unwrap().build.program.ends_with("skein-next"));
}

#[test]
fn an_older_run_rides_out_an_upgrade_in_mid_reply() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    let run = sandbox.spawn(&["run", "go"]);
    sandbox.event("text.started");
    next(&sandbox, &["restart"]).finish().ok();
    gate.open();
    assert_eq!(run.finish().ok(), "First half. Second half.\n");
}

#[test]
fn a_run_keeps_its_schema_and_its_denials_across_an_upgrade_in_its_second_try() {
    let sandbox = sandbox();
    let gate = Gate::default();
    sandbox.write("schema.json", r#"{"type": "integer"}"#);
    sandbox.model.then([vec![Act::bash("touch made")], vec![Act::text("Seven.")]].into_iter().chain(vec![
        vec![
            Act::wait(&gate),
            Act::text("7")
        ];
        2
    ]));
    let run = sandbox.spawn(&[
        "run",
        "--strict",
        "--max-steps",
        "9",
        "--for",
        "1h",
        "--output-schema",
        "../schema.json",
        "go",
    ]);
    gate.wait_for_arrivals(1);
    next(&sandbox, &["restart"]).finish().ok();
    gate.open();
    let ran = run.finish();
    ran.fails(4, &["1 denied call"]);
    assert_eq!(ran.stdout, "7\n");
    assert_eq!(sandbox.events_of_kind(&sandbox.session(), "prompt.admitted").len(), 2);
}

#[test]
fn an_older_binary_is_told_what_to_do_and_can_still_look_and_stop() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    next(&sandbox, &["start", "--detach"]).finish().ok();
    let run = next(&sandbox, &["run", "go"]);
    sandbox.event("text.started");

    sandbox.run(&["run", "older"]).fails(1, &["a newer skein", "skein-next", "skein restart"]);
    assert_has(&sandbox.run(&["ps"]).ok(), &["session", "running"]);
    gate.open();
    assert_eq!(run.finish().ok(), "First half. Second half.\n");
    sandbox.run(&["stop"]).ok();
    assert_eq!(sandbox.processes(), [0; 0]);
}

#[test]
fn a_run_that_rejoins_after_retention_still_prints_its_answer() {
    let sandbox = sandbox();
    let gate = Gate::default();
    sandbox.configure("retention.events = 100");
    crate::results(&sandbox, &[], [crate::read(".")]);
    let calls = (0..30).map(|number| vec![crate::write(&number.to_string(), "")]);
    sandbox.model.script("go", calls.chain([vec![Act::text("The answer."), Act::wait(&gate)]]).collect::<Vec<_>>());
    let run = sandbox.spawn(&["run", "--yes", "--continue", "go"]);
    wait_until("the last step", || sandbox.model.requests().len() == 33);
    assert!(sandbox.json(&["gc"])["events"].as_u64() > Some(0));
    next(&sandbox, &["restart"]).finish().ok();
    gate.open();
    assert_eq!(run.finish().ok(), "The answer.\n");
}

#[test]
fn an_upgrade_happens_though_the_steps_of_three_loops_overlap() {
    let sandbox = sandbox();
    sandbox.configure("providers.openai.parallel = 8");
    let mut random = fastrand::Rng::with_seed(1);
    sandbox
        .model
        .respond(move |_| Some(vec![Act::Fresh, Act::Pause(std::time::Duration::from_millis(random.u64(500..1500)))]));
    for _ in 0..3 {
        sandbox.run(&["loop", "--for", "10m", "go"]).ok();
    }
    let old = sandbox.pid("supervisor");
    next(&sandbox, &["start", "--detach"]).finish().ok();
    wait_for_death(old);
    for session in sandbox.sessions() {
        assert!(sandbox.events_of_kind(&session.id, "step.recovered").is_empty(), "a step was thrown away");
    }
}

#[test]
fn an_upgrade_that_waits_for_a_long_reply_does_not_hold_other_sessions_for_long() {
    let sandbox = sandbox();
    sandbox.configure("providers.openai.parallel = 2");
    let gate = held_reply(&sandbox);
    let long = sandbox.spawn(&["run", "go"]);
    gate.wait_for_arrivals(1);
    let newer = next(&sandbox, &["start", "--detach"]);
    sandbox.worker_when("supervisor", |supervisor| supervisor.state == "upgrading");
    assert_eq!(sandbox.run(&["run", "beside"]).ok(), "Done: beside\n");
    gate.open();
    long.finish().ok();
    newer.finish().ok();
}
