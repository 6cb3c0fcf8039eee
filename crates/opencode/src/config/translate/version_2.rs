//! The models, providers and MCP servers of opencode 2's config. One file may mix them with version 1's.

use super::{Translated, items, merge, model_name, span, take, take_table, take_timeout, tidy, tokens, whole_numbers};
use crate::names::provider_name;
use domain::Effort;
use serde_json::{Map, Value, json};

/// skein's own default, for a server whose config limits only its start.
const CALL_MS: u64 = 120_000;

impl Translated {
    /// Takes out of `theirs` all that has version 2's shape, and gives it as our settings.
    pub(super) fn take_version_2(&mut self, theirs: &mut Value) -> Value {
        whole_numbers(theirs);
        let mut ours = json!({});
        for (name, provider) in take_table(theirs, "providers") {
            ours["providers"][provider_name(&name)] = self.provider_2(&name, provider);
        }
        self.take_models(theirs, &mut ours);
        if let Some(mcp) = theirs.get_mut("mcp") {
            ours["mcp"] = self.take_servers(mcp);
        }
        tidy(&mut ours);
        ours
    }

    fn take_models(&mut self, theirs: &mut Value, ours: &mut Value) {
        let mut chosen = vec![("model", take(theirs, "model")), ("small_model", take(theirs, "small_model"))];
        for table in ["agent", "agents", "command", "commands"] {
            let Some(Value::Object(definitions)) = theirs.get_mut(table) else { continue };
            if let Some(title) = definitions.get_mut("title").filter(|_| table.starts_with("agent")) {
                chosen.push(("small_model", take(title, "model")));
            }
            definitions.retain(|name, definition| name != "title" || !super::is_empty_table(definition));
            for (name, definition) in definitions {
                let Some(model) = definition.get_mut("model") else { continue };
                let (plain, variant) = split_variant(model.take());
                *model = plain;
                self.unsupported.extend(variant.map(|variant| format!("{table}.{name}.model's variant {variant}")));
            }
        }
        for (key, model) in chosen.into_iter().filter(|(_, model)| !model.is_null()) {
            let (plain, variant) = split_variant(model);
            let name = model_name(plain);
            // The variants that opencode makes for a model are named after efforts.
            let effort = Effort::ALL.into_iter().map(Effort::name).find(|effort| Some(*effort) == variant.as_deref());
            match name.as_str().and_then(|name| name.split_once('/')).zip(effort) {
                Some(((provider, id), effort)) => ours["providers"][provider]["models"][id]["effort"] = effort.into(),
                None => self.unsupported.extend(variant.map(|variant| format!("{key}'s variant {variant}"))),
            }
            ours[key] = name;
        }
    }

    fn provider_2(&mut self, name: &str, mut theirs: Value) -> Value {
        let prefix = format!("providers.{name}.");
        let package = take(&mut theirs, "package");
        let api = package.as_str().and_then(api_of);
        if api.is_none() && !package.is_null() {
            self.unsupported.push(format!("{prefix}package ({package}); Chat Completions is tried"));
        }
        let mut settings = take(&mut theirs, "settings");
        let mut variables = items(take(&mut theirs, "env"));
        if let Some(key) = take(&mut settings, "apiKey").as_str() {
            match key.strip_prefix("{env:").and_then(|rest| rest.strip_suffix('}')) {
                Some(variable) => variables = vec![variable.into()],
                None => self.keys.push((provider_name(name).into(), key.into())),
            }
        }
        if variables.len() > 1 {
            self.unsupported.push(format!("{prefix}env, apart from its first variable"));
        }
        let mut ours = json!({
            "api": api,
            "base_url": take(&mut settings, "baseURL"),
            "api_key_env": variables.first(),
            "first_byte_timeout": take_timeout(&mut settings),
            "headers": take(&mut theirs, "headers"),
            "body": take(&mut theirs, "body"),
        });
        for (id, model) in take_table(&mut theirs, "models") {
            if model["disabled"] != true {
                ours["models"][&id] = self.model_2(&format!("{prefix}models.{id}."), &id, model);
            }
        }
        self.leftovers(&format!("{prefix}settings."), &settings);
        self.leftovers(&prefix, &theirs);
        ours
    }

