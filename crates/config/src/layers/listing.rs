//! Each setting's value, and where it came from.

use super::inherited::Inherited;
use super::json;
use super::stack::{Stack, project_file};
use crate::environment::variable;
use crate::file::values::{authority, is_address};
use crate::file::{read, schema};
use host::Home;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

/// The values of these keys, and those in tables of these names, may hold secrets.
const SECRET_NAMES: [&str; 3] = ["env", "headers", "key_command"];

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
    pub hooks: Vec<crate::ListedHook>,
    pub documents: Vec<ListedDocument>,
}

#[derive(Clone, Serialize)]
pub struct ListedDocument {
    /// `instructions`, `agent`, `command`, `skill` or `plugins`.
    pub kind: &'static str,
    pub name: String,
    pub source: String,
    /// What of it is not honoured, or holds only sometimes.
    pub remarks: Vec<String>,
}

/// An environment variable that overrides a key of the files.
pub(crate) struct Override {
    pub(crate) variable: &'static str,
    pub(crate) key: String,
}

impl Listing {
    pub(crate) fn new(home: &Home, directory: &Path, stack: &Stack, overrides: &[Override]) -> Self {
        let mut settings = Settings::default();
        settings.add("default", "", &schema::defaults());
        for shown in stack.other_servers.shown.iter().chain(&stack.inherited.shown) {
            settings.add_file(&shown.path, &shown.settings);
        }
        settings.add_file(&home.config_file(), &as_written(&home.config_file()));
        if let Some(path) = project_file(home, directory) {
            let mut project = as_written(&path);
            for key in &stack.left_out {
                if json::contains(&project, key) {
                    json::remove(&mut project, key);
                }
            }
            settings.add_file(&path, &project);
        }
        for Override { variable: name, key } in overrides {
            settings.add(&format!("${name}"), key, &variable(name).into());
        }

        let unsupported = stack.inherited.unsupported.iter().chain(&stack.other_servers.unsupported);
        Self {
            settings: settings.0.into_values().collect(),
            documents: Vec::new(),
            inherited: rules_and_definitions(&stack.inherited),
            hooks: Vec::new(),
            unsupported: unsupported
                .map(|(path, key)| Unsupported { key: key.clone(), source: path.display().to_string() })
                .collect(),
        }
    }

    pub fn setting(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.key == key)
    }
}

/// The last setting of each key.
#[derive(Default)]
struct Settings(BTreeMap<String, Setting>);

impl Settings {
    fn add_file(&mut self, path: &Path, json: &Value) {
        self.add(&path.to_string_lossy(), "", json);
    }

    fn add(&mut self, source: &str, prefix: &str, json: &Value) {
        for (key, value) in json::flatten(prefix, json) {
            if !value.is_null() {
                let value = without_secrets(&key, value);
                self.0.insert(key.clone(), Setting { key, value, source: source.into() });
            }
        }
    }
}

fn without_secrets(key: &str, value: &Value) -> Value {
    if key.split('.').any(|name| SECRET_NAMES.contains(&name)) {
        return "(hidden)".into();
    }
    match value.as_str() {
        Some(url) if is_address(url) && url.contains(['@', '?']) => {
            format!("{} (the rest is hidden)", authority(url)).into()
        }
        _ => value.clone(),
    }
}

/// The file has been read once already, so an error here means that it has just changed.
fn as_written(path: &Path) -> Value {
    toml::from_str(&read::text(path).unwrap_or_default()).unwrap_or_default()
}

fn rules_and_definitions(inherited: &Inherited) -> Vec<Setting> {
    let mut settings = Vec::new();
    let mut add = |path: &Path, json: Value| {
        for (key, value) in json::flatten("", &json) {
            settings.push(Setting { key, value: value.clone(), source: path.display().to_string() });
        }
    };
    for shown in &inherited.shown {
        for rule in &shown.rules {
            add(&shown.path, json!({ "permission": { &rule.tool: { &rule.pattern: rule.action } } }));
        }
    }
    for defined in &inherited.definitions {
        let definition = &defined.definition;
        add(&defined.path, json!({ definition.kind.name(): { &definition.name: "defined" } }));
    }
    settings
}
