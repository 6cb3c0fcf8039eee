//! Finding models and keys, and what they cost.

use crate::{held_reply, key, sandbox, say};
use serde_json::{Value, json};
use std::process::Command;
use testkit::{Act, Gate, Model, Running, Sandbox, Terminal, assert_has, wait_until};

/// The command has no model and no key in its environment.
fn bare(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(args);
    command.env_remove("SKEIN_MODEL").env_remove("OPENAI_BASE_URL").env_remove("OPENAI_API_KEY");
    command
}

fn listed(command: &mut Command) -> Vec<(String, Option<u64>)> {
    let all: Vec<Value> = serde_json::from_str(&Running::start(command).finish().ok()).unwrap();
    all.iter().map(|model| (model["name"].as_str().unwrap().into(), model["context"].as_u64())).collect()
}

fn be_llama_cpp(model: &Model) {
    model.page("/v1/models", include_str!("../../../crates/models/fixtures/models.http200.json"));
    model.page("/props", include_str!("../../../crates/models/fixtures/props.http200.json"));
}

#[test]
fn local_servers_are_found_with_the_context_that_they_really_have() {
    let sandbox = sandbox();
    let ollama = Model::start();
    let studio = Model::start();
    be_llama_cpp(&sandbox.model);
    ollama.page("/v1/models", json!({ "data": [{ "id": "qwen3:8b" }, { "id": "nomic-embed-text:latest" }] }));
    ollama.page("/api/ps", json!({ "models": [{ "name": "qwen3:8b", "context_length": 32768 }] }));
    studio.page("/v1/models", json!({ "data": [{ "id": "devstral", "owned_by": "organization_owner" }] }));
    studio.page(
        "/api/v0/models",
        json!({ "data": [{ "id": "devstral", "max_context_length": 131072, "loaded_context_length": 8192 }] }),
    );
    sandbox.configure(&format!(
        "local_servers = {:?}",
        [&sandbox.model, &ollama, &studio].map(|model| model.url().replace("/v1", ""))
    ));

    let found = listed(&mut bare(&sandbox, &["models", "--json"]));
    let found: Vec<_> =
        found.iter().map(|(name, context)| (name.split_once('/').unwrap().1, context.unwrap())).collect();
    assert_eq!(found, [("smollm2", 4096), ("qwen3:8b", 32768), ("devstral", 8192)]);
    assert_eq!(Running::start(&mut bare(&sandbox, &["run", "go"])).finish().ok(), "Done: go\n");
    assert_has(&sandbox.run(&["events", &sandbox.session()]).ok(), &["\"tokens\":4096"]);
}

#[test]
fn a_local_server_is_asked_again_for_each_prompt() {
    let sandbox = sandbox();
    be_llama_cpp(&sandbox.model);
    let terminal = sandbox.open(&[]);
    say(&terminal, "one");
    sandbox.model.page("/props", json!({ "default_generation_settings": { "n_ctx": 16384 } }));
    say(&terminal, "two");
    assert_has(&sandbox.run(&["events", &sandbox.session()]).ok(), &["\"tokens\":4096", "\"tokens\":16384"]);
}

#[test]
fn a_template_that_drops_the_tools_is_warned_of() {
    let sandbox = sandbox();
    be_llama_cpp(&sandbox.model);
    sandbox.model.page("/props", json!({ "chat_template_caps": { "supports_tools": false } }));
    assert_has(&sandbox.run(&["run", "go"]).stderr, &["drops the tools", "--jinja"]);
}

#[test]
fn a_key_in_the_environment_is_enough() {
    let sandbox = sandbox();
    for (variable, first) in [
        ("ANTHROPIC", "anthropic/"),
        ("OPENAI", "openai/"),
        ("OPENROUTER", "openrouter/"),
        ("GEMINI", "gemini/"),
        ("DEEPSEEK", "deepseek/"),
    ] {
        let found = listed(bare(&sandbox, &["models", "--json"]).env(format!("{variable}_API_KEY"), "k"));
        assert!(!found.is_empty() && found.iter().all(|(name, _)| name.starts_with(first)), "{found:?}");
    }
    Running::start(&mut bare(&sandbox, &["run", "-m", "anthropic/m", "go"]))
        .finish()
        .fails(1, &["skein auth anthropic", "ANTHROPIC_API_KEY"]);
    Running::start(&mut bare(&sandbox, &["run", "-m", "antropic/m", "go"]))
        .finish()
        .fails(1, &["unknown", "anthropic, openai"]);
}

