//! The user's own programs, under the same supervision.

use crate::{sandbox, wait_for_death};
use host::process::{self, Signal};
use testkit::{Sandbox, assert_has, wait_until};

fn with_service(script: &str, more: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox.configure(&format!(
        "[services.model]\ncommand = ['bash', '-c', '''{script}''']\ndirectory = 'project'\n{more}"
    ));
    sandbox
}

#[test]
fn a_service_is_awaited_logged_restarted_and_ended_with_the_tree() {
    let sandbox =
        with_service("echo loading; echo $$ > pid; exec sleep 999", "ready_command = ['test', '-e', 'loaded']");
    let mut start = sandbox.spawn(&["start", "--detach"]);
    let first = sandbox.written_pid("pid");
    sandbox.worker_when("service:model", |service| service.state == "starting");
    assert!(!start.has_ended());
    sandbox.write("project/loaded", "");
    start.finish().ok();
    assert_has(&sandbox.run(&["logs", "model"]).ok(), &["loading"]);

    process::signal(first, Signal::SIGKILL);
    let service = sandbox.worker_when("service", |service| service.restarts == 1 && service.state == "running");
    assert_has(&service.last_exit.unwrap(), &["SIGKILL"]);
    sandbox.run(&["restart", "model"]).ok();
    let last = sandbox.pid("service");
    assert_ne!(Some(last), service.pid);
    sandbox.signal("supervisor", Signal::SIGKILL);
    wait_for_death(last);
}

#[test]
fn a_service_that_cannot_start_is_reported_and_costs_nothing_else() {
    let sandbox = with_service("echo no such model >&2; exit 2", "ready_command = ['false']");
    sandbox.run(&["start", "--detach"]).fails(1, &["service:model", "status 2", "no such model"]);
    assert_eq!(sandbox.run(&["run", "go"]).ok(), "Done: go\n");
}

#[test]
fn a_service_is_measured_with_its_descendants() {
    let hog = "(x=$(head -c 100000000 /dev/zero | tr '\\0' x); sleep 999; echo ${#x}) & wait";
    let sandbox = with_service(hog, "memory_limit = '50MB'");
    sandbox.run(&["start", "--detach"]).ok();
    let service = sandbox.worker_when("service", |service| service.last_exit.is_some());
    assert_has(&service.last_exit.unwrap(), &["services.model.memory_limit"]);
}

#[test]
fn the_log_of_a_service_is_capped() {
    let sandbox = with_service("seq 2000000; echo the end; exec sleep 999", "");
    sandbox.run(&["start", "--detach"]).ok();
    wait_until("all its output", || sandbox.read("home/logs/service:model.log").ends_with("the end\n"));
    let logs = std::fs::read_dir(sandbox.path("home/logs")).unwrap().flatten();
    assert!(logs.map(|log| log.metadata().unwrap().len()).sum::<u64>() < (2 << 20) + 4096);
}

#[test]
fn a_service_that_has_printed_nothing_is_told_from_a_misspelt_name() {
    let sandbox = with_service("exec sleep 999", "");
    sandbox.run(&["start", "--detach"]).ok();
    sandbox.run(&["logs", "model"]).fails(0, &["nothing has been logged yet"]);
    sandbox.run(&["logs", "modle"]).fails(1, &["there is no log named", "service:model"]);
}
