//! The store under torn writes, a full disk, later versions and damage.

use crate::database;
use crate::{held_reply, sandbox};
use std::io::Write;
use std::os::unix::fs::FileExt;
use testkit::{Act, Sandbox, SmallDisk, assert_has};

#[test]
fn a_record_that_was_cut_short_fuses_with_nothing() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for("First half.");
    sandbox.kill_everything();
    let spool = std::fs::read_dir(sandbox.path("home/data/spool")).unwrap().next().unwrap().unwrap().path();
    for (path, fragment) in [(spool, &"好".as_bytes()[..2]), (sandbox.path("home/data/journal.db-wal"), &[7; 1000])] {
        std::fs::File::options().append(true).open(path).unwrap().write_all(fragment).unwrap();
    }

    gate.open();
    sandbox.run(&["run", "--continue", "next"]).ok();
    let texts: Vec<_> = sandbox.messages(&sandbox.session()).iter().map(|message| message.text()).collect();
    assert_eq!(texts, ["go", "First half. ", "First half. Second half.", "next", "Done: next"]);
    sandbox.run(&["doctor"]).ok();
}

#[test]
fn a_full_disk_is_shown_loses_nothing_and_is_recovered_from() {
    let mut sandbox = sandbox();
    let Some(disk) = SmallDisk::mount(&mut sandbox) else { return };

    let gate = testkit::Gate::default();
    let rest = [Act::text("more ".repeat(4000)), Act::text("\n\nThe end.")];
    sandbox.model.script("go", [[vec![Act::text("First half. "), Act::wait(&gate)], rest.into()].concat()]);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for("First half.");
    disk.fill();
    gate.open();
    terminal.wait_for("the disk is full");
    terminal.enter("unsaved");
    assert_has(&terminal.wait_for("not accepted"), &["› unsaved"]);
    assert!(!terminal.screen().contains("more more"));

    disk.make_room();
    assert!(!terminal.wait_for_end("The end.").contains("Paused"));
    terminal.enter("");
    terminal.wait_for_end("Done: unsaved");
    assert!(sandbox.messages(&sandbox.session())[1].text().starts_with("First half. "));
    assert_has(&sandbox.run(&["doctor"]).stdout, &["all whole"]);
}

#[test]
fn an_old_session_with_unknown_fields_and_kinds_opens_and_goes_on() {
    let sandbox = sandbox();
    sandbox.run(&["run", "go"]).ok();
    sandbox.run(&["stop"]).ok();
    let later = "
        UPDATE sessions SET updated_ms = 1, body = json_set(body, '$.later', 1, '$.updated_ms', 1);
        UPDATE messages SET body = json_set(body, '$.later', 1);
        UPDATE events SET body = json_set(body, '$.later', 1);
        UPDATE events SET type = 'later.kind' WHERE type = 'session.model_switched';
        INSERT INTO parts SELECT session, 1, 1, json_set(body, '$.no', 1, '$.kind', 'later') FROM parts WHERE message = 0;";
    database(&sandbox).execute_batch(later).unwrap();

    sandbox.run(&["run", "--continue", "next"]).ok();
    assert_eq!(sandbox.model.last_request().texts("assistant"), ["Done: go"]);
    sandbox.event("later.kind");
    sandbox.run(&["doctor"]).ok();

    sandbox.run(&["stop"]).ok();
    database(&sandbox).execute_batch("PRAGMA user_version = 999").unwrap();
    sandbox.run(&["sessions"]).fails(1, &["a newer skein", "upgrade"]);
}

#[test]
fn damage_is_reported_and_the_rest_is_salvaged() {
    type Damage = fn(&Sandbox);
    fn smash(sandbox: &Sandbox, table: &str) {
        let sql = "SELECT rootpage FROM sqlite_schema WHERE name = ?";
        let page: u64 = database(sandbox).query_row(sql, [table], |row| row.get(0)).unwrap();
        let file = std::fs::File::options().write(true).open(sandbox.path("home/data/journal.db")).unwrap();
        file.write_all_at(&[0xa5; 4096], (page - 1) * 4096).unwrap();
    }
    let damages: [(Damage, &str); 5] = [
        (
            |s| {
                database(s)
                    .execute_batch("UPDATE chunks SET data = x'00' WHERE data = CAST('Done: one' AS BLOB)")
                    .unwrap()
            },
            "[lost]",
        ),
        (|s| database(s).execute_batch("DELETE FROM messages WHERE no = 1").unwrap(), "Done: one"),
        (|s| smash(s, "events"), "Done: one"),
        (|s| smash(s, "parts"), "Done: one"),
        (|s| smash(s, "sessions"), "Done: one"),
    ];
    for (damage, first_answer) in damages {
        let sandbox = sandbox();
        for prompt in ["one", "two"] {
            sandbox.run(&["run", "--continue", prompt]).ok();
        }
        let session = sandbox.session();
        sandbox.run(&["stop"]).ok();
        damage(&sandbox);

        let export = sandbox.run(&["export", &session]);
        assert!(export.stdout.contains("Done: one") || export.stderr.contains("damaged"), "{export:?}");
        let doctor = sandbox.run(&["doctor"]);
        doctor.fails(1, &["checks failed"]);
        assert_has(&doctor.stdout, &["FAIL  store", "--repair"]);
        assert_has(&sandbox.run(&["doctor", "--repair"]).ok(), &["rebuilt with 1 session and 4 messages", "original"]);
        sandbox.run(&["doctor"]).ok();

        sandbox.run(&["run", "--session", &session, "three"]).ok();
        let texts: Vec<_> = sandbox.messages(&session).iter().map(|message| message.text().trim().to_owned()).collect();
        assert_eq!(texts, ["one", first_answer, "two", "Done: two", "three", "Done: three"]);
    }
}

#[test]
fn a_repair_keeps_the_spending_that_no_event_vouches_for() {
    let sandbox = sandbox();
    sandbox.run(&["run", "one"]).ok();
    sandbox.run(&["stop"]).ok();
    database(&sandbox).execute_batch("UPDATE spending SET cost = 5; DELETE FROM messages WHERE no = 1").unwrap();
    let before = sandbox.json(&["stats"]);
    assert_has(&sandbox.run(&["doctor", "--repair"]).ok(), &["rebuilt"]);
    assert_eq!(sandbox.json(&["stats"]), before);
}
