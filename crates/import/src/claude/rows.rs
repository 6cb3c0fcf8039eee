//! As much of Claude Code's rows as an import needs.

use crate::logs::{or_default, read_as};
use domain::Usage;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::fmt::Write;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Row<'a> {
    #[serde(rename = "type")]
    pub(super) kind: String,
    #[serde(deserialize_with = "or_default")]
    pub(super) subtype: String,
    pub(super) uuid: Option<String>,
    #[serde(rename = "parentUuid")]
    pub(super) parent: Option<String>,
    #[serde(rename = "logicalParentUuid")]
    pub(super) logical_parent: Option<String>,
    #[serde(rename = "sessionId")]
    pub(super) session: Option<String>,
    pub(super) cwd: Option<String>,
    #[serde(deserialize_with = "or_default")]
    timestamp: String,
    #[serde(deserialize_with = "or_default")]
    pub(super) is_sidechain: bool,
    /// The row is Claude Code's own words to the model.
    #[serde(deserialize_with = "or_default")]
    pub(super) is_meta: bool,
    #[serde(deserialize_with = "or_default")]
    pub(super) is_compact_summary: bool,
    #[serde(deserialize_with = "or_default")]
    pub(super) is_api_error_message: bool,
    pub(super) custom_title: Option<String>,
    pub(super) ai_title: Option<String>,
    #[serde(borrow)]
    pub(super) message: Option<&'a RawValue>,
    #[serde(borrow)]
    attachment: Option<&'a RawValue>,
    #[serde(borrow)]
    compact_metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_use_result: Option<&'a RawValue>,
}

/// A message of Anthropic's API, or some blocks of one.
pub(super) struct ApiMessage<'a> {
    pub(super) id: Option<String>,
    pub(super) model: Option<String>,
    pub(super) usage: Usage,
    pub(super) is_truncated: bool,
    pub(super) content: Content<'a>,
}

#[derive(Deserialize)]
struct WrittenMessage<'a> {
    id: Option<String>,
    model: Option<String>,
    stop_reason: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    usage: Tokens,
    #[serde(borrow)]
    content: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u32,
    output_tokens: u32,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
}

#[derive(Default)]
pub(super) struct Content<'a> {
    pub(super) blocks: Vec<Block<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Block<'a> {
    #[serde(rename = "type")]
    pub(super) kind: String,
    #[serde(alias = "thinking")]
    pub(super) text: String,
    #[serde(alias = "tool_use_id")]
    pub(super) id: String,
    pub(super) name: String,
    #[serde(borrow)]
    pub(super) input: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) content: Option<&'a RawValue>,
    #[serde(deserialize_with = "or_default")]
    pub(super) is_error: bool,
    #[serde(borrow)]
    source: Option<&'a RawValue>,
    /// The block as it is written.
    #[serde(skip)]
    pub(super) json: &'a str,
}

