//! Other agents' names for tools and their arguments.
//!
//! A model imitates the calls in its history, so those that skein has a tool for are given skein's names.

use serde_json::{Map, Value};
use std::borrow::Cow;

/// One of skein's tools, with the names that others have for it and for its arguments.
struct Counterpart {
    name: &'static str,
    others: &'static [&'static str],
    /// Each is another agent's name, and then skein's.
    arguments: &'static [(&'static str, &'static str)],
}

const FILE_ARGUMENTS: &[(&str, &str)] = &[
    ("path", "filePath"),
    ("file_path", "filePath"),
    ("old_string", "oldString"),
    ("new_string", "newString"),
    ("replace_all", "replaceAll"),
];

const COUNTERPARTS: &[Counterpart] = &[
    Counterpart {
        name: "bash",
        others: &["shell", "shell_command", "exec_command", "local_shell"],
        arguments: &[("cmd", "command"), ("run_in_background", "background"), ("timeout_ms", "timeout")],
    },
    Counterpart { name: "read", others: &["view_image"], arguments: FILE_ARGUMENTS },
    Counterpart { name: "write", others: &[], arguments: FILE_ARGUMENTS },
    Counterpart { name: "edit", others: &[], arguments: FILE_ARGUMENTS },
    Counterpart { name: "apply_patch", others: &["patch"], arguments: &[("patchText", "input")] },
    Counterpart { name: "glob", others: &[], arguments: &[] },
    Counterpart { name: "grep", others: &[], arguments: &[("glob", "include")] },
    Counterpart { name: "webfetch", others: &[], arguments: &[] },
    Counterpart { name: "todowrite", others: &["update_plan"], arguments: &[("plan", "todos")] },
    Counterpart { name: "question", others: &["AskUserQuestion"], arguments: &[] },
    Counterpart { name: "skill", others: &[], arguments: &[("skill", "name")] },
    Counterpart {
        name: "task",
        others: &["Agent", "subagent"],
        arguments: &[("agent", "subagent_type"), ("run_in_background", "background")],
    },
];

/// A call's name and arguments as skein's own tool would have them. A call of any other tool stays as it is.
pub fn in_our_terms<'a>(name: &'a str, input: &'a str) -> (&'a str, Cow<'a, str>) {
    let is_meant = |tool: &&Counterpart| tool.name.eq_ignore_ascii_case(name) || tool.others.contains(&name);
    let Some(tool) = COUNTERPARTS.iter().find(is_meant) else { return (name, input.into()) };
    let Ok(given) = serde_json::from_str::<Map<String, Value>>(input) else { return (tool.name, input.into()) };
    let mut arguments = Map::new();
    for (key, mut value) in given {
        let key = tool.arguments.iter().find(|(theirs, _)| *theirs == key).map_or(&*key, |(_, ours)| *ours);
        match (key, &mut value) {
            ("command", Value::Array(words)) => value = command_line(words).into(),
            ("todos", Value::Array(todos)) => rename_steps(todos),
            _ => {}
        }
        arguments.insert(key.into(), value);
    }
    (tool.name, Value::Object(arguments).to_string().into())
}

/// Codex has given a command as a list of words, most often a shell and its script.
fn command_line(words: &[Value]) -> String {
    let words: Vec<&str> = words.iter().filter_map(Value::as_str).collect();
    if let [shell, "-c" | "-lc", script] = words[..]
        && shell.ends_with("sh")
    {
        return script.into();
    }
    words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
}

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn rename_steps(todos: &mut [Value]) {
    for todo in todos.iter_mut().filter_map(Value::as_object_mut) {
        if let Some(step) = todo.remove("step") {
            todo.insert("content".into(), step);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_becomes_one_that_our_own_tool_takes() {
        let cases = [
            ("Edit", r#"{"file_path":"a.py","old_string":"1","new_string":"2"}"#, "edit", r#""filePath":"a.py""#),
            ("read", r#"{"path":"a.py"}"#, "read", r#""filePath":"a.py""#),
            ("Grep", r#"{"pattern":"x","path":"src","glob":"*.rs"}"#, "grep", r#""path":"src","include":"*.rs""#),
            ("exec_command", r#"{"cmd":"ls"}"#, "bash", r#"{"command":"ls"}"#),
            ("shell", r#"{"command":["bash","-lc","ls | wc"]}"#, "bash", r#"{"command":"ls | wc"}"#),
            ("shell", r#"{"command":["rm","a b"]}"#, "bash", r#"{"command":"rm 'a b'"}"#),
            ("update_plan", r#"{"plan":[{"step":"go","status":"pending"}]}"#, "todowrite", r#""content":"go""#),
            ("subagent", r#"{"agent":"general","prompt":"go"}"#, "task", r#""subagent_type":"general""#),
        ];
        for (name, input, ours, fragment) in cases {
            let (name, input) = in_our_terms(name, input);
            assert_eq!(name, ours);
            assert!(input.contains(fragment) && toolspec::parse(name, &input).is_ok(), "{name} {input}");
        }
        assert_eq!(in_our_terms("NotebookEdit", r#"{"path": 1}"#), ("NotebookEdit", r#"{"path": 1}"#.into()));
    }
}
