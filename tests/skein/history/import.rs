//! `skein import`.

use crate::{results, sandbox, write};
use host::process::{self, Signal};
use serde_json::json;
use testkit::{Act, Opencode, Sandbox, assert_has, wait_until};

fn states(sandbox: &Sandbox, session: &str) -> Vec<String> {
    sandbox.messages(session).iter().map(|message| format!("{} {}", message.role, message.state)).collect()
}

#[test]
fn history_keeps_its_shape_and_can_be_continued() {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    source.session("ses_main", "The \x1b[2Jmain one");
    let first = source.turn("forgotten", "long ago");
    let kept = source
        .message(json!({ "role": "user", "time": { "created": "2025-01-02T03:04:05Z" } }), &[Opencode::text("kept")]);
    let running = json!({ "type": "tool", "tool": "bash", "callID": "call_2", "state": { "status": "running", "input": { "command": "touch ran" } } });
    source.step(&[
        json!({ "type": "step-start" }),
        json!({ "type": "reasoning", "text": "Hm." }),
        Opencode::bash("ls", "a.txt"),
        running,
    ]);
    source.message(json!({ "role": "user" }), &[json!({ "type": "compaction", "tail_start_id": kept })]);
    source.message(json!({ "role": "assistant", "summary": true, "finish": "stop" }), &[Opencode::text("The notes.")]);
    source.message(
        json!({ "role": "user" }),
        &[json!({ "type": "file", "filename": "a.png", "url": "data:image/png;base64,AAAA" }), Opencode::text("look")],
    );
    source
        .message(json!({ "role": "assistant", "error": { "name": "MessageAbortedError" } }), &[Opencode::text("I se")]);
    let undone = source.turn("regretted", "oops");
    source.session("ses_child", "A subagent");
    source.turn("survey", "done");
    source
        .db
        .execute("UPDATE session SET revert = ? WHERE id = 'ses_main'", [json!({ "messageID": undone }).to_string()])
        .unwrap();
    source
        .db
        .execute("UPDATE session SET parent_id = 'ses_main', directory = '/gone' WHERE id = 'ses_child'", [])
        .unwrap();

    // It is all still in the write-ahead log.
    assert_has(&sandbox.run(&["import", "opencode"]).ok(), &["2 sessions, 12 messages, 16 parts, 2 tool calls"]);
    let sessions = sandbox.sessions();
    assert_eq!(
        (sessions[0].parent.as_deref(), &*sessions[1].title, sessions[1].updated_ms),
        (Some("ses_main"), "The ␛[2Jmain one", 1_700_000_000_011)
    );
    assert_eq!(
        states(&sandbox, "ses_main")[5..],
        ["summary complete", "user complete", "assistant interrupted", "user undone", "assistant undone"]
    );
    assert_has(
        &sandbox.run(&["export", "ses_main", "--json"]).ok(),
        &[&first, "1735787045000", "Hm.", "call_1", "\"cost_micros\":500000"],
    );

    sandbox.run(&["run", "--yes", "-s", "ses_main", "next"]).ok();
    let request = sandbox.model.last_request();
    assert_has(&request.body.to_string(), &["The notes.", "kept", "a.txt", "Outcome unknown", "base64,AAAA", "next"]);
    assert!(!request.has("forgotten") && !request.has("regretted") && !sandbox.path("project/ran").exists());
    assert_has(&sandbox.run(&["run", "-s", "ses_child", "more"]).stderr, &["/gone, is not there"]);
    assert_eq!(sandbox.model.last_request().texts("user"), ["survey", "more"]);
    sandbox.run(&["doctor"]).ok();
}

#[test]
fn the_newer_layout_is_read_too() {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    source.session("ses_api", "By the API");
    let sql = r#"
        ALTER TABLE session RENAME TO session_v2;
        CREATE TABLE session_message (id, session_id, type, seq, data);
        CREATE TABLE session_input (session_id, prompt, admitted_seq, promoted_seq);
        INSERT INTO session_input VALUES ('ses_api', '{"text":"unsent"}', 9, NULL);
        INSERT INTO session_message VALUES
            ('m2', 'ses_api', 'assistant', 2, '{"finish":"stop","content":[{"type":"tool","id":"c","name":"bash","state":{"status":"completed","input":{},"content":[{"type":"text","text":"3 lines"}]}}]}'),
            ('m1', 'ses_api', 'user', 1, '{"text":"count"}'),
            ('m3', 'ses_api', 'shell', 3, '{"command":"pwd","output":"/here"}');"#;
    source.db.execute_batch(sql).unwrap();
    sandbox.run(&["import", "opencode"]).ok();
    assert_eq!(states(&sandbox, "ses_api"), ["user complete", "assistant complete", "user complete"]);
    assert_has(&sandbox.run(&["export", "ses_api"]).ok(), &["count", "3 lines", "/here", "never run: unsent"]);
}

