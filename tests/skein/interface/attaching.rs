//! Images and ranges of lines in a prompt.

use crate::{key, png, sandbox};
use std::os::unix::fs::PermissionsExt;
use testkit::{Sandbox, Terminal, assert_has};

/// Opens the interface with a stand-in for a clipboard's program, which is all that `PATH` has.
fn open_with(sandbox: &Sandbox, program: &str, script: &str, variable: &str) -> Terminal {
    let path = format!("bin/{program}");
    sandbox.write(&path, format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
    std::fs::set_permissions(sandbox.path(&path), PermissionsExt::from_mode(0o700)).unwrap();
    let mut command = sandbox.command(&[]);
    command.env("PATH", sandbox.path("bin")).env(variable, "stand-in");
    let terminal = Terminal::start(command);
    terminal.wait_until("the footer", Terminal::has_footer);
    terminal
}

/// How many times the last request has the image that [`png`] gives for 300 bytes.
fn images_sent(sandbox: &Sandbox) -> usize {
    use base64::Engine;
    let url = format!("data:image/png;base64,{}\"", base64::engine::general_purpose::STANDARD.encode(png(300)));
    sandbox.model.last_request().body.to_string().matches(&url).count()
}

#[test]
fn an_image_comes_from_each_kind_of_clipboard() {
    let wayland = r#"case "$*" in
        --list-types) printf 'text/html\nimage/png\n';;
        "--no-newline --type image/png") cat ~/copied;;
    esac"#;
    let x11 = r#"case "$*" in
        "-selection clipboard -o -t TARGETS") printf 'TARGETS\nimage/bmp\nimage/png\n';;
        "-selection clipboard -o -t image/png") cat ~/copied;;
    esac"#;
    let macos = r#"echo "«data PNGf$(od -An -v -tx1 ~/copied | tr -d ' \n' | tr a-f A-F)»""#;
    for (program, script, variable) in
        [("wl-paste", wayland, "WAYLAND_DISPLAY"), ("xclip", x11, "DISPLAY"), ("osascript", macos, "UNUSED")]
    {
        let sandbox = sandbox();
        let terminal = open_with(&sandbox, program, &format!("[ -e ~/copied ] || exit 1\n{script}"), variable);
        terminal.send(&format!("look {}", key::ctrl('v')));
        assert_has(&terminal.wait_for("The clipboard has no image"), &["› look\n"]);

        sandbox.write("copied", png(300));
        terminal.send(&format!("{}here", key::ctrl('v')));
        terminal.wait_for("› look [image: clipboard] here");
        terminal.enter("");
        terminal.wait_for_end("Done: look");
        assert_eq!(images_sent(&sandbox), 1, "{program}");
    }
}

#[test]
fn a_clipboard_that_cannot_be_read_is_explained_and_the_draft_is_kept() {
    for (program, script, variable, saying) in [
        ("other", "", "DISPLAY", "Install wl-clipboard for Wayland or xclip for X11"),
        ("osascript", "", "SSH_TTY", "cannot be read over SSH"),
        ("xclip", "exec sleep 60", "DISPLAY", "it took too long"),
        ("xclip", "echo image/png", "DISPLAY", "it is no PNG, JPEG, GIF or WebP"),
    ] {
        let sandbox = sandbox();
        let terminal = open_with(&sandbox, program, script, variable);
        terminal.send(&format!("my draft{}", key::ctrl('v')));
        assert_has(&terminal.wait_for(saying), &["› my draft\n"]);
        assert_eq!(std::fs::read_dir(sandbox.path("home/data/output")).unwrap().count(), 0);
    }
}

#[test]
fn a_dropped_image_is_attached_however_its_path_is_escaped() {
    let sandbox = sandbox();
    let root = sandbox.path("shots").display().to_string();
    for name in ["a (1).png", "it's.png", "né b.png", "at 9.41\u{202f}AM.png", "at 9.42\u{202f}PM.png", "\"q\".png"] {
        sandbox.write(&format!("shots/{name}"), png(300));
    }
    let terminal = sandbox.open(&[]);
    let mut attached = 0;
    for (pasted, images) in [
        (format!(r"{root}/a\ \(1\).png "), 1),
        (format!(r"'{root}/it'\''s.png'"), 1),
        (format!("file://{root}/n%C3%A9%20b.png\r\n"), 1),
        (format!("{root}/at\\ 9.41\u{202f}AM.png"), 1),
        (format!("{root}/at 9.42 PM.png"), 1),
        (format!("\"{root}/a (1).png\" ~/shots/\\\"q\\\".png"), 2),
    ] {
        attached += images;
        // The Enter comes before the file has been looked at.
        terminal.send(&format!("see{attached}\x1b[200~{pasted}\x1b[201~\r"));
        terminal.wait_for_end(&format!("Done: see{attached}"));
        assert_eq!(images_sent(&sandbox), attached, "{pasted}");
    }
}

