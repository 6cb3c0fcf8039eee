//! Selecting with the mouse, links, and the count of a search's matches.

use crate::{key, sandbox};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use std::collections::BTreeSet;
use testkit::{Act, Gate, Sandbox, Terminal, wait_for};

/// Over SSH a copy goes to the terminal, where a test can read it.
fn remote(sandbox: &Sandbox) -> Terminal {
    let mut command = sandbox.command(&["--yes"]);
    command.env("SSH_CONNECTION", "a b c d");
    let terminal = Terminal::start(command);
    terminal.wait_for("ctrl+p commands");
    terminal
}

/// The column and the row at which `text` begins, as the mouse reports them.
fn cell_of(screen: &str, text: &str) -> (usize, usize) {
    let found =
        screen.lines().enumerate().find_map(|(y, row)| Some((row[..row.find(text)?].chars().count() + 1, y + 1)));
    found.unwrap()
}

fn copied(terminal: &Terminal) -> Option<String> {
    let written = terminal.written();
    let encoded = written.rsplit_once("\x1b]52;c;")?.1.split_once('\x07')?.0;
    String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
}

fn links(terminal: &Terminal) -> BTreeSet<String> {
    let written = terminal.written();
    let urls = written.split("\x1b]8;;").skip(1).filter_map(|rest| rest.split_once("\x1b\\"));
    urls.map(|(url, _)| url.to_owned()).filter(|url| !url.is_empty()).collect()
}

#[test]
fn a_drag_copies_what_was_under_the_mouse_while_a_reply_streams() {
    let sandbox = sandbox();
    let gate = Gate::default();
    let reply = vec![Act::text("Alpha beta\ngamma 击 delta\n"), Act::wait(&gate), Act::text("More.\n".repeat(80))];
    sandbox.model.script("go", [reply]);
    let terminal = remote(&sandbox);
    terminal.enter("go");
    let (x, y) = cell_of(&terminal.wait_for("delta"), "beta");
    let background = || terminal.look(|screen| screen.cell(y as u16 - 1, x as u16).unwrap().bgcolor());
    let unmarked = background();
    terminal.send(&format!("\x1b[<0;{x};{y}M\x1b[<32;9;{}M", y + 1));
    testkit::wait_until("the selection to be marked", || background() != unmarked);
    gate.open();
    sandbox.event("turn.ended");
    terminal.send(&format!("\x1b[<0;9;{}m", y + 1));
    assert_eq!(wait_for("a copy", || copied(&terminal)), "beta\ngamma 击");
    terminal.wait_for_end("More.");
}

#[test]
fn a_drag_past_an_edge_scrolls_and_copies_all_that_it_passed() {
    let sandbox = sandbox();
    let lines =
        |range: std::ops::RangeInclusive<u32>| range.map(|no| format!("line {no}.")).collect::<Vec<_>>().join("\n");
    sandbox.model.script("go", [vec![Act::text(lines(1..=60))]]);
    let terminal = remote(&sandbox);
    terminal.enter("go");
    let (_, y) = cell_of(&terminal.wait_for_end("line 60."), "line 50.");
    terminal.send(&format!("\x1b[<0;40;{y}M\x1b[<32;1;1M"));
    let (x, y) = cell_of(&terminal.wait_until("the top", |screen| screen.starts_with("\n┃ go")), "line 2.");
    terminal.send(&format!("\x1b[<32;{x};{y}M\x1b[<0;{x};{y}m"));
    assert_eq!(wait_for("a copy", || copied(&terminal)), lines(2..=50));

    let (x, y) = cell_of(&terminal.wait_for("more below"), "line 5.");
    terminal.send(&format!("\x1b[<0;{x};{y}M\x1b[<32;1;30M"));
    terminal.wait_for("line 60.");
    terminal.send("\x1b[<0;1;30m");
    testkit::wait_until("a second copy", || copied(&terminal) == Some(lines(5..=60)));
}

#[test]
fn a_drag_opens_nothing_and_a_click_copies_nothing() {
    let sandbox = sandbox();
    sandbox.model.script("go", [vec![Act::Reason("Pondering.".into()), Act::text("Answer.")]]);
    let terminal = remote(&sandbox);
    terminal.enter("go");
    let (x, y) = cell_of(&terminal.wait_for_end("Answer."), "Reasoning");
    terminal.send(&format!("\x1b[<0;{x};{y}M\x1b[<32;{0};{y}M\x1b[<0;{0};{y}m", x + 5));
    assert!(!terminal.wait_for("Sent 6 B").contains("Pondering."));
    terminal.click("Reasoning");
    terminal.wait_for("Pondering.");
    assert_eq!(terminal.written().matches("\x1b]52;").count(), 1);

    // A release that never comes does not leave the screen still.
    terminal.send(&format!("\x1b[<0;{x};{y}M\x1b[<32;1;1Mtyped"));
    terminal.wait_for("› typed");
}

#[test]
fn web_addresses_and_paths_are_links_and_nothing_else_is() {
    let sandbox = sandbox();
    sandbox.write("project/a b.txt", "text\n");
    let long = format!("https://long.example/{}", "x".repeat(150));
    let answer = format!(
        "See [the spec](https://a.example/spec), {long}, `src/lib.rs:12` and `self.name`.\n\n\
         [one](javascript:alert(1)) [two](file:///etc/a.txt) [three](ssh://a.example) [four](./run.command)\n\n\
         [five](https://bank.example@a.example/) [six](<https://a.example/&#27;]0;x&#7;>)\n\n\
         [https://bank.example/https://b.example](https://b.example) The end."
    );
    let calls = vec![Act::Call("read", json!({ "filePath": "a b.txt" })), Act::bash("echo http://localhost:5173/")];
    sandbox.model.script("go", [calls, vec![Act::text(answer)]]);
    let terminal = sandbox.open(&["--yes"]);
    terminal.enter("go");
    assert!(terminal.wait_for_end("The end.").contains("b.example (https://b.example)"));
    let (files, web): (Vec<_>, Vec<_>) = links(&terminal).into_iter().partition(|url| url.starts_with("file:///"));
    let files: Vec<_> = files.iter().map(|url| url.rsplit_once("/project/").unwrap().1).collect();
    assert_eq!(files, ["a%20b.txt", "src/lib.rs"]);
    let wanted = [
        "http://localhost:5173/",
        "https://a.example/%1B]0;x%07",
        "https://a.example/spec",
        "https://b.example",
        "https://bank.example/https://b.example",
        &long,
    ];
    assert_eq!(web, wanted);

    let far = remote(&sandbox);
    far.enter("go");
    far.wait_for_end("The end.");
    assert_eq!(Vec::from_iter(links(&far)), wanted);
}

#[test]
fn a_search_says_which_match_of_how_many() {
    let sandbox = sandbox();
    sandbox.model.script("one needle", [vec![Act::text(format!("Needle, needle. {}End.", "hay ".repeat(1300)))]]);
    let terminal = sandbox.open(&[]);
    terminal.enter("one needle");
    terminal.wait_for_end("End.");
    terminal.send(&format!("{}needle", key::ctrl('f')));
    terminal.wait_for("Search · 1 of 3 ─");
    for (key, wanted) in [("\r", "2 of 3"), ("\r", "3 of 3"), (key::DOWN, "2 of 3")] {
        terminal.send(key);
        terminal.wait_for(wanted);
    }
    terminal.send("s");
    terminal.wait_for("Search · no match ─");
    terminal.send(&format!("{}hay", key::ctrl('u')));
    terminal.wait_for("Search · 1 of 999+ ─");
}
