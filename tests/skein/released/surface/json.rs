//! The fields of all that `--json` prints, and their types.
//!
//! Each scene is arranged so that no list is empty, and so that a field which may be null has a value somewhere.

use super::{Facts, Pin, add_shape};
use crate::released::{Release, home, json_lines, sandbox, tasks};
use crate::{configure_mcp, database, edit, held_command, png, read, task};
use host::process::Signal;
use serde_json::{Value, json};
use testkit::{Act, Opencode, Sandbox, wait_for, wait_until};

pub(super) const FIELDS: Pin = Pin { file: "json-fields.txt", observe };

const PRICED_MODEL: &str = "[providers.openai.models.scripted]
context = 100000
price = { input = 1.5, output = 2.5, cache_read = 0.5, cache_write = 0.25 }";

#[test]
fn every_json_field_is_printed_with_its_type() {
    FIELDS.check();
}

fn observe() -> Facts {
    let mut facts = Facts::new();
    add_work(&mut facts);
    add_imported_history(&mut facts);
    add_tree(&mut facts);
    add_session_set_aside(&mut facts);
    if Release::honoured().contains(&Release::V0_2_0) {
        add_tasks(&mut facts);
    }
    facts
}

/// Adds the facts of a command that prints one JSON value.
fn add_value(facts: &mut Facts, sandbox: &Sandbox, args: &[&str]) {
    add_shape(facts, args[0], &sandbox.json(args));
}

/// Adds the facts of a command that prints one JSON value a line.
fn add_lines(facts: &mut Facts, sandbox: &Sandbox, args: &[&str]) {
    for line in json_lines(&sandbox.run(args).stdout) {
        add_shape(facts, args[0], &line);
    }
}

/// Turns that succeed, fail, are denied, undone and compacted; a subagent; and a loop.
fn add_work(facts: &mut Facts) {
    let sandbox = sandbox();
    sandbox.configure(PRICED_MODEL);
    sandbox.write("project/AGENTS.md", "Be brief.");
    sandbox.write("project/a.txt", "old\n");
    sandbox.write("project/a.png", png(100));
    let calls = vec![Act::Reason("Hm.".into()), edit("a.txt", "old", "new"), Act::bash("exit 3")];
    sandbox.model.script("work", [calls, vec![task("explore", "look")], vec![read("a.png")]]);
    sandbox.model.script("ask", [vec![Act::bash("touch denied")]]);
    sandbox.model.script("fail", [vec![Act::Refuse(400, "refused")]]);
    add_lines(facts, &sandbox, &["run", "--json", "--yes", "work"]);
    add_lines(facts, &sandbox, &["run", "--json", "ask"]);
    add_lines(facts, &sandbox, &["run", "--json", "fail"]);
    add_lines(facts, &sandbox, &["run", "--json", "see @a.txt"]);
    sandbox.run(&["undo"]).ok();
    sandbox.run(&["redo"]).ok();

    let terminal = sandbox.open(&["--continue"]);
    terminal.enter("/compact");
    sandbox.event("compaction.ended");
    sandbox
        .run(&["loop", "--until", "true", "--every", "1s", "--rounds", "2", "--for", "1h", "--cost", "5", "go"])
        .ok();
    wait_until("the loop to end", || sandbox.json(&["loops"])[0]["state"] == "ended");

    for session in sandbox.sessions() {
        add_lines(facts, &sandbox, &["export", &session.id, "--json"]);
        add_lines(facts, &sandbox, &["events", &session.id]);
    }
    for command in ["sessions", "loops", "stats", "models"] {
        add_value(facts, &sandbox, &[command]);
    }
    add_value(facts, &sandbox, &["search", "Hm"]);
}

