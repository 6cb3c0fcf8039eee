//! `skein permissions`, `skein mcp` and `skein config`.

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
    grant.setup.inherited.iter().try_for_each(|rule| {
        out.line(format_args!("opencode {:<5} {rule}", format!("{:?}", rule.action).to_lowercase()))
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

pub(crate) fn config(home: &Home, json: bool, schema: bool) -> Result<()> {
    let mut out = Out::new();
    if schema {
        out.raw(config::SCHEMA)?;
        return Ok(out.flush()?);
    }
    let directory = std::path::PathBuf::from(launch::project_directory(None)?);
    let mut config = config::Config::of_project(home, &directory)?;
    let _ = (config.setup(&directory), config.templates(&directory));
    config.warnings.iter().for_each(note);
    config
        .untrusted
        .iter()
        .for_each(|untrusted| note(format_args!("some of {} waits for `skein trust`", untrusted.path.display())));
    let listing = config.listing(&directory);
    if json {
        out.line(crate::json::encode(&listing)?)?;
        return Ok(out.flush()?);
    }
    for setting in &listing.settings {
        out.line(format_args!("{:<56}  # {}", format!("{} = {}", setting.key, setting.value), setting.source))?;
    }
    if !listing.unsupported.is_empty() {
        out.line("\nNot supported:")?;
    }
    listing.unsupported.iter().try_for_each(|item| out.line(format_args!("{:<56}  # {}", item.key, item.source)))?;
    Ok(out.flush()?)
}
