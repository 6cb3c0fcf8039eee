//! Retention, and `skein gc`.

use crate::{database, results, sandbox};
use serde_json::json;
use testkit::{Act, Opencode, assert_has};

#[test]
fn old_events_go_as_a_prefix_and_the_transcript_stays() {
    let sandbox = sandbox();
    results(&sandbox, &["--yes"], vec![Act::bash("seq 9999"); 60]);
    let session = sandbox.session();
    let database = database(&sandbox);
    let events = sandbox.events(&session).len() as u64;
    let export = sandbox.run(&["export", &session]).ok();
    sandbox.run(&["stop"]).ok();
    database.execute("INSERT INTO chunks VALUES (999999, 0, 1, 0, x'00')", []).unwrap();
    sandbox.sh("touch -t 202001010000 $(ls -d ../home/data/output/* | head -n 2)");
    sandbox.configure("retention.events = 100");
    let freed = sandbox.json(&["gc"]);
    assert_eq!(
        json!([freed["events"], freed["sessions"], freed["orphans"], freed["files"]]),
        json!([events - 100, 0, 1, 2])
    );
    assert!(sandbox.events(&session).iter().map(|event| event.seq).eq(events - 99..=events));
    sandbox.run(&["events", &session, "--after", "5"]).fails(1, &["dropped", "reload"]);
    sandbox.run(&["events", &session, "--after", &(events - 100).to_string()]).ok();
    assert_has(&sandbox.run(&["gc"]).ok(), &["Freed 0 B"]);
    sandbox.run(&["doctor"]).ok();

    sandbox.run(&["stop"]).ok();
    database.execute("DELETE FROM events WHERE seq = ?", [events - 1]).unwrap();
    drop(database);
    assert_has(&sandbox.run(&["doctor", "--repair"]).ok(), &["0 messages, 1 event,"]);
    assert_eq!(sandbox.run(&["export", &session]).ok(), export);
    assert_eq!(sandbox.json(&["search", "9998"]).as_array().unwrap().len(), 3);
    assert_eq!(sandbox.run(&["run", "-c", "next"]).ok(), "Done: next\n");
}

#[test]
fn transcripts_go_only_if_the_user_opts_in_and_never_while_open() {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    for id in ["old", "child", "open"] {
        source.session(id, id);
        source.turn("go", &(0..30_000).map(|n| format!("{n} ")).collect::<String>());
    }
    source.db.execute("UPDATE session SET parent_id = 'old' WHERE id = 'child'", []).unwrap();
    sandbox.run(&["import", "opencode"]).ok();
    sandbox.run(&["run", "new"]).ok();
    sandbox.write("project/.skein/config.toml", "retention.transcripts = \"1d\"");
    assert_eq!(sandbox.json(&["gc"])["sessions"], 0);

    let terminal = sandbox.open(&["--session", "open"]);
    terminal.wait_for("29999");
    sandbox.configure("retention.transcripts = \"30d\"");
    assert!(sandbox.json(&["gc"])["bytes"].as_u64() > Some(200_000));
    assert_eq!(sandbox.sessions().iter().map(|session| &session.title).collect::<Vec<_>>(), ["new", "open"]);
}