/// opencode's history and config, and summaries of which one fails.
fn add_imported_history(facts: &mut Facts) {
    let sandbox = sandbox();
    let mut source = Opencode::new(&sandbox);
    for id in ["good", "bad"] {
        source.session(id, id);
        source.turn(&format!("prompt of {id}"), "answer");
    }
    // A row that cannot be read is remarked on.
    source.db.execute("INSERT INTO message VALUES ('msg_torn', 'good', 1, '{')", []).unwrap();
    add_shape(facts, "import", &serde_json::from_str(&sandbox.run(&["import", "opencode", "--json"]).stdout).unwrap());
    add_lines(facts, &sandbox, &["export", "good", "--json"]);
    add_lines(facts, &sandbox, &["events", "good"]);

    sandbox.configure("small_model = \"openai/small\"\nsummary.auto = false");
    sandbox.model.respond(|request| {
        Some(vec![if request.has("of bad") { Act::Refuse(400, "refused") } else { Act::text("About a wombat.") }])
    });
    add_value(facts, &sandbox, &["summarize"]);
    add_value(facts, &sandbox, &["sessions"]);
    add_value(facts, &sandbox, &["search", "wombat"]);
    add_value(facts, &sandbox, &["gc"]);

    let inherited = json!({ "permission": { "bash": "ask" }, "plugin": ["unsupported"] });
    sandbox.write(".config/opencode/opencode.json", inherited.to_string());
    add_value(facts, &sandbox, &["config"]);
}

/// A tree with a terminal, a worker that has been restarted, an MCP server and a running command.
fn add_tree(facts: &mut Facts) {
    let sandbox = sandbox();
    configure_mcp(&sandbox, "greet", "");
    held_command(&sandbox);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("go");
    sandbox.written_pid("pid");
    sandbox.signal("renderer", Signal::SIGKILL);
    sandbox.worker_when("renderer", |worker| worker.last_exit.is_some() && worker.state == "running");
    sandbox.worker("mcp:odd");

    // Each worker reports in its own time.
    let has_reported = |tree: &Value| {
        let workers = tree["workers"].as_array().unwrap();
        let items = |list| workers.iter().flat_map(move |worker| worker[list].as_array().into_iter().flatten());
        ["actors", "allocations", "commands"]
            .into_iter()
            .all(|list| items(list).any(|item| item["session"].is_string()))
    };
    let tree = wait_for("every worker to report", || Some(sandbox.json(&["ps"])).filter(has_reported));
    add_shape(facts, "ps", &tree);
}

/// Tasks in three states, hooks, a background job, and the commands that explain a set-up.
fn add_tasks(facts: &mut Facts) {
    let sandbox = tasks::opened(Release::V0_2_0);
    let job = Act::Call("bash", json!({ "command": "sleep 1000", "background": true }));
    sandbox.model.script("serve", [vec![job]]);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("serve");
    terminal.wait_for_end("Done: serve");
    sandbox.model.script("ask", [vec![Act::bash("touch asked")]]);
    sandbox.run(&["spawn", "--approval", "ask", "--name", "asking", "ask"]).ok();
    sandbox.run(&["wait", "asking"]);
    for command in ["board", "jobs", "hooks", "auth"] {
        add_value(facts, &sandbox, &[command]);
    }
    add_value(facts, &sandbox, &["permissions", "--explain", "bash", "rm a"]);
    add_lines(facts, &sandbox, &["events", tasks::MERGED]);
}

/// A release has no fail points with which to set a session aside, so this edits a row that the release wrote.
fn add_session_set_aside(facts: &mut Facts) {
    let sandbox = sandbox();
    home::fixture::restore(Release::V0_1_0, &sandbox);
    let sql = "UPDATE sessions SET body = json_set(body, '$.status', 'set_aside', '$.aside', 'why') WHERE key = 1";
    database(&sandbox).execute(sql, []).unwrap();
    sandbox.run(&["start", "--detach"]).ok();
    let sessions = sandbox.json(&["sessions"]);
    let set_aside = sessions.as_array().unwrap().iter().find(|row| row["status"] == "set_aside");
    add_shape(facts, "sessions[]", set_aside.expect("no session is set aside"));
}
