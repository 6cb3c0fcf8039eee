//! Hooks at the start and the end of sessions, turns, subagents and compactions.

use super::{LISTEN, answering, heard, heard_of, with_hooks};
use crate::session_core::{account, parent, start_loop, subagent};
use crate::{held_reply, key, say};
use serde_json::json;
use testkit::{Act, assert_has, wait_until};

/// A hook that objects unless it has objected already in this turn.
const ONCE_MORE: &str = "tee -a ~/heard | grep -q 'stop_hook_active.:true' || { echo 'run the tests' >&2; exit 2; }";

#[test]
fn a_session_is_heard_from_its_start_to_its_end_and_again_when_it_is_resumed() {
    let sandbox =
        with_hooks(&["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"].map(|event| (event, "", LISTEN)));
    sandbox.run(&["run", "first"]).ok();
    wait_until("the session's end", || heard(&sandbox).len() == 4);
    assert_eq!(heard_of(&sandbox, "hook_event_name"), ["SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"]);
    let first = heard(&sandbox);
    assert_eq!(first[0]["source"], "startup");
    assert_eq!(first[1]["prompt"], "first");
    assert_eq!(first[2]["last_assistant_message"], "Done: first");

    sandbox.wait_for_events(&sandbox.session(), "hook.ended", 4);
    let terminal = sandbox.open(&["--continue"]);
    say(&terminal, "second");
    say(&terminal, "third");
    let sources: Vec<_> = heard_of(&sandbox, "source").into_iter().filter(|source| !source.is_null()).collect();
    assert_eq!(sources, ["startup", "resume"]);
}

#[test]
fn what_is_printed_at_a_start_or_a_prompt_reaches_the_model() {
    let context = answering(json!({ "hookEventName": "SessionStart", "additionalContext": "we use tabs" }));
    let sandbox = with_hooks(&[
        ("SessionStart", "startup", &context),
        ("SessionStart", "resume", "echo not now"),
        ("UserPromptSubmit", "", "echo on branch main"),
    ]);
    sandbox.run(&["run", "go"]).ok();
    let request = sandbox.model.last_request();
    assert_has(request.texts("user")[0], &["we use tabs", "on branch main"]);
    assert!(!request.has("not now"));
}

#[test]
fn a_prompt_that_is_blocked_never_reaches_a_model() {
    let sandbox =
        with_hooks(&[("UserPromptSubmit", "", "grep -q hunter2 && { echo 'a password' >&2; exit 2; }; true")]);
    sandbox
        .run(&["run", "it is hunter2"])
        .fails(1, &["blocked this prompt: a password", "a hook has stopped the turn"]);

    let gate = held_reply(&sandbox);
    let terminal = sandbox.open(&["--continue"]);
    terminal.enter("again hunter2");
    terminal.wait_for_end("The prompt was not sent.");
    gate.open();
    terminal.enter("go");
    terminal.wait_for_end("Second half.");
    assert!(sandbox.model.requests().iter().all(|request| !request.has("hunter2")));
}

