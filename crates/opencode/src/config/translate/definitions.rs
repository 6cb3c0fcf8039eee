//! The agents and commands that are defined in a config file.

use super::rules::take_rules;
use super::{Translated, model_name, take};
use serde_json::{Map, Value};

/// Its agents for chores, which skein does with prompts of its own.
const HIDDEN_AGENTS: [&str; 3] = ["title", "summary", "compaction"];

#[derive(Clone, Copy, PartialEq)]
pub enum DefinitionKind {
    Agent,
    Command,
}

impl DefinitionKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Command => "command",
        }
    }

    /// The keys that a Markdown file has in its front matter.
    fn head_keys(self) -> &'static [&'static str] {
        match self {
            Self::Agent => &["description", "mode", "model", "tools", "permission", "disable"],
            Self::Command => &["description"],
        }
    }

    /// The keys for [`Definition::more`], besides any that hold rules.
    fn more_keys(self) -> &'static [&'static str] {
        match self {
            Self::Agent => &["disabled", "steps", "maxSteps", "disallowedTools"],
            Self::Command => &["agent", "tools", "model", "subtask"],
        }
    }

    /// The keys for what a Markdown file has as its body. Version 2 has renamed an agent's.
    fn body_keys(self) -> &'static [&'static str] {
        match self {
            Self::Agent => &["prompt", "system"],
            Self::Command => &["template"],
        }
    }
}

/// An agent or a command, as its Markdown file would have it.
pub struct Definition {
    pub kind: DefinitionKind,
    pub name: String,
    /// A record of trust quotes this, so it has only the keys that release 0.1.0 read.
    pub head: String,
    /// The rest of its front matter.
    pub more: Map<String, Value>,
    pub body: String,
}

impl Translated {
    pub(super) fn define(&mut self, kind: DefinitionKind, all: Map<String, Value>) {
        for (name, mut theirs) in all {
            if kind == DefinitionKind::Agent && HIDDEN_AGENTS.contains(&name.as_str()) {
                self.unsupported.push(format!("agent.{name}"));
                continue;
            }
            let mut head: Value = kind.head_keys().iter().map(|key| (*key, take(&mut theirs, key))).collect();
            head["model"] = model_name(take(&mut head, "model"));
            let mut more = take_rules(&mut theirs);
            more.extend(kind.more_keys().iter().map(|key| (key.to_string(), take(&mut theirs, key))));
            more.retain(|_, value| !value.is_null());
            let bodies = kind.body_keys().iter().map(|key| take(&mut theirs, key));
            let body = bodies.filter_map(|body| body.as_str().map(str::to_owned)).collect();
            self.leftovers(&format!("{}.{name}.", kind.name()), &theirs);
            self.definitions.push(Definition { kind, name, head: head.to_string(), more, body });
        }
    }

    /// Release 0.1.0 did not read these, so none of their keys belongs in a [`Definition::head`].
    pub(super) fn define_in_version_2(&mut self, kind: DefinitionKind, all: Map<String, Value>) {
        let first = self.definitions.len();
        self.define(kind, all);
        for definition in &mut self.definitions[first..] {
            let head = std::mem::replace(&mut definition.head, "{}".into());
            let mut more: Map<String, Value> = serde_json::from_str(&head).unwrap_or_default();
            more.extend(std::mem::take(&mut definition.more));
            definition.more = more;
        }
    }
}
