//! Importing, listing and searching a large history.

use crate::figure::Figure;
use crate::listing;
use crate::measure::{MB, maximum, median, megabytes, time_of};
use serde_json::json;
use std::path::Path;
use std::time::{Duration, Instant};
use testkit::{ClaudeLog, CodexLog, Opencode, Sandbox};

const SESSIONS: usize = 1000;
/// A turn has three messages and three parts, for 91,569 parts and 231 MB in all.
const TURNS: usize = 30_523;

/// Code and prose from this project.
const CORPUS: [&str; 6] = [
    include_str!("../../journal/src/repair/salvage.rs"),
    include_str!("../../../workers/session/src/actor.rs"),
    include_str!("../../../workers/renderer/src/view.rs"),
    include_str!("../../../supervisor/src/tree.rs"),
    include_str!("../../../docs/agent.md"),
    include_str!("../../../docs/architecture.md"),
];

/// A stretch of the corpus, in which one word in twenty is from a Zipf distribution over a million, so that the
/// vocabulary keeps growing as a real one does.
fn text(random: &mut fastrand::Rng, bytes: usize) -> String {
    let source = CORPUS[random.usize(..CORPUS.len())];
    let mut words = source.split_inclusive(' ').cycle().skip(random.usize(..source.len() / 8));
    let mut text = String::with_capacity(bytes + 100);
    while text.len() < bytes {
        let word = words.next().unwrap();
        if word.len() > 1 && random.u32(..20) == 0 {
            text += &format!("w{:x} ", 1e6f64.powf(random.f64()) as u32);
        } else {
            text += word;
        }
    }
    text.truncate(text.floor_char_boundary(bytes));
    text
}

/// Writes opencode's database, and returns how many bytes of text it has.
fn write_source(sandbox: &Sandbox, scale: usize) -> usize {
    let mut source = Opencode::new(sandbox);
    let mut random = fastrand::Rng::with_seed(1);
    for session in 0..SESSIONS * scale {
        source.db.execute_batch("BEGIN").unwrap();
        source.session(&format!("ses_{session}"), &text(&mut random, 30));
        for _ in 0..TURNS / SESSIONS + usize::from(session % SESSIONS < TURNS % SESSIONS) {
            source.message(json!({ "role": "user" }), &[Opencode::text(&text(&mut random, 200))]);
            source.step(&[Opencode::bash(&text(&mut random, 50), &text(&mut random, 6200))]);
            source.step(&[Opencode::text(&text(&mut random, 1486))]);
        }
        source.db.execute_batch("COMMIT").unwrap();
    }
    TURNS * scale * (200 + 50 + 6200 + 1486)
}

/// The milliseconds from the launch of a command to its end, as the median of nine runs.
fn command_time(sandbox: &Sandbox, args: &[&str]) -> f64 {
    let run = || assert!(sandbox.command(args).output().unwrap().status.success());
    median((0..9).map(|_| time_of(run)))
}

/// The seconds that an import takes, and the most megabytes that it and the tree have meanwhile.
fn import(sandbox: &Sandbox, program: &str) -> (f64, f64) {
    let began = Instant::now();
    let mut import = sandbox.spawn(&["import", program]);
    let mut peak = 0f64;
    while !import.has_ended() {
        peak = peak.max(megabytes(sandbox));
        std::thread::sleep(Duration::from_millis(100));
    }
    let seconds = began.elapsed().as_secs_f64();
    import.finish().ok();
    sandbox.run(&["stop"]);
    (seconds, peak)
}

fn measure(binary: &Path, scale: usize) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    let text_bytes = write_source(&sandbox, scale);
    let (seconds, peak) = import(&sandbox, "opencode");
    let queries = [
        "self",
        "let self session",
        "write_session",
        "self.ledger.info",
        "session_self",
        "wabcd",
        "wab",
        "absent",
        "解析器",
    ];
    let searches = queries.map(|query| command_time(&sandbox, &["search", query]));
    eprintln!("note: {queries:?} took {searches:.0?} ms");
    let search = maximum(searches);
    eprintln!("note: listing every session as JSON took {:.0} ms", command_time(&sandbox, &["sessions", "--json"]));
    let store = sandbox.path("home/data/journal.db").metadata().unwrap().len() as f64;
    eprintln!("note: {:.0} MB of text in {} sessions", text_bytes as f64 / MB, SESSIONS * scale);
    vec![
        Figure { what: "Importing, with the index", value: seconds, target: 15.0 * scale as f64, unit: "s" },
        Figure { what: "Memory of the tree and the importer, at most", value: peak, target: 30.0, unit: "MB" },
        Figure {
            what: "Listing the sessions, from launch to the first screen",
            value: listing::first_screen_of_list(&sandbox),
            target: 20.0,
            unit: "ms",
        },
        Figure { what: "The slowest of nine searches, from launch", value: search, target: 50.0, unit: "ms" },
        Figure {
            what: "The store with its index, over the text",
            value: store / text_bytes as f64,
            target: 1.5,
            unit: "x",
        },
    ]
}

pub(crate) fn real_size(binary: &Path) -> Vec<Figure> {
    measure(binary, 1)
}

pub(crate) fn ten_times(binary: &Path) -> Vec<Figure> {
    measure(binary, 10)
}

/// The same turns from Claude Code and from Codex, each as a single session, which is the hardest case for memory.
pub(crate) fn logs(binary: &Path) -> Vec<Figure> {
    let with_claude = Sandbox::new(binary);
    let with_codex = Sandbox::new(binary);
    let mut claude = ClaudeLog::new(&with_claude, "long");
    let mut codex = CodexLog::new(&with_codex, "long", json!({}));
    let mut random = fastrand::Rng::with_seed(1);
    for turn in 0..TURNS {
        let id = format!("call_{turn}");
        let [prompt, command, output, answer] = [200, 50, 6200, 1486].map(|bytes| text(&mut random, bytes));
        claude.user(&*prompt, json!({}));
        claude.call(&id, &id, "Bash", json!({ "command": command }));
        claude.result(&id, &output);
        claude.answer(&answer);
        codex.prompt(&prompt);
        codex.command(&id, &command);
        codex.output(&id, &output);
        codex.answer(&answer);
    }
    let (claude_seconds, claude_peak) = import(&with_claude, "claude");
    let (codex_seconds, codex_peak) = import(&with_codex, "codex");
    vec![
        Figure { what: "Importing from Claude Code", value: claude_seconds, target: 15.0, unit: "s" },
        Figure { what: "Memory of the tree and that importer, at most", value: claude_peak, target: 30.0, unit: "MB" },
        Figure { what: "Importing from Codex", value: codex_seconds, target: 15.0, unit: "s" },
        Figure { what: "Memory of the tree and that importer, at most", value: codex_peak, target: 30.0, unit: "MB" },
    ]
}
