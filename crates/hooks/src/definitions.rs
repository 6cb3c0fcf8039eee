//! From the JSON that people write to a list of hooks.
//!
//! Invariant: a hook that is wrong costs only itself, and none runs on more occasions than it was written for.

use crate::{calls, matcher};
use domain::hooks::{EventHook, HookEvent};
use domain::text::{one_line, size, span};
use serde_json::{Map, Value};
use std::time::Duration;

/// This is the default in Claude Code and Codex too.
const TIMEOUT: Duration = Duration::from_secs(600);

/// People also write milliseconds where seconds belong.
const TIMEOUT_MAX: Duration = Duration::from_secs(3600);

/// Nothing can cancel a hook that runs as a turn or a session ends.
const PARTING_TIMEOUT_MAX: Duration = Duration::from_secs(10);

/// Hooks travel in every grant, and all that they say about one occasion travels in one frame.
const HOOKS_MAX: usize = 64;
const COMMAND_BYTES_MAX: usize = 8 << 10;

/// What is quoted in a problem is cut to fit a line.
const QUOTED_BYTES_MAX: usize = 60;

/// These are only for the reader of the file.
const REMARKS: [&str; 5] = ["description", "comment", "_comment", "name", "id"];

/// The hooks of one file.
#[derive(Default)]
pub struct Definitions {
    pub hooks: Vec<EventHook>,
    /// Mistakes, and guards that do not run. The user should hear of these at once.
    pub problems: Vec<String>,
    /// What other programs have and skein does not.
    pub unsupported: Vec<String>,
}

/// The event that `name` means, in any case.
pub fn event_named(name: &str) -> Option<HookEvent> {
    let name = name.trim().replace(['_', '-'], "");
    HookEvent::ALL.into_iter().find(|event| event.to_string().eq_ignore_ascii_case(&name))
}

/// Events of Claude Code's that never happen in skein.
#[rustfmt::skip]
const FOREIGN_EVENTS: &[&str] = &[
    "Notification", "Setup", "StopFailure", "PermissionDenied", "PostToolBatch", "UserPromptExpansion", "MessageDisplay",
    "TeammateIdle", "TaskCreated", "TaskCompleted", "InstructionsLoaded", "ConfigChange", "CwdChanged", "FileChanged",
    "DirectoryAdded", "WorktreeCreate", "WorktreeRemove", "Elicitation", "ElicitationResult",
];

fn quoted(value: impl ToString) -> String {
    one_line(&value.to_string(), QUOTED_BYTES_MAX)
}

/// A list of one is often written as its item.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        item => std::slice::from_ref(item),
    }
}

impl Definitions {
    /// `events` maps the name of each event to its groups of hooks.
    pub fn read(events: &Value) -> Self {
        let mut all = Self::default();
        let Some(events) = events.as_object() else {
            if !items(events).is_empty() {
                all.problems.push("no hook runs, since `hooks` must be an object with a key for each event".into());
            }
            return all;
        };
        for (name, groups) in events {
            match event_named(name) {
                Some(event) => {
                    for group in items(groups) {
                        all.read_group(event, group);
                    }
                }
                None if REMARKS.contains(&name.as_str()) || items(groups).is_empty() => {}
                None if FOREIGN_EVENTS.contains(&name.as_str()) => {
                    all.unsupported.push(format!("hooks.{name}: skein has no such event"));
                }
                None => all.problems.push(format!(
                    "the hooks under `{}` do not run, since there is no such event; `skein hooks --help` lists them",
                    quoted(name)
                )),
            }
        }
        if all.hooks.len() > HOOKS_MAX {
            all.hooks.truncate(HOOKS_MAX);
            all.problems.push(format!("only its first {HOOKS_MAX} hooks run"));
        }
        all
    }

    fn refuse(&mut self, event: HookEvent, why: &str) {
        self.problems.push(format!("a hook for {event} does not run, since {why}"));
    }

    fn read_group(&mut self, event: HookEvent, group: &Value) {
        let Some((fields, hooks)) = group.as_object().zip(group.get("hooks")) else {
            let shape = r#"{"matcher": …, "hooks": [{"type": "command", "command": …}]}"#;
            return self.refuse(event, &format!("{} is not of the form {shape}", quoted(group)));
        };
        let is_known = |key: &str| matches!(key, "matcher" | "hooks") || REMARKS.contains(&key);
        // It may be a misspelt matcher, or some other condition.
        if let Some(key) = fields.keys().find(|key| !is_known(key)) {
            return self.refuse(event, &format!("its group has `{}`; write only `matcher` and `hooks`", quoted(key)));
        }
        let matcher = match &group["matcher"] {
            Value::Null => "",
            Value::String(matcher) if matcher::is_valid(matcher.trim()) => matcher.trim(),
            other => {
                let why = format!("its matcher, {}, is neither names nor a regular expression", quoted(other));
                return self.refuse(event, &why);
            }
        };
        self.check_matcher(event, matcher);
        for hook in items(hooks) {
            match self.read_hook(event, matcher, hook) {
                Ok(hook) => self.hooks.push(hook),
                Err(why) => self.refuse(event, &why),
            }
        }
    }

