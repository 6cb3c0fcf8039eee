//! The real binary, driven from outside. Only the model is scripted.

mod bad_input;
mod chaos;
mod commands;
mod interface;
mod memory;
mod recovery;
mod services;
mod store;
mod supervision;
mod terminal;
mod tools;
mod upgrade;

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
    terminal.send(if allow { "y" } else { "n" });
}
