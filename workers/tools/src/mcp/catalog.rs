//! Asking an MCP server what it offers.

use super::connection::Connection;
use super::prompts::ServedPrompt;
use super::state::briefly;
use super::{names, renamed, resources};
use domain::text::{head, size};
use proto::Grant;
use proto::mcp::McpDefinition;
use rmcp::model::PaginatedRequestParams;
use rmcp::service::ServiceError;
use serde_json::Value;
use std::fmt::Display;

/// A server that lists more than this is broken, and is ended.
const LISTED_BYTES_MAX: usize = 1 << 20;
const PAGES_MAX: usize = 20;
const TOOLS_MAX: usize = 1000;

/// The prompts of all servers go to the interface in one frame.
const PROMPTS_MAX: usize = 200;

const DESCRIPTION_BYTES_MAX: usize = 2000;

/// These are in every request, and this is some 2,000 tokens.
const INSTRUCTIONS_BYTES_MAX: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Catalog {
    pub(super) instructions: String,
    /// They are in order of name.
    pub(super) tools: Vec<ServedTool>,
    pub(super) prompts: Vec<ServedPrompt>,
    /// What is missing from it, in words that follow the server's name.
    pub(super) gaps: Vec<String>,
}

pub(super) struct ServedTool {
    /// The name under which it is offered.
    pub(super) name: String,
    /// Its own name, cleaned, if `name` is not just that behind the server's.
    pub(super) renamed_from: Option<String>,
    pub(super) definition: McpDefinition,
    pub(super) action: Action,
}

/// A server's resources are offered as two more tools of its own, so that rules and agents' lists cover them too.
pub(super) enum Action {
    /// The server knows the tool by this name.
    Call(String),
    ListResources,
    ReadResource,
}

pub(super) enum NotListed {
    Failed(String),
    /// These words follow "it lists".
    TooMuch(String),
}

impl NotListed {
    pub(super) fn failed(error: impl Display) -> Self {
        Self::Failed(briefly(error))
    }
}

impl Catalog {
    /// The name and description of each tool that the grant's agent may use.
    pub(crate) fn descriptions(&self, grant: &Grant) -> impl Iterator<Item = (&str, &str)> {
        let usable = self.tools.iter().filter(|tool| grant.loan.may_use_served(&tool.name));
        usable
            .filter(|tool| renamed::withheld(grant, tool).is_none())
            .map(|tool| (tool.name.as_str(), tool.definition.description.as_str()))
    }

    pub(super) async fn ask(connection: &Connection) -> Result<Self, NotListed> {
        let info =
            connection.service.peer().peer_info().ok_or_else(|| NotListed::failed("it has not said what it is"))?;
        let has_prompts = info.capabilities.prompts.is_some();
        let has_resources = info.capabilities.resources.is_some();
        let has_tools = info.capabilities.tools.is_some();
        let mut catalog = Self::default();
        // A server that declares nothing at all may still have tools.
        if has_tools || !(has_prompts || has_resources) {
            catalog.add_tools(connection, has_tools).await?;
        }
        if has_resources {
            catalog.tools.extend(resources::tools(&connection.name));
        }
        catalog.name_tools(connection);
        if has_prompts && let Err(error) = catalog.add_prompts(connection).await {
            catalog.gaps.push(format!("did not list its prompts ({})", briefly(error)));
        }
        let instructions = info.instructions.as_deref().unwrap_or_default().trim();
        catalog.instructions = head(instructions, INSTRUCTIONS_BYTES_MAX).into();
        if catalog.instructions.len() < instructions.len() {
            catalog.instructions += "\n[The rest is left out for room.]";
        }
        Ok(catalog)
    }

    /// Only one page is held at a time.
    async fn add_tools(&mut self, connection: &Connection, are_declared: bool) -> Result<(), NotListed> {
        let mut listed_bytes = 0;
        let mut cursor = None;
        for _ in 0..PAGES_MAX {
            let page = match connection.service.peer().list_tools(page_at(cursor)).await {
                Ok(page) => page,
                Err(ServiceError::McpError(_)) if !are_declared => return Ok(()),
                Err(error) => return Err(NotListed::failed(error)),
            };
            for tool in page.tools {
                let description = tool.description.as_deref().unwrap_or_default();
                let parameters = Value::from(models::fit_schema(&tool.input_schema)).to_string();
                listed_bytes += tool.name.len() + description.len() + parameters.len();
                if listed_bytes > LISTED_BYTES_MAX {
                    return Err(NotListed::TooMuch(format!("over {} of tools", size(LISTED_BYTES_MAX as u64))));
                }
                if self.tools.len() == TOOLS_MAX {
                    return Err(NotListed::TooMuch(format!("over {TOOLS_MAX} tools")));
                }
                let definition =
                    McpDefinition { description: head(description, DESCRIPTION_BYTES_MAX).into(), parameters };
                let name = tool.name.into_owned();
                self.tools.push(ServedTool {
                    action: Action::Call(name.clone()),
                    name,
                    renamed_from: None,
                    definition,
                });
            }
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(());
            }
        }
        Err(NotListed::TooMuch(format!("over {PAGES_MAX} pages of tools")))
    }

    /// Until now, each tool has had its own name.
    fn name_tools(&mut self, connection: &Connection) {
        let own_names: Vec<_> = self.tools.iter().map(|tool| tool.name.as_str()).collect();
        let offered = names::offered(&connection.name, &own_names, &|name| connection.owns(name));
        for (tool, name) in self.tools.iter_mut().zip(offered) {
            let cleaned = names::cleaned(&tool.name);
            if name != format!("{}_{cleaned}", connection.name) {
                tool.renamed_from = Some(cleaned);
            }
            tool.name = name;
        }
        self.tools.sort_by(|a, b| a.name.cmp(&b.name));
    }

    async fn add_prompts(&mut self, connection: &Connection) -> Result<(), ServiceError> {
        let mut cursor = None;
        for _ in 0..PAGES_MAX {
            let page = connection.service.peer().list_prompts(page_at(cursor)).await?;
            let room = PROMPTS_MAX - self.prompts.len();
            let is_over = page.prompts.len() > room;
            self.prompts.extend(page.prompts.into_iter().take(room).map(ServedPrompt::of));
            cursor = page.next_cursor;
            if is_over {
                break;
            } else if cursor.is_none() {
                return Ok(());
            }
        }
        self.gaps.push(format!("has too many prompts, so only the first {} are commands", self.prompts.len()));
        Ok(())
    }
}

pub(super) fn page_at(cursor: Option<String>) -> Option<PaginatedRequestParams> {
    Some(PaginatedRequestParams::default().with_cursor(cursor))
}
