//! What an editor sends, and what each thing means to skein.

use crate::rpc;
use crate::schema::{self, ContentBlock, EmbeddedResourceResource};
use anyhow::{Result, bail};
use domain::Secret;
use domain::setup::{McpServer, Transport};
use host::Home;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// A server's name begins the names of its tools, which providers keep short.
const SERVER_NAME_BYTES_MAX: usize = 40;

pub(crate) fn parse<T: DeserializeOwned>(mut parameters: Value) -> Result<T, rpc::Error> {
    if parameters.is_null() {
        parameters = json!({});
    }
    fill_in(&mut parameters);
    serde_json::from_value(parameters).map_err(|error| rpc::Error::bad_parameters(error.to_string()))
}

/// Adds the fields that the protocol requires and skein can do without, since release 0.1.0 let editors leave them out.
fn fill_in(parameters: &mut Value) {
    add_missing(parameters, json!({ "mcpServers": [] }));
    for server in items(parameters, "mcpServers") {
        let is_remote = server["url"].is_string();
        let rest = if is_remote { json!({ "type": "http", "headers": [] }) } else { json!({ "args": [], "env": [] }) };
        add_missing(server, rest);
    }
    for block in items(parameters, "prompt") {
        add_missing(block, json!({ "name": "", "mimeType": "" }));
    }
}

fn add_missing(json: &mut Value, defaults: Value) {
    if let (Value::Object(fields), Value::Object(defaults)) = (json, defaults) {
        for (key, value) in defaults {
            fields.entry(key).or_insert(value);
        }
    }
}

fn items<'a>(json: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    json.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// One of the editor's own MCP servers.
pub(crate) fn server(theirs: schema::McpServer) -> Result<McpServer> {
    let remote = |url, headers: Vec<schema::HttpHeader>| {
        let headers = headers.into_iter().map(|header| (header.name, Secret(header.value))).collect();
        Transport::Http { url, token: None, headers }
    };
    let (name, transport) = match theirs {
        schema::McpServer::Http(server) => (server.name, remote(server.url, server.headers)),
        // Many servers that are listed under the older transport speak the newer one too.
        schema::McpServer::Sse(server) => (server.name, remote(server.url, server.headers)),
        schema::McpServer::Stdio(server) => {
            let command = [vec![server.command.display().to_string()], server.args].concat();
            let env = server.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            (server.name, Transport::Stdio { command, env })
        }
        _ => bail!("an MCP server must be reached over stdio or HTTP"),
    };
    Ok(McpServer {
        name: domain::text::head(&name, SERVER_NAME_BYTES_MAX).replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
        transport,
        memory_bytes: config::SERVER_BYTES,
        timeout: config::SERVER_TIMEOUT,
        is_sandboxed: false,
    })
}

#[derive(Default)]
pub(crate) struct PromptText {
    /// The prompt as a user would have typed it.
    pub(crate) whole: String,
    /// The files whose text is embedded in that, once more by themselves.
    pub(crate) files: String,
}

/// Binary data is saved to a file, which the text names.
pub(crate) fn prompt_text(blocks: Vec<ContentBlock>, home: &Home) -> Result<PromptText> {
    let mut prompt = PromptText::default();
    for block in blocks {
        let is_embedded = matches!(&block, ContentBlock::Resource(embedded)
            if matches!(embedded.resource, EmbeddedResourceResource::TextResourceContents(_)));
        let text = text_of(block, home)?;
        prompt.whole += &text;
        // Only a command needs them apart.
        if is_embedded && prompt.whole.starts_with('/') {
            prompt.files += &text;
        }
    }
    Ok(prompt)
}

fn text_of(block: ContentBlock, home: &Home) -> Result<String> {
    match block {
        ContentBlock::Text(block) => Ok(block.text),
        ContentBlock::Image(image) => attachment(home, &image.data),
        ContentBlock::ResourceLink(link) => Ok(mention(&link.uri)),
        ContentBlock::Resource(embedded) => match embedded.resource {
            EmbeddedResourceResource::TextResourceContents(file) => Ok(domain::embedded::embed(&file.uri, &file.text)),
            EmbeddedResourceResource::BlobResourceContents(file) => attachment(home, &file.blob),
            _ => bail!("a resource must have `text` or `blob`"),
        },
        _ => bail!("a prompt can have text, images and files, but no audio"),
    }
}

fn attachment(home: &Home, base64: &str) -> Result<String> {
    Ok(format!(" {} ", host::files::attach(home, base64)?))
}

fn mention(uri: &str) -> String {
    let Some(location) = uri.strip_prefix("file://") else { return format!(" {uri} ") };
    let (path, fragment) = location.split_once('#').unwrap_or((location, ""));
    // Zed writes a selection as `#L10:20`.
    let lines = fragment.replace(':', "-");
    let lines = if domain::mention::LineRange::read(&lines).is_some() { format!("#{lines}") } else { String::new() };
    format!(" @\"{}\"{lines} ", percent_encoding::percent_decode_str(path).decode_utf8_lossy())
}
