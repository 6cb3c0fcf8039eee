//! The real binary, driven from outside. Only the model is scripted.

mod acp;
mod agents;
mod bad_input;
mod chaos;
mod commands;
mod compaction;
mod composer;
mod connecting;
mod gateway;
mod gateway_limits;
mod history;
mod import;
mod inherited;
mod interface;
mod loops;
mod mcp;
mod memory;
mod permissions;
mod queue;
mod real_clients;
mod real_model;
mod recovery;
mod released;
mod retention;
mod search;
mod services;
mod sessions;
mod store;
mod streams;
mod summaries;
mod supervision;
mod terminal;
mod tools;
mod undo;
mod upgrade;
mod window;

use host::process;
use testkit::{Act, Gate, Sandbox};

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_skein"))
}

/// Scripts the prompt `go` to say `First half.`, wait for the gate, and say `Second half.`
fn held_reply(sandbox: &Sandbox) -> Gate {
    let gate = Gate::default();
    sandbox.model.script("go", [vec![Act::text("First half. "), Act::wait(&gate), Act::text("Second half.")]]);
    gate
}

/// Scripts the prompt `go` to run a command that adds a line to `ran`, writes `pid`, and waits for the file `release`.
fn held_command(sandbox: &Sandbox) {
    let command = "echo x >> ran; echo $$ > pid; until [ -e release ]; do sleep 0.02; done; echo released";
    sandbox.model.script("go", [vec![Act::bash(command)]]);
}

#[track_caller]
fn wait_for_death(pid: u32) {
    testkit::wait_until("a process to end", || !process::is_alive(pid));
}

/// Answers the approval that is on screen.
fn answer(terminal: &testkit::Terminal, allow: bool) {
    terminal.enter(if allow { "y" } else { "n" });
}

/// Sends a prompt that has no script, and waits for its answer.
#[track_caller]
fn say(terminal: &testkit::Terminal, prompt: &str) {
    terminal.enter(prompt);
    terminal.wait_for_end(&format!("Done: {prompt}"));
}

mod key {
    pub(crate) const ESC: &str = "\x1b[27u";
    pub(crate) const UP: &str = "\x1b[A";
    pub(crate) const DOWN: &str = "\x1b[B";
    pub(crate) const ALT_UP: &str = "\x1b[1;3A";
    pub(crate) const ALT_DOWN: &str = "\x1b[1;3B";
    pub(crate) const PAGE_UP: &str = "\x1b[5~";
    pub(crate) const PAGE_DOWN: &str = "\x1b[6~";
    pub(crate) const TOP: &str = "\x1b[1;5H";
    pub(crate) const BOTTOM: &str = "\x1b[1;5F";

    pub(crate) fn ctrl(letter: char) -> String {
        char::from(letter as u8 & 0x1f).into()
    }
}

const APIS: [&str; 3] = ["chat", "responses", "anthropic"];

/// A sandbox whose model speaks this API, with more config.
fn speaking(api: &str, config: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox.configure(&format!("[providers.openai]\napi = \"{api}\"\n{config}"));
    sandbox
}

/// The start of a PNG of 2 by 3 pixels, and filler.
fn png(bytes: usize) -> Vec<u8> {
    let mut image = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x02\0\0\0\x03\x08\x02\0\0\0".to_vec();
    // Like a real one, it does not compress.
    let mut random = fastrand::Rng::with_seed(7);
    image.resize_with(bytes, || random.u8(..));
    image
}

fn read(path: &str) -> Act {
    Act::Call("read", serde_json::json!({ "filePath": path }))
}

fn write(path: &str, content: &str) -> Act {
    Act::Call("write", serde_json::json!({ "filePath": path, "content": content }))
}

fn edit(path: &str, old: &str, new: &str) -> Act {
    Act::Call("edit", serde_json::json!({ "filePath": path, "oldString": old, "newString": new }))
}

/// Runs one turn that makes these calls, one a step, and gives what the model was told of each.
#[track_caller]
fn results(sandbox: &Sandbox, flags: &[&str], calls: impl IntoIterator<Item = Act>) -> Vec<String> {
    let (prompt, steps) = (host::new_id("go"), calls.into_iter().map(|call| vec![call]).collect::<Vec<_>>());
    sandbox.model.script(&prompt, steps.clone());
    sandbox.run(&[&["run"], flags, &[&prompt]].concat()).ok();
    let request = sandbox.model.last_request();
    let all = request.texts("tool");
    all[all.len() - steps.len()..].iter().map(|text| (*text).into()).collect()
}

fn database(sandbox: &Sandbox) -> rusqlite::Connection {
    rusqlite::Connection::open(sandbox.path("home/data/journal.db")).unwrap()
}
