//! Hooks before and after a call.

use super::{LISTEN, answering, heard, heard_of, with_hooks};
use crate::{allow, configure_mcp, edit, read, results, write};
use serde_json::json;
use testkit::{Act, assert_has};

#[test]
fn a_hook_sees_each_call_under_the_names_of_claude_code() {
    let listen = format!("{LISTEN}; echo \"$CLAUDE_PROJECT_DIR\" > ~/directory");
    let sandbox =
        with_hooks(&[("PreToolUse", "", &listen), ("PostToolUse", "Bash", LISTEN), ("PostToolUseFailure", "", LISTEN)]);
    configure_mcp(&sandbox, "greet", "");
    let calls = [
        Act::bash("echo hi"),
        write("a", "one"),
        edit("a", "one", "two"),
        read("a"),
        Act::Call("odd_greet", json!({})),
        Act::bash("exit 3"),
    ];
    results(&sandbox, &["--yes"], calls);

    let names = ["Bash", "Bash", "Write", "Edit", "Read", "mcp__odd__greet", "Bash", "Bash"];
    assert_eq!(heard_of(&sandbox, "tool_name"), names);
    let heard = heard(&sandbox);
    let project = sandbox.path("project");
    assert_eq!(heard[0]["tool_input"], json!({ "command": "echo hi" }));
    assert_eq!(heard[0]["session_id"], sandbox.session());
    assert_eq!(heard[0]["cwd"], json!(project));
    assert_eq!(heard[0]["permission_mode"], "bypassPermissions");
    assert_eq!(heard[1]["tool_response"]["stdout"], "hi\n");
    assert_eq!(heard[1]["tool_use_id"], heard[0]["tool_use_id"]);
    assert_eq!(
        heard[3]["tool_input"],
        json!({ "file_path": project.join("a"), "old_string": "one", "new_string": "two" })
    );
    assert_eq!(heard[7]["hook_event_name"], "PostToolUseFailure");
    assert_has(heard[7]["error"].as_str().unwrap(), &["status 3"]);
    assert_eq!(sandbox.read("directory").trim(), project.to_str().unwrap());
}

#[test]
fn a_call_that_no_hook_matches_costs_no_event() {
    let sandbox = with_hooks(&[("PreToolUse", "Write", "true"), ("PostToolUse", "Notebook.*", "true")]);
    results(&sandbox, &["--yes"], [Act::bash("true"), read("."), write("a", "")]);
    assert_eq!(sandbox.events_of_kind(&sandbox.session(), "hook.started").len(), 1);
}

