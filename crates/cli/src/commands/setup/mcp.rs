//! `skein mcp`.

use crate::args::{McpAction, Scope};
use crate::launch;
use crate::output::{Out, note, notes};
use anyhow::{Result, ensure};
use config::Listing;
use domain::setup::{McpServer, Transport};
use host::Home;
use proto::request::ListTools;
use std::path::PathBuf;

pub(crate) async fn run(home: &Home, action: Option<McpAction>) -> Result<()> {
    match action {
        Some(McpAction::Add(arguments)) => {
            let name = arguments.name.clone();
            let (server, scope) = arguments.server()?;
            let file = config_file(home, scope)?;
            config::add_server(&file, &name, server)?;
            if scope == Scope::Project {
                note(format_args!("{name} is in {}, and waits for `skein trust`", file.display()));
            }
            Ok(())
        }
        Some(McpAction::Remove { name, scope }) => {
            Ok(config::remove_server(&config_file(home, scope.unwrap_or_default())?, &name)?)
        }
        Some(McpAction::Login(args)) => super::mcp_login::log_in(home, args).await,
        Some(McpAction::Logout { name }) => super::mcp_login::log_out(home, &name).await,
        Some(McpAction::List) | None => list(home).await,
    }
}

fn config_file(home: &Home, scope: Scope) -> Result<PathBuf> {
    if scope == Scope::User {
        return Ok(home.config_file());
    }
    let directory = PathBuf::from(profile::project_directory(None)?);
    let root = host::files::repository(&directory).unwrap_or(&directory);
    Ok(config::project_file(home, &directory).unwrap_or_else(|| root.join(".skein/config.toml")))
}

/// The server's program or address, and the file that says so. A variable in it may hold a key, so it is as written.
fn origin(server: &McpServer, settings: &Listing) -> String {
    let key = match &server.transport {
        Transport::Stdio { .. } => "command",
        Transport::Http { .. } => "url",
    };
    let Some(setting) = settings.setting(&format!("mcp.{}.{key}", server.name)) else { return String::new() };
    let words = setting.value.as_array().map_or(std::slice::from_ref(&setting.value), Vec::as_slice);
    let words: Vec<_> = words.iter().filter_map(|word| word.as_str()).collect();
    format!("{}  # {}", words.join(" "), setting.source)
}

async fn list(home: &Home) -> Result<()> {
    let prepared = launch::prepare_here(home).await?;
    notes(&prepared.config.warnings);
    let grant = &prepared.grant;
    let settings = prepared.config.listing(grant.profile.directory.as_ref());
    for item in settings.unsupported.iter().filter(|item| item.key.starts_with("mcp")) {
        note(format_args!("not used, in {}: {}", item.source, item.key));
    }
    if let Some(untrusted) = &prepared.config.untrusted {
        note(format_args!("some of {} waits for `skein trust`", untrusted.path.display()));
    }
    if grant.loan.setup.servers.is_empty() {
        note("there are no MCP servers; `skein mcp add NAME COMMAND...` or `skein mcp add NAME URL` adds one");
        return Ok(());
    }
    let listing = launch::ask(home, grant, ListTools { session: None }).await?;
    let mut out = Out::new();
    for server in &grant.loan.setup.servers {
        out.line(format_args!("{}: {}", server.name, origin(server, &settings)))?;
        let Some(offer) = listing.servers.iter().find(|offer| offer.server == server.name) else { continue };
        for tool in &offer.tools {
            out.line(format_args!("    {}", tool.name))?;
        }
        for prompt in &offer.prompts {
            out.line(format_args!("    /{}  {}", prompt.command, prompt.description))?;
        }
    }
    out.flush()?;
    ensure!(listing.problems.is_empty(), "{}", listing.problems.join("\n"));
    Ok(())
}
