//! `skein import claude`.

use super::{calls, checksums, continued, export, input_tokens, outline, titled};
use crate::sandbox;
use serde_json::json;
use testkit::{ClaudeLog, assert_has};

#[test]
fn calls_keep_their_results_and_get_our_names() {
    let sandbox = sandbox();
    let mut log = ClaudeLog::new(&sandbox, "main");
    let image = json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "AAAA" } });
    log.user(
        json!([{ "type": "text", "text": "<system-reminder>injected</system-reminder>\nfix it" }, image]),
        json!({}),
    );
    log.row(json!({ "type": "attachment", "attachment": { "type": "skill_listing", "content": "injected" } }));
    log.block("r1", json!({ "type": "thinking", "thinking": "Hm.", "signature": "x" }));
    let first = log.call("r1", "c1", "Read", json!({ "file_path": "a.py" }));
    log.call("r1", "c2", "Bash", json!({ "command": "false" }));
    log.user(
        json!([{ "type": "tool_result", "tool_use_id": "c2", "content": "Exit code 1", "is_error": true }]),
        json!({}),
    );
    // The second call and its result now lie off the path.
    log.parent = Some(first);
    log.result("c1", "x = 1");
    log.row(json!({ "type": "attachment", "attachment": { "type": "queued_command", "prompt": "be brief" } }));
    log.call("r2", "c3", "Edit", json!({ "file_path": "a.py", "old_string": "1", "new_string": "2" }));
    let hunk = json!({ "oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-x = 1", "+x = 2"] });
    let result =
        json!([{ "type": "tool_result", "tool_use_id": "c3", "content": [{ "type": "text", "text": "Done." }] }]);
    log.user(result, json!({ "toolUseResult": { "structuredPatch": [hunk] } }));
    log.call("r3", "c4", "Bash", json!({ "command": "touch ran" }));
    log.raw("{\"type\":\"custom-title\",\"customTitle\":\"The fix\"}\n{\"type\":\"api-request-blob\",\"blob\":\"injected\"}\n");
    ClaudeLog::of_subagent(&sandbox, "main", "a1", "A survey").turn("count", "two");

    let before = checksums(&sandbox, ".claude");
    assert_has(&sandbox.run(&["import", "claude"]).ok(), &["2 sessions, 7 messages", "4 tool calls"]);
    assert_eq!(checksums(&sandbox, ".claude"), before);
    let main = titled(&sandbox, "The fix");
    assert_eq!(input_tokens(&sandbox, &main), 300);
    assert_has(
        &export(&sandbox, &main),
        &["Hm.", r"@@ -1,1 +1,1 @@\n-x = 1\n+x = 2", r#""call":"c2","status":"error""#],
    );
    assert_eq!(sandbox.sessions().iter().filter_map(|session| session.parent.clone()).collect::<Vec<_>>(), [&*main]);

    let request = continued(&sandbox, &main);
    assert_eq!(
        calls(&request),
        [
            r#"read {"filePath":"a.py"} x = 1"#,
            r#"bash {"command":"false"} Exit code 1"#,
            r#"edit {"filePath":"a.py","oldString":"1","newString":"2"} Done."#,
            r#"bash {"command":"touch ran"} Outcome unknown: no result was recorded."#,
        ]
    );
    assert_has(&request.body.to_string(), &["fix it", "base64,AAAA", "be brief"]);
    assert!(!request.has("injected") && !sandbox.path("project/ran").exists());
    assert_eq!(continued(&sandbox, &titled(&sandbox, "A survey")).texts("user"), ["count", "next"]);
    sandbox.run(&["doctor"]).ok();
}

