//! What a request has of the MCP servers' offers: their instructions, and their tools.
//!
//! Invariant: every tool that the agent may use is either offered or can be looked up.

use domain::ToolSpec;
use domain::text::head;
use proto::Loan;
use proto::mcp::{McpOffer, McpTool};

/// OpenAI takes no more tools than 128 in one request.
const TOOLS_MAX: usize = 128 - toolspec::BUILT_IN_COUNT;

/// Some 12,000 tokens. Past this, the tools cost each request more than a step for looking one up would.
const ALL_AT_ONCE_BYTES_MAX: usize = 48 << 10;

/// This holds the names of some 300 tools.
const NAMES_BYTES_MAX: usize = 8 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Served<'a> {
    pub(crate) offers: &'a [McpOffer],
    /// The tools that the model has looked up, the latest last.
    pub(crate) looked_up: &'a [String],
}

pub(super) struct Choice {
    pub(super) tools: Vec<ToolSpec>,
    /// What there is to look up, unless every tool is offered.
    pub(super) index: Option<String>,
}

fn usable<'a>(offer: &'a McpOffer, loan: &'a Loan) -> impl Iterator<Item = &'a McpTool> {
    offer.tools.iter().filter(|tool| loan.may_use_served(&tool.name))
}

fn spec(tool: &McpTool) -> Option<ToolSpec> {
    let definition = tool.definition.clone()?;
    Some(ToolSpec {
        name: tool.name.clone().into(),
        description: definition.description.into(),
        parameters: definition.parameters.into(),
    })
}

impl Served<'_> {
    /// The tools may take a third of `budget`.
    pub(super) fn choose(self, loan: &Loan, budget: usize) -> Choice {
        let all: Vec<_> = self.offers.iter().flat_map(|offer| usable(offer, loan)).collect();
        let all_bytes: Option<usize> = all.iter().map(|tool| Some(tool.definition.as_ref()?.bytes())).sum();
        if all.len() <= TOOLS_MAX && all_bytes.is_some_and(|bytes| bytes <= ALL_AT_ONCE_BYTES_MAX.min(budget / 3)) {
            return Choice { tools: all.into_iter().filter_map(spec).collect(), index: None };
        }
        let mut tools = Vec::new();
        let mut bytes = 0;
        for name in self.looked_up.iter().rev().take(TOOLS_MAX) {
            let Some(tool) = all.iter().find(|tool| tool.name == *name).and_then(|tool| spec(tool)) else { continue };
            bytes += tool.description.len() + tool.parameters.len();
            // The latest is offered whatever its size, or else it could never be called.
            if bytes > budget / 3 && !tools.is_empty() {
                break;
            }
            tools.push(tool);
        }
        tools.reverse();
        Choice { tools, index: Some(self.index(loan, NAMES_BYTES_MAX.min(budget / 10))) }
    }

    /// A line for each server, with as many of its tools' names as its share of `bytes_max` holds.
    fn index(self, loan: &Loan, bytes_max: usize) -> String {
        let mut index = String::new();
        for offer in self.offers {
            let mut line = String::new();
            let mut unnamed = 0;
            for tool in usable(offer, loan) {
                if line.len() + tool.name.len() < bytes_max / self.offers.len() {
                    line += &format!(" {}", tool.name);
                } else {
                    unnamed += 1;
                }
            }
            if unnamed > 0 {
                line += &format!(" ({unnamed} more)");
            }
            if !line.is_empty() {
                index += &format!("\n{}:{line}", offer.server);
            }
        }
        index
    }

    /// What the servers that the agent may use want it to know. Together they may take a tenth of `budget`.
    pub(super) fn instructions(self, loan: &Loan, budget: usize) -> String {
        let is_told = |offer: &&McpOffer| !offer.instructions.is_empty() && usable(offer, loan).next().is_some();
        let told: Vec<_> = self.offers.iter().filter(is_told).collect();
        let mut text = String::new();
        for offer in &told {
            let kept = head(&offer.instructions, budget / 10 / told.len());
            text += &format!("\n\nThe MCP server {} says of its tools:\n{kept}", offer.server);
            if kept.len() < offer.instructions.len() {
                text += "\n[The rest is left out for room.]";
            }
        }
        text
    }
}
