//! Tools, results, resources and prompts: none is lost.

use super::{call, offered, serving};
use crate::results;
use serde_json::json;
use std::collections::BTreeSet;
use testkit::{Act, assert_has};

fn search(query: &str) -> Act {
    Act::Call("toolsearch", json!({ "query": query }))
}

#[test]
fn names_that_collide_once_cleaned_or_cut_each_reach_their_own_tool() {
    // The second server's name claims all that begins with `full_two_`.
    let sandbox = serving("colliding", "[mcp.full_two]\ncommand = ['python3', '../server/server.py', 'toolless']");
    let listed = sandbox.run(&["mcp"]).ok();
    let names = listed.lines().skip(1).map_while(|line| line.strip_prefix("    "));
    let told = results(&sandbox, &["--yes"], names.map(|name| call(name.to_owned().leak())));
    assert_eq!(told.iter().filter(|told| told.starts_with("called ")).collect::<BTreeSet<_>>().len(), 6, "{told:?}");
    assert_eq!(results(&sandbox, &["--yes"], [call("full_a_b")]), ["called a_b\n"]);
}

#[test]
fn ninety_large_tools_are_looked_up_and_stay_offered_after_a_restart() {
    let sandbox = serving("large", "");
    let told = results(&sandbox, &["--yes"], [search("bake bread"), search("full_tool89"), call("full_tool89")]);
    assert_has(&told[0], &["full_tool77: Bakes bread."]);
    assert_eq!(told[2], "called tool89\n");

    let first = &sandbox.model.requests()[0];
    assert!(offered(first).ends_with(&["toolsearch"]));
    assert!(first.body["tools"].to_string().len() < 10_000);
    assert!((0..90).all(|number| first.body["tools"].to_string().contains(&format!(" full_tool{number}"))));
    let last = sandbox.model.last_request();
    assert!(offered(&last).ends_with(&["toolsearch", "full_tool77", "full_tool89"]));

    sandbox.kill_everything();
    sandbox.run(&["run", "-c", "again"]).ok();
    assert_eq!(sandbox.model.last_request().body["tools"], last.body["tools"]);
}

#[test]
fn an_agent_has_only_the_tools_that_it_lists_and_finds_no_others() {
    let sandbox = serving("large", "");
    sandbox.write("home/agents/baker.md", "---\nmode: primary\ntools: Read, mcp__full__tool77\n---\nBake.");
    let told = results(&sandbox, &["--yes", "--agent", "baker"], [call("full_tool77"), call("full_tool1")]);
    assert_eq!(offered(&sandbox.model.last_request()), ["read", "full_tool77"]);
    assert_eq!(told[0], "called tool77\n");
    assert!(!told[1].contains("called tool1"));

    sandbox.write(
        "home/agents/other.md",
        "---\nmode: primary\ntools: mcp__full\ndisallowedTools: mcp__full__tool77\n---\nGo.",
    );
    let told = results(&sandbox, &["--yes", "--agent", "other"], [search("bread"), search("full_tool5")]);
    assert_has(&told[0], &["None of the 89 tools"]);
    assert_eq!(offered(&sandbox.model.last_request()), ["toolsearch", "full_tool5"]);
}

#[test]
fn a_tool_that_a_call_adds_is_offered_at_the_next_step() {
    let sandbox = serving("", "");
    assert_eq!(results(&sandbox, &["--yes"], ["full_grow", "full_grown"].map(call))[1], "called grown\n");
    let has_it: Vec<_> =
        sandbox.model.requests().iter().map(|request| offered(request).contains(&"full_grown")).collect();
    assert_eq!(has_it, [false, true, true]);
}

#[test]
fn instructions_and_structured_content_reach_the_model() {
    let sandbox = serving("", "");
    let told = results(&sandbox, &["--yes"], ["full_mixed", "full_twice"].map(call));
    assert_eq!(told, ["Two rows.\n{\"rows\":2}\n", "{ \"rows\": 2 }\n"]);
    assert_has(sandbox.model.last_request().texts("system")[0], &["Always knead twice."]);
}

#[test]
fn an_embedded_image_is_shown_and_a_large_one_is_scaled() {
    let sandbox = serving("", "");
    sandbox.write("server/picture.png", crate::png(100));
    assert_eq!(results(&sandbox, &["--yes"], [call("full_picture")]), ["[An image of 2 by 3 pixels.]\n"]);
    assert!(sandbox.model.last_request().body.to_string().contains("data:image/png;base64,"));

    let mut large = Vec::new();
    let mut encoder = png::Encoder::new(&mut large, 2200, 500);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::NoCompression);
    encoder.write_header().unwrap().write_image_data(&vec![90; 2200 * 500 * 3]).unwrap();
    sandbox.write("server/picture.png", large);
    assert_has(&results(&sandbox, &["--yes"], [call("full_picture")])[0], &["An image of 2000 by", "2200 by 500"]);
    assert!(sandbox.model.last_request().body.to_string().contains("data:image/jpeg;base64,"));
}