#[test]
fn exit_2_or_a_denial_blocks_the_call_and_any_other_failure_does_not() {
    let deny = answering(json!({ "permissionDecision": "deny", "permissionDecisionReason": "use rg" }));
    let both = format!("{}; echo never >&2; exit 2", answering(json!({ "permissionDecision": "allow" })));
    for (hook, saying, runs) in [
        ("echo 'not that' >&2; exit 2", "blocked this call: not that", false),
        (&deny, "blocked this call: use rg", false),
        (&both, "blocked this call: never", false),
        (r#"echo '{"decision":"block","reason":"old form"}'"#, "blocked this call: old form", false),
        (r#"echo '{"systemMessage":"mind the gap"}'"#, "says: mind the gap", true),
        ("echo oops >&2; exit 1", "failed with status 1, which blocks nothing: oops", true),
    ] {
        let sandbox = with_hooks(&[("PreToolUse", "Bash", hook)]);
        sandbox.model.script("go", [vec![Act::bash("touch made")]]);
        let ran = sandbox.run(&["run", "--yes", "go"]);
        ran.fails(0, &[saying]);
        assert_eq!(sandbox.path("project/made").exists(), runs, "{hook}");
        assert_eq!(sandbox.model.last_request().has(saying), !runs, "{hook}");
        assert_has(&sandbox.run(&["run", "--yes", "--json", "go"]).ok(), &[saying, "\"hook.ended\""]);
    }
}

#[test]
fn a_hook_answers_a_question_but_lifts_no_denial() {
    let before = answering(json!({ "permissionDecision": "allow" }));
    let on_request = answering(json!({ "decision": { "behavior": "allow" } }));
    for (event, hook, made) in [
        ("PreToolUse", "true", ""),
        ("PreToolUse", &before, "plain\n"),
        ("PermissionRequest", &on_request, "asked\nplain\n"),
    ] {
        let sandbox = with_hooks(&[(event, "Bash", hook)]);
        sandbox.configure("permission.bash = { 'touch denied' = 'deny', 'touch asked' = 'ask' }");
        results(&sandbox, &[], ["plain", "asked", "denied"].map(|name| Act::bash(format!("touch {name}"))));
        assert_eq!(sandbox.sh("ls"), made, "{event} {hook}");
    }
}

#[test]
fn a_hook_has_the_user_asked_about_what_would_have_run() {
    let ask = answering(json!({ "permissionDecision": "ask", "permissionDecisionReason": "it is private" }));
    let sandbox = with_hooks(&[("PreToolUse", "Read", &format!("{LISTEN}; {ask}"))]);
    sandbox.write("project/diary", "dear diary");
    assert_has(&results(&sandbox, &["--yes"], [read("diary")])[0], &["nobody is here", "PreToolUse hook"]);

    sandbox.model.script("go", [vec![read("diary")]]);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    assert_has(&terminal.wait_for("y or n"), &["private"]);
    allow(&terminal);
    terminal.wait_for_end("Done: go");
    assert!(sandbox.model.last_request().has("dear diary"));
    assert_eq!(heard(&sandbox).len(), 2);
}

#[test]
fn input_that_a_hook_has_changed_is_what_is_judged_and_run() {
    for (updated, made, told) in [
        (json!({ "command": "touch other" }), "other\n", "(no output)"),
        (json!({ "command": "touch denied" }), "", "touch denied"),
        (json!({ "comand": "true" }), "", "`updatedInput` cannot be used"),
    ] {
        let hook = answering(json!({ "permissionDecision": "allow", "updatedInput": updated }));
        let sandbox = with_hooks(&[("PreToolUse", "Bash", &hook)]);
        sandbox.configure("permission.bash.'touch denied' = 'deny'");
        assert_has(&results(&sandbox, &[], [Act::bash("touch first")])[0], &[told]);
        assert_eq!(sandbox.sh("ls"), made);
    }
    let sandbox =
        with_hooks(&[("PreToolUse", "Write", &answering(json!({ "updatedInput": { "file_path": "moved" } })))]);
    results(&sandbox, &["--yes"], [write("first", "text")]);
    assert_eq!(sandbox.sh("grep -r text"), "moved:text\n");
}

#[test]
fn a_hook_after_a_call_changes_its_result_or_tells_the_model() {
    let replace = answering(json!({ "updatedToolOutput": { "stdout": "[masked]", "stderr": "" } }));
    let sandbox =
        with_hooks(&[("PostToolUse", "Bash", &replace), ("PostToolUse", "", "echo 'lint failed' >&2; exit 2")]);
    sandbox.write("project/card", "4111-1111");
    assert_eq!(results(&sandbox, &["--yes"], [Act::bash("cat card")]), ["[masked]"]);
    let request = sandbox.model.last_request();
    assert!(request.has("From a PostToolUse hook: lint failed") && !request.has("4111-1111"));
}

#[test]
fn a_formatter_runs_before_the_next_call_and_undo_takes_its_work_back() {
    let sandbox = with_hooks(&[("PostToolUse", "Write", "echo formatted >> a; touch beside")]);
    sandbox.model.script("go", [vec![write("a", "one\n"), read("a")], vec![write("a", "two\n")]]);
    sandbox.run(&["run", "--yes", "go"]).ok();
    assert_has(sandbox.model.last_request().texts("tool")[1], &["formatted"]);
    assert_eq!(sandbox.read("project/a"), "two\nformatted\n");
    sandbox.run(&["undo"]).ok();
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn a_patch_is_shown_whole_to_a_hook_for_patches_and_file_by_file_to_one_for_edits() {
    let guard = "tee -a ~/heard | grep -q 'file_path.:.[^,]*/locked' && exit 2; true";
    let sandbox = with_hooks(&[("PreToolUse", "apply_patch", "cat > ~/whole"), ("PreToolUse", "Edit|Write", guard)]);
    sandbox.write("project/locked", "old\n");
    let patch = "*** Begin Patch\n*** Add File: new\n+text\n*** Update File: locked\n-old\n+new\n*** End Patch\n";
    let told = results(
        &sandbox,
        &["--yes", "--model", "openai/gpt-5.2"],
        [Act::Call("apply_patch", json!({ "input": patch }))],
    );
    assert_has(&told[0], &["blocked this call"]);
    assert_eq!(sandbox.sh("grep -r ''"), "locked:old\n");
    assert_eq!(heard_of(&sandbox, "tool_name"), ["Write", "Edit"]);
    assert_eq!(heard(&sandbox)[1]["tool_input"]["new_string"], "new");
    assert_has(&sandbox.read("whole"), &[&json!({ "command": patch }).to_string(), r#""tool_name":"apply_patch""#]);
}