    fn model_2(&mut self, prefix: &str, id: &str, mut theirs: Value) -> Value {
        let limit = take(&mut theirs, "limit");
        let capabilities = take(&mut theirs, "capabilities");
        let reasons = capabilities["reasoning"]["supported"].as_bool();
        let mut settings = take(&mut theirs, "settings");
        let mut ours = json!({
            "context": tokens(&limit["context"]),
            "output": tokens(&limit["output"]),
            "price": self.price(prefix, take(&mut theirs, "cost")),
            "reasoning": reasons.map(|does| if does { "effort" } else { "none" }),
            "effort": take(&mut settings, "reasoningEffort"),
            // This is always set, which keeps a model with no other setting in the list.
            "images": capabilities["input"].as_array().is_none_or(|kinds| kinds.iter().any(|kind| kind == "image")),
            "headers": take(&mut theirs, "headers"),
            "body": take(&mut theirs, "body"),
        });
        let served_as = take(&mut theirs, "modelID");
        if !served_as.is_null() && served_as != id {
            merge(&mut ours["body"], json!({ "model": served_as }));
        }
        take(&mut theirs, "disabled");
        self.leftovers(&format!("{prefix}settings."), &settings);
        self.leftovers(prefix, &theirs);
        ours
    }

    /// Version 1's servers stay in `mcp`, less any of version 2's keys.
    fn take_servers(&mut self, mcp: &mut Value) -> Value {
        let mut shared = |key: &str| if is_server(&mcp[key]) { Map::new() } else { take_table(mcp, key) };
        let default_timeout = shared("timeout").into();
        let servers = shared("servers");
        let mut ours = json!({});
        for (name, server) in mcp.as_object_mut().into_iter().flatten() {
            ours[name] = take_server_keys(server, &default_timeout);
        }
        for (name, mut server) in servers {
            let newer = take_server_keys(&mut server, &default_timeout);
            ours[&name] = self.server(&format!("servers.{name}"), server);
            merge(&mut ours[&name], newer);
        }
        ours
    }
}

/// Version 1 lets a server have any name, `servers` included.
fn is_server(json: &Value) -> bool {
    json["type"].is_string() || json["command"].is_array() || json["url"].is_string() || json["enabled"].is_boolean()
}

fn take_server_keys(server: &mut Value, default_timeout: &Value) -> Value {
    let mut timeout = default_timeout.clone();
    match &server["timeout"] {
        Value::Object(_) => merge(&mut timeout, take(server, "timeout")),
        // A plain number is read as version 1's.
        Value::Number(_) => timeout = Value::Null,
        _ => {}
    }
    let disabled = take(server, "disabled");
    let mut ours = json!({
        // A value that is not `false` may be meant to disable it.
        "enabled": (!disabled.is_null() && disabled != false).then_some(false),
        "cwd": take(server, "cwd"),
        "timeout": one_timeout(timeout),
    });
    tidy(&mut ours);
    ours
}

/// skein has one limit for a server's start and for each call, so it is the longest of theirs.
fn one_timeout(theirs: Value) -> Value {
    // One with any other value is passed on, to be named as wrong.
    let is_read = |parts: &&Map<String, Value>| !parts.is_empty() && parts.values().all(Value::is_u64);
    let Some(parts) = theirs.as_object().filter(is_read) else { return theirs };
    let call_ms = theirs["execution"].as_u64().unwrap_or(CALL_MS);
    span(parts.values().filter_map(Value::as_u64).fold(call_ms, u64::max))
}

/// Reads `provider/model#variant` or `{providerID, model, variant}`. Any other value is given back as it is.
fn split_variant(model: Value) -> (Value, Option<String>) {
    if let Some((name, variant)) = model.as_str().and_then(|name| name.split_once('#')) {
        return (name.into(), Some(variant.into()));
    }
    match (model["providerID"].as_str(), model["model"].as_str()) {
        (Some(provider), Some(id)) => (format!("{provider}/{id}").into(), model["variant"].as_str().map(String::from)),
        _ => (model, None),
    }
}

/// The wire protocol of one of opencode's own packages, or of the AI SDK's.
fn api_of(package: &str) -> Option<&'static str> {
    let name = ["@ai-sdk/", "/ai/providers/"].into_iter().find_map(|start| Some(package.split_once(start)?.1));
    match name.unwrap_or(package) {
        "anthropic" | "anthropic-compatible" => Some("anthropic"),
        "openai" | "openai/responses" | "openai-compatible/responses" | "openai-compatible-responses" => {
            Some("responses")
        }
        "openai-compatible" | "openai/chat" | "openrouter" | "aisdk:@openrouter/ai-sdk-provider" => Some("chat"),
        _ => None,
    }
}
