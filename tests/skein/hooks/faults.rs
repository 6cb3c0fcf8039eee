//! Hooks that misbehave, and crashes while one runs.

use super::{HELD, with_hooks};
use crate::{key, results, say, wait_for_death, write};
use host::process::Signal;
use serde_json::json;
use testkit::{Act, SmallDisk, assert_has};

#[test]
fn a_hook_that_misbehaves_is_named_and_costs_only_itself() {
    let sandbox = crate::sandbox();
    let cases = [
        ("no-such-program", 60, "failed with status 127"),
        ("echo $$ > ~/project/pid; exec sleep 999", 2, "ran past its `timeout` of 2s"),
        ("yes", 60, "printed over 16 MB"),
        ("kill -9 $$", 60, "was killed"),
        (r"printf '\377\033[2Jnonsense'", 60, "printed what is not JSON"),
        (r#"echo '{"decision": '"#, 60, "printed JSON that cannot be read"),
        (r#"echo '{"permissionDecision": "deny"}'"#, 60, "gave `permissionDecision`, which has no effect"),
        ("touch ~/sound", 60, ""),
    ];
    let hooks = cases.map(|(command, timeout, _)| json!({ "type": "command", "command": command, "timeout": timeout }));
    sandbox.write("home/hooks.json", json!({ "hooks": { "PreToolUse": [{ "hooks": hooks }] } }).to_string());
    // None of them reads this, which is more than a pipe holds.
    sandbox.model.script("go", [vec![write("made", &"a line\n".repeat(40_000))]]);
    let ran = sandbox.run(&["run", "--yes", "go"]);
    ran.fails(0, &cases.map(|(_, _, saying)| saying));
    assert!(!ran.stderr.contains('\x1b'));
    assert!(sandbox.path("project/made").exists() && sandbox.path("sound").exists());
    wait_for_death(sandbox.written_pid("pid"));
}

#[test]
fn what_a_hook_leaves_running_holds_nothing_up_and_may_finish() {
    let sandbox = with_hooks(&[("PreToolUse", "", &format!("({HELD}; echo $$ > done) &"))]);
    results(&sandbox, &["--yes"], [Act::bash("touch release")]);
    sandbox.written_pid("done");
}

#[test]
fn a_hook_runs_once_and_is_heard_though_the_session_server_is_killed() {
    let hook = format!("{HELD}; echo '{{\"systemMessage\": \"all the same\"}}'");
    for event in ["SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "Stop"] {
        let sandbox = with_hooks(&[(event, "", &hook)]);
        sandbox.model.script("go", [vec![Act::bash("echo x >> called")]]);
        let is_request = event == "PermissionRequest";
        let run = sandbox.spawn(if is_request { &["run", "go"] } else { &["run", "--yes", "go"] });
        sandbox.written_pid("pid");
        wait_for_death(sandbox.signal("session", Signal::SIGKILL));
        sandbox.write("project/release", "");
        let ran = run.finish();
        assert_eq!(ran.stderr.matches("says: all the same").count(), 1, "{event}: {ran:?}");
        assert_eq!(sandbox.read("project/ran"), "x\n", "{event}");
        assert_eq!(sandbox.read("project/called"), if is_request { "" } else { "x\n" }, "{event}");
    }
}

#[test]
fn a_hook_runs_once_wherever_the_session_server_dies_around_it() {
    for point in ["session.before_dispatch", "session.after_dispatch", "session.before_ack"] {
        let sandbox = with_hooks(&[("PreToolUse", "", "echo x >> ran; echo no >&2; exit 2")]);
        sandbox.arm(point, "kill");
        assert_has(&results(&sandbox, &["--yes"], [Act::bash("true")])[0], &["blocked this call: no"]);
        assert!(!sandbox.is_armed(point));
        assert_eq!(sandbox.read("project/ran"), "x\n", "{point}");
    }
}

#[test]
fn a_hook_that_dies_with_tools_is_called_unknown_and_lets_no_call_pass() {
    for (event, called) in [("PreToolUse", ""), ("PostToolUse", "x\n"), ("Stop", "x\n")] {
        let sandbox = with_hooks(&[(event, "", HELD)]);
        sandbox.model.script("go", [vec![Act::bash("echo x >> called")]]);
        let run = sandbox.spawn(&["run", "--yes", "go"]);
        let hook = sandbox.written_pid("pid");
        sandbox.signal("tools", Signal::SIGKILL);
        run.finish().fails(0, &[&format!("Outcome unknown for the {event} hooks")]);
        wait_for_death(hook);
        assert_eq!(sandbox.read("project/ran"), "x\n");
        assert_eq!(sandbox.read("project/called"), called);
    }
}

#[test]
fn an_interrupt_ends_a_running_hook() {
    for event in ["UserPromptSubmit", "PreToolUse", "Stop"] {
        let sandbox = with_hooks(&[(event, "", HELD)]);
        sandbox.model.script("go", [vec![Act::bash("touch called")]]);
        let terminal = sandbox.open(&["--yes"]);
        terminal.enter("go");
        let hook = sandbox.written_pid("pid");
        terminal.wait_for(&format!("a {event} hook"));
        terminal.send(key::ESC);
        assert_eq!(sandbox.event("turn.ended").outcome, "interrupted");
        wait_for_death(hook);
        assert_eq!(sandbox.path("project/called").exists(), event == "Stop");
    }
}

#[test]
fn an_interrupt_ends_the_hook_before_a_compact_and_the_next_compact_runs_it_again() {
    let sandbox = with_hooks(&[("PreCompact", "", HELD)]);
    let terminal = sandbox.open(&[]);
    say(&terminal, "first");
    terminal.enter("/compact");
    let hook = sandbox.written_pid("pid");
    terminal.wait_for("a PreCompact hook");
    terminal.send(key::ESC);
    wait_for_death(hook);
    terminal.wait_for("interrupted");

    sandbox.write("project/release", "");
    terminal.enter("/compact");
    terminal.wait_for_end("Context compacted");
    assert_eq!(sandbox.read("project/ran"), "x\nx\n");
}

#[test]
fn a_hook_that_answers_while_the_disk_is_full_runs_once_and_is_heard() {
    for event in ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"] {
        let mut sandbox = crate::sandbox();
        let Some(disk) = SmallDisk::mount(&mut sandbox) else { return };
        let hook = format!("{HELD}; echo '{{\"systemMessage\": \"all the same\"}}'");
        std::fs::write(disk.path().join("hooks.json"), super::file_of(&[(event, "", &hook)])).unwrap();
        sandbox.model.script("go", [vec![Act::bash("echo x >> called")]]);
        let terminal = sandbox.open(&["--yes"]);
        terminal.enter("go");
        sandbox.written_pid("pid");
        disk.fill();
        sandbox.write("project/release", "");
        terminal.wait_for("disk is full");
        disk.make_room();
        terminal.wait_for("says: all the same");
        terminal.wait_for_end("Done: go");
        assert_eq!(sandbox.read("project/ran"), "x\n", "{event}");
        assert_eq!(sandbox.read("project/called"), "x\n", "{event}");
    }
}

#[test]
fn a_hook_that_hangs_in_one_session_holds_up_no_other_in_the_repository() {
    for event in ["PreToolUse", "PostToolUse", "Stop"] {
        let sandbox = with_hooks(&[(event, "", &format!("[ -e pid ] && exit; {HELD}"))]);
        sandbox.commit();
        sandbox.model.script("first", [vec![write("one", "1")]]);
        let first = sandbox.spawn(&["run", "--yes", "first"]);
        sandbox.written_pid("pid");
        results(&sandbox, &["--yes"], [write("two", "2")]);
        assert_eq!(sandbox.read("project/two"), "2", "{event}");
        sandbox.write("project/release", "");
        first.finish().ok();
    }
}
