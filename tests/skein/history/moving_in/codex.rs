//! `skein import codex`.

use super::{calls, checksums, continued, export, input_tokens, outline, titled};
use crate::sandbox;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;
use std::fs;
use testkit::{CodexLog, assert_has};

#[test]
fn calls_keep_their_results_and_get_our_names() {
    let sandbox = sandbox();
    let mut log = CodexLog::new(&sandbox, "main", json!({}));
    log.item(CodexLog::message("developer", "injected"));
    log.item(CodexLog::message("user", "<environment_context>injected</environment_context>"));
    log.prompt("fix it");
    log.item(json!({ "type": "reasoning", "summary": [{ "text": "Hm." }], "content": null, "encrypted_content": "x" }));
    log.command("c1", "ls");
    log.command("c2", "false");
    log.usage();
    log.completed(json!({ "type": "CommandExecution", "id": "c2", "exit_code": 1 }));
    log.output("c2", "no");
    log.output("c1", "a.py");
    log.item(json!({ "type": "custom_tool_call", "name": "apply_patch", "call_id": "c3", "input": "*** Begin Patch" }));
    log.usage();
    let changes = json!({ "a.py": { "type": "update", "unified_diff": "@@ -1 +1 @@\n-1\n+2\n" }, "b": { "type": "add", "content": "new\n" } });
    log.completed(json!({ "type": "FileChange", "id": "c3", "status": "completed", "changes": changes }));
    log.item(json!({ "type": "custom_tool_call_output", "call_id": "c3", "output": "Success." }));
    log.answer("fixed");
    log.prompt("again");
    log.row("event_msg", json!({ "type": "task_complete", "error": { "message": "closed today" } }));
    CodexLog::new(&sandbox, "child", json!({ "session_id": "main", "parent_thread_id": "main" })).turn("count", "two");

    let before = checksums(&sandbox, ".codex");
    assert_has(&sandbox.run(&["import", "codex"]).ok(), &["2 sessions, 8 messages", "3 tool calls"]);
    assert_has(&sandbox.run(&["import", "codex", "../.codex"]).ok(), &["Imported 0 sessions", "here already: 2"]);
    assert_eq!(checksums(&sandbox, ".codex"), before);
    let main = titled(&sandbox, "fix it");
    assert_eq!(input_tokens(&sandbox, &main), 300);
    let diff = r"File a.py\n@@ -1,1 +1,1 @@\n-1\n+2\nFile b\n(new file)\n+new\n";
    assert_has(&export(&sandbox, &main), &["Hm.", diff, r#""call":"c2","status":"error""#, "closed today"]);
    assert_eq!(sandbox.sessions().iter().filter_map(|session| session.parent.clone()).collect::<Vec<_>>(), [&*main]);

    let request = continued(&sandbox, &main);
    assert_eq!(
        calls(&request),
        [
            r#"bash {"command":"ls"} a.py"#,
            r#"bash {"command":"false"} no"#,
            r#"apply_patch {"input":"*** Begin Patch"} Success."#
        ]
    );
    assert_eq!(request.texts("user"), ["fix it", "again", "next"]);
    assert_eq!(continued(&sandbox, &titled(&sandbox, "count")).texts("user"), ["count", "next"]);
}

#[test]
fn the_model_is_sent_neither_what_was_compacted_nor_what_was_rolled_back() {
    let sandbox = sandbox();
    let mut log = CodexLog::new(&sandbox, "main", json!({}));
    log.turn("first", "long ago");
    log.row_with(
        "response_item",
        CodexLog::message("assistant", "The notes."),
        json!({ "metadata": { "compaction_output": true } }),
    );
    log.usage();
    log.row("compacted", json!({ "message": "A preface. The notes.", "replacement_history": [] }));
    log.turn("second", "kept");
    log.turn("regretted", "oops");
    log.row("event_msg", json!({ "type": "thread_rolled_back", "num_turns": 1 }));
    // A summary that only the provider can read replaces nothing.
    log.row("compacted", json!({ "message": "", "replacement_history": [{ "type": "compaction" }] }));
    sandbox.run(&["import", "codex"]).ok();
    let session = sandbox.session();
    assert_eq!(
        outline(&sandbox, &session)[2..],
        [
            "summary complete A preface. The notes.",
            "user complete second",
            "assistant complete kept",
            "user undone regretted",
            "assistant undone oops"
        ]
    );
    assert_eq!(input_tokens(&sandbox, &session), 400);
    let request = continued(&sandbox, &session);
    assert_has(&request.body.to_string(), &["The notes.", "second", "kept"]);
    assert!(!request.has("long ago") && !request.has("regretted"));
}

#[test]
fn a_fork_goes_on_from_its_origins_even_when_they_are_archived_and_compressed() {
    let sandbox = sandbox();
    let fork_of =
        |id: &str, log: &CodexLog| json!({ "forked_from_id": id, "forked_from_ordinal_exclusive": log.ordinal });
    let mut origin = CodexLog::new(&sandbox, "origin", json!({}));
    origin.turn("one", "1");
    let mut fork = CodexLog::new(&sandbox, "fork", fork_of("origin", &origin));
    origin.turn("only in the origin", "2");
    fork.turn("two", "2");
    CodexLog::new(&sandbox, "twig", fork_of("fork", &fork)).turn("three", "3");
    let plain = fs::read(&origin.path).unwrap();
    let frames = plain.chunks(500).map(|piece| compress_to_vec(piece, CompressionLevel::Fastest));
    sandbox.write(".codex/archived_sessions/rollout-origin.jsonl.zst", frames.flatten().collect::<Vec<_>>());
    fs::remove_file(&origin.path).unwrap();

    assert_has(&sandbox.run(&["import", "codex"]).ok(), &["3 sessions, 8 messages"]);
    let twig = titled(&sandbox, "three");
    assert_eq!(input_tokens(&sandbox, &twig), 100);
    assert_eq!(continued(&sandbox, &twig).texts("user"), ["one", "two", "three", "next"]);
    assert_eq!(continued(&sandbox, &titled(&sandbox, "one")).texts("user"), ["one", "only in the origin", "next"]);

    CodexLog::new(&sandbox, "orphan", fork_of("gone", &fork)).turn("alone", "4");
    sandbox.run(&["import", "codex"]).fails(1, &["there is no rollout of gone"]);
    assert_eq!(continued(&sandbox, &titled(&sandbox, "alone")).texts("user"), ["alone", "next"]);
}

#[test]
fn the_rollouts_of_earlier_versions_are_read_too() {
    let sandbox = sandbox();
    let mut log = CodexLog::new(&sandbox, "old", json!({}));
    log.item(json!({ "type": "message", "role": "user", "content": [{ "image_url": "data:image/png;base64,AAAA" }] }));
    log.row("event_msg", json!({ "type": "user_message", "message": "look" }));
    let arguments = json!({ "command": ["bash", "-lc", "make"] }).to_string();
    log.item(json!({ "type": "function_call", "name": "shell", "call_id": "c", "arguments": arguments }));
    log.output("c", &json!({ "output": "no rule", "metadata": { "exit_code": 2 } }).to_string());
    let usage = json!({ "input_tokens": 70 });
    for _ in 0..2 {
        log.row(
            "event_msg",
            json!({ "type": "token_count", "info": { "total_token_usage": usage, "last_token_usage": usage } }),
        );
    }
    sandbox.run(&["import", "codex"]).ok();
    let session = sandbox.session();
    assert_eq!(input_tokens(&sandbox, &session), 70);
    assert_has(&export(&sandbox, &session), &[r#""call":"c","status":"error""#]);
    let request = continued(&sandbox, &session);
    assert_eq!(calls(&request), [r#"bash {"command":"make"} no rule"#]);
    assert!(request.has("base64,AAAA"));
}
