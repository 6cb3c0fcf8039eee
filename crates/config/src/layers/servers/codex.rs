//! Codex's servers: `[mcp_servers]` in the user's `config.toml`, and in a project's `.codex/config.toml`.

use super::entry::{Entry, table, take, take_number, texts_in};
use super::{Source, project_files, read_file};
use crate::layers::inherited::Author;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::path::Path;

/// The project's come first, since the first of a name counts.
pub(super) fn sources(directory: &Path, warnings: &mut Vec<String>) -> Vec<Source> {
    let users = crate::others::codex_home().join("config.toml");
    let real = users.canonicalize().ok();
    let projects = project_files(directory, ".codex/config.toml").into_iter();
    let projects = projects.filter(|path| path.canonicalize().ok() != real).map(|path| (path, Author::Project));
    let mut sources = Vec::new();
    for (path, author) in projects.chain([(users, Author::User)]) {
        let servers = table(read_file(&path, parse, warnings));
        let entries = servers.into_iter().map(|(name, server)| entry(name, server)).collect();
        sources.push(Source { path, author, entries, unsupported: Vec::new() });
    }
    sources
}

/// Gives only the table of servers.
fn parse(text: &str) -> Result<Value, String> {
    #[derive(Deserialize)]
    struct Config {
        #[serde(default)]
        mcp_servers: Map<String, Value>,
    }
    // The error's own text would quote the line, which may hold a key.
    let config: Config = toml::from_str(text).map_err(|error: toml::de::Error| {
        format!("line {}: {}", crate::file::read::line_of(&error, text), error.message().trim())
    })?;
    Ok(config.mcp_servers.into())
}

fn entry(name: String, theirs: Value) -> Entry {
    let mut theirs = table(theirs);
    let mut entry = Entry::new(name, &mut theirs);
    for (key, ours) in [("http_headers", "headers"), ("bearer_token_env_var", "token_env")] {
        if let Some(value) = take(&mut theirs, key) {
            entry.set(ours, texts_in(value));
        }
    }
    let start_ms = take_number(&mut theirs, "startup_timeout_ms");
    let mut as_ms = |key| take_number(&mut theirs, key).map(|seconds| seconds * 1000.0);
    entry.set_timeout(as_ms("startup_timeout_sec").or(start_ms), as_ms("tool_timeout_sec"));
    for (header, variable) in table(take(&mut theirs, "env_http_headers").unwrap_or_default()) {
        pass_on(&mut entry, "headers", &header, &variable);
    }
    for variable in take(&mut theirs, "env_vars").as_ref().and_then(Value::as_array).into_iter().flatten() {
        let variable = variable.get("name").unwrap_or(variable);
        pass_on(&mut entry, "env", variable.as_str().unwrap_or_default(), variable);
    }

    let mut list = |key: &str| {
        let names = take(&mut theirs, key).map(serde_json::from_value::<Vec<String>>).transpose();
        names.map_err(|_| format!("its `{key}` is not a list of names"))
    };
    match (list("enabled_tools"), list("disabled_tools")) {
        (Ok(enabled), Ok(disabled)) => {
            entry.enabled_tools = enabled;
            entry.disabled_tools = disabled.unwrap_or_default();
        }
        (Err(problem), _) | (_, Err(problem)) => entry.used = Err(problem),
    }
    entry.unsupported = theirs.keys().cloned().collect();
    entry
}

/// Gives `key` in one of the server's tables the value of a variable. As in Codex, one that is not set is left out.
fn pass_on(entry: &mut Entry, table: &str, key: &str, variable: &Value) {
    let Some(name) = variable.as_str() else { return };
    // A table of the wrong type is refused later.
    if !entry.written[table].is_object() && !entry.written[table].is_null() {
        return;
    }
    entry.written[table][key] = format!("${{{name}}}").into();
    if let (Ok(used), Some(value)) = (&mut entry.used, crate::environment::variable(name)) {
        used[table][key] = value.into();
    }
}