#[test]
fn a_dropped_file_that_cannot_be_attached_stays_as_its_path() {
    let sandbox = sandbox();
    sandbox.write("notes.png", "only words");
    sandbox.write("huge.png", png(300));
    std::fs::File::options().write(true).open(sandbox.path("huge.png")).unwrap().set_len(129 << 20).unwrap();
    let terminal = sandbox.open(&[]);
    for (name, saying) in [("notes.png", "is not an image"), ("huge.png", "over 128 MB"), ("gone.png", "has no file")] {
        let path = sandbox.path(name).display().to_string();
        terminal.send("see ");
        terminal.paste(&path);
        assert_has(&terminal.wait_for(saying), &[&format!("› see {path}\n")]);
        terminal.send(&key::ctrl('c'));
    }
}

fn write_numbered(sandbox: &Sandbox, name: &str) {
    sandbox.write(name, (1..=30).map(|number| format!("row-{number}.\r\n")).collect::<String>());
}

#[test]
fn a_range_attaches_only_its_lines() {
    let sandbox = sandbox();
    write_numbered(&sandbox, "project/a.txt");
    write_numbered(&sandbox, "project/b c.txt");
    sandbox.write("project/odd:2", "row-7.\n");
    for (mention, first, last) in [
        ("@a.txt:10-20", 10, 20),
        ("@a.txt#10-20,", 10, 20),
        ("(@a.txt#L10-L20)", 10, 20),
        ("@a.txt:5.", 5, 5),
        ("@a.txt:5:17", 5, 5),
        ("@\"b c.txt\"#L29-99", 29, 30),
        ("@odd:2", 7, 7),
    ] {
        sandbox.run(&["run", &format!("explain {mention}")]).ok();
        let request = sandbox.model.last_request();
        let sent: Vec<_> = (1..=30).filter(|number| request.has(&format!("row-{number}."))).collect();
        assert_eq!(sent, (first..=last).collect::<Vec<_>>(), "{mention}");
    }
}

#[test]
fn a_range_outside_the_file_fails_a_command_unless_it_is_in_a_piped_log() {
    let sandbox = sandbox();
    write_numbered(&sandbox, "project/a.txt");
    sandbox.commit();
    let saying = ["not sent", "a.txt:900-910", "has only 30 lines"];
    for command in ["run", "spawn", "loop"] {
        sandbox.run(&[command, "explain @a.txt:900-910"]).fails(1, &saying);
    }
    sandbox.write("log", "at @a.txt:900-910\n");
    let piped = |args: &[&str]| {
        let log = std::fs::File::open(sandbox.path("log")).unwrap();
        testkit::Running::start(sandbox.command(args).stdin(log)).finish()
    };
    piped(&["run"]).fails(1, &saying);
    assert_eq!(sandbox.model.requests(), []);
    assert!(sandbox.sessions().is_empty());

    let with_log = piped(&["run", "explain this log"]);
    assert_has(&with_log.stderr, &["Not attached, as the file has only 30 lines: a.txt:900-910"]);
    with_log.ok();
}

#[test]
fn a_range_outside_the_file_keeps_the_draft() {
    let sandbox = sandbox();
    write_numbered(&sandbox, "project/a.txt");
    let terminal = sandbox.open(&[]);
    for (lines, saying) in [("31-40", "has only 30 lines"), ("9-3", "ends before it begins"), ("0", "counted from 1")] {
        terminal.enter(&format!("explain @a.txt:{lines}"));
        assert_has(&terminal.wait_for(saying), &[&format!("› explain @a.txt:{lines}\n")]);
        terminal.send(&key::ctrl('c'));
    }
    assert_eq!(sandbox.model.requests(), []);
    terminal.send("explain @a.txt#30\rnext");
    assert_has(&terminal.wait_for_end("Done: explain"), &["read a.txt:30", "› next"]);
    assert!(sandbox.model.last_request().has("30: row-30.") && !sandbox.model.last_request().has("row-29."));
}
