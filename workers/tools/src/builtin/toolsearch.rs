//! The `toolsearch` tool.

use super::{Builtin, Context};
use crate::error::{Result, ToolError};
use crate::mcp::{self, Start};
use domain::text::one_line;
use proto::tools::ToolResult;
use std::cmp::Reverse;
use std::sync::Arc;
use toolspec::tools::ToolSearch;

/// Each tool that is found is in every later request. One that is asked for by name is sure to be needed.
const FOUND_MAX: usize = 5;
const NAMED_MAX: usize = 20;

/// The whole description comes with the tool itself.
const SUMMARY_BYTES_MAX: usize = 150;

/// Each word is looked for in every description.
const WORDS_MAX: usize = 32;

impl Builtin for ToolSearch {
    async fn run(self, context: &Arc<Context>) -> Result<ToolResult> {
        let loan = &context.grant.loan;
        let gathering = async {
            let mut catalogs = Vec::new();
            for settings in &loan.setup.servers {
                let server =
                    context.workspace.server(&context.turn.session, &context.grant, settings, Start::IfNeeded).await;
                catalogs.extend(mcp::catalog_of(server, &context.requester.waiting).await);
            }
            catalogs
        };
        let catalogs = context.halt.unless_raised(gathering).await.ok_or(ToolError::Interrupted)?;
        let tools: Vec<_> = catalogs.iter().flat_map(|catalog| catalog.descriptions(&context.grant)).collect();
        let found = search(&self.query, &tools);
        if found.is_empty() {
            return Err(ToolError::new(format!("None of the {} tools matches. Try other words.", tools.len())));
        }
        let mut output = String::from("You can now call these:\n");
        for (name, description) in found {
            output += &ToolSearch::line(name, &one_line(description, SUMMARY_BYTES_MAX));
        }
        Ok(ToolResult::success(output))
    }
}

/// A tool's name and its description.
type Described<'a> = (&'a str, &'a str);

/// The tools that the query names, or else those that have most of its words.
fn search<'a>(query: &str, tools: &[Described<'a>]) -> Vec<Described<'a>> {
    let names: Vec<_> = query.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).collect();
    let named: Vec<_> = tools.iter().filter(|(name, _)| names.contains(name)).take(NAMED_MAX).copied().collect();
    if !named.is_empty() {
        return named;
    }
    let query = query.to_lowercase();
    let words: Vec<_> =
        query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(WORDS_MAX).collect();
    let mut scored = Vec::new();
    for tool in tools {
        let name = tool.0.to_lowercase();
        let description = tool.1.to_lowercase();
        let in_name = words.iter().filter(|word| name.contains(**word)).count();
        let in_description = words.iter().filter(|word| description.contains(**word)).count();
        if in_name + in_description > 0 {
            scored.push((2 * in_name + in_description, *tool));
        }
    }
    scored.sort_by_key(|(score, _)| Reverse(*score));
    scored.into_iter().take(FOUND_MAX).map(|(_, tool)| tool).collect()
}
