//! opencode's config, which lies underneath ours.

use super::json;
use super::rules::RuleFile;
use super::trust::Trust;
use crate::file::agent::describe_rule;
use crate::file::providers::{ModelSettings, Provider};
use crate::file::table::Table;
use crate::file::top::{File, Opencode};
use crate::file::values::plain_name;
use domain::setup::{Action, OUTSIDE, Rule};
use opencode::{Definition, Layer, Policies, Translated};
use serde_json::{Value, json};
use std::path::PathBuf;

/// A setting that is wrong is left out, and the rest are read again. Past this many the file is of no use.
const WRONG_SETTINGS_MAX: usize = 100;

/// Whose word a definition or a Markdown file is. Only the user's can widen a permission.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    User,
    Project,
}

/// An agent or a command that is defined in one of opencode's config files.
pub(crate) struct Defined {
    pub(crate) definition: Definition,
    pub(crate) path: PathBuf,
    pub(crate) author: Author,
}

/// What `skein config` shows of one file. It holds nothing from the environment.
pub(super) struct Shown {
    pub(super) path: PathBuf,
    pub(super) settings: Value,
    pub(super) rules: Vec<Rule>,
}

/// What opencode's files add that a [`File`] has no place for.
#[derive(Default)]
pub(crate) struct Inherited {
    /// What `opencode.allow_all` comes to. The rules of the files follow these.
    pub(crate) base_rules: Vec<Rule>,
    pub(super) rule_files: Vec<RuleFile>,
    pub(crate) definitions: Vec<Defined>,
    pub(crate) instructions: Vec<PathBuf>,
    pub(crate) skill_folders: Vec<(PathBuf, Author)>,
    /// One for each file, so that none can undo another's denial.
    pub(super) provider_policies: Vec<Policies>,
    server_policies: Vec<Policies>,
    /// Each provider's name and key.
    pub(crate) keys: Vec<(String, String)>,
    /// The first agent that the user's own files name.
    pub(super) users_agent: Option<String>,
    pub(super) shown: Vec<Shown>,
    /// Each setting that has no effect, after the file that it is in.
    pub(super) unsupported: Vec<(PathBuf, String)>,
}

/// Describes the settings in a project's file that need trust.
pub(super) fn needs_trust(layer: &Layer) -> Vec<String> {
    let mut translated = layer.translate_without_env();
    let mut lines = withhold(&mut translated);
    for agent in translated.definitions.iter().filter(|agent| widens_permissions(agent)) {
        lines.push(format!("agent.{} = {}", agent.name.escape_debug(), agent.head));
    }
    // A variable can carry a secret to the model, or spell any other setting.
    for (key, value) in json::flatten("", layer.as_written()) {
        let is_listed_already = key.starts_with("mcp.") || key.ends_with(".apiKey");
        if value.to_string().contains("{env:") && !is_listed_already {
            lines.push(format!("{key} = {value}"));
        }
    }
    lines.iter().map(|line| domain::text::printable(line)).collect()
}

/// Takes out of a project's file whatever needs trust, and describes it.
fn withhold(translated: &mut Translated) -> Vec<String> {
    let mut lines: Vec<_> = translated.rules.drain(..).map(|rule| describe_rule(&rule)).collect();
    let Some(settings) = translated.settings.as_object_mut() else { return lines };
    for key in File::trusted_keys() {
        if let Some(value) = settings.remove(key) {
            lines.extend(describe(key, &value));
        }
    }
    if let Some(Value::Object(providers)) = settings.get_mut("providers") {
        providers.retain(|name, provider| {
            let mut is_harmless = true;
            for key in Provider::trusted_keys() {
                if let Some(value) = provider.get(key) {
                    lines.extend(describe(&format!("providers.{name}.{key}"), value));
                    is_harmless = false;
                }
            }
            for (id, model) in provider["models"].as_object().into_iter().flatten() {
                for key in ModelSettings::trusted_keys().filter(|key| model.get(key).is_some()) {
                    lines.extend(describe(&format!("providers.{name}.models.{id}.{key}"), &model[key]));
                    is_harmless = false;
                }
            }
            is_harmless
        });
    }
    lines
}

fn describe(key: &str, value: &Value) -> Vec<String> {
    json::flatten(key, value).iter().map(|(key, value)| format!("{} = {value}", key.escape_debug())).collect()
}

fn widens_permissions(agent: &Definition) -> bool {
    agent.head.contains("\"allow\"")
}

/// A record of trust quotes only an agent's head.
fn has_unshown_rules(agent: &Definition) -> bool {
    agent.more.values().any(|value| value.to_string().to_lowercase().contains("allow"))
}

