//! The `toolsearch` tool, which finds the tools of MCP servers when there are too many to offer at once.
//!
//! Its result names what it has found, and the session offers those tools from the next request on.

use crate::{Access, Audience, Kind, Need, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct ToolSearch {
    /// Names of tools, or words for what the tool should do
    pub query: String,
}

impl ToolSearch {
    /// The line of a result for a tool that was found.
    pub fn line(name: &str, summary: &str) -> String {
        format!("- {name}: {summary}\n")
    }

    /// The tools that a result names, the best first.
    pub fn found_in(result: &str) -> impl DoubleEndedIterator<Item = &str> {
        result.lines().filter_map(|line| Some(line.strip_prefix("- ")?.split_once(':')?.0))
    }
}

impl Tool for ToolSearch {
    const NAME: &str = "toolsearch";
    const DESCRIPTION: &str = "Load more tools. Look one up here first, and then call it by its own name.";
    const ACCESS: Access = Access::ChangesNothing;
    const KIND: Kind = Kind::Other;
    const IS_ESSENTIAL: bool = true;

    fn subject(&self) -> String {
        self.query.clone()
    }

    /// It finds only tools that the agent may use, and the rules decide about their calls.
    fn needs(&self) -> Vec<Need<'_>> {
        Vec::new()
    }

    fn describe(audience: &Audience<'_>) -> Option<String> {
        audience.has_tools_to_look_up.then(|| Self::DESCRIPTION.into())
    }
}
