//! Claude Code's servers: those in a project's `.mcp.json`, and the user's in `.claude.json`.

use super::entry::{Entry, table, take, take_number, texts_in};
use super::{Source, project_files, read_file, scan, skipped};
use crate::environment::variable;
use crate::layers::inherited::Author;
use host::project::Linked;
use opencode::parse_object;
use serde_json::Value;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

const SERVERS: &str = "mcpServers";
/// These list names: of any server that is off in a project, and of those in `.mcp.json` that the user has turned down.
const DISABLED: &str = "disabledMcpServers";
const REJECTED: &str = "disabledMcpjsonServers";

/// In Claude Code's order, where the first of a name counts: the user's for this project, the project's, the user's.
pub(super) fn sources(claude_home: &Path, directory: &Path, warnings: &mut Vec<String>) -> Vec<Source> {
    let root = host::files::repository(directory).unwrap_or(directory);
    let mut places = vec![directory.to_owned(), root.to_owned()];
    places.extend(Linked::around(directory).map(|linked| linked.main));
    let mut places: Vec<String> = places.iter().map(|place| place.display().to_string()).collect();
    places.dedup();

    let state_file = state_file(claude_home);
    let state = read_state(&state_file, &places, warnings);
    let projects: Vec<&Value> = places.iter().map(|place| &state["projects"][place]).collect();
    let of_user = |json: &Value| source(state_file.clone(), Author::User, json[SERVERS].clone(), root);
    let mut sources: Vec<_> = projects.iter().map(|project| of_user(project)).collect();

    for path in project_files(directory, ".mcp.json") {
        let mut file = table(read_file(&path, parse_object, warnings));
        let mut source = source(path, Author::Project, take(&mut file, SERVERS).unwrap_or_default(), root);
        let others = file.keys().filter(|key| *key != "$schema");
        source.unsupported.extend(others.map(|key| format!("mcp: `{key}`; servers belong under `{SERVERS}`")));
        let settings = settings(claude_home, directory);
        disable(&mut source, projects.iter().copied().chain(&settings), REJECTED);
        sources.push(source);
    }
    sources.push(of_user(&state));
    for source in &mut sources {
        disable(source, projects.iter().copied(), DISABLED);
    }
    sources
}

/// It is beside Claude Code's folder, unless that has been moved.
fn state_file(claude_home: &Path) -> PathBuf {
    match variable("CLAUDE_CONFIG_DIR") {
        Some(_) => claude_home.join(".claude.json"),
        None => claude_home.with_file_name(".claude.json"),
    }
}

/// The file also holds caches and the history of every project, so only what is about servers is kept.
fn read_state(path: &Path, places: &[String], warnings: &mut Vec<String>) -> Value {
    let mut wanted = vec![vec![SERVERS]];
    for place in places {
        wanted.extend([SERVERS, DISABLED, REJECTED].map(|key| vec!["projects", place, key]));
    }
    match host::files::open_regular(path).and_then(|file| scan::pick(file, &wanted)) {
        Ok(state) => state,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Value::Null,
        Err(error) => {
            warnings.push(skipped(path, &error));
            Value::Null
        }
    }
}

/// Its settings files. They have no servers, so what is wrong with one is not reported here.
fn settings(claude_home: &Path, directory: &Path) -> Vec<Value> {
    let mut paths = vec![claude_home.join("settings.json")];
    paths.extend(project_files(directory, ".claude/settings.json"));
    paths.extend(project_files(directory, ".claude/settings.local.json"));
    paths.iter().map(|path| read_file(path, parse_object, &mut Vec::new())).collect()
}

/// Disables each server that any of `tables` lists under `key`.
fn disable<'a>(source: &mut Source, tables: impl Iterator<Item = &'a Value>, key: &str) {
    let names: Vec<_> = tables.filter_map(|table| table[key].as_array()).flatten().collect();
    for entry in &mut source.entries {
        entry.is_disabled |= names.iter().any(|name| **name == entry.name);
    }
}

fn source(path: PathBuf, author: Author, servers: Value, root: &Path) -> Source {
    let mut unsupported = Vec::new();
    if !servers.is_object() && !servers.is_null() {
        unsupported.push(format!("mcp: `{SERVERS}`, which must have each server under its name"));
    }
    let entries = table(servers).into_iter().map(|(name, server)| entry(name, server, root)).collect();
    Source { path, author, entries, unsupported }
}

fn entry(name: String, theirs: Value, root: &Path) -> Entry {
    let mut theirs = table(theirs);
    let mut entry = Entry::new(name, &mut theirs);
    if let Some(headers) = take(&mut theirs, "headers") {
        entry.set("headers", texts_in(headers));
    }
    entry.set_timeout(None, take_number(&mut theirs, "timeout"));
    let look_up = |name: &str| match name {
        "CLAUDE_PROJECT_DIR" => Some(root.display().to_string()),
        _ => std::env::var(name).ok(),
    };
    entry.used = match take(&mut theirs, "type") {
        Some(kind)
            if !["stdio", "http", "streamable-http"]
                .iter()
                .any(|known| kind.as_str().is_some_and(|kind| kind.trim().eq_ignore_ascii_case(known))) =>
        {
            Err(format!("its type is {kind}, and skein has only \"stdio\" and \"http\""))
        }
        _ => expanded(&entry.written, &look_up),
    };
    entry.unsupported = theirs.keys().cloned().collect();
    entry
}

fn expanded(json: &Value, look_up: &dyn Fn(&str) -> Option<String>) -> Result<Value, String> {
    match json {
        Value::String(text) => expand(text, look_up).map(Value::from),
        Value::Array(items) => items.iter().map(|item| expanded(item, look_up)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| Ok((key, expanded(field, look_up)?))).collect(),
        other => Ok(other.clone()),
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`. What is filled in is not looked at again.
fn expand(text: &str, look_up: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    // This is more than the system lets one argument be, and a file that repeats a variable must not grow without end.
    const BYTES_MAX: usize = 128 << 10;
    let mut whole = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${")
        && let Some((reference, after)) = after.split_once('}')
    {
        let value = match reference.split_once(":-") {
            Some((name, default)) => look_up(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.into()),
            None => look_up(reference).ok_or_else(|| format!("the variable {reference} is not set"))?,
        };
        whole.extend([before, &value]);
        if whole.len() > BYTES_MAX {
            return Err(format!("its variables make a value of over {}", domain::text::size(BYTES_MAX as u64)));
        }
        rest = after;
    }
    Ok(whole + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_filled_in_once() {
        let look_up = |name: &str| match name {
            "A" => Some("${B}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        for (text, wanted) in [
            ("x${A}y${A:-z}", "x${B}y${B}"),
            ("${B:-http://h:1}/${EMPTY:-d}${EMPTY}${B:-}", "http://h:1/d"),
            ("$A ${A", "$A ${A"),
        ] {
            assert_eq!(expand(text, &look_up).unwrap(), wanted);
        }
        assert_eq!(expand("${B}", &look_up).unwrap_err(), "the variable B is not set");
    }
}
