//! Saved commands: their arguments, their shell commands, and the terms that they run on.

use super::{define, expanded};
use crate::{allow, sandbox, write};
use host::process::Signal;
use testkit::{Act, assert_has};

#[test]
fn arguments_are_split_as_in_the_tool_that_the_command_was_written_for() {
    let sandbox = sandbox();
    for (file, body, name, wanted) in [
        ("project/.opencode/commands/git/o.md", "$1|$2", "/git/o", "a b|c d"),
        ("project/.claude/commands/git/v1.2.md", "$0|$1", "/git:v1.2", "a b|c"),
        (".codex/prompts/x.md", "$1|$3", "/prompts:x", "a b|d"),
        ("home/commands/s.md", "$1|$ARGUMENTS", "/s", "a b|\"a b\" c d"),
    ] {
        sandbox.write(file, body);
        assert_eq!(expanded(&sandbox, &format!("{name} \"a b\" c d")), wanted);
    }
}

#[test]
fn a_commands_shell_is_judged_as_the_models_is() {
    let sandbox = sandbox();
    let body = "Say: !`echo $1`\nMake: !`touch made`";
    define(&sandbox, "project/.claude/commands/it.md", "allowed-tools: Bash(touch:*)", body);
    assert_has(&expanded(&sandbox, "/it 'a; touch sneaked'"), &["`:\na; touch sneaked", "nobody to approve"]);
    assert_eq!(sandbox.sh("ls"), "");
    assert_has(&sandbox.run(&["config"]).ok(), &["not honoured: `allowed-tools`"]);

    sandbox.sh("mkdir -p ~/.claude && mv .claude/commands ~/.claude");
    sandbox.configure("permission.bash.'touch *' = 'deny'");
    assert_has(&expanded(&sandbox, "/it a"), &["Denied by the rule"]);
    sandbox.configure("");
    sandbox.run(&["run", "--agent", "plan", "/it a"]).ok();
    assert_eq!(sandbox.sh("ls"), "");
    expanded(&sandbox, "/it a");
    assert_eq!(sandbox.sh("ls; rm made"), "made\n");

    sandbox.model.script("go", [vec![Act::bash("touch later")]]);
    sandbox.run(&["run", "--continue", "go"]).ok();
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn arguments_stay_text_wherever_they_stand_in_a_script() {
    let sandbox = sandbox();
    let words = "a; touch one $(touch two)\nEOF\ntouch three\n";
    for script in [
        "# What's there?\necho $ARGUMENTS",
        "# For $ARGUMENTS\necho \"$ARGUMENTS\"",
        "cat <<EOF\n$ARGUMENTS\nEOF",
        "cat <<'EOF'\n$ARGUMENTS\nEOF",
        "cat <<EOF\n$(echo $ARGUMENTS)\nEOF",
        "cat <<EOF\nIt's\nEOF\necho $ARGUMENTS",
        "echo $((1<<2)) a#b\necho $ARGUMENTS",
    ] {
        sandbox.write("project/.claude/commands/it.md", format!("```!\n{script}\n```"));
        sandbox.run(&["run", "--yes", &format!("/it {words}")]).ok();
        assert_eq!(sandbox.sh("ls"), "", "{script}");
        let request = sandbox.model.last_request();
        let (_, output) = request.prompt().rsplit_once("`:\n").unwrap();
        assert_has(output, &["a; touch one $(touch two)"]);
    }
}

#[test]
fn an_empty_argument_keeps_its_place_in_a_shell_command() {
    let sandbox = sandbox();
    sandbox.write("project/.claude/commands/it.md", "!`printf '<%s>' $0 $1`");
    sandbox.run(&["run", "--yes", "/it '' b"]).ok();
    assert_has(sandbox.model.last_request().prompt(), &["<><b>"]);
}

#[test]
fn a_placeholder_that_is_not_filled_is_named() {
    let sandbox = sandbox();
    sandbox.write("project/.claude/commands/it.md", "Log to ${CLAUDE_SESSION_ID}.log");
    assert_has(&sandbox.run(&["config"]).ok(), &["not honoured: ${CLAUDE_SESSION_ID}"]);
}

#[test]
fn a_commands_shell_stays_in_the_sandbox() {
    let sandbox = sandbox();
    sandbox.write("project/.claude/commands/it.md", "!`python3 -c 'open(\"../outside\", \"w\")' || touch ../outside`");
    sandbox.run(&["run", "--auto", "/it"]).ok();
    assert!(!sandbox.path("outside").exists());
    sandbox.run(&["run", "--yes", "/it"]).ok();
    assert!(sandbox.path("outside").exists());
}

#[test]
fn a_commands_shell_waits_for_approval_across_a_crash_and_runs_once() {
    let sandbox = sandbox();
    define(
        &sandbox,
        "project/.claude/commands/it.md",
        "argument-hint: [who]\ndescription: Counts",
        "go !`echo x >> ran`",
    );
    let terminal = sandbox.open(&[]);
    terminal.send("/it");
    terminal.wait_for("[who] Counts");
    terminal.enter(" now");
    terminal.wait_for("y or n");
    sandbox.signal("session", Signal::SIGKILL);
    terminal.wait_for("session restarted");
    allow(&terminal);
    terminal.wait_for_end("Done: go");
    assert_eq!(sandbox.read("project/ran"), "x\n");
}

#[test]
fn an_answer_that_a_dying_session_server_never_read_is_sent_again() {
    let sandbox = sandbox();
    sandbox.write("project/.claude/commands/it.md", "go !`echo x >> ran`");
    let terminal = sandbox.open(&[]);
    terminal.enter("/it now");
    terminal.wait_for("y or n");
    let session = sandbox.pid("session");
    host::process::signal(session, Signal::SIGSTOP);
    allow(&terminal);
    // Keys are taken in order, so the answer has been sent once these show.
    terminal.send("typed later");
    terminal.wait_for("typed later");
    host::process::signal(session, Signal::SIGKILL);
    terminal.wait_for("Done: go");
    assert_eq!(sandbox.read("project/ran"), "x\n");
}

#[test]
fn a_commands_model_holds_for_its_prompt_alone() {
    let sandbox = sandbox();
    define(&sandbox, "project/.opencode/commands/it.md", "model: openai/other", "go");
    for (typed, model) in [("/it", "other"), ("hi", "scripted")] {
        sandbox.run(&["run", "--continue", typed]).ok();
        assert_eq!(sandbox.model.last_request().body["model"], model);
    }
}

#[test]
fn a_subtask_goes_to_a_subagent_and_the_session_gets_only_its_answer() {
    for head in ["subtask: true\nagent: plan", "agent: explore"] {
        let sandbox = sandbox();
        define(
            &sandbox,
            "project/.opencode/commands/it.md",
            &format!("{head}\nmodel: openai/other"),
            "LONG BRIEF !`echo fact`",
        );
        sandbox.model.respond(|request| {
            let reply = if request.step() == 0 { write("made", "") } else { Act::text("FINDINGS") };
            request.has("LONG BRIEF").then(|| vec![reply])
        });
        sandbox.run(&["run", "--yes", "/it"]).ok();
        let requests = sandbox.model.requests();
        let (subagents, parents) = (&requests[0], sandbox.model.last_request());
        assert_has(subagents.prompt(), &["LONG BRIEF", "`:\nfact"]);
        assert!(parents.has("FINDINGS") && !parents.has("LONG BRIEF"));
        assert_eq!([&subagents.body["model"], &parents.body["model"]], ["other", "scripted"]);
        assert_eq!((sandbox.sessions().len(), &*sandbox.sh("ls")), (2, ""));
    }
}

#[test]
fn a_command_is_read_when_it_is_used_and_not_through_a_link_that_has_replaced_it() {
    let sandbox = sandbox();
    sandbox.write("project/.claude/commands/it.md", "old");
    sandbox.write("secret", "SECRET");
    let terminal = sandbox.open(&[]);
    sandbox.write("project/.claude/commands/it.md", "new");
    terminal.enter("/it");
    terminal.wait_for_end("Done: new");
    sandbox.sh("ln -sf ~/secret .claude/commands/it.md");
    terminal.enter("/it");
    terminal.wait_for("/it cannot be read");
}
