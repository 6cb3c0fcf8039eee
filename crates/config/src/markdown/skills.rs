//! The skills that the model can load, and the user can call.

use super::commands::Commands;
use super::descriptions::abridge;
use super::document::{Document, Maker};
use super::library::{Kind, Library};
use super::models::Models;
use super::terms::Terms;
use domain::setup::{Skill, literally};
use domain::text::{printable, squashed};
use domain::{Constraint, Weigh};
use rules::{Convention, Reader};
use std::collections::BTreeMap;

/// The names and paths of some thousand skills. They travel with every prompt.
const SKILLS_BYTES_MAX: usize = 192 << 10;

const POLICY_BYTES_MAX: u64 = 64 << 10;

/// A skill that restricts what may follow it adds a doubt to `constraints`, since the model's loading one changes no
/// permission.
pub(crate) fn skills(
    library: &mut Library<'_>,
    models: &mut Models<'_>,
    commands: &mut Commands<'_>,
    constraints: &mut Vec<Constraint>,
) -> Vec<Skill> {
    let mut named = BTreeMap::new();
    for source in library.sources(Kind::Skill) {
        let Some(document) = library.read(source, Kind::Skill) else { continue };
        commands.add(&document, Kind::Skill, library, models);
        let is_for_users_only = is_for_users_only(&document);
        let doubts = if is_for_users_only { Vec::new() } else { doubts(&document, library) };
        let description = if is_for_users_only { String::new() } else { document.contents.description() };
        let Document { name, path, .. } = document;
        named.insert(name.clone(), (Skill { name, description, path, is_abridged: false, is_for_users_only }, doubts));
    }
    let mut skills = Vec::with_capacity(named.len());
    for (skill, doubts) in named.into_values() {
        skills.push(skill);
        constraints.extend(doubts);
    }
    let offered = skills.iter_mut().filter(|skill| !skill.is_for_users_only);
    abridge(offered.map(|skill| (&mut skill.description, &mut skill.is_abridged)).collect());
    let mut bytes = 0;
    let is_surplus = |skill: &Skill| {
        bytes += skill.weight();
        bytes > SKILLS_BYTES_MAX
    };
    if let Some(first) = skills.iter().position(is_surplus) {
        let name = &skills[first].name;
        library.warnings.push(printable(&format!("there are too many skills, so the model has none from {name} on")));
        skills.truncate(first);
    }
    skills
}

fn is_for_users_only(document: &Document) -> bool {
    const KEY: &str = "disablemodelinvocation";
    // A value that is not understood is more likely meant to disable than not.
    if !document.contents.field(KEY).is_null() {
        return document.contents.flag(KEY) != Some(false);
    }
    // Codex keeps the same setting in a file beside the skill's.
    if !matches!(document.origin.maker, Maker::Codex | Maker::Shared) {
        return false;
    }
    let policy = host::files::read_capped(&document.path.with_file_name("agents/openai.yaml"), POLICY_BYTES_MAX);
    let policy = host::files::decode(&policy.unwrap_or_default());
    policy.lines().any(|line| squashed(line).starts_with("allowimplicitinvocation:false"))
}

fn doubts(document: &Document, library: &mut Library<'_>) -> Vec<Constraint> {
    let contents = &document.contents;
    let for_users = ["model", "context", "allowedtools"].into_iter().filter(|key| !contents.field(key).is_null());
    for key in for_users {
        library.remark(|| format!("`{}` holds only when you call it", key.replace("dt", "d-t")));
    }
    let has_agent = contents.text("agent").is_some_and(|name| rules::agent_name(name) != "general");
    let (terms, _) = Terms::of(document, Kind::Skill, &library.servers);
    if !has_agent && !terms.restricts() {
        return Vec::new();
    }
    let mut reader = Reader::new(document.title(Kind::Skill), Convention::Skein, &[]);
    let problem = "a skill's `agent`, `hooks` and limits on tools are not enforced when the model loads it; \
        add `disable-model-invocation: true`, and call it by name";
    reader.doubt(problem, &[("skill", &literally(&document.name))]);
    let findings = reader.finish();
    library.warnings.extend(findings.warnings);
    findings.doubts
}
