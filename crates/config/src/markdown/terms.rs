//! What the front matter of an agent, a command or a skill says that it may do, in any agent's words.
//!
//! Invariant: each restriction is enforced, or else is named and leaves a doubt.

use super::document::{Convention, Document};
use super::library::Kind;
use crate::layers::rules::marked;
use domain::Constraint;
use domain::setup::{Action, Rule};
use domain::text::squashed;
use rules::{Findings, Reader};
use serde_json::Value;

/// Claude Code's modes that allow at least what skein's default does. The session's own mode holds in their place.
const OPEN_MODES: [&str; 5] = ["default", "manual", "acceptedits", "auto", "bypasspermissions"];

/// The hooks that can keep a call from running.
const BLOCKING_HOOKS: [&str; 2] = ["PreToolUse", "PermissionRequest"];

/// What can change something, or reach the network.
const ACTING: [(&str, &str); 4] = [("bash", "*"), ("edit", "*"), ("webfetch", "*"), ("*_*", "*")];

/// What can change the user's files.
const CHANGING: [(&str, &str); 2] = [("bash", "*"), ("edit", "*")];

#[derive(Default)]
pub(super) struct Terms {
    /// Its `permission`, in the order in which it is written.
    pub(super) rules: Vec<Rule>,
    pub(super) constraints: Vec<Constraint>,
    wants_worktree: bool,
    /// See [`domain::setup::Agent::outside_worktree`].
    pub(super) outside_worktree: Vec<Constraint>,
    pub(super) is_read_only: bool,
}

impl Terms {
    /// The doubts among the findings are moved into the terms.
    pub(super) fn of(document: &Document, kind: Kind, servers: &[String]) -> (Self, Findings) {
        let convention = match document.origin.convention {
            Convention::Skein => rules::Convention::Skein,
            Convention::Opencode => rules::Convention::Opencode,
        };
        let mut reader = Reader::new(document.title(kind), convention, servers);
        let mut terms = Self::default();
        for (key, value) in document.contents.head.as_object().into_iter().flatten() {
            if !value.is_null() {
                terms.read(key, value, kind, &mut reader);
            }
        }
        if terms.wants_worktree {
            let mut reader = Reader::new(document.title(kind), convention, servers);
            reader.doubt("it is meant to work in a worktree; start it with --worktree", &CHANGING);
            terms.outside_worktree = reader.finish().doubts;
        }
        let mut findings = reader.finish();
        terms.constraints.append(&mut findings.doubts);
        for constraint in terms.constraints.iter_mut().filter(|constraint| constraint.source.is_empty()) {
            constraint.source = document.title(kind);
        }
        let source = document.origin.author.source(&document.path);
        terms.rules = source.mark(terms.rules);
        terms.constraints = marked(&source, terms.constraints);
        (terms, findings)
    }

    pub(super) fn restricts(&self) -> bool {
        self.is_read_only || !self.constraints.is_empty() || self.rules.iter().any(|rule| rule.action != Action::Allow)
    }

    fn read(&mut self, key: &str, value: &Value, kind: Kind, reader: &mut Reader<'_>) {
        match &*squashed(key) {
            "tools" => self.constraints.push(reader.tools(value)),
            // For a command or a skill it approves those tools and restricts nothing. An agent has no such key in
            // Claude Code, and people write it there for `tools`.
            "allowedtools" if kind == Kind::Agent => self.constraints.push(reader.tools(value)),
            "allowedtools" => {}
            "disallowedtools" | "deniedtools" | "excludetools" => self.constraints.push(reader.disallowed_tools(value)),
            "permissionmode" => self.read_mode(value, reader),
            "readonly" => self.is_read_only |= *value != false,
            "steps" | "maxsteps" | "maxturns" => self.read_steps(key, value, reader),
            "hooks" => read_hooks(value, reader),
            "isolation" if kind == Kind::Agent && value.as_str().is_some_and(|how| squashed(how) == "worktree") => {
                self.wants_worktree = true;
            }
            "isolation" => {
                let problem = "`isolation` is supported only in an agent, as `worktree`; change it, or take it out";
                reader.doubt(problem, &CHANGING);
            }
            // These take in the plurals, and slips of the pen.
            name if name.starts_with("permi") => self.rules.extend(reader.permissions(value)),
            name if name.starts_with("disal") => self.constraints.push(reader.disallowed_tools(value)),
            "tool" => self.constraints.push(reader.tools(value)),
            _ => {}
        }
    }

    fn read_mode(&mut self, mode: &Value, reader: &mut Reader<'_>) {
        match &*squashed(mode.as_str().unwrap_or_default()) {
            "plan" | "readonly" => self.is_read_only = true,
            open if OPEN_MODES.contains(&open) => {}
            _ => {
                reader.doubt(&format!("`permissionMode` {mode} is not supported; write plan, or take it out"), &ACTING)
            }
        }
    }

    fn read_steps(&mut self, key: &str, value: &Value, reader: &mut Reader<'_>) {
        // The front matter keeps a number with a point, such as `5.0`, as text.
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let steps = number.filter(|number| number.fract() == 0.0).map(|number| number as u64);
        match steps.filter(|steps| *steps > 0) {
            Some(steps) => self.constraints.push(Constraint { steps: Some(steps), ..Constraint::default() }),
            None => reader.doubt(&format!("`{key}` is {value}; write a number, 1 or more"), &ACTING),
        }
    }
}

/// A hook may be all that keeps an agent from doing harm, and skein does not run it.
fn read_hooks(hooks: &Value, reader: &mut Reader<'_>) {
    let mut guarded = Vec::new();
    for event in BLOCKING_HOOKS.iter().map(|event| &hooks[event]).filter(|event| !event.is_null()) {
        let Some(groups) = event.as_array() else {
            guarded.push(Rule::new("*", "*", Action::Ask));
            continue;
        };
        for group in groups {
            let is_plain =
                |matcher: &&str| !matcher.is_empty() && matcher.chars().all(|c| c.is_alphabetic() || c == '|');
            let matcher = group["matcher"].as_str().filter(is_plain).unwrap_or("*");
            guarded.extend(matcher.split('|').map(|tool| Rule::new(tool, "*", Action::Ask)));
        }
    }
    let mut guarded = reader.rules(&guarded);
    guarded.dedup();
    let problem = "its `hooks` are not run; put what they forbid under `disallowedTools`, and take them out";
    if guarded.is_empty() {
        reader.warn(problem);
    } else {
        reader.doubt(problem, &guarded.iter().map(|rule| (&*rule.tool, "*")).collect::<Vec<_>>());
    }
}
