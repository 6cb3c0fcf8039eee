//! Commands, their flags and arguments, and their exit statuses.

use super::{Facts, Pin, entries_of};
use crate::released::{Release, sandbox};
use testkit::{Act, Running, Sandbox};

pub(super) const HELP: Pin = Pin { file: "commands.txt", observe: observe_help };

#[test]
fn every_command_flag_and_argument_is_offered() {
    HELP.check();
}

fn observe_help() -> Facts {
    let mut facts = Facts::new();
    add_command(&mut facts, &sandbox(), &[]);
    facts
}

/// Adds what `-h` says of one command, and of those below it.
fn add_command(facts: &mut Facts, sandbox: &Sandbox, words: &[&str]) {
    let command = [&["skein"], words].concat().join(" ");
    let help = sandbox.run(&[words, &["-h"]].concat()).ok();
    let mut heading = "";
    let mut arguments = 0;
    for line in help.lines() {
        let Some(entry) = line.strip_prefix("  ").map(str::trim_start) else {
            heading = line;
            continue;
        };
        // Two spaces part an entry from its description.
        let name = entry.split("  ").next().unwrap_or_default();
        if heading == "Commands:" && name == "help" {
            facts.insert(format!("{command} help"));
        } else if heading == "Commands:" {
            add_command(facts, sandbox, &[words, &[name]].concat());
        } else if heading == "Arguments:" {
            arguments += 1;
            add_argument(facts, &format!("{command}: argument {arguments}"), name);
        } else if name.starts_with('-') {
            add_flag(facts, &command, name, entry);
        }
    }
    facts.insert(command);
}

/// `usage` is such as `[DIR]` or `<PROMPT>...`.
fn add_argument(facts: &mut Facts, argument: &str, usage: &str) {
    facts.insert(argument.into());
    if usage.starts_with('[') {
        facts.insert(format!("{argument} may be left out"));
    }
    if usage.ends_with("...") {
        facts.insert(format!("{argument} may be repeated"));
    }
}

/// `usage` is such as `-s, --session <ID>`, and `entry` is that with its description.
fn add_flag(facts: &mut Facts, command: &str, usage: &str, entry: &str) {
    let names: Vec<_> = usage.split([',', ' ']).filter(|word| word.starts_with('-')).collect();
    let flag = format!("{command} {}", names.last().unwrap());
    let takes = if usage.contains('<') { "a value" } else { "no value" };
    facts.insert(format!("{flag} takes {takes}"));
    if let [short, _long] = names[..] {
        facts.insert(format!("{flag} is also {short}"));
    }
    let default = entry.split_once("[default: ").and_then(|(_, rest)| rest.strip_suffix(']')?.parse::<u64>().ok());
    if let Some(default) = default {
        facts.insert(format!("{flag} is {default} by default"));
    }
}

/// Runs each line of a file, which is an exit status and a shell command, in order and in one sandbox.
fn check_statuses(release: Release, file: &str) {
    let sandbox = sandbox();
    sandbox.model.script("refuse", [vec![Act::Refuse(400, "refused")]]);
    sandbox.model.script("touch", [vec![Act::bash("touch touched")]]);
    sandbox.model.script("write", [vec![crate::write("written", "by the model")]]);
    let mut changed = Vec::new();
    for line in entries_of(release, file) {
        let (status, command) = line.split_once(' ').unwrap();
        let mut shell = sandbox.program("bash");
        shell.args(["-c", &format!("skein() {{ \"$SKEIN\" \"$@\"; }}; {command}")]).env("SKEIN", &sandbox.binary);
        if command.contains("$ID") {
            shell.env("ID", sandbox.session());
        }
        let ran = Running::start(&mut shell).finish();
        if ran.code != Some(status.parse().unwrap()) {
            changed.push(format!("{line}\n    gave {:?}: {}", ran.code, ran.stderr));
        }
    }
    assert!(changed.is_empty(), "these lines of {file} no longer hold:\n{}", changed.join("\n"));
}

#[test]
fn hidden_flags_and_the_values_of_flags_are_accepted() {
    for release in Release::honoured() {
        check_statuses(release, "flag-values.txt");
    }
}

#[test]
fn every_exit_status_is_the_same() {
    for release in Release::honoured() {
        check_statuses(release, "exit-statuses.txt");
    }
}
