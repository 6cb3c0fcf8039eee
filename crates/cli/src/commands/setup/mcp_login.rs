//! `skein mcp login` and `skein mcp logout`.

use super::browser;
use crate::args::McpLoginArgs;
use crate::launch;
use crate::output::note;
use anyhow::{Context, Result, bail, ensure};
use credentials::mcp::{LoggedOut, Login, Options, Plan};
use domain::setup::Transport;
use domain::{OAuthClient, Secret};
use host::Home;
use std::io::{self, IsTerminal};

struct Target {
    login: Login,
    /// Whether the config gives the server a token, which is then sent in place of the login's.
    has_own_token: bool,
}

async fn find(home: &Home, name: &str) -> Result<Target> {
    let prepared = launch::prepare_here(home).await?;
    let setup = &prepared.grant.loan.setup;
    let Some(server) = setup.servers.iter().find(|server| server.name == name) else {
        bail!("no MCP server {name:?} is in use here; `skein mcp` lists them, and a project's wait for `skein trust`")
    };
    let Transport::Http { url, token, headers } = &server.transport else {
        bail!("the server {name} is a program, and only one with a URL has a login; give it its key in mcp.{name}.env")
    };
    let has_own_token = token.is_some() || headers.keys().any(|header| header.eq_ignore_ascii_case("authorization"));
    Ok(Target { login: Login::new(home, url, setup.route.clone()), has_own_token })
}

pub(super) async fn log_in(home: &Home, args: McpLoginArgs) -> Result<()> {
    let name = args.name.clone();
    let Target { login, has_own_token } = find(home, &name).await?;
    ensure!(!has_own_token, "the config gives {name} a token, so a login would not be used; take that out first");
    let options = options(args)?;
    let logging_in = async {
        let Plan::Browser(attempt) = login.begin(options).await? else { return Ok(()) };
        // The pasted address holds a code. With typing hidden, Ctrl+C also ends a line and not this process.
        let _hidden = io::stdin().is_terminal().then(host::terminal::hide_typing).transpose()?;
        let callback = browser::visit(&attempt.address, &attempt.redirect, &mut browser::typed_lines()?).await?;
        attempt.finish(callback).await
    };
    if let Err(error) = logging_in.await {
        bail!("the login to {name} did not succeed, and nothing was changed: {error:#}");
    }
    note(format_args!("logged in to {name}; a session that is open uses it from its next prompt"));
    Ok(())
}

fn options(args: McpLoginArgs) -> Result<Options> {
    let McpLoginArgs { client_id, client_secret_env, port, scope, client_credentials, name: _ } = args;
    let mut secret = None;
    if let Some(variable) = client_secret_env {
        let value = std::env::var(&variable).ok().filter(|value| !value.trim().is_empty());
        let value = value.with_context(|| format!("{variable} is not set; put the client's secret in it"))?;
        secret = Some(Secret(value.trim().into()));
    }
    let client = client_id.map(|id| OAuthClient {
        id,
        secret,
        port,
        needs_no_user: client_credentials,
        ..OAuthClient::default()
    });
    Ok(Options { client, scopes: scope })
}

pub(super) async fn log_out(home: &Home, name: &str) -> Result<()> {
    match find(home, name).await?.login.log_out().await.context("nothing was removed")? {
        Some(LoggedOut::Revoked) => note(format_args!("logged out of {name}")),
        Some(LoggedOut::Unconfirmed(why)) => {
            note(format_args!("logged out of {name} here, but its token may not have been revoked: {why}"));
        }
        None => bail!("you are not logged in to {name}"),
    }
    Ok(())
}
