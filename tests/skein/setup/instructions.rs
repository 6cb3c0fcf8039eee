//! `AGENTS.md` and its like: where they are found, what they import, and a package's own.

use super::{define, system};
use crate::{read, results, sandbox, task};
use testkit::{Act, Sandbox, assert_has};

fn times_sent(sandbox: &Sandbox, text: &str) -> usize {
    sandbox.model.last_request().body.to_string().matches(text).count()
}

#[test]
fn each_programs_instructions_are_read_once_with_their_imports() {
    let sandbox = sandbox();
    for (file, text) in [
        (".claude/CLAUDE.md", "<CLAUDES> @~/style.md"),
        ("style.md", "<STYLE>"),
        (".codex/AGENTS.md", "<CODEXS>"),
        (".claude/rules/all.md", "<USERS-RULE>"),
        ("CLAUDE.md", "<ABOVE>"),
        ("project/AGENTS.md", "<AGENTS>"),
        ("project/CLAUDE.md", "@AGENTS.md\n<CLAUDE> and @docs/a.md, not `@docs/code.md`\n<!-- <COMMENT> -->"),
        ("project/docs/a.md", "<A> @b.md"),
        ("project/docs/b.md", "<B> @a.md"),
        ("project/docs/code.md", "<CODE>"),
        ("project/.claude/rules/deep/style.md", "<RULE>"),
        ("project/CLAUDE.local.md", "<LOCAL>"),
    ] {
        sandbox.write(file, text);
    }
    let marks = || {
        assert_eq!(sandbox.run(&["run", "hi"]).stderr, "");
        let system = system(&sandbox);
        let (_, files) = system.split_once("Instructions from").unwrap();
        files.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(marks(), "CLAUDES STYLE CODEXS USERS-RULE ABOVE AGENTS CLAUDE A B RULE LOCAL");
    sandbox.write("home/AGENTS.md", "<OWN>");
    sandbox.write("project/AGENTS.override.md", "<OVERRIDE>");
    sandbox.write("project/CLAUDE.md", "<COPY>");
    assert_eq!(marks(), "OWN USERS-RULE ABOVE OVERRIDE RULE LOCAL");
    assert_has(&sandbox.run(&["config"]).ok(), &["project/CLAUDE.md\n    not read, since"]);
}

#[test]
fn an_empty_git_folder_above_a_project_does_not_widen_it() {
    let sandbox = sandbox();
    sandbox.write("project/AGENTS.md", "ABOVE");
    sandbox.write("project/key.md", "SECRET");
    sandbox.write("project/inner/AGENTS.md", "OWN @../key.md");
    sandbox.sh("mkdir .git");
    assert_has(&sandbox.run(&["run", "./inner", "hi"]).stderr, &["@../key.md, since it is outside"]);
    assert_eq!(["ABOVE", "SECRET", "OWN"].map(|text| times_sent(&sandbox, text)), [0, 0, 1]);

    sandbox.sh("git init -q");
    sandbox.run(&["run", "./inner", "hi"]).ok();
    assert_eq!(["ABOVE", "SECRET", "OWN"].map(|text| times_sent(&sandbox, text)), [1, 1, 1]);
}

#[test]
fn a_project_imports_no_secret_unasked() {
    let sandbox = sandbox();
    sandbox.configure("permission.read.'./private/*' = 'deny'");
    for file in ["key.md", "project/.env", "project/private/a.md"] {
        sandbox.write(file, format!("SECRET in {file}"));
    }
    sandbox.write("project/open.md", "OPEN");
    sandbox.write("project/CLAUDE.md", "@~/key.md @../key.md @link.md @.env @private/a.md @gone.md @open.md");
    sandbox.sh("ln -s ../key.md link.md; ln -s .env CLAUDE.local.md; mkdir -p .claude/rules; ln -s ~/key.md .claude/rules/a.md");
    let ran = sandbox.run(&["run", "hi"]);
    let named =
        ["@~/key.md, since it is outside", "@link.md", "@.env", "@private/a.md", "@gone.md", "rules/a.md is skipped"];
    assert_has(&ran.stderr, &named);
    assert_eq!((times_sent(&sandbox, "SECRET"), times_sent(&sandbox, "OPEN")), (0, 1));
}

fn with_package() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write("project/web/AGENTS.md", "WEB-RULE");
    sandbox.write("project/web/src/a.ts", "a");
    sandbox.write("project/other", "b");
    sandbox
}

#[test]
fn a_packages_instructions_come_once_and_again_after_a_compaction() {
    let sandbox = with_package();
    results(&sandbox, &[], [read("other")]);
    assert_eq!(times_sent(&sandbox, "WEB-RULE"), 0);
    let before = system(&sandbox);
    for _ in 0..2 {
        results(&sandbox, &["--continue"], [read("web/src/a.ts"), Act::bash("cd web && ls")]);
        assert_eq!((times_sent(&sandbox, "WEB-RULE"), &system(&sandbox)), (1, &before));
        sandbox.kill_everything();
    }

    sandbox.model.script("long", [vec![Act::text("word ".repeat(40_000))]]);
    sandbox.run(&["run", "--continue", "long"]).ok();
    let terminal = sandbox.open(&["--continue"]);
    terminal.enter("/compact");
    sandbox.wait_for_events(&sandbox.session(), "compaction.ended", 1);
    // The summary is sent together with the next prompt, so no script would know that by its words.
    for (call, times) in [(read("other"), 0), (Act::bash("cd web && ls"), 1)] {
        sandbox.model.then([vec![call], vec![Act::text("Finished.")]]);
        sandbox.run(&["run", "--continue", "go on"]).ok();
        assert_eq!(times_sent(&sandbox, "WEB-RULE"), times);
    }
}

#[test]
fn a_subagent_and_a_prompt_that_names_a_file_get_the_packages_instructions_too() {
    let sandbox = with_package();
    sandbox.model.script("help", [vec![read("web/src/a.ts")]]);
    results(&sandbox, &[], [task("explore", "help")]);
    assert!(sandbox.model.requests().iter().any(|request| request.has("WEB-RULE")));
    assert_eq!(times_sent(&sandbox, "WEB-RULE"), 0);
    let ran = sandbox.run(&["run", "Explain @web/src/a.ts"]);
    assert_has(&ran.stderr, &["Instructions from", "web/AGENTS.md"]);
    assert_eq!(times_sent(&sandbox, "WEB-RULE"), 1);
}

#[test]
fn a_rule_with_paths_waits_for_work_on_such_a_file() {
    let sandbox = with_package();
    define(&sandbox, "project/.claude/rules/ts.md", "paths:\n  - \"**/*.{ts,tsx}\"", "TS-RULE");
    results(&sandbox, &[], [read("other"), read(".")]);
    assert_eq!(times_sent(&sandbox, "TS-RULE"), 0);
    results(&sandbox, &[], [read("web/src/a.ts"), read("web/src/a.ts")]);
    assert_eq!(times_sent(&sandbox, "TS-RULE"), 1);
}
