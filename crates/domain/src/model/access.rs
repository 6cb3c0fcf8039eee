//! What a request carries besides the conversation: headers, fields of the body, and a key that may have to be renewed.

use crate::{Secret, Weigh};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Access {
    /// Each replaces a header of that name that skein would send, or that comes earlier here.
    pub headers: Vec<(String, Secret)>,
    /// A JSON object that is merged into each request.
    pub body: Option<String>,
    /// The key is a bearer token even on Anthropic's API, which has a header of its own for keys.
    pub is_bearer: bool,
    pub key_source: KeySource,
}

/// Where another key comes from when the one in use has expired.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum KeySource {
    /// The key was stored, or was in a variable, and there is no other.
    #[default]
    Fixed,
    Command(KeyCommand),
    /// The stored [`Login`].
    Login,
}

/// A shell command that prints a key.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyCommand {
    pub line: String,
    /// The client's environment. The tree has that of whoever started it, which may be for another account.
    pub env: Vec<(OsString, OsString)>,
    pub timeout: Duration,
}

/// The line and the environment may both hold secrets.
impl fmt::Debug for KeyCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeyCommand(..)")
    }
}

impl Weigh for Access {
    fn weight(&self) -> usize {
        let headers: usize = self.headers.iter().map(|(name, value)| name.len() + value.0.len()).sum();
        let env = match &self.key_source {
            KeySource::Command(command) => command.env.iter().map(|(name, value)| name.len() + value.len()).sum(),
            KeySource::Fixed | KeySource::Login => 0,
        };
        headers + env + self.body.as_ref().map_or(0, String::len)
    }
}

/// skein's registration with one ChatGPT account. It is stored as JSON, and outlasts signing out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Login {
    /// A random name for this installation, which OpenAI asks for.
    pub host_id: String,
    /// What OpenAI issued to skein for this account.
    pub client_id: Option<String>,
    /// The account's id.
    pub subject: Option<String>,
    /// Who issued the tokens.
    pub issuer: String,
    /// The base URL that the tokens are for. They are sent to no other.
    pub resource: String,
    pub tokens: Option<Tokens>,
    /// The plan's models, as they were listed at sign-in.
    pub models: Vec<PlanModel>,
}

impl Login {
    /// The provider whose models are paid for by the plan.
    pub const PROVIDER: &str = "chatgpt";

    /// Many times two tokens and a list of models.
    pub const FILE_BYTES_MAX: u64 = 256 << 10;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tokens {
    pub access: Secret,
    /// Each works once, and is then replaced.
    pub refresh: Secret,
    pub expires_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanModel {
    pub id: String,
    pub context: Option<u64>,
}

/// A line of `skein auth --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProviderStatus {
    pub name: String,
    /// Whether it has a key, a command for one, or a login.
    pub connected: bool,
    /// Where its key comes from, or how to give it one.
    pub source: String,
}

/// The login to one MCP server. It is stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct McpLogin {
    /// A hash of the server's whole URL, which may hold a key. The tokens are sent to no other.
    pub server: String,
    /// What the tokens are for, as the server names itself.
    pub resource: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    pub client: OAuthClient,
    /// The scopes that were asked for, and any that the server has wanted since.
    pub scopes: Vec<String>,
    pub access: Option<Secret>,
    pub refresh: Option<Secret>,
    /// When the access token should be renewed, if its issuer has said how long it lasts.
    pub renew_ms: Option<u64>,
}

impl McpLogin {
    /// Many times two tokens.
    pub const FILE_BYTES_MAX: u64 = 256 << 10;

    pub fn secrets(self) -> impl Iterator<Item = Secret> {
        [self.access, self.refresh, self.client.secret].into_iter().flatten()
    }
}

/// Who skein is to the issuer of an MCP server's tokens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OAuthClient {
    pub id: String,
    pub secret: Option<Secret>,
    /// Whether the secret goes in the form, and not in a header.
    pub posts_secret: bool,
    /// Whether the user has given the id. If not, skein has registered itself for this one login.
    pub is_users: bool,
    /// The port on loopback that a client of the user's is registered with.
    pub port: Option<u16>,
    /// Whether its secret alone gets tokens, with no browser.
    pub needs_no_user: bool,
}
