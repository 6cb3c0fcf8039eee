//! One `hooks.json`, or one of Claude Code's `settings.json`.

use super::passed_over;
use super::sources::{Program, Source};
use crate::layers::rules::{AllRules, marked};
use ::hooks::Definitions;
use domain::Constraint;
use domain::hooks::EventHook;
use domain::setup::RuleSource;
use domain::text::{counted, one_line};
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use rules::{Convention, Reader};
use serde_json::{Map, Value};
use std::collections::HashSet;

/// The same as for our own config.
const FILE_BYTES_MAX: u64 = 1 << 20;

/// A key is quoted this far.
const KEY_BYTES_MAX: usize = 60;

pub(super) struct HookFile {
    pub(super) source: Source,
    pub(super) hooks: Vec<EventHook>,
    pub(super) disables_hooks: bool,
    /// See [`Definitions`] for these two.
    pub(super) problems: Vec<String>,
    pub(super) unsupported: Vec<String>,
    /// The lists `deny` and `ask`.
    restrictions: Map<String, Value>,
    /// Why some of its denials may not have been read.
    doubt: Option<String>,
}

impl HookFile {
    pub(super) fn read(source: Source) -> Self {
        let read = host::files::read_capped(&source.path, FILE_BYTES_MAX).map(|bytes| host::files::decode(&bytes));
        let mut file = Self {
            source,
            hooks: Vec::new(),
            disables_hooks: false,
            problems: Vec::new(),
            unsupported: Vec::new(),
            restrictions: Map::new(),
            doubt: None,
        };
        if file.source.program == Program::CodexConfig {
            file.unsupported = passed_over::in_codex_config(&read.unwrap_or_default());
            return file;
        }
        let may_restrict = read.as_ref().map_or(true, |text| mentions_restrictions(text));
        match read.map_err(|error| error.to_string()).and_then(|text| parse(&text)) {
            Ok(fields) => file.take(fields),
            Err(why) => {
                file.problems.push(format!("none of its hooks runs, since it cannot be read: {why}"));
                if may_restrict && file.source.program == Program::Claude {
                    file.doubt = Some("its denials do not hold, since it cannot be read".into());
                }
            }
        }
        file
    }

    fn take(&mut self, fields: Map<String, Value>) {
        let is_claudes = self.source.program == Program::Claude;
        for (key, value) in fields {
            match key.trim().to_lowercase().as_str() {
                "$schema" | "description" => {}
                "hooks" => self.take_hooks(&value),
                "disableallhooks" if is_claudes && value.is_boolean() => self.disables_hooks = value == true,
                "enabledplugins" if is_claudes => {
                    self.unsupported.push(key);
                    self.unsupported.extend(passed_over::in_claudes_plugins(&value));
                }
                "permissions" | "permission" if is_claudes => self.take_permissions(value),
                "deny" | "ask" if is_claudes => self.take_permissions(Value::from_iter([(key, value)])),
                // The outer object is easily forgotten.
                _ if !is_claudes && hooks::event_named(&key).is_some() => {
                    self.take_hooks(&Value::from_iter([(key, value)]));
                }
                lower if is_claudes && lower != "hook" && hooks::event_named(&key).is_none() => {
                    self.unsupported.push(one_line(&key, KEY_BYTES_MAX));
                }
                _ => {
                    let key = one_line(&key, KEY_BYTES_MAX);
                    self.problems.push(format!("`{key}` has no effect; the events of hooks belong under `hooks`"));
                }
            }
        }
    }

    fn take_hooks(&mut self, events: &Value) {
        let Definitions { hooks, problems, unsupported } = Definitions::read(events);
        let project_depth = self.source.project_depth;
        let is_for_codex = self.source.program == Program::Codex;
        self.hooks.extend(hooks.into_iter().map(|hook| EventHook { project_depth, is_for_codex, ..hook }));
        self.problems.extend(problems);
        for key in unsupported {
            if !self.unsupported.contains(&key) {
                self.unsupported.push(key);
            }
        }
    }

