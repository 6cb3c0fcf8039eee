//! `[permission]`, `[mcp]` and `[[after_edit]]`: what the agent may do, and the programs that it works with.

use super::table::Describe;
use super::values::{Address, CommandLine, Size, Span, plainly_named, variant_names};
use domain::setup::{Action, Rule};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// By the name of the tool.
pub(crate) type Permissions = BTreeMap<String, Permission>;

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = r#"expected "allow", "ask" or "deny", or a table of patterns with those"#)]
pub(crate) enum Permission {
    All(Action),
    ByPattern(BTreeMap<String, Action>),
}

impl JsonSchema for Permission {
    fn schema_name() -> Cow<'static, str> {
        "Permission".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let action = variant_names::<Action>(generator);
        json_schema!({ "anyOf": [action, { "type": "object", "additionalProperties": action }] })
    }
}

/// The name under which a tool is permitted. `write` and `edit` share one permission.
fn permission_name(tool: &str) -> &str {
    if tool == "write" { "edit" } else { tool }
}

pub(crate) fn rules(permissions: &Permissions) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (tool, permission) in permissions {
        let tool = permission_name(tool);
        match permission {
            Permission::All(action) => rules.push(Rule::new(tool, "*", *action)),
            Permission::ByPattern(patterns) => {
                rules.extend(patterns.iter().map(|(pattern, action)| Rule::new(tool, pattern.trim(), *action)));
            }
        }
    }
    rules
}

pub(crate) fn describe_rule(Rule { tool, pattern, action, .. }: &Rule) -> String {
    format!("permission.{}.{pattern:?} = {action:?}", tool.escape_debug())
}

/// Whether a line in a record of trust is what [`describe_rule`] writes for a denial.
pub(crate) fn describes_denial(line: &str) -> bool {
    line.starts_with("permission.") && line.ends_with(" = Deny")
}

impl Describe for Permissions {
    fn describe(&self, _key: &str) -> Vec<String> {
        rules(self).iter().map(describe_rule).collect()
    }
}

/// By the name of the server.
pub(crate) type Servers = BTreeMap<String, Server>;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Server {
    /// A server over stdio
    pub(crate) command: Option<CommandLine>,
    /// Added to its environment
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    /// The folder that it starts in; the session's by default
    pub(crate) cwd: Option<String>,
    /// A server over HTTP
    pub(crate) url: Option<Address>,
    /// The variable that holds its bearer token
    pub(crate) token_env: Option<String>,
    /// Sent with each request
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, String>,
    /// With all its descendants
    #[schemars(extend("default" = "2GB"))]
    pub(crate) memory_limit: Option<Size>,
    /// For starting, and for each call
    #[schemars(extend("default" = "2m"))]
    pub(crate) timeout: Option<Span>,
    /// Whether it is used
    #[schemars(extend("default" = true))]
    pub(crate) enabled: Option<bool>,
    /// Run it in the sandbox, whatever the approval mode
    #[schemars(extend("default" = false))]
    pub(crate) sandbox: Option<bool>,
}

pub(crate) fn servers<'de, D: Deserializer<'de>>(from: D) -> Result<Servers, D::Error> {
    let servers: Servers = plainly_named(from)?;
    for (name, server) in &servers {
        // A table with neither switches off another program's server of its name.
        let is_off_switch = server.enabled == Some(false) && server.command.is_none();
        if server.command.is_some() == server.url.is_some() && !is_off_switch {
            return Err(D::Error::custom(format!("give the server {name:?} either a `command` or a `url`")));
        }
        if server.sandbox == Some(true) && server.url.is_some() {
            let why = format!("skein does not start the server {name:?}, so cannot sandbox it; take out `sandbox`");
            return Err(D::Error::custom(why));
        }
    }
    Ok(servers)
}

impl Describe for Servers {
    fn describe(&self, key: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, server) in self {
            // Every field is named, so that whoever adds one decides whether trust depends on it.
            let Server { command, env, cwd, url, token_env, headers, sandbox, memory_limit: _, timeout: _, enabled: _ } =
                server;
            if *sandbox == Some(true) {
                lines.push(format!("{key}.{name} is sandboxed"));
            }
            if let Some(CommandLine(command)) = command {
                lines.push(format!("{key}.{name} runs {command:?} with {env:?}"));
            }
            if let Some(folder) = cwd {
                lines.push(format!("{key}.{name} starts in {folder:?}"));
            }
            if let Some(Address(url)) = url {
                lines.push(format!("{key}.{name} connects to {url:?} with the token in {token_env:?} and {headers:?}"));
            }
        }
        lines
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hook {
    /// A pattern of the files that it is for
    files: String,
    /// The shell command
    command: String,
}

impl From<Hook> for domain::setup::Hook {
    fn from(Hook { files, command }: Hook) -> Self {
        Self { files, command }
    }
}

impl Describe for Vec<Hook> {
    fn describe(&self, key: &str) -> Vec<String> {
        self.iter().map(|Hook { files, command }| format!("{key} {files:?} runs {command:?}")).collect()
    }
}
