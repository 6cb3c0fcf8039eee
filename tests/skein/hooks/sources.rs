//! Where hooks are written, the trust that they wait for, and the rest of Claude Code's settings.

use super::file_of;
use crate::{read, results, sandbox};
use serde_json::json;
use testkit::{Act, Sandbox, Terminal, assert_has};

const FILES: [(&str, &str); 7] = [
    ("own", "home/hooks.json"),
    ("claude", ".claude/settings.json"),
    ("codex", ".codex/hooks.json"),
    ("project", "project/.skein/hooks.json"),
    ("project-claude", "project/.claude/settings.json"),
    ("project-local", "project/.claude/settings.local.json"),
    ("project-codex", "project/.codex/hooks.json"),
];

fn marking(name: &str) -> String {
    file_of(&[("Stop", "", &format!("touch ~/marks/{name}"))])
}

fn with_every_file() -> Sandbox {
    let sandbox = sandbox();
    for (name, path) in FILES {
        sandbox.write(path, marking(name));
    }
    sandbox
}

/// The names of the hooks that a turn runs.
#[track_caller]
fn marks(sandbox: &Sandbox) -> String {
    sandbox.sh("rm -rf ~/marks; mkdir ~/marks");
    sandbox.run(&["run", "go"]).ok();
    sandbox.sh("cd ~/marks; LC_ALL=C; echo *").trim().into()
}

