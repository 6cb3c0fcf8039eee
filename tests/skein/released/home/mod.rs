//! A whole home that a release wrote, and was killed in, opens: all that it holds is honoured, and its work goes on.

pub(super) mod fixture;
mod record;
mod scenario;

use super::{Release, assert_keeps, moving, sandbox};
use crate::{allow, results, write};
use fixture::Manifest;
use scenario::{Holds, loop_state, session, status};
use testkit::{Act, Running, Sandbox, assert_has, wait_until};

/// The recorded home, under a tree that has migrated it if need be.
fn opened(release: Release) -> Sandbox {
    eprintln!("Opening the home of {}.", release.version());
    let sandbox = sandbox();
    fixture::restore(release, &sandbox);
    scenario::script_model(&sandbox, Holds::none());
    sandbox.run(&["start", "--detach"]).ok();
    sandbox
}

/// Waits for the loop to end, and gives the transcript, which has its account.
#[track_caller]
fn transcript_of_ended_loop(sandbox: &Sandbox, session: &str) -> String {
    wait_until("the loop to end", || loop_state(sandbox, session) == "ended");
    sandbox.run(&["export", session]).ok()
}

#[test]
fn its_journal_reads_the_same_and_nothing_resumes_unasked() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        sandbox.run(&["doctor"]).ok();
        let manifest = Manifest::read(release);
        let now =
            moving::transcripts(&sandbox).to_string().replace(&fixture::project_path(&sandbox), &manifest.project);
        assert_keeps(&serde_json::from_str(&now).unwrap(), &manifest.transcripts);
        assert_eq!(loop_state(&sandbox, &session(&sandbox, scenario::PAUSED_YES)), "paused");
        assert_eq!(loop_state(&sandbox, &session(&sandbox, scenario::MID_ROUND)), "interrupted");
        assert!(sandbox.model.requests().is_empty());
    }
}

#[test]
fn its_checkpoint_undoes_an_edit_and_a_command() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        let id = session(&sandbox, scenario::CHANGED);
        assert_has(&sandbox.run(&["diff", "--session", &id]).ok(), &["-old", "+new", "+second"]);
        sandbox.run(&["undo", "--session", &id]).ok();
        assert_eq!(sandbox.read("project/edited.txt"), "old\n");
        assert_eq!(sandbox.read("project/appended.txt"), "first\n");
        assert_eq!(sandbox.read("project/deleted.txt"), "precious\n");
        assert!(!sandbox.path("project/made.txt").exists());
    }
}

#[test]
fn the_turn_that_it_undid_is_redone() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        assert!(!sandbox.path("project/undone.txt").exists());
        sandbox.run(&["redo", "--session", &session(&sandbox, scenario::UNDONE)]).ok();
        assert_eq!(sandbox.read("project/undone.txt"), "back again\n");
    }
}

#[test]
fn the_turn_that_it_was_killed_in_is_undone_once_the_user_confirms() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        let id = session(&sandbox, scenario::MID_ROUND);
        let turns_before = sandbox.events_of_kind(&id, "turn.ended").len();
        sandbox.run(&["loops", "stop", &id]).ok();
        // The loop ends at once, and its round a moment later.
        sandbox.wait_for_events(&id, "turn.ended", turns_before + 1);
        sandbox.run(&["undo", "--session", &id]).fails(1, &["kept as it is: ", "mid-round"]);
        assert_eq!(sandbox.read("project/mid-round"), "x\n");

        sandbox.run(&["redo", "--session", &id]).ok();
        sandbox.run(&["undo", "--force", "--session", &id]).ok();
        assert!(!sandbox.path("project/mid-round").exists());
        assert_eq!(sandbox.read("project/edited.txt"), "new\n", "what was changed before that turn was undone");
        sandbox.run(&["redo", "--session", &id]).ok();
        assert_eq!(sandbox.read("project/mid-round"), "x\n");
    }
}

#[test]
fn its_drafts_come_back() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        sandbox.open(&["--session", &session(&sandbox, scenario::ALWAYS)]).wait_for(scenario::SESSION_DRAFT);
        sandbox.open(&[]).wait_for(scenario::NEW_DRAFT);
    }
}

#[test]
fn its_saved_approval_allows_what_it_did_and_no_more() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        results(&sandbox, &[], [Act::bash("mkdir -p saved"), Act::bash("touch other")]);
        assert!(sandbox.path("project/saved").exists());
        assert!(!sandbox.path("project/other").exists());

        sandbox.run(&["permissions", "--revoke", "all"]).ok();
        sandbox.sh("rmdir saved");
        results(&sandbox, &[], [Act::bash("mkdir -p saved")]);
        assert!(!sandbox.path("project/saved").exists());
    }
}

