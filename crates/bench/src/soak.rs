//! Hours of a loop under an open interface, with an MCP server and a gateway whose clients do not read.
//! The scripted soak also has tasks in worktrees, the sandbox, hooks and an open board.
//!
//! Each minute's sample goes to stderr as CSV.

mod tasks;

use crate::figure::Figure;
use crate::interface::MARKDOWN;
use crate::measure::{MB, median, minutes_from, private_megabytes, slope};
use serde_json::json;
use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant};
use tasks::Tasks;
use testkit::{Act, Gateway, Sandbox, Terminal};

/// A minute's sample is the median of this many looks, so that it does not catch one step's buffers.
const LOOKS: u32 = 15;
/// Caches fill for this long.
const WARM_MINUTES: usize = 5;
/// A level is the median of this many minutes.
const LEVEL_MINUTES: usize = 10;

/// Sums over the processes that last.
struct Sample {
    rss: f64,
    pss: f64,
    private: f64,
    descriptors: f64,
    threads: f64,
    wal: f64,
}

impl Sample {
    fn take(sandbox: &Sandbox, pids: &[u32]) -> Self {
        let sum = |of: fn(u32) -> Option<u64>| {
            pids.iter().map(|pid| of(*pid).expect("a process has ended")).sum::<u64>() as f64
        };
        Self {
            rss: sum(host::process::resident_bytes) / MB,
            pss: sum(host::process::memory_bytes) / MB,
            private: sum(testkit::private_bytes) / MB,
            descriptors: sum(testkit::descriptors),
            threads: sum(|pid| Some(testkit::threads(pid))),
            wal: sandbox.path("home/data/journal.db-wal").metadata().map_or(0, |file| file.len()) as f64 / MB,
        }
    }

    fn median(samples: &[Self]) -> Self {
        let of = |field: fn(&Self) -> f64| median(samples.iter().map(field));
        Self {
            rss: of(|sample| sample.rss),
            pss: of(|sample| sample.pss),
            private: of(|sample| sample.private),
            descriptors: of(|sample| sample.descriptors),
            threads: of(|sample| sample.threads),
            wal: of(|sample| sample.wal),
        }
    }
}

/// A round in the interface has 300 KB of reasoning, three calls and 8 KB of Markdown.
fn step_in_the_interface(step: usize) -> Vec<Act> {
    if step > 0 {
        return vec![Act::Fresh, Act::Repeat(8000 / MARKDOWN.len(), vec![Act::text(MARKDOWN)])];
    }
    let thought = Act::Repeat(100, vec![Act::Reason("thinking it over, ".repeat(6)[..100].into())]);
    vec![
        Act::Repeat(30, vec![thought, Act::Pause(Duration::from_millis(100))]),
        Act::bash("echo >> changed; seq 2000"),
        Act::Call("read", json!({ "filePath": "." })),
        Act::Call("odd_greet", json!({})),
    ]
}

/// Runs for two hours.
pub(crate) fn scripted(binary: &Path) -> Vec<Figure> {
    let minutes = minutes_or(120);
    let sandbox = Sandbox::new(binary);
    let task_round = tasks::round(&sandbox);
    sandbox.model.respond(move |request| {
        if !request.has_tools() {
            return Some(vec![Act::Fresh]);
        }
        if !tasks::is_from_a_task(request) {
            return Some(step_in_the_interface(request.step()));
        }
        Some(if request.step() == 0 { task_round.clone() } else { vec![Act::Fresh] })
    });
    tasks::add_hooks(&sandbox);
    let config = "providers.openai.models.scripted.context = 100000";
    let soak = Soak::start(&sandbox, config, &["--sandbox"], "/loop work");
    let mut tasks = Tasks::start(&sandbox);

    let mut rounds = 0;
    let samples = soak.sample(minutes, &[tasks.board.pid()], || {
        tasks.assert_progress(&sandbox);
        let rounds_now = sandbox.read("project/changed").len();
        assert!(rounds_now > rounds, "the interface's loop has stopped\n{}", soak.terminal.screen());
        rounds = rounds_now;
    });
    let failed_calls = note_counts(&sandbox);
    assert_eq!(failed_calls, 0, "calls have failed");
    growth(&samples, tasks::TASKS + 1).into_iter().chain(late_growth(&samples)).collect()
}

/// Runs for half an hour against the llama-server whose address is in `SKEIN_REAL_MODEL`.
pub(crate) fn real_model(binary: &Path) -> Vec<Figure> {
    let minutes = minutes_or(30);
    let url = std::env::var("SKEIN_REAL_MODEL").expect("set SKEIN_REAL_MODEL, for example to http://127.0.0.1:8080/v1");
    let config = format!("providers.local = {{ base_url = {url:?}, models.real.output = 200 }}");
    let sandbox = Sandbox::new(binary);
    sandbox.write("project/notes.txt", "The answer is 42.\n");
    // A small model repeats itself and calls the job done, and neither must end the loop.
    let command = "/loop --every 1s --until false Read notes.txt and say what it holds.";
    let soak = Soak::start(&sandbox, &config, &["--model", "local/real"], command);
    let samples = soak.sample(minutes, &[], || {});
    note_counts(&sandbox);
    growth(&samples, 1)
}

fn minutes_or(default: u32) -> u32 {
    // A trend needs two samples in the second half.
    let Some(minutes) = minutes_from("SKEIN_SOAK_MINUTES", 3) else { return default };
    eprintln!("note: this run has {minutes} minutes, and the targets are for one of {default}");
    minutes
}

struct Soak<'a> {
    sandbox: &'a Sandbox,
    terminal: Terminal,
    gateway: Gateway,
}