    fn check_matcher(&mut self, event: HookEvent, matcher: &str) {
        let has_no_label = matches!(event, HookEvent::UserPromptSubmit | HookEvent::Stop | HookEvent::Interrupt);
        if has_no_label && !matches!(matcher, "" | "*" | ".*") {
            self.unsupported.push(format!("hooks.{event}.matcher: this event has nothing to match"));
        }
        if !event.is_about_call() {
            return;
        }
        if calls::looks_like_rule(matcher) {
            let problem =
                format!("the matcher `{}` of {event} sees only a tool's name; write just that", quoted(matcher));
            self.problems.push(problem);
        }
        for name in matcher::listed(matcher).filter(|name| !calls::is_tool(name)) {
            match calls::spelled_right(name) {
                Some(right) => {
                    self.problems.push(format!("the matcher `{name}` of {event} never matches; write `{right}`"))
                }
                None => self.unsupported.push(format!("hooks.{event}.matcher: skein has no tool {}", quoted(name))),
            }
        }
    }

    /// The error says why the hook does not run.
    fn read_hook(&mut self, event: HookEvent, matcher: &str, hook: &Value) -> Result<EventHook, String> {
        let fields = hook.as_object().ok_or_else(|| format!("{} is not an object with a `command`", quoted(hook)))?;
        if let Some(kind) = fields.get("type").filter(|kind| **kind != "command") {
            return Err(format!("its type is {}, and skein runs only the type \"command\"", quoted(kind)));
        }
        let command = command_line(fields)?;
        for (key, value) in fields {
            match key.as_str() {
                "type" | "command" | "args" | "timeout" => {}
                "shell" if *value == "bash" => {}
                "async" | "asyncRewake" | "once" if *value == false => {}
                "if" | "matcher" | "shell" | "once" | "enabled" | "disabled" => {
                    return Err(format!("skein does not have `{key}` in a hook (`{}`)", quoted(&command)));
                }
                "async" | "asyncRewake" => {
                    self.unsupported.push(format!("hooks.{event}.{key}: the hook is waited for like any other"));
                }
                key if REMARKS.contains(&key) => {}
                key => self.unsupported.push(format!("hooks.{event}.{}", quoted(key))),
            }
        }
        let timeout = self.timeout(event, &hook["timeout"]);
        Ok(EventHook { event, matcher: matcher.into(), command, timeout, project_depth: None, is_for_codex: false })
    }

    fn timeout(&mut self, event: HookEvent, written: &Value) -> Duration {
        let is_parting = matches!(event, HookEvent::Interrupt | HookEvent::SessionEnd);
        let longest = if is_parting { PARTING_TIMEOUT_MAX } else { TIMEOUT_MAX };
        let default = TIMEOUT.min(longest);
        let seconds = written.as_f64().or_else(|| written.as_str()?.trim().parse().ok());
        match seconds.filter(|seconds| *seconds > 0.0).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
            Some(timeout) if timeout <= longest => timeout,
            Some(_) => {
                self.unsupported.push(format!("hooks.{event}.timeout: it is cut to {}", span(longest)));
                longest
            }
            None if written.is_null() => default,
            None => {
                self.problems.push(format!(
                    "a hook for {event} gets {}, since its timeout, {}, is no number of seconds",
                    span(default),
                    quoted(written)
                ));
                default
            }
        }
    }
}

/// With `args`, the command is a program and they are its words, which no shell may split.
fn command_line(fields: &Map<String, Value>) -> Result<String, String> {
    let command = fields.get("command").and_then(Value::as_str).map(str::trim).filter(|command| !command.is_empty());
    let mut line = command.ok_or("its `command` is missing, or is not text")?.to_owned();
    if let Some(args) = fields.get("args") {
        line = shell_word(&line);
        for word in items(args) {
            line += &format!(" {}", shell_word(word.as_str().ok_or("its `args` are not all text")?));
        }
    }
    if line.len() > COMMAND_BYTES_MAX {
        return Err(format!("its command is over {}; put it in a script", size(COMMAND_BYTES_MAX as u64)));
    }
    Ok(line)
}

fn shell_word(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''").replace("${CLAUDE_PROJECT_DIR}", r#"'"$CLAUDE_PROJECT_DIR"'"#))
}
