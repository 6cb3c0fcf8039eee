//! A finished turn's calls are folded into one line.

use crate::{allow, deny, edit, key, read, sandbox, write};
use testkit::{Act, Gate, Sandbox, Terminal, assert_has};

fn at_80_by_24(sandbox: &Sandbox, args: &[&str]) -> Terminal {
    let terminal = Terminal::sized(sandbox.command(args), 80, 24);
    terminal.wait_for("ctrl+p commands");
    terminal
}

/// Each step prints seven lines, of which the last is `end of N.`
fn commands(count: usize) -> Vec<Vec<Act>> {
    (1..=count).map(|no| vec![Act::text("Next."), Act::bash(format!("seq 6; printf 'end of %s.' {no}"))]).collect()
}

#[test]
fn a_finished_turn_fits_the_screen_with_its_failures_and_opens_again() {
    let sandbox = sandbox();
    sandbox.write("project/a.txt", "one\ntwo\n");
    let gate = Gate::default();
    let steps = [
        vec![Act::text("I will look."), read("a.txt"), read("absent.txt")],
        vec![edit("a.txt", "one", "uno\neins")],
        vec![edit("a.txt", "two", "dos"), write("b.txt", &"line\n".repeat(30))],
        vec![Act::bash("touch refused")],
        vec![Act::bash("touch allowed")],
        vec![Act::wait(&gate), Act::text("All mended.")],
    ];
    sandbox.model.script("go", steps);
    sandbox.configure("permission.edit = 'allow'");
    let terminal = at_80_by_24(&sandbox, &[]);
    terminal.enter("go");
    terminal.wait_for("then enter · touch refused");
    deny(&terminal);
    terminal.wait_for("then enter · touch allowed");
    allow(&terminal);
    assert!(!terminal.wait_for("✓ bash touch allowed").contains("┃ go"));
    gate.open();

    let folded = [
        "┃ go",
        "▸ 7 calls, 1 failed · 2 files edited +33 -2",
        "✗ read absent.txt",
        "touch refused · denied",
        "All mended.",
    ];
    let screen = terminal.wait_for_end("┃ go");
    assert_has(&screen, &folded);
    assert!(!screen.contains('✓') && !screen.contains("I will look."), "{screen}");
    assert_has(&at_80_by_24(&sandbox, &["--continue"]).wait_for("All mended."), &folded);

    terminal.click("▸ 7 calls");
    assert_has(&terminal.wait_for("▾ 7 calls"), &["I will look.", "✓ read a.txt"]);
    terminal.click("▾ 7 calls");
    assert_has(&terminal.wait_for("▸ 7 calls"), &folded);
    terminal.send(&key::ctrl('o'));
    terminal.wait_for("✓ bash touch allowed");
}

#[test]
fn a_search_and_a_selection_reach_into_a_fold_that_is_longer_than_the_window() {
    let sandbox = sandbox();
    sandbox.model.script("go", commands(110));
    sandbox.run(&["run", "--yes", "go"]).ok();
    let terminal = at_80_by_24(&sandbox, &["--continue"]);
    assert_has(&terminal.wait_for("▸ 110 calls"), &["▸ you    go", "Done: go"]);

    terminal.send(&"\x1b[1;2A".repeat(2));
    terminal.wait_for("▌ │ end of 110.");
    terminal.send(key::ESC);
    terminal.wait_until("the step to fold again", |screen| !screen.contains("end of 110."));
    terminal.send(&format!("{}end of 7.", key::ctrl('f')));
    terminal.wait_for("▌ │ end of 7.");
}

#[test]
fn nothing_folds_under_a_reader_who_has_scrolled_up() {
    let sandbox = sandbox();
    let gate = Gate::default();
    sandbox.model.script("go", [commands(8), vec![vec![Act::text("Nearly."), Act::wait(&gate)]]].concat());
    let terminal = at_80_by_24(&sandbox, &["--yes"]);
    terminal.enter("go");
    terminal.wait_for("Nearly.");
    terminal.send(key::PAGE_UP);
    let before = terminal.wait_for("more below: ctrl+end · Working · ");
    gate.open();
    let after = terminal.wait_for("more below: ctrl+end · Took ");
    assert!(after.lines().take(18).eq(before.lines().take(18)), "{before}{after}");
    terminal.send(key::BOTTOM);
    terminal.wait_for("▸ 8 calls");
}

#[test]
fn a_failure_that_was_mended_does_not_look_like_the_last_word() {
    let sandbox = sandbox();
    let calls = [Act::bash("cat a.txt"), write("a.txt", "a\n"), Act::bash("cat a.txt"), Act::bash("cat a.txt")];
    sandbox.model.script("go", calls.map(|call| vec![call]));
    let terminal = at_80_by_24(&sandbox, &["--yes"]);
    terminal.enter("go");
    assert_has(&terminal.wait_for_end("▸ 4 calls"), &["✗ bash cat a.txt\n  ✓ bash cat a.txt\n\n  Done: go"]);
}

#[test]
fn a_question_and_the_users_reply_are_not_folded() {
    let sandbox = sandbox();
    let question = Act::Call("question", serde_json::json!({ "question": "Which one?", "options": ["red", "blue"] }));
    sandbox.model.script("go", [vec![vec![question]], commands(3)].concat());
    let terminal = at_80_by_24(&sandbox, &["--yes"]);
    terminal.enter("go");
    terminal.wait_for("Type your answer");
    terminal.enter("2");
    assert_has(&terminal.wait_for_end("▸ 4 calls"), &["Which one?", "The user answered: blue"]);
}

#[test]
fn an_edit_whose_check_has_failed_stays_in_view_with_the_edit_that_mends_it() {
    let sandbox = sandbox();
    sandbox.configure(r#"after_edit = [{ files = "*.txt", command = '! grep bad "$FILE"' }]"#);
    let steps = [
        write("fine.txt", "good\n"),
        write("mended.txt", "bad\n"),
        edit("mended.txt", "bad", "good"),
        write("broken.txt", "bad\n"),
        write("unchecked.md", "bad\n"),
    ];
    sandbox.model.script("go", steps.map(|call| vec![call]));
    sandbox.run(&["run", "--yes", "go"]).ok();

    let screen = at_80_by_24(&sandbox, &["--continue"]).wait_for("▸ 5 calls");
    let failed = ["5 calls, 2 failed", "✗ write mended.txt · check failed", "✗ write broken.txt · check failed"];
    assert_has(&screen, &failed);
    assert_has(&screen, &["✓ edit mended.txt"]);
    assert!(!screen.contains("fine.txt") && !screen.contains("unchecked.md"), "{screen}");
}
