//! What a large collection of agents, commands and skills adds to a launch.
//!
//! The collection is generated, unless `SKEIN_BENCH_SETUP` names a folder of real ones. In that, each `SKILL.md` is a
//! skill, a Markdown file in a `commands` folder is a command, and one in an `agents` folder or with a `name` is an agent.

use crate::figure::Figure;
use crate::measure::{median, private_megabytes, time_of, watch_until};
use std::fs;
use std::path::Path;
use testkit::{Sandbox, Terminal};

const LAUNCHES: usize = 15;

/// As many, and as large, as those of four public collections together.
fn generate(sandbox: &Sandbox) {
    let words = |bytes: usize| "Some words of ordinary length. ".repeat(bytes / 31);
    let body = |bytes: usize| format!("{}\n", words(100)).repeat(bytes / 94);
    for n in 0..255 {
        let tools = if n % 4 == 0 { "tools: Read, Write, Grep, Glob, Bash\n" } else { "" };
        let head = format!("name: an-expert-in-field-{n}\ndescription: {}\nmodel: sonnet\n{tools}", words(550));
        sandbox
            .write(&format!(".claude/agents/group-{}/agent-{n}.md", n % 40), format!("---\n{head}---\n{}", body(7000)));
    }
    for n in 0..125 {
        let head = format!("description: {}\nargument-hint: <what> [--how]\n", words(100));
        sandbox.write(
            &format!(".claude/commands/group-{}/command-{n}.md", n % 40),
            format!("---\n{head}---\n{}", body(13_000)),
        );
    }
    for n in 0..210 {
        let head = format!("name: a-skill-of-kind-{n}\ndescription: {}\n", words(300));
        sandbox
            .write(&format!(".claude/skills/a-skill-of-kind-{n}/SKILL.md"), format!("---\n{head}---\n{}", body(6500)));
    }
}

/// Copies what is under `folder` to where Claude Code keeps it. Each plugin gets a subfolder, so that no file is lost.
fn install(sandbox: &Sandbox, folder: &Path) {
    let name = |path: &Path, up: usize| {
        path.ancestors().nth(up).and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
    };
    let skill = folder.join("SKILL.md");
    if let Ok(text) = fs::read(&skill) {
        return sandbox.write(&format!(".claude/skills/{}/{}/SKILL.md", name(&skill, 3), name(&skill, 1)), text);
    }
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = entry.path();
        if entry.file_type().unwrap().is_dir() {
            install(sandbox, &path);
        } else if path.extension().is_some_and(|extension| extension == "md") {
            let text = fs::read(&path).unwrap_or_default();
            let kind = match &*name(&path, 1) {
                "commands" => "commands",
                "agents" => "agents",
                _ if text.starts_with(b"---\nname:") && name(&path, 1) != "references" => "agents",
                _ => continue,
            };
            sandbox
                .write(&format!(".claude/{kind}/{}/{}", name(&path, 2).trim_start_matches('.'), name(&path, 0)), text);
        }
    }
}

/// The milliseconds from no process at all to the first screen, and the tree's private memory once it is still.
fn launch(sandbox: &Sandbox) -> (f64, f64) {
    let mut terminal = None;
    let milliseconds = time_of(|| {
        let opened = terminal.insert(Terminal::sized(sandbox.command(&[]), 120, 40));
        watch_until(|| opened.screen().contains("ctrl+p commands"));
    });
    sandbox.worker("session");
    std::thread::sleep(std::time::Duration::from_millis(300));
    let megabytes = private_megabytes(&sandbox.processes());
    sandbox.run(&["stop"]);
    (milliseconds, megabytes)
}

pub(crate) fn collections(binary: &Path) -> Vec<Figure> {
    let bare = Sandbox::new(binary);
    let full = Sandbox::new(binary);
    match std::env::var_os("SKEIN_BENCH_SETUP") {
        Some(folder) => install(&full, folder.as_ref()),
        None => generate(&full),
    }
    let listed = full.json(&["config"])["documents"].as_array().unwrap().len();
    assert!(listed > 0, "no agent, command or skill was found");
    eprintln!("{listed} agents, commands and skills");
    // The two take turns, so that whatever else the machine does weighs on both.
    let pairs: Vec<_> = (0..LAUNCHES).map(|_| (launch(&bare), launch(&full))).collect();
    vec![
        Figure {
            what: "Time that some 590 agents, commands and skills add to a launch",
            value: median(pairs.iter().map(|(bare, full)| full.0 - bare.0)),
            target: 20.0,
            unit: "ms",
        },
        Figure {
            what: "Memory that they add to the tree and its terminal",
            value: median(pairs.iter().map(|(bare, full)| full.1 - bare.1)),
            target: 1.0,
            unit: "MB",
        },
    ]
}
