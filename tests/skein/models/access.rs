//! Headers, fields of the body and keys from commands; and checking a key.

use crate::{sandbox, say};
use serde_json::json;
use testkit::{Act, Running, Sandbox, Terminal, assert_has};

fn configure_box(sandbox: &Sandbox, settings: &str) {
    sandbox.configure(&format!("[providers.box]\nbase_url = \"{}\"\n{settings}", sandbox.model.url()));
}

/// Whether any file of skein's, other than the user's config and the stored keys, holds `secret`.
pub(super) fn is_on_disk(sandbox: &Sandbox, secret: &str) -> bool {
    !sandbox
        .sh(&format!("grep -rlsF --exclude=config.toml --exclude-dir=keys -D skip {secret} ../home || true"))
        .is_empty()
}

pub(super) fn call_the_trials_tool() -> Vec<Act> {
    vec![Act::Call("report", json!({ "word": "ready" }))]
}

#[test]
fn headers_and_body_are_sent_and_a_models_own_come_last() {
    let sandbox = sandbox();
    configure_box(
        &sandbox,
        "headers = { X-Team = 'core', Authorization = 'Bearer header-secret-0123' }
        body = { top_k = 20, options = { a = 1, b = 1 }, stream_options = { more = true } }
        models.m = { body = { options = { b = 2 } }, headers = { x-team = 'own' } }",
    );
    sandbox.model.then([vec![Act::bash("cat $SKEIN_HOME/config.toml")]]);
    sandbox.run(&["run", "--yes", "-m", "box/m", "go"]).ok();
    let request = sandbox.model.last_request();
    assert_eq!([&request.headers["x-team"], &request.headers["authorization"]], ["own", "Bearer header-secret-0123"]);
    assert_eq!(request.body["top_k"], 20);
    assert_eq!(request.body["options"], json!({ "a": 1, "b": 2 }));
    assert_eq!(request.body["stream_options"], json!({ "include_usage": true, "more": true }));
    assert!(request.has("Bearer [key removed]") && !is_on_disk(&sandbox, "header-secret-0123"));
    assert!(is_on_disk(&sandbox, "box/m"));

    for (setting, saying) in [
        ("body.messages = []", "writes `messages` itself"),
        ("headers.a = \"x\\ny\"", "line break"),
        ("headers = 'a: b'", "expected names"),
    ] {
        configure_box(&sandbox, setting);
        sandbox.run(&["run", "go"]).fails(1, &["config.toml:3", saying]);
    }
}

#[test]
fn a_projects_settings_wait_for_trust_which_stores_no_header() {
    let sandbox = sandbox();
    configure_box(&sandbox, "");
    sandbox.write(
        "project/.skein/config.toml",
        "[providers.box]\nheaders.x-key = 'project-secret-0123'\nkey_command = 'touch ran; echo k'\nmodels.m.body.top_k = 1",
    );
    assert_has(&sandbox.run(&["run", "-m", "box/m", "go"]).stderr, &["skein trust"]);
    let request = sandbox.model.last_request();
    assert!(!request.headers.contains_key("x-key") && !request.has("top_k") && !sandbox.path("ran").exists());

    sandbox.run(&["trust"]).ok();
    sandbox.run(&["run", "-m", "box/m", "go"]).ok();
    let request = sandbox.model.last_request();
    assert!(request.headers.contains_key("x-key") && request.has("top_k") && sandbox.path("ran").exists());
    assert!(!is_on_disk(&sandbox, "project-secret-0123"));
}

