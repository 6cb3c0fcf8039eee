//! Skills, as the model loads them and as the user calls them.

use super::{define, expanded};
use crate::{read, results, sandbox};
use serde_json::json;
use testkit::{Act, assert_has};

fn skill(name: &str) -> Act {
    Act::Call("skill", json!({ "name": name }))
}

#[test]
fn a_large_skill_with_a_long_description_and_a_dot_in_its_name_is_read_whole() {
    let sandbox = sandbox();
    let description = format!("{}END.", "é".repeat(1020));
    let body = format!("{}LAST LINE in ${{CLAUDE_SKILL_DIR}}", "A line of the skill.\n".repeat(4000));
    define(&sandbox, ".agents/skills/next.js/SKILL.md", &format!("description: {description}"), &body);
    sandbox.write(".agents/skills/next.js/notes.md", "NOTES");
    let told = results(&sandbox, &[], [skill("next.js"), read("~/.agents/skills/next.js/notes.md")]);
    assert_has(&told[0], &[&format!("LAST LINE in {}", sandbox.path(".agents/skills/next.js").display())]);
    assert_has(&told[1], &["NOTES"]);
    assert!(sandbox.model.last_request().has(&description));
}

#[test]
fn the_user_calls_a_skill_by_name_and_each_side_can_be_shut_out() {
    let sandbox = sandbox();
    define(&sandbox, ".claude/skills/deploy/SKILL.md", "disable-model-invocation: true", "Ship $0.");
    define(&sandbox, ".claude/skills/lore/SKILL.md", "user-invocable: false", "LORE");
    define(&sandbox, ".claude/skills/diff/SKILL.md", "description: Compares", "Compare.");
    define(&sandbox, ".codex/skills/folder/SKILL.md", "name: wipe", "Wipe.");
    sandbox.write(".codex/skills/folder/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n");
    assert_has(&expanded(&sandbox, "/deploy prod"), &["Ship prod.", ".claude/skills/deploy"]);
    assert_has(&expanded(&sandbox, "/wipe"), &["Wipe."]);
    assert_has(&expanded(&sandbox, "/skill:diff"), &["Compare."]);
    assert_eq!(expanded(&sandbox, "/lore"), "/lore");
    let tools = sandbox.model.last_request().body["tools"].to_string();
    assert!(tools.contains("lore") && !tools.contains("deploy") && !tools.contains("wipe"));
    assert_has(&results(&sandbox, &[], [skill("deploy"), skill("lore")]).concat(), &["Only the user", "LORE"]);

    let terminal = sandbox.open(&[]);
    terminal.enter("/deploy staging");
    terminal.wait_for("Done: Ship staging.");
}

#[test]
fn past_a_budget_the_model_looks_skills_up() {
    let sandbox = sandbox();
    for n in 0..400 {
        let head = format!("description: {} Handles format{n}x.", "Use it often.".repeat(20));
        define(&sandbox, &format!("project/.agents/skills/skill-number-{n}/SKILL.md"), &head, &format!("BODY-{n}."));
    }
    let told = results(&sandbox, &[], [skill("convert format399x"), skill("skill-number-399")]);
    assert_has(&told[0], &["skill skill-number-399", "Handles format399x."]);
    assert_has(&told[1], &["BODY-399."]);
    let first = sandbox.model.requests()[0].body.to_string();
    assert!(first.len() < 16_000 && first.contains("keywords"));
}
