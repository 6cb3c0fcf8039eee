//! A reply in the words of each API.

use serde_json::{Value, json};
use std::io::{self, Write};
use std::net::TcpStream;

enum Api {
    Chat,
    Messages,
    Responses,
}

pub(crate) struct Speaker {
    pub(crate) stream: TcpStream,
    api: Api,
    calls: usize,
}

impl Speaker {
    pub(crate) fn new(path: &str, stream: TcpStream) -> Self {
        let api = match path.rsplit('/').next() {
            Some("messages") => Api::Messages,
            Some("responses") => Api::Responses,
            _ => Api::Chat,
        };
        Self { stream, api, calls: 0 }
    }

    pub(crate) fn event(&mut self, event: &Value) -> io::Result<()> {
        self.stream.write_all(format!("data: {event}\n\n").as_bytes())
    }

    pub(crate) fn text(&mut self, text: &str) -> io::Result<()> {
        self.event(&match self.api {
            Api::Chat => json!({ "choices": [{ "delta": { "content": text } }] }),
            Api::Messages => {
                json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } })
            }
            Api::Responses => json!({ "type": "response.output_text.delta", "delta": text }),
        })
    }

    pub(crate) fn reason(&mut self, text: &str) -> io::Result<()> {
        self.event(&match self.api {
            Api::Chat => json!({ "choices": [{ "delta": { "reasoning_content": text } }] }),
            Api::Messages => json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "thinking_delta", "thinking": text } }),
            Api::Responses => json!({ "type": "response.reasoning_summary_text.delta", "delta": text }),
        })
    }

    /// It has no id, which the client must make up.
    pub(crate) fn call(&mut self, name: &str, arguments: &str) -> io::Result<()> {
        self.calls += 1;
        let index = self.calls;
        let events = match self.api {
            Api::Chat => vec![
                json!({ "choices": [{ "delta": { "tool_calls": [{ "index": index, "function": { "name": name, "arguments": arguments } }] } }] }),
            ],
            Api::Messages => vec![
                json!({ "type": "content_block_start", "index": index, "content_block": { "type": "tool_use", "name": name, "input": {} } }),
                json!({ "type": "content_block_delta", "index": index, "delta": { "type": "input_json_delta", "partial_json": arguments } }),
                json!({ "type": "content_block_stop", "index": index }),
            ],
            Api::Responses => vec![
                json!({ "type": "response.output_item.added", "output_index": index, "item": { "type": "function_call", "name": name } }),
                json!({ "type": "response.function_call_arguments.delta", "output_index": index, "delta": arguments }),
            ],
        };
        events.iter().try_for_each(|event| self.event(event))
    }

    pub(crate) fn end(&mut self) -> io::Result<()> {
        match self.api {
            Api::Chat => self.stream.write_all(b"data: [DONE]\n\n"),
            Api::Messages => self.event(&json!({ "type": "message_stop" })),
            Api::Responses => self.event(&json!({ "type": "response.completed" })),
        }
    }
}
