//! `/review` and `/init`, and the manual's recipe for CI.

use crate::{edit, read, sandbox, write};
use testkit::{Act, Running, Sandbox, assert_has};

/// A branch that has left `main`, with one change that is committed and one that is not. `main` has gone on since.
fn branched() -> Sandbox {
    let sandbox = sandbox();
    sandbox.sh("git init -q -b main; echo one > a; echo one > b; echo one > c");
    sandbox.commit();
    sandbox.sh("git branch work; echo later > c");
    sandbox.commit();
    sandbox.sh("git checkout -q work; echo committed > a");
    sandbox.commit();
    sandbox.sh("echo unsaved > b");
    sandbox
}

#[test]
fn a_review_gets_the_diff_that_was_asked_for() {
    let sandbox = branched();
    for (typed, has_branch, saying) in [
        ("/review", false, "made in this conversation"),
        ("/review the error handling", false, "\n\nthe error handling"),
        ("/review for security", false, "\n\nfor security"),
        ("/review uncommitted", false, "whoever made them"),
        ("/review main", true, "left main"),
        ("/review against main only SQL", true, "\n\nonly SQL"),
    ] {
        sandbox.run(&["run", "--strict", typed]).ok();
        let request = sandbox.model.last_request();
        assert_has(request.prompt(), &["+unsaved", saying]);
        assert_eq!(request.has("+committed"), has_branch, "{typed}");
        assert!(!request.has("-later"), "{typed}");
    }
}

#[test]
fn a_review_that_git_cannot_serve_is_refused_with_the_cause_and_the_cure() {
    let sandbox = sandbox();
    sandbox.run(&["run", "/review"]).fails(1, &["no git repository", "name the files"]);
    sandbox.sh("git init -q -b main");
    sandbox.run(&["run", "/review uncommitted"]).fails(1, &["no commit", "Make a first commit"]);
    sandbox.commit();
    for command in ["run", "spawn", "loop"] {
        let saying = ["no branch or commit security", "`/review for security`"];
        sandbox.run(&[command, "/review security"]).fails(1, &saying);
    }
    sandbox.sh("git checkout -q --orphan apart; echo new > a");
    sandbox.commit();
    sandbox.run(&["run", "/review main"]).fails(1, &["no history in common with main", "--unshallow"]);

    let terminal = sandbox.open(&[]);
    terminal.enter("/review against mian only SQL");
    assert_has(&terminal.wait_for("no branch or commit mian"), &["› /review against mian only SQL\n"]);
    assert_eq!(sandbox.model.requests(), []);
    assert!(sandbox.sessions().is_empty());
}

#[test]
fn a_review_whose_diff_fails_or_is_denied_never_reaches_the_model() {
    let sandbox = branched();
    sandbox.sh("cp .git/index ../index; echo damaged > .git/index");
    sandbox.run(&["run", "--yes", "/review main"]).fails(1, &["Nothing was reviewed"]);
    sandbox.sh("cp ../index .git/index");
    sandbox.configure("permission.bash = 'deny'");
    sandbox.run(&["run", "/review"]).fails(1, &["Nothing was reviewed"]);
    assert_eq!(sandbox.model.requests(), []);
    assert_eq!(sandbox.run(&["run", "--continue", "hello"]).ok(), "Done: hello\n");
}

#[test]
fn a_review_changes_nothing_and_the_next_prompt_may() {
    let sandbox = branched();
    sandbox.model.then([vec![write("made", "x")], vec![Act::bash("touch made")], vec![Act::text("A bug.")]]);
    assert_eq!(sandbox.run(&["run", "--yes", "/review"]).ok(), "A bug.\n");
    assert!(!sandbox.path("project/made").exists());
    sandbox.model.then([vec![write("made", "x")]]);
    sandbox.run(&["run", "--yes", "--continue", "mend it"]).ok();
    assert!(sandbox.path("project/made").exists());
}

#[test]
fn init_and_review_work_in_the_interface() {
    let sandbox = branched();
    sandbox.write("project/AGENTS.md", "Build with make.\n");
    sandbox.model.then([
        vec![read("AGENTS.md")],
        vec![edit("AGENTS.md", "make", "just")],
        vec![Act::text("Improved.")],
    ]);
    let terminal = sandbox.open(&["--approval", "edits"]);
    terminal.enter("/init");
    terminal.wait_for_end("Improved.");
    assert_has(sandbox.model.requests()[0].prompt(), &["Write AGENTS.md", "If AGENTS.md exists"]);
    assert_eq!(sandbox.read("project/AGENTS.md"), "Build with just.\n");

    sandbox.model.then([vec![Act::text("One finding.")]]);
    terminal.enter("/review");
    terminal.wait_for_end("One finding.");
    assert_has(sandbox.model.last_request().prompt(), &["Review the changes", "+unsaved"]);
}

#[test]
fn a_users_command_or_skill_of_the_same_name_wins() {
    let sandbox = sandbox();
    sandbox.model.then([vec![write("AGENTS.md", "New.")]]);
    sandbox.run(&["run", "--strict", "--allow", "edit", "/init"]).ok();
    assert_eq!(sandbox.read("project/AGENTS.md"), "New.");

    sandbox.write("home/commands/review.md", "My review of $1");
    sandbox.write("home/skills/init/SKILL.md", "---\ndescription: Mine\n---\nMy init");
    assert_eq!(sandbox.run(&["run", "/review main"]).ok(), "Done: My review of main\n");
    assert_has(&sandbox.run(&["run", "/init"]).ok(), &["Done: My init"]);
}

#[test]
fn the_manuals_recipe_for_ci_passes_or_fails_by_the_verdict() {
    let manual = include_str!("../../../docs/scripts.md");
    let (_, recipe) = manual.split_once("```sh\n#!/bin/sh\n").unwrap();
    let (recipe, _) = recipe.split_once("```").unwrap();
    let sandbox = branched();
    // The recipe has a home of its own, and so no config. skein knows this model's price.
    let path = format!("{}:{}", sandbox.binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    for (verdict, code) in [("pass", 0), ("fail", 1)] {
        let answer = format!("{{\"verdict\":\"{verdict}\",\"findings\":[]}}");
        sandbox.model.then([vec![Act::text(&answer)]]);
        let mut job = sandbox.program("sh");
        job.args(["-c", recipe]).env("PATH", &path).env("TMPDIR", sandbox.path(""));
        let ran = Running::start(job.env("MODEL", "openai/gpt-4o").env("BASE", "main")).finish();
        assert_eq!((ran.code, ran.stdout.trim_end()), (Some(code), &*answer), "{}", ran.stderr);
        assert!(sandbox.model.last_request().has("+committed"));
    }

    sandbox.model.then([vec![Act::text("{\"verdict\":\"pass\",\"findings\":[]}")]]);
    let mut job = sandbox.program("sh");
    job.args(["-c", recipe]).env("PATH", &path).env("TMPDIR", sandbox.path(""));
    let ran = Running::start(job.env("MODEL", "openai/gpt-4o").env("BASE", "origin/main")).finish();
    assert_eq!(ran.code, Some(1), "{}", ran.stderr);
    assert_has(&ran.stderr, &["no branch or commit origin/main"]);
}
