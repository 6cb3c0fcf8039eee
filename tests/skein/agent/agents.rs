//! Agents, commands, skills, subagents, and what a project tells the model.

use crate::{allow, deny, read, results, sandbox, say, task, write};
use host::process::Signal;
use serde_json::json;
use testkit::{Act, Gate, assert_has};

#[test]
fn the_plan_agent_changes_nothing_even_with_yes_or_through_a_subagent() {
    let sandbox = sandbox();
    sandbox.write("project/a", "one\n");
    sandbox.model.script("sneak", [vec![write("a", "two")]]);
    let calls = [Act::bash("cat a | wc -c"), write("a", "two"), Act::bash("echo two > a"), task("general", "sneak")];
    let told = results(&sandbox, &["--yes", "--agent", "plan"], calls);
    assert_eq!(told[0].trim(), "4");
    for result in &told[1..3] {
        assert_has(result, &["may only read"]);
    }
    assert_eq!(sandbox.read("project/a"), "one\n");
    sandbox.run(&["run", "--agent", "nobody", "hi"]).fails(1, &["there are build, plan"]);
}

#[test]
fn agents_commands_and_skills_come_from_markdown_and_a_broken_file_is_named() {
    let sandbox = sandbox();
    sandbox.write("project/.skein/agents/review.md", "\u{feff}---\r\ndescription: Use when: reviewing\r\npermission:\r\n  bash: deny\r\n  edit: allow\r\n---\r\nBe picky.\r\n");
    sandbox.write("home/commands/greet.md", "Greet $1, and then $ARGUMENTS.");
    sandbox.write("project/.claude/skills/deploy/SKILL.md", "---\ndescription: Ships it\n---\nRun make ship.");
    sandbox.write("project/.skein/agents/broken.md", "---\ndescription: [unclosed\nmode: {\n---\nx");
    let ran = sandbox.run(&["run", "/greet Ann $1"]);
    assert_has(&ran.stderr, &["broken.md is skipped", "not YAML"]);
    assert_eq!(ran.ok(), "Done: Greet Ann, and then Ann $1.\n");
    assert!(sandbox.model.last_request().has("deploy: Ships it") && !sandbox.model.last_request().has("make ship"));

    let told = results(
        &sandbox,
        &["--agent", "review"],
        [Act::Call("skill", json!({ "name": "deploy" })), Act::bash("ls"), write("a", "")],
    );
    assert_has(&told.concat(), &["Run make ship.", "Denied by the rule", "nobody to approve"]);
    assert_has(sandbox.model.last_request().texts("system")[0], &["Be picky."]);

    let terminal = sandbox.open(&[]);
    terminal.send("\x1b[Z");
    terminal.wait_for("· plan ·");
    terminal.enter("/greet Bo");
    terminal.wait_for_end("Done: Greet Bo");
    assert_has(sandbox.model.last_request().texts("system")[0], &["You are planning"]);
}

#[test]
fn a_subagent_has_its_own_actor_and_its_approval_survives_a_crash_and_a_reattach() {
    let sandbox = sandbox();
    let gate = Gate::default();
    sandbox.model.script("go", [vec![task("general", "look")]]);
    let steps = [
        vec![Act::wait(&gate), Act::bash("echo one >> ran")],
        vec![Act::bash("echo two >> ran")],
        vec![Act::text("I found it.")],
    ];
    sandbox.model.script("look", steps);
    let mut terminal = sandbox.open(&[]);
    terminal.enter("go");
    sandbox.worker_when("session", |worker| worker.actors.iter().filter(|actor| actor.session.is_some()).count() == 2);
    gate.open();
    terminal.wait_for("y or n");
    terminal.send("\x04");
    terminal.wait_for_exit();
    sandbox.signal("session", Signal::SIGKILL);

    let terminal = sandbox.open(&["--continue"]);
    for command in ["echo one", "echo two"] {
        terminal.wait_until(command, |screen| screen.contains("y or n") && screen.contains(command));
        allow(&terminal);
    }
    terminal.wait_for_end("Done: go");
    assert_eq!(
        (sandbox.model.last_request().texts("tool"), &*sandbox.read("project/ran")),
        (vec!["I found it."], "one\ntwo\n")
    );
    let sessions = sandbox.sessions();
    assert_eq!(sessions[1].parent.as_ref(), Some(&sessions[0].id));
}

