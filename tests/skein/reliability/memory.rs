//! Memory stays flat, and what does not is stopped and explained.

use crate::{held_reply, sandbox};
use host::process::{self, Signal};
use serde_json::json;
use testkit::{Act, Gate, Sandbox, assert_has, wait_for, wait_until};

const MB: u64 = 1 << 20;

/// Holds 300 MB until it is ended.
const HOG: &str = "x=$(head -c 300000000 /dev/zero | tr '\\0' x); sleep 999; echo ${#x}";

fn reports(sandbox: &Sandbox) -> Vec<String> {
    let entries = std::fs::read_dir(sandbox.path("home/reports")).into_iter().flatten().flatten();
    entries.filter_map(|entry| std::fs::read_to_string(entry.path()).ok()).collect()
}

#[test]
fn a_client_that_stops_reading_costs_nothing_and_catches_up() {
    let sandbox = sandbox();
    sandbox.configure("workers.renderer.wedge_timeout = \"1h\"");
    let fifty_megabytes = Act::Repeat(800, vec![Act::Reason("sixteen bytes, \n".repeat(4096))]);
    let gate = Gate::default();
    sandbox.model.script(
        "go",
        [
            vec![Act::text("Begun.\n"), Act::wait(&gate), fifty_megabytes.clone(), Act::bash("true")],
            vec![fifty_megabytes, Act::text("The end.")],
        ],
    );
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("go");
    terminal.wait_for("Begun.");
    let pids = ["session", "relay"].map(|name| sandbox.pid(name));
    let resident = || pids.iter().map(|pid| process::resident_bytes(*pid).unwrap()).sum::<u64>();
    let renderer = sandbox.signal("renderer", Signal::SIGSTOP);
    let before = resident();
    let mut peak = 0;
    gate.open();
    // Not by its events, which would print all that text at each look.
    let stages: [&dyn Fn() -> bool; 2] =
        [&|| sandbox.model.requests().len() == 2, &|| sandbox.sessions()[0].status == "idle"];
    for has_ended in stages {
        wait_until("a step to end", || {
            peak = peak.max(resident());
            has_ended()
        });
    }
    assert!(peak < before + 20 * MB, "from {before} to {peak}");
    process::signal(renderer, Signal::SIGCONT);
    terminal.wait_for_end("The end.");
    assert_eq!(sandbox.worker("renderer").restarts, 0);
}

#[test]
fn bytes_written_follow_the_content_and_not_its_updates() {
    let sandbox = sandbox();
    let update = Act::text("+ a line of a diff\n".repeat(5500));
    sandbox.model.script("go", [vec![Act::Repeat(100, vec![update]), Act::text("The end.")]]);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for_end("The end.");
    // Once each to the spool, the log, the database and the renderer. A copy for each update would be 500 MB.
    #[cfg(target_os = "linux")]
    {
        let written = testkit::bytes_written(sandbox.pid("session")).unwrap();
        assert!(written < 50 * MB, "{written}");
    }
    assert!(sandbox.path("home/data/journal.db").metadata().unwrap().len() < 12 * MB);
    assert!(sandbox.events(&sandbox.session()).len() < 12);
}

