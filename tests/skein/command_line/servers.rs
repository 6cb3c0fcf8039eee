//! Where MCP servers come from: Claude Code's and Codex's files, and `skein mcp add`.

use super::opencode_2::settings;
use crate::{results, sandbox};
use serde_json::{Value, json};
use testkit::{Act, Running, Sandbox, assert_has};

/// A server as Claude Code's files have it, whose tool `greet` says hello to `greeted`.
fn server(sandbox: &Sandbox, greeted: &str) -> Value {
    sandbox.write("server.sh", crate::MCP_SERVER);
    json!({ "type": "stdio", "command": "sh", "args": [sandbox.path("server.sh"), "greet"], "env": { "GREETED": greeted } })
}

fn greet(name: &'static str) -> Act {
    Act::Call(name, json!({}))
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    let settings = settings(sandbox);
    let keys = settings.as_object().unwrap().keys();
    keys.filter_map(|key| Some(key.strip_prefix("mcp.")?.strip_suffix(".command")?.into())).collect()
}

#[test]
fn a_projects_servers_wait_for_a_trust_of_their_own_and_get_their_variables() {
    let sandbox = sandbox();
    sandbox.write("project/.skein/config.toml", "mcp.own.command = ['sh', '../server.sh', 'greet']");
    sandbox.run(&["trust"]).ok();
    let mut servers = json!({
        "team": server(&sandbox, "${TERM} ${ABSENT:-there}"),
        "needy": server(&sandbox, "${ABSENT}"),
        "old": { "type": "sse", "url": "http://127.0.0.1:1/sse" },
    });
    let save = |servers: &Value| {
        let text = format!("\u{feff}{:#}", json!({ "mcpServers": servers }));
        sandbox.write("project/.mcp.json", text.replace('\n', "\r\n"));
    };
    save(&servers);
    assert_eq!(names(&sandbox), ["own"]);
    assert_has(&sandbox.run(&["mcp"]).stderr, &[".mcp.json waits for `skein trust`"]);

    assert_has(&sandbox.run(&["trust"]).ok(), &["mcp.team", "${TERM}"]);
    assert_eq!(results(&sandbox, &["--yes"], [greet("team_greet")]), ["hello xterm-256color there\n"]);
    let listed = sandbox.run(&["mcp"]);
    assert_has(
        &listed.stderr,
        &["mcp.needy, since the variable ABSENT is not set", "mcp.old, since its type is \"sse\""],
    );
    assert_has(&listed.ok(), &["project/.mcp.json\n    team_greet", ".skein/config.toml\n    own_greet"]);

    servers["team"]["args"][1] = "die".into();
    save(&servers);
    assert_eq!(names(&sandbox), ["own"]);
    sandbox.write("project/.codex/config.toml", "mcp_servers.theirs.command = 'true'");
    assert_has(&sandbox.run(&["trust"]).ok(), &["mcp.team", "mcp.theirs"]);
    assert_eq!(names(&sandbox), ["own", "team", "theirs"]);
    sandbox.run(&["trust", "--revoke"]).ok();
    assert!(names(&sandbox).is_empty());
}

#[test]
fn claude_codes_servers_are_those_of_the_user_and_of_this_project() {
    let sandbox = sandbox();
    let history = vec![json!({ "display": "\"mcpServers\": {".repeat(100) }); 1000];
    let here = json!({
        "history": history,
        "mcpServers": { "both": server(&sandbox, "project") },
        "disabledMcpServers": ["paused"],
        "disabledMcpjsonServers": ["rejected"],
    });
    let project = sandbox.path("project").display().to_string();
    let mut helped = server(&sandbox, "");
    helped["headersHelper"] = "x".into();
    let state = json!({
        "projects": { "/elsewhere": { "mcpServers": { "far": server(&sandbox, "") } }, project: here },
        "mcpServers": { "both": server(&sandbox, "user"), "paused": server(&sandbox, ""), "a.b": helped, "bad": { "command": 5 } },
    });
    let state = format!("{state:#}");
    sandbox.write(".claude.json", &state);
    sandbox.write("project/.mcp.json", json!({ "mcpServers": { "rejected": server(&sandbox, "") } }).to_string());
    assert_has(&sandbox.run(&["trust"]).stderr, &["nothing in"]);
    assert_eq!(names(&sandbox), ["a_b", "both"]);
    assert_eq!(results(&sandbox, &["--yes"], [greet("both_greet")]), ["hello project\n"]);
    assert_has(&sandbox.run(&["config"]).ok(), &["mcp.a_b.headersHelper", "mcp.bad, since", ".claude.json"]);

    sandbox.configure("mcp.both.enabled = false");
    assert_eq!(names(&sandbox), ["a_b"]);
    sandbox.write(".claude.json", &state[..state.len() / 2]);
    assert_has(&sandbox.run(&["config"]).stderr, &[".claude.json are skipped: it is cut short"]);
    sandbox.write(".claude.json", &state);
    sandbox.configure("claude.config = false");
    assert!(names(&sandbox).is_empty());
    assert_has(&sandbox.run(&["trust"]).stderr, &["nothing in"]);
}

