//! Choosing the agent.

use anyhow::{Result, bail};
use domain::Model;
use domain::setup::Agent;
use proto::Grant;

/// The primary agent that was asked for. If none was, it is the first of `preferred` that exists.
pub(crate) fn choose(agents: &[Agent], asked_for: Option<&str>, preferred: &[Option<&str>]) -> Result<Agent> {
    let primaries = || agents.iter().filter(|agent| agent.is_primary);
    let named = |name: &str| Agent::find(agents, name).filter(|agent| agent.can_lead());
    if let Some(name) = asked_for {
        let Some(agent) = named(name) else {
            let names: Vec<&str> = primaries().map(|agent| &*agent.name).collect();
            bail!("there is no agent {name:?}; there are {}", names.join(", "));
        };
        return Ok(agent.clone());
    }
    let found = preferred.iter().flatten().find_map(|name| named(name));
    Ok(found.or(primaries().next()).cloned().unwrap_or_default())
}

/// A warning, if the first of `preferred` was passed over for `chosen`. It may have had restrictions that `chosen` lacks.
pub(crate) fn passed_over(chosen: &Agent, preferred: &[Option<&str>]) -> Option<String> {
    let wanted = preferred
        .iter()
        .flatten()
        .next()
        .filter(|wanted| Agent::find(std::slice::from_ref(chosen), wanted).is_none())?;
    Some(format!(
        "there is no agent {wanted:?} to switch to, so this runs under {}; --agent chooses another",
        chosen.name
    ))
}

/// An agent's model holds only while the agent does. Meanwhile the session's own is kept in `displaced`.
pub fn switch_agent(grant: &mut Grant, agent: Agent, displaced: &mut Option<Model>) {
    let own = displaced.take().unwrap_or_else(|| grant.loan.model.clone());
    match grant.loan.setup.model_of(&agent, Some(&own)).cloned() {
        Some(model) => {
            grant.set_model(model);
            *displaced = Some(own);
        }
        None => grant.set_model(own),
    }
    grant.set_agent(agent);
}
