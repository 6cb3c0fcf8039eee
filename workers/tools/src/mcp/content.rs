//! What a server has answered, as the result of a call.

use crate::builtin::Context;
use crate::exec::Output;
use crate::files::image;
use domain::setup::Transport;
use domain::{Secret, ToolFailure};
use proto::Grant;
use proto::tools::ToolResult;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;
use std::sync::Arc;

/// A longer result is cut for the model in any case.
const COMPARED_BYTES_MAX: usize = 128 << 10;

pub(super) enum Piece {
    Text(String),
    /// It is in base64.
    Image(String),
}

impl Piece {
    pub(super) fn of(block: ContentBlock) -> Self {
        match block {
            ContentBlock::Text(text) => Self::Text(text.text),
            ContentBlock::Image(image) => Self::Image(image.data),
            ContentBlock::Audio(_) => Self::Text("[Audio, which cannot be shown.]".into()),
            ContentBlock::Resource(embedded) => Self::of_resource(embedded.resource),
            other => Self::Text(serde_json::to_string(&other).unwrap_or_default()),
        }
    }

    fn of_resource(contents: ResourceContents) -> Self {
        match contents {
            ResourceContents::TextResourceContents { uri, text, .. } => Self::Text(format!("[{uri}]\n{text}")),
            ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => match mime_type {
                Some(kind) if kind.starts_with("image/") => Self::Image(blob),
                Some(kind) => Self::Text(format!("[{uri} is {kind}, which cannot be shown.]")),
                None => Self::Text(format!("[{uri} is binary, and cannot be shown.]")),
            },
            other => Self::Text(serde_json::to_string(&other).unwrap_or_default()),
        }
    }
}

pub(super) async fn into_result(answer: CallToolResult, context: &Arc<Context>) -> ToolResult {
    let mut pieces: Vec<_> = answer.content.into_iter().map(Piece::of).collect();
    if let Some(json) = answer.structured_content.filter(|json| !pieces.iter().any(|piece| repeats(piece, json))) {
        pieces.push(Piece::Text(json.to_string()));
    }
    let failure = (answer.is_error == Some(true)).then_some(ToolFailure::Error);
    let tokens = login_tokens(context);
    let mut output = Output::new(context.captures());
    let mut image = None;
    for piece in pieces {
        let mut text = match piece {
            Piece::Text(text) => text,
            Piece::Image(_) if failure.is_some() => "[An image, which is left out of an error.]".into(),
            Piece::Image(_) if image.is_some() => "[Another image, which is left out: a result has only one.]".into(),
            Piece::Image(data) => {
                let fit = move |context: &Context| image::from_base64(&context.place(), data);
                match context.read_files(context.place().directory, fit).await {
                    Ok(fitted) => {
                        image = fitted.image;
                        fitted.output
                    }
                    Err(why) => format!("[{why}]"),
                }
            }
        };
        for Secret(token) in tokens.iter().filter(|Secret(token)| !token.is_empty()) {
            if text.contains(token) {
                text = text.replace(token, Grant::REDACTED);
            }
        }
        output.push(text.as_bytes());
        output.push(b"\n");
    }
    ToolResult { failure, image, ..ToolResult::success(output.finish()) }
}

/// A token that has been renewed since the grant was made is not among the grant's secrets.
fn login_tokens(context: &Context) -> Vec<Secret> {
    let mut tokens = Vec::new();
    for server in &context.grant.loan.setup.servers {
        if let Transport::Http { url, .. } = &server.transport {
            tokens.extend(credentials::mcp::secrets(&context.home, url));
        }
    }
    tokens
}

/// Most servers give their structured result as text too. Python's SDK wraps one that is no object in `result`.
fn repeats(piece: &Piece, json: &Value) -> bool {
    let Piece::Text(text) = piece else { return false };
    let is_wrapped = json.as_object().is_some_and(|fields| fields.len() == 1) && json["result"] == *text;
    // The meter has not counted the values within a text, so a long one is not parsed.
    is_wrapped
        || (text.len() <= COMPARED_BYTES_MAX && serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *json))
}
