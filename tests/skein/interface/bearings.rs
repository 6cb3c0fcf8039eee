//! What tells the user where they are, and how the work is going.

use crate::{key, sandbox};
use serde_json::json;
use testkit::{Act, ClaudeLog, Gate, Sandbox, Terminal, assert_has, wait_until};

fn at_80_by_24(sandbox: &Sandbox, args: &[&str]) -> Terminal {
    let terminal = Terminal::sized(sandbox.command(args), 80, 24);
    terminal.wait_for("ctrl+p commands");
    terminal
}

fn row_with<'a>(screen: &'a str, text: &str) -> &'a str {
    screen.lines().find(|row| row.contains(text)).unwrap_or_default()
}

/// The number that follows `label` on its row.
fn number_after(screen: &str, label: &str) -> Option<f64> {
    let rest = screen.split_once(label)?.1.trim_start();
    let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    Some(number.parse::<f64>().ok()? * if unit.starts_with('k') { 1000.0 } else { 1.0 })
}

fn steps(statuses: [&str; 2]) -> Act {
    let todos = [("Find the fault", statuses[0]), ("Mend it", statuses[1])];
    let todos = todos.map(|(content, status)| json!({ "content": content, "status": status }));
    Act::Call("todowrite", json!({ "todos": todos }))
}

#[test]
fn the_title_the_branch_and_the_mode_are_shown_and_kept_up_to_date() {
    let sandbox = sandbox();
    sandbox.commit();
    sandbox.sh("git checkout -qb first");
    let terminal = at_80_by_24(&sandbox, &[]);
    assert_has(&terminal.wait_for("project · first ─"), &["· ask"]);
    terminal.enter("Mend the cart");
    assert_has(&terminal.wait_for_end("Done: Mend"), &["─ Mend the cart ─"]);
    terminal.enter("!git checkout -qb second");
    terminal.wait_for_end("project · second ─");
    sandbox.sh("git checkout -qb third");
    terminal.send("\x1b[I");
    terminal.enter(&format!("/rename {}", "long ".repeat(30)));
    terminal.wait_until("a title that is cut", |screen| row_with(screen, "─ long").ends_with("project · third ─"));
}

#[test]
fn the_terminals_title_says_the_state_and_is_restored() {
    let sandbox = sandbox();
    sandbox.model.script("go", [vec![Act::bash("touch made")]]);
    let mut terminal = Terminal::lasting(sandbox.command(&[]));
    let wait_for_title = |title: &str| {
        wait_until(title, || {
            terminal.written().rsplit("\x1b]2;").next().unwrap().starts_with(&format!("{title}\x1b\\"))
        })
    };
    wait_for_title("skein · project");
    terminal.enter("go");
    wait_for_title("? go · project");
    terminal.wait_for("Run this command?");
    crate::allow(&terminal);
    terminal.wait_for_end("Done: go");
    wait_for_title("go · project");
    terminal.paste("/rename a\x07\x1b]0;b");
    terminal.enter("");
    wait_for_title("a␇␛]0;b · project");
    terminal.send("\x04");
    terminal.wait_for_exit();
    wait_until("the title to be restored", || terminal.written().contains("\x1b[23;2t"));
    let written = terminal.written();
    assert!(written.find("\x1b[22;2t").unwrap() < written.find("\x1b]2;").unwrap());
    assert!(written.rfind("\x1b]2;") < written.find("\x1b[23;2t"));
}

#[test]
fn a_turn_and_a_running_call_show_their_time_even_after_a_restart() {
    let sandbox = sandbox();
    let gate = Gate::default();
    let wait = Act::bash("until [ -e on ]; do sleep 0.05; done");
    let answer = vec![Act::text("word ".repeat(80)), Act::wait(&gate), Act::usage(4100, 1200)];
    sandbox.model.script("go", [vec![wait, Act::usage(4000, 300)], answer]);
    let terminal = at_80_by_24(&sandbox, &["--yes"]);
    terminal.enter("go");
    let call_time = |screen: &str| number_after(screen, "; done · ").unwrap_or(0.0);
    let before = call_time(&terminal.wait_until("two seconds of the call", |screen| call_time(screen) >= 2.0));
    sandbox.run(&["restart", "renderer"]).ok();
    terminal.send("x");
    let screen = terminal.wait_until("the call's time", |screen| screen.contains("› x") && call_time(screen) > 0.0);
    assert!(call_time(&screen) >= before && number_after(&screen, "Working · ") >= Some(before), "{screen}");

    sandbox.write("project/on", "");
    terminal.wait_until("a rate", |screen| row_with(screen, "~400 tokens out · ~").contains("/s"));
    gate.open();
    let screen = terminal.wait_for_end("1.5k tokens out");
    assert!(number_after(&screen, "Took ") >= Some(before), "{screen}");
    let other = sandbox.open(&["--continue"]);
    let figures = row_with(&screen, "Took ").trim_end_matches('─');
    assert_has(&other.wait_for(figures), &["5.3k tokens"]);
}

