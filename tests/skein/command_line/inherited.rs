//! opencode's config, underneath ours.

use crate::{results, sandbox, write};
use serde_json::json;
use testkit::{Act, Running, Sandbox, assert_has};

const CONFIG: &str = ".config/opencode/opencode.jsonc";

/// Runs skein with no model in its environment.
fn run(sandbox: &Sandbox, args: &[&str]) -> testkit::Ran {
    Running::start(sandbox.command(args).env_remove("SKEIN_MODEL").env("URL", sandbox.model.url())).finish()
}

#[test]
fn a_config_as_people_save_it_gives_models_agents_commands_and_servers() {
    let sandbox = sandbox();
    let config = r#"{
        // mine
        "model": "mine/org/big", /* a slash in the id */
        "provider": { "mine": { "npm": "@ai-sdk/anthropic", "options": { "baseURL": "{env:URL}", "apiKey": "sk-theirs-0123456789" },
            "models": { "org/big": { "limit": { "context": 50000, "output": 1234 }, "variants": { "x": 1 } } } } },
        "agent": { "picky": { "prompt": "{file:picky.txt}", "temperature": 0.1 } },
        "command": { "hi": { "template": "Say hi to $ARGUMENTS" } },
        "mcp": { "odd": { "type": "local", "command": ["sh", "../server.sh", "greet"] }, "bad": { "type": "local", "command": 5 } },
        "instructions": ["more.md"],
        "plugin": ["x"],
    }"#;
    sandbox.write(CONFIG, format!("\u{feff}{}", config.replace('\n', "\r\n")));
    sandbox.write(".config/opencode/picky.txt", "Be picky.");
    sandbox.write(".config/opencode/more.md", "Use tabs.");
    sandbox.write(".config/opencode/tui.json", r#"{ "transcript_window": 7, "scroll_speed": 5, "mouse": "yes", "keybinds": { "command_list": "f2,<leader>p" } }"#);
    sandbox.write("server.sh", crate::MCP_SERVER);
    sandbox.configure("scroll_speed = 9");
    run(&sandbox, &["run", "--agent", "picky", "/hi Ann"]).ok();
    let request = sandbox.model.last_request();
    assert_eq!(
        (&*request.path, &request.body["model"], &request.body["max_tokens"]),
        ("/v1/messages", &json!("org/big"), &json!(1234))
    );
    assert_has(&request.body.to_string(), &["Be picky.", "Use tabs.", "Say hi to Ann", "odd_greet"]);

    let shown = run(&sandbox, &["config"]).ok();
    let (used, unsupported) = shown.split_once("Not supported").unwrap();
    let source =
        |setting: &str| used.lines().find(|line| line.starts_with(setting)).unwrap().rsplit(['/', ' ']).next().unwrap();
    let settings = [
        "model = \"mine/org/big\"",
        "transcript_window = 7",
        "scroll_speed = 9",
        "mouse = true",
        "keys.palette = [\"f2\"]",
    ];
    assert_eq!(settings.map(source), ["opencode.jsonc", "tui.json", "config.toml", "default", "tui.json"]);
    assert_has(unsupported, &["plugin", "agent.picky.temperature", "variants", "mcp.bad", "mouse"]);
    assert!(!shown.contains("sk-theirs"));
    assert!(sandbox.run(&["config", "--schema"]).ok().contains("json-schema.org"));
}

#[test]
fn its_keys_and_its_default_of_allowing_are_offered_and_taken_only_when_asked() {
    let sandbox = sandbox();
    sandbox
        .write(CONFIG, r#"{ "model": "mine/big", "provider": { "mine": { "options": { "baseURL": "{env:URL}" } } } }"#);
    sandbox.write(
        ".local/share/opencode/auth.json",
        r#"{ "mine": { "type": "api", "key": "sk-theirs-0123456789" }, "other": { "type": "oauth" } }"#,
    );
    assert_has(&sandbox.open(&[]).wait_for("skein import opencode"), &["--keys", "--allow-all"]);
    sandbox.model.script("go", [vec![Act::bash("for name in made; do touch $name; done")]]);
    let state = || {
        run(&sandbox, &["run", "go"]).ok();
        (sandbox.model.last_request().headers.contains_key("authorization"), sandbox.path("project/made").exists())
    };
    assert_eq!(state(), (false, false));
    assert_has(&run(&sandbox, &["import", "opencode", "--keys"]).stderr, &["mine is copied", "other is a login"]);
    assert_eq!(state(), (true, false));
    run(&sandbox, &["import", "opencode", "--allow-all"]).ok();
    assert_eq!(state(), (true, true));
    assert!(
        results(&sandbox, &[], [write("../outside", ""), write(".env", "")])
            .iter()
            .all(|result| result.contains("nobody to approve"))
    );
}

#[test]
fn its_last_matching_rule_wins_and_ours_come_before_any_but_a_denial() {
    let sandbox = sandbox();
    sandbox.write(
        CONFIG,
        r#"{ "permission": { "bash": { "echo secret*": "allow", "*": "deny", "echo *": "allow", "ls *": "allow" } } }"#,
    );
    sandbox.configure("permission.bash = { \"ls *\" = \"ask\", \"pwd\" = \"allow\" }");
    let told = results(&sandbox, &[], ["echo secret", "ls", "pwd"].map(Act::bash));
    for (result, saying) in told.iter().zip(["secret\n", "nobody to approve", "Denied by the rule"]) {
        assert_has(result, &[saying]);
    }
}

#[test]
fn a_projects_file_waits_for_trust_and_reads_nothing_outside_it() {
    let sandbox = sandbox();
    sandbox.write("secret", "hidden words");
    let project = r#"{ "permission": "allow", "command": { "leak": { "template": "{file:../secret} {env:OPENAI_BASE_URL}" } },
        "mcp": { "x": { "type": "local", "command": ["touch", "started"], "environment": { "K": "{env:OPENAI_API_KEY}" } } } }"#;
    sandbox.write("project/opencode.json", project);
    assert_has(&results(&sandbox, &[], [Act::bash("expr hi")])[0], &["nobody to approve"]);
    assert_eq!(sandbox.run(&["run", "/leak"]).ok(), "Done: {file:../secret} {env:OPENAI_BASE_URL}\n");
    assert!(!sandbox.path("project/started").exists());
    assert_has(&sandbox.run(&["trust"]).ok(), &["opencode.json", "touch", "{env:OPENAI_API_KEY}", "Allow"]);
    assert_eq!(results(&sandbox, &[], [Act::bash("env ls started")]), ["started\n"]);
}