#[test]
fn two_sessions_ask_at_once_and_each_gets_its_own_answer() {
    let sandbox = sandbox();
    let terminals = ["a", "b"].map(|name| {
        sandbox.model.script(name, [vec![Act::bash(format!("touch {name}"))]]);
        let terminal = sandbox.open(&[]);
        terminal.enter(name);
        terminal.wait_for("y or n");
        terminal
    });
    for (terminal, answer) in terminals.iter().zip([deny, allow]) {
        answer(terminal);
        terminal.wait_for_end("Done:");
    }
    assert_eq!(sandbox.sh("ls"), "b\n");
}

#[test]
fn an_interrupt_ends_a_subagent_and_its_command_and_undo_covers_its_changes() {
    let sandbox = sandbox();
    sandbox.model.script("go", [vec![task("nobody", "look"), task("general", "look")]]);
    sandbox.model.script("look", [vec![write("made", "x"), Act::bash("echo $$ > pid; sleep 999")]]);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("go");
    let pid = sandbox.written_pid("pid");
    terminal.send(crate::key::ESC);
    assert_has(&terminal.wait_for_end("subagent was interrupted"), &["There is no subagent"]);
    crate::wait_for_death(pid);
    sandbox.run(&["undo"]).ok();
    assert!(!sandbox.path("project/made").exists());
}

#[test]
fn a_move_and_a_change_to_the_instructions_are_events() {
    let sandbox = sandbox();
    sandbox.write("project/AGENTS.md", "Use tabs.");
    sandbox.write("other/CLAUDE.md", "Use spaces.");
    sandbox.model.script("where", [vec![read(".")]]);
    let terminal = sandbox.open(&[]);
    say(&terminal, "one");
    say(&terminal, "two");
    terminal.enter("/move nowhere");
    terminal.wait_for("nowhere is not a directory");
    terminal.enter("/move ../other");
    terminal.wait_for(" other ─");
    say(&terminal, "where");
    let request = sandbox.model.last_request();
    assert!(request.has("Use spaces.") && !request.has("Use tabs.") && request.texts("tool") == ["CLAUDE.md\n"]);
    let events = sandbox.events(&sandbox.session());
    let kinds =
        events.iter().filter_map(|event| event.kind.strip_prefix("session.")).filter(|kind| *kind != "model_switched");
    assert_eq!(
        kinds.collect::<Vec<_>>(),
        ["created", "configured", "situated", "context_updated", "moved", "configured", "context_updated"]
    );
}

#[test]
fn an_agents_model_lasts_only_as_long_as_the_agent() {
    let sandbox = sandbox();
    sandbox.write("home/agents/plan.md", "---\nmodel: openai/planner\n---\nPlan.");
    let terminal = sandbox.open(&[]);
    for (prompt, model) in [("one", "planner"), ("two", "scripted")] {
        terminal.send("\x1b[Z");
        terminal.wait_for(model);
        crate::say(&terminal, prompt);
        assert_eq!(sandbox.model.last_request().body["model"], model);
    }
}

#[test]
fn files_past_the_limit_are_named_and_other_files_do_not_count() {
    let sandbox = sandbox();
    sandbox.sh(
        "mkdir -p .skein/commands; cd .skein/commands; for n in $(seq 1000 3000); do echo n$n > $n.md; : > $n.txt; done",
    );
    let ran = sandbox.run(&["run", "/1001"]);
    assert_has(&ran.stderr, &["only 2000 commands", "1000.md are skipped"]);
    assert_eq!(ran.ok(), "Done: n1001\n");
}

#[test]
fn a_subagents_answer_says_when_it_was_cut() {
    let sandbox = sandbox();
    sandbox.model.script("look", [vec![Act::text("many words ".repeat(4000))]]);
    assert_has(&results(&sandbox, &[], [task("explore", "look")])[0], &["many words", "Cut at 32 KB", "skein export"]);
}
