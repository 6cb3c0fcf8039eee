//! Writing a request.

use crate::api::messages::Ephemeral;
use crate::body::{List, Text};
use crate::request::{Call, Declaration, Entry, Item, Request, calls, raw};
use domain::{Effort, EffortField, Feature, Model, Seal};
use serde::Serialize;
use serde_json::value::RawValue;
use std::fs::File;
use std::io;

/// What Gemini takes in place of a signature, for a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// All that follows `messages`.
#[derive(Serialize)]
struct Settings<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Reasoning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Disabled>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<'a, Declaration<'a>>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "disabled")]
struct Disabled {}

#[derive(Serialize)]
struct Reasoning {
    effort: Effort,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Message<'a, 'text> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'text>,
    },
    Assistant {
        content: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_details: Option<&'a RawValue>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Function<'a, Invocation<'a>>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

/// Many templates take only a string, so a list is used only where there is an image.
#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Text<'a>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: Text<'a> },
    ImageUrl { image_url: Url<'a> },
}

#[derive(Serialize)]
struct Url<'a> {
    url: Text<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
    function: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Extra<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Extra<'a> {
    Google { thought_signature: &'a str },
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

fn assistant<'a>(model: &Model, items: &'a [Item]) -> Message<'a, 'static> {
    let quirks = model.dialect.quirks();
    let echoes = model.uses(Feature::ReasoningEcho);
    let mut content = quirks.refuses_null_content.then(String::new);
    let mut reasoning_content = (echoes && quirks.needs_all_reasoning).then_some("");
    let mut reasoning = None;
    let mut reasoning_details = None;
    for item in items {
        match item {
            Item::Text { text, .. } => content.get_or_insert_with(String::new).push_str(text),
            Item::Reasoning { text, seal: Seal::Echo } if echoes => reasoning_content = Some(text),
            Item::Reasoning { text, seal: Seal::EchoAsReasoning } if echoes => reasoning = Some(text.as_str()),
            Item::Reasoning { seal: Seal::Details(json), .. } => reasoning_details = raw(json).ok(),
            Item::Reasoning { .. } | Item::Call(_) => {}
        }
    }
    let tool_calls = calls(items).enumerate().map(|(index, Call { id, name, arguments, seal, .. })| {
        let signature = match seal {
            Some(Seal::Signature(signature)) => Some(signature.as_str()),
            _ => (quirks.needs_signed_calls && index == 0).then_some(NO_SIGNATURE),
        };
        let extra_content = signature.map(|thought_signature| Extra::Google { thought_signature });
        let index = quirks.needs_numbered_calls.then_some(index);
        Function { id: Some(id), index, function: Invocation { name, arguments }, extra_content }
    });
    Message::Assistant { content, reasoning_content, reasoning, reasoning_details, tool_calls: tool_calls.collect() }
}

pub(crate) fn begin(file: File, request: Request<'_>) -> io::Result<List> {
    let mut list = List::begin(file, "messages")?;
    list.push(&Message::System { content: &request.preamble.system })?;
    Ok(list)
}

pub(crate) fn push(list: &mut List, model: &Model, entry: Entry<'_>) -> io::Result<()> {
    match entry {
        Entry::User { text, images } if images.is_empty() => list.push(&Message::User { content: Content::Text(text) }),
        Entry::User { text, images } => {
            let mut parts = vec![Part::Text { text }];
            for image in images {
                parts.push(Part::ImageUrl { image_url: Url { url: image.into_url() } });
            }
            list.push(&Message::User { content: Content::Parts(parts) })
        }
        Entry::Assistant(items) => {
            list.push(&assistant(model, &items))?;
            for call in calls(&items) {
                list.push(&Message::Tool { tool_call_id: &call.id, content: &call.result })?;
            }
            Ok(())
        }
    }
}

pub(crate) fn end(list: List, model: &Model, request: Request<'_>) -> io::Result<File> {
    let tools = request.preamble.tools.iter().map(|tool| {
        let function = Declaration::of(tool)?;
        Ok(Function { id: None, index: None, function, extra_content: None })
    });
    let quirks = model.dialect.quirks();
    let is_switched_off = quirks.effort_field == EffortField::FlatOrSwitch && model.effort == Some(Effort::None);
    let is_nested = quirks.effort_field == EffortField::Nested;
    let must_ask_to_cache = quirks.cached_on_request.iter().any(|start| model.id.starts_with(start));
    let output_limit = request.output_limit(model);
    list.end(&Settings {
        model: &model.id,
        stream: true,
        stream_options: model.uses(Feature::StreamOptions).then_some(StreamOptions { include_usage: true }),
        max_tokens: output_limit.filter(|_| model.uses(Feature::MaxTokens)),
        max_completion_tokens: output_limit.filter(|_| !model.uses(Feature::MaxTokens)),
        reasoning_effort: model.effort.filter(|_| !is_nested && !is_switched_off),
        thinking: is_switched_off.then_some(Disabled {}),
        reasoning: model.effort.filter(|_| is_nested).map(|effort| Reasoning { effort }),
        prompt_cache_key: request.cache_key_if(model.uses(Feature::CacheKey)),
        session_id: request.cache_key_if(quirks.has_session_id),
        cache_control: must_ask_to_cache.then_some(Ephemeral {}),
        tools: tools.collect::<serde_json::Result<_>>()?,
    })
}
