//! What MCP servers offer, as `tools` tells it to the session server and that to its clients.

use domain::SessionId;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct McpQuery {
    /// The session whose servers are meant.
    pub session: SessionId,
    pub scope: McpScope,
    /// The tools whose definitions are wanted, however many others their server has.
    pub wanted: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum McpScope {
    /// Every server is started if need be, and waited for this long.
    All { patience: Duration },
    /// No server is started, and one whose offer has one of these revisions is left out.
    Changed { known: Vec<u64> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct McpListing {
    /// They are in order of name, so that a request's prefix does not depend on which server was quickest.
    pub servers: Vec<McpOffer>,
    pub problems: Vec<String>,
}

/// What one server offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct McpOffer {
    pub server: String,
    /// A hash of all the rest.
    pub revision: u64,
    /// What the server wants a model to know.
    pub instructions: String,
    pub tools: Vec<McpTool>,
    pub prompts: Vec<McpPrompt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpTool {
    pub name: String,
    /// `None` if the server has too many tools to send, and this one was not asked for.
    pub definition: Option<McpDefinition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpDefinition {
    pub description: String,
    /// A JSON schema.
    pub parameters: String,
}

impl McpDefinition {
    pub fn bytes(&self) -> usize {
        self.description.len() + self.parameters.len()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpPrompt {
    /// What the user types after the slash: `SERVER:NAME`.
    pub command: String,
    /// Its arguments and what it is for, in one line.
    pub description: String,
}

/// A prompt of a server, as the user has called it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PromptCall {
    pub server: String,
    pub name: String,
    /// What follows the command.
    pub words: String,
}

impl PromptCall {
    /// Reads `/SERVER:NAME words`, or `/mcp__SERVER__NAME words` as Claude Code has it. The server may not exist.
    pub fn parse(typed: &str) -> Option<Self> {
        let typed = typed.strip_prefix('/')?;
        let (command, words) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let (server, name) = match command.strip_prefix("mcp__") {
            Some(rest) => rest.split_once("__")?,
            None => command.split_once(':')?,
        };
        Some(Self { server: server.into(), name: name.into(), words: words.trim().into() })
    }
}
