//! As much of Codex's rows as an import needs, in both its older and its newer format.

use crate::logs::{or_default, read_as};
use domain::Usage;
use domain::diff::{Entry, Kind, Mode, Side};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

#[derive(Deserialize)]
pub(super) struct Row<'a> {
    #[serde(rename = "type", default)]
    pub(super) kind: String,
    pub(super) ordinal: Option<u64>,
    #[serde(default, deserialize_with = "or_default")]
    timestamp: String,
    #[serde(borrow)]
    pub(super) payload: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) metadata: RowMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RowMetadata {
    /// The row is a summary, which a `compacted` row repeats.
    pub(super) compaction_output: bool,
}

/// The payload of the first row.
#[derive(Deserialize)]
pub(super) struct Meta {
    /// A subagent's `session_id` is its parent's, so this is the one to use.
    pub(super) id: String,
    #[serde(default)]
    pub(super) cwd: String,
    #[serde(default)]
    pub(super) timestamp: String,
    pub(super) model_provider: Option<String>,
    pub(super) history_mode: Option<String>,
    parent_thread_id: Option<String>,
    #[serde(default)]
    source: Value,
    history_base: Option<HistoryBase>,
    forked_from_id: Option<String>,
    forked_from_ordinal_exclusive: Option<u64>,
}

#[derive(Deserialize)]
struct HistoryBase {
    thread_id: String,
    end_ordinal_exclusive: u64,
}

impl Meta {
    pub(super) fn parent(&self) -> Option<String> {
        let spawner = self.source["subagent"]["thread_spawn"]["parent_thread_id"].as_str();
        self.parent_thread_id.as_deref().or(spawner).map(String::from)
    }

    /// The rollout that has the start of this one's history, and where that ends. An older fork copied it instead.
    pub(super) fn forked_from(&self) -> Option<(String, u64)> {
        match &self.history_base {
            Some(base) => Some((base.thread_id.clone(), base.end_ordinal_exclusive)),
            None => self.forked_from_id.clone().zip(self.forked_from_ordinal_exclusive),
        }
    }
}

/// An item of OpenAI's Responses API.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Item<'a> {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) id: Option<String>,
    pub(super) role: String,
    #[serde(deserialize_with = "or_default")]
    pub(super) content: Pieces,
    #[serde(deserialize_with = "or_default")]
    pub(super) summary: Pieces,
    pub(super) call_id: Option<String>,
    pub(super) name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    /// A custom tool takes a text and not JSON.
    input: Option<String>,
    #[serde(borrow)]
    pub(super) action: Option<&'a RawValue>,
    #[serde(borrow, alias = "tools")]
    output: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
pub(super) struct Pieces(Vec<Piece>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece {
    text: Option<String>,
    image_url: Option<String>,
}

impl Pieces {
    pub(super) fn text(&self) -> String {
        self.0.iter().filter_map(|piece| piece.text.as_deref()).collect::<Vec<_>>().join("\n")
    }

    pub(super) fn into_images(self) -> impl Iterator<Item = String> {
        self.0.into_iter().filter_map(|piece| piece.image_url)
    }
}

pub(super) struct Output {
    pub(super) text: String,
    pub(super) image: Option<String>,
    /// Its text gives an exit status other than 0. An output has no flag for this.
    pub(super) has_failed: bool,
}

/// A command's output in the older format, which is JSON within a string.
#[derive(Deserialize)]
struct WrappedOutput {
    output: String,
    metadata: WrappedMetadata,
}

#[derive(Deserialize)]
struct WrappedMetadata {
    exit_code: i64,
}

impl Item<'_> {
    /// The arguments of a call, as JSON.
    pub(super) fn arguments(&self) -> String {
        if let Some(input) = &self.input {
            return serde_json::json!({ "input": input }).to_string();
        }
        let written = self.arguments.or(self.action);
        read_as(written).unwrap_or_else(|| written.map_or("{}", RawValue::get).into())
    }

    pub(super) fn output(&self) -> Output {
        if let Some(text) = read_as::<String>(self.output) {
            return match serde_json::from_str::<WrappedOutput>(&text) {
                Ok(wrapped) => {
                    Output { text: wrapped.output, image: None, has_failed: wrapped.metadata.exit_code != 0 }
                }
                Err(_) => Output { has_failed: tells_of_failure(&text), text, image: None },
            };
        }
        let pieces: Pieces = read_as(self.output).unwrap_or_default();
        let mut text = pieces.text();
        let image = pieces.into_images().next();
        if text.is_empty() && image.is_none() {
            text = self.output.map_or("", RawValue::get).into();
        }
        Output { text, image, has_failed: false }
    }
}

/// Looks at the few lines that Codex puts before a command's own output.
fn tells_of_failure(output: &str) -> bool {
    let Some((header, _)) = domain::text::head(output, 300).split_once("\nOutput:") else { return false };
    let status_in = |line: &str| {
        line.strip_prefix("Process exited with code ").or(line.strip_prefix("Exit code: "))?.parse::<i64>().ok()
    };
    header.lines().filter_map(status_in).any(|status| status != 0)
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
    output_tokens: u64,
}

