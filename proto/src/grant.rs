//! What a client lends to the work that it starts.
//!
//! Invariant: a loan holds keys, so it never goes to disk or to a log. Only the profile beside it is journalled.

use crate::mcp::PromptCall;
use crate::tools::TurnKey;
use domain::setup::{Action, Agent, McpServer, Setup};
use domain::{Constraint, Model, ProcessId, Profile, PromptId, Secret, SessionId, Weigh, always_denied};
use serde::{Deserialize, Serialize};
use std::{ffi::OsString, fmt, sync::Arc};

/// A profile, with all that is needed to work under it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub profile: Profile,
    pub loan: Loan,
    /// For a subagent, the turn that started it.
    pub parent: Option<TurnKey>,
}

/// The client's environment, and what the names in a profile mean under its config. Any of it may hold a key.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Loan {
    pub env: Vec<(OsString, OsString)>,
    /// Every key that the client can see.
    pub secrets: Vec<Secret>,
    pub model: Model,
    /// The model for titles and summaries.
    pub small_model: Option<Model>,
    pub agent: Agent,
    /// It is the largest part, and many grants have the same.
    pub setup: Arc<Setup>,
    /// The `skein start` that lends it, if one does. The work's background jobs run for as long as that process.
    pub terminal: Option<ProcessId>,
}

/// The grant of one unfinished prompt or loop. The supervisor and `session` each hold it, so either can restore the
/// other's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub session: SessionId,
    /// See [`domain::Work::id`].
    pub work: PromptId,
    pub grant: Arc<Grant>,
}

impl Grant {
    /// What stands in a text in place of a key.
    pub const REDACTED: &str = "[key removed]";

    /// Changes the model, and its name in the profile with it.
    pub fn set_model(&mut self, model: Model) {
        self.profile.model = model.name();
        self.profile.effort = model.effort;
        self.loan.model = model;
    }

    /// The model that can stand in for the grant's own.
    pub fn fallback_model(&self) -> Option<&Model> {
        let own = &self.loan.model;
        self.loan.setup.fallback_model.as_ref().filter(|other| other.provider != own.provider || other.id != own.id)
    }

    /// The model that a session's requests go to: the fallback if the session has switched to that, or else its own.
    pub fn model_in_use(&self, context: &domain::ContextState) -> &Model {
        let outage = context.outage_in_force().filter(|outage| outage.model == self.profile.model);
        let fallback =
            self.fallback_model().filter(|model| outage.is_some_and(|outage| outage.fallback == model.name()));
        fallback.unwrap_or(&self.loan.model)
    }

    /// Changes the agent, and its name in the profile with it.
    pub fn set_agent(&mut self, agent: Agent) {
        self.profile.agent.clone_from(&agent.name);
        self.loan.agent = agent;
    }

    /// The name under which the user's answers are saved. It is the same in all worktrees of a repository.
    pub fn project(&self) -> &str {
        self.loan.setup.project.as_deref().unwrap_or(&self.profile.directory)
    }

    /// Moves the work to the same directory in another worktree of its repository.
    pub fn move_to_worktree(&mut self, directory: String) {
        if self.loan.setup.project.is_none() {
            Arc::make_mut(&mut self.loan.setup).project = Some(self.profile.directory.clone());
        }
        self.profile.directory = directory;
    }

    /// The MCP server that a tool's name belongs to.
    pub fn server_of(&self, tool: &str) -> Option<&McpServer> {
        let is_own = |server: &&McpServer| tool.strip_prefix(&server.name).is_some_and(|rest| rest.starts_with('_'));
        self.loan.setup.servers.iter().filter(is_own).max_by_key(|server| server.name.len())
    }

    /// The prompt of an MCP server that the user's words call, if they begin with its command.
    pub fn prompt_call(&self, typed: &str) -> Option<PromptCall> {
        PromptCall::parse(typed).filter(|call| self.loan.setup.servers.iter().any(|server| server.name == call.server))
    }

    /// Takes any key out of a text that is about to be stored or shown.
    pub fn redact(&self, text: &mut String) {
        for Secret(key) in &self.loan.secrets {
            if text.contains(key) {
                *text = text.replace(key, Self::REDACTED);
            }
        }
    }

    /// A variable of the client's environment, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.loan.env.iter().find(|(other, _)| other == name)?;
        value.to_str().filter(|value| !value.is_empty())
    }
}

impl Loan {
    /// Whether its agent is without this tool.
    pub fn switches_off(&self, tool: &str) -> bool {
        self.constraints().any(|constraint| constraint.switches_off(tool))
    }

    /// Whether a permission is denied whatever its subject.
    pub fn denies_outright(&self, permission: &str) -> bool {
        let Loan { setup, agent, .. } = self;
        let mut own = setup.rules.iter().chain(&agent.rules);
        own.any(|rule| rule.action == Action::Deny && rule.pattern == "*" && rule.covers(permission, ""))
            || always_denied(setup.inherited.iter().chain(&agent.inherited), permission)
            || always_denied(agent.restrictions.iter(), permission)
            || self.constraints().any(|constraint| always_denied(constraint.rules.iter(), permission))
    }

    /// Whether any call of this tool of an MCP server could be allowed.
    pub fn may_use_served(&self, tool: &str) -> bool {
        !self.agent.is_read_only && !self.switches_off(tool) && !self.denies_outright(tool)
    }

    /// All that hold for its agent.
    pub fn constraints(&self) -> impl Iterator<Item = &Constraint> {
        let outside_worktree = self.agent.outside_worktree.iter().filter(|_| self.setup.project.is_none());
        self.setup.constraints.iter().chain(&self.agent.constraints).chain(outside_worktree)
    }
}

impl fmt::Debug for Loan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Loan(..)")
    }
}

impl Weigh for Grant {
    fn weight(&self) -> usize {
        let Loan { env, setup, agent, .. } = &self.loan;
        let env: usize = env.iter().map(|pair| size_of_val(pair) + pair.0.len() + pair.1.len()).sum();
        let constraints: usize = agent.constraints.iter().map(Weigh::weight).sum();
        let agents_models = setup.models.iter().map(|named| &named.model);
        let spare_models = self.loan.small_model.iter().chain(&setup.fallback_model);
        let models = [&self.loan.model].into_iter().chain(spare_models).chain(agents_models);
        let access: usize = models.map(|model| model.access.weight()).sum();
        let texts = self.profile.directory.len() + agent.prompt.weight();
        size_of::<Self>() + texts + env + setup.weight() + constraints + access
    }
}
