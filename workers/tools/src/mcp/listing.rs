//! Telling a session what its MCP servers offer.

use super::catalog::Catalog;
use super::renamed::{self, Withheld};
use super::server::Server;
use super::servers::Start;
use super::state::State;
use crate::waiting::Waiting;
use crate::workspace::Workspace;
use proto::Grant;
use proto::mcp::{McpListing, McpOffer, McpQuery, McpScope, McpTool};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A session never offers more than this at once, so it gets only the names of the rest, until it wants them.
const DEFINITIONS_BYTES_MAX: usize = 64 << 10;

/// A server that is started for a search, or after its login, is waited for this long.
const START_TIME: Duration = Duration::from_secs(15);

/// More for one server would fill the screen. The next are shown once these are mended.
const NAME_WARNINGS_MAX: usize = 10;

pub(crate) async fn list(workspace: &Workspace, grant: &Arc<Grant>, query: &McpQuery, waiting: &Waiting) -> McpListing {
    let (start, patience, known) = match &query.scope {
        McpScope::All { patience } => (Start::IfNeeded, *patience, &[][..]),
        McpScope::Changed { known } => (Start::Never, Duration::ZERO, &known[..]),
    };
    let mut servers = Vec::new();
    for settings in &grant.loan.setup.servers {
        servers.push(workspace.server(&query.session, grant, settings, start).await);
    }
    servers.sort_by(|a, b| a.name.cmp(&b.name));
    // A wait for room is no fault of the server's, so it does not use up the patience.
    if !patience.is_zero() {
        for server in &servers {
            server.wait_for_slot(|state| matches!(state, State::Queued), waiting).await;
        }
    }
    let began = Instant::now();
    let mut listing = McpListing::default();
    let mut definitions_bytes = 0;
    for server in servers {
        let patience = if server.has_new_login { START_TIME } else { patience };
        let name = &server.name;
        match server.ready(patience.saturating_sub(began.elapsed())).await {
            State::Running(_, catalog) | State::Resting(catalog) => {
                let offer = offer(name, &catalog, grant, &query.wanted, &mut definitions_bytes);
                if !known.contains(&offer.revision) {
                    listing.servers.push(offer);
                }
                listing.problems.extend(catalog.gaps.iter().map(|gap| format!("The MCP server {name} {gap}.")));
                listing.problems.extend(warnings_of_names(&catalog, grant));
            }
            _ if start == Start::Never => {}
            State::Queued | State::Starting => listing
                .problems
                .push(format!("The MCP server {name} is still starting; its tools come with a later prompt.")),
            State::Ended(why) if server.needs_login() => listing.problems.push(format!("The MCP server {name} {why}.")),
            State::Ended(why) => listing
                .problems
                .push(format!("The MCP server {name} has no tools for now: it {why}. See `skein logs mcp:{name}`.")),
        }
    }
    listing.problems.sort();
    listing
}

fn warnings_of_names(catalog: &Catalog, grant: &Grant) -> impl Iterator<Item = String> {
    let warnings = catalog.tools.iter().filter_map(|tool| match renamed::withheld(grant, tool)? {
        Withheld::Missed(warning) => Some(warning),
        Withheld::AsWished => None,
    });
    warnings.take(NAME_WARNINGS_MAX)
}

/// `definitions_bytes` counts those of all the servers so far.
fn offer(server: &str, catalog: &Catalog, grant: &Grant, wanted: &[String], definitions_bytes: &mut usize) -> McpOffer {
    let mut offer =
        McpOffer { server: server.into(), instructions: catalog.instructions.clone(), ..McpOffer::default() };
    for tool in catalog.tools.iter().filter(|tool| renamed::withheld(grant, tool).is_none()) {
        // Tools that the agent may not use must not take the room of those that it may.
        let is_usable = grant.loan.may_use_served(&tool.name);
        if is_usable {
            *definitions_bytes += tool.definition.bytes();
        }
        let is_sent = is_usable && (*definitions_bytes <= DEFINITIONS_BYTES_MAX || wanted.contains(&tool.name));
        offer.tools.push(McpTool { name: tool.name.clone(), definition: is_sent.then(|| tool.definition.clone()) });
    }
    offer.prompts = catalog.prompts.iter().map(|prompt| prompt.listed(server)).collect();
    offer.revision = host::stable_hash(&postcard::to_extend(&offer, Vec::new()).unwrap_or_default());
    offer
}

/// What a server offers, unless it has failed or is slow to start.
pub(crate) async fn catalog_of(server: Server, waiting: &Waiting) -> Option<Arc<Catalog>> {
    server.wait_for_slot(|state| matches!(state, State::Queued), waiting).await;
    match server.ready(START_TIME).await {
        State::Running(_, catalog) | State::Resting(catalog) => Some(catalog),
        State::Queued | State::Starting | State::Ended(_) => None,
    }
}
