//! Measures a release build against its targets: `scripts/bench [NAME...]`.

mod agent;
mod board;
mod figure;
mod gateway;
mod history;
mod interface;
mod isolation;
mod listing;
mod measure;
mod models;
mod rehearsal;
mod reliability;
mod review;
mod sandbox;
mod setup;
mod soak;
mod undo;

use figure::Figure;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Measures the binary at this path.
type Benchmark = fn(&Path) -> Vec<Figure>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("recovery", reliability::recovery),
    ("flood", reliability::flood),
    ("runaway", reliability::runaway),
    ("idle", reliability::idle),
    ("attached", interface::attached),
    ("setup", setup::collections),
    ("request", models::request),
    ("sessions", models::sessions),
    ("messages", isolation::many_messages),
    ("images", isolation::images),
    ("neighbours", isolation::neighbours),
    ("rejoin", reliability::rejoin),
    ("echo", interface::echo),
    ("paced", interface::paced),
    ("long", interface::long_session),
    ("call", agent::call),
    ("sandbox", sandbox::commands),
    ("tree", agent::large_tree),
    ("undo", undo::snapshots),
    ("review", review::large_diff),
    ("loop", agent::long_loop),
    ("board", board::hundred_tasks),
    ("gateway", gateway::subscribers),
    ("listing", listing::first_screens),
    ("history", history::real_size),
    ("logs", history::logs),
];

/// These take from ten minutes to two hours, so they run only when named.
const LONG: &[(&str, Benchmark)] = &[
    ("turns", reliability::turns),
    ("history10", history::ten_times),
    ("board-hour", board::for_an_hour),
    ("soak", soak::scripted),
    ("soak-real", soak::real_model),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let is_known = |name: &String| BENCHMARKS.iter().chain(LONG).any(|(known, _)| known == name);
    match arguments.split_first() {
        Some((first, [])) if first == reliability::HOG => reliability::hog(),
        Some((first, [])) if first == "rehearse" => list_scenes(),
        Some((first, [binary, name])) if first == "rehearse" => rehearse(Path::new(binary), name),
        Some((binary, names)) if Path::new(binary).is_file() && names.iter().all(is_known) => {
            run(&PathBuf::from(binary).canonicalize().unwrap(), names)
        }
        _ => {
            let names: Vec<_> = BENCHMARKS.iter().chain(LONG).map(|(name, _)| *name).collect();
            eprintln!("usage: scripts/bench [{}]...", names.join(" | "));
            ExitCode::from(2)
        }
    }
}

fn list_scenes() -> ExitCode {
    for (name, _) in rehearsal::SCENES {
        println!("{name}");
    }
    ExitCode::SUCCESS
}

fn rehearse(binary: &Path, name: &str) -> ExitCode {
    let Some((_, scene)) = rehearsal::SCENES.iter().find(|(known, _)| *known == name) else {
        eprintln!("No scene is named {name}.");
        return ExitCode::from(2);
    };
    scene(binary);
    ExitCode::SUCCESS
}

fn run(binary: &Path, names: &[String]) -> ExitCode {
    let named: Vec<_> =
        BENCHMARKS.iter().chain(LONG).copied().filter(|(name, _)| names.iter().any(|asked| asked == name)).collect();
    let chosen = if names.is_empty() { BENCHMARKS } else { &named };
    let mut status = ExitCode::SUCCESS;
    for (_, benchmark) in chosen {
        for figure in benchmark(binary) {
            println!("{figure}");
            if !figure.meets_target() {
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}
