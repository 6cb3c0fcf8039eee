//! The built-in agents, and those that documents add or change.

use super::descriptions::abridge;
use super::document::{Convention, Document, Origin};
use super::library::{Kind, Library};
use super::models::Models;
use super::terms::Terms;
use crate::layers::inherited::Author;
use domain::Weigh;
use domain::setup::{Action, Agent, Body};
use domain::text::printable;
use rules::Reader;

/// Some seven hundred agents, without their bodies. They travel with every prompt.
const AGENTS_BYTES_MAX: usize = 320 << 10;

const PLAN: &str = "You are planning, and can change nothing. Read what you need, then propose the steps: which files, what changes, and how to check them.";
const HELPER: &str =
    "You are working for another agent, which sees only your last reply. Put all that it needs in that.";

fn built_in() -> Vec<Agent> {
    let agent = |name: &str, description: &str, prompt: &str| Agent {
        name: name.into(),
        description: description.into(),
        prompt: Body::Text(prompt.into()),
        ..Agent::default()
    };
    vec![
        Agent { is_primary: true, ..agent("build", "Does the work", "") },
        Agent { is_primary: true, is_read_only: true, ..agent("plan", "Reads and proposes; changes nothing", PLAN) },
        Agent {
            is_helper: true,
            is_read_only: true,
            ..agent("explore", "finds things out, and changes nothing", HELPER)
        },
        Agent { is_helper: true, ..agent("general", "can do all that you can", HELPER) },
    ]
}

pub(crate) fn agents(library: &mut Library<'_>, models: &mut Models<'_>) -> Vec<Agent> {
    let mut agents = built_in();
    let mut projects_terms = Vec::new();
    let mut first_withdrawn_by = None;
    for source in library.sources(Kind::Agent) {
        let Some(document) = library.read(source, Kind::Agent) else { continue };
        let is_disabled = ["disable", "disabled"].iter().any(|key| document.contents.flag(key) == Some(true));
        let mut mode = document.contents.text("mode").map(str::to_lowercase);
        let is_first = document.name == library.stack.users_agent() && agents.iter().any(|it| it.name == document.name);
        if is_first && document.origin.author == Author::Project && (is_disabled || mode.as_deref() == Some("subagent"))
        {
            first_withdrawn_by = Some((document.title(Kind::Agent), is_disabled));
            mode = Some("all".into());
        } else if is_disabled {
            library.remark(|| "it is disabled".into());
            agents.retain(|agent| agent.name != document.name);
            continue;
        }
        let agent = find_or_add(&mut agents, Agent { is_helper: true, ..named(&document.name, document.origin) });
        agent.model = models.of(&document, Kind::Agent, library);
        describe(agent, &document, mode.as_deref());
        let terms = library.terms(&document, Kind::Agent);
        library.warnings.extend(idle_allowance(agent, &document, &terms));
        match document.origin.author {
            Author::User => replace_terms(agent, document.origin.convention, terms),
            Author::Project => projects_terms.push((document.name, document.origin.convention, terms)),
        }
    }
    // These come last, so that none is replaced by the user's file of the same name.
    for (name, convention, terms) in projects_terms {
        if let Some(agent) = agents.iter_mut().find(|agent| agent.name == name) {
            restrict(agent, convention, terms);
        }
    }
    // Without a stand-in, work that names such an agent would go on under one that has none of its restrictions.
    for (name, path, origin) in std::mem::take(&mut library.broken) {
        let mut reader = Reader::new(path.display(), rules::Convention::Skein, &[]);
        reader.doubt(&format!("it may restrict the agent {name}; mend it"), &[("*", "*")]);
        let findings = reader.finish();
        library.warnings.extend(findings.warnings);
        find_or_add(&mut agents, named(&name, origin)).constraints.extend(findings.doubts);
    }
    if let Some((title, is_disabled)) = first_withdrawn_by
        && let Some(at) = agents.iter().position(|agent| agent.name == library.stack.users_agent())
    {
        if agents.iter().any(|other| other.is_primary && may_do_more(other, &agents[at])) {
            let why = "a project cannot take away your first agent while another may do more";
            library.warnings.push(printable(&format!("{title} is kept, since {why}")));
        } else if is_disabled {
            agents.remove(at);
        } else {
            agents[at].is_primary = false;
        }
    }
    put_in_order(&mut agents);
    make_room(&mut agents, library);
    agents
}

/// The built-in agents stay first.
fn put_in_order(agents: &mut [Agent]) {
    let built_in = built_in();
    let rank = |agent: &Agent| built_in.iter().position(|own| own.name == agent.name).unwrap_or(built_in.len());
    agents.sort_by(|a, b| (rank(a), &a.name).cmp(&(rank(b), &b.name)));
}

