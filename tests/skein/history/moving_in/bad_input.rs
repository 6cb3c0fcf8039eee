//! Logs that are being written, cut short, huge, linked to themselves or of another layout.

use super::{continued, outline, titled};
use crate::sandbox;
use serde_json::json;
use std::fs;
use std::os::unix::fs::symlink;
use testkit::{ClaudeLog, CodexLog, Opencode, Sandbox, assert_has, peak_bytes, wait_until};

/// Runs an import that is to fail with `saying`, and checks that it held far less than 200 MB.
#[track_caller]
fn import_in_little_memory(sandbox: &Sandbox, source: &str, saying: &str) {
    let mut import = sandbox.spawn(&["import", source]);
    let mut peak = 0;
    wait_until("the import to end", || {
        peak = peak.max(peak_bytes(import.pid()).or_else(|| host::process::memory_bytes(import.pid())).unwrap_or(0));
        import.has_ended()
    });
    import.finish().fails(1, &[saying]);
    assert!((1..100 << 20).contains(&peak), "{peak}");
}

#[test]
fn a_log_that_is_being_written_is_taken_as_far_as_it_goes_and_finished_by_the_next_import() {
    let sandbox = sandbox();
    let mut claude = ClaudeLog::new(&sandbox, "main");
    claude.turn("one", "1");
    let (_, line) = claude.line(json!({ "type": "user", "message": { "content": "two" } }));
    claude.raw(&line[..40]);
    let mut codex = CodexLog::new(&sandbox, "other", json!({}));
    codex.turn("eins", "1");
    codex.raw(r#"{"type":"event_msg","payload":{"type":"user_message","mess"#);
    sandbox.run(&["import", "claude"]).fails(1, &["line 3 of main.jsonl is cut short, or is still being written"]);
    sandbox.run(&["import", "codex"]).fails(1, &["other.jsonl is cut short"]);
    assert_eq!(sandbox.sessions().iter().map(|session| session.messages).collect::<Vec<_>>(), [2, 2]);

    claude.raw(&line[40..]);
    codex.raw("age\":\"zwei\"}}\n");
    for (program, title) in [("claude", "one"), ("codex", "eins")] {
        sandbox.run(&["import", program]).ok();
        let export = sandbox.run(&["export", &titled(&sandbox, title)]).ok();
        assert!(export.matches("## User").count() == 2 && !export.contains("Not imported"), "{export}");
    }
}

#[test]
fn a_line_of_200_mb_is_never_held_and_costs_only_itself() {
    let sandbox = sandbox();
    let mut log = ClaudeLog::new(&sandbox, "main");
    log.user("before", json!({}));
    log.call("r", "c", "Bash", json!({ "command": "yes" }));
    let (_, line) = log.line(json!({ "type": "user", "message": { "content": "HUGE" } }));
    let (start, end) = line.split_once("HUGE").unwrap();
    log.raw(start);
    for _ in 0..200 {
        log.raw([b'y'; 1 << 20]);
    }
    log.raw(end);
    log.turn("after", "fine");

    import_in_little_memory(&sandbox, "claude", "line 3 of main.jsonl is over 16");
    // The row after it has lost its parent, and the path still leads back to the start.
    let request = continued(&sandbox, &sandbox.session());
    assert_eq!(request.texts("user"), ["before", "after", "next"]);
    assert!(request.has("Outcome unknown"));
}

#[test]
fn a_row_of_200_mb_in_opencodes_database_is_never_held_and_costs_only_itself() {
    let sandbox = sandbox();
    let mut opencode = Opencode::new(&sandbox);
    opencode.session("ses_a", "huge");
    opencode.message(json!({ "role": "user" }), &[Opencode::text("before")]);
    let step = opencode.step(&[Opencode::text("HUGE"), Opencode::text("beside it")]);
    opencode.turn("after", "fine");
    let inflate = "UPDATE part SET data = replace(data, 'HUGE', hex(zeroblob(100 << 20))) WHERE data LIKE '%HUGE%'";
    opencode.db.execute(inflate, []).unwrap();
    drop(opencode);

    import_in_little_memory(&sandbox, "opencode", &format!("a part of message {step} is over 64"));
    let request = continued(&sandbox, "ses_a");
    assert_eq!(request.texts("user"), ["before", "after", "next"]);
    assert!(request.has("beside it"));
}

#[test]
fn a_line_of_200_mb_in_an_export_costs_only_itself() {
    let origin = sandbox();
    origin.run(&["run", "before"]).ok();
    let session = origin.session();
    origin.run(&["run", "-s", &session, "after"]).ok();
    let sandbox = sandbox();
    sandbox.write("project/export", super::export(&origin, &session).replace("Done: before", &"y".repeat(200 << 20)));
    sandbox.run(&["import", "export"]).fails(1, &["line 2 is over 64"]);
    assert_eq!(outline(&sandbox, &session)[2..], ["user complete after", "assistant complete Done: after"]);
}

#[test]
fn a_broken_row_or_character_costs_only_itself() {
    let sandbox = sandbox();
    let mut log = ClaudeLog::new(&sandbox, "main");
    log.raw("\u{feff}");
    let (_, line) = log.line(json!({ "type": "user", "message": { "content": "half HALF" } }));
    log.raw(line.replace("HALF", r"\ud83d").replace('\n', "\r\n\r\n"));
    log.raw(b"\xff\x00 nonsense\n");
    log.block("r", json!({ "type": "hologram", "depth": 3 }));
    log.block("r", json!({ "type": "text", "text": "sound" }));
    sandbox.run(&["import", "claude"]).fails(1, &["line 3 of main.jsonl cannot be read", "\"hologram\""]);
    let session = sandbox.session();
    assert_eq!(outline(&sandbox, &session), ["user complete half \u{fffd}", "assistant complete sound"]);
    assert_has(&sandbox.run(&["export", &session]).ok(), &["Not imported", "\"depth\":3"]);
}

#[test]
fn folders_that_link_to_themselves_are_named_and_each_session_comes_once() {
    let sandbox = sandbox();
    let mut claude = ClaudeLog::new(&sandbox, "main");
    claude.turn("one", "1");
    let mut codex = CodexLog::new(&sandbox, "other", json!({}));
    codex.turn("eins", "1");
    for (program, log) in [("claude", &claude.path), ("codex", &codex.path)] {
        symlink(".", log.with_file_name("again")).unwrap();
        symlink(sandbox.path(""), log.with_file_name("above")).unwrap();
        symlink("self.jsonl", log.with_file_name("self.jsonl")).unwrap();
        sandbox.sh(&format!("mkfifo {:?}", log.with_file_name("pipe.jsonl")));
        let import = sandbox.run(&["import", program]);
        import.fails(
            1,
            &["again links back", "above links back", "self.jsonl cannot be read", "pipe.jsonl is not imported"],
        );
        assert_has(&import.stdout, &["Imported 1 session, 2 messages"]);
    }
}

#[test]
fn an_unknown_layout_is_refused_by_name_and_the_rest_is_imported() {
    let sandbox = sandbox();
    ClaudeLog::new(&sandbox, "sound").turn("one", "1");
    ClaudeLog::new(&sandbox, "newer").row(json!({ "type": "turn", "message": { "words": "two" } }));
    ClaudeLog::new(&sandbox, "foreign").raw("{\"role\":\"user\",\"text\":\"three\"}\n");
    ClaudeLog::new(&sandbox, "unused").row(json!({ "type": "queue-operation" }));
    let import = sandbox.run(&["import", "claude"]);
    import.fails(1, &["newer.jsonl is not imported", "foreign.jsonl is not imported", "layout that is not known"]);
    assert!(!import.stderr.contains("unused"));

    CodexLog::new(&sandbox, "sound-too", json!({})).turn("eins", "1");
    CodexLog::new(&sandbox, "newer", json!({ "history_mode": "sharded" })).turn("zwei", "2");
    CodexLog::new(&sandbox, "promptless", json!({})).answer("3");
    let ancient = CodexLog::new(&sandbox, "ancient", json!({})).path;
    fs::write(&ancient, "{\"id\":\"ancient\",\"instructions\":null}\n").unwrap();
    fs::write(ancient.with_file_name("rollout-bad.jsonl.zst"), "not zstd").unwrap();
    let refused = [
        "\"sharded\"",
        "promptless.jsonl is not imported",
        "ancient.jsonl is not imported",
        "bad.jsonl.zst is not imported",
    ];
    sandbox.run(&["import", "codex"]).fails(1, &refused);
    assert_eq!(sandbox.sessions().len(), 2);
}
