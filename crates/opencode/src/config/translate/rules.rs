//! opencode's `tools`, `permission` and `permissions`.

use super::{Translated, entries, take};
use domain::setup::{Action, Rule};
use serde_json::{Map, Value, json};

/// The rules that are not in [`Translated::rules`]. A record of trust does not list them.
#[derive(Default)]
pub struct MoreRules {
    /// `tools`, unless all that it does is to switch some off.
    pub tools: Value,
    /// Tables and lists of rules in other shapes, such as version 2's `permissions`.
    pub tables: Vec<Value>,
    /// Version 2's policies on tools and skills, as rules. One that allows is only an exception to those before it.
    pub policies: Vec<Value>,
    /// A sentence for each action that could not be read.
    pub misspelt: Vec<String>,
}

impl Translated {
    pub(super) fn tools(&mut self, tools: Value) {
        for (tool, is_on) in tools.as_object().into_iter().flatten() {
            if *is_on == false {
                self.rule(tool, "*".into(), Action::Deny);
            }
        }
        if !tools.as_object().is_some_and(|table| table.values().all(|is_on| *is_on == false)) {
            self.rules_from_tools = self.rules.len();
            self.more_rules.tools = tools;
        }
    }

    pub(super) fn permissions(&mut self, permission: Value) {
        if !permission.is_string() && !permission.is_object() {
            return self.more_rules.tables.push(permission);
        }
        for (tool, patterns) in entries_or_star(permission) {
            if !patterns.is_string() && !patterns.is_object() && !patterns.is_null() {
                self.more_rules.tables.push(json!({ tool: patterns }));
                continue;
            }
            for (pattern, action) in entries_or_star(patterns) {
                // It may be a misspelt denial, which must not be lost.
                let action = serde_json::from_value(action).unwrap_or_else(|_| {
                    let key = format!("permission.{}.{pattern}", tool_name(&tool));
                    let problem = format!("{key}, which is not allow, ask or deny, and so denies");
                    self.more_rules.misspelt.push(format!("correct {problem}"));
                    self.unsupported.push(problem);
                    Action::Deny
                });
                self.rule(&tool, pattern, action);
            }
        }
    }

    fn rule(&mut self, tool: &str, pattern: String, action: Action) {
        let pattern = match pattern.strip_prefix("~/").or(pattern.strip_prefix("$HOME/")) {
            Some(rest) => format!("{}/{rest}", std::env::home_dir().unwrap_or_default().display()),
            None => pattern,
        };
        self.rules.push(Rule::new(tool_name(tool), pattern, action));
    }
}

/// Takes out version 2's `permissions`, and any misspelling of that or of `permission`.
pub(super) fn take_rules(json: &mut Value) -> Map<String, Value> {
    let keys = json.as_object().into_iter().flat_map(Map::keys);
    let keys: Vec<_> = keys.filter(|key| key.trim().to_lowercase().starts_with("permi")).cloned().collect();
    keys.into_iter().map(|key| (key.clone(), take(json, &key))).collect()
}

/// A bare `"ask"` is short for `{"*": "ask"}`.
fn entries_or_star(json: Value) -> Map<String, Value> {
    if json.is_string() { Map::from_iter([("*".into(), json)]) } else { entries(json) }
}

fn tool_name(theirs: &str) -> &str {
    if ["write", "patch", "multiedit"].contains(&theirs) { "edit" } else { theirs }
}
