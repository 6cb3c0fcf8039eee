//! One server of another program's, in the shape of an `[mcp.NAME]` table.

use crate::settings::agent::SERVER_TIMEOUT;
use serde_json::{Map, Value};

pub(super) struct Entry {
    pub(super) name: String,
    /// This holds nothing from the environment, so it can be shown and recorded.
    pub(super) written: Value,
    /// With its variables filled in; or why the server cannot be used.
    pub(super) used: Result<Value, String>,
    pub(super) is_disabled: bool,
    /// With none, every tool is enabled.
    pub(super) enabled_tools: Option<Vec<String>>,
    pub(super) disabled_tools: Vec<String>,
    /// Its keys that have no effect.
    pub(super) unsupported: Vec<String>,
}

impl Entry {
    /// Takes out of `theirs` the keys that both programs have.
    pub(super) fn new(name: String, theirs: &mut Map<String, Value>) -> Self {
        let mut ours = Map::new();
        if let Some(program) = take(theirs, "command") {
            let mut words = vec![program];
            match take(theirs, "args") {
                Some(Value::Array(arguments)) => words.extend(arguments.into_iter().map(as_text)),
                // One string of several arguments must not be taken for one argument, so it is left to be refused.
                Some(other) => words.push(vec![other].into()),
                None => {}
            }
            ours.insert("command".into(), words.into());
        }
        for key in ["url", "cwd", "env"] {
            ours.extend(take(theirs, key).map(|value| (key.into(), texts_in(value))));
        }
        // A switch that is neither true nor false may be meant to disable it, so it is passed on to be refused.
        let is_enabled = take(theirs, "enabled");
        let is_disabled = take(theirs, "disabled");
        let odd_switch = [&is_enabled, &is_disabled].into_iter().flatten().find(|switch| !switch.is_boolean());
        ours.extend(odd_switch.map(|switch| ("enabled".into(), switch.clone())));
        Self {
            name,
            used: Ok(ours.clone().into()),
            written: ours.into(),
            is_disabled: is_enabled == Some(false.into()) || is_disabled == Some(true.into()),
            enabled_tools: None,
            disabled_tools: Vec::new(),
            unsupported: Vec::new(),
        }
    }

    /// Sets a key to a value that has no variables.
    pub(super) fn set(&mut self, key: &str, value: Value) {
        self.written[key] = value.clone();
        if let Ok(used) = &mut self.used {
            used[key] = value;
        }
    }

    /// skein has one limit for a server's start and for each call, so it is the longer of theirs.
    pub(super) fn set_timeout(&mut self, start_ms: Option<f64>, call_ms: Option<f64>) {
        if start_ms.is_some() || call_ms.is_some() {
            let call_ms = call_ms.unwrap_or(SERVER_TIMEOUT.as_millis() as f64);
            self.set("timeout", format!("{}ms", call_ms.max(start_ms.unwrap_or(0.0)).ceil()).into());
        }
    }
}

/// A null counts as no value.
pub(super) fn take(table: &mut Map<String, Value>, key: &str) -> Option<Value> {
    table.shift_remove(key).filter(|value| !value.is_null())
}

/// Any other value stays in the table, and so is named as not supported.
pub(super) fn take_number(table: &mut Map<String, Value>, key: &str) -> Option<f64> {
    let number = table.get(key)?.as_f64()?;
    table.shift_remove(key);
    Some(number)
}

pub(super) fn table(json: Value) -> Map<String, Value> {
    if let Value::Object(fields) = json { fields } else { Map::new() }
}

/// A port or a switch is often written with no quotes.
fn as_text(json: Value) -> Value {
    if json.is_number() || json.is_boolean() { json.to_string().into() } else { json }
}

pub(super) fn texts_in(json: Value) -> Value {
    match json {
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, as_text(value))).collect(),
        other => other,
    }
}
