//! The commands of the contract.

use crate::{held_command, held_reply, sandbox};
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;
use testkit::{Act, Model, Running, assert_has, wait_until};

#[test]
fn a_run_prints_the_answer_and_is_stored() {
    let sandbox = sandbox();
    sandbox.model.script("go", [vec![Act::Reason("hmm".into()), Act::text("An "), Act::text("answer.")]]);
    assert_eq!(sandbox.run(&["run", "go"]).ok(), "An answer.\n");

    let session = &sandbox.sessions()[0];
    assert_eq!((&*session.title, session.messages, &*session.status), ("go", 2, "idle"));
    assert_eq!(session.directory, sandbox.path("project").to_str().unwrap());
    assert_has(&sandbox.run(&["export", &session.id]).ok(), &["## User", "> hmm", "An answer."]);
    let events = sandbox.events(&session.id);
    assert!(events.iter().map(|event| event.seq).eq(1..=events.len() as u64));
    let after = (events.len() - 1).to_string();
    assert_eq!(sandbox.run(&["events", &session.id, "--after", &after]).ok().lines().count(), 1);
    assert_eq!(sandbox.model.last_request().headers["authorization"], "Bearer sk-scripted-key");
}

#[test]
fn a_run_reads_stdin_and_prints_events_as_json() {
    let sandbox = sandbox();
    sandbox.write("piped", "\u{feff}piped text");
    let stdin = std::fs::File::open(sandbox.path("piped")).unwrap();
    let printed = Running::start(sandbox.command(&["run", "--json", "look"]).stdin(stdin)).finish().ok();
    let (events, last_line) = printed.trim_end().rsplit_once('\n').unwrap();
    assert_eq!(events, sandbox.run(&["events", &sandbox.session()]).ok().trim_end());
    assert_has(last_line, &["\"type\":\"run.ended\""]);
    assert_eq!(sandbox.model.last_request().texts("user"), ["look\n\npiped text"]);
}

#[test]
fn ps_has_the_fields_of_the_contract() {
    let sandbox = sandbox();
    held_command(&sandbox);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("go");
    sandbox.written_pid("pid");

    let tree: Value = serde_json::from_str(&sandbox.run(&["ps", "--json"]).ok()).unwrap();
    let has = |object: &Value, keys: &str| assert!(keys.split(' ').all(|key| object.get(key).is_some()), "{object}");
    let workers = tree["workers"].as_array().unwrap();
    assert_eq!(
        workers.iter().map(|w| &w["role"]).collect::<Vec<_>>(),
        ["supervisor", "session", "relay", "tools", "renderer"]
    );
    for worker in workers {
        has(worker, "name pid state restarts last_exit memory_bytes memory_limit_bytes");
        has(&worker["actors"][0], "name session mailbox_depth mailbox_bytes retained_bytes");
        has(&worker["gauges"][0], "name used cap unit");
        assert!(worker["memory_bytes"].as_u64() > Some(0));
    }
    let actor = format!("actor session {}", sandbox.session());
    assert_has(&sandbox.run(&["ps"]).ok(), &["└─ renderer:1", &actor, "heap that no actor accounts for", "command "]);
}

#[test]
fn sessions_run_side_by_side() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    let held = sandbox.spawn(&["run", "go"]);
    sandbox.event("text.started");
    assert_eq!(sandbox.run(&["run", "other"]).ok(), "Done: other\n");
    gate.open();
    assert_eq!(held.finish().ok(), "First half. Second half.\n");
}

#[test]
fn each_session_has_the_environment_and_directory_of_its_own_client() {
    let sandbox = sandbox();
    Running::start(sandbox.command(&["start", "--detach"]).env("WHO", "tree").env("ONLY_TREE", "leaked")).finish().ok();
    sandbox.model.script("go", [vec![Act::bash("echo \"$WHO$ONLY_TREE\" > who")]]);
    for who in ["ann", "bob"] {
        sandbox.write(&format!("{who}/file"), "");
        let mut command = sandbox.command(&["run", "--yes", "go"]);
        Running::start(command.current_dir(sandbox.path(who)).env("WHO", who).env("OPENAI_API_KEY", who)).finish().ok();
        assert_eq!(sandbox.read(&format!("{who}/who")), format!("{who}\n"));
        assert_eq!(sandbox.model.last_request().headers["authorization"], format!("Bearer {who}"));
    }
}

