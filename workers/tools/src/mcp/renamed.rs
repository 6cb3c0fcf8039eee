//! Tools whose names had to be cut or told apart. Rules, lists and hooks see only the name that is offered.
//!
//! Invariant: a tool is withheld if a restriction that is written for its plain name would miss it.

use super::catalog::ServedTool;
use domain::Constraint;
use domain::setup::{Action, Rule, wildcard};
use domain::text::one_line;
use proto::{Grant, Loan};

/// A server may give a tool a name of any length.
const SHOWN_BYTES_MAX: usize = 200;

pub(super) enum Withheld {
    /// The user has denied it by its plain name, so there is nothing to tell.
    AsWished,
    /// This warning says what to write to have the tool.
    Missed(String),
}

/// Why `tool` must not be offered or called, if its name is the reason.
pub(super) fn withheld(grant: &Grant, tool: &ServedTool) -> Option<Withheld> {
    let own = tool.renamed_from.as_deref()?;
    let server = &grant.server_of(&tool.name)?.name;
    let plain = format!("{server}_{own}");
    let offered = &tool.name;
    let loan = &grant.loan;
    let missed = |what: &str, cure: &str| {
        let own = one_line(own, SHOWN_BYTES_MAX);
        Some(Withheld::Missed(format!(
            "The tool {own} of the MCP server {server} is left out: it had to be named {offered}, which {what} \
             does not cover. Add `{cure}` there."
        )))
    };
    // A list of the only tools that an agent has may name this one as it is offered.
    let is_listed = |constraint: &Constraint| constraint.switches.iter().any(|it| it.is_on && it.tool == *offered);
    let is_off = loan.constraints().any(|constraint| constraint.switches_off(&plain) && !is_listed(constraint));
    if is_off || loan.denies_outright(&plain) || loan.denies_outright(offered) {
        return Some(Withheld::AsWished);
    }
    let switches = || loan.constraints().flat_map(|constraint| &constraint.switches);
    if loan.switches_off(offered) && switches().all(|switch| switch.tool != *offered) {
        return missed("a list of tools", offered);
    }
    if let Some(rule) = missed_rule(loan, &plain, offered) {
        return missed(&format!("the rule `{rule}`"), offered);
    }
    let plain_names = [format!("mcp__{server}__{own}"), plain];
    if plain_names.iter().any(|plain| has_missed_hook(grant, plain, offered)) {
        return missed("the matcher of a hook", &hooks::tool_name(grant, offered));
    }
    None
}

/// A rule that denies or asks about some calls of `plain`, and has no twin for `offered`.
fn missed_rule<'a>(loan: &'a Loan, plain: &str, offered: &str) -> Option<&'a Rule> {
    let Loan { setup, agent, .. } = loan;
    let lists = [&setup.rules, &setup.inherited, &agent.rules, &agent.inherited, &agent.restrictions];
    let all = lists.into_iter().flatten().chain(loan.constraints().flat_map(|constraint| &constraint.rules));
    let restricting: Vec<&Rule> = all.filter(|rule| rule.action != Action::Allow).collect();
    let has_twin = |rule: &Rule| {
        let mut alike = restricting.iter().filter(|other| other.action == rule.action && other.pattern == rule.pattern);
        alike.any(|other| wildcard(&other.tool, offered))
    };
    restricting.iter().copied().find(|rule| wildcard(&rule.tool, plain) && !has_twin(rule))
}

/// Whether some hook would run for a call of `plain`, and not for one of `offered`.
fn has_missed_hook(grant: &Grant, plain: &str, offered: &str) -> bool {
    let mut events: Vec<_> = grant.loan.setup.hooks.iter().map(|hook| hook.event).collect();
    events.dedup();
    events.into_iter().any(|event| {
        let running = hooks::matching_call(grant, event, offered);
        let meant = hooks::matching_call(grant, event, plain);
        meant.iter().any(|hook| running.iter().all(|other| other.command != hook.command))
    })
}