#[test]
fn a_stored_key_is_typed_unseen_used_and_never_written_anywhere_else() {
    const KEY: &str = "sk-ant-stored-0123456789";
    let sandbox = sandbox();
    let mut terminal = Terminal::lasting(sandbox.command(&["auth", "anthropic"]));
    terminal.wait_for("Key for anthropic");
    terminal.enter(&format!(" {KEY} "));
    assert!(
        terminal.wait_for_exit().success() && terminal.is_cooked() && !terminal.wait_for("is stored.").contains(KEY)
    );
    assert_has(&sandbox.run(&["auth"]).ok(), &["anthropic    stored", "from OPENAI_API_KEY"]);

    sandbox.model.then([vec![Act::bash("env; cat $SKEIN_HOME/data/keys/*")]]);
    let mut command = sandbox.command(&["run", "--yes", "-m", "anthropic/m", &format!("my key is {KEY}")]);
    Running::start(command.env("ANTHROPIC_BASE_URL", sandbox.model.url().replace("/v1", ""))).finish().ok();
    let request = sandbox.model.last_request();
    assert_eq!([&request.path, &request.headers["x-api-key"]], ["/v1/messages", KEY]);
    assert!(request.has("OPENAI_API_KEY=[key removed]"));
    let kept = [
        request.body.to_string(),
        sandbox.read("home/data/journal.db"),
        sandbox.read("home/data/journal.db-wal"),
        sandbox.run(&["logs"]).ok(),
    ]
    .concat();
    assert!(!kept.contains(KEY) && !kept.contains("sk-scripted-key"));

    sandbox.run(&["auth", "anthropic", "--remove"]).ok();
    sandbox.run(&["auth", "anthropic", "--remove"]).fails(1, &["no key is stored"]);
}

#[test]
fn each_client_has_its_own_proxy() {
    let sandbox = sandbox();
    let proxy = Model::start();
    sandbox.run(&["start", "--detach"]).ok();
    let run = |url: &str| {
        let mut command = sandbox.command(&["run", "go"]);
        Running::start(command.env("OPENAI_BASE_URL", url).env("HTTP_PROXY", proxy.url().replace("/v1", "")))
            .finish()
            .ok()
    };
    run("http://model.invalid/v1");
    run(&sandbox.model.url());
    assert_eq!(
        proxy.requests().iter().map(|request| &request.path).collect::<Vec<_>>(),
        ["http://model.invalid/v1/chat/completions"]
    );
}

#[test]
fn a_private_authority_is_trusted_once_it_is_named() {
    let sandbox = sandbox();
    let (url, authority) = testkit::behind_tls(&sandbox.model);
    let run = || Running::start(sandbox.command(&["run", "go"]).env("OPENAI_BASE_URL", &url)).finish();
    run().fails(1, &["not trusted", "ca_file"]);
    sandbox.configure("ca_file = \"ca.pem\"");
    run().fails(1, &["Cannot use", "home/ca.pem"]);
    sandbox.write("home/ca.pem", authority);
    assert_eq!(run().ok(), "Done: go\n");
}

#[test]
fn the_catalogue_gives_prices_for_the_footer_and_stats_and_a_bad_one_changes_nothing() {
    let sandbox = sandbox();
    sandbox.run(&["models", "--refresh"]).fails(1, &["SKEIN_OFFLINE"]);
    sandbox.configure(&format!("catalogue_url = \"{}/api.json\"", sandbox.model.url()));
    let model = json!({ "tool_call": true, "limit": { "context": 2_000_000 }, "cost": { "input": 2, "output": 10, "cache_read": 0.2 } });
    sandbox.model.page(
        "/v1/api.json",
        json!({ "openai": { "models": { "scripted": model, "odd": { "limit": "?" } } }, "odd": 1 }),
    );
    assert_has(&sandbox.run(&["models", "--refresh"]).stderr, &["has 1 models"]);
    for (page, saying) in
        [("<html>".into(), "not the catalogue"), ("{}".into(), "0 models"), (" ".repeat(25 << 20), "larger than 24 MB")]
    {
        sandbox.model.page("/v1/api.json", page);
        sandbox.run(&["models", "--refresh"]).fails(1, &[saying]);
    }

    let usage = json!({ "prompt_tokens": 1_000_000, "completion_tokens": 10_000, "prompt_tokens_details": { "cached_tokens": 500_000 } });
    sandbox.model.respond(move |_| Some(vec![Act::text("ok"), Act::Event(json!({ "usage": usage }))]));
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for_end("50% context · $1.20");
    sandbox.run(&["run", "go"]).ok();
    assert_has(
        &sandbox.run(&["stats", "--days", "2"]).ok(),
        &["openai/scripted       2      2000000      1000000      20000     $2.40"],
    );
}

