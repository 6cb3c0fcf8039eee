//! `skein permissions --explain`, and what a denial tells the user.

use crate::sandbox;
use serde_json::json;
use testkit::{Act, Sandbox, assert_has};

fn configured() -> (Sandbox, String) {
    let sandbox = sandbox();
    sandbox.configure(r#"permission.bash = { "make *" = "allow", "git push *" = "ask", "rm *" = "deny" }"#);
    let file = sandbox.path("home/config.toml").display().to_string();
    (sandbox, file)
}

#[test]
fn each_part_of_a_call_is_explained_with_no_model_and_no_tree() {
    let (sandbox, file) = configured();
    let explain = |args: &[&str]| sandbox.run(&[&["permissions", "--explain"], args].concat());
    let wanted = format!(
        "denied
  allowed  bash ls
           by default: it only reads
  allowed  bash make all
           by the rule `bash make *` in {file}
  asked    edit log
           by default
  denied   bash rm x
           by the rule `bash rm *` in {file}
To allow it, change or remove the rule `bash rm *` in {file}.
"
    );
    assert_eq!(explain(&["bash", "ls; make all > log; rm x"]).ok(), wanted);
    assert_has(&explain(&["read", "../x"]).ok(), &["asked\n", "external_directory", "outside the project"]);
    assert_has(&explain(&["edit", "a", "--yes"]).ok(), &["allowed\n", "approval mode `yes`"]);
    assert_has(&explain(&["webfetch", r#"{"url":"https://example.invalid/a"}"#]).ok(), &["https://example.invalid/*"]);
    for agent in ["plan", "explore"] {
        assert_has(&explain(&["bash", "make", "--yes", "--agent", agent]).ok(), &["denied\n", "may only read"]);
    }

    let rule = json!({ "permission": "bash", "pattern": "git push *", "action": "ask", "file": file });
    let explained = sandbox.json(&["permissions", "--explain", "bash", "git -C . push"]);
    assert_eq!((&explained["action"], &explained["parts"][0]["rule"]), (&json!("ask"), &rule));

    explain(&["Bsh", "ls"]).fails(2, &["there is no tool \"Bsh\""]);
    explain(&["bash", "ls", "--agent", "nobody"]).fails(1, &["there is no agent", "plan"]);
    sandbox.run(&["permissions", "--yes"]).fails(2, &["--explain"]);
    assert!(sandbox.ps().is_none() && sandbox.model.requests().is_empty());
}

#[test]
fn a_run_says_how_to_allow_what_it_denied_and_that_works() {
    let (sandbox, file) = configured();
    sandbox.model.script("go", ["touch a", "git push", "rm a"].map(|command| vec![Act::bash(command)]));
    let line = r#""touch *" = "allow""#;
    assert_has(
        &sandbox.run(&["run", "go"]).stderr,
        &[
            &format!(
                "nobody is here to approve it. To allow it, give `skein run` --allow 'bash touch *', or run with --auto or --yes, or add `{line}` to `permission.bash` in {file}.\n"
            ),
            &format!("To allow it, run with --yes, or change the rule `bash git push *` in {file}, which asks.\n"),
            &format!("To allow it, change or remove the rule `bash rm *` in {file}.\n"),
        ],
    );
    sandbox.configure(&format!("[permission.bash]\n{line}"));
    sandbox.run(&["run", "go"]).ok();
    assert!(sandbox.path("project/a").exists());
}

#[test]
fn the_flags_that_a_run_suggests_allow_the_call() {
    let (sandbox, _) = configured();
    for call in [Act::bash("touch a && mkdir b"), crate::write("it's new", "x")] {
        sandbox.model.script("go", [vec![call]]);
        let said = sandbox.run(&["run", "go"]).stderr;
        let (_, advice) = said.split_once("give `skein run` ").expect(&said);
        let (flags, _) = advice.split_once(", or run with").unwrap();
        sandbox.sh(&format!("'{}' run --strict --no-stdin {flags} go", sandbox.binary.display()));
    }
    assert_eq!(sandbox.sh("ls"), "a\nb\nit's new\n");
    sandbox.run(&["permissions"]).fails(0, &["nothing is always allowed in this project"]);
}

#[test]
fn the_interface_says_how_to_allow_what_a_rule_denied() {
    let (sandbox, _) = configured();
    sandbox.model.script("go", [vec![Act::bash("rm a")]]);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    let screen = terminal.wait_for_end("Done: go");
    assert_has(&screen, &["bash rm a · denied", "To allow it, change or remove the rule `bash rm *`", "config.toml"]);
    assert!(!screen.contains("Do not try"));
}