#[test]
fn only_the_users_own_file_runs_unasked_and_trust_lapses_file_by_file() {
    let sandbox = with_every_file();
    assert_eq!(marks(&sandbox), "own");
    sandbox.run(&["run", "go"]).fails(0, &[".codex/hooks.json do not run until you run `skein hooks trust`"]);
    assert_eq!(sandbox.json(&["hooks"])[1]["state"], "untrusted");

    assert_has(&sandbox.run(&["trust"]).ok(), &["Stop runs \"touch ~/marks/project-local\""]);
    assert_eq!(marks(&sandbox), "own project project-claude project-codex project-local");
    sandbox.run(&["hooks", "trust"]).ok();
    assert_eq!(marks(&sandbox), "claude codex own project project-claude project-codex project-local");

    sandbox.write(".claude/settings.json", marking("changed"));
    sandbox.write("project/.skein/hooks.json", marking("planted"));
    sandbox.write("project/.claude/settings.json", marking("project-claude").replacen('{', r#"{"model": "opus", "#, 1));
    assert_eq!(marks(&sandbox), "codex own project-claude project-codex project-local");

    sandbox.run(&["trust", "--revoke"]).ok();
    assert_eq!(marks(&sandbox), "codex own");
    sandbox.run(&["hooks", "trust", "--revoke"]).ok();
    assert_eq!(marks(&sandbox), "own");
}

#[test]
fn hooks_leave_the_trust_in_a_config_as_it_is_and_start_asks_about_them() {
    let sandbox = sandbox();
    sandbox.write("project/.skein/config.toml", "permission.bash.'touch *' = 'allow'");
    sandbox.run(&["trust"]).ok();
    sandbox.write("project/.claude/settings.json", marking("new"));
    results(&sandbox, &[], [Act::bash("touch made")]);
    assert!(sandbox.path("project/made").exists());

    let terminal = Terminal::start(sandbox.command(&["start"]));
    assert_has(&terminal.wait_for("Trust these settings?"), &["marks/new"]);
    terminal.enter("y");
    terminal.wait_until("the footer", Terminal::has_footer);
    assert_eq!(marks(&sandbox), "new");
}

#[test]
fn claude_codes_files_can_be_turned_off_but_not_by_a_project() {
    let sandbox = with_every_file();
    sandbox.run(&["hooks", "trust"]).ok();
    sandbox.write(
        "project/.claude/settings.local.json",
        r#"{"disableAllHooks": true, "permissions": {"deny": ["Read"]}}"#,
    );
    assert_eq!(marks(&sandbox), "claude codex own project project-codex");
    assert_has(&sandbox.run(&["permissions", "--explain", "read", "a"]).ok(), &["denied\n"]);
    sandbox.configure("claude.config = false");
    assert_eq!(marks(&sandbox), "codex own project project-codex");
    assert_has(&sandbox.run(&["permissions", "--explain", "read", "a"]).ok(), &["allowed\n"]);
}

#[test]
fn the_denials_in_claude_codes_settings_hold_at_once_and_the_rest_is_named() {
    let sandbox = sandbox();
    let permissions = json!({ "deny": ["Bash(rm:*)", "WebSearch"], "ask": ["Bash(ls:*)"], "allow": ["Bash(touch:*)"] });
    sandbox.write(".claude/settings.json", json!({ "permissions": permissions, "statusLine": {} }).to_string());
    sandbox.write("project/.claude/settings.json", r#"{"permissions": {"deny": ["Read(./secrets/**)"]}}"#);
    sandbox.write("project/secrets/key", "hunter2");
    let told = results(&sandbox, &["--yes"], [Act::bash("rm -r secrets"), read("secrets/key")]);
    assert_has(&told[0], &["bash rm *", ".claude/settings.json"]);
    assert!(sandbox.path("project/secrets/key").exists() && !sandbox.model.last_request().has("hunter2"));

    let users = sandbox.path(".claude/settings.json").display().to_string();
    let explain = |command| sandbox.run(&["permissions", "--explain", "bash", command]).ok();
    assert_has(&explain("rm x"), &["denied\n", &users]);
    assert_has(&explain("ls"), &["asked\n", &users]);
    assert_has(&explain("touch x"), &["asked\n", "by default"]);
    let listed = sandbox.run(&["config"]);
    assert_eq!(listed.stderr, "");
    assert_has(&listed.stdout, &["Not supported:", "permissions.allow (1 rule)", "statusLine"]);
}

#[test]
fn settings_that_cannot_be_read_cost_only_themselves_unless_they_may_deny() {
    for (text, saying, verdict) in [
        (r#"{"model": "opus""#, "cannot be read", "allowed\n"),
        (r#"{"permissions": {"deny": ["Read"]}"#, "denials do not hold", "asked\n"),
        (r#"{"permissions": {"deny": ["Read"], "deny": []}}"#, "`deny` is there twice", "asked\n"),
        (r#"{"permissions": {"denied": ["Read"]}}"#, "`permissions.denied` is not", "asked\n"),
        ("\u{feff}{\r\n// mine\r\n\"Permissions\": {\"Deny\": [\"Read\",],},}", "", "denied\n"),
    ] {
        let sandbox = sandbox();
        sandbox.write(".claude/settings.json", text);
        let explained = sandbox.run(&["permissions", "--explain", "read", "a", "--yes"]);
        assert!(explained.stdout.starts_with(verdict), "{text}: {explained:?}");
        assert_has(&explained.stderr, &[saying]);
        assert_eq!(
            sandbox.run(&["hooks"]).stderr.contains("cannot be read"),
            explained.stderr.contains("cannot be read")
        );
    }
}

#[test]
fn whatever_in_a_file_of_hooks_is_not_honoured_is_named() {
    let sandbox = sandbox();
    let group = |hook| json!({ "hooks": [hook] });
    let hooks = json!({
        "PreToolUse": [
            group(json!({ "type": "prompt", "prompt": "is it safe?" })),
            group(json!({ "command": "a", "if": "Bash(git *)" })),
            group(json!({ "type": "command" })),
            { "matcher": "(", "hooks": [{ "command": "b" }] },
            { "matchers": "Bash", "hooks": [{ "command": "c" }] },
            { "matcher": "BASH", "hooks": [] },
            { "matcher": "Bash(git:*)", "hooks": [] },
        ],
        "PreToolUsed": [group(json!({ "command": "d" }))],
        "Notification": [group(json!({ "command": "e" }))],
        "Stop": [group(json!({ "command": "touch", "args": ["${CLAUDE_PROJECT_DIR}/it's here"], "timeout": "soon", "async": true }))],
    });
    sandbox.write("home/hooks.json", json!({ "hooks": hooks }).to_string());
    let listed = sandbox.run(&["hooks"]);
    listed.fails(
        0,
        &["\"prompt\"", "`if`", "`command` is missing", "\"(\"", "`matchers`", "write `Bash`", "only a tool's name"],
    );
    listed.fails(0, &["`PreToolUsed`", "hooks.Notification", "\"soon\"", "hooks.Stop.async"]);
    assert_eq!(listed.stdout.lines().count(), 1);
    sandbox.run(&["run", "go"]).ok();
    assert_eq!(sandbox.sh("ls"), "it's here\n");

    sandbox.write("home/hooks.json", "{\"hooks\": {\n\"Stop\": [}}");
    sandbox.run(&["run", "go"]).fails(0, &["hooks.json: none of its hooks runs", "line 2"]);
}

#[test]
fn hooks_in_plugins_and_in_the_config_of_codex_are_named() {
    let sandbox = sandbox();
    sandbox.write(".claude/settings.json", r#"{"enabledPlugins": {"guard@shop": true, "idle@shop": false}}"#);
    sandbox
        .write(".codex/config.toml", "[[hooks.Stop]]\n[hooks.state]\n[plugins.lint]\n[plugins.idle]\nenabled = false");
    sandbox.write("project/.codex/config.toml", "[[hooks.PreToolUse]]");
    for listed in [sandbox.run(&["config"]).stdout, sandbox.run(&["hooks"]).stderr] {
        assert_has(&listed, &["plugin guard@shop", "plugin lint", "hooks.Stop: these do not", "hooks.PreToolUse"]);
        assert!(!listed.contains("plugin idle") && !listed.contains("hooks.state"), "{listed}");
    }
}

#[test]
fn a_guard_whose_script_does_not_reach_a_worktree_is_named_as_the_task_begins() {
    let sandbox = sandbox();
    sandbox.write("project/tracked.sh", "");
    sandbox.commit();
    sandbox.write("project/.claude/mine.sh", "exit 2");
    let command = r#"sh tracked.sh; sh "$CLAUDE_PROJECT_DIR"/.claude/mine.sh"#;
    sandbox.write("project/.claude/settings.local.json", file_of(&[("PreToolUse", "", command)]));
    sandbox.run(&["trust"]).ok();
    let spawned = sandbox.run(&["spawn", "go"]);
    spawned.fails(0, &["a PreToolUse hook uses .claude/mine.sh", "worktree.copy"]);
    assert!(!spawned.stderr.contains("tracked.sh"));
}
