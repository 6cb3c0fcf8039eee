//! Undo, redo and the session's diff.

use super::repository;
use crate::{allow, edit, results, sandbox, write};
use testkit::{Act, Running, Sandbox, assert_has, wait_until};

fn contents(sandbox: &Sandbox) -> String {
    sandbox.sh("grep -r '' --exclude-dir=.git . | sort")
}

#[test]
fn a_failing_test_is_found_fixed_with_approvals_run_undone_and_redone() {
    let sandbox = sandbox();
    sandbox.write("project/add.sh", "add() { echo $(($1 - $2)); }\n");
    sandbox.write("project/test.sh", ". ./add.sh; [ $(add 2 3) = 5 ] && echo passed || { echo FAILED; exit 1; }\n");
    sandbox.commit();
    let grep = Act::Call("grep", serde_json::json!({ "pattern": "add\\(\\)" }));
    let steps = [
        Act::bash("sh test.sh"),
        grep,
        edit("add.sh", "$1 - $2", "$1 + $2"),
        Act::bash("sh ./test.sh"),
        Act::text("It passes now."),
    ];
    sandbox.model.script("fix it", steps.map(|step| vec![step]));
    let terminal = sandbox.open(&[]);
    terminal.enter("fix it");
    for (question, about) in [
        ("Run this command?", "· sh test.sh"),
        ("Make this change?", "$1 + $2"),
        ("Run this command?", "· sh ./test.sh"),
    ] {
        terminal.wait_until(about, |screen| screen.contains(question) && screen.contains(about));
        allow(&terminal);
    }
    terminal.wait_for_end("It passes now.");
    terminal.click("▸ 4 calls");
    assert_has(&terminal.wait_for("▾ 4 calls"), &["FAILED", "passed"]);
    terminal.send(crate::key::BOTTOM);
    let is_fixed = || sandbox.read("project/add.sh").contains('+');

    terminal.enter("/undo");
    assert_has(&terminal.wait_for("To restore: add.sh"), &["$1 + $2", "$1 - $2"]);
    terminal.enter("n");
    terminal.wait_until("it to close", |screen| !screen.contains("To restore"));
    terminal.enter("/undo");
    terminal.wait_for("To restore: add.sh");
    assert!(is_fixed());
    terminal.enter("y");
    assert!(!terminal.wait_for("Restored: add.sh").contains("It passes now."));
    assert!(!is_fixed());

    terminal.wait_for("› fix it");
    terminal.enter("/redo");
    terminal.wait_for("To restore: add.sh");
    terminal.enter("");
    terminal.wait_for("It passes now.");
    assert_eq!(sandbox.sh("sh test.sh"), "passed\n");
    terminal.enter("/diff");
    assert_has(&terminal.wait_for("What this session has changed"), &["add.sh", "$1 + $2"]);
}

#[test]
fn what_commands_changed_is_undone_turn_by_turn_and_a_prompt_makes_that_final() {
    let sandbox = repository();
    sandbox.sh("echo mine >> b; echo untracked > u");
    let mut states = vec![contents(&sandbox)];
    for (flags, command) in [
        (&["--yes"][..], "echo 1 >> a; echo 1 >> b; rm c u; mkdir d; echo 1 > d/new"),
        (&["--yes", "-c"], "echo 2 >> a; chmod +x b"),
    ] {
        results(&sandbox, flags, [Act::bash(command)]);
        states.push(contents(&sandbox));
    }
    assert_has(&sandbox.run(&["diff"]).ok(), &["File a\n", "+1\n+2\n", "File d/new", "-untracked"]);
    for (command, state) in [("undo", 1), ("undo", 0), ("redo", 2), ("undo", 1)] {
        sandbox.run(&[command]).ok();
        assert_eq!(contents(&sandbox), states[state], "after {command}");
    }
    sandbox.sh("test ! -x b");

    sandbox.run(&["run", "-c", "next"]).ok();
    assert!(sandbox.model.last_request().has("echo 1") && !sandbox.model.last_request().has("echo 2"));
    sandbox.run(&["redo"]).fails(1, &["nothing to redo"]);
    let events = sandbox.events(&sandbox.session());
    let reverts: Vec<_> = events.iter().filter_map(|event| event.kind.strip_prefix("revert.")).collect();
    assert_eq!(reverts, ["staged", "staged", "cleared", "staged", "committed"]);
}