#[test]
fn a_stop_hook_keeps_the_turn_going_but_not_for_ever() {
    let sandbox = with_hooks(&[("Stop", "", ONCE_MORE)]);
    sandbox.run(&["run", "go"]).ok();
    assert_eq!(heard_of(&sandbox, "stop_hook_active"), [false, true]);
    assert_has(sandbox.model.last_request().prompt(), &["run the tests"]);

    let sandbox = with_hooks(&[("Stop", "", r#"echo '{"decision":"block","reason":"more"}'"#)]);
    sandbox.run(&["run", "go"]).fails(0, &["kept it going 8 times"]);
    assert_eq!(sandbox.model.requests().len(), 9);
}

#[test]
fn a_stop_hook_runs_for_each_round_of_a_loop_and_in_the_worktree_of_a_task() {
    let sandbox = with_hooks(&[("Stop", "", ONCE_MORE)]);
    let session = start_loop(&sandbox, &["--rounds", "2"]);
    assert_has(&account(&sandbox, &session), &["Rounds: 2"]);
    assert_eq!(heard_of(&sandbox, "stop_hook_active"), [false, true, false, true]);

    let sandbox = crate::sandbox();
    sandbox.write("project/.claude/settings.json", super::file_of(&[("Stop", "", "echo $CLAUDE_PROJECT_DIR > where")]));
    sandbox.commit();
    sandbox.run(&["trust"]).ok();
    sandbox.run(&["spawn", "--name", "job", "go"]).ok();
    sandbox.run(&["wait", "job"]).ok();
    let worktree = sandbox.json(&["board"])[0]["directory"].as_str().unwrap().to_owned();
    assert_eq!(sandbox.read(&format!("{worktree}/where")).trim(), worktree);
}

#[test]
fn a_subagent_has_events_of_its_own_and_the_hooks_of_its_calls() {
    let sandbox = with_hooks(&[
        ("SubagentStart", "general", LISTEN),
        ("SubagentStop", "", ONCE_MORE),
        ("PreToolUse", "Task|Bash", LISTEN),
        ("Stop", "", LISTEN),
    ]);
    sandbox.model.script("go", [vec![subagent(&sandbox, "look", [vec![Act::bash("true")]])]]);
    sandbox.run(&["run", "--yes", "go"]).ok();
    let events = ["PreToolUse", "SubagentStart", "PreToolUse", "SubagentStop", "SubagentStop", "Stop"];
    assert_eq!(heard_of(&sandbox, "hook_event_name"), events);
    let parent = parent(&sandbox);
    assert!(heard_of(&sandbox, "session_id").iter().all(|id| *id == parent));
    assert_eq!(heard(&sandbox)[2]["agent_type"], "general");
}

#[test]
fn continue_false_stops_the_turn_and_is_no_interrupt() {
    let stop = r#"echo '{"continue":false,"stopReason":"the build is red"}'"#;
    let sandbox = with_hooks(&[("PostToolUse", "", stop), ("Interrupt", "", LISTEN)]);
    sandbox.model.script("go", [vec![Act::bash("touch a"), Act::bash("touch b")]]);
    sandbox.run(&["run", "--yes", "go"]).fails(1, &["stopped the turn: the build is red"]);
    assert_eq!(sandbox.sh("ls"), "a\n");
    assert!(heard(&sandbox).is_empty());

    held_reply(&sandbox);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for("First half.");
    terminal.send(key::ESC);
    terminal.wait_for_end("interrupted");
    assert_eq!(heard_of(&sandbox, "hook_event_name"), ["Interrupt"]);
}

#[test]
fn a_compaction_is_announced_and_the_session_starts_anew_after_it() {
    let hooks =
        [("PreCompact", "", LISTEN), ("PostCompact", "", LISTEN), ("SessionStart", "compact", "echo remember tabs")];
    let sandbox = with_hooks(&hooks);
    let terminal = sandbox.open(&[]);
    say(&terminal, "first");
    terminal.enter("/compact keep names");
    terminal.wait_for_end("Context compacted");
    assert_eq!(heard_of(&sandbox, "trigger"), ["manual", "manual"]);
    assert_eq!(heard(&sandbox)[0]["custom_instructions"], "keep names");
    terminal.enter("second");
    wait_until("the reminder", || sandbox.model.last_request().has("remember tabs"));

    let sandbox = crate::speaking("chat", "models.scripted.context = 8000");
    sandbox.write("home/hooks.json", super::file_of(&[&hooks[..], &[("UserPromptSubmit", "", LISTEN)]].concat()));
    let mut steps = 0;
    sandbox.model.respond(move |request| {
        steps += 1;
        let goes_on = request.has_tools() && !request.has("remember tabs") && steps < 30;
        goes_on.then(|| vec![Act::text("word ".repeat(600)), Act::bash(format!("echo {steps}"))])
    });
    sandbox.run(&["run", "--yes", "go"]).ok();
    assert!(sandbox.model.last_request().has("remember tabs"));
    assert_eq!(heard_of(&sandbox, "trigger"), [json!(null), json!("auto"), json!("auto")]);
}

#[test]
fn the_transcript_is_there_while_a_hook_runs() {
    let copy = r#"cp "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/' | tee ~/path)" ~/heard"#;
    let sandbox = with_hooks(&[("Stop", "", copy)]);
    sandbox.model.script("go", [vec![Act::bash("echo hi")]]);
    sandbox.run(&["run", "--yes", "go"]).ok();
    let said = heard_of(&sandbox, "message");
    assert_eq!(said[0], json!({ "role": "user", "content": "go" }));
    assert_eq!(said[1]["content"][0]["name"], "Bash");
    assert_eq!(said[2]["content"][0]["content"], "hi\n");
    assert_eq!(said[3], json!({ "role": "assistant", "content": [{ "type": "text", "text": "Done: go" }] }));
    assert!(!std::path::Path::new(sandbox.read("path").trim()).exists());
}

#[test]
fn strict_fails_a_run_only_if_a_stop_hook_never_passes() {
    let passes_at_the_last = "echo >> ~/tries; test $(wc -l < ~/tries) -gt 8 || exit 2";
    let sandbox = with_hooks(&[("Stop", "", passes_at_the_last)]);
    sandbox.run(&["run", "--strict", "go"]).ok();
    assert_eq!(sandbox.model.requests().len(), 9);

    for event in ["Stop", "SubagentStop"] {
        let sandbox = with_hooks(&[(event, "", "echo no >&2; exit 2")]);
        sandbox.model.then([vec![crate::task("general", "help")]]);
        sandbox.run(&["run", "--strict", "go"]).fails(4, &["hook never passed"]);
    }
}