#[test]
fn neither_tokens_nor_a_suspended_reader_grow_a_log() {
    let sandbox = sandbox();
    sandbox.model.script("go", [vec![Act::Repeat(2000, vec![Act::text("token ".repeat(700))])]]);
    sandbox.run(&["start", "--detach"]).ok();
    sandbox.run(&["run", "go"]).ok();
    let logged = sandbox.run(&["logs"]).ok();

    let mut export = sandbox.command(&["export", &sandbox.session()]);
    let mut export = export.stdout(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(export.stdout.as_mut().unwrap(), &mut [0; 100_000]).unwrap();
    process::signal(export.id(), Signal::SIGTSTP);
    for _ in 0..2 {
        sandbox.run(&["run", "go"]).ok();
    }
    assert!(sandbox.path("home/data/journal.db-wal").metadata().unwrap().len() < 6 * MB);
    assert_eq!(sandbox.run(&["logs"]).ok(), logged);
    export.kill().and_then(|()| export.wait()).unwrap();
}

#[test]
fn memory_falls_back_after_a_burst() {
    let sandbox = sandbox();
    sandbox.configure("providers.openai.models.scripted.context = 8000000");
    let edit = |name| Act::Call("edit", json!({ "filePath": name, "oldString": "needle", "newString": "pin" }));
    sandbox.write("project/small", "needle");
    sandbox.write("project/large", "hay\n".repeat(3 << 20) + "needle");
    sandbox.model.script("warm", [vec![edit("small"), Act::bash("sleep 999 &")]]);
    sandbox.model.script("burst", [vec![Act::Repeat(200, vec![Act::text("word\n".repeat(13_000))]), edit("large")]]);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("warm");
    terminal.wait_for_end("Done: warm");
    let pids = ["session", "relay", "renderer", "tools"].map(|name| sandbox.pid(name));
    let resident = || pids.map(|pid| process::resident_bytes(pid).unwrap());
    let before = resident();

    terminal.enter("burst");
    terminal.wait_for_end("Done: burst");
    assert!(sandbox.model.last_request().texts("assistant").concat().len() as u64 > 12 * MB);
    let fell_back = |now: &[u64; 4]| now.iter().zip(before).all(|(now, before)| *now < before + 5 * MB);
    assert_eq!(testkit::poll(|| if fell_back(&resident()) { Ok(()) } else { Err((before, resident())) }), Ok(()));
}

#[test]
fn a_command_past_its_limit_or_the_budget_becomes_an_error_that_names_the_setting() {
    for setting in ["commands.memory_limit", "memory.budget"] {
        let sandbox = sandbox();
        sandbox.configure(&format!("{setting} = \"200MB\""));
        sandbox.model.script("go", [vec![Act::bash(HOG)], vec![Act::bash("echo next")]]);
        sandbox.run(&["run", "--yes", "go"]).ok();
        let calls = sandbox.calls();
        assert_has(&calls[0].output, &["Ended for memory", setting]);
        assert_eq!(calls[1].output, "next\n");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_kernel_would_kill_a_command_before_any_worker() {
    assert_eq!(crate::results(&sandbox(), &["--yes"], [Act::bash("cat /proc/self/oom_score_adj")]), ["500\n"]);
}

#[test]
fn when_the_machine_is_short_the_command_ends_and_none_starts_until_it_recovers() {
    let sandbox = sandbox();
    let recovered = Gate::default();
    let steps = [vec![Act::bash("echo $$ > pid; sleep 999")], vec![Act::bash("echo refused")]];
    sandbox.model.script("go", steps.into_iter().chain([vec![Act::wait(&recovered), Act::bash("echo again")]]));
    let run = sandbox.spawn(&["run", "--yes", "go"]);
    sandbox.written_pid("pid");
    let reserve = |size: &str| {
        sandbox.configure(&format!("memory.reserve = \"{size}\""));
        sandbox.run(&["start", "--detach"]).ok();
    };
    reserve("999TB");
    wait_until("two results", || sandbox.model.requests().len() == 3);
    reserve("1KB");
    // Its answer comes after it has taken the new limits.
    sandbox.worker("tools");
    recovered.open();
    run.finish().ok();
    let calls = sandbox.calls();
    assert_has(&calls[0].output, &["Ended for memory", "the machine is short"]);
    assert_has(&calls[1].output, &["Nothing was run", "memory.reserve"]);
    assert_eq!(calls[2].output, "again\n");
}

#[test]
fn idle_sessions_and_workers_leave_memory_and_come_back() {
    let sandbox = sandbox();
    sandbox.run(&["start", "--detach"]).ok();
    sandbox.model.script("go", [vec![Act::bash("true")]]);
    for _ in 0..24 {
        sandbox.run(&["run", "--yes", "go"]).ok();
    }
    sandbox.worker_when("session", |server| server.actors.iter().all(|actor| actor.session.is_none()));
    wait_until("tools to exit", || sandbox.processes().len() == 2);

    sandbox.run(&["run", "--yes", "--continue", "go"]).ok();
    assert_eq!(sandbox.calls().iter().map(|call| &call.status).collect::<Vec<_>>(), ["success"; 2]);
}

#[test]
fn a_leak_that_no_gauge_counts_is_traced_to_its_actor_and_then_ended() {
    let sandbox = sandbox();
    sandbox.configure("[workers.session]\nsoft_memory_limit = \"80MB\"\nmemory_limit = \"160MB\"");
    let gate = held_reply(&sandbox);
    sandbox.arm("session.delta", "leak 90");
    let run = sandbox.spawn(&["run", "go"]);
    let culprit = format!("session {}", sandbox.session());
    let soft = wait_for("a report", || reports(&sandbox).into_iter().find(|report| report.contains("soft limit")));
    let largest = soft.lines().skip_while(|line| !line.contains("Live heap")).nth(1).unwrap();
    assert_has(largest, &[" 90", "MB", &culprit]);
    assert!(!soft.contains("First half") && !soft.contains("sk-scripted-key"));

    // A process that is busy leaking answers no probe, so the last report may show only what had leaked before.
    sandbox.arm("session.directory", "leak 30");
    let is_journals = |line: &str| line.contains(" 30") && line.contains("MB  journal");
    wait_until("the journal's leak to be seen", || sandbox.run(&["report"]).ok().lines().any(is_journals));
    sandbox.arm("session.directory", "leak 60");
    let server = sandbox.worker_when("session", |server| server.restarts == 1);
    assert_has(&server.last_exit.unwrap(), &["workers.session.memory_limit"]);
    assert!(reports(&sandbox).iter().any(|report| report.contains("memory_limit") && report.contains("MB  journal")));
    gate.open();
    assert_eq!(run.finish().ok(), "First half. Second half.\n");
}

#[test]
fn reports_are_capped() {
    let sandbox = sandbox();
    sandbox.run(&["start", "--detach"]).ok();
    for _ in 0..22 {
        assert_has(&sandbox.run(&["report"]).ok(), &["Live heap", "supervisor:", "session:"]);
    }
    assert_eq!(reports(&sandbox).len(), 20);
}

#[test]
fn top_and_the_history_show_memory_over_time() {
    let sandbox = sandbox();
    sandbox.run(&["start", "--detach"]).ok();
    let mut top = testkit::Terminal::lasting(sandbox.command(&["top"]));
    top.wait_until("the tree and its chart", |screen| screen.contains("PEAK") && screen.contains("└─ session"));
    top.send("q");
    assert!(top.wait_for_exit().success() && top.is_cooked());

    wait_until("a sample", || sandbox.run(&["ps", "--history", "--csv"]).ok().contains(",session,"));
    sandbox.run(&["stop"]).ok();
    assert_has(&sandbox.run(&["ps", "--history"]).ok(), &["CHANGE", "supervisor", "session", "total"]);
}

#[test]
fn the_workers_setting_for_malloc_does_not_reach_a_command() {
    let sandbox = sandbox();
    // The gateway is the worker that lends its own environment.
    let gateway = testkit::Gateway::start(&sandbox, &["--yes"]);
    sandbox.model.script("go", [vec![Act::bash("env > variables")]]);
    gateway.post(&format!("{}/message", gateway.session()), testkit::Gateway::words("go"));
    let variables = sandbox.read("project/variables");
    assert_has(&variables, &["SKEIN_OFFLINE=1"]);
    assert!(!variables.contains("GLIBC_TUNABLES"), "{variables}");
}
