//! As much of opencode's JSON as an import needs. One type covers both of its layouts, and every kind of part.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// A number, a numeric string or an ISO date; and anything else is no time at all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moment(pub(crate) Option<u64>);

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(host::moment_ms(Value::deserialize(from)?.to_string().trim_matches('"'))))
    }
}

/// A field that only adds detail must not cost its row when it has another shape.
fn or_default<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned + Default>(from: D) -> Result<T, D::Error> {
    Ok(serde_json::from_str(Box::<RawValue>::deserialize(from)?.get()).unwrap_or_default())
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

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Session {
    pub(crate) id: String,
    #[serde(rename = "parentID")]
    pub(crate) parent: Option<String>,
    pub(crate) directory: String,
    pub(crate) title: String,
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
    /// `true` for a compaction's answer. On a user's message it is a list of diffs.
    pub(crate) summary: Option<Box<RawValue>>,
    pub(crate) error: Option<Value>,
    // These are of the newer layout, in which a message holds its parts.
    pub(crate) text: Option<String>,
    pub(crate) content: Vec<Box<RawValue>>,
    pub(crate) command: Option<String>,
    pub(crate) output: Option<String>,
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
    pub(crate) error: Option<Value>,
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
}

/// An error's words, wherever it has them.
pub(crate) fn words(error: &Value) -> &str {
    [error, &error["data"]["message"], &error["message"], &error["name"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or("It failed.")
}
