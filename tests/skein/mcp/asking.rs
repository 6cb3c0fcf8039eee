//! What a server says in the middle of a call: its questions, and its progress.

use super::{call, serving};
use crate::{results, task};
use host::process::Signal;
use serde_json::json;
use testkit::{Act, Sandbox, assert_has, wait_until};

fn wait_for_question(sandbox: &Sandbox, words: &str) {
    let is_asked = || sandbox.json(&["board"])[0]["waiting_for"].as_str().is_some_and(|it| it.contains(words));
    wait_until(words, is_asked);
}

#[test]
fn a_form_is_filled_in_on_the_screen_and_a_wrong_answer_is_asked_again() {
    for habits in ["", "modern"] {
        let sandbox = serving(habits, "");
        sandbox.model.script("go", [vec![call("full_form")]]);
        let terminal = sandbox.open(&["--yes"]);
        terminal.enter("go");
        for (question, answer) in [("age (a whole number)", "old"), ("does not fit", "41"), ("2. blue", "2")] {
            terminal.wait_until(question, |screen| screen.contains(question) && screen.contains("Type your answer"));
            terminal.enter(answer);
        }
        terminal.wait_for("Done");
        let accepted = r#"{"action": "accept", "content": {"age": 41, "colour": "blue"}}"#;
        assert_eq!(sandbox.model.last_request().texts("tool")[0].trim(), accepted);
    }
}

#[test]
fn a_tasks_form_is_answered_from_a_shell_across_a_restart_or_declined() {
    let sandbox = serving("", "");
    sandbox.model.script("go", [vec![call("full_form")], vec![call("full_form")]]);
    sandbox.run(&["spawn", "--no-worktree", "--yes", "--name", "t", "go"]).ok();
    wait_for_question(&sandbox, "The MCP server full asks: Who is it for?");
    sandbox.signal("session", Signal::SIGKILL);
    wait_until("the answer to be taken", || sandbox.run(&["send", "t", "7"]).stderr.contains("answered"));
    wait_for_question(&sandbox, "question 2");
    sandbox.run(&["approve", "t"]).ok();
    wait_for_question(&sandbox, "asks: Who");
    sandbox.run(&["deny", "t"]).ok();
    sandbox.run(&["wait", "t"]).ok();
    let request = sandbox.model.last_request();
    assert_has(request.texts("tool")[0], &[r#"{"age": 7, "colour": "red"}"#]);
    assert_eq!(request.texts("tool")[1], "{\"action\": \"decline\"}\n");
}

#[test]
fn a_form_is_declined_where_nobody_is_there_and_the_model_is_told() {
    let sandbox = serving("", "");
    let wanted = ["decline", "Who is it for?", "Nobody answered"];
    assert_has(&results(&sandbox, &["--yes"], [call("full_form")])[0], &wanted);

    sandbox.model.script("fill it", [vec![call("full_form")]]);
    sandbox.model.script("go", [vec![task("general", "fill it")]]);
    sandbox.run(&["spawn", "--no-worktree", "--yes", "--name", "t", "go"]).ok();
    sandbox.run(&["wait", "t"]).ok();
    let requests = sandbox.model.requests();
    assert_has(requests.iter().rfind(|request| request.prompt() == "fill it").unwrap().texts("tool")[0], &wanted);
}

#[test]
fn progress_is_shown_on_the_call_and_holds_off_the_timeout() {
    let sandbox = serving("", "timeout = \"4s\"");
    sandbox.model.script("go", [vec![Act::Call("full_slow", json!({ "seconds": 5 }))]]);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("go");
    terminal.wait_for("1 of 4: kneading");
    sandbox.write("server/release", "");
    terminal.wait_for("Done");
    assert_eq!(sandbox.model.last_request().texts("tool"), ["called slow\n"]);
}
