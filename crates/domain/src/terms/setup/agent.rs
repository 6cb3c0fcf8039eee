//! An agent: a prompt, a model and the rules that it works under.

use super::{Action, Body, Rule, weight_of};
use crate::{Constraint, Weigh};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub description: String,
    /// There are so many agents that its description is cut or left out, and must be looked up in its file.
    pub is_abridged: bool,
    /// This is added to the system prompt.
    pub prompt: Body,
    pub rules: Vec<Rule>,
    /// The agent's rules in opencode's form, which follow [`super::Setup::inherited`].
    pub inherited: Vec<Rule>,
    /// A project's rules for the agent. The last that matches counts, and only where it is stricter than `inherited`.
    pub restrictions: Vec<Rule>,
    /// In the grant of a piece of work, these include those of its session, its command and its parent.
    #[serde(default)]
    pub constraints: Vec<Constraint>,
    /// Its file asks for a worktree. As a subagent it gets one, and anywhere outside one these doubts hold.
    #[serde(default)]
    pub outside_worktree: Vec<Constraint>,
    /// It may change nothing, whatever the rules and the approval mode.
    pub is_read_only: bool,
    /// The user can switch to it.
    pub is_primary: bool,
    /// It is not primary, but the user can still ask for it by name.
    pub can_be_named: bool,
    /// The `task` tool can start it.
    pub is_helper: bool,
    /// See [`super::Setup::model_of`].
    pub model: Option<String>,
}

impl Agent {
    /// The agent of that name, or else the one whose file has that name.
    pub fn find<'a>(agents: &'a [Self], name: &str) -> Option<&'a Self> {
        let is_filed =
            |agent: &&Self| agent.prompt.file().and_then(|file| file.path.file_stem()) == Some(name.as_ref());
        agents.iter().find(|agent| agent.name == name).or_else(|| agents.iter().find(is_filed))
    }

    /// Whether a session can run under it.
    pub fn can_lead(&self) -> bool {
        self.is_primary || self.can_be_named
    }

    /// This agent, with nothing that `outer` does not have too.
    pub fn within(mut self, outer: &Self) -> Self {
        let mut constraints = outer.rules_as_constraints();
        constraints.extend_from_slice(&outer.constraints);
        constraints.extend(self.rules_as_constraints());
        self.constraints.extend(constraints);
        let both_allow = |rule: &Rule, outers: &[Rule]| {
            let is_alike = |other: &Rule| other.tool == rule.tool && other.pattern == rule.pattern;
            rule.action == Action::Allow && outers.iter().any(|other| is_alike(other) && other.action == Action::Allow)
        };
        self.rules.retain(|rule| both_allow(rule, &outer.rules));
        self.inherited.retain(|rule| both_allow(rule, &outer.inherited));
        self.restrictions.clear();
        self.outside_worktree.extend_from_slice(&outer.outside_worktree);
        self.is_read_only |= outer.is_read_only;
        self
    }

    fn rules_as_constraints(&self) -> Vec<Constraint> {
        let source = format!("the agent {}", self.name);
        let all = [
            Constraint::of_own_rules(&source, self.rules.clone()),
            Constraint::of_rules(&source, self.inherited.clone()),
            Constraint::of_rules(&source, self.restrictions.clone()),
        ];
        all.into_iter().filter(Constraint::restricts).collect()
    }
}

impl Weigh for Agent {
    fn weight(&self) -> usize {
        let texts = self.name.len() + self.description.len() + self.prompt.weight();
        let rules = weight_of(&self.rules) + weight_of(&self.inherited) + weight_of(&self.restrictions);
        size_of::<Self>() + texts + rules + self.constraints.iter().map(Weigh::weight).sum::<usize>()
    }
}
