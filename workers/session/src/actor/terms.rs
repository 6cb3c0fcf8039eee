//! What a piece of work is held to, whichever client lends its grant: its command's terms, and the session's constraints.

use crate::store::ledger::Ledger;
use domain::setup::Agent;
use domain::{CommandTerms, Constraint, Event, Switch};
use proto::Grant;
use proto::request::Refusal;

/// Gives `offered` with all that the work is held to. Its profile names the work's command, if it has one.
pub(super) fn imposed(ledger: &Ledger, mut offered: Grant) -> Result<Grant, Refusal> {
    if let Some(command) = offered.profile.command.clone() {
        run_as_command(&mut offered, *command);
    }
    let info = ledger.info();
    offered.loan.agent.constraints.extend_from_slice(&info.constraints);
    // An assignment's grant comes from its parent's, which has these already. The user's own prompt to a subagent does not.
    if let Some(parent) = info.parent.as_ref().filter(|_| offered.parent.is_none())
        && let Some(parent) = ledger.shared.journal().session(parent).map_err(Refusal::new)?
    {
        offered.loan.agent.constraints.extend(parent.constraints);
    }
    Ok(offered)
}

/// The same, for new work that may have come from a saved command.
pub(super) fn for_new_work(
    ledger: &Ledger,
    offered: &Grant,
    command: Option<Box<CommandTerms>>,
) -> Result<Grant, Refusal> {
    if let Some(CommandTerms { name, agent: Some(agent), .. }) = command.as_deref()
        && agent_named(offered, agent).is_none()
    {
        return Err(Refusal(format!(
            "/{name} needs the agent {agent:?}, and there is none; add it, or change the command"
        )));
    }
    let mut grant = offered.clone();
    grant.profile.command = command;
    imposed(ledger, grant)
}

fn agent_named<'a>(grant: &'a Grant, name: &str) -> Option<&'a Agent> {
    grant.loan.setup.agents.iter().find(|agent| agent.name == name)
}

/// The profile goes on naming the session's own agent, which is the one that the next prompt gets.
fn run_as_command(grant: &mut Grant, command: CommandTerms) {
    // A subtask's agent and model are for its subagent.
    let model = command.model.as_ref().filter(|_| !command.is_subtask);
    let model = model.and_then(|name| grant.loan.setup.model_named(name, Some(&grant.loan.model))).cloned();
    if let Some(name) = command.agent.as_ref().filter(|_| !command.is_subtask) {
        match agent_named(grant, name).cloned() {
            Some(agent) => {
                if let Some(model) = grant.loan.setup.model_of(&agent, Some(&grant.loan.model)).cloned() {
                    grant.set_model(model);
                }
                grant.loan.agent = if command.may_widen { agent } else { agent.within(&grant.loan.agent) };
            }
            // The agent has gone since the prompt was accepted, and nothing says what it was allowed.
            None => grant.loan.agent.constraints.push(Constraint {
                source: format!("/{}, whose agent {name} no longer exists", command.name),
                switches: vec![Switch { tool: "*".into(), is_on: false }],
                ..Constraint::default()
            }),
        }
    }
    if let Some(model) = model {
        grant.set_model(model);
    }
    grant.loan.agent.rules.extend(command.approved);
    grant.loan.agent.is_read_only |= command.is_read_only;
    grant.loan.agent.constraints.extend(command.constraints);
}

/// Work has its grant already, and so have its subagents, so a change is refused until that has ended.
pub(super) fn constrain(ledger: &mut Ledger, constraint: Constraint) -> Result<(), Refusal> {
    let info = ledger.info();
    let current = info.constraints.iter().find(|current| current.source == constraint.source);
    if current.map_or(!constraint.restricts(), |current| *current == constraint) {
        return Ok(());
    }
    if info.seq == 0 {
        return Err(Refusal::new("there is no such session"));
    }
    if info.has_work() {
        let source = &constraint.source;
        return Err(Refusal(format!("{source} cannot change while the session is busy; wait for it, or interrupt it")));
    }
    ledger.commit_event(Event::Constrained { constraint: constraint.into() }).map_err(Refusal::new)
}
