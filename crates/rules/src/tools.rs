//! Lists and tables that switch whole tools on and off: `tools` and `disallowedTools`.

use crate::names::{self, Meaning, OTHER_PERMISSIONS};
use crate::reader::{Reader, quoted, split_brackets};
use domain::setup::{Action, Rule};
use domain::text::squashed;
use domain::{Constraint, Switch};
use serde_json::{Map, Value};

/// No built-in tool has an underscore in its name, and every MCP tool has.
const EVERY_MCP_TOOL: &str = "*_*";

impl Reader<'_> {
    /// `tools` either lists all that an agent has, or is a table that switches some off.
    pub fn tools(&mut self, json: &Value) -> Constraint {
        let mut constraint = Constraint::of_rules(&self.source, Vec::new());
        match json {
            Value::Null | Value::Bool(true) => {}
            Value::String(word) if ["", "all", "inherit"].contains(&&*squashed(word)) => {}
            Value::Object(table) => self.switch_by_table(table, &mut constraint),
            Value::Bool(false) => switch(&mut constraint, "*", false),
            list => self.leave_only(list, &mut constraint),
        }
        completed(constraint)
    }

    /// The rules that approve what a command's `allowed-tools` lists.
    pub fn allowed_tools(&mut self, json: &Value) -> Vec<Rule> {
        let items = self.items(json);
        items.iter().flat_map(|item| self.rule(&Rule::new(item, "*", Action::Allow))).collect()
    }

    pub fn disallowed_tools(&mut self, json: &Value) -> Constraint {
        let mut constraint = Constraint::of_rules(&self.source, Vec::new());
        for item in self.items(json) {
            self.switch_off(&item, &mut constraint);
        }
        completed(constraint)
    }

    fn switch_by_table(&mut self, table: &Map<String, Value>, constraint: &mut Constraint) {
        for (name, value) in table {
            let word = squashed(value.as_str().unwrap_or(&value.to_string()));
            if ["true", "yes", "on", "allow"].contains(&&*word) {
                for tool in self.tools_named(name) {
                    switch(constraint, &tool, true);
                }
                continue;
            }
            if !["false", "no", "off", "deny"].contains(&&*word) {
                let name = quoted(name);
                self.warn(&format!(
                    "the tool `{name}` is off, since it is set to {}; write true or false",
                    quoted(&word)
                ));
            }
            // opencode, whose form this is, has one switch for all that changes a file.
            let is_write = names::meaning(name, self.servers) == Meaning::Known("write");
            self.switch_off(if is_write { "edit" } else { name }, constraint);
        }
    }

    fn switch_off(&mut self, item: &str, constraint: &mut Constraint) {
        let (name, pattern) = split_brackets(item);
        let meaning = names::meaning(name, self.servers);
        let is_tool = match &meaning {
            Meaning::Known(permission) => !OTHER_PERMISSIONS.contains(permission),
            Meaning::Unserved(tools) => names::near_server(tools, self.servers).is_none(),
            Meaning::Misspelt(_) | Meaning::Unknown => false,
            _ => true,
        };
        if pattern.is_some() || !is_tool {
            return constraint.rules.extend(self.rule(&Rule::new(item, "*", Action::Deny)));
        }
        for tool in self.tools_named(name) {
            switch(constraint, &tool, false);
        }
        // Writing a file anew edits it.
        if meaning == Meaning::Known("edit") {
            switch(constraint, "write", false);
        }
    }

    fn leave_only(&mut self, list: &Value, constraint: &mut Constraint) {
        switch(constraint, "*", false);
        let mut whole = Vec::new();
        let mut exceptions = Vec::new();
        for item in self.items(list) {
            let (name, pattern) = split_brackets(&item);
            for tool in self.tools_named(name) {
                switch(constraint, &tool, true);
                let permission = toolspec::rule_name(&tool);
                if pattern.is_some() {
                    constraint.rules.push(Rule::new(permission, "*", Action::Deny));
                } else {
                    whole.push(Rule::new(permission, "*", Action::Allow));
                }
            }
            if pattern.is_some() {
                exceptions.extend(self.rule(&Rule::new(&item, "*", Action::Allow)));
            }
        }
        // A tool that is also listed whole is not narrowed.
        constraint.rules.retain(|denial| !whole.iter().any(|rule| rule.tool == denial.tool));
        constraint.rules.extend(exceptions);
    }

    /// The names, or patterns of names, of the tools that are meant.
    fn tools_named(&mut self, name: &str) -> Vec<String> {
        match names::meaning(name, self.servers) {
            Meaning::Known(tool) => vec![tool.into()],
            Meaning::Several(tools) | Meaning::Served(tools) | Meaning::Unserved(tools) => vec![tools],
            Meaning::EveryServer => vec![EVERY_MCP_TOOL.into()],
            Meaning::Listing => vec!["glob".into()],
            Meaning::Absent => Vec::new(),
            Meaning::Misspelt(_) | Meaning::Unknown => {
                let tools: Vec<_> = toolspec::names().collect();
                self.warn(&format!("there is no tool `{}` to switch on; there are {}", quoted(name), tools.join(", ")));
                Vec::new()
            }
        }
    }

    /// The items of a list, which may be one text with commas or spaces. Each has at most one pattern.
    pub(crate) fn items(&mut self, json: &Value) -> Vec<String> {
        match json {
            Value::Null => Vec::new(),
            Value::String(text) => split_list(text).into_iter().flat_map(one_for_each_pattern).collect(),
            Value::Array(items) if items.iter().all(Value::is_string) => {
                // YAML cuts `[Task(a, b)]` at its comma.
                let texts: Vec<_> = items.iter().filter_map(Value::as_str).collect();
                self.items(&texts.join(",").into())
            }
            other => {
                let problem =
                    format!("{} is not a list of tools; write one such as `Read, Grep`", quoted(&other.to_string()));
                self.doubt(&problem, &[("*", "*")]);
                Vec::new()
            }
        }
    }
}

