//! Writing a prompt.

use crate::{key, sandbox, say};
use testkit::{Terminal, assert_has, wait_until};

#[test]
fn a_paste_is_one_draft_with_its_line_breaks() {
    let sandbox = sandbox();
    let terminal = sandbox.open(&[]);
    terminal.paste("one\rtwo\x1b[106;5uthree");
    terminal.send("!");
    terminal.wait_for("› one\n  two\n  three!");
    assert_eq!(sandbox.model.requests(), []);

    let megabyte = "a line of a long log\r".repeat(25_000) + &"x".repeat(500_000);
    terminal.paste(&megabyte);
    terminal.send("end");
    terminal.wait_for("KB]end");
    terminal.enter("");
    terminal.wait_for_end("Done: one");
    assert!(
        sandbox.model.last_request().texts("user") == [format!("one\ntwo\nthree!{}end", megabyte.replace('\r', "\n"))]
    );
}

#[test]
fn the_cursor_sits_at_the_caret_and_a_key_repaints() {
    let sandbox = sandbox();
    let terminal = sandbox.open(&[]);
    terminal.send("击✅\u{202f}e\u{301}x\x7f\x7f\x1b[D");
    terminal.wait_until("the caret after two wide characters", |screen| {
        screen.contains("› 击✅\n") && terminal.look(|s| s.cursor_position()) == (27, 6)
    });
    terminal.blank();
    terminal.send(&key::ctrl('l'));
    terminal.wait_for("› 击✅");
    // The emulator gives this one cell, and skein two.
    terminal.enter(&"⚠\u{fe0f}".repeat(60));
    let screen = terminal.wait_for_end("Done:");
    assert_eq!(screen.lines().filter(|row| row.starts_with('┃')).count(), 2, "{screen}");
}

#[test]
fn earlier_prompts_come_back_across_sessions_and_the_draft_is_kept() {
    let sandbox = sandbox();
    sandbox.run(&["run", "oldest"]).ok();
    sandbox.write("elsewhere/file", "");
    sandbox.run(&["run", "../elsewhere", "another project"]).ok();
    let terminal = sandbox.open(&[]);
    say(&terminal, "newest");
    for (keys, wanted) in
        [("draft", "draft"), (key::UP, "newest"), (key::UP, "oldest"), (key::DOWN, "newest"), (key::DOWN, "draft")]
    {
        terminal.send(keys);
        terminal.wait_for(&format!("› {wanted}\n"));
    }
}

#[test]
fn the_users_editor_gets_the_draft_and_the_keys() {
    let sandbox = sandbox();
    sandbox.write(
        "my editor.sh",
        "echo editing; read -r line < /dev/tty; printf ' %s\\r\\nmore\\n' \"$line\" >> \"$1\"; [ \"$line\" != fail ]",
    );
    let mut command = sandbox.command(&[]);
    command.env("EDITOR", "sh ../my\\ editor.sh");
    let terminal = Terminal::start(command);
    terminal.wait_for("ctrl+p commands");
    terminal.send("begun");
    for (typed, wanted) in [("fail", "the draft is as it was"), ("ended", "› begun ended\n  more\n")] {
        terminal.send(&key::ctrl('g'));
        terminal.wait_until("the editor", |screen| screen.trim_end().ends_with("editing") && terminal.is_cooked());
        terminal.enter(typed);
        terminal.wait_for(wanted);
    }
}

#[test]
fn a_file_is_completed_and_attached() {
    let sandbox = sandbox();
    sandbox.write("project/src/my parser.rs", "fn parse() {}\n");
    sandbox.write("project/target/parser.o", "");
    sandbox.write("project/.gitignore", "target\n");
    let terminal = sandbox.open(&[]);
    terminal.send("explain @prsr");
    assert!(!terminal.wait_for("› src/my parser.rs").contains("parser.o"));
    terminal.send("\t");
    terminal.wait_for("› explain @\"src/my parser.rs\"");
    terminal.enter("");
    terminal.wait_for_end("✓ read src/my parser.rs");
    assert_has(sandbox.model.last_request().texts("user")[0], &["explain", "1: fn parse() {}"]);
}

#[test]
fn a_named_file_that_is_not_attached_is_pointed_out() {
    let sandbox = sandbox();
    for no in 1..=9 {
        sandbox.write(&format!("project/src/{no}.rs"), "");
    }
    let terminal = sandbox.open(&[]);
    terminal.enter("compare @src/1.rs and @src/mian.rs for @alice.");
    assert_has(
        &terminal.wait_for_end("Done:"),
        &["✓ read src/1.rs", "Not attached, as there is no such file: src/mian.rs\n"],
    );
    assert!(!sandbox.model.last_request().has("Not attached"));

    let nine: String = (1..=9).map(|no| format!("@src/{no}.rs ")).collect();
    assert_has(
        &sandbox.run(&["run", &nine]).stderr,
        &["read src/8.rs", "Not attached, as a prompt takes 8 files: src/9.rs"],
    );
}

#[test]
fn a_shell_command_runs_unasked_and_the_model_sees_it_later() {
    let sandbox = sandbox();
    let terminal = sandbox.open(&[]);
    terminal.enter("!echo $((6 * 7))");
    terminal.wait_for_end("│ 42");
    assert_eq!(sandbox.model.requests(), []);
    sandbox.event("shell.ended");
    terminal.enter("why?");
    terminal.wait_for_end("Done:");
    assert_has(&sandbox.model.last_request().texts("user").concat(), &["echo $((6 * 7))", "42", "why?"]);
}

#[test]
fn slash_commands_are_completed_and_an_unknown_one_is_not_sent() {
    let sandbox = sandbox();
    let terminal = sandbox.open(&[]);
    terminal.enter("/zzz");
    assert_has(&terminal.wait_for("There is no command /zzz"), &["› /zzz"]);
    terminal.send(&format!("{}/hel", key::ctrl('u')));
    terminal.wait_for("› /help");
    terminal.enter("");
    terminal.wait_for("Undo typing");
    terminal.send(key::ESC);
    say(&terminal, "/usr/bin is a path");
}

#[test]
fn keys_and_the_mouse_follow_the_config() {
    let sandbox = sandbox();
    sandbox.configure("mouse = false\n[keys]\npalette = \"F2\"\nsend = [\"ctrl+t\"]\nnewline = \"enter\"");
    let terminal = Terminal::start(sandbox.command(&[]));
    terminal.wait_for("f2 commands");
    assert_eq!(terminal.look(|screen| screen.mouse_protocol_mode()), Default::default());
    terminal.send(&format!("one\rtwo{}", key::ctrl('t')));
    wait_until("the prompt", || !sandbox.model.requests().is_empty());
    assert_eq!(sandbox.model.last_request().texts("user"), ["one\ntwo"]);

    for (wrong, saying) in [
        ("pallete = \"f2\"", "there is no command"),
        ("palette = \"cmd+k\"", "is not a key"),
        ("allow = \"y\"", "could then not be typed"),
    ] {
        sandbox.configure(&format!("[keys]\n{wrong}"));
        sandbox.run(&["run", "go"]).fails(1, &["config.toml:2", saying]);
    }
}