impl<'a> Soak<'a> {
    fn start(sandbox: &'a Sandbox, config: &str, flags: &[&str], command: &str) -> Self {
        sandbox.write("server.sh", include_str!("../../../tests/skein/helpers/mcp-server.sh"));
        sandbox.configure(&format!("{config}\nmcp.odd.command = ['sh', {:?}, 'greet']", sandbox.path("server.sh")));
        sandbox.commit();
        let terminal = sandbox.open(&[&["--yes"], flags].concat());
        let gateway = Gateway::start(sandbox, &[]);
        terminal.enter(command);
        sandbox.written_pid("server-pids");
        sandbox.worker("mcp:odd");
        Self { sandbox, terminal, gateway }
    }

    fn lasting_pids(&self, others: &[u32]) -> Vec<u32> {
        let workers = self.sandbox.ps().expect("the tree has ended").workers;
        let mut pids: Vec<_> = workers.iter().filter_map(|worker| worker.pid).collect();
        pids.extend([self.terminal.pid(), self.gateway.process.pid()]);
        pids.extend(others);
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    /// Gives a sample for each minute, of the tree, its clients and `others`. `check` is called after each.
    fn sample(&self, minutes: u32, others: &[u32], mut check: impl FnMut()) -> Vec<Sample> {
        // One subscriber stalls for good. Since it is soon cut off, others keep coming.
        let _stalled = self.gateway.subscribe("/event");
        let mut newer = VecDeque::new();
        let pids = self.lasting_pids(others);
        let began = Instant::now();
        let mut samples = Vec::new();
        eprintln!("minute,rss_mb,pss_mb,private_mb,descriptors,threads,wal_mb");
        for minute in 1..=minutes {
            let look = |look| {
                let due = began + Duration::from_secs(60) * ((minute - 1) * LOOKS + look) / LOOKS;
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                if look % 5 == 1 {
                    newer.push_front(self.gateway.subscribe("/event"));
                    newer.truncate(3);
                }
                Sample::take(self.sandbox, &pids)
            };
            let sample = Sample::median(&(1..=LOOKS).map(look).collect::<Vec<_>>());
            let Sample { rss, pss, private, descriptors, threads, wal } = sample;
            eprintln!("{minute},{rss:.2},{pss:.2},{private:.3},{descriptors},{threads},{wal:.2}");
            samples.push(sample);

            assert_eq!(self.lasting_pids(others), pids, "a process was replaced");
            for listed in self.sandbox.json(&["loops"]).as_array().unwrap() {
                assert_eq!(listed["state"], "running", "{listed:#}\n{}", self.terminal.screen());
            }
            check();
            if minute == minutes / 2 || minute == minutes {
                self.note_private_memory();
            }
        }
        samples
    }

    /// Two of these notes show which process has grown.
    fn note_private_memory(&self) {
        let mut by_role = BTreeMap::<String, Vec<u32>>::new();
        for worker in self.sandbox.ps().expect("the tree has ended").workers {
            by_role.entry(worker.role).or_default().extend(worker.pid);
        }
        let sizes: Vec<_> =
            by_role.iter().map(|(role, pids)| format!("{role} {:.2}", private_megabytes(pids))).collect();
        eprintln!("note: private MB of {}", sizes.join(", "));
    }
}

/// Says how much work all sessions did, and gives the number of calls that failed.
fn note_counts(sandbox: &Sandbox) -> usize {
    let mut counts = BTreeMap::<String, usize>::new();
    for session in sandbox.sessions() {
        for event in sandbox.events(&session.id) {
            *counts.entry(event.kind).or_default() += 1;
        }
    }
    let count = |kind: &str| counts.get(kind).copied().unwrap_or(0);
    let kinds = ["prompt.prompted", "step.ended", "tool.success", "tool.failed", "hook.ended", "compaction.ended"];
    eprintln!("note: {}", kinds.map(|kind| format!("{} {kind}", count(kind))).join(", "));
    count("tool.failed")
}

/// The median of the last ten minutes, or of all that a short run has.
fn last_level(samples: &[Sample]) -> Sample {
    let minutes = LEVEL_MINUTES.min(samples.len());
    Sample::median(&samples[samples.len() - minutes..])
}

fn growth(samples: &[Sample], sessions: usize) -> Vec<Figure> {
    let early = last_level(&samples[..(WARM_MINUTES + LEVEL_MINUTES).min(samples.len() / 2)]);
    let late = last_level(&samples[samples.len() / 2..]);
    let size = |what, value| Figure { what, value, target: 1.0, unit: "MB" };
    let number = |what, value, target| Figure { what, value, target, unit: "" };
    // Each session has one more descriptor while its request is in flight.
    let spare_descriptors = (sessions + 1) as f64;
    vec![
        size("Growth in RSS, from minutes 6 to 15 to the last ten", late.rss - early.rss),
        size("The same in PSS", late.pss - early.pss),
        size("The same in private memory", late.private - early.private),
        number("The same in descriptors", late.descriptors - early.descriptors, spare_descriptors),
        number("The same in threads", late.threads - early.threads, 2.0),
        size("The same in the write-ahead log", late.wal - early.wal),
    ]
}

/// What private memory does over the second half of the run, which is the second hour of a whole one.
fn late_growth(samples: &[Sample]) -> [Figure; 2] {
    let (first, second) = samples.split_at(samples.len() / 2);
    let growth = last_level(second).private - last_level(first).private;
    let private: Vec<_> = second.iter().map(|sample| sample.private).collect();
    let figure = |what, value| Figure { what, value, target: 0.2, unit: "MB" };
    [
        figure("Growth in private memory over the second half", growth),
        figure("Its trend then, for each hour", 60.0 * slope(&private)),
    ]
}
