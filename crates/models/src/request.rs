//! A request, in terms that suit any API.

use crate::body::Text;
use domain::{Feature, Model, Preamble, Seal, ToolSpec};
use serde::Serialize;
use serde_json::value::RawValue;

/// All of a request but its history.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub preamble: &'a Preamble,
    /// The same for requests that share a prefix.
    pub cache_key: &'a str,
    pub reply_tokens: u64,
    /// The context that a server is asked to set aside, where that can be asked.
    pub context_tokens: u64,
}

impl<'a> Request<'a> {
    /// Most APIs have a default of their own, so only a limit that the user has set is sent.
    pub(crate) fn output_limit(&self, model: &Model) -> Option<u64> {
        model.uses(Feature::OutputLimit).then_some(self.reply_tokens)
    }

    /// The key, if there is one and the server takes it.
    pub(crate) fn cache_key_if(&self, is_taken: bool) -> Option<&'a str> {
        (is_taken && !self.cache_key.is_empty()).then_some(self.cache_key)
    }
}

/// A history begins with the user, and neither the user nor an assistant that called nothing speaks twice in a row.
pub enum Entry<'a> {
    User {
        text: Text<'a>,
        images: Vec<Image<'a>>,
    },
    /// In the order in which the model gave them. The last is not reasoning.
    Assistant(Vec<Item>),
}

pub struct Image<'a> {
    pub media_type: String,
    pub base64: Text<'a>,
}

pub enum Item {
    Text {
        text: String,
        /// What Responses has called it.
        phase: Option<String>,
    },
    /// Only what this very model has sealed goes back to it.
    Reasoning {
        text: String,
        seal: Seal,
    },
    Call(Call),
}

pub struct Call {
    pub id: String,
    pub name: String,
    /// A JSON object.
    pub arguments: String,
    pub result: String,
    pub failed: bool,
    pub seal: Option<Seal>,
}

impl Item {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), phase: None }
    }
}

impl<'a> Entry<'a> {
    pub fn user(text: impl Into<Text<'a>>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }
}

impl<'a> Image<'a> {
    pub(crate) fn into_url(self) -> Text<'a> {
        self.base64.after(format!("data:{};base64,", self.media_type))
    }
}

/// A tool, as both Chat Completions and Ollama declare it.
#[derive(Serialize)]
pub(crate) struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
}

impl<'a> Declaration<'a> {
    pub(crate) fn of(tool: &'a ToolSpec) -> serde_json::Result<Self> {
        Ok(Self { name: &tool.name, description: &tool.description, parameters: raw(&tool.parameters)? })
    }
}

pub(crate) fn calls(items: &[Item]) -> impl Iterator<Item = &Call> {
    items.iter().filter_map(|item| if let Item::Call(call) = item { Some(call) } else { None })
}

/// Checks that `json` is JSON, so that it can go into a request as it is.
pub(crate) fn raw(json: &str) -> serde_json::Result<&RawValue> {
    serde_json::from_str(json)
}