#[test]
fn the_model_is_sent_neither_what_was_compacted_nor_what_was_rewound() {
    let sandbox = sandbox();
    let mut log = ClaudeLog::new(&sandbox, "main");
    log.turn("forgotten", "long ago");
    let preserved = log.turn("recent", "kept");
    let metadata = json!({ "preservedMessages": { "uuids": [preserved] } });
    log.row(json!({
        "type": "system", "subtype": "compact_boundary", "parentUuid": null, "logicalParentUuid": preserved, "compactMetadata": metadata
    }));
    log.user("The notes.", json!({ "isCompactSummary": true }));
    log.user("<local-command-caveat>injected</local-command-caveat>", json!({ "isMeta": true }));
    log.user("<command-name>/compact</command-name>", json!({}));
    let fork = log.user("<local-command-stdout>Compacted.</local-command-stdout>", json!({}));
    log.turn("regretted", "oops");
    log.parent = Some(fork);
    log.user(
        "<command-message>ship</command-message><command-name>/ship</command-name><command-args>now</command-args>",
        json!({}),
    );
    log.user("Release it.", json!({ "isMeta": true }));
    log.answer("shipped");
    log.user("and then?", json!({}));
    let failure =
        json!({ "id": "e", "model": "<synthetic>", "content": [{ "type": "text", "text": "API Error: 400" }] });
    log.row(json!({ "type": "assistant", "isApiErrorMessage": true, "message": failure }));

    sandbox.run(&["import", "claude"]).ok();
    let session = titled(&sandbox, "forgotten");
    assert_eq!(
        outline(&sandbox, &session)[3..],
        [
            "assistant complete kept",
            "summary complete The notes.",
            "user undone regretted",
            "assistant undone oops",
            "user complete /ship now\n\nRelease it.",
            "assistant complete shipped",
            "user complete and then?",
            "assistant failed",
        ]
    );
    let request = continued(&sandbox, &session);
    assert_has(&request.body.to_string(), &["The notes.", "kept", "Release it.", "shipped"]);
    for absent in ["long ago", "regretted", "oops", "injected", "Compacted.", "API Error"] {
        assert!(!request.has(absent), "{absent}");
    }
}

#[test]
fn a_second_import_takes_only_what_has_changed_and_leaves_what_was_continued_here() {
    let sandbox = sandbox();
    let mut logs = ["same", "grown", "renamed", "ours"].map(|id| {
        let mut log = ClaudeLog::new(&sandbox, id);
        log.turn(id, "1");
        log
    });
    sandbox.run(&["import", "claude"]).ok();
    continued(&sandbox, &titled(&sandbox, "ours"));
    logs[1].turn("more", "2");
    logs[2].raw("{\"type\":\"custom-title\",\"customTitle\":\"New name\"}\n");
    logs[3].turn("there", "2");
    let counts = sandbox.json(&["import", "claude"]);
    assert_eq!((&counts["sessions"], &counts["already_there"]), (&json!(2), &json!(2)));
    assert_eq!(sandbox.sessions().len(), 4);
    assert_eq!(sandbox.messages(&titled(&sandbox, "grown")).len(), 4);
    assert_eq!(sandbox.messages(&titled(&sandbox, "New name")).len(), 2);
    assert_eq!(sandbox.messages(&titled(&sandbox, "ours"))[2].text(), "next");
}

#[test]
fn its_folder_is_read_only_by_name_once_the_config_forbids_it() {
    let sandbox = sandbox();
    sandbox.run(&["import", "claude"]).fails(1, &["has no folder `projects`"]);
    ClaudeLog::new(&sandbox, "main").turn("one", "1");
    sandbox.configure("claude.config = false");
    sandbox.run(&["import", "claude"]).fails(1, &["claude.config"]);
    sandbox.run(&["import", "claude", "--keys"]).fails(2, &["opencode"]);
    assert_has(&sandbox.run(&["import", "claude", "../.claude"]).ok(), &["Imported 1 session,"]);
}

#[test]
fn a_reply_that_is_too_large_to_hold_keeps_every_result() {
    let sandbox = sandbox();
    let mut log = ClaudeLog::new(&sandbox, "main");
    log.user("read them all", json!({}));
    for call in 0..8 {
        log.call("r", &format!("c{call}"), "Read", json!({ "file_path": "a" }));
    }
    for call in (0..8).rev() {
        log.result(&format!("c{call}"), &"x".repeat(1 << 20));
    }
    sandbox.run(&["import", "claude"]).ok();
    assert_eq!(sandbox.calls().iter().map(|call| call.output.len()).collect::<Vec<_>>(), [1 << 20; 8]);
    assert_eq!(input_tokens(&sandbox, &sandbox.session()), 100);
}
