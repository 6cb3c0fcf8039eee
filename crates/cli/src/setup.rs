//! `skein permissions` and `skein mcp`.

use crate::args::{McpAction, SessionArgs};
use crate::launch::{self, Presence};
use crate::out::{Out, note};
use anyhow::{Result, ensure};
use host::{Home, approvals};
use proto::setup::Transport;

pub(crate) async fn permissions(home: &Home, revoke: Option<String>) -> Result<()> {
    let grant = launch::prepare(home, None, &SessionArgs::default(), Presence::Absent).await?.grant;
    let (mut saved, mut out) = (approvals::read(home, &grant.directory), Out::new());
    if let Some(which) = revoke {
        let number = which.parse::<usize>().ok().filter(|number| (1..=saved.len()).contains(number));
        ensure!(number.is_some() || which == "all", "{which:?} is neither `all` nor a number from `skein permissions`");
        saved.drain(number.map_or(0..saved.len(), |number| number - 1..number));
        return Ok(approvals::write(home, &grant.directory, &saved)?);
    }
    grant.setup.rules.iter().try_for_each(|rule| {
        out.line(format_args!("config  {:<5}  {rule}", format!("{:?}", rule.action).to_lowercase()))
    })?;
    (1..).zip(&saved).try_for_each(|(number, rule)| out.line(format_args!("{number:<6}  allow  {rule}")))?;
    if saved.is_empty() {
        note("nothing is always allowed in this directory");
    }
    Ok(out.flush()?)
}

pub(crate) async fn mcp(home: &Home, action: Option<McpAction>) -> Result<()> {
    match action {
        Some(McpAction::Add { name, words }) => return Ok(config::set_server(home, &name, &words)?),
        Some(McpAction::Remove { name }) => return Ok(config::set_server(home, &name, &[])?),
        Some(McpAction::List) | None => {}
    }
    let launch = launch::prepare(home, None, &SessionArgs::default(), Presence::Absent).await?;
    launch.config.warnings.iter().for_each(note);
    let (servers, mut out) = (&launch.grant.setup.servers, Out::new());
    if servers.is_empty() {
        note("there are no MCP servers; `skein mcp add NAME COMMAND...` or `skein mcp add NAME URL` adds one");
        return Ok(());
    }
    let session = proto::SessionId(host::new_id("ses"));
    let proto::query::Answer::Tools(listing) =
        crate::orders::ask(home, &session, &launch, proto::query::Query::Tools).await?
    else {
        return Ok(());
    };
    for server in servers {
        let place = match &server.transport {
            Transport::Stdio { command, .. } => command.join(" "),
            Transport::Http { url, .. } => url.split('?').next().unwrap_or_default().into(),
        };
        out.line(format_args!("{}: {place}", server.name))?;
        let own = listing.tools.iter().filter(|tool| launch.grant.server_of(&tool.name) == Some(server));
        own.into_iter().try_for_each(|tool| out.line(format_args!("    {}", tool.name)))?;
    }
    out.flush()?;
    ensure!(listing.problems.is_empty(), "{}", listing.problems.join("\n"));
    Ok(())
}