    fn take_permissions(&mut self, permissions: Value) {
        let Value::Object(permissions) = permissions else {
            if permissions.as_array().is_none_or(|items| !items.is_empty()) && !permissions.is_null() {
                self.doubt = Some("its `permissions` is not an object with the lists `deny` and `ask`".into());
            }
            return;
        };
        for (key, value) in permissions {
            let shown = one_line(&key, KEY_BYTES_MAX);
            let count = value.as_array().map_or(1, Vec::len);
            match key.trim().to_lowercase().as_str() {
                _ if count == 0 || value.is_null() => {}
                action @ ("deny" | "ask") => match (self.restrictions.get_mut(action), value) {
                    (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
                    (Some(_), _) => self.doubt = Some(format!("it has `{action}` twice")),
                    (None, value) => _ = self.restrictions.insert(action.into(), value),
                },
                "allow" => self.unsupported.push(format!("permissions.allow ({})", counted(count, "rule"))),
                // Any other list may be one of denials under a wrong name.
                lower if value.is_array() && lower != "additionaldirectories" => {
                    self.doubt = Some(format!("`permissions.{shown}` is not `allow`, `ask` or `deny`"));
                }
                _ => self.unsupported.push(format!("permissions.{shown}")),
            }
        }
    }

    pub(super) fn add_rules(&self, all: &mut AllRules, servers: &[String], warnings: &mut Vec<String>) {
        let path = &self.source.path;
        let name = path.display().to_string();
        let mut reader = Reader::new(&name, Convention::Claude, servers).passing_over_absent_tools();
        let rules = reader.permissions(&self.restrictions.clone().into());
        if let Some(doubt) = &self.doubt {
            reader.doubt(&format!("{doubt}; mend it, or set `claude.config = false`"), &[("*", "*")]);
        }
        let findings = reader.finish();
        warnings.extend(findings.warnings);
        all.remarks.extend(findings.remarks);
        let source = match self.source.project_depth {
            Some(_) => RuleSource::projects(path),
            None => RuleSource::users(path),
        };
        let mut constraints = vec![Constraint::of_rules(&name, rules)];
        constraints.extend(findings.doubts);
        all.constraints.extend(marked(&source, constraints));
    }
}

fn mentions_restrictions(text: &str) -> bool {
    let lower = text.to_lowercase();
    lower.split(|c: char| !c.is_alphabetic()).any(|word| matches!(word, "deny" | "ask"))
}

fn parse(text: &str) -> Result<Map<String, Value>, String> {
    let options = ParseOptions { allow_comments: true, allow_trailing_commas: true, ..Default::default() };
    let tree =
        jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| error.to_string())?;
    if let Some(key) = tree.value.as_ref().and_then(repeated_key) {
        return Err(format!("`{}` is there twice, and one would hide the other", one_line(key, KEY_BYTES_MAX)));
    }
    match jsonc_parser::parse_to_serde_value::<Option<Value>>(text, &options).map_err(|error| error.to_string())? {
        Some(Value::Object(fields)) => Ok(fields),
        Some(_) => Err("it is not a JSON object".into()),
        None => Ok(Map::new()),
    }
}

/// A key that is twice in one object, and whose loss would be that of hooks or rules.
fn repeated_key<'a>(value: &'a ast::Value<'_>) -> Option<&'a str> {
    match value {
        ast::Value::Array(array) => array.elements.iter().find_map(repeated_key),
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            object.properties.iter().find_map(|property| {
                let key = property.name.as_str();
                let matters = matches!(key, "hooks" | "matcher" | "command" | "permissions" | "deny" | "ask")
                    || hooks::event_named(key).is_some();
                if matters && !seen.insert(key) { Some(key) } else { repeated_key(&property.value) }
            })
        }
        _ => None,
    }
}