#[test]
fn its_trust_holds_until_it_is_revoked() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        results(&sandbox, &[], [Act::bash("touch trusted")]);
        assert!(sandbox.path("project/trusted").exists());
        results(&sandbox, &["--yes"], [write("a.note", "written\n")]);
        assert_eq!(sandbox.read("project/a.note"), "written\nchecked\n");

        sandbox.run(&["trust", "--revoke"]).ok();
        sandbox.sh("rm trusted");
        results(&sandbox, &[], [Act::bash("touch trusted")]);
        assert!(!sandbox.path("project/trusted").exists());
    }
}

#[test]
fn its_stored_key_is_sent() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        Running::start(sandbox.command(&["run", "hello"]).env_remove("OPENAI_API_KEY")).finish().ok();
        assert_eq!(sandbox.model.last_request().headers["authorization"], format!("Bearer {}", scenario::KEY));
    }
}

#[test]
fn its_paused_loop_with_yes_resumes_unasked_and_finishes() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        let id = session(&sandbox, scenario::PAUSED_YES);
        sandbox.run(&["loops", "resume", &id]).ok();
        assert_has(&transcript_of_ended_loop(&sandbox, &id), &["its check passed", "Rounds: 2"]);
        assert_eq!(sandbox.read("project/paused-yes"), "x\nx\n");
    }
}

#[test]
fn its_paused_loop_that_asks_still_asks_when_a_freer_client_resumes_it() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        let id = session(&sandbox, scenario::PAUSED_ASKING);
        let terminal = sandbox.open(&["--yes", "--session", &id]);
        terminal.wait_for("Half and whole.");
        terminal.enter("/loop resume");
        wait_until("the approval", || status(&sandbox, &id) == "waiting");
        assert!(!sandbox.path("project/paused-asking").exists());

        terminal.wait_for("always");
        allow(&terminal);
        assert_has(&transcript_of_ended_loop(&sandbox, &id), &["budget of 2 rounds"]);
        assert_eq!(sandbox.read("project/paused-asking"), "x\n");
    }
}

/// The round's command had run before the kill. The check passes once a second round has run it, and no sooner.
#[track_caller]
fn assert_the_killed_loop_finishes(sandbox: &Sandbox, session: &str) {
    assert_has(&transcript_of_ended_loop(sandbox, session), &["its check passed", "Rounds: 2"]);
    assert_eq!(sandbox.read("project/mid-round"), "x\nx\n");
}

#[test]
fn its_loop_that_was_killed_in_a_round_goes_on_when_it_is_resumed() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        let id = session(&sandbox, scenario::MID_ROUND);
        sandbox.run(&["loops", "resume", &id]).ok();
        assert_the_killed_loop_finishes(&sandbox, &id);
    }
}

#[test]
fn its_loop_that_was_killed_in_a_round_goes_on_when_it_is_opened() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        let id = session(&sandbox, scenario::MID_ROUND);
        let _terminal = sandbox.open(&["--session", &id]);
        assert_the_killed_loop_finishes(&sandbox, &id);
    }
}

#[test]
fn its_turn_that_waited_for_an_approval_asks_again_and_runs_the_call_once() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        let id = session(&sandbox, scenario::WAITING);
        let terminal = testkit::Terminal::start(sandbox.command(&["start", "--session", &id]));
        assert_has(&terminal.wait_for("always"), &["echo x >> approved"]);
        assert!(!sandbox.path("project/approved").exists());
        allow(&terminal);
        terminal.wait_for_end(&format!("Done: {}", scenario::WAITING));
        assert_eq!(sandbox.read("project/approved"), "x\n");
    }
}

#[test]
fn its_turn_whose_subagent_was_running_joins_that_subagent_and_starts_no_other() {
    for release in Release::honoured() {
        let sandbox = opened(release);
        let sessions_before = sandbox.sessions().len();
        let id = session(&sandbox, scenario::PARENT);
        let terminal = sandbox.open(&["--yes", "--session", &id]);
        terminal.wait_for_end(&format!("Done: {}", scenario::PARENT));
        assert_eq!(sandbox.model.last_request().texts("tool"), [format!("Done: {}", scenario::SUBAGENT)]);
        assert_eq!(sandbox.read("project/subagent"), "before\nafter\n");
        assert_eq!(sandbox.sessions().len(), sessions_before);
    }
}