#[test]
fn a_second_import_updates_what_has_grown_and_leaves_what_was_continued_here() {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    for id in ["ses_same", "ses_ours", "ses_grown"] {
        source.session(id, id);
        source.turn("one", "1");
    }
    sandbox.run(&["import", "opencode"]).ok();
    sandbox.run(&["run", "-s", "ses_ours", "here"]).ok();
    source.turn("two", "2");
    source.db.execute("UPDATE session SET time_updated = 9000000000000 WHERE id = 'ses_ours'", []).unwrap();
    let counts = sandbox.json(&["import", "opencode"]);
    assert_eq!((&counts["sessions"], &counts["already_there"]), (&json!(1), &json!(2)));
    assert_eq!(sandbox.sessions().iter().map(|session| session.messages).collect::<Vec<_>>(), [4, 4, 2]);
    assert_eq!(sandbox.json(&["search", "one"]).as_array().unwrap().len(), 3);
}

/// Enough that an import is still under way when its first session shows.
fn write_forty_sessions(sandbox: &Sandbox) {
    let mut source = Opencode::new(sandbox);
    for session in 0..40 {
        source.session(&format!("ses_{session}"), "a title");
        for turn in 0..3 {
            source.turn("go", &format!("{turn} 解析 ").repeat(5000));
        }
    }
}

#[test]
fn the_tree_stays_up_for_an_import_that_takes_long() {
    let sandbox = sandbox();
    write_forty_sessions(&sandbox);
    let import = sandbox.spawn(&["import", "opencode"]);
    wait_until("some sessions", || !sandbox.sessions().is_empty());
    process::signal(import.pid(), Signal::SIGSTOP);
    // An idle tree exits after two seconds.
    wait_until("the tree to grow old, or to end", || {
        sandbox.ps().is_none_or(|tree| tree.workers[0].uptime_seconds >= 5)
    });
    process::signal(import.pid(), Signal::SIGCONT);
    import.finish().ok();
    assert_eq!(sandbox.sessions().len(), 40);
}

#[test]
fn an_import_that_is_killed_at_either_end_is_finished_by_the_next() {
    let sandbox = sandbox();
    write_forty_sessions(&sandbox);
    for is_client in [true, false] {
        let before = sandbox.sessions().len();
        let import = sandbox.spawn(&["import", "opencode"]);
        wait_until("some sessions", || sandbox.sessions().len() > before);
        process::signal(if is_client { import.pid() } else { sandbox.pid("session") }, Signal::SIGKILL);
        import.finish();
        assert!(sandbox.sessions().iter().all(|session| session.messages == 6));
    }
    sandbox.run(&["import", "opencode"]).ok();
    assert_eq!(sandbox.sessions().len(), 40);
    assert_eq!(sandbox.messages("ses_39")[5].text(), "2 解析 ".repeat(5000));
    sandbox.run(&["gc"]).ok();
    let chunks: u32 = crate::database(&sandbox).query_row("SELECT count(*) FROM chunks", [], |row| row.get(0)).unwrap();
    assert_eq!(chunks, 40 * 3 * 4);
}

#[test]
fn what_is_broken_is_named_the_rest_is_imported_and_the_source_is_untouched() {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    source.session("ses_odd", "Odd");
    source.turn("sound", "broken part");
    let broken = source.turn("broken message", "also sound");
    source.step(&[json!({ "type": "hologram", "depth": 3 })]);
    source.db.execute("UPDATE part SET data = '{\"type\":' WHERE data LIKE '%broken part%'", []).unwrap();
    source.db.execute("UPDATE message SET data = x'ff00' WHERE id = ?", [&broken]).unwrap();
    source.session("../escape", "Bad id");
    source.session("ses_long", "Long");
    for _ in 0..50 {
        source.turn("go", &"filler ".repeat(1000));
    }
    drop(source);
    sandbox.sh("cd ../.local/share/opencode; truncate -s -40000 opencode.db");
    let listing = || sandbox.sh("cd ../.local/share/opencode; cksum *");
    let before = listing();
    sandbox.run(&["import", "opencode"]).fails(
        1,
        &[
            "not valid JSON",
            &broken,
            "\"hologram\"",
            "cannot be a session's id",
            "ses_long: some",
            "the rest is imported",
        ],
    );
    assert_has(
        &sandbox.run(&["export", "ses_odd"]).ok(),
        &["sound", "Not imported", "broken message", "also sound", "\"depth\":3"],
    );
    assert!(sandbox.messages("ses_long").len() > 50);
    assert_eq!(listing(), before);

    sandbox.write("project/notes.txt", "not a database");
    sandbox.run(&["import", "opencode", "notes.txt"]).fails(1, &["notes.txt", "neither a database"]);
    sandbox.run(&["import", "../home/data/journal.db"]).fails(1, &["not opencode's database"]);
    sandbox.run(&["import", "opencode", "."]).fails(1, &["there is no", "opencode db path"]);
}

