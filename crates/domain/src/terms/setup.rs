//! What the user and the project have set up for the agent. The client reads it all, and it travels in the grant.

mod agent;
mod programs;

pub use super::documents::{Body, DocumentFile, Expanded, InstructionPlaces, NamedModel, Skill, Syntax, Template};
pub use agent::Agent;
pub use programs::{Hook, LanguageServer, McpServer, Transport};

use crate::{Constraint, Model, Route, Weigh};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;
use std::path::Path;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub rules: Vec<Rule>,
    /// The rules from opencode's config, of which the last that matches counts.
    pub inherited: Vec<Rule>,
    /// Files to read besides `AGENTS.md`.
    pub instructions: Vec<std::path::PathBuf>,
    pub places: InstructionPlaces,
    pub summary: SummarySettings,
    pub agents: Vec<Agent>,
    pub skills: Vec<Skill>,
    /// The models that agents and commands name.
    pub models: Vec<NamedModel>,
    pub servers: Vec<McpServer>,
    pub after_edit: Vec<Hook>,
    #[serde(default)]
    pub hooks: Vec<crate::hooks::EventHook>,
    /// How `webfetch`, and MCP over HTTP, reach the network.
    pub route: Route,
    pub keep_awake: bool,
    /// What is run when a task or a loop needs the user, fails or ends.
    #[serde(default)]
    pub notify_command: Option<String>,
    /// How long a loop waits for an approval.
    pub approval_timeout: Duration,
    #[serde(default)]
    pub sandbox: SandboxSettings,
    /// The session's directory as the main checkout of its repository has it, if the session is in a linked worktree.
    #[serde(default)]
    pub project: Option<String>,
    #[serde(default)]
    pub limits: crate::SharedLimits,
    /// These hold for every agent.
    #[serde(default)]
    pub constraints: Vec<Constraint>,
    #[serde(default)]
    pub worktree: WorktreeSettings,
    /// The model that stands in for one that is down or out of quota.
    #[serde(default)]
    pub fallback_model: Option<Model>,
    #[serde(default)]
    pub language_servers: Vec<LanguageServer>,
}

impl Setup {
    /// The model that an agent or a command names, in a session that has the model `current`.
    pub fn model_named(&self, written: &str, current: Option<&Model>) -> Option<&Model> {
        let holds = |model: &&Model| written.contains('/') || current.is_some_and(|own| own.provider == model.provider);
        self.models.iter().filter(|named| named.written == written).map(|named| &named.model).find(holds)
    }

    /// The agent's own model, if it has one that holds beside `current`.
    pub fn model_of(&self, agent: &Agent, current: Option<&Model>) -> Option<&Model> {
        self.model_named(agent.model.as_ref()?, current)
    }
}

/// The config's `[worktree]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorktreeSettings {
    pub copy: Vec<String>,
    pub setup: Option<String>,
    pub check: Option<String>,
    /// The project has a check that waits for the user's trust, so a merge must not go ahead as if it had none.
    pub has_untrusted_check: bool,
}

/// The config's `[sandbox]`, as the user wrote it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxSettings {
    /// Paths that commands may change, besides the workspace, their temporary directory and build caches.
    pub write: Vec<String>,
    /// Paths that commands may not read, besides the usual credentials.
    pub hide: Vec<String>,
    /// Hosts that commands may reach unasked.
    pub hosts: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SummarySettings {
    pub auto: bool,
    pub cooldown: Duration,
    pub max_per_sweep: u32,
    pub page_size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Rule {
    /// A tool's name or a pattern of them; or [`OUTSIDE`] or [`SENSITIVE`].
    pub tool: String,
    pub pattern: String,
    pub action: Action,
    /// A rule that "always" saves, or that is built in, has none.
    #[serde(default)]
    pub source: Option<Box<RuleSource>>,
}

/// The file that a rule is written in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleSource {
    pub file: String,
    /// The file is a project's, so a relative path in the rule starts at that project.
    pub is_projects: bool,
}

