//! Sessions as Claude Code and Codex write them, a row at a time, where those programs would keep them.

use crate::Sandbox;
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

const START_MS: u64 = 1_700_000_000_000;

fn create(path: &Path) -> File {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    File::create(path).unwrap()
}

/// `row` with the fields of `more` laid over it.
fn merged(mut row: Value, more: Value) -> Value {
    let Value::Object(more) = more else { panic!("{more} is not an object") };
    row.as_object_mut().unwrap().extend(more);
    row
}

pub struct ClaudeLog {
    pub path: PathBuf,
    /// The row that the next one follows. A rewind sets it back.
    pub parent: Option<String>,
    file: File,
    /// The fields that every row has.
    common: Value,
    rows: u64,
}

impl ClaudeLog {
    pub const FOLDER: &str = ".claude/projects/-project";

    pub fn new(sandbox: &Sandbox, id: &str) -> Self {
        Self::at(sandbox, &format!("{id}.jsonl"), json!({ "sessionId": id, "isSidechain": false }))
    }

    pub fn of_subagent(sandbox: &Sandbox, session: &str, agent: &str, description: &str) -> Self {
        let name = format!("{session}/subagents/agent-{agent}");
        sandbox.write(&format!("{}/{name}.meta.json", Self::FOLDER), json!({ "description": description }).to_string());
        Self::at(sandbox, &format!("{name}.jsonl"), json!({ "sessionId": session, "isSidechain": true }))
    }

    fn at(sandbox: &Sandbox, name: &str, common: Value) -> Self {
        let path = sandbox.path(Self::FOLDER).join(name);
        let common = merged(common, json!({ "cwd": sandbox.path("project") }));
        Self { file: create(&path), path, parent: None, common, rows: 0 }
    }

    /// Adds bytes as they are.
    pub fn raw(&mut self, bytes: impl AsRef<[u8]>) {
        self.file.write_all(bytes.as_ref()).unwrap();
    }

    /// The next row's uuid and line. It counts as written, but that is left to the caller.
    pub fn line(&mut self, fields: Value) -> (String, String) {
        self.rows += 1;
        let uuid = format!("00000000-0000-4000-8000-{:012}", self.rows);
        let timestamp = host::timestamp(START_MS + self.rows * 1000);
        let own = json!({ "uuid": uuid, "parentUuid": self.parent.replace(uuid.clone()), "timestamp": timestamp });
        (uuid, format!("{}\n", merged(merged(self.common.clone(), own), fields)))
    }

    /// Adds a row, and returns its uuid.
    pub fn row(&mut self, fields: Value) -> String {
        let (uuid, line) = self.line(fields);
        self.raw(line);
        uuid
    }

    /// `content` is a string or a list of blocks, and `more` has further fields of the row.
    pub fn user(&mut self, content: impl Into<Value>, more: Value) -> String {
        self.row(merged(json!({ "type": "user", "message": { "role": "user", "content": content.into() } }), more))
    }

    /// Adds one block of the reply `id`, which has used 100 input tokens.
    pub fn block(&mut self, id: &str, block: Value) -> String {
        let usage = json!({ "input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 5 });
        let message = json!({ "id": id, "role": "assistant", "model": "big", "content": [block], "usage": usage });
        self.row(json!({ "type": "assistant", "message": message }))
    }

    pub fn answer(&mut self, text: &str) -> String {
        self.block(&format!("msg_{}", self.rows), json!({ "type": "text", "text": text }))
    }

    /// Adds a prompt and its answer, and returns the answer's uuid.
    pub fn turn(&mut self, prompt: &str, answer: &str) -> String {
        self.user(prompt, json!({}));
        self.answer(answer)
    }

    pub fn call(&mut self, reply: &str, id: &str, name: &str, input: Value) -> String {
        self.block(reply, json!({ "type": "tool_use", "id": id, "name": name, "input": input }))
    }

    pub fn result(&mut self, id: &str, output: &str) -> String {
        self.user(json!([{ "type": "tool_result", "tool_use_id": id, "content": output }]), json!({}))
    }
}

pub struct CodexLog {
    pub path: PathBuf,
    /// The next row's.
    pub ordinal: u64,
    file: File,
}

impl CodexLog {
    /// `meta` has further fields of the first row.
    pub fn new(sandbox: &Sandbox, id: &str, meta: Value) -> Self {
        let path = sandbox.path(format!(".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-{id}.jsonl"));
        let ordinal = meta["forked_from_ordinal_exclusive"].as_u64().unwrap_or(0);
        let mut log = Self { file: create(&path), path, ordinal };
        let common = json!({ "id": id, "cwd": sandbox.path("project"), "timestamp": host::timestamp(START_MS) });
        log.row("session_meta", merged(common, meta));
        log.row("turn_context", json!({ "model": "big" }));
        log
    }

    /// Adds bytes as they are.
    pub fn raw(&mut self, bytes: impl AsRef<[u8]>) {
        self.file.write_all(bytes.as_ref()).unwrap();
    }

    /// `more` has further fields of the row.
    pub fn row_with(&mut self, kind: &str, payload: Value, more: Value) {
        let timestamp = host::timestamp(START_MS + self.ordinal * 1000);
        let row = json!({ "timestamp": timestamp, "ordinal": self.ordinal, "type": kind, "payload": payload });
        self.raw(format!("{}\n", merged(row, more)));
        self.ordinal += 1;
    }

    pub fn row(&mut self, kind: &str, payload: Value) {
        self.row_with(kind, payload, json!({}));
    }

    pub fn item(&mut self, item: Value) {
        self.row("response_item", item);
    }

    /// Adds an `item_completed` event.
    pub fn completed(&mut self, item: Value) {
        self.row("event_msg", json!({ "type": "item_completed", "item": item }));
    }

    pub fn message(role: &str, text: &str) -> Value {
        json!({ "type": "message", "role": role, "content": [{ "text": text }] })
    }

    pub fn prompt(&mut self, text: &str) {
        self.row("event_msg", json!({ "type": "task_started" }));
        self.item(Self::message("user", text));
        self.completed(json!({ "type": "UserMessage", "id": "u", "content": [{ "type": "text", "text": text }] }));
    }

    /// Ends a reply, which has used 100 input tokens.
    pub fn usage(&mut self) {
        let usage = json!({ "input_tokens": 100, "output_tokens": 5 });
        self.row("token_usage_record", json!({ "usage": usage }));
        let info = json!({ "total_token_usage": { "input_tokens": self.ordinal }, "last_token_usage": usage });
        self.row("event_msg", json!({ "type": "token_count", "info": info }));
    }

    pub fn answer(&mut self, text: &str) {
        self.completed(json!({ "type": "AgentMessage", "id": "a", "content": [{ "text": text }] }));
        self.item(Self::message("assistant", text));
        self.usage();
    }

    pub fn turn(&mut self, prompt: &str, answer: &str) {
        self.prompt(prompt);
        self.answer(answer);
    }

    pub fn command(&mut self, id: &str, command: &str) {
        let arguments = json!({ "cmd": command }).to_string();
        self.item(json!({ "type": "function_call", "name": "exec_command", "call_id": id, "arguments": arguments }));
    }

    pub fn output(&mut self, id: &str, output: &str) {
        self.item(json!({ "type": "function_call_output", "call_id": id, "output": output }));
    }
}