impl Tokens {
    pub(super) fn add_to(self, usage: &mut Usage) {
        usage.input_tokens = usage.input_tokens.saturating_add(self.input_tokens);
        usage.cached_tokens = usage.cached_tokens.saturating_add(self.cached_input_tokens);
        usage.cache_write_tokens = usage.cache_write_tokens.saturating_add(self.cache_write_input_tokens);
        usage.output_tokens = usage.output_tokens.saturating_add(self.output_tokens);
    }
}

#[derive(Deserialize)]
pub(super) struct UsageRecord {
    pub(super) usage: Tokens,
}

#[derive(Deserialize)]
pub(super) struct TokenCount {
    pub(super) total_token_usage: Tokens,
    pub(super) last_token_usage: Tokens,
}

#[derive(Deserialize)]
pub(super) struct TurnContext {
    pub(super) model: String,
}

#[derive(Deserialize)]
pub(super) struct Compacted {
    #[serde(default)]
    pub(super) message: String,
}

pub(super) enum Event {
    /// Injected context has the user's role too, so only this tells what the user wrote.
    Prompt(Prompt),
    /// It comes before the call's output.
    CallEnded {
        id: String,
        has_failed: bool,
        diff: Option<String>,
    },
    TokenCount(TokenCount),
    TurnStarted,
    TurnFailed(String),
    TurnAborted,
    RolledBack {
        turns: usize,
    },
    /// It repeats an item, or is of no lasting interest.
    Other,
}

pub(super) struct Prompt {
    pub(super) text: String,
    /// It is an `item_completed` event, and not the older `user_message`.
    is_item: bool,
}

/// Tells a prompt from its repetition, in a rollout that has both kinds of event for it.
#[derive(Default)]
pub(super) struct LatestPrompt {
    hash: Option<u64>,
    is_item: bool,
}

impl LatestPrompt {
    pub(super) fn is_new(&mut self, prompt: &Prompt) -> bool {
        let hash = Some(host::stable_hash(prompt.text.as_bytes()));
        let is_new = self.hash != hash || self.is_item == prompt.is_item;
        self.hash = hash.filter(|_| is_new);
        self.is_item = prompt.is_item;
        is_new
    }
}

#[derive(Deserialize)]
struct WrittenEvent<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    item: Option<&'a RawValue>,
    #[serde(borrow)]
    info: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    num_turns: Option<usize>,
}

#[derive(Deserialize)]
struct TurnError {
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CompletedItem<'a> {
    #[serde(rename = "type")]
    kind: String,
    id: String,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(deserialize_with = "or_default")]
    status: String,
    exit_code: Option<i64>,
    #[serde(borrow)]
    changes: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FileChange {
    #[serde(rename = "type")]
    kind: String,
    unified_diff: String,
    content: String,
}

impl<'a> Row<'a> {
    pub(super) fn time_ms(&self) -> Option<u64> {
        host::moment_ms(&self.timestamp)
    }

    pub(super) fn meta(&self) -> Option<Meta> {
        if self.kind == "session_meta" { read_as(self.payload) } else { None }
    }

    pub(super) fn item(&self) -> Option<Item<'a>> {
        read_as(self.payload)
    }

    /// Whether this is an item that the model wrote.
    pub(super) fn is_models(&self) -> bool {
        self.item().is_some_and(|item| item.role == "assistant" || item.call_id.is_some())
    }

    /// `None` if it is in a layout that is not known.
    pub(super) fn event(&self) -> Option<Event> {
        let event: WrittenEvent<'_> = read_as(self.payload)?;
        Some(match &*event.kind {
            "user_message" => Event::Prompt(Prompt { text: read_as(event.message)?, is_item: false }),
            "item_completed" => read_as::<CompletedItem<'_>>(event.item)?.into_event()?,
            "token_count" => read_as(event.info).map_or(Event::Other, Event::TokenCount),
            "task_started" => Event::TurnStarted,
            "task_complete" => {
                read_as(event.error).map_or(Event::Other, |error: TurnError| Event::TurnFailed(error.message))
            }
            "turn_aborted" => Event::TurnAborted,
            "thread_rolled_back" => Event::RolledBack { turns: event.num_turns? },
            _ => Event::Other,
        })
    }
}

impl CompletedItem<'_> {
    fn into_event(self) -> Option<Event> {
        Some(match &*self.kind {
            "UserMessage" => Event::Prompt(Prompt { text: read_as::<Pieces>(self.content)?.text(), is_item: true }),
            "CommandExecution" | "FileChange" | "McpToolCall" => {
                let has_failed =
                    matches!(&*self.status, "failed" | "declined") || self.exit_code.is_some_and(|code| code != 0);
                let diff = read_as(self.changes).filter(|_| !has_failed).map(diff_of);
                Event::CallEnded { id: self.id, has_failed, diff }
            }
            _ => Event::Other,
        })
    }
}

fn diff_of(changes: BTreeMap<String, FileChange>) -> String {
    let mut diff = String::new();
    let mut add = |entry: Entry<'_>| diff += &format!("{entry}\n");
    for (path, change) in &changes {
        add(Entry::File(path));
        let (kind, side) = match &*change.kind {
            "add" => (Kind::Added(Mode::Unknown), Side::New),
            "delete" => (Kind::Removed(Mode::Unknown), Side::Old),
            _ => {
                for entry in Entry::all_in(&change.unified_diff) {
                    add(entry);
                }
                continue;
            }
        };
        add(Entry::Kind(kind));
        for line in change.content.split_terminator('\n') {
            add(Entry::Line(side, line));
        }
    }
    diff
}