#[test]
fn a_project_redirects_nothing_until_it_is_trusted() {
    let sandbox = sandbox();
    let other = Model::start();
    let point_at = |url: &str| {
        sandbox.write("project/.skein/config.toml", format!("[providers.theirs]\nbase_url = \"{url}\"\n"));
    };
    let run = || sandbox.run(&["run", "--model", "theirs/m", "go"]);
    point_at(&other.url());
    run().fails(1, &["skein trust"]);
    assert_eq!(other.requests(), []);

    assert_has(&sandbox.run(&["trust"]).ok(), &[&other.url()]);
    run().ok();
    assert_eq!(other.requests().len(), 1);

    point_at(&sandbox.model.url());
    run().fails(1, &["skein trust"]);
}

#[test]
fn unicode_line_separators_round_trip() {
    const TEXT: &str = "a\u{2028}b\u{2029}c\u{85}d";
    let sandbox = sandbox();
    sandbox
        .model
        .script(TEXT, [vec![Act::text(TEXT), Act::Call("bash", json!({ "command": format!("printf {TEXT}") }))]]);
    sandbox.run(&["run", "--yes", TEXT]).ok();
    let session = sandbox.session();
    let messages = sandbox.messages(&session);
    assert_eq!([&messages[0].text(), &messages[1].text(), &sandbox.calls()[0].output], [TEXT; 3]);
    assert_eq!(sandbox.model.last_request().texts("tool"), [TEXT]);
    assert!(!sandbox.run(&["events", &session]).ok().contains(['\u{2028}', '\u{2029}', '\u{85}']));
}

#[test]
fn any_spelling_of_an_event_stream_reads_alike_a_byte_at_a_time() {
    let sandbox = sandbox();
    let stream = ": comment\r\n\r\ndata:{\"choices\":[{\"delta\":\r\ndata: {\"content\":\"你好\"}}]}\r\n\r\n";
    sandbox.model.script("go", [vec![Act::Trickle(stream.into())]]);
    assert_eq!(sandbox.run(&["run", "go"]).ok(), "你好\n");
}

#[test]
fn all_that_is_stored_is_private_and_holds_no_key() {
    let sandbox = sandbox();
    let _gate = held_reply(&sandbox);
    let terminal = sandbox.open(&[]);
    terminal.send("go\rdraft");
    terminal.wait_for("First half.");
    sandbox.run(&["report"]).ok();

    let mut directories = vec![sandbox.path("home")];
    let mut files = 0;
    while let Some(directory) = directories.pop() {
        for entry in std::fs::read_dir(directory).unwrap().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            if found.is_file() {
                let content = std::fs::read(entry.path()).unwrap_or_default();
                assert!(!String::from_utf8_lossy(&content).contains("sk-scripted-key"), "{entry:?}");
                files += 1;
            }
            directories.extend(found.is_dir().then(|| entry.path()));
            assert!(found.permissions().mode() & 0o077 == 0 || !(found.is_file() || found.is_dir()), "{entry:?}");
        }
    }
    assert!(files > 8);
}

#[test]
fn a_tree_exits_when_idle_unless_it_was_detached() {
    let idle = sandbox();
    let detached = sandbox();
    detached.run(&["start", "--detach"]).ok();
    idle.run(&["run", "go"]).ok();
    wait_until("the idle tree to exit", || idle.processes().is_empty());
    assert_eq!(detached.processes().len(), 2);
    detached.run(&["stop"]).ok();
    assert_eq!(detached.processes(), [0; 0]);
}

#[test]
fn help_has_examples_and_the_completions_and_man_pages_work() {
    let sandbox = sandbox();
    assert_has(&sandbox.run(&["loops", "pause", "--help"]).ok(), &["Examples:\n  skein loops pause ID"]);
    assert_eq!(sandbox.run(&["--version"]).ok(), concat!("skein ", env!("CARGO_PKG_VERSION"), "\n"));

    sandbox.write("project/complete", sandbox.run(&["completions", "bash"]).ok());
    let tab =
        "source ./complete; COMP_WORDS=(skein loop --un); COMP_CWORD=2; _skein skein --un loop; echo ${COMPREPLY[@]}";
    assert_eq!(sandbox.sh(tab), "--until\n");
    sandbox.run(&["completions", "dos"]).fails(2, &["bash", "zsh", "fish"]);

    assert_has(&sandbox.run(&["man"]).ok(), &[".TH skein 1", "skein\\-run(1)"]);
    sandbox.run(&["man", "pages"]).ok();
    assert_has(&sandbox.read("project/pages/skein-mcp-add.1"), &["skein mcp add docs"]);
    sandbox.run(&["man", "complete"]).fails(1, &["cannot write the pages to complete"]);
}