#[test]
fn codexs_servers_keep_their_folders_and_their_lists_of_tools() {
    let sandbox = sandbox();
    sandbox.write("my servers/server.sh", crate::MCP_SERVER);
    let start = "command = 'sh'\nargs = ['server.sh', 'greet note die']\ncwd = '../my servers'";
    let config = format!(
        "model = 'x'
        [mcp_servers.git]\n{start}\nenabled_tools = ['greet', 'die']\ndisabled_tools = ['die']\nenv.GREETED = 'you'
        [mcp_servers.git_hub]\n{start}\ndisabled_tools = ['note']\nstartup_timeout_sec = 5.0\nrequired = true
        [mcp_servers.off]\n{start}\nenabled = false
        [mcp_servers.vague]\n{start}\nenabled_tools = 'greet'"
    );
    sandbox.write(".codex/config.toml", config);
    let told = results(&sandbox, &["--yes"], ["git_greet", "git_die"].map(greet));
    assert_eq!(told[0], "hello you\n");
    assert!(!told[1].contains("Outcome unknown"), "{}", told[1]);
    let request = sandbox.model.last_request();
    let offered = request.body["tools"].as_array().unwrap().iter().filter_map(|tool| tool["function"]["name"].as_str());
    let mut offered: Vec<_> = offered.filter(|name| name.contains('_')).collect();
    offered.sort();
    assert_eq!(offered, ["git_greet", "git_hub_die", "git_hub_greet"]);
    assert_has(&sandbox.run(&["config"]).ok(), &["mcp.git_hub.required", "mcp.vague, since its `enabled_tools`"]);
    assert_eq!(settings(&sandbox)["mcp.git_hub.timeout"], "120000ms");
}

#[test]
fn no_variables_value_is_shown() {
    let sandbox = sandbox();
    let mut theirs = server(&sandbox, "${TOKEN}");
    theirs["args"].as_array_mut().unwrap().push("${TOKEN}".into());
    sandbox.write("project/.mcp.json", json!({ "mcpServers": { "team": theirs } }).to_string());
    for command in ["trust", "config", "mcp"] {
        let shown = Running::start(sandbox.command(&[command]).env("TOKEN", "tok-0123456789")).finish().ok();
        assert!(shown.contains("${TOKEN}") && !shown.contains("tok-0"), "{shown}");
    }
}

#[test]
fn a_server_is_added_in_the_words_of_other_agents() {
    let sandbox = sandbox();
    let add = |words: &str| sandbox.run(&[vec!["mcp", "add"], words.split(' ').collect()].concat());
    let program = r#"command = ["npx", "foo"]"#;
    let url = r#"url = "http://127.0.0.1:1/mcp""#;
    for (words, wanted) in [
        ("y -e A=1 -- npx foo", vec![program, r#"env = { A = "1" }"#]),
        ("-s user -t stdio --env A=1=2 y --env=B= npx foo", vec![program, r#"env = { A = "1=2", B = "" }"#]),
        ("y -e A=1 B=2 -- npx foo", vec![program, r#"env = { A = "1", B = "2" }"#]),
        ("y npx -y foo -e A=1 -s -- x", vec![r#"command = ["npx", "-y", "foo", "-e", "A=1", "-s", "--", "x"]"#]),
        ("y http://127.0.0.1:1/mcp", vec![url]),
        ("y --url http://127.0.0.1:1/mcp --bearer-token-env-var T", vec![url, r#"token_env = "T""#]),
        (
            "--transport http y http://127.0.0.1:1/mcp -H A:b:c --header B:d",
            vec![url, r#"headers = { A = "b:c", B = "d" }"#],
        ),
    ] {
        sandbox.write("home/config.toml", "");
        add(words).ok();
        assert_eq!(sandbox.read("home/config.toml").trim(), format!("[mcp.y]\n{}", wanted.join("\n")), "{words}");
    }
    sandbox.write("home/config.toml", "mcp = { x = { command = ['x'] } }");
    add("y -e A=1 npx").ok();
    assert_eq!(names(&sandbox), ["x", "y"]);

    let before = sandbox.read("home/config.toml");
    for (words, code, saying) in [
        ("z -s local npx", 2, "'local'"),
        ("z -t sse http://127.0.0.1:1", 2, "'sse'"),
        ("z --callback-colour red npx", 2, "--callback-colour"),
        ("z http://127.0.0.1:1 --callback-colour red", 2, "--callback-colour"),
        ("z -e A npx", 1, "NAME=VALUE"),
        ("z -H A:b npx", 1, "--header"),
        ("z -e A=1 http://127.0.0.1:1", 1, "--env"),
        ("z -t http npx", 1, "--transport"),
        ("z --url http://127.0.0.1:1 npx", 1, "either"),
    ] {
        add(words).fails(code, &[saying]);
    }
    add("z --scope project npx").ok();
    assert_eq!(sandbox.read("home/config.toml"), before);
    assert_has(&sandbox.run(&["trust"]).ok(), &["mcp.z runs"]);
    sandbox.run(&["mcp", "remove", "-s", "project", "z"]).ok();
    assert_eq!(names(&sandbox), ["x", "y"]);
}
