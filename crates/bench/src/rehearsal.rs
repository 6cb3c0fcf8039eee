//! A user's day, in scenes. `scripts/layout` watches which functions each scene runs, and has them linked side by side.
//!
//! Nothing is measured here. A feature that people use all day belongs in a scene, and a rare one does not.

use crate::interface::MARKDOWN;
use serde_json::json;
use std::path::Path;
use std::time::Duration;
use testkit::{Act, Gateway, Sandbox, Terminal};

/// Plays with the binary at this path.
pub(crate) type Scene = fn(&Path);

/// The commonest come first, since a function is placed with the first scene that runs it.
pub(crate) const SCENES: &[(&str, Scene)] =
    &[("talk", talk), ("work", work), ("review", review), ("hosted", hosted), ("tasks", tasks), ("extend", extend)];

const CONTEXT: &str = "[providers.openai]\nmodels.scripted.context = 60000 # tokens\n";
/// What a real server has sent, which has fields and framing that the scripted model leaves out.
const REAL_REPLY: &str = include_str!("../../models/fixtures/chat-text.sse");
const REAL_CALL: &str = include_str!("../../models/fixtures/chat-tool-call.sse");
const REAL_MODELS: &str = include_str!("../../models/fixtures/models.http200.json");
/// Long enough for what skein puts off until it is idle, such as indexing and trimming the heap.
const REST: Duration = Duration::from_secs(12);
const MORE_MARKDOWN: &str = "# A plan\n\n1. *First*, read [the guide](https://example.com) and `src/main.py:3`.\n\
    2. Then change it — carefully, Émile → now.\n   - nested\n\n> A quotation.\n\n---\n\n```python\ndef total(items):\n    \
    \"\"\"Adds up.\"\"\"\n    return sum(items) + 1  # why\n```\n\n```sh\nls -l \"$HOME\"\n```\n\n";

fn project(binary: &Path, config: &str) -> Sandbox {
    let sandbox = Sandbox::new(binary);
    sandbox.configure(config);
    sandbox.model.page(
        "/v1/models",
        REAL_MODELS.replace("smollm2", "scripted").replace("4096", "60000").replace("8192", "60000"),
    );
    sandbox.write("project/AGENTS.md", "Keep it simple.\n");
    sandbox.write("project/.gitignore", "/target\n*.log\n");
    sandbox.write("project/src/main.py", "def main():\n    return 1\n");
    for number in 0..100 {
        sandbox.write(&format!("project/src/part{}/file{number}.py", number % 3), "def part():\n    return 0\n");
    }
    sandbox.commit();
    sandbox
}

/// Reasoning and Markdown, at first paced and then in a burst.
fn long_reply(ending: &str) -> Vec<Act> {
    let thought = Act::Reason("thinking it over, ".into());
    vec![
        Act::Repeat(10, vec![thought.clone(), Act::Pause(Duration::from_millis(20))]),
        Act::Repeat(1200, vec![thought, Act::Fresh]),
        Act::Repeat(20, vec![Act::text(MARKDOWN), Act::text(MORE_MARKDOWN)]),
        Act::text(ending),
    ]
}

/// One turn, in which the model makes each list of calls in a step of its own.
fn take_turn(sandbox: &Sandbox, terminal: &Terminal, prompt: &str, steps: &[Vec<Act>]) {
    let ending = format!("That was {prompt}.");
    sandbox.model.script(prompt, steps.iter().cloned().chain([long_reply(&ending)]));
    terminal.enter(prompt);
    terminal.wait_for_end(&ending);
}

/// A reply in chunks, on a connection that is to be kept.
fn as_real_servers_send(events: &str) -> Vec<Act> {
    let mut response =
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n".to_owned();
    for event in events.split_inclusive("\n\n").chain([""]) {
        response += &format!("{:x}\r\n{event}\r\n", event.len());
    }
    vec![Act::Http(response)]
}

/// A conversation that outgrows its context, is left alone for a while, and is later resumed.
fn talk(binary: &Path) {
    let sandbox = project(binary, CONTEXT);
    let terminal = sandbox.open(&[]);
    // A slip is mended with an arrow, backspace and ctrl+w, and then given up with ctrl+e and ctrl+u.
    terminal.send("a slip\x1b[D\x7f\x17\x05\x15");
    for turn in 0..60 {
        take_turn(&sandbox, &terminal, &format!("turn {turn}"), &[]);
        let prompt = format!("Où est {turn}?");
        sandbox.model.script(&prompt, [as_real_servers_send(&REAL_REPLY.replace("The", &format!("Reply {turn}:")))]);
        terminal.enter(&prompt);
        terminal.wait_for_end(&format!("Reply {turn}:"));
    }
    std::thread::sleep(REST);
    sandbox.run(&["stop"]).ok();
    let terminal = sandbox.open(&["--continue", "--yes"]);
    take_turn(&sandbox, &terminal, "one more", &[]);
    std::thread::sleep(REST);
}

