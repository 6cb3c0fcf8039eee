//! `skein permissions`.

use crate::args::PermissionsArgs;
use crate::error::CommandError;
use crate::launch;
use crate::output::{Out, note, notes};
use anyhow::{Result, bail};
use domain::Leeway;
use domain::setup::{Action, Rule};
use domain::text::one_line;
use host::{Home, approvals};
use profile::{GrantRequest, SessionChoice};
use proto::Grant;
use tools::Explanation;

/// The user has just typed the whole call, so the start of a long part is enough to know it by.
const SUBJECT_BYTES_MAX: usize = 200;

pub(crate) async fn run(home: &Home, args: PermissionsArgs) -> Result<()> {
    if let [tool, argument] = &args.explain[..] {
        let grant = grant_for(home, args.agent.as_deref(), args.leeway.leeway()).await?;
        let explanation =
            tools::explain(home, &grant, tool, argument).map_err(|error| CommandError::Usage(error.to_string()))?;
        let mut out = Out::new();
        if args.json {
            out.json(&explanation)?;
        } else {
            print(&mut out, &explanation)?;
        }
        return Ok(out.flush()?);
    }
    if args.leeway.leeway() != Leeway::default() {
        bail!(CommandError::Usage("an approval mode or --sandbox has a meaning only with --explain".into()));
    }
    let profile::Prepared { grant, config, .. } = launch::prepare_here(home).await?;
    notes(&[config.warnings, config.remarks].concat());
    match args.revoke {
        Some(which) => revoke(home, grant.project(), &grant.profile.directory, &which),
        None => list(home, &grant),
    }
}

/// The grant that a new session would have here. A subagent's is that of one which such a session starts.
async fn grant_for(home: &Home, agent: Option<&str>, leeway: Leeway) -> Result<Grant> {
    let request = GrantRequest { leeway, ..GrantRequest::without_model(SessionChoice::New) };
    let prepared = profile::prepare(home, &request).await?;
    // A rule that waits for trust, or cannot be used, may be the very one that the user is looking for.
    notes(&prepared.config.warnings);
    let mut grant = prepared.grant;
    let Some(name) = agent else { return Ok(grant) };
    let agents = &grant.loan.setup.agents;
    let Some(agent) = agents.iter().find(|agent| agent.name == name).cloned() else {
        let names: Vec<&str> = agents.iter().map(|agent| &*agent.name).collect();
        bail!("there is no agent {name:?}; there are {}", names.join(", "));
    };
    grant.set_agent(if agent.can_lead() { agent } else { agent.within(&grant.loan.agent) });
    Ok(grant)
}

fn print(out: &mut Out, explanation: &Explanation) -> Result<()> {
    let outcome = |action| match action {
        Action::Allow => "allowed",
        Action::Ask => "asked",
        Action::Deny => "denied",
    };
    out.line(outcome(explanation.action))?;
    for part in &explanation.parts {
        let named = one_line(&format!("{} {}", part.permission, part.subject), SUBJECT_BYTES_MAX);
        out.line(format_args!("  {:<7}  {named}", outcome(part.action)))?;
        out.line(format_args!("           {}", part.reason))?;
    }
    if let Some(advice) = &explanation.how_to_allow {
        out.line(advice)?;
    }
    Ok(())
}

fn list(home: &Home, grant: &Grant) -> Result<()> {
    let action = |rule: &Rule| format!("{:?}", rule.action).to_lowercase();
    let mut out = Out::new();
    for rule in &grant.loan.setup.rules {
        out.line(format_args!("config  {:<5}  {rule}", action(rule)))?;
    }
    for rule in &grant.loan.setup.inherited {
        out.line(format_args!("opencode {:<5} {rule}", action(rule)))?;
    }
    for constraint in &grant.loan.setup.constraints {
        let label = if constraint.is_doubt { "doubt" } else { "limit" };
        for rule in constraint.rules.iter().filter(|rule| rule.action != Action::Allow) {
            out.line(format_args!(
                "{label:<6}  {:<5}  {}",
                action(rule),
                one_line(&rule.to_string(), SUBJECT_BYTES_MAX)
            ))?;
        }
        for switch in &constraint.switches {
            let state = if switch.is_on { "on" } else { "off" };
            out.line(format_args!("tools   {state:<5}  {}", one_line(&switch.tool, SUBJECT_BYTES_MAX)))?;
        }
    }
    let saved = approvals::read(home, grant.project(), &grant.profile.directory);
    for (index, rule) in saved.iter().enumerate() {
        out.line(format_args!("{:<6}  allow  {rule}", index + 1))?;
    }
    if saved.is_empty() {
        note("nothing is always allowed in this project");
    }
    Ok(out.flush()?)
}

fn revoke(home: &Home, project: &str, directory: &str, which: &str) -> Result<()> {
    let mut saved = approvals::read(home, project, directory);
    match which.parse::<usize>() {
        Ok(number) if (1..=saved.len()).contains(&number) => {
            saved.remove(number - 1);
        }
        _ if which == "all" => saved.clear(),
        _ => bail!(CommandError::Usage(format!("{which:?} is neither `all` nor a number from `skein permissions`"))),
    }
    Ok(approvals::write(home, project, directory, &saved)?)
}
