//! Writing a request.

use crate::body::{List, Text};
use crate::request::{Declaration, Entry, Item, Request, calls, raw};
use domain::{Effort, Model, Seal};
use serde::Serialize;
use serde_json::value::RawValue;
use std::fs::File;
use std::io;

/// All that follows `messages`.
#[derive(Serialize)]
struct Settings<'a> {
    model: &'a str,
    stream: bool,
    /// By default Ollama drops what does not fit from the prompt, and says nothing.
    truncate: bool,
    /// By default it also drops the start of the context when a reply fills it.
    shift: bool,
    options: Options,
    #[serde(skip_serializing_if = "Option::is_none")]
    think: Option<Think>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
struct Options {
    num_ctx: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u64>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Think {
    Switch(bool),
    Level(Effort),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Declaration<'a>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a, 'text> {
    System {
        content: &'a str,
    },
    User {
        content: Text<'text>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        images: Vec<Text<'text>>,
    },
    Assistant {
        content: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        thinking: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        tool_name: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
struct ToolCall<'a> {
    id: &'a str,
    function: Invocation<'a>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a RawValue,
}

fn assistant(items: &[Item]) -> io::Result<Message<'_, 'static>> {
    let mut content = String::new();
    let mut thinking = None;
    let mut tool_calls = Vec::new();
    for item in items {
        match item {
            Item::Text { text, .. } => content.push_str(text),
            Item::Reasoning { text, seal: Seal::Echo | Seal::EchoAsReasoning } => thinking = Some(text.as_str()),
            Item::Reasoning { .. } => {}
            Item::Call(call) => {
                let function = Invocation { name: &call.name, arguments: raw(&call.arguments)? };
                tool_calls.push(ToolCall { id: &call.id, function });
            }
        }
    }
    Ok(Message::Assistant { content, thinking, tool_calls })
}

pub(crate) fn begin(file: File, request: Request<'_>) -> io::Result<List> {
    let mut list = List::begin(file, "messages")?;
    list.push(&Message::System { content: &request.preamble.system })?;
    Ok(list)
}

pub(crate) fn push(list: &mut List, entry: Entry<'_>) -> io::Result<()> {
    match entry {
        Entry::User { text, images } => {
            let images = images.into_iter().map(|image| image.base64).collect();
            list.push(&Message::User { content: text, images })
        }
        Entry::Assistant(items) => {
            list.push(&assistant(&items)?)?;
            for call in calls(&items) {
                list.push(&Message::Tool { tool_call_id: &call.id, tool_name: &call.name, content: &call.result })?;
            }
            Ok(())
        }
    }
}

pub(crate) fn end(list: List, model: &Model, request: Request<'_>) -> io::Result<File> {
    let mut tools = Vec::new();
    for tool in &request.preamble.tools {
        tools.push(Tool { function: Declaration::of(tool)? });
    }
    let think = model.effort.map(|effort| match effort {
        Effort::None => Think::Switch(false),
        level => Think::Level(level),
    });
    list.end(&Settings {
        model: &model.id,
        stream: true,
        truncate: false,
        shift: false,
        options: Options { num_ctx: request.context_tokens, num_predict: request.output_limit(model) },
        think,
        tools,
    })
}