#[test]
fn a_commands_key_is_renewed_when_it_expires_in_mid_turn_and_is_never_stored() {
    let sandbox = sandbox();
    configure_box(&sandbox, "key_command = 'echo >> runs; cat token; echo a note'");
    sandbox.write("token", "first-token-0123\n");
    sandbox.model.respond(|request| match (request.step(), request.headers["authorization"].as_str()) {
        (0, _) => Some(vec![Act::bash("cat ~/token; echo second-$((1+1))-token > ~/token")]),
        (_, "Bearer first-token-0123") => Some(vec![Act::Refuse(401, "expired")]),
        (1, _) => Some(vec![Act::bash("true")]),
        _ => None,
    });
    assert_eq!(sandbox.run(&["run", "--yes", "-m", "box/m", "go"]).ok(), "Done: go\n");
    let requests = sandbox.model.requests();
    assert_eq!((requests.len(), sandbox.read("runs").len()), (4, 2));
    assert_eq!(requests[1].body, requests[2].body);
    assert_eq!(requests[3].headers["authorization"], "Bearer second-2-token");
    assert!(!is_on_disk(&sandbox, "first-token-0123") && !is_on_disk(&sandbox, "second-2-token"));

    sandbox.model.respond(|_| Some(vec![Act::Refuse(401, "no")]));
    sandbox.run(&["run", "-m", "box/m", "go"]).fails(1, &["Check what providers.box.key_command prints"]);
}

#[test]
fn a_command_that_fails_or_hangs_says_why_and_costs_only_its_provider() {
    let sandbox = sandbox();
    for (settings, saying) in [
        ("key_command = 'echo locked >&2; exit 3'", "exited with status 3: locked"),
        ("key_command = 'true'", "printed nothing"),
        ("key_command = 'yes'", "printed over 16 KB"),
        ("key_command = 'sleep 999'\nkey_timeout = '200ms'", "did not end within"),
    ] {
        configure_box(&sandbox, settings);
        sandbox.run(&["run", "-m", "box/m", "go"]).fails(1, &["key_command of box", saying]);
    }
    assert!(sandbox.model.requests().is_empty());
    assert_eq!(sandbox.run(&["run", "go"]).ok(), "Done: go\n");
}

#[test]
fn anthropics_variables_for_gateways_are_honoured() {
    let sandbox = sandbox();
    let run = |headers: &str| {
        let mut command = sandbox.command(&["run", "-m", "anthropic/m", "go"]);
        command.env("ANTHROPIC_BASE_URL", sandbox.model.url()).env("ANTHROPIC_AUTH_TOKEN", "token");
        Running::start(command.env("ANTHROPIC_WORKSPACE_ID", "w1").env("ANTHROPIC_CUSTOM_HEADERS", headers)).finish()
    };
    run("X-One: a:b\r\n\nx-two:2").ok();
    let headers = &sandbox.model.last_request().headers;
    let sent = ["authorization", "anthropic-workspace-id", "x-one", "x-two"].map(|name| headers[name].as_str());
    assert_eq!(sent, ["Bearer token", "w1", "a:b", "2"]);
    assert!(!headers.contains_key("x-api-key"));
    run("no colon").fails(1, &["ANTHROPIC_CUSTOM_HEADERS", "Name: value"]);
}

#[test]
fn the_doctor_has_each_model_call_a_tool_and_says_what_is_wrong() {
    let sandbox = sandbox();
    configure_box(&sandbox, "models = { talks = {}, locked = {}, garbles = {} }");
    sandbox.model.respond(|request| match request.body["model"].as_str()? {
        "talks" => Some(vec![Act::text("ready")]),
        "locked" => Some(vec![Act::Refuse(401, "bad key")]),
        "garbles" => Some(vec![Act::Call("report", json!({}))]),
        _ => Some(call_the_trials_tool()),
    });
    let ran = sandbox.run(&["doctor", "--models"]);
    ran.fails(1, &["3 of 4 models failed"]);
    assert_has(
        &ran.stdout,
        &["openai/scripted called a tool", "did not call the tool", "skein auth box", "does not fit"],
    );
}

fn reach_the_question_for_a_key(terminal: &Terminal) {
    terminal.enter("/connect box");
    terminal.wait_for("› box");
    terminal.enter("");
    terminal.wait_until("the question", |screen| screen.trim_end().ends_with("(it is not shown):"));
}

