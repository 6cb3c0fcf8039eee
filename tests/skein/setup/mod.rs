//! The instructions, agents, commands and skills that people bring from other programs.

mod agents;
mod bad_files;
mod commands;
mod instructions;
mod skills;

use testkit::Sandbox;

fn define(sandbox: &Sandbox, file: &str, head: &str, body: &str) {
    sandbox.write(file, format!("---\n{head}\n---\n{body}"));
}

/// The prompt that the model is sent for what is typed.
#[track_caller]
fn expanded(sandbox: &Sandbox, typed: &str) -> String {
    sandbox.run(&["run", typed]).ok();
    sandbox.model.last_request().prompt().into()
}

fn system(sandbox: &Sandbox) -> String {
    sandbox.model.last_request().texts("system").concat()
}

/// Each document that `skein config` lists, as `kind name`.
fn listed(sandbox: &Sandbox) -> Vec<String> {
    let listing = sandbox.json(&["config"]);
    let line =
        |entry: &serde_json::Value| format!("{} {}", entry["kind"].as_str().unwrap(), entry["name"].as_str().unwrap());
    listing["documents"].as_array().unwrap().iter().map(line).collect()
}
