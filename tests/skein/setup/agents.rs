//! Agents that were written for Claude Code, Codex and opencode.

use super::{define, listed, system};
use crate::{results, sandbox, task, write};
use serde_json::json;
use testkit::{Act, assert_has};

#[test]
fn hundreds_of_agents_start_and_each_body_is_read_when_it_is_used() {
    let sandbox = sandbox();
    for n in 0..300 {
        let head = format!("name: expert-{n}\ndescription: {} Knows topic{n}x.", "Use it often.".repeat(30));
        define(
            &sandbox,
            &format!(".claude/agents/group{}/file{n}.md", n % 7),
            &head,
            &format!("BODY-{n}. {}", "word ".repeat(1600)),
        );
    }
    let told = results(&sandbox, &[], [Act::Call("skill", json!({ "name": "topic299x" })), task("expert-299", "help")]);
    assert_has(&told[0], &["subagent expert-299", "Knows topic299x."]);
    let requests = sandbox.model.requests();
    let subagents = requests.iter().find(|request| request.prompt() == "help").unwrap();
    assert!(subagents.has("BODY-299.") && !subagents.has("BODY-298."));
    assert!(!requests[0].has("BODY-") && requests[0].body.to_string().len() < 16_000);
}

#[test]
fn a_description_of_several_unquoted_lines_is_read_and_so_are_the_keys_after_it() {
    let sandbox = sandbox();
    let head = "name: node.js-pro\ndescription: Use it for: Node. Examples:\n\n<example>\nContext: A bug\nuser: \"Fix it\"\n</example>\ntools: Read";
    define(&sandbox, "project/.claude/agents/old-name.md", head, "Be careful.");
    assert_eq!(sandbox.run(&["run", "hi"]).stderr, "");
    assert!(
        sandbox.model.last_request().has("node.js-pro: Use it for: Node. Examples: <example> Context: A bug user:")
    );
    for name in ["node.js-pro", "old-name"] {
        results(&sandbox, &["--yes", "--agent", name], [write("a", "")]);
        assert_has(&system(&sandbox), &["Be careful."]);
        assert_eq!(sandbox.sh("ls"), "");
    }
}

#[test]
fn claudes_agents_are_subagents_which_shift_tab_passes_over() {
    let sandbox = sandbox();
    define(&sandbox, "project/.claude/agents/reviewer.md", "description: Reviews", "Review.");
    define(&sandbox, ".claude/agents/plan.md", "description: Theirs", "THEIR PLAN");
    let terminal = sandbox.open(&[]);
    for is_plan in [true, false, true] {
        terminal.send("\x1b[Z");
        terminal.wait_until("the next agent", |screen| screen.contains("· plan ·") == is_plan);
    }
    crate::say(&terminal, "go");
    assert_has(&system(&sandbox), &["You are planning"]);
    assert_has(&sandbox.model.last_request().body.to_string(), &["reviewer: Reviews", "plan-subagent: Theirs"]);
}

#[test]
fn codexs_agents_are_read_from_toml_and_keep_their_sandbox_mode() {
    let sandbox = sandbox();
    let toml = "name = 'Code Mapper'\ndescription = 'Maps'\nsandbox_mode = 'read-only'\nmodel = 'small'\nweb_search = 'live'\ndeveloper_instructions = '''\nOnly map.\n'''";
    sandbox.write(".codex/agents/mapper.toml", toml);
    sandbox.model.script("help", [vec![write("a", "")]]);
    results(&sandbox, &["--yes"], [task("Code Mapper", "help")]);
    let request = sandbox.model.requests().into_iter().rfind(|request| request.prompt() == "help").unwrap();
    assert!(request.has("Only map.") && request.has("may only read"));
    assert_eq!(request.body["model"], "small");
    assert_has(&sandbox.run(&["config"]).ok(), &["agent Code Mapper", "mapper.toml", "not honoured: `web_search`"]);
}

#[test]
fn a_model_alias_holds_on_anthropic_and_elsewhere_means_the_sessions_model() {
    for is_aliased in [true, false] {
        let sandbox = sandbox();
        define(&sandbox, ".claude/agents/quick.md", "model: haiku", "Be quick.");
        define(&sandbox, ".claude/agents/same.md", "model: inherit", "Be.");
        sandbox.model.script("go", [vec![task("quick", "one")], vec![task("same", "two")]]);
        let mut command = sandbox.command(&["run", "go"]);
        command.env("ANTHROPIC_API_KEY", "sk-scripted-key").env("ANTHROPIC_BASE_URL", sandbox.model.url());
        command.env("SKEIN_MODEL", if is_aliased { "anthropic/scripted" } else { "openai/scripted" });
        assert!(command.output().unwrap().status.success());
        let model = |prompt| {
            let request = sandbox.model.requests().into_iter().find(|request| request.prompt() == prompt).unwrap();
            request.body["model"].as_str().unwrap().to_owned()
        };
        assert_eq!((model("one").starts_with("claude-haiku-"), &*model("two")), (is_aliased, "scripted"));
    }
}

#[test]
fn each_programs_folders_are_read_and_one_key_turns_claudes_off() {
    let sandbox = sandbox();
    for file in [
        ".agents/skills/a/SKILL.md",
        ".codex/skills/b/SKILL.md",
        ".codex/prompts/c.md",
        ".config/opencode/agents/team/d.md",
        "project/.agents/skills/group/e/SKILL.md",
        ".claude/skills/f/SKILL.md",
        ".claude/agents/g.md",
        ".claude/commands/h.md",
        "project/.claude/commands/release/i.md",
        ".claude/CLAUDE.md",
        "project/CLAUDE.md",
    ] {
        sandbox.write(file, file);
    }
    let others = ["agent team/d", "command c", "skill a", "skill b", "skill e"];
    let claudes = ["agent g", "command h", "command release:i", "skill f", "instructions CLAUDE.md"];
    assert_has(&listed(&sandbox).join("\n"), &[&others[..], &claudes].concat());
    sandbox.configure("claude.config = false");
    assert_eq!(listed(&sandbox), others);
    sandbox.run(&["run", "hi"]).ok();
    assert!(!sandbox.model.last_request().has("CLAUDE.md"));
}
