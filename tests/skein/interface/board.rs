//! The board, and tasks from their spawning to their merging.

use crate::{key, read, sandbox, say, task, write};
use host::process::Signal;
use testkit::{Act, Gate, Sandbox, Terminal, assert_has, poll, wait_until};

/// The task's line in the list, which is above the first rule.
fn line_of<'a>(screen: &'a str, name: &str) -> Option<&'a str> {
    let mut list = screen.lines().take_while(|line| !line.starts_with('─'));
    list.find(|line| line.trim_start_matches(['›', '└', ' ']).starts_with(&format!("{name} ")))
}

#[track_caller]
fn wait_for_line(terminal: &Terminal, name: &str, text: &str) -> String {
    let shows = |screen: &str| line_of(screen, name).is_some_and(|line| line.contains(text));
    terminal.wait_until(&format!("{text:?} in the line of {name}"), shows)
}

/// The rows may move under a click, so it is repeated until it has hit.
#[track_caller]
fn select(terminal: &Terminal, name: &str) {
    let selected = poll(|| {
        let screen = terminal.screen();
        let line = line_of(&screen, name).ok_or(())?;
        if line.starts_with('›') {
            return Ok(());
        }
        let y = screen.lines().position(|other| other == line).unwrap() + 1;
        terminal.send(&format!("\x1b[<0;5;{y}M\x1b[<0;5;{y}m"));
        Err(())
    });
    assert!(selected.is_ok(), "{name} was never selected:\n{}", terminal.screen());
}

#[track_caller]
fn merge(terminal: &Terminal, name: &str, outcome: &str) -> String {
    select(terminal, name);
    terminal.send("m");
    terminal.wait_for(&format!("Merge {name}?"));
    terminal.enter("");
    wait_for_line(terminal, name, outcome)
}

fn open_board(sandbox: &Sandbox) -> Terminal {
    let terminal = Terminal::start(sandbox.command(&["board"]));
    terminal.wait_for("q quit");
    terminal
}

/// Scripts five tasks. `gamma` stops at the gate, and `delta` changes the same line as it.
fn script_five_tasks(sandbox: &Sandbox, gate: &Gate) {
    let model = &sandbox.model;
    let rewrite = |content| [vec![read("shared.txt")], vec![write("shared.txt", content)]];
    model.script("do alpha", [vec![write("alpha.txt", "the work of alpha\n")]]);
    model.script("do beta", [vec![Act::bash("echo beta >> beta.txt")]]);
    let [look, change] = rewrite("gamma\n");
    model.script("do gamma", [[vec![Act::text("Half way."), Act::wait(gate)], look].concat(), change]);
    model.script("do delta", rewrite("delta\n"));
    model.script("do omega", [vec![write("BROKEN", "")]]);
    let mending = rewrite("gamma and delta\n");
    model.respond(move |request| {
        let is_handed_back = request.has_tools() && request.prompt().contains("shared.txt");
        is_handed_back.then(|| mending.get(request.step()).cloned().unwrap_or(vec![Act::text("Mended.")]))
    });
}

