//! A hundred tasks on one repository, under an open board.

use crate::figure::Figure;
use crate::interface::MARKDOWN;
use crate::measure::{
    cpu_percent, maximum, median, megabytes, minutes_from, percentile, private_megabytes, time, time_of,
};
use serde_json::json;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use testkit::{Act, Gate, Sandbox, Terminal};

const TASKS: usize = 100;
const CHANGES_OF_STATE: usize = 20;
/// A minute's sample is the median of this many looks, so that it does not catch one step's buffers.
const LOOKS: u32 = 15;

pub(crate) fn hundred_tasks(binary: &Path) -> Vec<Figure> {
    measure(binary, minutes_or(2))
}

pub(crate) fn for_an_hour(binary: &Path) -> Vec<Figure> {
    measure(binary, minutes_or(60))
}

fn minutes_or(default: u32) -> u32 {
    minutes_from("SKEIN_BOARD_MINUTES", 1).unwrap_or(default)
}

fn measure(binary: &Path, minutes: u32) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox.configure("providers.openai.models.scripted.context = 100000");
    sandbox.write("project/notes.txt", "The answer is 42.\n");
    sandbox.commit();
    let terminal = Terminal::sized(sandbox.command(&["board"]), 200, 50);
    terminal.wait_for("0 tasks");

    let (sessions, spawn_ms) = spawn_tasks(&sandbox, &terminal);
    // Titles are written, and idle workers leave, some time after the last turn.
    std::thread::sleep(Duration::from_secs(20));
    let idle = cpu_percent(&sandbox, || std::thread::sleep(Duration::from_secs(20)));

    set_to_work(&sandbox, &sessions);
    terminal.wait_for(&format!("{TASKS} running"));
    let samples = sample_memory(&sandbox, &terminal, minutes);
    let change_ms = time_changes(&sandbox, &terminal);

    let most = maximum(samples.iter().map(|sample| sample.pss));
    let figure = |what, value, target, unit| Figure { what, value, target, unit };
    let mut figures = vec![
        figure("Memory with 100 tasks at work and the board open, the highest minute", most, 50.0, "MB"),
        figure("From a change of state to the board then, 95th percentile", change_ms, 100.0, "ms"),
        figure("CPU with the board open on 100 idle tasks", idle, 0.2, "%"),
        figure("`skein spawn`, less `git worktree add`", spawn_ms, 30.0, "ms"),
    ];
    // Caches fill for the first five minutes.
    if samples.len() >= 25 {
        let private = |samples: &[Sample]| median(samples.iter().map(|sample| sample.private));
        let growth = private(&samples[samples.len() - 10..]) - private(&samples[5..15]);
        figures.push(figure("Growth in private memory, from minutes 6 to 15 to the last ten", growth, 1.0, "MB"));
    }
    figures
}

/// Runs a command without the polling that a test would do, and gives its output.
fn output_of(command: &mut Command) -> String {
    let ran = command.output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8_lossy(&ran.stdout).trim().into()
}

/// Gives their ids, and the median time of a spawn less that of making a worktree with git alone.
fn spawn_tasks(sandbox: &Sandbox, terminal: &Terminal) -> (Vec<String>, f64) {
    let mut sessions = Vec::new();
    let mut spawns = Vec::new();
    let mut gits = Vec::new();
    for number in 1..=TASKS {
        let mut spawn = sandbox.command(&["spawn", "--name", &format!("task-{number}"), "begin"]);
        spawns.push(time_of(|| sessions.push(output_of(&mut spawn))));
        terminal.wait_for(&format!("{number} done"));

        let mut git = sandbox.program("git");
        git.args(["worktree", "add", "-q", "-b", "plain", "../plain"]);
        gits.push(time_of(|| {
            output_of(&mut git);
        }));
        sandbox.sh("git worktree remove ../plain; git branch -qD plain");
    }
    (sessions, median(spawns) - median(gits))
}

/// A round streams Markdown at 20 deltas a second for ten seconds, and then runs `command` and reads `path`.
pub(crate) fn paced_round(command: &str, path: &str) -> Vec<Act> {
    let delta = |bytes: &[u8]| [Act::text(str::from_utf8(bytes).unwrap()), Act::Pause(Duration::from_millis(50))];
    let stream = Act::Repeat(10, MARKDOWN.as_bytes().chunks(10).flat_map(delta).collect());
    vec![Act::Fresh, stream, Act::bash(command), Act::Call("read", json!({ "filePath": path }))]
}

fn set_to_work(sandbox: &Sandbox, sessions: &[String]) {
    let round = paced_round("echo >> changed; seq 200", "notes.txt");
    sandbox.model.respond(move |request| match (request.has_tools(), request.step()) {
        _ if request.prompt().starts_with("probe") => None,
        (true, 0) => Some(round.clone()),
        _ => Some(vec![Act::Fresh]),
    });
    for session in sessions {
        output_of(&mut sandbox.command(&["loop", "--session", session, "--auto", "work"]));
    }
}

struct Sample {
    pss: f64,
    private: f64,
}

/// One for each minute, which also goes to stderr as CSV. The tasks' commands are counted with skein's processes.
fn sample_memory(sandbox: &Sandbox, terminal: &Terminal, minutes: u32) -> Vec<Sample> {
    let began = Instant::now();
    let mut samples = Vec::new();
    eprintln!("minute,pss_mb,private_mb");
    for minute in 0..minutes {
        let mut looks = Vec::new();
        for look in 1..=LOOKS {
            let due = began + Duration::from_secs(60) * (minute * LOOKS + look) / LOOKS;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            looks.push(Sample { pss: megabytes(sandbox), private: private_megabytes(&sandbox.processes()) });
        }
        let pss = median(looks.iter().map(|look| look.pss));
        let private = median(looks.iter().map(|look| look.private));
        eprintln!("{},{pss:.2},{private:.2}", minute + 1);
        samples.push(Sample { pss, private });
        // A task that had stopped would make the figure look better than it is.
        terminal.wait_for(&format!("{TASKS} running"));
    }
    samples
}

/// From when the model lets go of a call that needs approval, until the board says that its task waits.
fn time_changes(sandbox: &Sandbox, terminal: &Terminal) -> f64 {
    sandbox.run(&["spawn", "--name", "probe", "--approval", "ask", "probe"]).ok();
    let mut times = Vec::new();
    for number in 0..CHANGES_OF_STATE {
        terminal.wait_for("1 done");
        let gate = Gate::default();
        let prompt = format!("probe {number}");
        sandbox.model.script(&prompt, [vec![Act::wait(&gate), Act::bash(format!("touch {number}"))]]);
        sandbox.run(&["send", "probe", &prompt]).ok();
        gate.wait_for_arrivals(1);
        times.push(time(|| gate.open(), || terminal.screen().contains("1 needs you")));
        sandbox.run(&["deny", "probe"]).ok();
    }
    percentile(times, 95)
}