#[test]
fn opencodes_export_is_taken_as_it_was_saved_and_as_far_as_it_goes() {
    let sandbox = sandbox();
    let message = |role, text| json!({ "info": { "role": role, "finish": "stop" }, "parts": [Opencode::text(text)] });
    let export = json!({ "info": { "id": "ses_file", "title": "From a file", "time": { "created": 5 } }, "messages": [message("user", "one"), message("assistant", "two")] });
    let saved = format!("\u{feff}{export:#}").replace('\n', "\r\n");
    sandbox.write("project/cut.json", &saved[..saved.len() - 60]);
    sandbox.run(&["import", "cut.json"]).fails(1, &["the rest of the file"]);
    assert_eq!(sandbox.messages("ses_file").len(), 1);
    sandbox.write("project/whole.json", saved);
    sandbox.run(&["import", "whole.json"]).ok();
    assert_eq!((sandbox.sessions().len(), &*sandbox.messages("ses_file")[1].text()), (1, "two"));
}

#[test]
fn our_own_export_comes_back_the_same() {
    let from = sandbox();
    let to = sandbox();
    from.write("project/a.png", crate::png(100));
    results(&from, &["--yes"], [write("a", "x\u{2028}y\n"), Act::bash("seq 9000; exit 1"), crate::read("a.png")]);
    let session = from.session();
    let export = from.run(&["export", &session, "--json"]).ok();
    to.write("project/saved.jsonl", format!("\u{feff}{}\r\n", export.replace('\n', "\r\n")));
    to.run(&["import", "saved.jsonl"]).ok();
    assert_has(&to.run(&["import", "saved.jsonl"]).ok(), &["here already: 1"]);
    assert_eq!(to.run(&["export", &session, "--json"]).ok(), export);

    let sorted = |line| {
        let mut message: serde_json::Value = serde_json::from_str(line).unwrap();
        message.sort_all_objects();
        format!("{message}\n")
    };
    to.write("project/sorted.jsonl", export.lines().map(sorted).collect::<String>());
    assert_has(&to.run(&["import", "sorted.jsonl"]).ok(), &["here already: 1"]);
}

#[test]
fn a_time_that_cannot_be_right_is_named_and_does_not_cost_the_import() {
    let sandbox = sandbox();
    let scope = json!({ "summary_at": 0, "kept_from": 0, "pruned_before": 0, "stripped_before": 0 });
    let never = u64::MAX;
    let session = json!({ "id": "ses_a", "title": "A", "directory": "/", "created_ms": never, "updated_ms": never, "scope": scope });
    let parts = json!([{ "type": "text", "text": "Kept." }]);
    let line = json!({ "role": "user", "time_ms": never, "state": "complete", "session": session, "parts": parts });
    sandbox.write("project/saved.jsonl", line.to_string());
    let output = sandbox.run(&["import", "saved.jsonl"]);
    assert_has(&format!("{}{}", output.stdout, output.stderr), &["ses_a: a time that cannot be right"]);
    output.ok();
    assert_eq!(sandbox.messages("ses_a")[0].text(), "Kept.");
}

#[test]
fn our_own_export_is_known_whichever_key_comes_first() {
    let from = sandbox();
    results(&from, &["--yes"], [Act::bash("echo made")]);
    let session = from.session();
    let export = from.run(&["export", &session, "--json"]).ok();
    let first: serde_json::Map<_, _> = serde_json::from_str(export.lines().next().unwrap()).unwrap();
    let to = sandbox();
    for key in first.keys() {
        let reordered = |line| {
            let mut fields: Vec<_> = serde_json::from_str::<serde_json::Map<_, _>>(line).unwrap().into_iter().collect();
            fields.sort_by_key(|(name, _)| name != key);
            format!("{}\n", serde_json::Value::Object(fields.into_iter().collect()))
        };
        to.write("project/saved.jsonl", export.lines().map(reordered).collect::<String>());
        to.run(&["import", "saved.jsonl"]).ok();
        assert_eq!(to.run(&["export", &session, "--json"]).ok(), export, "{key}");
    }
}