#[test]
fn the_picker_switches_the_model_in_mid_session_and_is_remembered() {
    let sandbox = sandbox();
    let other = Model::start();
    be_llama_cpp(&other);
    sandbox.configure(&format!("providers.box.base_url = \"{}\"", other.url()));
    let terminal = sandbox.open(&[]);
    say(&terminal, "first");
    terminal.send("draft\x1bmsmol");
    assert_has(&terminal.wait_for("› box/smollm2"), &["4k context"]);
    terminal.enter("");
    terminal.wait_until("the new model", |screen| screen.contains("box/smollm2 ·") && screen.contains("› draft"));
    terminal.send(&format!("{}/effort low\r", key::ctrl('u')));
    terminal.wait_for("smollm2 · low");
    say(&terminal, "second");
    assert_eq!(other.last_request().texts("user"), ["first", "second"]);
    assert_eq!(other.last_request().body["reasoning_effort"], "low");
    Running::start(&mut bare(&sandbox, &["run", "go"])).finish().ok();
    assert_eq!(other.requests().len(), 2);
}

#[test]
fn a_local_server_gets_one_request_at_a_time_and_a_title_yields() {
    let sandbox = sandbox();
    be_llama_cpp(&sandbox.model);
    let gate = held_reply(&sandbox);
    let first = sandbox.spawn(&["run", "go"]);
    sandbox.event("text.started");
    let second = sandbox.spawn(&["run", "waits"]);
    wait_until("its step to begin", || sandbox.sessions().iter().filter(|session| session.messages == 2).count() == 2);
    sandbox.ps();
    assert_eq!(sandbox.model.requests().len(), 1);
    gate.open();
    for run in [first, second] {
        run.finish().ok();
    }

    sandbox.configure("small_model = \"openai/small\"");
    let mut titles = vec![Act::text("\"A Fine Title\"\n"), Act::wait(&Gate::default())];
    sandbox
        .model
        .respond(move |request| (request.body["model"] == "small").then(|| titles.pop().into_iter().collect()));
    sandbox.run(&["run", "one"]).ok();
    wait_until("the title to be asked for", || sandbox.model.last_request().body["model"] == "small");
    assert_eq!(sandbox.run(&["run", "--continue", "two"]).ok(), "Done: two\n");
    wait_until("the title", || sandbox.sessions()[0].title == "A Fine Title");
}

#[test]
fn ctrl_c_cancels_the_question_for_a_key() {
    let sandbox = sandbox();
    let mut terminal = testkit::Terminal::start(sandbox.command(&["auth", "anthropic"]));
    terminal.wait_for("it is not shown");
    terminal.send("half\x03");
    terminal.wait_for("no key was stored");
    terminal.wait_for_exit();
    assert!(!sandbox.run(&["auth"]).ok().contains("stored"));
}

#[test]
fn a_key_for_a_vendor_at_another_address_is_tried_on_a_model_that_is_served_there() {
    let sandbox = sandbox();
    let check = || {
        sandbox.write("key", "sk-tried-0123456789\n");
        let mut command = sandbox.program("sh");
        command.args(["-c", "\"$0\" auth openai --check < ~/key"]).arg(&sandbox.binary);
        Running::start(command.env_remove("OPENAI_API_KEY")).finish()
    };
    sandbox.model.page("/v1/models", json!({ "data": [] }));
    sandbox.model.then([vec![Act::Refuse(401, "wrong key")]]);
    check().fails(1, &["the key was not stored"]);

    sandbox.model.page("/v1/models", json!({ "data": [{ "id": "own" }] }));
    sandbox.model.then([vec![Act::Call("report", json!({ "word": "ready" }))]]);
    check().fails(0, &["openai/own answered"]);
}
