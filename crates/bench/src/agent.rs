//! What tools, checkpoints and loops cost.

use crate::Figure;
use crate::measure::{MB, percentile, time};
use serde_json::json;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use testkit::{Act, Sandbox};

/// The milliseconds from each reply that makes `call` to the first byte of the request that carries its result.
fn round_trips(sandbox: &Sandbox, call: Act, count: usize) -> Vec<f64> {
    let times = Arc::new(Mutex::new(Vec::new()));
    let theirs = times.clone();
    sandbox.model.respond(move |request| {
        theirs.lock().unwrap().push((request.arrived, Instant::now()));
        (request.step() < count).then(|| vec![call.clone()])
    });
    sandbox.run(&["run", "--yes", "go"]).ok();
    let times = times.lock().unwrap();
    times.windows(2).map(|pair| (pair[1].0 - pair[0].1).as_secs_f64() * 1000.0).collect()
}

/// The median of 50. It includes the sync of `tool.called`, and the next request.
pub(crate) fn call(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox.write("project/a", "a");
    let read = percentile(round_trips(&sandbox, Act::Call("read", json!({ "filePath": "a" })), 50), 50);
    let bare = |_| time(|| drop(sandbox.program("bash").args(["-c", "true"]).status()), || true);
    let bash =
        percentile(round_trips(&sandbox, Act::bash("true"), 50), 50) - percentile((0..50).map(bare).collect(), 50);
    [("A call of read, from the reply to the next request", read), ("The same for bash, less bash itself", bash)]
        .map(|(what, value)| Figure { what, value, target: 5.0, unit: "ms" })
        .into()
}

/// 50,000 committed files of 4 KB. `rg` must be installed.
pub(crate) fn large_tree(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    let source = "fn handle(request: &Request) -> Reply { reply_to(request) } // line\n".repeat(60);
    (0..50_000).for_each(|file| sandbox.write(&format!("project/d{}/f{file}.rs", file / 100), &source));
    // Git rereads any file that is as new as its index.
    std::thread::sleep(Duration::from_secs(2));
    sandbox.commit();
    let pattern = r"fn \w+_absent";
    let ours = percentile(round_trips(&sandbox, Act::Call("grep", json!({ "pattern": pattern })), 9), 50);
    let ripgrep =
        |_| time(|| _ = sandbox.program("rg").args([pattern, "."]).status().expect("rg is not installed"), || true);
    let theirs = percentile((0..9).map(ripgrep).collect(), 50);
    // A turn's first change waits for the checkpoint.
    sandbox.run(&["start", "--detach"]).ok();
    let checkpoint = |turn| round_trips(&sandbox, Act::bash(format!("echo {turn} >> d1/f100.rs")), 1)[0];
    vec![
        Figure { what: "grep in 50,000 files, over ripgrep's time", value: ours / theirs, target: 1.5, unit: "x" },
        Figure {
            what: "A checkpoint of those files, warm",
            value: percentile((0..9).map(checkpoint).collect(), 50),
            target: 200.0,
            unit: "ms",
        },
    ]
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
    let at = |round| {
        while sandbox.read("project/rounds").len() < round {
            assert!(!sandbox.processes().is_empty(), "the loop has ended");
            std::thread::sleep(Duration::from_millis(100));
        }
        let pids = ["supervisor", "session", "tools"].map(|name| sandbox.pid(name));
        let sample = |_| {
            std::thread::sleep(Duration::from_millis(50));
            pids.into_iter().filter_map(testkit::private_bytes).sum::<u64>() as f64 / MB
        };
        (percentile((0..21).map(sample).collect(), 50), pids)
    };
    let (early, late) = (at(300), at(5000));
    assert_eq!(early.1, late.1, "a process was replaced");
    vec![Figure {
        what: "Growth in private memory from round 300 to 5,000 of a loop",
        value: late.0 - early.0,
        target: 1.0,
        unit: "MB",
    }]
}