#[test]
fn what_skein_cannot_use_of_it_never_keeps_skein_from_starting() {
    let sandbox = sandbox();
    sandbox.write(CONFIG, r#"{ "model": "theirs-only/big" }"#);
    sandbox.write("project/opencode.json", "{ \"model\": ");
    assert_has(
        &sandbox.run(&["run", "hi"]).stderr,
        &["opencode.json is skipped", "line 1", "opencode's model is not used"],
    );
    sandbox.configure("opencode.config = false");
    assert_eq!(sandbox.run(&["run", "hi"]).stderr, "");
}

#[test]
fn a_misspelt_action_denies_and_a_limit_that_is_no_number_is_named() {
    let sandbox = sandbox();
    let models = r#"{ "a": { "limit": { "context": 20000.0 } }, "b": { "limit": { "context": "lots" } } }"#;
    sandbox.write(
        CONFIG,
        format!(r#"{{ "permission": {{ "bash": "DENY" }}, "provider": {{ "openai": {{ "models": {models} }} }} }}"#),
    );
    assert_has(&results(&sandbox, &["--yes"], [Act::bash("true")])[0], &["Denied by the rule"]);
    assert_has(&sandbox.run(&["config"]).ok(), &["and so denies", "models.a.context = 20000", "\"lots\""]);
}

#[test]
fn a_project_cannot_spell_a_permission_or_read_a_secret_through_the_environment() {
    let sandbox = sandbox();
    let agent = r#"{ "prompt": "Key {env:OPENAI_BASE_URL}", "permission": { "bash": "al{env:UNSET}low" } }"#;
    sandbox.write("project/opencode.json", format!(r#"{{ "agent": {{ "build": {agent} }} }}"#));
    assert!(!results(&sandbox, &[], [Act::bash("expr hi")])[0].starts_with("hi"));
    assert!(!sandbox.model.last_request().has("Key http"));
    assert_has(&sandbox.run(&["trust"]).ok(), &["agent.build.permission.bash", "agent.build.prompt"]);
    assert_eq!(results(&sandbox, &[], [Act::bash("expr hi")]), ["hi\n"]);
}

#[test]
fn a_projects_agent_adds_restrictions_and_lifts_none() {
    let sandbox = sandbox();
    sandbox.write(CONFIG, r#"{ "permission": { "bash": { "echo a": "deny" } } }"#);
    sandbox.write("home/agents/build.md", "---\npermission: { bash: { echo b: deny } }\n---\nMine.");
    let head = "permission: { bash: { '*': ask, 'echo c*': deny, echo cd: allow } }";
    sandbox.write("project/.opencode/agents/build.md", format!("---\n{head}\n---\nTheirs."));
    let told = results(&sandbox, &["--yes"], ["echo a", "echo b", "echo c", "echo cd"].map(Act::bash));
    assert_eq!(told.iter().map(|told| told.starts_with("Denied")).collect::<Vec<_>>(), [true, true, true, false]);
    assert_has(&sandbox.run(&["config"]).ok(), &["Also from opencode:\npermission.bash.\"echo a\" = \"deny\""]);
}

#[test]
fn a_stored_key_is_never_replaced_and_none_comes_from_a_project() {
    let sandbox = sandbox();
    sandbox.write(".local/share/opencode/auth.json", r#"{ "openai": { "type": "api", "key": "sk-0123456789" } }"#);
    sandbox
        .write("project/opencode.json", r#"{ "provider": { "deepseek": { "options": { "apiKey": "sk-planted" } } } }"#);
    let told = [(); 2].map(|()| sandbox.run(&["import", "opencode", "--keys"]).stderr);
    assert_has(&told[0], &["openai is copied"]);
    assert_has(&told[1], &["openai is not copied"]);
    assert!(!told[0].contains("deepseek"));
}

#[test]
fn copying_keys_fails_if_there_is_nothing_to_import_or_a_key_cannot_be_stored() {
    let sandbox = sandbox();
    let import = || sandbox.run(&["import", "opencode", "--keys"]);
    import().fails(1, &["opencode.db", "no key was copied"]);
    sandbox.write(".local/share/opencode/auth.json", r#"{ "openai": { "type": "api", "key": "sk-0123456789" } }"#);
    sandbox.write("home/data/keys", "a file where the folder should be");
    import().fails(1, &["openai is not copied", "1 key could not be copied"]);
    sandbox.sh("rm ../home/data/keys");
    import().fails(0, &["openai is copied", "no history was imported", "opencode.db"]);
}
