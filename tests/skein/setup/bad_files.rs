//! Files and folders that cannot be read, each of which is named and costs only itself.

use super::{expanded, listed, system};
use crate::sandbox;
use testkit::assert_has;

#[test]
fn each_bad_file_is_named_and_the_others_work() {
    let sandbox = sandbox();
    sandbox.write(".claude/commands/good.md", "Good.");
    sandbox.write(".claude/commands/latin.md", b"Caf\xe9");
    sandbox.write(".claude/commands/binary.md", b"\x89PNG\0\0");
    sandbox.write(".claude/commands/huge.md", "x".repeat(2 << 20));
    sandbox.write(".claude/commands/two words.md", "x");
    sandbox.write(".codex/agents/broken.toml", "name = 'a'\ndescription = ");
    sandbox.write("project/CLAUDE.md", "word ".repeat(100_000));
    sandbox.write("project/CLAUDE.local.md", "LOCAL");
    sandbox
        .sh("mkfifo AGENTS.md; cd ~/.claude; mkdir -p skills/pipe rules; mkfifo commands/pipe.md skills/pipe/SKILL.md
        ln -s . commands/again; ln -s .. skills/up; ln -s self rules/self; ln -s agents agents");
    let named = [
        "latin.md is not UTF-8",
        "binary.md is skipped: it is not text",
        "huge.md is skipped: it is larger than 1",
        "two words.md is skipped: its name",
        "broken.toml is skipped: it is not TOML: line 2",
        "CLAUDE.md is cut after 32",
        "AGENTS.md is skipped: it is not an ordinary file",
        "pipe.md is skipped: it is not an ordinary file",
        "pipe/SKILL.md is skipped",
        "commands/again is skipped: it links to a folder that it is in",
        "skills/up is skipped",
        "rules/self is skipped: its link leads nowhere",
        ".claude/agents is skipped",
    ];
    for arguments in [&["run", "hi"][..], &["config"]] {
        assert_has(&sandbox.run(arguments).stderr, &named);
    }
    assert_eq!(expanded(&sandbox, "/good"), "Good.");
    assert_has(&system(&sandbox), &["LOCAL"]);
    assert_eq!(listed(&sandbox).iter().filter(|entry| entry.starts_with("command")).count(), 2);
}

/// macOS has no such names.
#[cfg(target_os = "linux")]
#[test]
fn a_file_whose_name_is_not_utf8_costs_only_itself() {
    let sandbox = sandbox();
    sandbox.write(".claude/commands/good.md", "Good.");
    sandbox.sh(r#"cd ~/.claude; mkdir agents; echo Hello | tee "agents/$(printf 'caf\351').md""#);
    assert_has(&sandbox.run(&["run", "hi"]).stderr, &["is skipped: its path is not UTF-8"]);
    assert_eq!(expanded(&sandbox, "/good"), "Good.");
}

#[test]
fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
    let sandbox = sandbox();
    let text = format!("\u{feff}---\r\ndescription: Café\r\n---\r\n{}End $1.\r\n", "A line.\r\n".repeat(1000));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        sandbox.write("home/commands/it.md", bytes);
        assert_eq!(sandbox.run(&["run", "/it é"]).stderr, "");
        assert_eq!(sandbox.model.last_request().prompt(), format!("{}End é.", "A line.\n".repeat(1000)));
    }
}
