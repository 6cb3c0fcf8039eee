//! `--allow`, `--strict`, `--final`, `--file`, `--no-stdin` and the budgets.

use super::{last_line, one_dollar, priced};
use crate::{held_command, read, sandbox, task, write};
use serde_json::json;
use std::process::Stdio;
use testkit::{Act, Running, assert_has};

#[test]
fn a_rule_allows_for_one_run_and_its_subagents_and_a_denying_rule_wins() {
    let sandbox = sandbox();
    sandbox.configure("permission = { edit = 'ask', bash = { 'touch no*' = 'deny' } }");
    let calls = [Act::bash("touch yes"), Act::bash("touch no"), Act::bash("mkdir other"), task("general", "help")];
    sandbox.model.script("go", calls.map(|call| vec![call]));
    sandbox.model.script("help", [vec![write("by-subagent", "x")], vec![Act::bash("cp yes copy")]]);
    sandbox.run(&["run", "--allow", "bash touch *", "--allow", "edit", "--allow", "Bash(cp:*)", "go"]).ok();
    assert_eq!(sandbox.sh("ls; rm *"), "by-subagent\ncopy\nyes\n");
    sandbox.run(&["run", "--continue", "go"]).ok();
    assert_eq!(sandbox.sh("ls"), "");
    sandbox.run(&["run", "--agent", "plan", "--allow", "bash", "--allow", "edit", "go"]).ok();
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn a_rule_that_cannot_match_is_refused() {
    let sandbox = sandbox();
    for (rule, saying) in [("bsah ls", "bash"), ("cargo test", "--allow"), (" ", "needs a rule"), ("gone_tool", "MCP")]
    {
        sandbox.run(&["run", "--allow", rule, "go"]).fails(2, &[saying]);
    }
    assert!(sandbox.model.requests().is_empty());
}

#[test]
fn strict_exits_4_for_a_denial_even_a_subagents() {
    let sandbox = sandbox();
    sandbox.model.script("go", [vec![task("general", "help")]]);
    sandbox.model.script("help", [vec![Act::bash("touch made")]]);
    sandbox.run(&["run", "go"]).ok();
    let strict = sandbox.run(&["run", "--strict", "go"]);
    strict.fails(4, &["1 denied call", "bash touch made"]);
    assert_eq!(strict.stdout, "Done: go\n");
    // The denial of an earlier turn is not this run's.
    sandbox.run(&["run", "--strict", "--continue", "hello"]).ok();
    sandbox.run(&["run", "--strict", "--allow", "bash touch *", "go"]).ok();
}

#[test]
fn final_prints_only_the_last_reply_whole_and_nothing_after_a_failure() {
    let sandbox = sandbox();
    let cut_off = Act::Event(json!({ "choices": [{ "delta": {}, "finish_reason": "length" }] }));
    let looking = vec![Act::text("Looking."), read(".")];
    sandbox.model.then([looking.clone(), vec![Act::text("The ans"), cut_off], vec![Act::text("wer.")]]);
    let ran = sandbox.run(&["run", "--final", "go"]);
    assert_has(&ran.stderr, &["skein: read"]);
    assert_eq!(ran.ok(), "The answer.\n");

    sandbox.model.then([looking, vec![Act::Refuse(400, "refused")]]);
    let ran = sandbox.run(&["run", "--final", "go"]);
    ran.fails(1, &["refused"]);
    assert_eq!(ran.stdout, "");
}

#[test]
fn files_are_attached_from_where_the_user_is_whatever_the_prompt_mentions() {
    let sandbox = sandbox();
    sandbox.write("project/sub/my notes.txt", "inside text");
    sandbox.write("outside.txt", "outside text");
    for prompt in ["look here".to_owned(), "@nobody ".repeat(100)] {
        sandbox.run(&["run", "./sub", "--file", "sub/my notes.txt", "--file", "../outside.txt", &prompt]).ok();
        assert_has(
            sandbox.model.last_request().prompt(),
            &["Contents of `my notes.txt`", "inside text", "outside text"],
        );
    }
    sandbox.run(&["run", "--file", "gone.txt", "look"]).fails(1, &["cannot attach gone.txt", "No such file"]);
    sandbox.run(&[&["run", "look"], &["--file=sub"; 9][..]].concat()).fails(2, &["8 times"]);
    assert_eq!(sandbox.model.requests().len(), 2);
}

#[test]
fn no_stdin_does_not_wait_for_a_pipe_that_stays_open() {
    let sandbox = sandbox();
    let run = Running::start(sandbox.command(&["run", "--no-stdin", "hello"]).stdin(Stdio::piped()));
    assert_eq!(run.finish().ok(), "Done: hello\n");
}

#[test]
fn a_budget_that_a_subagent_uses_up_exits_1() {
    for (flag, amount) in [("--max-steps", "3"), ("--cost", "3")] {
        let sandbox = priced();
        sandbox.model.script("go", [vec![task("general", "help"), one_dollar()]]);
        sandbox.model.script("help", vec![vec![read("."), one_dollar()]; 8]);
        let ran = sandbox.run(&["run", "--json", flag, amount, "go"]);
        ran.fails(1, &["ran out"]);
        let line = last_line(&ran);
        assert_eq!([&line["outcome"], &line["steps"], &line["cost"]], [&json!("over_budget"), &json!(3), &json!(3.0)]);
    }
    let sandbox = sandbox();
    held_command(&sandbox);
    sandbox.model.script("delegate", [vec![task("general", "go")]]);
    sandbox.run(&["run", "--yes", "--for", "2s", "delegate"]).fails(1, &["budget of 2"]);
}
