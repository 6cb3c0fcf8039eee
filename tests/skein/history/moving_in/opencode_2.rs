//! opencode 2's database and export.

use super::{calls, continued, export, input_tokens, outline};
use crate::sandbox;
use rusqlite::params;
use serde_json::{Value, json};
use testkit::{Opencode, Sandbox, assert_has};

/// Later than all that [`Opencode`] writes.
const MIGRATED_MS: u64 = 1_800_000_000_000;

/// Does what version 2 does on its first run, but for copying the messages.
fn migrate(source: &Opencode) {
    let sql = format!(
        r#"
        CREATE TABLE session_v2 AS SELECT *, NULL AS fork_session_id FROM session;
        CREATE TABLE session_message (id, session_id, type, seq, data);
        CREATE TABLE session_part (message_id, data);
        CREATE TABLE session_inbox (session_id, type, payload, enqueued_seq);
        CREATE TABLE credential (integration_id, value, active, time_updated);
        CREATE TABLE kv (key, value, time_updated);
        INSERT INTO kv VALUES ('migration.v1-v2', '{{"phase":"completed"}}', {MIGRATED_MS});"#
    );
    source.db.execute_batch(&sql).unwrap();
}

/// Each message is as an export has it, with its `id` and `type`.
fn insert(source: &Opencode, session: &str, messages: &[Value]) {
    for (seq, message) in messages.iter().enumerate().rev() {
        let mut data = message.as_object().unwrap().clone();
        let [id, kind] = ["id", "type"].map(|key| data.remove(key).unwrap());
        let row = params![id.as_str(), session, kind.as_str(), seq * 3, Value::Object(data).to_string()];
        source.db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?)", row).unwrap();
    }
}

fn user(id: &str, text: &str) -> Value {
    json!({ "id": id, "type": "user", "text": text })
}

fn reply(id: &str, content: Value) -> Value {
    json!({ "id": id, "type": "assistant", "finish": "stop", "tokens": { "input": 100 }, "content": content })
}

fn answer(id: &str, text: &str) -> Value {
    reply(id, json!([Opencode::text(text)]))
}

fn call(name: &str, input: Value, metadata: Value) -> Value {
    let state =
        json!({ "status": "completed", "input": input, "content": [Opencode::text("ok")], "metadata": metadata });
    json!({ "type": "tool", "id": name, "name": name, "state": state })
}

fn every_kind_of_message() -> Vec<Value> {
    let files = json!([{ "name": "a.png", "mime": "image/png", "data": "AAAA" }, { "name": "b.txt", "mime": "text/plain", "data": "d2F0ZXI=" }]);
    let patch =
        json!({ "files": [{ "file": "a.py", "patch": "Index: a.py\n--- a.py\n+++ a.py\n@@ -1 +1 @@\n-1\n+2\n" }] });
    let calls = [
        call("edit", json!({ "path": "a.py" }), patch),
        call("shell", json!({ "command": "false" }), json!({ "exit": 1 })),
        call("subagent", json!({ "agent": "general" }), json!({})),
    ];
    let failure = json!({ "type": "provider", "message": "closed today" });
    vec![
        user("m1", "forgotten"),
        answer("m2", "long ago"),
        json!({ "id": "m3", "type": "idle", "outcome": "succeeded" }),
        json!({ "id": "m4", "type": "user", "text": "look", "files": files }),
        reply("m5", json!(calls)),
        json!({ "id": "m6", "type": "system", "text": "injected" }),
        json!({ "id": "m7", "type": "compaction", "status": "completed", "summary": "The notes.", "metadata": { "keepID": "m4" } }),
        json!({ "id": "m8", "type": "compaction", "status": "failed", "summary": "Half of" }),
        json!({ "id": "m9", "type": "shell", "command": "pwd", "exit": 0, "output": { "output": "/here" } }),
        json!({ "id": "m10", "type": "synthetic", "text": "injected /here", "metadata": { "source": "shell" } }),
        user("m11", "a story"),
        json!({ "id": "m12", "type": "assistant", "error": { "type": "aborted", "message": "Stopped" } }),
        user("m13", "again"),
        json!({ "id": "m14", "type": "assistant", "error": failure }),
        json!({ "id": "m15", "type": "idle", "outcome": "failed", "error": failure }),
    ]
}