#[test]
fn a_server_with_no_tools_has_its_resources_listed_and_read() {
    let sandbox = serving("toolless", "");
    let calls = [
        call("full_list_resources"),
        Act::Call("full_list_resources", json!({ "cursor": "p2" })),
        Act::Call("full_read_resource", json!({ "uri": "notes://one" })),
        call("full_read_resource"),
    ];
    let told = results(&sandbox, &["--yes"], calls);
    assert_has(&told[0], &["notes://one  one: The first", "cursor \"p2\"", "notes://{name}"]);
    assert_eq!(told[1..3], ["notes://two  two\n", "[notes://one]\nBuy flour.\n"]);
    assert_has(&told[3], &["Nothing was run", "uri"]);
}

#[test]
fn a_prompt_is_a_command_and_a_wrong_one_reaches_no_model() {
    let sandbox = serving("toolless", "");
    assert_has(&sandbox.run(&["mcp"]).ok(), &["/full:review  <file> [focus] Looks a file over"]);
    sandbox.run(&["run", "/full:review"]).fails(1, &["takes <file> [focus], and file is missing"]);
    sandbox.run(&["run", "/full:revue a"]).fails(1, &["has no prompt \"revue\""]);
    assert!(sandbox.model.requests().is_empty());

    sandbox.run(&["run", "/full:review \"my notes.md\" long words"]).ok();
    assert_eq!(sandbox.model.last_request().prompt(), "Review my notes.md for long words.");
    sandbox.run(&["run", "/mcp__full__review a.rs"]).ok();
    assert_eq!(sandbox.model.last_request().prompt(), "Review a.rs for anything.");
}

#[test]
fn the_interface_completes_a_servers_prompts() {
    let sandbox = serving("toolless", "");
    let terminal = sandbox.open(&[]);
    terminal.send("/ful");
    terminal.wait_for("The prompts of this MCP server");
    terminal.send("l:");
    terminal.wait_for("Looks a file over");
    terminal.enter("review a.rs");
    terminal.wait_for("Done: Review a.rs for anything.");
}

#[test]
fn a_prompt_that_is_sent_into_a_running_turn_gets_a_turn_of_its_own() {
    let sandbox = serving("toolless", "");
    let wait = Act::Call("bash", json!({ "command": "touch began; until [ -e release ]; do sleep 0.05; done" }));
    sandbox.model.script("go", [vec![wait]]);
    sandbox.run(&["spawn", "--no-worktree", "--yes", "--name", "t", "go"]).ok();
    testkit::wait_until("the command to begin", || sandbox.path("project/began").exists());
    let said = sandbox.run(&["send", "t", "/full:review a.rs"]).stderr;
    sandbox.write("project/release", "");
    sandbox.run(&["wait", "t"]).ok();
    assert_eq!(sandbox.model.last_request().prompt(), "Review a.rs for anything.");
    assert_has(&said, &["when this turn ends"]);
}

#[test]
fn context_counts_the_tools_that_were_looked_up() {
    let sandbox = serving("large", "");
    let share_of_mcp = || {
        let terminal = sandbox.open(&["-c"]);
        terminal.enter("/context");
        let screen = terminal.wait_for("estimated from sizes");
        let tokens = |label| {
            let figure = screen.split_once(label).unwrap().1.split_whitespace().next().unwrap();
            let unit = if figure.ends_with('k') { 1000.0 } else { 1.0 };
            figure.trim_end_matches('k').parse::<f64>().unwrap() * unit
        };
        tokens("MCP tools") / tokens("System prompt")
    };
    let tools_bytes = || sandbox.model.last_request().body["tools"].to_string().len() as f64;
    sandbox.run(&["run", "hello"]).ok();
    let (share_before, bytes_before) = (share_of_mcp(), tools_bytes());
    results(&sandbox, &["--yes", "-c"], [search("full_tool1"), search("full_tool2"), search("full_tool3")]);

    let system_bytes = sandbox.model.last_request().texts("system")[0].len() as f64;
    let (shown, sent) = ((share_of_mcp() - share_before) * system_bytes, tools_bytes() - bytes_before);
    assert!((0.7..1.3).contains(&(shown / sent)), "{shown} bytes more are shown, and {sent} more were sent");
}