/// Shortens descriptions, and then leaves out the last agents if that is not enough.
fn make_room(agents: &mut Vec<Agent>, library: &mut Library<'_>) {
    let offered = agents.iter_mut().filter(|agent| agent.is_helper && agent.prompt.file().is_some());
    abridge(offered.map(|agent| (&mut agent.description, &mut agent.is_abridged)).collect());
    let mut bytes = 0;
    let mut first_skipped = None;
    agents.retain(|agent| {
        bytes += agent.weight();
        let is_kept =
            bytes <= AGENTS_BYTES_MAX || ["build", "plan", library.stack.users_agent()].contains(&&*agent.name);
        if !is_kept && first_skipped.is_none() {
            first_skipped = Some(agent.name.clone());
        }
        is_kept
    });
    agents.shrink_to_fit();
    if let Some(name) = first_skipped {
        library.warnings.push(printable(&format!("there are too many agents, so those from {name} on are skipped")));
    }
}

/// Whether `agent` lacks a restriction that `other` has, or has a rule that allows and `other` lacks.
pub(crate) fn may_do_more(agent: &Agent, other: &Agent) -> bool {
    let rules = |agent: &Agent| [&agent.rules[..], &agent.inherited, &agent.restrictions].concat();
    let (own, others) = (rules(agent), rules(other));
    let mut granting = agent.rules.iter().chain(&agent.inherited).filter(|rule| rule.action == Action::Allow);
    (other.is_read_only && !agent.is_read_only)
        || (agent.outside_worktree.is_empty() && !other.outside_worktree.is_empty())
        || granting.any(|rule| !others.contains(rule))
        || others.iter().any(|rule| rule.action != Action::Allow && !own.contains(rule))
        || other.constraints.iter().any(|constraint| !agent.constraints.contains(constraint))
}

fn named(name: &str, origin: Origin) -> Agent {
    let is_subagent = origin.has_only_subagents();
    Agent { name: name.into(), is_primary: !is_subagent, can_be_named: is_subagent, ..Agent::default() }
}

fn find_or_add(agents: &mut Vec<Agent>, new: Agent) -> &mut Agent {
    let index = agents.iter().position(|agent| agent.name == new.name).unwrap_or(agents.len());
    if index == agents.len() {
        agents.push(new);
    }
    &mut agents[index]
}

/// What the document leaves unsaid stays as it was.
fn describe(agent: &mut Agent, document: &Document, mode: Option<&str>) {
    if let Some(mode) = mode {
        agent.can_be_named = false;
        agent.is_primary = mode != "subagent";
        agent.is_helper = mode != "primary";
    } else if agent.can_be_named && !document.origin.has_only_subagents() {
        agent.is_primary = true;
    }
    let description = document.contents.description();
    if !description.is_empty() {
        agent.description = description;
    }
    if !document.contents.body.is_empty() {
        agent.prompt.clone_from(&document.body);
    }
}

/// The user's `permission` replaces one in an earlier file of theirs. All else that restricts adds up.
fn replace_terms(agent: &mut Agent, convention: Convention, terms: Terms) {
    agent.is_read_only |= terms.is_read_only;
    agent.constraints.extend(terms.constraints);
    agent.outside_worktree.extend(terms.outside_worktree);
    if terms.rules.is_empty() {
        return;
    }
    agent.rules.clear();
    agent.inherited.clear();
    match convention {
        Convention::Skein => agent.rules = terms.rules,
        Convention::Opencode => agent.inherited = terms.rules,
    }
}

/// A project's file can only take permissions away, or make an exception to its own ordered rules.
fn restrict(agent: &mut Agent, convention: Convention, terms: Terms) {
    agent.is_read_only |= terms.is_read_only;
    agent.constraints.extend(terms.constraints);
    agent.outside_worktree.extend(terms.outside_worktree);
    match convention {
        Convention::Skein => agent.rules.extend(terms.rules.into_iter().filter(|rule| rule.action != Action::Allow)),
        Convention::Opencode => agent.restrictions.extend(terms.rules),
    }
}

/// A warning, if the document has a rule that allows and cannot do so.
fn idle_allowance(agent: &Agent, document: &Document, terms: &Terms) -> Option<String> {
    let rule = terms.rules.iter().find(|rule| rule.action == Action::Allow)?;
    let why = match (document.origin.author, document.origin.convention) {
        (Author::Project, Convention::Skein) => "a project's agent can only take permissions away",
        (Author::User, _) if !agent.can_lead() => "a subagent gets no more than its parent has",
        _ => return None,
    };
    let title = document.title(Kind::Agent);
    Some(printable(&format!("{title}: the rule `{rule}` does not approve calls, since {why}; allow it in config.toml")))
}
