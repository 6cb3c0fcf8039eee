//! The `skill` tool. It loads a skill, or looks up the skills and subagents whose descriptions the model was not sent.

use super::{Builtin, Context};
use crate::error::{Result, ToolError};
use crate::files::Place;
use documents::Contents;
use domain::setup::{self, Setup};
use domain::text::{first_few, head};
use proto::tools::ToolResult;
use std::cmp::Reverse;
use std::sync::Arc;
use toolspec::tools::Skill;

/// Some 64,000 tokens. The model reads the rest of a larger skill as it would any file.
const TEXT_BYTES_MAX: usize = 256 << 10;

/// Each may have a description of a thousand characters.
const MATCHES_MAX: usize = 8;

/// Each word is looked for in every description.
const WORDS_MAX: usize = 16;

impl Builtin for Skill {
    async fn run(self, context: &Arc<Context>) -> Result<ToolResult> {
        let skill = context.grant.loan.setup.skills.iter().find(|skill| skill.name == self.name);
        let path = skill.map_or(context.place().directory, |skill| &skill.path);
        context.read_files(path, move |context| answer(&self.name, &context.place(), &context.grant.loan.setup)).await
    }
}

fn answer(name: &str, place: &Place<'_>, setup: &Setup) -> Result<ToolResult> {
    match setup.skills.iter().find(|skill| skill.name == name) {
        Some(skill) if skill.is_for_users_only => {
            Err(ToolError::new(format!("Only the user can call that skill. Ask them to send /{name}.")))
        }
        Some(skill) => load(skill, place),
        None => look_up(name, place, setup),
    }
}

fn contents(skill: &setup::Skill, place: &Place<'_>) -> std::result::Result<Contents, documents::Problem> {
    Contents::of_open(place.open(&skill.path)?, &skill.path)
}

fn load(skill: &setup::Skill, place: &Place<'_>) -> Result<ToolResult> {
    let path = skill.path.display();
    let contents =
        contents(skill, place).map_err(|problem| ToolError::new(format!("Cannot read {path}: {problem}.")))?;
    let folder = skill.path.parent().unwrap_or(&skill.path).to_string_lossy();
    let mut text = head(&contents.body, TEXT_BYTES_MAX).replace("${CLAUDE_SKILL_DIR}", &folder);
    if contents.body.len() > TEXT_BYTES_MAX {
        text += "\n\n[The rest is left out for room. Read the file for it.]";
    }
    if documents::has_shell_commands(&text) {
        text += "\n\n[The commands that are marked with `!` have not been run. Run them if you need their output.]";
    }
    Ok(ToolResult::success(format!("{text}\n\n[Its other files are beside {path}.]")))
}

/// A skill or a subagent, and how well it fits the words.
struct Match {
    score: usize,
    line: String,
}

fn look_up(query: &str, place: &Place<'_>, setup: &Setup) -> Result<ToolResult> {
    let lower = query.to_lowercase();
    let words: Vec<_> =
        lower.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1).take(WORDS_MAX).collect();
    let mut best: Vec<Match> = Vec::new();
    let mut count = 0;
    let mut consider = |kind: &str, name: &str, description: &str| {
        let found_in = |text: &str| {
            let text = text.to_lowercase();
            words.iter().filter(|word| text.contains(**word)).count()
        };
        let score = 2 * found_in(name) + found_in(description);
        if score > 0 {
            count += 1;
            best.push(Match { score, line: format!("- {kind} {name}: {description}") });
            best.sort_by_key(|found| Reverse(found.score));
            best.truncate(MATCHES_MAX);
        }
    };
    let skills = || setup.skills.iter().filter(|skill| !skill.is_for_users_only);
    for skill in skills() {
        let whole = skill.is_abridged.then(|| contents(skill, place).ok()).flatten().map(|it| it.description());
        consider("skill", &skill.name, whole.as_ref().unwrap_or(&skill.description));
    }
    for agent in setup.agents.iter().filter(|agent| agent.is_helper && agent.is_abridged) {
        let whole = agent.prompt.file().and_then(|file| Contents::of(file).ok()).map(|it| it.description());
        consider("subagent", &agent.name, whole.as_ref().unwrap_or(&agent.description));
    }
    if best.is_empty() {
        let names: Vec<_> = skills().map(|skill| skill.name.clone()).take(MATCHES_MAX).collect();
        let names = if names.is_empty() { "none".into() } else { first_few(&names, skills().count()) };
        return Err(ToolError::new(format!(
            "There is no skill `{query}`, and none has those words. There are: {names}."
        )));
    }
    let lines: Vec<_> = best.into_iter().map(|found| found.line).collect();
    Ok(ToolResult::success(format!(
        "No skill has that name, so none is loaded. The best {} of {count} matches:\n{}",
        lines.len(),
        lines.join("\n")
    )))
}
