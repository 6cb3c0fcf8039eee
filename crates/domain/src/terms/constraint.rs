//! What can only take permissions away: an agent's list of tools, a session's own rules, and their like.
//!
//! Invariant: a constraint grants nothing. All that apply hold together, so adding one never widens a permission.

use crate::Weigh;
use crate::setup::{Action, Rule, wildcard};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Constraint {
    /// Where it is written, in words for the user.
    pub source: String,
    /// The last that matches a tool's name says whether the tool can be called. With none, it can.
    pub switches: Vec<Switch>,
    /// The last that matches counts. One that allows is only an exception to those before it.
    pub rules: Vec<Rule>,
    /// It stands in for a restriction that was not understood. Only the user can answer what its rules ask: no mode
    /// and no saved answer does.
    pub is_doubt: bool,
    /// The most replies in one turn.
    pub steps: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    /// A tool's name, or a pattern of them.
    pub tool: String,
    pub is_on: bool,
}

impl Constraint {
    pub fn of_rules(source: impl Into<String>, rules: Vec<Rule>) -> Self {
        Self { source: source.into(), rules, ..Self::default() }
    }

    /// The restricting effect of rules in skein's own form, where a denial wins and otherwise the longest pattern does.
    pub fn of_own_rules(source: impl Into<String>, mut rules: Vec<Rule>) -> Self {
        rules.sort_by_key(|rule| (rule.action == Action::Deny, rule.pattern.len(), rule.tool != "*", rule.action));
        Self::of_rules(source, rules)
    }

    pub fn restricts(&self) -> bool {
        self.steps.is_some()
            || self.switches.iter().any(|switch| !switch.is_on)
            || self.rules.iter().any(|rule| rule.action != Action::Allow)
    }

    pub fn switches_off(&self, tool: &str) -> bool {
        self.switches.iter().rfind(|switch| wildcard(&switch.tool, tool)).is_some_and(|switch| !switch.is_on)
    }
}

/// Whether rules of which the last that matches counts deny `permission`, whatever its subject.
pub fn always_denied<'a>(rules: impl DoubleEndedIterator<Item = &'a Rule>, permission: &str) -> bool {
    let about_it = rules.rev().filter(|rule| wildcard(&rule.tool, permission));
    about_it.take_while(|rule| rule.action == Action::Deny).any(|rule| rule.pattern == "*")
}

impl Weigh for Constraint {
    fn weight(&self) -> usize {
        let switches: usize = self.switches.iter().map(|switch| size_of::<Switch>() + switch.tool.len()).sum();
        let rules: usize = self.rules.iter().map(|rule| size_of::<Rule>() + rule.tool.len() + rule.pattern.len()).sum();
        size_of::<Self>() + self.source.len() + switches + rules
    }
}

/// What a saved command says about how its prompt is run. The prompt keeps these terms, whoever resumes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandTerms {
    pub name: String,
    pub agent: Option<String>,
    /// The command is the user's own, so its agent may have what the session's agent lacks.
    pub may_widen: bool,
    pub is_read_only: bool,
    pub constraints: Vec<Constraint>,
    /// See [`crate::setup::Setup::model_named`].
    pub model: Option<String>,
    /// Its agent works on the prompt as a subagent, and the session gets only the answer.
    pub is_subtask: bool,
    /// Calls that need no approval in this work.
    pub approved: Vec<Rule>,
    /// The commands whose output goes with the prompt. They are judged as the model's are.
    pub shell: Vec<String>,
    pub built_in: Option<BuiltIn>,
}

/// A command that comes with skein.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BuiltIn {
    Init,
    /// With no branch, it is about what has not been committed.
    Review {
        branch: Option<String>,
    },
}

impl CommandTerms {
    /// Whether the command is skein's own `/review`.
    pub fn is_review(&self) -> bool {
        matches!(self.built_in, Some(BuiltIn::Review { .. }))
    }

    /// The agent that is given the prompt, if the command is a subtask.
    pub fn subagent(&self) -> Option<&str> {
        self.is_subtask.then(|| self.agent.as_deref().unwrap_or("general"))
    }

    /// What holds for that subagent's own prompt. The restrictions come to it with its parent's agent.
    pub fn for_subagent(&self) -> Self {
        let Self { name, model, approved, shell, .. } = self.clone();
        Self { name, model, approved, shell, ..Self::default() }
    }
}
