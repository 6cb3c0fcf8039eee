//! Keys as different terminals and layouts send them, and vim's.

use crate::{held_reply, key, sandbox};
use testkit::{assert_has, wait_until};

#[test]
fn ctrl_c_works_in_each_encoding_and_on_any_layout() {
    let sandbox = sandbox();
    let mut terminal = sandbox.open(&[]);
    assert_has(&terminal.written(), &["\x1b[>5u", "\x1b[>4;1m"]);
    for sequence in ["1089::99;5u", "1089;5u", "99;197u", "27;5;99~", "27;5;1089~"] {
        terminal.send("a draft");
        terminal.wait_for("› a draft");
        terminal.send(&format!("\x1b[{sequence}"));
        terminal.wait_until(sequence, |screen| !screen.contains("a draft"));
    }
    terminal.send("\x1b[1089::99;133u");
    assert!(terminal.wait_for_exit().success());
    wait_until("the keys to be as they were", || terminal.written().contains("\x1b[<u\x1b[>4m"));
}

#[test]
fn the_keys_of_other_terminals_edit_and_send() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    let terminal = sandbox.open(&[]);
    // These are rxvt's ctrl+left, the keypad's 7, the console's end, xterm's shift+enter and the option key.
    terminal.send("one two\x1bOd\x1bOw\x1b[4~\x1b[27;2;13~å\x1bBx");
    terminal.wait_for("› one 7two\n  xå\n");
    terminal.send("\x03go\x1bOM");
    terminal.wait_for("First half.");
    // Where alt is an escape before the key, alt+left must not interrupt.
    terminal.send("a b\x1b\x1b[Dc");
    terminal.wait_for("› a cb");
    gate.open();
    terminal.wait_for_end("Second half.");
}

#[test]
fn vim_keys_edit_the_draft_and_esc_still_interrupts() {
    let sandbox = sandbox();
    sandbox.configure("vim = true");
    let _gate = held_reply(&sandbox);
    let terminal = sandbox.open(&[]);
    terminal.wait_for("─ INSERT ─");
    terminal.send(&format!("say (one two) three{}0d2", key::ESC));
    terminal.wait_for("─ NORMAL d2 ─");
    terminal.send("w");
    terminal.wait_for("› one two) three\n");
    terminal.send(&format!("uf(ci(four five{}", key::ESC));
    terminal.wait_for("› say (four five) three\n");
    terminal.send("u");
    terminal.wait_for("› say (one two) three\n");
    terminal.send(&format!("ccgo{}\r", key::ESC));
    assert_has(&terminal.wait_for("First half."), &["INSERT"]);

    terminal.send("next\x1b0x");
    assert_has(&terminal.wait_for("› ext\n"), &["NORMAL", "esc interrupt"]);
    terminal.send(key::ESC);
    terminal.wait_for_end("› ext\n");
    sandbox.event("turn.cancelled");
    terminal.send("k");
    terminal.wait_for("› go\n");
    terminal.send("j");
    terminal.wait_for("› ext\n");
}

#[test]
fn a_quick_esc_and_a_yank_approve_nothing() {
    let sandbox = sandbox();
    sandbox.configure("vim = true");
    sandbox.model.script("go", [vec![testkit::Act::bash("touch made")]]);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for("y or n, then enter");
    terminal.send("n too risky\x1byy");
    terminal.wait_for("NORMAL");
    terminal.send("\r");
    terminal.wait_for_end("Done:");
    assert!(!sandbox.path("project/made").exists());
}

#[test]
fn a_quick_esc_and_a_substitution_send_nothing() {
    let sandbox = sandbox();
    sandbox.configure("vim = true");
    let terminal = sandbox.open(&[]);
    terminal.send("cat\x1bsr\x1bat");
    terminal.wait_for("› cart\n");
    assert!(sandbox.sessions().is_empty());
}
