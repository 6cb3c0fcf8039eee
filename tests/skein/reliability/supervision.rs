//! The watchdog, the restart budget, and sessions that are set aside.

use crate::{held_command, held_reply, sandbox, wait_for_death};
use host::process::{self, Signal};
use serde_json::json;
use testkit::{Act, Gate, Sandbox, assert_has, wait_until};

fn impatient_sandbox() -> Sandbox {
    let sandbox = sandbox();
    sandbox.configure(
        &["session", "relay", "renderer", "tools"].map(|w| format!("workers.{w}.wedge_timeout = \"1s\"\n")).concat(),
    );
    sandbox
}

#[test]
fn a_wedged_worker_is_replaced_and_the_user_is_told_why() {
    for (worker, point, fault) in [
        ("session", "session.delta", "hang"),
        ("session", "session.delta", "spin"),
        ("session", "journal.before_commit", "freeze"),
        ("relay", "relay.batch", "hang"),
        ("relay", "relay.handle", "spin"),
        ("tools", "tools.before_result", "hang"),
        ("renderer", "renderer.draw", "spin"),
    ] {
        let sandbox = impatient_sandbox();
        let terminal = sandbox.open(&["--yes"]);
        terminal.enter("warm");
        terminal.wait_for_end("Done: warm");
        let gate = Gate::default();
        sandbox.model.script("go", [vec![Act::wait(&gate), Act::bash("true")]]);
        // Before the fault, since keys that a renderer has read and not echoed die with it.
        terminal.enter("go");
        terminal.wait_for("esc interrupt");
        sandbox.arm(point, fault);
        gate.open();
        terminal.wait_for_end("Done: go");
        terminal.wait_for(&format!("{worker} restarted (wedged"));
    }
}

#[test]
fn a_long_silent_command_causes_no_restart() {
    let sandbox = impatient_sandbox();
    // The read runs on a pool thread, which retires after ten seconds; no child may go with it.
    let steps = [vec![Act::Call("read", json!({ "filePath": "." }))], vec![Act::bash("sleep 12; echo alive")]];
    sandbox.model.script("go", steps);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("go");
    terminal.wait_for_end("Done: go");
    assert_eq!(sandbox.calls()[1].output, "alive\n");
    assert!(sandbox.ps().unwrap().workers.iter().all(|worker| worker.restarts == 0));
}

#[test]
fn a_machine_that_slept_causes_no_restart() {
    let sandbox = impatient_sandbox();
    held_command(&sandbox);
    let run = sandbox.spawn(&["run", "--yes", "go"]);
    sandbox.written_pid("pid");
    let tree = ["supervisor", "session", "tools"].map(|name| sandbox.pid(name));
    for pid in &tree {
        process::signal(*pid, Signal::SIGSTOP);
    }
    // This is the machine's sleep: longer than every timeout, while the clock runs on.
    std::thread::sleep(std::time::Duration::from_secs(3));
    for pid in &tree {
        process::signal(*pid, Signal::SIGCONT);
    }
    sandbox.write("project/release", "");
    run.finish().ok();
    assert_eq!(["supervisor", "session", "tools"].map(|name| sandbox.pid(name)), tree);
}

#[test]
fn a_worker_that_never_starts_is_given_up_on_with_its_error_and_can_be_retried() {
    let sandbox = sandbox();
    sandbox.write("home/data/journal.db/in-the-way", "");
    sandbox.run(&["start", "--detach"]).fails(1, &["given up on", "unable to open", "skein logs session"]);
    let server = sandbox.worker_when("session", |server| server.state == "failed");
    assert_eq!(server.restarts, 8);

    std::fs::remove_dir_all(sandbox.path("home/data/journal.db")).unwrap();
    assert_eq!(sandbox.run(&["run", "go"]).ok(), "Done: go\n");
}