fn everyday_calls() -> Vec<Vec<Act>> {
    let path = "src/main.py";
    let steps = json!([{ "id": "1", "content": "Mend it", "status": "in_progress", "priority": "high" }]);
    vec![
        vec![Act::Call("todowrite", json!({ "todos": steps }))],
        vec![
            Act::Call("read", json!({ "filePath": path })),
            Act::Call("read", json!({ "filePath": "src" })),
            Act::Call("grep", json!({ "pattern": r"def \w+", "include": "*.py" })),
            Act::Call("grep", json!({ "pattern": "return" })),
            Act::Call("grep", json!({ "pattern": "main|total" })),
            Act::Call("glob", json!({ "pattern": "**/*.py" })),
        ],
        vec![Act::Call("write", json!({ "filePath": path, "content": "def main():\n    return 2\n" }))],
        vec![Act::Call("edit", json!({ "filePath": path, "oldString": "2", "newString": "3" }))],
        vec![Act::bash("git status --short && echo more >> notes.txt; seq 3000 | tail -n 2500")],
        vec![Act::bash(
            r#"cd src; for file in *.py; do LANG=C wc -l "$file"; done; echo "in $(pwd): ${HOME:-none}" 2>&1"#,
        )],
    ]
}

/// Tools, in the sandbox and out of it, and an approval.
fn work(binary: &Path) {
    let sandbox = project(binary, CONTEXT);
    for flag in ["--auto", "--yes"] {
        let terminal = sandbox.open(&[flag]);
        for turn in 0..10 {
            take_turn(&sandbox, &terminal, &format!("job {turn}"), &everyday_calls());
        }
        take_turn(&sandbox, &terminal, "a real call", &[as_real_servers_send(REAL_CALL)]);
        std::thread::sleep(REST);
    }
    let terminal = sandbox.open(&["--continue"]);
    sandbox.model.script("ask", [vec![Act::bash("touch asked")]]);
    terminal.enter("ask");
    terminal.wait_for("always");
    terminal.enter("y");
    terminal.wait_for_end("Done: ask");
}

/// Reading what a turn has changed, in a narrow terminal and side by side.
fn review(binary: &Path) {
    let sandbox = project(binary, CONTEXT);
    sandbox.sh("seq -f 'let total = price * %g; // cents' 3000 > src/long.rs");
    sandbox.commit();
    let terminal = sandbox.open(&["--yes"]);
    let change =
        "sed -i 's/return/yield/' src/*/*.py; sed -i '/[0-4];/s/price/cost/' src/long.rs; seq 5000 > src/new.txt";
    take_turn(&sandbox, &terminal, "change", &[vec![Act::bash(change)], everyday_calls().concat()]);
    for columns in [100, 160] {
        terminal.resize(columns, 40);
        terminal.enter("/diff");
        terminal.wait_for("long.rs");
        terminal.send("]nnj ");
        terminal.wait_for("cost");
        terminal.send("]]]");
        terminal.wait_for("yield");
        terminal.send("G?");
        terminal.wait_for("back to the diff");
        terminal.send("?q");
        terminal.wait_for_end("That was change.");
    }
}

/// The APIs of hosted models, over TLS.
fn hosted(binary: &Path) {
    let sandbox = project(binary, "");
    let (url, authority) = testkit::behind_tls(&sandbox.model);
    sandbox.write("home/ca.pem", authority);
    for api in ["anthropic", "responses"] {
        sandbox.configure(&format!(
            "ca_file = 'ca.pem'\n[providers.hosted]\napi = '{api}'\nbase_url = '{url}'\napi_key_env = 'OPENAI_API_KEY'\n\
             models.big = {{ context = 200000, price = {{ input = 3, output = 15 }} }}"
        ));
        let terminal = sandbox.open(&["--auto", "--model", "hosted/big"]);
        take_turn(&sandbox, &terminal, api, &everyday_calls());
    }
}

/// Tasks in worktrees, a loop and a subagent, under the board.
fn tasks(binary: &Path) {
    let sandbox = project(binary, CONTEXT);
    let board = Terminal::sized(sandbox.command(&["board"]), 200, 50);
    board.wait_for("0 tasks");
    let delegate = vec![Act::Call("task", json!({ "subagent_type": "explore", "prompt": "look" }))];
    sandbox.model.script("work", everyday_calls().into_iter().chain([delegate, long_reply("Finished.")]));
    for name in ["one", "two"] {
        sandbox.run(&["spawn", "--name", name, "work"]).ok();
    }
    board.wait_for("2 done");
    sandbox.run(&["loop", "--session", "one", "--auto", "--until", "test -e ran || ! touch ran", "again"]).ok();
    std::thread::sleep(REST);
    sandbox.run(&["run", "--auto", "work"]).ok();
}

/// Hooks, an MCP server and the gateway.
fn extend(binary: &Path) {
    let sandbox = project(binary, &format!("mcp.odd.command = ['sh', '../server.sh', 'greet']\n{CONTEXT}"));
    sandbox.write("server.sh", include_str!("../../../tests/skein/helpers/mcp-server.sh"));
    let group = json!([{ "matcher": "Bash|Edit", "hooks": [{ "type": "command", "command": "cat >/dev/null" }] }]);
    sandbox.write("home/hooks.json", json!({ "hooks": { "PreToolUse": group, "PostToolUse": group } }).to_string());
    let terminal = sandbox.open(&["--yes"]);
    let gateway = Gateway::start(&sandbox, &[]);
    let _subscriber = gateway.subscribe("/event");
    let mut steps = everyday_calls();
    steps.push(vec![Act::Call("odd_greet", json!({}))]);
    take_turn(&sandbox, &terminal, "extend", &steps);
}
