//! A request in any of the three APIs, read as strictly as the vendors read it.

use serde_json::Value;
use std::collections::{BTreeMap, HashSet, VecDeque};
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

/// As Chat Completions would have it.
#[derive(Clone, Debug, Default, PartialEq)]
struct Message {
    role: String,
    text: String,
    calls: Vec<String>,
    answers: Option<String>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn text(content: &Value) -> String {
    string(content) + &list(content).iter().map(|part| string(&part["text"])).collect::<String>()
}

fn said(role: &str, content: &Value) -> Message {
    Message { role: role.into(), text: text(content), ..Message::default() }
}

fn result(id: &Value, content: &Value) -> Message {
    Message { answers: Some(string(id)), ..said("tool", content) }
}

fn chat(body: &Value) -> Vec<Message> {
    let message = |m: &Value| Message {
        calls: list(&m["tool_calls"]).iter().map(|call| string(&call["id"])).collect(),
        answers: m["tool_call_id"].as_str().map(Into::into),
        ..said(&string(&m["role"]), &m["content"])
    };
    list(&body["messages"]).iter().map(message).collect()
}

fn anthropic(body: &Value) -> Vec<Message> {
    let mut messages = vec![said("system", &body["system"])];
    for m in list(&body["messages"]) {
        let of_type = |kind: &'static str| list(&m["content"]).iter().filter(move |block| block["type"] == kind);
        messages.extend(of_type("tool_result").map(|block| result(&block["tool_use_id"], &block["content"])));
        let calls = of_type("tool_use").map(|block| string(&block["id"])).collect();
        if m["role"] == "assistant" || of_type("text").next().is_some() {
            messages.push(Message { calls, ..said(&string(&m["role"]), &m["content"]) });
        }
    }
    messages
}

fn responses(body: &Value) -> Vec<Message> {
    let mut messages = vec![said("system", &body["instructions"])];
    for item in list(&body["input"]) {
        if item["type"] == "function_call_output" {
            messages.push(result(&item["call_id"], &item["output"]));
        } else if item["role"] == "user" {
            messages.push(said("user", &item["content"]));
        } else {
            let mut step =
                messages.pop_if(|last| last.role == "assistant").unwrap_or_else(|| said("assistant", &Value::Null));
            step.text += &text(&item["content"]);
            step.calls.extend(item["call_id"].as_str().map(String::from));
            messages.push(step);
        }
    }
    messages
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, &self.headers, &self.body) == (&other.path, &other.headers, &other.body)
    }
}

impl Request {
    pub fn new(path: &str, headers: BTreeMap<String, String>, body: Value, arrived: Instant) -> Self {
        let messages = match path.rsplit('/').next() {
            Some("messages") => anthropic(&body),
            Some("responses") => responses(&body),
            _ => chat(&body),
        };
        Self { path: path.into(), headers, body, arrived, messages }
    }

    pub fn texts(&self, role: &str) -> Vec<&str> {
        self.messages.iter().filter(|message| message.role == role).map(|message| message.text.as_str()).collect()
    }

    pub fn call_ids(&self) -> Vec<&str> {
        self.messages.iter().flat_map(|message| &message.calls).map(String::as_str).collect()
    }

    pub fn has(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    /// A summary or a title is asked for with none.
    pub fn has_tools(&self) -> bool {
        !list(&self.body["tools"]).is_empty()
    }

    /// Replies since the user last spoke.
    pub fn step(&self) -> usize {
        self.messages.iter().rev().take_while(|m| m.role != "user").filter(|m| m.role == "assistant").count()
    }

    /// Why a real server would refuse it.
    pub fn fault(&self) -> Option<&'static str> {
        let (messages, body) = (&self.messages, &self.body);
        let roles: Vec<_> = messages.iter().map(|message| message.role.as_str()).collect();
        let (mut owed, mut ids) = (VecDeque::new(), HashSet::new());
        let pair_up = messages.iter().all(|message| {
            let fits = message.answers.as_ref() == owed.pop_front();
            owed.extend(&message.calls);
            fits
        });
        let is_plain = |id: &str| {
            id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) || !self.path.ends_with("/messages")
        };
        let (turns, items) = (list(&body["messages"]), list(&body["input"]));
        let blocks = || turns.iter().chain(items).flat_map(|turn| list(&turn["content"]));
        let calls = turns.iter().flat_map(|turn| list(&turn["tool_calls"])).map(|call| &call["function"]).chain(items);
        let is_object = |json: &str| serde_json::from_str::<Value>(json).is_ok_and(|value| value.is_object());
        let is_followed = |(at, item): (usize, &Value)| {
            item["type"] != "reasoning"
                || items
                    .get(at + 1)
                    .is_some_and(|next| next["role"] != "user" && next["type"] != "function_call_output")
        };
        let checks = [
            (
                roles.starts_with(&["system", "user"]) && !roles[1..].contains(&"system"),
                "it must begin with one system message and the user",
            ),
            (roles.last() != Some(&"assistant"), "it ends with the assistant"),
            (roles.windows(2).all(|pair| pair[0] != pair[1] || pair[0] == "tool"), "roles must alternate"),
            (pair_up && owed.is_empty(), "calls and results do not pair up"),
            (
                self.call_ids().into_iter().all(|id| !id.is_empty() && is_plain(id) && ids.insert(id)),
                "an id is invalid or repeated",
            ),
            (
                messages.iter().all(|message| !message.text.trim().is_empty() || !message.calls.is_empty()),
                "a message is empty",
            ),
            (
                blocks().all(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty())),
                "a text block is empty",
            ),
            (
                blocks().all(|block| block["type"] != "thinking" || !string(&block["signature"]).is_empty()),
                "thinking is unsigned",
            ),
            (
                blocks().filter(|block| block["cache_control"].is_object()).count() < 4,
                "there are too many cache markers",
            ),
            (calls.filter_map(|call| call["arguments"].as_str()).all(is_object), "arguments are not a JSON object"),
            (items.iter().enumerate().all(is_followed), "reasoning lacks what followed it"),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault)
    }
}
