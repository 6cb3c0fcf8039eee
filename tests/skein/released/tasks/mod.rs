//! A home with tasks and hooks, which a release wrote and was killed in, opens, and its tasks can be finished.

mod fixture;
mod record;

use super::{Release, assert_keeps, moving, sandbox};
use fixture::Manifest;
use testkit::{Act, Gate, Sandbox, assert_has};

// The name of each task, which is also its prompt.
pub(super) const MERGED: &str = "merged";
const FINISHED: &str = "finished";
const FAILED_CHECK: &str = "failed-check";
const KILLED: &str = "killed";

/// The prompt of a session that overwrites a file which git does not track. Only skein has the old text.
const OVERWRITE: &str = "overwrite the notes";

/// Each task adds a line to a file of its own name. `hold` stops the last reply of [`KILLED`] in the middle.
fn script_model(sandbox: &Sandbox, hold: &Gate) {
    let add_line = |name| vec![Act::bash(format!("echo x >> {name}"))];
    for name in [MERGED, FINISHED, FAILED_CHECK] {
        sandbox.model.script(name, [add_line(name)]);
    }
    sandbox
        .model
        .script(KILLED, [add_line(KILLED), vec![Act::text("Half "), Act::wait(hold), Act::text("and whole.")]]);
    sandbox.model.script(OVERWRITE, [vec![Act::bash("echo lost > notes")]]);
}

fn releases() -> Vec<Release> {
    Release::honoured_since(Release::V0_2_0)
}

/// The recorded home, under a tree that has migrated it if need be.
pub(super) fn opened(release: Release) -> Sandbox {
    eprintln!("Opening the tasks of {}.", release.version());
    let sandbox = sandbox();
    fixture::restore(release, &sandbox);
    let no_hold = Gate::default();
    no_hold.open();
    script_model(&sandbox, &no_hold);
    sandbox.run(&["start", "--detach"]).ok();
    sandbox
}

#[test]
fn its_journal_and_its_board_read_the_same() {
    for release in releases() {
        let sandbox = opened(release);
        let manifest = Manifest::read(release);
        let now = moving::transcripts(&sandbox).to_string().replace(&fixture::root(&sandbox), &manifest.root);
        assert_keeps(&serde_json::from_str(&now).unwrap(), &manifest.transcripts);
        assert_has(&sandbox.run(&["board"]).ok(), &[FINISHED, FAILED_CHECK, KILLED]);
        assert!(sandbox.model.requests().is_empty());
    }
}

#[test]
fn its_finished_task_is_merged() {
    for release in releases() {
        let sandbox = opened(release);
        sandbox.run(&["merge", FINISHED]).ok();
        assert_eq!(sandbox.sh(&format!("git show main:{FINISHED} main:{MERGED}")), "x\nx\n");
    }
}

#[test]
fn its_failed_check_is_handed_back_and_unmerged_work_is_not_dropped() {
    for release in releases() {
        let sandbox = opened(release);
        sandbox.run(&["drop", FAILED_CHECK]).fails(1, &["--force"]);
        sandbox.run(&["hand-back", FAILED_CHECK]).ok();
        sandbox.wait_for_events(FAILED_CHECK, "turn.ended", 2);
        assert!(sandbox.model.last_request().has("42 tests failed"));
    }
}

#[test]
fn its_task_that_was_killed_goes_on_and_runs_its_command_once() {
    for release in releases() {
        let sandbox = opened(release);
        sandbox.run(&["resume", KILLED]).ok();
        sandbox.run(&["wait", KILLED]).ok();
        sandbox.run(&["merge", KILLED]).ok();
        assert_eq!(sandbox.read(&format!("project/{KILLED}")), "x\n");
    }
}

#[test]
fn its_copy_of_an_untracked_file_is_put_back() {
    for release in releases() {
        let sandbox = opened(release);
        let session = sandbox.sessions().into_iter().find(|session| session.title == OVERWRITE).unwrap();
        sandbox.run(&["undo", "--session", &session.id]).ok();
        assert_eq!(sandbox.read("project/notes"), "precious\n");
    }
}

#[test]
fn its_trust_in_hooks_holds_until_it_is_revoked() {
    for release in releases() {
        let sandbox = opened(release);
        sandbox.run(&["run", "--yes", "hello"]).ok();
        assert_eq!(sandbox.sh("ls ~/*-hook | xargs -n 1 basename; rm ~/*-hook"), "projects-hook\nusers-hook\n");

        sandbox.run(&["trust", "--revoke"]).ok();
        sandbox.run(&["hooks", "trust", "--revoke"]).ok();
        sandbox.run(&["run", "--yes", "hello"]).ok();
        assert!(!sandbox.path("projects-hook").exists() && !sandbox.path("users-hook").exists());
    }
}
