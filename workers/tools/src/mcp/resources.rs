//! The two tools through which a model lists and reads a server's resources.

use super::catalog::{Action, ServedTool, page_at};
use super::connection::Connection;
use domain::text::one_line;
use proto::mcp::McpDefinition;
use rmcp::model::{CallToolResult, ContentBlock, ReadResourceRequestParams};
use rmcp::service::ServiceError;
use serde::Deserialize;

const LIST_SCHEMA: &str = r#"{"type":"object","properties":{"cursor":{"type":"string"}}}"#;
const READ_SCHEMA: &str = r#"{"type":"object","properties":{"uri":{"type":"string"}},"required":["uri"]}"#;

/// A resource has one line in a list.
const ABOUT_BYTES_MAX: usize = 300;

#[derive(Deserialize)]
struct ListArguments {
    cursor: Option<String>,
}

#[derive(Deserialize)]
struct ReadArguments {
    uri: String,
}

pub(super) fn tools(server: &str) -> [ServedTool; 2] {
    let tool = |name: &str, description, schema: &str, action| ServedTool {
        name: name.into(),
        renamed_from: None,
        definition: McpDefinition { description, parameters: schema.into() },
        action,
    };
    [
        tool("list_resources", format!("List the resources of {server}."), LIST_SCHEMA, Action::ListResources),
        tool("read_resource", format!("Read a resource of {server}."), READ_SCHEMA, Action::ReadResource),
    ]
}

fn wrong_arguments(error: &serde_json::Error) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(format!("Nothing was run: {error}."))])
}

fn line(uri: &str, name: &str, description: Option<&str>) -> String {
    let about = description.map_or_else(|| name.to_owned(), |description| format!("{name}: {description}"));
    format!("{uri}  {}\n", one_line(&about, ABOUT_BYTES_MAX))
}

/// Gives one page. The first also has the templates of addresses.
pub(super) async fn list(connection: &Connection, arguments: &str) -> Result<CallToolResult, ServiceError> {
    let cursor = match serde_json::from_str::<ListArguments>(arguments) {
        Ok(arguments) => arguments.cursor.filter(|cursor| !cursor.is_empty()),
        Err(error) => return Ok(wrong_arguments(&error)),
    };
    let peer = connection.service.peer();
    let is_first = cursor.is_none();
    let page = peer.list_resources(page_at(cursor)).await?;
    let mut text = String::new();
    for resource in &page.resources {
        text += &line(&resource.uri, &resource.name, resource.description.as_deref());
    }
    if let Some(cursor) = page.next_cursor {
        text += &format!("[There are more. Call this again with the cursor {cursor:?}.]\n");
    }
    // A server that has no templates may not know the request.
    if is_first && let Ok(page) = peer.list_resource_templates(page_at(None)).await {
        for template in &page.resource_templates {
            text += &line(&template.uri_template, &template.name, template.description.as_deref());
        }
        if page.next_cursor.is_some() {
            text += "[There are more templates, which are not listed.]\n";
        }
    }
    let text = if text.is_empty() { "There are no resources." } else { text.trim_end() };
    Ok(CallToolResult::success(vec![ContentBlock::text(text)]))
}

pub(super) async fn read(connection: &Connection, arguments: &str) -> Result<CallToolResult, ServiceError> {
    let uri = match serde_json::from_str::<ReadArguments>(arguments) {
        Ok(arguments) => arguments.uri,
        Err(error) => return Ok(wrong_arguments(&error)),
    };
    let answer = connection.service.read_resource(ReadResourceRequestParams::new(uri)).await?;
    Ok(CallToolResult::success(answer.contents.into_iter().map(ContentBlock::resource).collect()))
}
