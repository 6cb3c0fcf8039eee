//! Recovery time, and memory under strain.

use crate::figure::Figure;
use crate::interface::MARKDOWN;
use crate::measure::{cpu_percent, maximum, median, megabytes, private_megabytes, time, watch_until};
use host::process::{self, Signal};
use std::path::Path;
use std::time::{Duration, Instant};
use testkit::{Act, Gate, Sandbox};

/// With this argument, the benchmark program plays the command that [`runaway`] has the model run.
pub(crate) const HOG: &str = "--hog";

/// Each figure is the slowest of ten kills.
pub(crate) fn recovery(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    let gates: Vec<_> = (0..11).map(|_| Gate::default()).collect();
    sandbox.model.script("go", [gates.iter().flat_map(|gate| [Act::Fresh, Act::wait(gate)]).collect()]);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for("w0x");
    let kill = |worker, meanwhile: &dyn Fn(), word: &str| {
        // A run this long makes the next restart a first one, which has no back-off.
        std::thread::sleep(Duration::from_millis(1100));
        let pid = sandbox.pid(worker);
        if worker == "renderer" {
            terminal.blank();
        }
        let act = || {
            process::signal(pid, Signal::SIGKILL);
            meanwhile();
        };
        time(act, || terminal.screen().contains(word))
    };
    let repaint = maximum((0..10).map(|_| kill("renderer", &|| {}, "w0x")));
    let resume = maximum((1..=10).map(|n| kill("session", &|| gates[n - 1].open(), &format!("w{n}x"))));
    vec![
        Figure { what: "Kill of the renderer to a repainted screen", value: repaint, target: 200.0, unit: "ms" },
        Figure { what: "Kill of the session server to new text on screen", value: resume, target: 200.0, unit: "ms" },
    ]
}

/// The reply comes at 50 words a second until the last kill.
pub(crate) fn rejoin(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox
        .model
        .script("go", [vec![Act::Repeat(usize::MAX, vec![Act::Fresh, Act::Pause(Duration::from_millis(20))])]]);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    for _ in 0..20 {
        std::thread::sleep(Duration::from_millis(1100));
        sandbox.signal("session", Signal::SIGKILL);
    }
    std::thread::sleep(Duration::from_millis(1100));
    let value = sandbox.model.requests().len() as f64;
    vec![Figure {
        what: "Requests for one reply, through 20 kills of the session server",
        value,
        target: 2.0,
        unit: "",
    }]
}

/// The figure counts the `tools` process and the command itself, neither of which runs before.
pub(crate) fn flood(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox.model.script("go", [vec![Act::bash("yes 'a line of output' | head -c 500000000")]]);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("warm");
    terminal.wait_for_end("Done: warm");
    let before = megabytes(&sandbox);
    let mut peak = 0f64;
    terminal.enter("go");
    watch_until(|| {
        peak = peak.max(megabytes(&sandbox));
        terminal.screen().contains("Done: go")
    });
    vec![Figure { what: "Memory added by a command that prints 500 MB", value: peak - before, target: 5.0, unit: "MB" }]
}

/// Allocates up to 4 GB at 1 GB a second, and prints how many megabytes it has, and after how many milliseconds.
pub(crate) fn hog() -> std::process::ExitCode {
    let began = Instant::now();
    for megabytes in (16..=4096).step_by(16) {
        std::mem::forget(std::hint::black_box(vec![1u8; 16 << 20]));
        println!("{megabytes} {}", began.elapsed().as_millis());
        std::thread::sleep((Duration::from_secs(megabytes) / 1024).saturating_sub(began.elapsed()));
    }
    std::process::ExitCode::SUCCESS
}

pub(crate) fn runaway(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox.configure("commands.memory_limit = \"1GB\"");
    sandbox.model.script("go", [vec![Act::bash(format!("{:?} {HOG} > held", std::env::current_exe().unwrap()))]]);
    let overshoot = |_| {
        sandbox.run(&["run", "--yes", "go"]).ok();
        let held = sandbox.read("project/held");
        let (megabytes, ms) = held.lines().last().and_then(|line| line.split_once(' ')).unwrap();
        let [megabytes, ms] = [megabytes, ms].map(|number| number.parse::<f64>().unwrap());
        if megabytes < 0.9 * ms {
            eprintln!("note: this machine allocated only {:.0} MB a second", 1000.0 * megabytes / ms);
        }
        megabytes - 1024.0
    };
    let value = maximum((0..5).map(overshoot));
    vec![Figure { what: "Overshoot of a command that allocates 1 GB a second", value, target: 500.0, unit: "MB" }]
}

pub(crate) fn idle(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for_end("Done: go");
    let value = cpu_percent(&sandbox, || std::thread::sleep(Duration::from_secs(30)));
    vec![Figure { what: "CPU of an idle tree with a terminal attached", value, target: 0.1, unit: "%" }]
}

/// Each turn has 8 KB of Markdown and 24 KB of reasoning, and the context is 200,000 tokens.
pub(crate) fn turns(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox.configure("providers.openai.models.scripted.context = 200000");
    let terminal = sandbox.open(&[]);
    // Gives the median of private memory after the last 20 of the turns, so that one turn's buffers do not count.
    let take_turns = |turns: std::ops::Range<u32>| {
        let mut looks = Vec::new();
        for turn in turns.clone() {
            let reasoning = Act::Repeat(200, vec![Act::Reason("thinking it over, ".repeat(7))]);
            let text = Act::Repeat(8000 / MARKDOWN.len(), vec![Act::text(MARKDOWN)]);
            let reply = vec![reasoning, text, Act::text(format!("End {turn}."))];
            sandbox.model.respond(move |request| request.has_tools().then(|| reply.clone()));
            terminal.enter(&format!("turn {turn}"));
            terminal.wait_for_end(&format!("End {turn}."));
            if turns.end - turn <= 20 {
                looks.push(private_megabytes(&sandbox.processes()));
            }
        }
        let private = median(looks);
        eprintln!("note: at turn {}, {:.2} MB, of which {private:.2} are private", turns.end, megabytes(&sandbox));
        private
    };
    let early_private = take_turns(0..100);
    let early = megabytes(&sandbox);
    let pids = sandbox.processes();
    for turns in [100..300, 300..1000, 1000..3000, 3000..6000] {
        take_turns(turns);
    }
    let late_private = take_turns(6000..10_000);
    let late = megabytes(&sandbox);
    assert_eq!(sandbox.processes(), pids, "a process was replaced");
    vec![
        Figure { what: "Memory of the whole tree at turn 100", value: early, target: 12.0, unit: "MB" },
        Figure { what: "Its growth by turn 10,000", value: late - early, target: 1.0, unit: "MB" },
        Figure { what: "The same in private memory", value: late_private - early_private, target: 0.2, unit: "MB" },
    ]
}
