//! Other people's programs against ours. Install them, and name the directory:
//!
//! ```sh
//! npm install --prefix DIR opencode-ai@1.19.5 @opencode-ai/sdk@1.19.6 @agentclientprotocol/sdk@2.12.1 \
//!     @modelcontextprotocol/server-everything
//! SKEIN_CLIENTS=DIR cargo test --test skein real_clients -- --ignored
//! ```

use crate::{held_reply, results, sandbox};
use serde_json::json;
use std::path::PathBuf;
use std::process::Command;
use testkit::{Act, Gate, Gateway, Running, Sandbox, Terminal, assert_has};

fn modules() -> PathBuf {
    PathBuf::from(std::env::var_os("SKEIN_CLIENTS").expect("set SKEIN_CLIENTS")).join("node_modules")
}

/// With an earlier session. `approve` needs an approval, and `go` never ends.
fn scripted() -> (Sandbox, Gate) {
    let sandbox = sandbox();
    sandbox.write("project/a.txt", "old line\n");
    sandbox.run(&["run", "an earlier one"]).ok();
    sandbox.model.script(
        "approve",
        [vec![Act::Reason("Hm.".into()), crate::edit("a.txt", "old", "new")], vec![Act::bash("cat a.txt; touch ran")]],
    );
    let gate = held_reply(&sandbox);
    (sandbox, gate)
}

fn opencode(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.program(modules().join(".bin/opencode"));
    command.args(args).env("OPENCODE_SERVER_PASSWORD", Gateway::PASSWORD).env("PWD", sandbox.path("project"));
    command.envs(
        ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
            .map(|name| (format!("OPENCODE_DISABLE_{name}"), "1")),
    );
    command
}

/// Runs the script, and gives its stdout.
fn node(sandbox: &Sandbox, script: &str, argument: &str) -> String {
    sandbox.write("script.mjs", script);
    std::os::unix::fs::symlink(modules(), sandbox.path("node_modules")).unwrap();
    Running::start(sandbox.program("node").args(["../script.mjs", argument])).finish().ok()
}

#[test]
#[ignore = "needs other people's programs"]
fn opencode_attach_lists_prompts_streams_approves_and_aborts() {
    let (sandbox, _gate) = scripted();
    let gateway = Gateway::start(&sandbox, &[]);
    let terminal = Terminal::sized(opencode(&sandbox, &["attach", &format!("http://{}", gateway.address)]), 120, 40);
    let enter = |text: &str| {
        terminal.send(text);
        terminal.wait_for(&format!("┃  {text}"));
        terminal.enter("");
    };
    terminal.wait_for("scripted");
    enter("approve");
    for shown in ["new line", "touch ran"] {
        terminal.wait_until(shown, |screen| screen.contains("Allow once") && screen.contains(shown));
        terminal.enter("");
    }
    terminal.wait_for("Done: approve");
    assert!(sandbox.path("project/ran").exists());
    enter("go");
    terminal.wait_for("First half.");
    terminal.send("\x1b");
    terminal.wait_for("again to interrupt");
    terminal.send("\x1b");
    terminal.wait_for("interrupted");
    terminal.send("\x18l");
    terminal.wait_for("an earlier one");
}

#[test]
#[ignore = "needs other people's programs"]
fn opencode_run_continues_a_session_and_approves() {
    let (sandbox, _gate) = scripted();
    let gateway = Gateway::start(&sandbox, &[]);
    let url = format!("http://{}", gateway.address);
    assert_has(
        &Running::start(&mut opencode(&sandbox, &["run", "--attach", &url, "--auto", "-c", "approve"])).finish().ok(),
        &["Done: approve"],
    );
    assert!(sandbox.sessions().len() == 1 && sandbox.path("project/ran").exists());
}

#[test]
#[ignore = "needs other people's programs"]
fn opencode_run_prints_only_the_answer_and_is_asked_no_question() {
    let sandbox = sandbox();
    sandbox.model.script("ask", [vec![Act::Call("question", json!({ "question": "Which?" }))]]);
    let gateway = Gateway::start(&sandbox, &[]);
    let url = format!("http://{}", gateway.address);
    let said = Running::start(&mut opencode(&sandbox, &["run", "--attach", &url, "ask"])).finish().ok();
    assert_eq!(said, "Done: ask\n");
}

#[test]
#[ignore = "needs other people's programs"]
fn opencode_attach_draws_each_file_of_a_patch() {
    let sandbox = sandbox();
    sandbox.write("project/a.txt", "old line\n");
    let patch = "*** Begin Patch\n*** Add File: b.txt\n+added line\n*** Update File: a.txt\n@@\n-old line\n+new line\n*** End Patch";
    sandbox.model.script("patch", [vec![Act::Call("apply_patch", json!({ "input": patch }))]]);
    sandbox.run(&["run", "--yes", "patch"]).ok();
    let gateway = Gateway::start(&sandbox, &[]);
    let url = format!("http://{}", gateway.address);
    let terminal = Terminal::sized(opencode(&sandbox, &["attach", &url, "-s", &sandbox.session()]), 120, 40);
    terminal.wait_until("both files", |screen| screen.contains("+ added line") && screen.contains("+ new line"));
}

#[test]
#[ignore = "needs other people's programs"]
fn opencodes_sdk_lists_prompts_streams_approves_and_aborts() {
    let (sandbox, _gate) = scripted();
    let gateway = Gateway::start(&sandbox, &[]);
    let said = node(&sandbox, include_str!("clients/opencode.mjs"), &format!("http://{}", gateway.address));
    assert_eq!(said, "an earlier one\nedit\nbash\nDone: approve\nMessageAbortedError\nDone: durable\n");
}

#[test]
#[ignore = "needs other people's programs"]
fn the_acp_sdk_lists_prompts_streams_approves_cancels_and_loads() {
    let (sandbox, _gate) = scripted();
    let said = node(&sandbox, include_str!("clients/acp.mjs"), sandbox.binary.to_str().unwrap());
    assert_eq!(
        said,
        "an earlier one\nmode build, model openai/other, approval ask\ndiff\ncontent\nDone: approve\nend_turn\nFirst half. \ncancelled\nDone: an earlier one\n"
    );
}

#[test]
#[ignore = "needs other people's programs"]
fn the_reference_mcp_server_is_called() {
    let sandbox = sandbox();
    sandbox.run(&["mcp", "add", "all", modules().join(".bin/mcp-server-everything").to_str().unwrap()]).ok();
    let told = results(
        &sandbox,
        &["--yes"],
        [Act::Call("all_echo", json!({ "message": "hi" })), Act::Call("all_get-tiny-image", json!({}))],
    );
    assert_has(&told.concat(), &["Echo: hi", "[An image of 20 by 20 pixels.]"]);
    assert!(sandbox.model.last_request().has("data:image/png"));
}
