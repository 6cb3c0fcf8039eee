//! Each setting's value, and where it came from.

use crate::Config;
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

/// A JSON schema for `config.toml`. It also has the defaults.
pub const SCHEMA: &str = include_str!("../config.schema.json");

#[derive(Serialize)]
pub struct Setting {
    pub key: String,
    pub value: Value,
    pub source: String,
}

#[derive(Serialize)]
pub struct Unsupported {
    pub key: String,
    pub source: String,
}

#[derive(Serialize)]
pub struct Listing {
    pub settings: Vec<Setting>,
    /// opencode's rules, agents and commands, under opencode's keys.
    pub inherited: Vec<Setting>,
    pub unsupported: Vec<Unsupported>,
}

pub(crate) fn flatten(path: &str, json: &Value, take: &mut dyn FnMut(&str, &Value)) {
    let Value::Object(fields) = json else { return take(path, json) };
    for (key, value) in fields {
        let is_bare = key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let key = if is_bare { key.clone() } else { format!("{key:?}") };
        flatten(&if path.is_empty() { key } else { format!("{path}.{key}") }, value, take);
    }
}

fn defaults(schema: &Value, root: &Value) -> Value {
    let schema = schema["$ref"]
        .as_str()
        .and_then(|name| root.pointer(&name[1..]))
        .filter(|_| schema.get("default").is_none())
        .unwrap_or(schema);
    match schema["properties"].as_object() {
        Some(properties) => properties.iter().map(|(key, inner)| (key, defaults(inner, root))).collect(),
        None => schema["default"].clone(),
    }
}

fn written(path: &Path) -> Value {
    let text = host::files::decode(&host::files::read_capped(path, crate::file::FILE_BYTES_MAX).unwrap_or_default());
    toml::from_str(&text).unwrap_or_default()
}

impl Config {
    pub fn listing(&self, directory: &Path) -> Listing {
        let (schema, mut all) = (serde_json::from_str(SCHEMA).unwrap_or_default(), BTreeMap::new());
        let mut add = |source: &str, json: &Value| {
            flatten("", json, &mut |key, value| {
                let is_secret = key.split('.').any(|name| name == "env" || name == "headers");
                let value =
                    match value.as_str().filter(|text| crate::file::is_address(text) && text.contains(['@', '?'])) {
                        _ if is_secret => "(hidden)".into(),
                        Some(url) => format!("{} (the rest is hidden)", crate::providers::authority(url)).into(),
                        None => value.clone(),
                    };
                all.extend(
                    (!value.is_null())
                        .then(|| (key.to_owned(), Setting { key: key.into(), value, source: source.into() })),
                );
            });
        };
        add("default", &defaults(&schema, &schema));
        self.inherited.shown.iter().for_each(|(path, settings)| add(&path.to_string_lossy(), settings));
        add(&self.home.config_file().to_string_lossy(), &written(&self.home.config_file()));
        if let Some(path) = crate::project_file(&self.home, directory) {
            let mut project = written(&path);
            if let Some(settings) = project.as_object_mut() {
                let is_held =
                    |key: &str| self.untrusted.is_some() && ["permission", "mcp", "after_edit"].contains(&key);
                settings.retain(|key, _| !self.ignored.contains(&key.as_str()) && !is_held(key));
                let providers =
                    settings.get_mut("providers").and_then(Value::as_object_mut).filter(|_| self.untrusted.is_some());
                providers.into_iter().for_each(|all| {
                    all.retain(|_, provider| provider.get("base_url").or(provider.get("api_key_env")).is_none())
                });
            }
            add(&path.to_string_lossy(), &project);
        }
        let variables = crate::providers::KNOWN
            .iter()
            .filter_map(|known| Some((known.url_variable?, serde_json::json!(["providers", known.name, "base_url"]))));
        for (name, key) in variables.chain([("SKEIN_MODEL", serde_json::json!(["model"]))]) {
            let keys = key.as_array().into_iter().flatten().filter_map(Value::as_str).rev();
            add(
                &format!("${name}"),
                &keys.fold(crate::model::variable(name).into(), |inner: Value, key| serde_json::json!({ key: inner })),
            );
        }
        let rules = self.inherited.shown_rules.iter().map(|(path, rule)| {
            (path, serde_json::json!({ "permission": { &rule.tool: { &rule.pattern: rule.action } } }))
        });
        let defined = self.inherited.definitions.iter();
        let defined =
            defined.map(|(item, path, _)| (path, serde_json::json!({ item.kind: { &item.name: "defined" } })));
        let mut inherited = Vec::new();
        for (path, json) in rules.chain(defined) {
            flatten("", &json, &mut |key, value| {
                inherited.push(Setting { key: key.into(), value: value.clone(), source: path.display().to_string() });
            });
        }
        let unsupported = self
            .inherited
            .unsupported
            .iter()
            .map(|(path, key)| Unsupported { key: key.clone(), source: path.display().to_string() });
        Listing { settings: all.into_values().collect(), inherited, unsupported: unsupported.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// serde's complaint about a key that is not known lists those that are.
    fn check(schema: &Value, root: &Value, wrap: &dyn Fn(Value) -> Value) {
        let schema = schema["$ref"].as_str().map_or(schema, |name| root.pointer(&name[1..]).unwrap());
        if let Some(properties) = schema["properties"].as_object() {
            let error = serde_json::from_value::<crate::file::File>(wrap(json!({ "?": 0 }))).unwrap_err().to_string();
            let mut known: Vec<_> = error.split('`').skip(3).step_by(2).collect();
            let mut listed: Vec<_> = properties.keys().map(String::as_str).collect();
            let _ = (known.sort(), listed.sort());
            assert_eq!(listed, known, "at {}", wrap(json!({})));
            properties.iter().for_each(|(key, inner)| check(inner, root, &|value| wrap(json!({ key: value }))));
        } else if let Some(inner) = schema.get("additionalProperties") {
            check(inner, root, &|value| wrap(json!({ "any": value })));
        } else if let Some(inner) = schema.get("items") {
            check(inner, root, &|value| wrap(json!([value])));
        }
    }

    #[test]
    fn the_schema_has_every_key_and_its_defaults_are_the_real_ones() {
        let schema = serde_json::from_str(SCHEMA).unwrap();
        check(&schema, &schema, &|value| value);
        let settings = |file| {
            let mut config =
                Config { merged: file, ..Config::of_user(&host::Home::at(Path::new("/nonexistent"))).unwrap() };
            format!("{:?}", (config.tree(1 << 30), config.interface(), config.setup(Path::new("/nonexistent"))))
        };
        let mut written = json!({});
        flatten("", &defaults(&schema, &schema), &mut |key, value| {
            if !value.is_null() {
                *key.split('.').fold(&mut written, |json, key| &mut json[key]) = value.clone();
            }
        });
        assert_eq!(settings(serde_json::from_value(written).unwrap()), settings(Default::default()));
    }
}