fn switch(constraint: &mut Constraint, tool: &str, is_on: bool) {
    constraint.switches.push(Switch { tool: tool.into(), is_on });
}

/// Closes the other ways to what is switched off, such as a redirection in place of `write`.
fn completed(mut constraint: Constraint) -> Constraint {
    let is_named = |constraint: &Constraint, tool: &str| constraint.switches.iter().any(|switch| switch.tool == tool);
    if constraint.switches_off("bash") {
        constraint.rules.push(Rule::new("bash", "*", Action::Deny));
    } else if constraint.switches_off("job") && !is_named(&constraint, "job") {
        // A command in the background is of no use without it.
        switch(&mut constraint, "job", true);
    }
    if constraint.switches_off("edit") && constraint.switches_off("write") {
        constraint.rules.push(Rule::new("edit", "*", Action::Deny));
    }
    // An agent that has only `grep` or `bash` must still be able to use them on files.
    if constraint.switches_off("read") && is_named(&constraint, "read") {
        constraint.rules.push(Rule::new("read", "*", Action::Deny));
    }
    constraint
}

/// Splits at the commas and spaces that are outside brackets.
fn split_list(text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut depth = 0usize;
    let mut start = 0;
    for (at, c) in text.char_indices() {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            _ if c == ',' || (c.is_whitespace() && !text[at..].trim_start().starts_with('(')) => {
                items.push(&text[start..at]);
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    items.push(&text[start..]);
    items.into_iter().map(|item| item.trim().trim_matches(['"', '\''])).filter(|item| !item.is_empty()).collect()
}

/// `Task(a, b)` and `Bash(git add:*, git commit:*)` each stand for two items.
fn one_for_each_pattern(item: &str) -> Vec<String> {
    let (name, Some(patterns)) = split_brackets(item) else { return vec![item.into()] };
    let is_task = names::meaning(name, &[]) == Meaning::Known("task");
    if is_task || patterns.split(',').all(|pattern| pattern.trim_end().ends_with('*')) {
        return patterns.split(',').map(|pattern| format!("{name}({})", pattern.trim())).collect();
    }
    vec![item.into()]
}