fn assert_has_every_kind(sandbox: &Sandbox, session: &str) {
    assert_eq!(
        outline(sandbox, session)[2..],
        [
            "user complete look",
            "assistant complete",
            "summary complete The notes.",
            "summary failed Half of",
            "user complete",
            "user complete a story",
            "assistant interrupted",
            "user complete again",
            "assistant failed",
        ]
    );
    assert_has(&export(sandbox, session), &[r#""diff":"@@ -1 +1 @@\n-1\n+2\n""#, "closed today"]);
    let request = continued(sandbox, session);
    assert_eq!(
        calls(&request),
        [
            r#"edit {"filePath":"a.py"} ok"#,
            "bash {\"command\":\"false\"} ok\nThe command exited with status 1.",
            r#"task {"subagent_type":"general"} ok"#,
        ]
    );
    assert_has(&request.body.to_string(), &["The notes.", "base64,AAAA", "water", "/here"]);
    assert!(!request.has("forgotten") && !request.has("injected") && !request.has("Half of"));
}

#[test]
fn every_kind_of_message_is_read_from_the_database() {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    source.session("ses_new", "New");
    migrate(&source);
    insert(&source, "ses_new", &every_kind_of_message());
    source.db.execute(r#"INSERT INTO session_inbox VALUES ('ses_new', 'user', '{"text":"unsent"}', 1)"#, []).unwrap();
    assert_has(&sandbox.run(&["import", "opencode"]).ok(), &["kept as notes: 0"]);
    assert_has(&export(&sandbox, "ses_new"), &["never run: unsent"]);
    assert_has_every_kind(&sandbox, "ses_new");
}

#[test]
fn every_kind_of_message_is_read_from_its_export() {
    let sandbox = sandbox();
    let info = json!({ "id": "ses_new", "title": null, "location": { "directory": sandbox.path("project") } });
    sandbox.write("project/saved.json", format!("{:#}", json!({ "info": info, "messages": every_kind_of_message() })));
    sandbox.run(&["import", "saved.json"]).ok();
    assert_eq!(sandbox.sessions()[0].directory, sandbox.path("project").to_str().unwrap());
    assert_has_every_kind(&sandbox, "ses_new");
}

#[test]
fn a_migrated_home_has_each_message_once() {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    source.session("ses_moved", "Moved");
    let prompt = source.turn("old", "1");
    source.session("ses_deleted", "Deleted");
    source.turn("gone", "1");
    migrate(&source);
    source.session("ses_later", "By version 1, since");
    source.turn("later", "1");
    let sql = format!(
        "DELETE FROM session_v2 WHERE id = 'ses_deleted';
        UPDATE session SET time_updated = {MIGRATED_MS} + 1 WHERE id = 'ses_later';
        INSERT INTO session_v2 (id, fork_session_id, time_created) VALUES ('ses_fork', 'ses_moved', 500);"
    );
    source.db.execute_batch(&sql).unwrap();
    insert(&source, "ses_moved", &[user(&prompt, "old"), answer("m2", "1"), user("m3", "new")]);
    let mut copied = answer("m2_2", "1");
    copied["time"] = json!({ "created": 400 });
    insert(&source, "ses_fork", &[copied, answer("m4", "its own")]);

    assert_has(&sandbox.run(&["import", "opencode"]).ok(), &["3 sessions, 7 messages"]);
    assert_eq!(outline(&sandbox, "ses_moved"), ["user complete old", "assistant complete 1", "user complete new"]);
    assert_eq!(outline(&sandbox, "ses_later"), ["user complete later", "assistant complete 1"]);
    assert_eq!(input_tokens(&sandbox, "ses_fork"), 100);
    assert_has(&sandbox.run(&["import", "opencode"]).ok(), &["Imported 0 sessions", "here already: 3"]);
}

#[test]
fn importing_again_repairs_what_the_first_release_made_of_a_migrated_home() {
    let sandbox = sandbox();
    // An import of these old tables stores what that release did: too many messages, and the time of the true source.
    let mut source = Opencode::new(&sandbox);
    for id in ["ses_moved", "ses_continued", "ses_deleted", "ses_deleted_there"] {
        source.session(id, id);
        for _ in 0..3 {
            source.turn("old", "1");
        }
    }
    sandbox.run(&["import", "opencode"]).ok();
    continued(&sandbox, "ses_continued");
    continued(&sandbox, "ses_deleted_there");
    migrate(&source);
    source.db.execute("DELETE FROM session_v2 WHERE id LIKE 'ses_deleted%'", []).unwrap();
    for id in ["ses_moved", "ses_continued"] {
        insert(&source, id, &[user("m1", "old"), answer("m2", "1")]);
    }

    let import = sandbox.run(&["import", "opencode"]);
    assert_has(&import.stderr, &["ses_continued was changed here", "ses_deleted was deleted in opencode 2"]);
    import.ok();
    let mut sizes: Vec<_> =
        sandbox.sessions().iter().map(|session| format!("{} {}", session.id, session.messages)).collect();
    sizes.sort();
    assert_eq!(sizes, ["ses_continued 8", "ses_deleted_there 8", "ses_moved 2"]);
}

#[test]
fn the_keys_in_its_database_come_before_those_in_auth_json() {
    let sandbox = sandbox();
    let source = Opencode::new(&sandbox);
    migrate(&source);
    let sql = r#"INSERT INTO credential VALUES
        ('groq', '{"type":"key","key":"sk-unused-0123456789"}', 0, 9),
        ('groq', '{"type":"key","key":"sk-active-0123456789"}', 1, 1),
        ('other', '{"type":"oauth"}', 1, 1)"#;
    source.db.execute(sql, []).unwrap();
    sandbox.write(".local/share/opencode/auth.json", r#"{ "groq": { "type": "api", "key": "sk-stale-0123456789" } }"#);
    assert_has(&sandbox.run(&["import", "opencode", "--keys"]).stderr, &["groq is copied", "other is a login"]);
    assert_eq!(sandbox.sh("grep -rhoa 'sk-[a-z]*-0123456789' ../home"), "sk-active-0123456789\n");
}

#[test]
fn a_later_layout_is_refused_by_name() {
    let changes = [
        ("CREATE TABLE session_v3 (id)", "session_v3"),
        ("INSERT INTO session_part VALUES ('m', '{}')", "session_part"),
        ("DROP TABLE session_message", "session_message"),
    ];
    for (sql, name) in changes {
        let sandbox = sandbox();
        let mut source = Opencode::new(&sandbox);
        source.session("ses_a", "A");
        migrate(&source);
        source.db.execute(sql, []).unwrap();
        sandbox.run(&["import", "opencode"]).fails(1, &["nothing was imported", "layout that is not known", name]);
        assert!(sandbox.sessions().is_empty());
    }
}
