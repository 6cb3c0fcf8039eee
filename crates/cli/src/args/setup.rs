//! The arguments of the commands about keys, models, rules, hooks and MCP servers.

use super::leeway::LeewayArgs;
use super::server::{NewServerArgs, Scope};
use clap::{Args, Subcommand};

#[derive(Args)]
pub(crate) struct AuthArgs {
    /// Such as anthropic, openai, chatgpt or openrouter
    pub(crate) provider: Option<String>,
    /// Forget its key, or sign out
    #[arg(long, requires = "provider")]
    pub(crate) remove: bool,
    /// First try the key with one small tool call; one that is refused is not stored
    #[arg(long, requires = "provider", conflicts_with = "remove")]
    pub(crate) check: bool,
    /// List every provider that works by name
    #[arg(long, conflicts_with = "provider")]
    pub(crate) all: bool,
    /// Print JSON
    #[arg(long, conflicts_with = "remove")]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct ModelsArgs {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// First fetch context sizes and prices from models.dev
    #[arg(long)]
    pub(crate) refresh: bool,
}

#[derive(Args)]
pub(crate) struct PermissionsArgs {
    /// Take back one that you always allow, by its number, or `all`
    #[arg(long, value_name = "N", conflicts_with = "explain")]
    pub(crate) revoke: Option<String>,
    /// Say what would happen to a call, and which rule decides. ARGUMENT is a command, a path, a URL or a JSON object
    #[arg(long, num_args = 2, value_names = ["TOOL", "ARGUMENT"], action = clap::ArgAction::Set)]
    pub(crate) explain: Vec<String>,
    /// With --explain: the agent that makes the call
    #[arg(long, value_name = "NAME", requires = "explain")]
    pub(crate) agent: Option<String>,
    /// With --explain: print JSON
    #[arg(long, requires = "explain")]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) leeway: LeewayArgs,
}

#[derive(Subcommand)]
pub(crate) enum HooksAction {
    /// Let the hooks run that are in this project, and in your settings for Claude Code and Codex
    Trust {
        /// Stop running those in your settings for Claude Code and Codex
        #[arg(long)]
        revoke: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum McpAction {
    /// Start each server, and list its tools
    List,
    /// Add a server to your config
    Add(NewServerArgs),
    /// Take a server out of your config
    Remove {
        /// Whose config: user or project [default: user]
        #[arg(short, long, value_parser = super::server::scope)]
        scope: Option<Scope>,
        /// As `skein mcp` lists it
        name: String,
    },
    /// Log in to a server that has a URL, in a browser
    Login(McpLoginArgs),
    /// Forget the login to a server, and have it revoked
    Logout {
        /// As `skein mcp` lists it
        name: String,
    },
}

#[derive(Args)]
pub(crate) struct McpLoginArgs {
    /// As `skein mcp` lists it
    pub(crate) name: String,
    /// Ask for this in place of what the server names (may be repeated)
    #[arg(long)]
    pub(crate) scope: Vec<String>,
    /// An app that you have registered, or the URL of its metadata [default: skein registers itself]
    #[arg(long, value_name = "ID")]
    pub(crate) client_id: Option<String>,
    /// The variable that holds that app's secret
    #[arg(long, value_name = "VARIABLE", requires = "client_id")]
    pub(crate) client_secret_env: Option<String>,
    /// The port in that app's redirect, http://127.0.0.1:PORT/auth/callback [default: any]
    #[arg(long, requires = "client_id")]
    pub(crate) port: Option<u16>,
    /// Log in as the app itself, with its secret and no browser
    #[arg(long, requires = "client_secret_env", conflicts_with = "port")]
    pub(crate) client_credentials: bool,
}
