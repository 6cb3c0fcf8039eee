//! opencode 2's config, whose keys may be mixed with those of opencode 1.

use crate::{results, sandbox};
use serde_json::{Value, json};
use testkit::{Act, Running, Sandbox, assert_has};

const CONFIG: &str = ".config/opencode/opencode.json";

/// Runs skein with no model in its environment.
fn run(sandbox: &Sandbox, args: &[&str]) -> testkit::Ran {
    Running::start(sandbox.command(args).env_remove("SKEIN_MODEL").env("MINE", "sk-mine-0123456789")).finish()
}

/// The value of each key that `skein config` lists.
pub(super) fn settings(sandbox: &Sandbox) -> Value {
    let listing: Value = serde_json::from_str(&run(sandbox, &["config", "--json"]).ok()).unwrap();
    let settings = listing["settings"].as_array().unwrap().iter();
    settings.map(|setting| (setting["key"].as_str().unwrap(), setting["value"].clone())).collect()
}

#[test]
fn old_and_new_keys_in_one_file_give_models_agents_servers_and_the_interface() {
    let sandbox = sandbox();
    let tiers = json!([
        { "tier": { "type": "context", "size": 200_000 }, "input": 9, "output": 9 },
        { "input": 1, "output": 2, "cache": { "read": 0.5, "write": 3 } },
    ]);
    let big = json!({ "modelID": "org/big", "limit": { "context": 50000.0 }, "cost": tiers, "family": "x" });
    let mine = json!({
        "package": "aisdk:@ai-sdk/openai-compatible",
        "settings": { "baseURL": sandbox.model.url(), "apiKey": "{env:MINE}" },
        "models": { "big": big, "off": { "disabled": true } },
    });
    let server = json!(["sh", "../server.sh", "greet"]);
    let config = json!({
        "model": "mine/big#high",
        "providers": { "mine": mine },
        "provider": { "mine": { "options": { "timeout": 60000.0 } } },
        "agents": {
            "title": { "model": { "providerID": "mine", "model": "small" } },
            "picky": { "system": "Be picky.", "mode": "primary", "steps": 5.0 },
        },
        "commands": { "hi": { "template": "Say hi to $ARGUMENTS" } },
        "mcp": {
            "old": { "type": "local", "command": server, "timeout": 60000.0 },
            "timeout": { "startup": 1000 },
            "servers": {
                "new": { "type": "local", "command": server, "timeout": { "execution": 300_000 } },
                "plain": { "type": "local", "command": server },
                "off": { "type": "local", "command": server, "disabled": true },
            },
        },
        "plugins": ["x"],
        "snapshots": false,
    });
    sandbox.write(CONFIG, config.to_string());
    let cli = json!({ "theme": { "name": "nord", "mode": "light" }, "scroll": { "speed": 5.0 }, "keybinds": { "session.new": "f3" } });
    sandbox.write(".config/opencode/cli.json", cli.to_string());
    sandbox.write(".config/opencode/tui.json", r#"{ "scroll_speed": 2, "transcript_window": 7.0 }"#);
    sandbox.write("server.sh", crate::MCP_SERVER);

    let settings = settings(&sandbox);
    let wanted = json!({
        "model": "mine/big",
        "small_model": "mine/small",
        "providers.mine.api_key_env": "MINE",
        "providers.mine.first_byte_timeout": "60000ms",
        "providers.mine.models.big.effort": "high",
        "providers.mine.models.big.context": 50000,
        "providers.mine.models.big.price.output": 2,
        "providers.mine.models.big.price.cache_read": 0.5,
        "providers.mine.models.off.images": null,
        "mcp.old.timeout": "60000ms",
        "mcp.new.timeout": "300000ms",
        "mcp.plain.timeout": "120000ms",
        "theme": "light",
        "scroll_speed": 5,
        "transcript_window": 7,
        "keys.new": ["f3"],
    });
    for (key, value) in wanted.as_object().unwrap() {
        assert_eq!(settings[key], *value, "{key}");
    }
    let shown = run(&sandbox, &["config"]).ok();
    let unsupported = shown.split_once("Not supported:\n").unwrap().1.lines();
    let mut unsupported: Vec<_> = unsupported.map(|line| line.split([' ', ',']).next().unwrap()).collect();
    unsupported.sort();
    let of_model = ["providers.mine.models.big.cost", "providers.mine.models.big.family"];
    assert_eq!(unsupported, ["plugins", of_model[0], of_model[1], "snapshots", "theme.name"]);

    run(&sandbox, &["run", "--agent", "picky", "/hi Ann"]).ok();
    let request = sandbox.model.requests().into_iter().find(|request| request.has("Be picky.")).unwrap();
    assert_eq!(request.body["model"], "org/big");
    assert_has(&request.body.to_string(), &["Say hi to Ann", "old_greet", "new_greet"]);
    assert!(!request.has("off_greet"));
}

#[test]
fn policies_take_away_tools_servers_and_providers_and_allow_nothing() {
    let sandbox = sandbox();
    let policy = |action, resource, effect| json!({ "action": action, "resource": resource, "effect": effect });
    let provider = json!({ "settings": { "baseURL": sandbox.model.url() }, "models": { "m": {} } });
    let config = json!({
        "providers": { "one": provider, "two": provider, "three": provider },
        "disabled_providers": ["one"],
        "mcp": { "servers": { "banned": { "type": "local", "command": ["true"] } } },
        "policies": [
            policy("provider.use", "t*", "deny"),
            policy("provider.use", "three", "allow"),
            policy("mcp.use", "ban*", "deny"),
            policy("tool.use", "shell:touch *", "deny"),
            policy("tool.use", "shell:touch excepted", "allow"),
        ],
    });
    sandbox.write(CONFIG, config.to_string());
    let models = sandbox.run(&["models"]).ok();
    assert_eq!(["one/m", "two/m", "three/m"].map(|name| models.contains(name)), [false, false, true]);
    assert_has(&sandbox.run(&["mcp"]).stderr, &["mcp.banned", "no MCP servers"]);
    assert_has(&results(&sandbox, &[], [Act::bash("touch excepted")])[0], &["nobody to approve"]);
    results(&sandbox, &["--yes"], [Act::bash("touch denied"), Act::bash("touch excepted")]);
    assert_eq!(["project/denied", "project/excepted"].map(|name| sandbox.path(name).exists()), [false, true]);
}

#[test]
fn a_projects_new_keys_wait_for_trust_and_take_back_none_that_was_given() {
    let sandbox = sandbox();
    let mut config = json!({ "mcp": { "old": { "command": ["true"] } } });
    sandbox.write("project/opencode.json", config.to_string());
    sandbox.run(&["trust"]).ok();
    config["mcp"]["servers"] = json!({ "new": { "command": ["true"] } });
    config["providers"] = json!({ "openai": { "models": { "m": { "headers": { "x-a": "b" } } } } });
    sandbox.write("project/opencode.json", config.to_string());
    let keys = ["mcp.old.command", "mcp.new.command", "providers.openai.models.m.headers.x-a"];
    let in_use = || keys.map(|key| !settings(&sandbox)[key].is_null());
    assert_eq!(in_use(), [true, false, false]);
    assert_has(&sandbox.run(&["trust"]).ok(), &keys);
    assert_eq!(in_use(), [true; 3]);
    sandbox.run(&["trust", "--revoke"]).ok();
    assert_eq!(in_use(), [false; 3]);
}

#[test]
fn a_value_of_the_wrong_type_is_named_and_costs_only_itself() {
    let sandbox = sandbox();
    let config = json!({
        "provider": { "openai": { "options": { "timeout": "60000" } } },
        "providers": [1],
        "agents": "picky",
        "mcp": { "word": "npx", "slow": { "command": ["true"], "timeout": "5s" }, "servers": [] },
    });
    sandbox.write(CONFIG, config.to_string());
    let shown = run(&sandbox, &["config"]).ok();
    let (used, unsupported) = shown.split_once("Not supported:").unwrap();
    assert_has(used, &["mcp.slow.command"]);
    let keys =
        ["provider.openai.options.timeout", "\nproviders ", "\nagents ", "mcp.word", "mcp.slow.timeout", "mcp.servers"];
    assert_has(unsupported, &keys);
}

#[test]
fn skills_are_found_in_the_folders_that_either_version_names() {
    let sandbox = sandbox();
    sandbox.write("shelf/brewing/SKILL.md", "---\nname: brewing\ndescription: Makes tea.\n---\nBoil.");
    let agent = "---\nmode: primary\nmodel: openai/other#high\nsteps: 5.0\n---\nBe picky.";
    sandbox.write(".config/opencode/agents/picky.md", agent);
    for (skills, is_found) in [(json!([]), false), (json!(["~/shelf"]), true), (json!({ "paths": ["~/shelf"] }), true)]
    {
        sandbox.write(CONFIG, json!({ "skills": skills }).to_string());
        let ran = sandbox.run(&["run", "--agent", "picky", "go"]);
        assert!(!ran.stderr.contains("steps"), "{}", ran.stderr);
        ran.ok();
        let request = sandbox.model.last_request();
        assert_eq!((request.has("Makes tea."), &request.body["model"]), (is_found, &json!("other")));
    }
}
