//! From opencode's settings to ours.
//!
//! Each setting that is understood is taken out of their JSON, and whatever is left is named as not supported. Ours
//! stay JSON, so that a value of the wrong type is passed on and then named as wrong.

mod definitions;
mod interface;
mod policies;
mod rules;
mod version_2;

pub use definitions::{Definition, DefinitionKind};
pub use policies::Policies;
pub use rules::MoreRules;

use super::place::Place;
use crate::names::provider_name;
use domain::setup::Rule;
use rules::take_rules;
use serde_json::{Map, Value, json};
use std::path::PathBuf;

/// How much of a file is understood.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Whole,
    /// See [`crate::Layer::as_released`].
    AsReleased,
}

#[derive(Default)]
pub struct Translated {
    /// These have the shape of skein's own config.
    pub settings: Value,
    /// These are in order, and the last that matches counts.
    pub rules: Vec<Rule>,
    /// How many of those, at their start, come from `more_rules.tools`, which has their exceptions too.
    pub rules_from_tools: usize,
    pub more_rules: MoreRules,
    pub definitions: Vec<Definition>,
    pub instructions: Vec<PathBuf>,
    /// More folders to look for skills in.
    pub skill_folders: Vec<PathBuf>,
    /// The providers that are not to be offered.
    pub provider_policies: Policies,
    /// The MCP servers that are not to be used.
    pub server_policies: Policies,
    /// Each provider's key, where it is written in the file.
    pub keys: Vec<(String, String)>,
    pub unsupported: Vec<String>,
}

pub(super) fn translate(mut theirs: Value, place: Place<'_>, reading: Reading) -> Translated {
    let theirs = &mut theirs;
    let mut ours = Translated::default();
    let newer = if reading == Reading::Whole { ours.take_version_2(theirs) } else { json!({}) };
    ours.settings = json!({
        "model": model_name(take(theirs, "model")),
        "small_model": model_name(take(theirs, "small_model")),
        "agent": take(theirs, "default_agent"),
    });
    for (name, provider) in take_table(theirs, "provider") {
        ours.settings["providers"][provider_name(&name)] = ours.provider(&name, provider);
    }
    for (name, server) in take_table(theirs, "mcp") {
        ours.settings["mcp"][&name] = ours.server(&name, server);
    }
    ours.tools(take(theirs, "tools"));
    ours.permissions(take(theirs, "permission"));
    ours.more_rules.tables.extend(take_rules(theirs).into_iter().map(|(_, table)| table));
    ours.policies(theirs);
    ours.define(DefinitionKind::Agent, take_table(theirs, "mode"));
    ours.define(DefinitionKind::Agent, take_table(theirs, "agent"));
    ours.define(DefinitionKind::Command, take_table(theirs, "command"));
    ours.define_in_version_2(DefinitionKind::Agent, take_table(theirs, "agents"));
    ours.define_in_version_2(DefinitionKind::Command, take_table(theirs, "commands"));
    ours.locate_instructions(take(theirs, "instructions"), place);
    ours.locate_skills(take(theirs, "skills"), place);

    // These are under `tui` in opencode.json, and at the top of tui.json and cli.json.
    let mut tui = take(theirs, "tui");
    ours.interface(&mut tui);
    ours.leftovers("tui.", &tui);
    ours.interface(theirs);
    ours.leftovers("", theirs);
    tidy(&mut ours.settings);
    merge(&mut ours.settings, newer);
    ours
}

impl Translated {
    /// Names as not supported all that is still in `rest`.
    fn leftovers(&mut self, prefix: &str, rest: &Value) {
        let Value::Object(fields) = rest else {
            if !rest.is_null() {
                self.unsupported.push(format!("{}, which is not a table", prefix.trim_end_matches('.')));
            }
            return;
        };
        for (key, value) in fields {
            if key != "$schema" && key != "name" && !is_empty_table(value) {
                self.unsupported.push(format!("{prefix}{key}"));
            }
        }
    }

    fn provider(&mut self, name: &str, mut theirs: Value) -> Value {
        let prefix = format!("provider.{name}.");
        let api = match take(&mut theirs, "npm").as_str() {
            None => None,
            Some("@ai-sdk/anthropic") => Some("anthropic"),
            Some("@ai-sdk/openai") => Some("responses"),
            Some("@ai-sdk/openai-compatible" | "@openrouter/ai-sdk-provider") => Some("chat"),
            Some(other) => {
                self.unsupported.push(format!("{prefix}npm ({other}); Chat Completions is tried"));
                None
            }
        };
        let mut options = take(&mut theirs, "options");
        let key = take(&mut options, "apiKey");
        let key_variable = key.as_str().and_then(|key| key.strip_prefix("{env:")?.strip_suffix('}'));
        if let Some(key) = key.as_str()
            && key_variable.is_none()
        {
            self.keys.push((provider_name(name).into(), key.into()));
        }
        let mut ours = json!({
            "api": api,
            "base_url": take(&mut options, "baseURL"),
            "api_key_env": key_variable,
            "first_byte_timeout": take_timeout(&mut options),
        });
        for (id, model) in take_table(&mut theirs, "models") {
            ours["models"][&id] = self.model(&format!("{prefix}models.{id}."), model);
        }
        self.leftovers(&format!("{prefix}options."), &options);
        self.leftovers(&prefix, &theirs);
        ours
    }

