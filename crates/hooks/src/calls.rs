//! A call and its result under the names that hooks know, and back.

use domain::diff::Side;
use proto::Grant;
use serde_json::{Map, Value, json};
use std::path::PathBuf;
use toolspec::patch::Section;

pub(crate) const PATCH: &str = "apply_patch";

/// skein's name for a tool, and Claude Code's. Any other built-in tool keeps its name.
const TOOLS: [(&str, &str); 11] = [
    ("bash", "Bash"),
    ("read", "Read"),
    ("edit", "Edit"),
    ("write", "Write"),
    ("grep", "Grep"),
    ("glob", "Glob"),
    ("webfetch", "WebFetch"),
    ("task", "Agent"),
    ("todowrite", "TodoWrite"),
    ("skill", "Skill"),
    ("question", "AskUserQuestion"),
];

/// A tool, skein's name for one of its arguments, and the name that hooks know.
const ARGUMENTS: [(&str, &str, &str); 11] = [
    ("bash", "background", "run_in_background"),
    ("read", "filePath", "file_path"),
    ("write", "filePath", "file_path"),
    ("edit", "filePath", "file_path"),
    ("edit", "oldString", "old_string"),
    ("edit", "newString", "new_string"),
    ("edit", "replaceAll", "replace_all"),
    ("grep", "include", "glob"),
    ("task", "background", "run_in_background"),
    ("skill", "name", "skill"),
    (PATCH, "input", "command"),
];

/// The name that hooks know `tool` by.
pub fn tool_name(grant: &Grant, tool: &str) -> String {
    if let Some((_, name)) = TOOLS.iter().find(|(own, _)| *own == tool) {
        return (*name).into();
    }
    match grant.server_of(tool).filter(|_| !is_built_in(tool)) {
        Some(server) => format!("mcp__{}__{}", server.name, &tool[server.name.len() + 1..]),
        None => tool.into(),
    }
}

fn is_built_in(tool: &str) -> bool {
    toolspec::names().any(|own| own == tool)
}

/// Whether a matcher that is this name can match.
pub(crate) fn is_tool(name: &str) -> bool {
    let is_served = name.strip_prefix("mcp__").is_some_and(|rest| rest.contains("__"));
    is_served || name == "Task" || is_built_in(name) || TOOLS.iter().any(|(_, known)| *known == name)
}

/// What a name that is no tool's should have been, if that is plain.
pub(crate) fn spelled_right(name: &str) -> Option<String> {
    if name.starts_with("mcp__") {
        return Some(format!("{name}__.*"));
    }
    let meant = toolspec::built_in_meant(name).filter(|_| name != "LS")?;
    TOOLS.iter().find(|(own, _)| *own == meant).map(|(_, known)| (*known).into())
}

/// Whether a matcher is written as a permission rule, such as `Bash(git push:*)`.
pub(crate) fn looks_like_rule(matcher: &str) -> bool {
    matcher.split_once('(').is_some_and(|(tool, _)| TOOLS.iter().any(|(_, known)| *known == tool))
}

/// A call as hooks see it.
pub struct Call {
    /// skein's name for its tool.
    pub(crate) tool: String,
    pub(crate) name: String,
    pub(crate) input: Map<String, Value>,
    /// For a patch, each of its files as the name and the input of a `Write` or an `Edit`.
    pub(crate) files: Vec<(&'static str, Value)>,
}

impl Call {
    /// `resolve` makes a path absolute, as the tool would.
    pub fn new(grant: &Grant, tool: &str, arguments: &str, resolve: &dyn Fn(&str) -> PathBuf) -> Self {
        let absolute = |path: &str| Value::from(resolve(path).to_string_lossy());
        let mut input = Map::new();
        for (key, value) in toolspec::own_arguments(tool, arguments).unwrap_or_default() {
            let known = ARGUMENTS.iter().find(|(owner, own, _)| *owner == tool && *own == key);
            match (known, value.as_str()) {
                (Some((_, _, "file_path")), Some(path)) => input.insert("file_path".into(), absolute(path)),
                (Some((_, _, name)), _) => input.insert((*name).into(), value),
                (None, _) => input.insert(key, value),
            };
        }
        let patch = input.get("command").and_then(Value::as_str).filter(|_| tool == PATCH);
        let sections = patch.and_then(|patch| toolspec::patch::parse(patch).ok()).unwrap_or_default();
        let files = sections.iter().flat_map(|section| as_edits(section, &absolute)).collect();
        Self { tool: tool.into(), name: tool_name(grant, tool), input, files }
    }

    /// The call's `tool_input`.
    pub fn input(&self) -> &Map<String, Value> {
        &self.input
    }

    /// The arguments that `updated` stands for. A built-in tool keeps those that the hook leaves out, since it has some
    /// that the hook's author may never have seen.
    pub(crate) fn arguments_from(&self, updated: Map<String, Value>) -> Result<String, toolspec::ParseError> {
        let mut input = if is_built_in(&self.tool) { self.input.clone() } else { Map::new() };
        input.extend(updated);
        let own_name = |key: String| {
            let known = ARGUMENTS.iter().find(|(owner, _, known)| *owner == self.tool && *known == key);
            known.map_or(key, |(_, own, _)| (*own).into())
        };
        let arguments =
            Value::Object(input.into_iter().map(|(key, value)| (own_name(key), value)).collect()).to_string();
        toolspec::parse(&self.tool, &arguments)?;
        Ok(arguments)
    }
}

fn as_edits(section: &Section<'_>, absolute: &dyn Fn(&str) -> Value) -> Vec<(&'static str, Value)> {
    let edit = |path, old: &str, new: &str| {
        ("Edit", json!({ "file_path": absolute(path), "old_string": old, "new_string": new }))
    };
    match section {
        Section::Add { path, lines } => {
            vec![("Write", json!({ "file_path": absolute(path), "content": lines.join("\n") + "\n" }))]
        }
        Section::Delete { path } => vec![edit(path, "", "")],
        Section::Update { path, moved_to, hunks } => {
            let without = |other: Side| {
                let lines = hunks.iter().flat_map(|hunk| &hunk.lines).filter(|(side, _)| *side != other);
                lines.map(|(_, line)| *line).collect::<Vec<_>>().join("\n")
            };
            let old = without(Side::New);
            let new = without(Side::Old);
            [*path].into_iter().chain(*moved_to).map(|path| edit(path, &old, &new)).collect()
        }
    }
}

/// A result in the shape that Claude Code gives it for the tool `name`.
pub(crate) fn response(name: &str, input: &Value, output: &str) -> Value {
    match name {
        "Bash" => json!({ "stdout": output, "stderr": "", "interrupted": false }),
        "Read" => json!({ "type": "text", "file": { "filePath": input["file_path"], "content": output } }),
        "Edit" | "Write" => json!({ "filePath": input["file_path"], "success": true, "output": output }),
        "Agent" => json!({ "content": [{ "type": "text", "text": output }] }),
        _ if name.starts_with("mcp__") => json!([{ "type": "text", "text": output }]),
        _ => json!({ "output": output }),
    }
}

/// The text of a result that a hook has given, in any shape that [`response`] has.
pub(crate) fn output_from(response: &Value) -> String {
    match response {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(output_from).collect::<Vec<_>>().join("\n"),
        Value::Object(fields) if fields.contains_key("stdout") => {
            ["stdout", "stderr"].iter().filter_map(|stream| fields.get(*stream)?.as_str()).collect()
        }
        _ => match ["text", "output", "content", "file"].iter().find_map(|key| response.get(key)) {
            Some(inner) => output_from(inner),
            None => response.to_string(),
        },
    }
}
