//! As much of opencode's JSON as an import needs. One type covers both of its layouts, and every kind of part.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A time in milliseconds. It is read from a number, a numeric string or an ISO date, and anything else gives `None`.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(from = "WrittenMoment")]
pub(crate) struct Moment(pub(crate) Option<u64>);

#[derive(Deserialize)]
#[serde(untagged)]
enum WrittenMoment {
    Number(f64),
    Text(String),
    Other(IgnoredAny),
}

impl From<WrittenMoment> for Moment {
    fn from(written: WrittenMoment) -> Self {
        Self(match written {
            WrittenMoment::Number(ms) => host::moment_ms(&ms.to_string()),
            WrittenMoment::Text(text) => host::moment_ms(&text),
            WrittenMoment::Other(IgnoredAny) => None,
        })
    }
}

/// A field that only adds detail must not cost its row when it has another shape.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(from: D) -> Result<T, D::Error> {
    let json = Box::<RawValue>::deserialize(from)?;
    Ok(serde_json::from_str(json.get()).unwrap_or_default())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Times {
    pub(crate) created: Moment,
    pub(crate) updated: Moment,
    pub(crate) completed: Moment,
    pub(crate) compacted: Moment,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ModelName {
    #[serde(rename = "providerID")]
    pub(crate) provider: String,
    #[serde(alias = "modelID")]
    pub(crate) id: String,
}

#[derive(Default, Deserialize)]
pub(crate) struct Revert {
    #[serde(rename = "messageID")]
    pub(crate) message: String,
}

#[derive(Deserialize)]
pub(crate) struct Location {
    pub(crate) directory: String,
}

fn is_given<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    Ok(Option::<IgnoredAny>::deserialize(from)?.is_some())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Session {
    pub(crate) id: String,
    #[serde(rename = "parentID")]
    pub(crate) parent: Option<String>,
    pub(crate) directory: String,
    /// Every session of version 2 has this, and no other does.
    pub(crate) location: Option<Location>,
    #[serde(rename = "fork", deserialize_with = "is_given")]
    pub(crate) is_fork: bool,
    pub(crate) title: Option<String>,
    pub(crate) agent: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) model: Option<ModelName>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) revert: Option<Revert>,
    pub(crate) time: Times,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Message {
    pub(crate) id: String,
    pub(crate) role: String,
    #[serde(deserialize_with = "or_default")]
    pub(crate) time: Times,
    #[serde(rename = "providerID")]
    pub(crate) provider: Option<String>,
    #[serde(rename = "modelID")]
    pub(crate) model_id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) model: Option<ModelName>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) cost: f64,
    #[serde(deserialize_with = "or_default")]
    pub(crate) tokens: Tokens,
    pub(crate) finish: Option<String>,
    /// This is `true` for a compaction's answer. On a user's message it is a list of diffs.
    pub(crate) summary: Option<Box<RawValue>>,
    pub(crate) error: Option<Failure>,
    // These are of the newer layout, in which a message holds its parts.
    pub(crate) text: Option<String>,
    pub(crate) content: Vec<Box<RawValue>>,
    #[serde(rename = "type")]
    pub(crate) kind: Option<String>,
    pub(crate) files: Vec<Attachment>,
    pub(crate) command: Option<String>,
    pub(crate) output: Option<ShellOutput>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) exit: Option<i64>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) status: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) metadata: MessageMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Attachment {
    pub(crate) name: Option<String>,
    pub(crate) mime: String,
    /// The content, in base64.
    pub(crate) data: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum ShellOutput {
    Text(String),
    Page { output: String },
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct MessageMetadata {
    /// The first message that a compaction leaves in the context.
    #[serde(rename = "keepID")]
    pub(crate) keep_id: Option<String>,
    /// This is `shell` in a synthetic message that repeats the user's command.
    pub(crate) source: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Tokens {
    pub(crate) input: f64,
    pub(crate) output: f64,
    pub(crate) reasoning: f64,
    pub(crate) cache: Cache,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Cache {
    pub(crate) read: f64,
    pub(crate) write: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Part {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) id: String,
    #[serde(alias = "prompt")]
    pub(crate) text: String,
    pub(crate) ignored: bool,
    #[serde(alias = "tool", alias = "filename")]
    pub(crate) name: String,
    #[serde(rename = "callID")]
    pub(crate) call: Option<String>,
    pub(crate) state: State,
    #[serde(alias = "uri")]
    pub(crate) url: String,
    pub(crate) tail_start_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub(crate) status: String,
    pub(crate) input: Option<Box<RawValue>>,
    pub(crate) output: Option<String>,
    pub(crate) content: Vec<Part>,
    pub(crate) attachments: Vec<Part>,
    pub(crate) error: Option<Failure>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    pub(crate) time: Times,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) diff: Option<String>,
    pub(crate) exit: Option<i64>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) files: Vec<ChangedFile>,
}

#[derive(Deserialize)]
pub(crate) struct ChangedFile {
    pub(crate) file: String,
    pub(crate) patch: String,
}

/// Why a message or a call failed. opencode has written this as a string, and as objects of two shapes.
#[derive(Default)]
pub(crate) struct Failure {
    name: Option<String>,
    message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FailureObject {
    #[serde(rename = "type", deserialize_with = "or_default")]
    kind: Option<String>,
    #[serde(deserialize_with = "or_default")]
    name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    message: Option<String>,
    #[serde(deserialize_with = "or_default")]
    data: FailureData,
}

#[derive(Default, Deserialize)]
struct FailureData {
    message: Option<String>,
}

impl<'de> Deserialize<'de> for Failure {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(from)?;
        if let Ok(message) = serde_json::from_str(json.get()) {
            return Ok(Self { name: None, message: Some(message) });
        }
        let FailureObject { kind, name, message, data } = serde_json::from_str(json.get()).unwrap_or_default();
        Ok(Self { name: name.or(kind), message: data.message.or(message) })
    }
}

impl Failure {
    /// Whether it only says that the user interrupted the message.
    pub(crate) fn is_abort(&self) -> bool {
        matches!(self.name.as_deref(), Some("MessageAbortedError" | "aborted"))
    }

    pub(crate) fn into_words(self) -> String {
        self.message.or(self.name).unwrap_or_else(|| "It failed.".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_has_words_in_whatever_shape_it_was_written() {
        let cases = [
            (r#""plain""#, "plain"),
            (r#"{"name": "APIError", "message": "outer", "data": {"message": "inner"}}"#, "inner"),
            (r#"{"name": "APIError", "message": "outer", "data": 5}"#, "outer"),
            (r#"{"name": "APIError", "message": 5}"#, "APIError"),
            ("5", "It failed."),
        ];
        for (json, words) in cases {
            assert_eq!(serde_json::from_str::<Failure>(json).unwrap().into_words(), words, "{json}");
        }
    }
}
