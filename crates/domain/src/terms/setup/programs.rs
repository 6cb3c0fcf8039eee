//! The programs that the user has set up to work beside the agent.

use crate::Secret;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpServer {
    pub name: String,
    pub transport: Transport,
    pub memory_bytes: u64,
    /// How long it may take to start, and to answer each call.
    pub timeout: Duration,
    /// It runs in the sandbox whatever the session's mode.
    #[serde(default)]
    pub is_sandboxed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Transport {
    Stdio { command: Vec<String>, env: BTreeMap<String, String> },
    Http { url: String, token: Option<Secret>, headers: BTreeMap<String, Secret> },
}

/// A program that is asked for the errors in a file that has been changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LanguageServer {
    pub name: String,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Patterns of the files that it is for.
    pub files: Vec<String>,
    pub memory_bytes: u64,
    /// How long an edit waits for its answer.
    pub wait: Duration,
    /// It is stopped once it has had nothing to do for this long.
    pub idle_timeout: Duration,
}

/// A command that runs after a file that matches has been changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub files: String,
    pub command: String,
}