#[derive(Deserialize)]
struct ImageSource {
    media_type: String,
    data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    prompt: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CompactMetadata {
    preserved_messages: PreservedMessages,
    preserved_segment: PreservedSegment,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PreservedMessages {
    uuids: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PreservedSegment {
    head_uuid: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EditResult {
    structured_patch: Vec<Hunk>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hunk {
    old_start: u64,
    old_lines: u64,
    new_start: u64,
    new_lines: u64,
    lines: Vec<String>,
}

impl<'a> Row<'a> {
    pub(super) fn time_ms(&self) -> Option<u64> {
        host::moment_ms(&self.timestamp)
    }

    pub(super) fn is_compaction(&self) -> bool {
        self.kind == "system" && self.subtype == "compact_boundary"
    }

    /// `None` if the row is in a layout that is not known.
    pub(super) fn message(&self) -> Option<ApiMessage<'a>> {
        self.uuid.as_ref()?;
        let WrittenMessage { id, model, stop_reason, usage: tokens, content } = read_as(self.message)?;
        let cached_tokens = u64::from(tokens.cache_read_input_tokens.unwrap_or(0));
        let cache_write_tokens = u64::from(tokens.cache_creation_input_tokens.unwrap_or(0));
        let usage = Usage {
            input_tokens: u64::from(tokens.input_tokens) + cached_tokens + cache_write_tokens,
            cached_tokens,
            cache_write_tokens,
            output_tokens: tokens.output_tokens.into(),
            cost_micros: 0,
        };
        let is_truncated = stop_reason.as_deref() == Some("max_tokens");
        Some(ApiMessage { id, model, usage, is_truncated, content: Content::read(Some(content))? })
    }

    /// What the user typed while a turn ran, if this row is that.
    pub(super) fn queued_prompt(&self) -> Option<Content<'a>> {
        let attachment: Attachment<'a> = read_as(self.attachment)?;
        if attachment.kind == "queued_command" { Content::read(attachment.prompt) } else { None }
    }

    /// The rows that a compaction leaves in the context.
    pub(super) fn preserved(&self) -> Vec<String> {
        let metadata: CompactMetadata = read_as(self.compact_metadata).unwrap_or_default();
        let mut uuids = metadata.preserved_messages.uuids;
        uuids.extend(metadata.preserved_segment.head_uuid);
        uuids
    }

    /// What the call changed, if this is the result of an edit.
    pub(super) fn diff(&self) -> Option<String> {
        let result: EditResult = read_as(self.tool_use_result)?;
        let mut diff = String::new();
        for Hunk { old_start, old_lines, new_start, new_lines, lines } in result.structured_patch {
            writeln!(diff, "@@ -{old_start},{old_lines} +{new_start},{new_lines} @@\n{}", lines.join("\n")).ok()?;
        }
        Some(diff).filter(|diff| !diff.is_empty())
    }
}

impl<'a> Content<'a> {
    /// It is written as a list of blocks, or as a string.
    pub(super) fn read(json: Option<&'a RawValue>) -> Option<Self> {
        if let Some(text) = read_as(json) {
            return Some(Self { blocks: vec![Block { kind: "text".into(), text, ..Block::default() }] });
        }
        let mut blocks = Vec::new();
        for block in read_as::<Vec<&RawValue>>(json)? {
            blocks.push(Block { json: block.get(), ..read_as(Some(block))? });
        }
        Some(Self { blocks })
    }

    pub(super) fn text(&self) -> String {
        let texts = self.blocks.iter().filter(|block| block.kind == "text");
        texts.map(|block| &*block.text).collect::<Vec<_>>().join("\n")
    }

    /// Each is a `data:` URL.
    pub(super) fn images(&self) -> impl Iterator<Item = String> {
        let images = self.blocks.iter().filter(|block| block.kind == "image");
        let sources = images.filter_map(|block| read_as::<ImageSource>(block.source));
        sources.map(|source| format!("data:{};base64,{}", source.media_type, source.data))
    }
}

/// What the text of a user's row is. Claude Code gives the user's role to much that the user did not write.
#[derive(Debug, PartialEq)]
pub(super) enum Said {
    Nothing,
    Prompt(String),
    /// A slash command, as it was typed.
    Command(String),
    /// What a slash command printed.
    CommandOutput(String),
    Interruption,
    /// Word of work in the background, which the model may go on to answer.
    Notification(String),
}

impl Said {
    pub(super) fn of(text: &str) -> Self {
        let text = without_reminders(text);
        let tagged = |tag| between_tags(&text, tag).unwrap_or_default();
        match &*text {
            "" => Self::Nothing,
            _ if text.starts_with("<command-") => {
                Self::Command(format!("{} {}", tagged("command-name"), tagged("command-args")).trim().into())
            }
            _ if text.starts_with("<local-command-") => {
                Self::CommandOutput([tagged("local-command-stdout"), tagged("local-command-stderr")].concat())
            }
            _ if text.starts_with("[Request interrupted by user") => Self::Interruption,
            _ if text.starts_with("<task-notification>") => Self::Notification(text),
            _ => Self::Prompt(text),
        }
    }
}

fn between_tags<'t>(text: &'t str, tag: &str) -> Option<&'t str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.split_once(&format!("</{tag}>"))?.0)
}

/// Reminders speak of Claude Code's own tools and state, which would mislead a model here.
pub(super) fn without_reminders(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, rest)) = text.split_once("<system-reminder>")
        && let Some((_, after)) = rest.split_once("</system-reminder>")
    {
        kept += before;
        text = after;
    }
    kept += text;
    kept.trim().into()
}