    fn model(&mut self, prefix: &str, mut theirs: Value) -> Value {
        let limit = take(&mut theirs, "limit");
        let ours = json!({
            "context": tokens(&limit["context"]),
            "output": tokens(&limit["output"]),
            "price": self.price(prefix, take(&mut theirs, "cost")),
            "reasoning": take(&mut theirs, "reasoning").as_bool().map(|does| if does { "effort" } else { "none" }),
            "effort": theirs.get_mut("options").map(|options| take(options, "reasoningEffort")),
            // This is always set, which keeps a model with no other setting in the list.
            "images": take(&mut theirs, "attachment").as_bool().unwrap_or(true),
        });
        take(&mut theirs, "tool_call");
        self.leftovers(prefix, &theirs);
        ours
    }

    fn price(&mut self, prefix: &str, mut cost: Value) -> Value {
        if let Value::Array(tiers) = cost {
            if tiers.len() > 1 {
                self.unsupported.push(format!("{prefix}cost, apart from its lowest tier"));
            }
            cost = tiers.into_iter().min_by_key(|tier| tier["tier"]["size"].as_u64()).unwrap_or_default();
        }
        let either = |old: &str, new: &str| cost.get(old).unwrap_or(&cost["cache"][new]).clone();
        json!({
            "input": cost["input"],
            "output": cost["output"],
            "cache_read": either("cache_read", "read"),
            "cache_write": either("cache_write", "write"),
        })
    }

    fn server(&mut self, name: &str, mut theirs: Value) -> Value {
        let mut ours = json!({ "env": take(&mut theirs, "environment"), "timeout": take_timeout(&mut theirs) });
        for key in ["command", "url", "headers", "enabled"] {
            ours[key] = take(&mut theirs, key);
        }
        take(&mut theirs, "type");
        self.leftovers(&format!("mcp.{name}."), &theirs);
        ours
    }

    fn locate_instructions(&mut self, names: Value, place: Place<'_>) {
        for name in items(names) {
            match name.as_str().and_then(|name| place.locate(name)) {
                Some(path) => self.instructions.push(path),
                None => self.unsupported.push(format!("instructions {name}, which is not one file")),
            }
        }
    }

    /// Version 1 has `{paths, urls}`, and version 2 one list of both.
    fn locate_skills(&mut self, mut theirs: Value, place: Place<'_>) {
        let names = if theirs.is_object() { take(&mut theirs, "paths") } else { std::mem::take(&mut theirs) };
        self.leftovers("skills.", &theirs);
        for name in items(names) {
            match name.as_str().and_then(|name| place.locate(name)).filter(|path| path.is_dir()) {
                Some(folder) => self.skill_folders.push(folder),
                None => self.unsupported.push(format!("skills {name}, which is not a folder here")),
            }
        }
    }
}

/// Writes each number such as `60000.0` as `60000`. JavaScript, which these files are written for, sees no difference.
pub fn whole_numbers(json: &mut Value) {
    match json {
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().unwrap_or_default();
            if float as i64 as f64 == float {
                *json = (float as i64).into();
            }
        }
        Value::Array(items) => {
            for item in items {
                whole_numbers(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                whole_numbers(field);
            }
        }
        _ => {}
    }
}

/// Tables are merged key by key, and any other value is replaced.
pub fn merge(under: &mut Value, over: Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                merge(under.entry(key).or_insert(Value::Null), value);
            }
        }
        (under, over) => *under = over,
    }
}

/// One value stands for a list of it.
fn items(json: Value) -> Vec<Value> {
    match json {
        Value::Null => Vec::new(),
        Value::Array(items) => items,
        one => vec![one],
    }
}

/// Null if there is no such key.
fn take(json: &mut Value, key: &str) -> Value {
    json.as_object_mut().and_then(|fields| fields.shift_remove(key)).unwrap_or_default()
}

/// Any other value than a table stays in place, and so is named as not supported.
fn take_table(json: &mut Value, key: &str) -> Map<String, Value> {
    if json[key].is_object() { entries(take(json, key)) } else { Map::new() }
}

fn entries(json: Value) -> Map<String, Value> {
    if let Value::Object(fields) = json { fields } else { Map::new() }
}

fn is_empty_table(json: &Value) -> bool {
    json.as_object().is_some_and(Map::is_empty)
}

fn model_name(theirs: Value) -> Value {
    match theirs.as_str().and_then(|name| name.split_once('/')) {
        Some((provider, id)) => format!("{}/{id}", provider_name(provider)).into(),
        None => theirs,
    }
}

/// Any other value than a number of milliseconds stays in place, and so is named as not supported.
fn take_timeout(json: &mut Value) -> Value {
    let Some(ms) = json["timeout"].as_u64() else { return Value::Null };
    take(json, "timeout");
    span(ms)
}

fn span(ms: u64) -> Value {
    format!("{ms}ms").into()
}

fn tokens(theirs: &Value) -> Value {
    match theirs.as_f64() {
        // Their 0 means that it is not known.
        Some(tokens) if tokens < 1.0 => Value::Null,
        Some(tokens) => (tokens as u64).into(),
        None => theirs.clone(),
    }
}

/// Removes what is null, and the tables that are then empty.
fn tidy(json: &mut Value) {
    if let Value::Object(fields) = json {
        fields.retain(|_, value| {
            tidy(value);
            !value.is_null() && !is_empty_table(value)
        });
    }
}