impl RuleSource {
    pub fn users(file: &Path) -> Self {
        Self { file: file.to_string_lossy().into(), is_projects: false }
    }

    pub fn projects(file: &Path) -> Self {
        Self { is_projects: true, ..Self::users(file) }
    }

    /// Marks each rule as written in this file.
    pub fn mark(&self, mut rules: Vec<Rule>) -> Vec<Rule> {
        for rule in &mut rules {
            rule.source = Some(Box::new(self.clone()));
        }
        rules
    }
}

/// The JSON of events has never had a `source`, so an empty one is left out there. bincode can leave out no field.
impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_source = self.source.is_some() || !serializer.is_human_readable();
        let mut fields = serializer.serialize_struct("Rule", 3 + usize::from(has_source))?;
        fields.serialize_field("tool", &self.tool)?;
        fields.serialize_field("pattern", &self.pattern)?;
        fields.serialize_field("action", &self.action)?;
        if has_source {
            fields.serialize_field("source", &self.source)?;
        }
        fields.end()
    }
}

/// The line of a denial that is meant for the user begins with this.
pub const HOW_TO_ALLOW: &str = "To allow it, ";

/// What any path outside the project needs, besides its tool's own permission.
pub const OUTSIDE: &str = "external_directory";

/// What a `.env` file needs, or a change under `.git` or `.skein`.
pub const SENSITIVE: &str = "sensitive";

/// What a sandboxed command needs in order to reach a host.
pub const HOST: &str = "host";

/// What each program of a command needs in order to run outside the sandbox.
pub const UNSANDBOXED: &str = "unsandboxed";

impl Rule {
    pub fn new(tool: &str, pattern: impl Into<String>, action: Action) -> Self {
        Self { tool: tool.into(), pattern: pattern.into(), action, source: None }
    }

    /// As in a shell, `git *` also covers a bare `git`.
    pub fn covers(&self, tool: &str, subject: &str) -> bool {
        let is_bare = || self.pattern.strip_suffix(" *").is_some_and(|bare| wildcard(bare, subject));
        wildcard(&self.tool, tool) && (wildcard(&self.pattern, subject) || is_bare())
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.tool, self.pattern)
    }
}

/// `*` stands for any text, and `\*` for a star.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let pattern = pattern.replace("\\*", "\0");
    let mut pieces = pattern.split('*').map(|piece| piece.replace('\0', "*"));
    let Some(mut rest) = pieces.next().and_then(|first| text.strip_prefix(&first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(&piece) else { return false };
        rest = after;
    }
    rest.ends_with(&last)
}

/// A pattern that matches this text alone.
pub fn literally(text: &str) -> String {
    text.replace('*', "\\*")
}

impl Weigh for Setup {
    fn weight(&self) -> usize {
        let mut weight = weight_of(&self.rules) + weight_of(&self.inherited);
        weight += self.constraints.iter().map(Weigh::weight).sum::<usize>();
        weight += self.agents.iter().map(Weigh::weight).sum::<usize>();
        weight +=
            self.hooks.iter().map(|hook| size_of_val(hook) + hook.matcher.len() + hook.command.len()).sum::<usize>();
        let SandboxSettings { write, hide, hosts } = &self.sandbox;
        weight += write.iter().chain(hide).chain(hosts).map(|text| size_of::<String>() + text.len()).sum::<usize>();
        weight += self.skills.iter().map(Weigh::weight).sum::<usize>();
        weight
    }
}

impl Weigh for Skill {
    fn weight(&self) -> usize {
        size_of::<Self>() + self.name.len() + self.description.len() + self.path.as_os_str().len()
    }
}

fn weight_of(rules: &[Rule]) -> usize {
    let source_bytes = |rule: &Rule| rule.source.as_ref().map_or(0, |source| source.file.len());
    rules.iter().map(|rule| size_of::<Rule>() + rule.pattern.len() + source_bytes(rule)).sum()
}
