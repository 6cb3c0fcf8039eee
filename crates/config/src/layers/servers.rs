//! The MCP servers that are set up for Claude Code and Codex. They lie underneath opencode's and skein's own.
//!
//! Invariant: a server in a project's file is used only once the user has trusted exactly what that file says of it.

mod claude;
mod codex;
mod entry;
mod scan;

use super::inherited::{Author, Shown};
use super::rules::RuleFile;
use super::stack::Remarks;
use super::trust;
use crate::file::top::File;
use crate::file::values::{PROGRAMS_MAX, plain_name};
use domain::text::printable;
use entry::Entry;
use host::Home;
use host::project::Linked;
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};

/// The servers of one file, or of one part of it.
struct Source {
    path: PathBuf,
    author: Author,
    entries: Vec<Entry>,
    /// What the file has besides servers, and is not honoured.
    unsupported: Vec<String>,
}

/// What became of the servers. Those that are used are in the merged file.
#[derive(Default)]
pub(super) struct OtherServers {
    /// The names of those that wait for trust.
    pub(super) withheld: Vec<String>,
    /// The limits on their tools.
    pub(super) rule_files: Vec<RuleFile>,
    pub(super) shown: Vec<Shown>,
    /// Each setting that has no effect, after the file that it is in.
    pub(super) unsupported: Vec<(PathBuf, String)>,
}

impl OtherServers {
    /// Adds to `merged` each server whose name it does not have yet.
    pub(super) fn add(home: &Home, directory: &Path, merged: &mut File, remarks: &mut Remarks) -> Self {
        let mut sources = Vec::new();
        if let Some(claude_home) = crate::others::claude_home(merged) {
            sources = claude::sources(&claude_home, directory, &mut remarks.warnings);
        }
        sources.extend(codex::sources(directory, &mut remarks.warnings));

        let mut others = Self::default();
        let mut tool_lists = Vec::new();
        for Source { path, author, entries, unsupported } in sources {
            others.name_unsupported(&path, unsupported);
            let lines = describe(&entries);
            if author == Author::Project
                && !lines.is_empty()
                && let Some(untrusted) = trust::of_projects_file(home, directory, &path, lines)
            {
                others.withheld.extend(entries.iter().map(|entry| plain_name(&entry.name)));
                untrusted.join(&mut remarks.untrusted);
                continue;
            }
            for mut entry in entries.into_iter().filter(|entry| !entry.is_disabled) {
                let name = plain_name(&entry.name);
                if let Err(problem) = adopt(&name, &mut entry, merged) {
                    others.name_unsupported(&path, [format!("mcp.{name}, since {problem}")]);
                    continue;
                }
                others.name_unsupported(&path, entry.unsupported.iter().map(|key| format!("mcp.{name}.{key}")));
                let settings = json!({ "mcp": { &name: entry.written } });
                others.shown.push(Shown { path: path.clone(), settings, rules: Vec::new() });
                tool_lists.push((path.clone(), name, entry));
            }
        }
        for (path, name, entry) in tool_lists {
            others.limit_tools(path, tool_switches(&name, &entry, merged));
        }
        others
    }

    fn name_unsupported(&mut self, path: &Path, settings: impl IntoIterator<Item = String>) {
        self.unsupported.extend(settings.into_iter().map(|setting| (path.into(), printable(&setting))));
    }

    fn limit_tools(&mut self, path: PathBuf, switches: Map<String, Value>) {
        if switches.is_empty() {
            return;
        }
        self.rule_files.push(RuleFile {
            path,
            author: Author::User,
            convention: rules::Convention::Opencode,
            is_trusted: true,
            rules: Vec::new(),
            more: opencode::MoreRules { tools: switches.into(), ..opencode::MoreRules::default() },
        });
    }
}

/// The error says why the server is left out.
fn adopt(name: &str, entry: &mut Entry, merged: &mut File) -> Result<(), String> {
    if merged.mcp.contains_key(name) {
        return Err("another file has a server of that name".into());
    }
    if merged.mcp.len() >= PROGRAMS_MAX {
        return Err(format!("there are {PROGRAMS_MAX} servers already"));
    }
    let settings = json!({ "mcp": { name: std::mem::replace(&mut entry.used, Ok(Value::Null))? } });
    let file: File = serde_json::from_value(settings).map_err(|error| format!("it cannot be read: {error}"))?;
    merged.mcp.extend(file.mcp);
    Ok(())
}

/// These lines are the record of the user's trust. They hold nothing from the environment.
fn describe(entries: &[Entry]) -> Vec<String> {
    let line = |entry: &Entry| printable(&format!("mcp.{} = {}", entry.name.escape_debug(), entry.written));
    entries.iter().filter(|entry| !entry.is_disabled).map(line).collect()
}

/// A server's lists of tools, as a table in which the last name that matches counts.
fn tool_switches(server: &str, entry: &Entry, merged: &File) -> Map<String, Value> {
    let mut switches = Map::new();
    let mut switch = |server: &str, tool: &str, is_on: bool| {
        let name = format!("{server}_{tool}");
        switches.shift_remove(&name);
        switches.insert(name, is_on.into());
    };
    if let Some(enabled) = &entry.enabled_tools {
        switch(server, "*", false);
        // `git_*` also covers the tools of a server that is named `git_hub`.
        for other in merged.mcp.keys().filter(|other| other.starts_with(&format!("{server}_"))) {
            switch(other, "*", true);
        }
        for tool in enabled {
            switch(server, tool, true);
        }
    }
    for tool in &entry.disabled_tools {
        switch(server, tool, false);
    }
    switches
}

/// Each file of this name from `directory` up to its repository's root, nearest first.
fn project_files(directory: &Path, name: &str) -> Vec<PathBuf> {
    let linked = Linked::around(directory);
    let paths = host::files::up_to_repository(directory).map(|above| above.join(name));
    let paths = paths.map(|path| match &linked {
        Some(linked) => linked.own_or_mains(path),
        None => path,
    });
    paths.filter(|path| path.exists()).collect()
}

/// Reads a file with `parse`. One that is not there reads as an empty text, and one that is broken gets a warning.
fn read_file(path: &Path, parse: fn(&str) -> Result<Value, String>, warnings: &mut Vec<String>) -> Value {
    let text = crate::file::read::text(path).map_err(|error| error.to_string());
    let mut json = text.and_then(|text| parse(&text)).unwrap_or_else(|problem| {
        warnings.push(skipped(path, &problem));
        Value::Null
    });
    opencode::whole_numbers(&mut json);
    json
}

fn skipped(path: &Path, problem: &dyn std::fmt::Display) -> String {
    printable(&format!("the MCP servers in {} are skipped: {problem}", path.display()))
}
