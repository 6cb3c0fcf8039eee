//! The worktrees of one repository are one project.

use crate::released::sandbox;
use serde_json::json;
use testkit::{Act, Gate, Sandbox, assert_has};

const UNTRUSTED: &str = "until you run `skein trust`";

/// A repository with a linked worktree, whose path it gives. Git tracks nothing under `.skein`.
fn with_worktree() -> (Sandbox, String) {
    let sandbox = sandbox();
    sandbox.write("project/.gitignore", ".skein\nopencode.json\n");
    sandbox.write("project/secret.txt", "the hidden words");
    sandbox.commit();
    sandbox.sh("git worktree add -q ../linked");
    let linked = sandbox.path("linked").to_str().unwrap().to_owned();
    (sandbox, linked)
}

fn run_in(sandbox: &Sandbox, directory: &str, args: &[&str]) -> testkit::Ran {
    testkit::Running::start(sandbox.command(args).current_dir(sandbox.path(directory))).finish()
}

fn is_trusted(sandbox: &Sandbox, directory: &str) -> bool {
    !run_in(sandbox, directory, &["run", "hello"]).stderr.contains(UNTRUSTED)
}

#[test]
fn trust_holds_in_every_worktree_and_a_changed_config_needs_its_own() {
    let (sandbox, linked) = with_worktree();
    sandbox.write("project/.skein/config.toml", "permission.bash = 'allow'");
    assert!(!is_trusted(&sandbox, "linked"));
    sandbox.run(&["trust"]).ok();
    assert!(is_trusted(&sandbox, "linked"));

    sandbox.write("linked/.skein/config.toml", "permission.edit = 'allow'");
    assert!(!is_trusted(&sandbox, "linked"));
    sandbox.run(&["trust", &linked]).ok();
    assert!(is_trusted(&sandbox, "linked") && is_trusted(&sandbox, "project"));

    sandbox.run(&["trust", "--revoke"]).ok();
    assert!(!is_trusted(&sandbox, "linked") && !is_trusted(&sandbox, "project"));
}

#[test]
fn a_folder_that_only_claims_to_be_a_worktree_gets_nothing_of_the_project() {
    let (sandbox, _) = with_worktree();
    sandbox.write("project/.skein/config.toml", "permission.bash = 'allow'");
    sandbox.run(&["trust"]).ok();
    sandbox.sh("mkdir ../claimant; cp -r ../linked/.git .skein ../claimant; cp -r .skein ../linked");
    assert!(is_trusted(&sandbox, "linked"));
    assert!(!is_trusted(&sandbox, "claimant"));
}

#[test]
fn rules_and_agents_that_git_does_not_track_hold_in_a_worktree() {
    let (sandbox, _) = with_worktree();
    sandbox.write("project/.skein/config.toml", "permission.read.'secret.txt' = 'deny'");
    sandbox.write("project/opencode.json", r#"{"permission": {"bash": "deny"}}"#);
    sandbox.write("project/.skein/agents/poet.md", "---\nmode: primary\n---\nSpeak in verse.");
    let main_copy = sandbox.path("project/secret.txt");
    let reads = [crate::read("secret.txt"), crate::read(main_copy.to_str().unwrap()), Act::bash("touch ran")];
    sandbox.model.script("go", [reads.into()]);
    run_in(&sandbox, "linked", &["run", "--yes", "--agent", "poet", "go"]).ok();
    let request = sandbox.model.last_request();
    assert!(request.has("Speak in verse.") && !request.has("the hidden words"));
    assert!(!sandbox.path("linked/ran").exists());
}

#[test]
fn an_approval_saved_in_one_worktree_holds_in_another_and_so_does_one_of_the_last_release() {
    let (sandbox, linked) = with_worktree();
    let released = format!("home/data/approvals/{:016x}", host::stable_hash(linked.as_bytes()));
    sandbox.write(&released, format!("{linked:?}\nbash mkdir *\n"));
    sandbox.model.script("go", [vec![Act::bash("mkdir made")], vec![Act::bash("touch made/file")]]);
    let terminal = sandbox.open(&[&linked]);
    terminal.enter("go");
    terminal.wait_for("y or n");
    assert!(sandbox.path("linked/made").exists());
    terminal.enter("a");
    terminal.wait_for_end("Done: go");

    sandbox.run(&["run", "go"]).ok();
    assert!(sandbox.path("project/made/file").exists());
    sandbox.run(&["permissions", "--revoke", "all"]).ok();
    assert!(!run_in(&sandbox, "linked", &["permissions"]).ok().contains("mkdir"));
}

#[test]
fn search_and_recall_reach_the_other_worktrees_and_no_other_project() {
    let (sandbox, _) = with_worktree();
    sandbox.sh("mkdir ../other");
    run_in(&sandbox, "linked", &["run", "wombats dig"]).ok();
    run_in(&sandbox, "other", &["run", "wombats sleep"]).ok();
    sandbox.model.script("go", [vec![Act::Call("recall", json!({ "query": "wombats" }))]]);
    sandbox.run(&["run", "go"]).ok();
    let recalled = sandbox.model.last_request().texts("tool").concat();
    for found in [sandbox.run(&["search", "--here", "wombats"]).ok(), recalled] {
        assert!(found.contains("wombats dig") && !found.contains("wombats sleep"), "{found}");
    }
}

#[test]
fn continue_prefers_this_directory_and_leaves_alone_what_is_at_work_elsewhere() {
    let (sandbox, _) = with_worktree();
    run_in(&sandbox, "linked", &["run", "first"]).ok();
    let gate = Gate::default();
    sandbox.model.script("busy", [vec![Act::wait(&gate)]]);
    let _busy = testkit::Running::start(sandbox.command(&["run", "busy"]).current_dir(sandbox.path("linked")));
    gate.wait_for_arrivals(1);

    assert_has(&sandbox.run(&["run", "-c", "second"]).stderr, &["another worktree"]);
    let request = sandbox.model.last_request();
    assert_eq!([request.texts("user")[0], request.prompt()], ["first", "second"]);

    sandbox.run(&["run", "own"]).ok();
    run_in(&sandbox, "linked", &["run", "newer"]).ok();
    sandbox.run(&["run", "-c", "more"]).ok();
    assert_eq!(sandbox.model.last_request().texts("user"), ["own", "more"]);
}

#[test]
fn a_task_whose_worktree_is_gone_is_continued_from_its_own_project_and_from_no_other() {
    let repository = super::repository::Repository::new();
    repository.task("x", "true");
    repository.run(&["drop", "x", "--force"]).ok();
    repository.wait_until_clear();
    repository.sh("mkdir ../other");
    assert_has(&run_in(&repository, "other", &["run", "-c", "stranger"]).stderr, &["no session to continue"]);
    assert_has(&repository.run(&["run", "-c", "more"]).stderr, &["another worktree"]);
}