#[test]
fn five_tasks_go_from_spawn_to_merge_through_an_approval_a_kill_a_conflict_and_a_failed_check() {
    let sandbox = sandbox();
    sandbox.configure("worktree.check = 'if [ -e BROKEN ]; then echo it is broken; exit 1; fi'");
    sandbox.write("project/shared.txt", "first\n");
    sandbox.commit();
    let gate = Gate::default();
    script_five_tasks(&sandbox, &gate);

    let terminal = sandbox.open(&[]);
    terminal.enter("/spawn --name beta --approval ask do beta");
    terminal.wait_for("ctrl+t 1 task needs you");
    assert_has(&terminal.written(), &["\x1b]9;skein: 1 task needs you\x07\x07"]);
    terminal.send(&key::ctrl('t'));
    for name in ["alpha", "gamma", "delta", "omega"] {
        terminal.enter(&format!("t--name {name} --approval edits do {name}"));
        wait_for_line(&terminal, name, if name == "gamma" { "running" } else { "done" });
    }
    gate.wait_for_arrivals(1);
    assert_eq!(sandbox.sh("git status --porcelain"), "");

    let killed = sandbox.signal("session", Signal::SIGKILL);
    sandbox.worker_when("session", |worker| worker.pid.is_some_and(|pid| pid != killed));
    gate.open();
    wait_for_line(&terminal, "gamma", "done");

    // The one that waits is first, and the selection has stayed on it.
    let screen = terminal.wait_for("Run this command?");
    assert!(screen.lines().nth(2).unwrap().starts_with("› beta"), "{screen}");
    assert_has(&screen, &["│ echo beta >> beta.txt", "5 tasks · 1 needs you"]);
    terminal.send("y");
    wait_for_line(&terminal, "beta", "done");

    select(&terminal, "alpha");
    terminal.send("d");
    assert_has(&terminal.wait_for("would bring"), &["+ the work of alpha"]);
    terminal.send("d");
    for name in ["alpha", "beta", "gamma"] {
        merge(&terminal, name, "merged");
    }
    let files = || ["alpha.txt", "beta.txt", "shared.txt"].map(|name| sandbox.read(&format!("project/{name}")));
    assert_eq!(files(), ["the work of alpha\n", "beta\n", "gamma\n"]);

    let head = sandbox.sh("git rev-parse HEAD");
    assert_has(&merge(&terminal, "omega", "✗ check"), &["│ it is broken"]);
    assert_has(&merge(&terminal, "delta", "conflict"), &["it conflicts in shared.txt", "h hand back"]);
    assert_eq!(sandbox.sh("git rev-parse HEAD; git status --porcelain"), head);

    terminal.send("h");
    terminal.wait_for("Mended.");
    wait_for_line(&terminal, "delta", "done");
    merge(&terminal, "delta", "merged");
    assert_eq!(sandbox.read("project/shared.txt"), "gamma and delta\n");

    select(&terminal, "omega");
    terminal.enter("x");
    terminal.wait_for("Drop omega anyway");
    terminal.send("F");
    terminal.wait_until("omega to go", |screen| screen.contains("4 tasks · 4 done"));
    assert!(!sandbox.path("project/BROKEN").exists());
    assert_eq!(sandbox.sh("git status --porcelain"), "");
}

#[test]
fn a_task_is_opened_in_its_own_mode_and_the_terminal_gets_its_own_back() {
    let sandbox = sandbox();
    sandbox.commit();
    sandbox.model.script("risk it", [vec![Act::bash("touch risked")]]);
    sandbox.run(&["spawn", "--name", "careful", "--approval", "ask", "begin"]).ok();
    let terminal = sandbox.open(&["--yes"]);
    say(&terminal, "my own");
    terminal.send(&format!("my draft{}", key::ctrl('t')));
    wait_for_line(&terminal, "careful", "done");
    select(&terminal, "careful");
    terminal.enter("");
    assert!(!terminal.wait_for("ctrl+t board").contains("--yes"));
    terminal.enter("risk it");
    terminal.wait_for("Run this command?");

    terminal.send(&key::ctrl('t'));
    assert_has(&wait_for_line(&terminal, "careful", "waiting"), &["› careful"]);
    terminal.send(key::ESC);
    assert_has(&terminal.wait_for("Done: my own"), &["› my draft", "--yes"]);
}

#[test]
fn the_board_steers_denies_and_cancels_and_outlives_its_renderer() {
    let sandbox = sandbox();
    sandbox.commit();
    let gate = Gate::default();
    sandbox.model.script("delegate", [vec![task("general", "look around")]]);
    sandbox.model.script("look around", [vec![Act::text("Looking."), Act::wait(&gate)]]);
    sandbox.model.script("risk it", [vec![Act::bash("touch risked")]]);
    sandbox.run(&["spawn", "--name", "parent", "--yes", "delegate"]).ok();
    sandbox.run(&["spawn", "--name", "careful", "--approval", "ask", "begin"]).ok();
    let mut terminal = open_board(&sandbox);
    wait_for_line(&terminal, "careful", "done");
    terminal.wait_for("└ ");

    select(&terminal, "careful");
    terminal.send("srisk");
    terminal.wait_for("› risk");
    terminal.blank();
    let killed = sandbox.signal("renderer:1", Signal::SIGKILL);
    crate::wait_for_death(killed);
    terminal.wait_for("Say to careful");
    terminal.enter(" it");
    terminal.wait_for("Run this command?");
    terminal.enter("nnot today");
    wait_until("the reason to reach the model", || sandbox.model.last_request().has("not today"));
    wait_for_line(&terminal, "careful", "done");

    select(&terminal, "parent");
    terminal.send(key::DOWN);
    terminal.wait_until("the subagent", |screen| screen.contains("› └ ") && screen.contains("Looking."));
    terminal.enter("");
    terminal.wait_until("its own screen", |screen| screen.contains("ctrl+t board") && screen.contains("┃ look around"));
    terminal.send(&key::ctrl('t'));
    terminal.wait_for("› └ ");

    select(&terminal, "parent");
    terminal.enter("c");
    terminal.wait_until("the work to end", |screen| line_of(screen, "parent").is_some() && !screen.contains("running"));
    terminal.send("q");
    assert!(terminal.wait_for_exit().success());
}
