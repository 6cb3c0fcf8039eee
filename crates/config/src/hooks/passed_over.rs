//! The places where other programs have hooks that skein does not run, so that each can be named.

use domain::text::one_line;
use serde::Deserialize;
use serde_json::{Map, Value};

/// A plugin's name is quoted this far.
const NAME_BYTES_MAX: usize = 60;

/// `plugins` is `enabledPlugins` in Claude Code's settings.
pub(super) fn in_claudes_plugins(plugins: &Value) -> Vec<String> {
    let plugins = plugins.as_object().into_iter().flatten();
    plugins.filter(|(_, is_enabled)| **is_enabled != false).map(|(name, _)| of_plugin(name)).collect()
}

/// `text` is that of a `config.toml` of Codex's. If it cannot be read, the reader of its MCP servers says so.
pub(super) fn in_codex_config(text: &str) -> Vec<String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Config {
        hooks: Map<String, Value>,
        plugins: Map<String, Value>,
    }
    let Config { hooks, plugins } = toml::from_str(text).unwrap_or_default();
    let mut named = Vec::new();
    // Codex also keeps its record of trust in this table.
    for event in hooks.keys().filter_map(|key| ::hooks::event_named(key)) {
        named.push(format!("hooks.{event}: these do not run; move them to a hooks.json in the same folder"));
    }
    for (name, plugin) in &plugins {
        if plugin["enabled"] != false {
            named.push(of_plugin(name));
        }
    }
    named
}

fn of_plugin(name: &str) -> String {
    format!("hooks of the plugin {}: if it has any, they do not run", one_line(name, NAME_BYTES_MAX))
}