#[test]
fn the_steps_are_pinned_until_they_are_done() {
    let sandbox = sandbox();
    let gate = Gate::default();
    let long = Act::text("A line.\n".repeat(60));
    sandbox.model.script("go", [vec![steps(["completed", "in_progress"])], vec![long, Act::wait(&gate)]]);
    sandbox.model.script("finish", [vec![steps(["completed", "completed"])]]);
    let terminal = at_80_by_24(&sandbox, &[]);
    terminal.enter("go");
    let is_pinned = |screen: &str| screen.contains("[x] Find the fault\n  [>] Mend it") && !screen.contains("✓ steps");
    terminal.wait_until("the steps under a long answer", is_pinned);
    gate.open();
    terminal.wait_for_end("Steps · 1 of 2 done · Mend it");
    at_80_by_24(&sandbox, &["--continue"]).wait_for("Steps · 1 of 2 done · Mend it");

    terminal.enter("finish");
    terminal.wait_until("the steps to go", |screen| screen.contains("Done: finish") && !screen.contains("Steps ·"));
    assert_has(&terminal.wait_for_end("Done: finish"), &["✓ steps 2 of 2 done"]);
    terminal.enter("/undo");
    terminal.wait_for("No, leave it");
    terminal.enter("");
    terminal.wait_for("Steps · 1 of 2 done");
}

#[test]
fn a_job_is_shown_while_it_runs() {
    let sandbox = sandbox();
    let job = Act::Call("bash", json!({ "command": "until [ -e on ]; do sleep 0.05; done", "background": true }));
    sandbox.model.script("go", [vec![job]]);
    let terminal = at_80_by_24(&sandbox, &["--yes"]);
    terminal.enter("go");
    let screen = terminal.wait_for_end("Done: go");
    assert_has(&screen, &["1 job running · until [ -e on ]", "/jobs lists them"]);
    terminal.enter("/jobs");
    let screen = terminal.wait_for("s · until [ -e on ]; do sleep 0.05; done");
    let id = sandbox.json(&["jobs"])[0]["id"].as_str().unwrap().to_owned();
    assert!(number_after(&screen, &format!("{id}  up ")).is_some(), "{screen}");
    terminal.send(key::ESC);
    let other = at_80_by_24(&sandbox, &[]);
    other.enter("/jobs");
    other.wait_for("This session has no background job.");
    terminal.wait_for("1 job running");
    sandbox.write("project/on", "");
    terminal.wait_until("the job to go", |screen| !screen.contains("1 job running"));
    terminal.enter("/jobs");
    terminal.wait_for("No background job is running.");
}

#[test]
fn a_turns_end_has_the_local_time_of_day() {
    let sandbox = sandbox();
    let terminal = in_zone(&sandbox, "EAST-5:30");
    assert_turn_ends_ahead_of_utc(&terminal, "hello", 330);
    terminal.enter("/new");
    assert_turn_ends_ahead_of_utc(&terminal, "again", 330);
}

#[test]
fn each_terminal_has_the_time_of_its_own_zone() {
    let sandbox = sandbox();
    let _first = in_zone(&sandbox, "EAST-5:30");
    assert_turn_ends_ahead_of_utc(&in_zone(&sandbox, "FAR-9"), "hello", 540);
}

fn in_zone(sandbox: &Sandbox, zone: &str) -> Terminal {
    let mut command = sandbox.command(&[]);
    command.env("TZ", zone);
    let terminal = Terminal::sized(command, 80, 24);
    terminal.wait_for("ctrl+p commands");
    terminal
}

#[track_caller]
fn assert_turn_ends_ahead_of_utc(terminal: &Terminal, prompt: &str, minutes: u64) {
    let local_time = || host::timestamp(host::now_ms() + minutes * 60_000)[11..16].to_owned();
    let before = local_time();
    terminal.enter(prompt);
    terminal.wait_for(&format!("Done: {prompt}"));
    let screen = terminal.wait_for(" · ended ");
    assert!([before, local_time()].iter().any(|time| row_with(&screen, "Took ").contains(time)), "{screen}");
}

#[test]
fn steps_that_were_left_stay_one_row_until_the_model_takes_them_up() {
    let sandbox = sandbox();
    let gates = [Gate::default(), Gate::default()];
    let list = || steps(["in_progress", "pending"]);
    sandbox.model.script("go", [vec![list()]]);
    let other = [vec![Act::text("Elsewhere."), Act::wait(&gates[0]), list()], vec![Act::wait(&gates[1])]];
    sandbox.model.script("other", other);
    let terminal = at_80_by_24(&sandbox, &[]);
    terminal.enter("go");
    terminal.wait_for_end("Steps · 0 of 2 done · Find the fault");
    terminal.enter("other");
    assert_has(&terminal.wait_for("Elsewhere."), &["Steps · 0 of 2 done · Find the fault"]);
    gates[0].open();
    terminal.wait_for("[ ] Mend it");
}