#[test]
fn the_interface_reads_only_so_much_of_how_connecting_has_ended() {
    let sandbox = sandbox();
    configure_box(&sandbox, &format!("models.{} = {{}}", "m".repeat(20 << 10)));
    let terminal = sandbox.open(&[]);
    reach_the_question_for_a_key(&terminal);
    terminal.enter("pasted-key-0123456789");
    terminal.wait_for("`skein auth box`: it printed more than 16 KB");
    say(&terminal, "go");
}

#[test]
#[cfg(target_os = "linux")]
fn the_question_for_a_key_does_not_outlive_an_interface_that_is_killed() {
    let sandbox = sandbox();
    configure_box(&sandbox, "models.m = {}");
    let terminal = Terminal::lasting(sandbox.command(&[]));
    terminal.wait_for("ctrl+p commands");
    reach_the_question_for_a_key(&terminal);
    let is_asking =
        |pid: &u32| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.contains("\0auth\0"));
    let asking = sandbox.processes().into_iter().find(is_asking).unwrap();
    host::process::signal(terminal.pid(), host::process::Signal::SIGKILL);
    crate::wait_for_death(asking);
}

#[test]
fn the_interface_takes_a_key_unseen_and_keeps_it_only_if_it_is_accepted() {
    const KEY: &str = "pasted-key-0123456789";
    let sandbox = sandbox();
    configure_box(&sandbox, "models.m = {}");
    sandbox.model.respond(|request| match request.headers["authorization"].as_str() {
        "Bearer wrong" => Some(vec![Act::Refuse(401, "bad key")]),
        _ => request.has("Reports a word").then(call_the_trials_tool),
    });
    let terminal = sandbox.open(&[]);
    let connect = |key: &str, outcome: &str| {
        reach_the_question_for_a_key(&terminal);
        terminal.enter(key);
        terminal.wait_for(outcome);
    };
    connect("wrong", "box: the key was not stored");
    assert!(!sandbox.path("home/data/keys/box").exists());
    connect(KEY, "box: the key is stored. box/m answered");
    assert_eq!(sandbox.read("home/data/keys/box"), KEY);
    say(&terminal, "go");
    assert_eq!(sandbox.model.last_request().texts("user"), ["go"]);
    assert!(!terminal.written().contains(KEY) && !is_on_disk(&sandbox, KEY));
}

#[test]
fn the_key_of_a_fallback_or_a_subagent_is_the_one_that_is_taken_out_of_output() {
    for is_fallback in [true, false] {
        let sandbox = sandbox();
        let fallback = if is_fallback { "fallback_model = 'box/m'" } else { "" };
        let provider = format!("base_url = '{}', key_command = 'echo fresh-token-$$ | tee token'", sandbox.model.url());
        sandbox.configure(&format!("{fallback}\nproviders.box = {{ {provider} }}"));
        let first = if is_fallback { Act::Refuse(402, "Pay first.") } else { crate::task("boxed", "look") };
        sandbox.write("project/.skein/agents/boxed.md", "---\ndescription: Looks\nmodel: box/m\n---\nLook.");
        sandbox.model.then([vec![first], vec![Act::bash("cat ~/token")]]);
        sandbox.run(&["run", "--yes", "go"]).ok();
        assert!(sandbox.model.requests()[2].has("[key removed]"));
        assert!(!is_on_disk(&sandbox, sandbox.read("token").trim()));
    }
}

#[test]
fn the_listing_of_the_config_hides_a_key_command() {
    let sandbox = sandbox();
    configure_box(&sandbox, "key_command = 'echo inline-secret-0123'");
    for args in [&["config"][..], &["config", "--json"]] {
        let listing = sandbox.run(args).ok();
        assert!(listing.contains("providers.box.key_command") && !listing.contains("inline-secret"), "{listing}");
    }
}
