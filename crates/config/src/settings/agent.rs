//! The settings of the agent: its MCP servers, its sandbox, and how long it waits for the user.

use crate::Untrusted;
use crate::file::agent::Server;
use crate::file::top::File;
use domain::Secret;
use domain::setup::{McpServer, SandboxSettings, Transport, WorktreeSettings};
use std::time::Duration;

/// A browser behind an MCP server fits.
pub const SERVER_BYTES: u64 = 2 << 30;
pub const SERVER_TIMEOUT: Duration = Duration::from_secs(120);

/// Long enough to come back from a coffee, and short beside a night.
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub(crate) fn approval_timeout(file: &File) -> Duration {
    file.approval_timeout.map_or(APPROVAL_TIMEOUT, |span| span.0)
}

pub(crate) fn sandbox(file: &File) -> SandboxSettings {
    let trimmed = |texts: &[String]| texts.iter().map(|text| text.trim().to_owned()).collect();
    SandboxSettings {
        write: trimmed(&file.sandbox.write),
        hide: trimmed(&file.sandbox.hide),
        hosts: trimmed(&file.sandbox.hosts),
    }
}

pub(crate) fn worktree(file: &File, untrusted: Option<&Untrusted>) -> WorktreeSettings {
    let command = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let mut waiting = untrusted.iter().flat_map(|untrusted| &untrusted.settings);
    WorktreeSettings {
        copy: file.worktree.copy.iter().map(|text| text.trim().to_owned()).collect(),
        setup: command(&file.worktree.setup),
        check: command(&file.worktree.check),
        has_untrusted_check: waiting.any(|setting| setting.starts_with("worktree.check ")),
    }
}

/// The servers that are enabled.
pub(crate) fn servers(file: &File) -> Vec<McpServer> {
    file.mcp.iter().filter_map(|(name, settings)| server(name, settings)).collect()
}

fn server(name: &str, settings: &Server) -> Option<McpServer> {
    let Server { command, env, cwd, url, token_env, headers, memory_limit, timeout, enabled, sandbox } = settings;
    if *enabled == Some(false) {
        return None;
    }
    let transport = match command {
        Some(command) => Transport::Stdio { command: started_in(cwd.as_deref(), &command.0), env: env.clone() },
        None => {
            let token = token_env.as_ref().and_then(|name| std::env::var(name).ok());
            Transport::Http {
                url: url.as_ref()?.0.clone(),
                token: token.map(|token| Secret(token.trim().into())),
                headers: headers.iter().map(|(name, value)| (name.clone(), Secret(value.clone()))).collect(),
            }
        }
    };
    Some(McpServer {
        name: name.into(),
        transport,
        memory_bytes: memory_limit.map_or(SERVER_BYTES, |size| size.0),
        timeout: timeout.map_or(SERVER_TIMEOUT, |span| span.0),
        is_sandboxed: *sandbox == Some(true),
    })
}

/// A server is started in the session's directory, so a shell takes it from there to `folder`.
fn started_in(folder: Option<&str>, command: &[String]) -> Vec<String> {
    let Some(folder) = folder else { return command.to_vec() };
    let shell = ["sh", "-c", r#"cd -- "$1" >/dev/null && shift && exec "$@""#, "sh", folder];
    shell.into_iter().map(String::from).chain(command.iter().cloned()).collect()
}
