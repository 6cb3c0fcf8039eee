//! What tools and loops cost.

use crate::figure::Figure;
use crate::measure::{median, milliseconds, private_megabytes, time_of};
use serde_json::json;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use testkit::{Act, Sandbox};

/// A pattern that nothing in [`large_repository`] matches.
const ABSENT: &str = r"fn \w+_absent";

/// When the model got a request, and when it replied.
struct Exchange {
    arrived: Instant,
    replied: Instant,
}

/// A command that does nothing. It differs with each step, since a turn that repeats itself is stopped.
pub(crate) fn idle_command(step: usize) -> Act {
    Act::bash(format!("true {step}"))
}

/// The milliseconds from each reply to the first byte of the request that carries its result. `call` is given the step.
pub(crate) fn round_trips(sandbox: &Sandbox, flags: &[&str], call: fn(usize) -> Act, count: usize) -> Vec<f64> {
    let exchanges = Arc::new(Mutex::new(Vec::new()));
    let recorded = exchanges.clone();
    sandbox.model.respond(move |request| {
        recorded.lock().unwrap().push(Exchange { arrived: request.arrived, replied: Instant::now() });
        (request.step() < count).then(|| vec![call(request.step())])
    });
    sandbox.run(&[&["run"], flags, &["go"]].concat()).ok();
    let exchanges = exchanges.lock().unwrap();
    exchanges.windows(2).map(|pair| milliseconds(pair[1].arrived - pair[0].replied)).collect()
}

/// The milliseconds that a program takes in the project, with no skein involved.
fn time_alone(sandbox: &Sandbox, program: &str, args: &[&str]) -> f64 {
    time_of(|| {
        sandbox.program(program).args(args).status().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    })
}

/// Each figure is the median of 50 calls. It includes the sync of `tool.called`, and the next request.
pub(crate) fn call(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox.write("project/a", "a");
    let read_once = |step| Act::Call("read", json!({ "filePath": "a", "limit": step + 1 }));
    let read = median(round_trips(&sandbox, &["--yes"], read_once, 50));
    let bash = median(round_trips(&sandbox, &["--yes"], idle_command, 50));
    let bash_alone = median((0..50).map(|_| time_alone(&sandbox, "bash", &["-c", "true"])));
    vec![
        Figure { what: "A call of read, from the reply to the next request", value: read, target: 5.0, unit: "ms" },
        Figure { what: "The same for bash, less bash itself", value: bash - bash_alone, target: 5.0, unit: "ms" },
    ]
}

/// The project has 50,000 committed files of 4 KB, a hundred to a folder.
pub(crate) fn large_repository(binary: &Path) -> Sandbox {
    let sandbox = Sandbox::new(binary);
    let source = "fn handle(request: &Request) -> Reply { reply_to(request) } // line\n".repeat(60);
    for file in 0..50_000 {
        sandbox.write(&format!("project/d{}/f{file}.rs", file / 100), format!("// {file}\n{source}"));
    }
    sandbox.commit();
    sandbox
}

/// `rg` must be installed.
pub(crate) fn large_tree(binary: &Path) -> Vec<Figure> {
    let sandbox = large_repository(binary);
    let ours = median(round_trips(&sandbox, &["--yes"], |_| Act::Call("grep", json!({ "pattern": ABSENT })), 9));
    let theirs = median((0..9).map(|_| time_alone(&sandbox, "rg", &[ABSENT, "."])));
    vec![Figure { what: "grep in 50,000 files, over ripgrep's time", value: ours / theirs, target: 1.5, unit: "x" }]
}

/// Each round reads a file and runs a command, in a context of 32,000 tokens that is compacted as it fills.
pub(crate) fn long_loop(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox.configure("providers.openai.models.scripted.context = 32000");
    let calls = vec![Act::bash("echo >> rounds; seq 100"), Act::Call("read", json!({ "filePath": "." }))];
    sandbox.model.respond(move |request| {
        Some(if request.has_tools() && request.step() == 0 { calls.clone() } else { vec![Act::Fresh] })
    });
    sandbox.run(&["loop", "--yes", "work"]).ok();
    let pids = || ["supervisor", "session", "relay", "tools"].map(|name| sandbox.pid(name));

    wait_for_round(&sandbox, 300);
    let first_pids = pids();
    let early = steady_megabytes(&first_pids);
    wait_for_round(&sandbox, 5000);
    assert_eq!(pids(), first_pids, "a process was replaced");
    let late = steady_megabytes(&first_pids);
    let what = "Growth in private memory from round 300 to 5,000 of a loop";
    vec![Figure { what, value: late - early, target: 1.0, unit: "MB" }]
}

/// Each round adds one byte to the file `rounds`.
fn wait_for_round(sandbox: &Sandbox, round: usize) {
    while sandbox.read("project/rounds").len() < round {
        assert!(!sandbox.processes().is_empty(), "the loop has ended");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The median of private memory over a second, so that one step's buffers do not count.
fn steady_megabytes(pids: &[u32]) -> f64 {
    median((0..21).map(|_| {
        std::thread::sleep(Duration::from_millis(50));
        private_megabytes(pids)
    }))
}