/// Takes out of a project's file what it may not set.
fn screen(translated: &mut Translated, trust: &Trust) {
    // A stored key serves every project, so none may supply one.
    translated.keys.clear();
    if let Some(settings) = translated.settings.as_object_mut() {
        for key in File::user_only_keys() {
            settings.remove(key);
        }
    }
    if !matches!(trust, Trust::Given) {
        withhold(translated);
    }
}

impl Inherited {
    pub(super) fn new(opencode: &Opencode) -> Self {
        let mut inherited = Self::default();
        if opencode.allow_all == Some(true) {
            inherited.base_rules = vec![
                Rule::new("*", "*", Action::Allow),
                Rule::new(OUTSIDE, "*", Action::Ask),
                Rule::new("recall", "everywhere", Action::Ask),
            ];
        }
        inherited
    }

    /// Returns the settings that our own files have too, and keeps the rest.
    pub(super) fn read(&mut self, layers: &[Layer], trust: &Trust) -> File {
        let mut settings = json!({});
        for layer in layers {
            opencode::merge(&mut settings, self.read_layer(layer, trust));
        }
        self.drop_wrong_servers(&mut settings);
        self.parse(settings)
    }

    fn read_layer(&mut self, layer: &Layer, trust: &Trust) -> Value {
        let is_users = layer.project.is_none();
        let is_trusted = matches!(trust, Trust::Given);
        let mut used = if is_users || is_trusted { layer.translate() } else { layer.translate_without_env() };
        let mut shown = layer.translate_without_env();
        self.rule_files.push(RuleFile {
            path: layer.path.clone(),
            author: if is_users { Author::User } else { Author::Project },
            convention: rules::Convention::Opencode,
            is_trusted: is_users || is_trusted,
            rules: used.rules.split_off(used.rules_from_tools),
            more: std::mem::take(&mut used.more_rules),
        });
        if !is_users {
            screen(&mut used, trust);
            screen(&mut shown, trust);
        } else if let Some(agent) = used.settings["agent"].as_str() {
            self.users_agent = Some(agent.into());
        }

        if let Some(Value::Object(servers)) = shown.settings.get_mut("mcp") {
            *servers = std::mem::take(servers).into_iter().map(|(name, server)| (plain_name(&name), server)).collect();
        }
        self.shown.push(Shown { path: layer.path.clone(), settings: shown.settings, rules: shown.rules });
        self.unsupported.extend(shown.unsupported.into_iter().map(|key| (layer.path.clone(), key)));
        for definition in used.definitions {
            // Trust covers only what the user was shown, which is the agents that widen a permission.
            let is_adopted = is_trusted && widens_permissions(&definition) && !has_unshown_rules(&definition);
            let author = if is_users || is_adopted { Author::User } else { Author::Project };
            self.definitions.push(Defined { definition, path: layer.path.clone(), author });
        }
        self.instructions.extend(used.instructions);
        let author = if is_users { Author::User } else { Author::Project };
        self.skill_folders.extend(used.skill_folders.into_iter().map(|folder| (folder, author)));
        self.provider_policies.push(used.provider_policies);
        self.server_policies.push(used.server_policies);
        self.keys.extend(used.keys);
        used.settings
    }

    /// One wrong server must not cost the others, and an error in the whole table would not say which it is.
    fn drop_wrong_servers(&mut self, settings: &mut Value) {
        let Some(Value::Object(servers)) = settings.get_mut("mcp") else { return };
        for (name, server) in std::mem::take(servers) {
            if self.server_policies.iter().any(|policies| policies.denies(&name)) {
                self.reject(&["mcp".into(), plain_name(&name)], &"one of the `policies` denies it");
                continue;
            }
            let name = plain_name(&name);
            match serde_json::from_value::<File>(json!({ "mcp": { &name: server } })) {
                Ok(_) => {
                    servers.insert(name, server);
                }
                Err(error) => self.reject(&["mcp".into(), name], &error),
            }
        }
    }

    fn parse(&mut self, mut settings: Value) -> File {
        for _ in 0..WRONG_SETTINGS_MAX {
            let error = match serde_path_to_error::deserialize(&settings) {
                Ok(file) => return file,
                Err(error) => error,
            };
            let path: Vec<_> = error.path().iter().map(ToString::to_string).collect();
            self.reject(&path, error.inner());
            json::remove(&mut settings, &path);
        }
        File::default()
    }

    /// Lists a wrong setting as not supported, under the last file that has it.
    fn reject(&mut self, key: &[String], error: &dyn std::fmt::Display) {
        let mut source = PathBuf::from("opencode's config");
        for shown in &mut self.shown {
            if json::contains(&shown.settings, key) && json::remove(&mut shown.settings, key) {
                source.clone_from(&shown.path);
            }
        }
        self.unsupported.push((source, format!("{}: {error}", key.join("."))));
    }
}
