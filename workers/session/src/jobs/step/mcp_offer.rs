//! What a session's MCP servers offered when they were last asked, and which of their tools the model has looked up.

use crate::input::Report;
use crate::jobs::launcher::Launcher;
use crate::jobs::tools_link;
use crate::request::mcp::Served;
use crate::store::ledger::Ledger;
use domain::setup::McpServer;
use mailbox::Task;
use proto::Grant;
use proto::mcp::{McpListing, McpQuery, McpScope};
use proto::tools::{FromTools, WorkspaceRequest};
use std::sync::Arc;
use std::time::Duration;
use toolspec::Tool;
use toolspec::tools::ToolSearch;

/// A slow MCP server holds up only a session's first turn, and only for this long.
const FIRST_LISTING_TIME: Duration = Duration::from_secs(15);

/// A tool that was looked up before this many others, or this many messages before a restart, is looked up again.
const LOOKED_UP_MAX: usize = 40;
const RECALLED_MESSAGES_MAX: u32 = 64;

#[derive(Default)]
pub(crate) struct McpOffer {
    servers: Vec<McpServer>,
    listing: McpListing,
    /// The first message of the turn in which they were asked.
    turn: Option<u32>,
    /// How many messages the session had when they were asked.
    messages: u32,
    /// The latest is last.
    looked_up: Vec<String>,
    /// Its problems are yet to be shown.
    is_news: bool,
}

fn turn_of(ledger: &Ledger) -> Option<u32> {
    ledger.info().turn.as_ref().map(|turn| turn.first_message)
}

impl McpOffer {
    pub(crate) fn served(&self) -> Served<'_> {
        Served { offers: &self.listing.servers, looked_up: &self.looked_up }
    }

    /// A server may change its tools at any time, and most do so in a call. So they are asked in each turn, and after
    /// each step that has used one. A `/compact` that has no turn yet needs no tools.
    pub(crate) fn is_stale(&self, ledger: &Ledger, grant: &Grant) -> bool {
        let may_have_changed = self.turn != turn_of(ledger) || self.has_been_used(ledger, grant);
        turn_of(ledger).is_some() && (self.must_start(ledger, grant) || (!self.servers.is_empty() && may_have_changed))
    }

    /// Servers that had a problem are started again once in each turn.
    fn must_start(&self, ledger: &Ledger, grant: &Grant) -> bool {
        self.servers != grant.loan.setup.servers || (!self.listing.problems.is_empty() && self.turn != turn_of(ledger))
    }

    fn has_been_used(&self, ledger: &Ledger, grant: &Grant) -> bool {
        let Some(latest) = ledger.latest().filter(|latest| latest.no >= self.messages) else { return false };
        let is_served = |name: &str| name == ToolSearch::NAME || grant.server_of(name).is_some();
        latest.tools().all(|(_, tool)| tool.state.is_finished())
            && latest.tools().any(|(_, tool)| is_served(&tool.name))
    }

    pub(crate) fn refresh(&mut self, ledger: &Ledger, grant: Arc<Grant>, launcher: Launcher<'_>) -> Task {
        self.note_lookups(ledger);
        let scope = if self.must_start(ledger, &grant) {
            McpScope::All { patience: if self.turn.is_none() { FIRST_LISTING_TIME } else { Duration::ZERO } }
        } else {
            McpScope::Changed { known: self.listing.servers.iter().map(|offer| offer.revision).collect() }
        };
        let shared = ledger.shared.clone();
        let session = tools_link::owning_turn(ledger.info(), &grant).session;
        let request = WorkspaceRequest::ListTools(McpQuery { session, scope, wanted: self.looked_up.clone() });
        launcher.spawn(|line| async move {
            let listing = match tools_link::ask_for(Some(&line), &shared, grant, request).await {
                Ok(FromTools::Listed(listing)) => listing,
                _ => {
                    let problem = "The MCP servers could not be asked: `skein logs tools` may say why.".into();
                    McpListing { servers: Vec::new(), problems: vec![problem] }
                }
            };
            line.report(Report::Tools(listing)).await;
        })
    }

    /// What the next request would be made with.
    pub(crate) fn looked_up(&mut self, ledger: &Ledger) -> Vec<String> {
        self.note_lookups(ledger);
        self.looked_up.clone()
    }

    /// The journal has what was looked up, so the same tools are offered after a restart.
    fn note_lookups(&mut self, ledger: &Ledger) {
        let info = ledger.info();
        let first = self.messages.max(info.messages.saturating_sub(RECALLED_MESSAGES_MAX)).min(info.messages);
        let journal = ledger.shared.journal();
        // A result that cannot be read only means that the model looks its tools up again.
        for message in journal.messages(&info.id, first..info.messages).unwrap_or_default() {
            let searches = message.tools().filter(|(_, tool)| tool.name == ToolSearch::NAME);
            for result in searches.filter_map(|(_, tool)| journal.text(tool.output?).ok()) {
                for name in ToolSearch::found_in(&result).rev() {
                    self.looked_up.retain(|other| other != name);
                    self.looked_up.push(name.into());
                }
            }
        }
        self.looked_up.drain(..self.looked_up.len().saturating_sub(LOOKED_UP_MAX));
    }

    pub(crate) fn take(&mut self, mut listing: McpListing, ledger: &Ledger, grant: &Grant) {
        if !self.must_start(ledger, grant) {
            // Only what has changed has come.
            let mut unchanged = std::mem::take(&mut self.listing.servers);
            unchanged.retain(|old| listing.servers.iter().all(|new| new.server != old.server));
            listing.servers.extend(unchanged);
            listing.servers.sort_by(|a, b| a.server.cmp(&b.server));
            listing.problems.extend(self.listing.problems.iter().cloned());
            listing.problems.sort();
            listing.problems.dedup();
        }
        self.is_news |= listing.problems != self.listing.problems;
        self.listing = listing;
        self.servers.clone_from(&grant.loan.setup.servers);
        self.turn = turn_of(ledger);
        self.messages = ledger.info().messages;
    }

    /// What the user has not yet been told about the offer.
    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        if std::mem::take(&mut self.is_news) { self.listing.problems.clone() } else { Vec::new() }
    }
}
