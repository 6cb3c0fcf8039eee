//! The question that the first `skein start` asks.

use crate::sandbox;
use serde_json::json;
use testkit::{Act, ClaudeLog, CodexLog, Opencode, Sandbox, Terminal, assert_has};

const QUESTION: &str = "Bring all of this in? [y/N]";

fn with_three_histories() -> Sandbox {
    let sandbox = sandbox();
    ClaudeLog::new(&sandbox, "first").turn("one", "1");
    CodexLog::new(&sandbox, "second", json!({})).turn("two", "2");
    let mut source = Opencode::new(&sandbox);
    source.session("ses_third", "three");
    source.turn("three", "3");
    sandbox.write(".local/share/opencode/auth.json", r#"{ "groq": { "type": "api", "key": "sk-theirs-0123456789" } }"#);
    sandbox
}

/// Gives the user a hook in Claude Code's settings that makes a file for each prompt.
fn write_hook(sandbox: &Sandbox) {
    let hook = json!({ "type": "command", "command": "touch hooked" });
    sandbox
        .write(".claude/settings.json", json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [hook] }] } }).to_string());
}

/// Starts skein, and gives the terminal once it shows the question.
fn asked(sandbox: &Sandbox) -> Terminal {
    let terminal = Terminal::start(sandbox.command(&["start"]));
    terminal.wait_for(QUESTION);
    terminal
}

#[track_caller]
fn assert_is_not_asked(sandbox: &Sandbox) {
    assert!(!sandbox.open(&[]).written().contains(QUESTION));
}

fn has_key(sandbox: &Sandbox) -> bool {
    !sandbox.sh("grep -rl sk-theirs ../home || true").is_empty()
}

#[test]
fn one_yes_brings_everything() {
    let sandbox = with_three_histories();
    write_hook(&sandbox);
    let terminal = asked(&sandbox);
    assert_has(
        &terminal.screen(),
        &["Claude Code's history", "Codex's history", "opencode's history", "keys for groq"],
    );
    assert!(sandbox.sessions().is_empty() && !has_key(&sandbox));
    terminal.enter("y");
    terminal.wait_until("the footer", Terminal::has_footer);
    terminal.wait_for("Imported 1 session from Codex.");
    assert_eq!(terminal.written().matches("[y/N]").count(), 1);
    assert_eq!(sandbox.sessions().len(), 3);
    assert!(has_key(&sandbox));
    assert_is_not_asked(&sandbox);
}

#[test]
fn a_no_brings_nothing_and_is_not_asked_again() {
    let sandbox = with_three_histories();
    // Ctrl+C is no answer.
    let mut terminal = asked(&sandbox);
    terminal.send("\x03");
    terminal.wait_for_exit();
    let terminal = asked(&sandbox);
    terminal.enter("");
    terminal.wait_until("the footer", Terminal::has_footer);
    assert!(sandbox.sessions().is_empty() && !has_key(&sandbox));
    assert_is_not_asked(&sandbox);
}

#[test]
fn a_script_is_never_asked_and_leaves_the_question_for_the_user() {
    let sandbox = with_three_histories();
    sandbox.run(&["start", "--detach"]).ok();
    let mut in_ci = sandbox.command(&["start"]);
    in_ci.env("CI", "true");
    Terminal::start(in_ci).wait_until("the footer", Terminal::has_footer);
    assert!(sandbox.sessions().is_empty());
    asked(&sandbox);

    let sandbox = with_three_histories();
    let mut run = Terminal::start(sandbox.command(&["run", "hello"]));
    assert!(run.wait_for_exit().success() && !run.written().contains(QUESTION));
}

#[test]
fn a_later_launch_does_not_look_again() {
    let sandbox = sandbox();
    assert_is_not_asked(&sandbox);
    ClaudeLog::new(&sandbox, "first").turn("one", "1");
    assert_is_not_asked(&sandbox);
}

#[test]
fn claude_codes_files_are_not_offered_once_the_config_forbids_them() {
    let sandbox = with_three_histories();
    write_hook(&sandbox);
    sandbox.configure("claude.config = false");
    assert!(!asked(&sandbox).screen().contains(".claude"));
}

#[test]
fn a_history_that_fails_costs_neither_the_others_nor_the_launch() {
    let sandbox = with_three_histories();
    let database = rusqlite::Connection::open(sandbox.path(Opencode::PATH)).unwrap();
    database.execute("CREATE TABLE session_v3 (id)", []).unwrap();
    let terminal = asked(&sandbox);
    terminal.enter("yes");
    terminal.wait_until("the footer", Terminal::has_footer);
    terminal.wait_for("opencode: nothing was imported");
    assert_eq!(sandbox.sessions().len(), 2);
}

#[test]
fn hooks_are_in_the_same_question_and_run_only_after_a_yes() {
    for (answer, runs) in [("y", true), ("n", false)] {
        let sandbox = sandbox();
        write_hook(&sandbox);
        let terminal = asked(&sandbox);
        assert_has(&terminal.screen(), &["settings.json", "touch hooked"]);
        terminal.enter(answer);
        terminal.wait_until("the footer", Terminal::has_footer);
        sandbox.model.script("go", [vec![Act::text("It is done.")]]);
        terminal.enter("go");
        terminal.wait_for("It is done.");
        assert_eq!(sandbox.path("project/hooked").exists(), runs);
    }
}
