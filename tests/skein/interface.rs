//! A session in a terminal.

use crate::{held_reply, sandbox};
use serde_json::json;
use testkit::{Act, Terminal, assert_has};

#[test]
fn a_reply_streams_and_esc_interrupts_it() {
    let sandbox = sandbox();
    let _gate = held_reply(&sandbox);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    assert_has(&terminal.wait_for("First half."), &["esc interrupt"]);
    terminal.send("\x1b");
    assert_has(&terminal.wait_for_end("interrupted"), &["First half."]);
    terminal.enter("next");
    terminal.wait_for_end("Done: next");
    assert_eq!(sandbox.model.last_request().texts("assistant"), ["First half. "]);
}

#[test]
fn commands_and_edits_wait_for_approval() {
    let sandbox = sandbox();
    sandbox.write("project/a.txt", "old line\n");
    let edit = Act::Call("edit", json!({ "filePath": "a.txt", "oldString": "old line", "newString": "new line" }));
    sandbox.model.script("go", [vec![edit], vec![Act::bash("rm a.txt")]]);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    assert_has(&terminal.wait_for("Make this change?"), &["- old line", "+ new line"]);
    assert_eq!(sandbox.read("project/a.txt"), "old line\n");
    crate::answer(&terminal, true);
    assert_has(&terminal.wait_for("Run this command?"), &["rm a.txt"]);
    crate::answer(&terminal, false);
    terminal.wait_for_end("Done: go");
    assert_eq!(sandbox.read("project/a.txt"), "new line\n");
}

#[test]
fn a_first_run_explains_how_to_connect_and_offers_the_demo() {
    let sandbox = sandbox();
    let mut command = sandbox.command(&[]);
    command.env_remove("SKEIN_MODEL").env_remove("OPENAI_BASE_URL").env_remove("OPENAI_API_KEY");
    let terminal = Terminal::start(command);
    assert_has(&terminal.wait_for("No model is connected"), &["OPENAI_BASE_URL", "offline demo model"]);
    terminal.enter("hello");
    terminal.wait_for("That was a real");
    assert_eq!(sandbox.calls()[0].status, "success");
    assert_eq!(sandbox.model.requests(), []);
}

#[test]
fn s4_two_terminals_share_one_session() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    let first = sandbox.open(&[]);
    first.enter("go");
    first.wait_for("First half.");
    let second = sandbox.open(&["--continue"]);
    second.wait_for("First half.");
    second.enter("from the second");
    first.wait_for("from the second");
    gate.open();
    for terminal in [&first, &second] {
        assert_has(&terminal.wait_for_end("Done: from the second"), &["First half. Second half."]);
    }
    assert_eq!(sandbox.sessions().iter().map(|session| session.messages).collect::<Vec<_>>(), [4]);
}