#[test]
fn a_calls_line_says_what_came_of_it_also_in_a_stored_session() {
    let sandbox = sandbox();
    let long = format!("{}/a.txt", "folder".repeat(14));
    sandbox.write(&format!("project/{long}"), "a line of some length\n".repeat(1500));
    sandbox.write("project/b.txt", "one\nneedle\nneedle too\n");
    let calls = vec![
        Act::Call("read", json!({ "filePath": long })),
        Act::Call("grep", json!({ "pattern": "needle" })),
        Act::Call("grep", json!({ "pattern": "absent" })),
        Act::Call("glob", json!({ "pattern": "*.txt" })),
        Act::Call("edit", json!({ "filePath": "b.txt", "oldString": "one", "newString": "1\n2\n3\n4" })),
    ];
    sandbox.model.script("go", [calls]);
    let outcomes = ["… · 1500 lines", "needle · 2 matches", "absent · no matches", "*.txt · 2 files", "b.txt · +4 -1"];
    let terminal = at_80_by_24(&sandbox, &["--yes"]);
    terminal.enter("go");
    terminal.wait_for_end("Done: go");
    for terminal in [terminal, at_80_by_24(&sandbox, &["--continue"])] {
        terminal.click("▸ 5 calls");
        assert_has(&terminal.wait_for("▾ 5 calls"), &outcomes);
    }
}

#[test]
fn an_imported_session_has_its_outcomes_and_its_steps() {
    let sandbox = sandbox();
    let mut log = ClaudeLog::new(&sandbox, "main");
    log.user(json!("fix it"), json!({}));
    log.call("r1", "c1", "Read", json!({ "file_path": "a.py" }));
    log.result("c1", "     1→x = 1\n     2→y = 2");
    log.call("r2", "c2", "TodoWrite", json!({ "todos": [{ "content": "Mend it", "status": "pending" }] }));
    log.result("c2", "Todos have been modified.");
    sandbox.run(&["import", "claude"]).ok();
    let terminal = sandbox.open(&["--session", &sandbox.session()]);
    terminal.wait_for("read a.py · 2 lines");
    terminal.wait_for("Steps · 0 of 1 done · Mend it");
}

#[test]
fn context_shows_what_fills_it() {
    let sandbox = sandbox();
    crate::configure_mcp(&sandbox, "greet", "");
    sandbox.write("project/AGENTS.md", "Be brief. ".repeat(200));
    sandbox.write("project/.agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up.\n---\nTidy.\n");
    sandbox.write("project/a.txt", format!("{}\n", "x".repeat(996)).repeat(8));
    let read = Act::Call("read", json!({ "filePath": "a.txt" }));
    sandbox.model.script("go", [vec![read], vec![Act::text("word ".repeat(800) + "The end."), Act::usage(6000, 1000)]]);
    let terminal = at_80_by_24(&sandbox, &["--yes"]);
    terminal.enter("/context");
    let screen = terminal.wait_for("estimated from sizes");
    assert!(screen.contains("none yet") && number_after(&screen, "Messages") == Some(0.0), "{screen}");
    terminal.send(key::ESC);
    terminal.enter("go");
    terminal.wait_for_end("The end.");

    terminal.enter("/context");
    let screen = terminal.wait_for("estimated from sizes");
    let shown = |label| number_after(&screen, label).unwrap();
    assert_eq!(shown("Last step"), 7000.0, "{screen}");
    // The provider has counted 6,000 tokens for all but the last answer.
    let sent = ["System prompt", "Instructions", "Skills", "Tools", "MCP tools", "Tool output"].map(shown);
    assert!(sent.iter().all(|tokens| *tokens > 0.0), "{screen}");
    assert!((5800.0..6100.0).contains(&sent.iter().sum::<f64>()), "{screen}");
    // The call's output has 8,000 bytes, the answer 4,000, and the instructions 2,000 and a heading.
    let bytes = |label| shown(label) * 8000.0 / shown("Tool output");
    assert!((3800.0..4400.0).contains(&bytes("Messages")), "{screen}");
    assert!((1900.0..2500.0).contains(&bytes("Instructions")), "{screen}");
    let system = sandbox.model.last_request().texts("system")[0].len() as f64;
    assert!((bytes("System prompt") + bytes("Instructions") - system).abs() < 400.0, "{system} in {screen}");
}