#[test]
fn a_session_that_keeps_panicking_is_set_aside_and_harms_no_other() {
    let sandbox = sandbox();
    held_command(&sandbox);
    let bystander = sandbox.spawn(&["run", "--yes", "go"]);
    sandbox.written_pid("pid");
    let server = sandbox.pid("session");

    sandbox.arm("session.delta", "panic always");
    sandbox.run(&["run", "cursed"]).fails(1, &["set aside", "panicked", "skein restart --session"]);
    sandbox.disarm("session.delta");
    let cursed = sandbox.sessions().into_iter().find(|session| session.status == "set_aside").unwrap().id;
    assert_eq!(sandbox.messages(&cursed)[0].text(), "cursed");
    sandbox.run(&["run", "--session", &cursed, "more"]).fails(1, &["set aside"]);
    sandbox
        .open(&["--session", &cursed])
        .wait_until("its transcript", |s| s.contains("cursed") && s.contains("Set aside"));

    assert_eq!(sandbox.pid("session"), server);
    sandbox.write("project/release", "");
    assert_eq!(bystander.finish().ok(), "Done: go\n");
    sandbox.run(&["restart", "--session", &cursed]).ok();
    assert_eq!(sandbox.run(&["run", "--session", &cursed, "more"]).ok(), "Done: more\n");
}

#[test]
fn kills_from_outside_count_against_no_session() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    let run = sandbox.spawn(&["run", "go"]);
    gate.wait_for_arrivals(1);
    for kills in 1..=4 {
        wait_for_death(sandbox.signal("session", Signal::SIGKILL));
        sandbox.wait_for_events(&sandbox.session(), "session.worker_restarted", kills);
    }
    gate.open();
    assert_eq!(run.finish().ok(), "First half. Second half.\n");
}

#[test]
fn no_child_outlives_a_one_shot_run_or_a_stop() {
    for stop in [false, true] {
        let sandbox = sandbox();
        sandbox.model.script("go", [vec![Act::bash("sh -c 'trap \"\" TERM; sleep 999 & wait' & echo started")]]);
        sandbox.run(&["run", "--yes", "go"]).ok();
        if stop {
            sandbox.run(&["stop"]).ok();
            assert_eq!(sandbox.processes(), [0; 0]);
        }
        wait_until("every process to go", || sandbox.processes().is_empty());
        assert_has(&sandbox.calls()[0].output, &["started"]);
    }
}

#[test]
fn a_client_wakes_a_tree_whose_two_watchers_are_frozen_at_once() {
    let sandbox = impatient_sandbox();
    let gate = held_reply(&sandbox);
    let run = sandbox.spawn(&["run", "go"]);
    sandbox.event("text.started");
    for pid in ["supervisor", "session"].map(|name| sandbox.pid(name)) {
        process::signal(pid, Signal::SIGSTOP);
    }
    gate.open();
    assert_eq!(run.finish().ok(), "First half. Second half.\n");
}

#[test]
fn a_wedged_worker_of_a_dead_supervisor_is_replaced_however_short_the_timeout() {
    let sandbox = sandbox();
    sandbox.arm("session.delta", "spin");
    let run = sandbox.spawn(&["run", "go"]);
    wait_until("the session server to spin", || !sandbox.is_armed("session.delta"));
    drop(run);
    wait_for_death(sandbox.signal("supervisor", Signal::SIGKILL));
    sandbox.configure("workers.session.wedge_timeout = \"1s\"");

    assert_eq!(sandbox.run(&["run", "again"]).ok(), "Done: again\n");
    assert_has(&sandbox.run(&["logs", "session"]).ok(), &["killing a predecessor"]);
}

#[test]
fn stop_needs_no_cooperation() {
    let sandbox = sandbox();
    held_command(&sandbox);
    let run = sandbox.spawn(&["run", "--yes", "go"]);
    sandbox.written_pid("pid");
    let tree = ["supervisor", "session", "tools"].map(|name| sandbox.pid(name));
    drop(run);
    for pid in &tree {
        process::signal(*pid, Signal::SIGSTOP);
    }
    sandbox.run(&["stop"]).ok();
    assert_eq!(sandbox.processes(), [0; 0]);
    assert_eq!(sandbox.sessions()[0].status, "stopped");
}
