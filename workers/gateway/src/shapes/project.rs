//! What a client is told about a directory and its config.
//!
//! Invariant: nothing here holds a key or an address.

use super::common::{Empty, EmptyList};
use super::ids::project_id;
use domain::setup::{self, Template};
use proto::Grant;
use proto::status::WorkerStatus;
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Serialize)]
pub(crate) struct Config {
    model: String,
    default_agent: String,
    share: &'static str,
    autoupdate: bool,
}

impl Config {
    pub(crate) fn of(grant: &Grant) -> Self {
        let default_agent = grant.loan.agent.name.clone();
        Self { model: grant.loan.model.name(), default_agent, share: "disabled", autoupdate: false }
    }
}

#[derive(Serialize)]
pub(crate) struct Agent {
    name: String,
    description: String,
    mode: AgentMode,
    permission: EmptyList,
    options: Empty,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum AgentMode {
    All,
    Primary,
    Subagent,
}

impl Agent {
    pub(crate) fn of(agent: setup::Agent) -> Self {
        let mode = if !agent.is_primary {
            AgentMode::Subagent
        } else if agent.is_helper {
            AgentMode::All
        } else {
            AgentMode::Primary
        };
        Self { name: agent.name, description: agent.description, mode, permission: [], options: Empty {} }
    }
}

#[derive(Serialize)]
pub(crate) struct Command {
    name: String,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    source: &'static str,
    template: String,
    hints: EmptyList,
}

impl Command {
    /// This blocks. A client only shows a command's text, so those past the first megabyte come without it.
    pub(crate) fn all(templates: Vec<Template>) -> Vec<Self> {
        const TEXTS_BYTES_MAX: usize = 1 << 20;
        let mut commands = Vec::new();
        let mut bytes = 0;
        for Template { name, description, body, is_skill, terms, .. } in templates {
            let is_shown = !is_skill && bytes < TEXTS_BYTES_MAX;
            let template = if is_shown { documents::body(&body).unwrap_or_default() } else { String::new() };
            bytes += template.len();
            let agent = terms.and_then(|terms| terms.agent);
            let source = if is_skill { "skill" } else { "command" };
            commands.push(Self { name, description, agent, source, template, hints: [] });
        }
        commands
    }
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub(crate) enum McpStatus {
    Connected,
    Failed {
        error: Option<String>,
    },
    /// No session has needed the server yet.
    Disabled,
}

impl McpStatus {
    pub(crate) fn of(server: &str, workers: &[WorkerStatus]) -> Self {
        match workers.iter().find(|worker| worker.name.strip_prefix("mcp:") == Some(server)) {
            Some(worker) if worker.state == "running" => Self::Connected,
            Some(worker) if worker.state == "stopped" => Self::Failed { error: worker.last_exit.clone() },
            _ => Self::Disabled,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Paths {
    pub(crate) home: Option<String>,
    pub(crate) state: Option<String>,
    pub(crate) config: Option<String>,
    pub(crate) worktree: PathBuf,
    pub(crate) directory: String,
}

#[derive(Serialize)]
pub(crate) struct Project {
    id: String,
    worktree: PathBuf,
    time: Times,
    sandboxes: EmptyList,
    #[serde(skip_serializing_if = "Option::is_none")]
    vcs: Option<&'static str>,
}

/// skein does not store projects, so both are 0.
#[derive(Default, Serialize)]
struct Times {
    created: u64,
    updated: u64,
}

impl Project {
    /// `repository` is the root of the git repository that holds `directory`.
    pub(crate) fn new(directory: &str, repository: Option<&Path>) -> Self {
        Self {
            id: project_id(directory),
            worktree: repository.unwrap_or(Path::new(directory)).into(),
            time: Times::default(),
            sandboxes: [],
            vcs: repository.is_some().then_some("git"),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Vcs {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) branch: Option<String>,
}
