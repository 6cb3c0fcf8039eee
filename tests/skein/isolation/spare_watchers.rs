//! The watcher that is started while a call is being synced.

use crate::released::sandbox;
use crate::{results, wait_for_death};
use host::process::{self, Signal};
use testkit::{Act, Running, Sandbox, wait_for, wait_until};

/// Starts a turn whose one command notes its watcher, and freezes `session` just before it sends that. Gives the spare too.
fn held_before_the_command(sandbox: &Sandbox) -> (Running, u32) {
    sandbox.arm("session.before_dispatch", "freeze");
    sandbox.model.script("go", [vec![Act::bash("echo $PPID >> watchers")]]);
    let run = sandbox.spawn(&["run", "--yes", "go"]);
    let is_watcher = |pid: &u32| sandbox.sh(&format!("ps -ww -o args= -p {pid} || true")).contains("__role watcher");
    let spare = wait_for("a spare watcher", || sandbox.processes().into_iter().find(is_watcher));
    (run, spare)
}

fn frozen_process(sandbox: &Sandbox) -> u32 {
    let is_frozen = |pid: &u32| process::activity(*pid).is_some_and(|now| now.state == process::RunState::Stopped);
    wait_for("a frozen process", || sandbox.processes().into_iter().find(is_frozen))
}

#[test]
fn a_command_runs_under_the_spare() {
    let sandbox = sandbox();
    let (run, spare) = held_before_the_command(&sandbox);
    process::signal(frozen_process(&sandbox), Signal::SIGCONT);
    run.finish().ok();
    assert_eq!(sandbox.read("project/watchers"), format!("{spare}\n"));
    wait_until("the watcher to be reaped", || process::activity(spare).is_none());
}

#[test]
fn a_command_runs_once_though_the_spare_or_the_session_server_is_killed_first() {
    for kills_spare in [true, false] {
        let sandbox = sandbox();
        let (run, spare) = held_before_the_command(&sandbox);
        let session = frozen_process(&sandbox);
        process::signal(if kills_spare { spare } else { session }, Signal::SIGKILL);
        wait_for_death(spare);
        if kills_spare {
            process::signal(session, Signal::SIGCONT);
        }
        run.finish().ok();
        assert_eq!(sandbox.calls()[0].status, "success");
        assert_eq!(sandbox.read("project/watchers").lines().count(), 1);
    }
}

#[test]
fn a_command_of_any_length_gets_the_same_environment_and_descriptors() {
    let sandbox = sandbox();
    // The longer is too long for a spare.
    let commands = [10, 100_000].map(|bytes| Act::bash(format!("env | sort; ls /dev/fd # {}", "x".repeat(bytes))));
    let printed = results(&sandbox, &["--yes"], commands);
    assert!(printed[0].contains("TERM=dumb"), "{}", printed[0]);
    assert_eq!(printed[0], printed[1]);
}