#[test]
fn the_users_later_changes_index_and_refs_are_kept() {
    let sandbox = repository();
    results(&sandbox, &["--yes"], ["a", "b", "c"].map(|name| write(name, "model\n")));
    sandbox.sh("echo user > a; git commit -qm mine b; git add a");
    let git = || sandbox.sh("cksum .git/index; git for-each-ref; git stash list; git count-objects");
    let before = git();
    let edited = contents(&sandbox);
    sandbox.run(&["undo"]).fails(1, &["kept as it is: a, b", "Restored: c", "--force"]);
    assert_eq!(contents(&sandbox), "./a:user\n./b:model\n./c:c\n");
    sandbox.run(&["redo"]).ok();
    sandbox.run(&["undo", "--force"]).ok();
    assert_eq!(contents(&sandbox), "./a:a\n./b:b\n./c:c\n");
    sandbox.run(&["redo"]).ok();
    assert_eq!((git(), contents(&sandbox)), (before, edited));
}

#[test]
fn undo_says_what_it_could_not_restore_and_deletes_nothing_for_it() {
    let sandbox = sandbox();
    sandbox.write("project/a", "a\n");
    sandbox.sh("mkdir downloads; cd downloads; seq 5001 | xargs touch");
    results(&sandbox, &["--yes"], [write("a", "model\n"), Act::bash("echo x > by-shell")]);
    sandbox.run(&["undo"]).fails(1, &["Restored: a", "not a git repository"]);
    assert_eq!(contents(&sandbox), "./a:a\n./by-shell:x\n");

    for (lost, saying) in [("snapshots/*.pack", "Not restored: a"), ("checkpoints/*", "no checkpoint")] {
        results(&sandbox, &["--yes"], [write("a", lost)]);
        sandbox.sh(&format!("rm ../home/data/{lost}"));
        sandbox.run(&["undo"]).fails(1, &[saying]);
        assert_eq!(sandbox.read("project/a"), lost);
    }
}

#[test]
fn a_checkpoint_copies_neither_huge_data_nor_a_home_directory() {
    let sandbox = repository();
    std::fs::File::create(sandbox.path("project/data.bin")).unwrap().set_len(50 << 30).unwrap();
    results(&sandbox, &["--yes"], [Act::bash("echo 1 >> a; echo 1 >> data.bin")]);
    sandbox.run(&["undo"]).fails(1, &["Restored: a", "Not restored: data.bin"]);
    assert!(sandbox.path("project/data.bin").exists());

    // A repository of dotfiles is not the project's.
    sandbox.write("private", "a secret of the user's");
    sandbox.sh("rm -rf .git; git init -q ..");
    sandbox.run(&["stop"]).ok();
    sandbox.write("home/data/snapshots/left-by-a-kill.new", "");
    sandbox.run(&["start", "--detach"]).ok();
    results(&sandbox, &["--yes"], [Act::bash("echo 2 >> a")]);
    assert_has(&sandbox.run(&["undo"]).stderr, &["Restored: a"]);

    sandbox.model.script("at home", [vec![Act::bash("touch made")]]);
    let at_home = |args| Running::start(sandbox.command(args).current_dir(sandbox.path(""))).finish();
    at_home(&["run", "--yes", "at home"]).ok();
    at_home(&["undo"]).fails(1, &["your home directory"]);
    assert_eq!(sandbox.sh("grep -rl 'a secret of' ../home/data || true"), "");
    assert_eq!(sandbox.sh("find ../home/data/snapshots -type f -size +8k"), "");
    wait_until("what a kill left to go", || !sandbox.path("home/data/snapshots/left-by-a-kill.new").exists());
}

#[test]
fn what_a_redo_could_not_bring_back_can_still_be_forced() {
    let sandbox = repository();
    results(&sandbox, &["--yes"], [write("a", "model\n")]);
    sandbox.sh("echo first > a");
    sandbox.run(&["undo", "--force"]).ok();
    sandbox.sh("echo second > a");
    sandbox.run(&["redo"]).fails(1, &["kept as it is: a"]);
    sandbox.run(&["undo"]).fails(1, &["kept as it is: a"]);
    sandbox.run(&["redo", "--force"]).ok();
    assert_eq!(sandbox.read("project/a"), "first\n");
}

#[test]
fn a_new_empty_file_is_undone() {
    let sandbox = repository();
    results(&sandbox, &["--yes"], [write("__init__.py", "")]);
    sandbox.run(&["undo"]).ok();
    assert!(!sandbox.path("project/__init__.py").exists());
}
