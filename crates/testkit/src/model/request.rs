//! A request in any of the APIs, as a test looks at it.

use super::api::Api;
use super::messages::{self, Message, list};
use super::rules;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::Instant;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// When its first line had come.
    pub arrived: Instant,
    messages: Vec<Message>,
}

/// Two requests are the same whenever they arrived.
impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.headers == other.headers && self.body == other.body
    }
}

impl Request {
    pub fn new(path: &str, headers: BTreeMap<String, String>, body: Value, arrived: Instant) -> Self {
        let messages = messages::of(Api::of(path), &body);
        Self { path: path.into(), headers, body, arrived, messages }
    }

    /// The text of each message of this role: `system`, `user`, `assistant` or `tool`.
    pub fn texts(&self, role: &str) -> Vec<&str> {
        self.messages.iter().filter(|message| message.role == role).map(|message| message.text.as_str()).collect()
    }

    /// What the user said last, without any word of a new date or branch, so that midnight cannot upset a script.
    pub fn prompt(&self) -> &str {
        let said = self.texts("user").into_iter().rfind(|said| !is_packages(said)).unwrap_or_default();
        said.split_once("\n\n[The date is ").map_or(said, |(words, _)| words)
    }

    pub fn call_ids(&self) -> Vec<&str> {
        self.messages.iter().flat_map(|message| &message.calls).map(String::as_str).collect()
    }

    pub fn has(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    /// Whether any tool is offered. A request for a summary or a title offers none.
    pub fn has_tools(&self) -> bool {
        !list(&self.body["tools"]).is_empty()
    }

    /// How many replies there have been since the user last spoke.
    pub fn step(&self) -> usize {
        let since_prompt =
            self.messages.iter().rev().take_while(|message| message.role != "user" || is_packages(&message.text));
        since_prompt.filter(|message| message.role == "assistant").count()
    }

    /// Why a real server would refuse this request, if it would.
    pub fn fault(&self) -> Option<&'static str> {
        rules::first_broken(Api::of(&self.path), &self.messages, &self.body)
    }
}

/// A package's instructions come as the user's words do, and are no new prompt.
fn is_packages(said: &str) -> bool {
    said.starts_with("[Instructions from ")
}
