//! Whether a call may run, must be asked about, or is denied. This looks at files, so it blocks.
//!
//! - `permissions` turns what a call needs into single permissions, and `commands` does that for a shell command.
//! - `shell` and `words` parse a command. `readers`, `programs` and `variables` know its programs. `reach` finds the
//!   files that it would reach.
//! - `rules` finds the rule that decides each permission, and `paths` says which files a rule names.
//! - `modes` adds what the approval mode and the sandbox say, and `hooks` what hooks say.
//! - `wording` puts a judgement into words, and `hiding` keeps denied files from the tools and the sandbox.

mod braces;
mod commands;
mod hiding;
mod hooks;
mod modes;
mod paths;
mod permissions;
mod programs;
pub(crate) mod programs_only;
mod reach;
mod readers;
mod rules;
mod shell;
#[cfg(test)]
mod tests;
mod variables;
mod wording;
mod words;

pub(crate) use hiding::denied::denied_paths;
pub(crate) use hiding::filter::Filter;
pub use wording::explain::{ExplainedPart, ExplainedRule, Explanation, explain};

use self::hooks::Answerer;
use crate::files::{Place, real};
use domain::setup::{Action, Rule};
use domain::{Constraint, Mode};
use host::Home;
use modes::Standing;
use paths::Anchors;
use permissions::{Kind, Permission};
use proto::Grant;
use rules::{Decider, Rules};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use toolspec::ToolCall;
use wording::advice;

/// Remarks, and the rules that "always" would save, must all be shown with the question.
const SHOWN_MAX: usize = 5;
const PATTERN_BYTES_MAX: usize = 300;

pub(crate) enum Ruling {
    Allow,
    Ask(Question),
    /// The text tells the model why, and the user how to allow the call.
    Deny(String),
}

pub(crate) struct Question {
    /// Anything that is unusual about the call.
    pub(crate) remarks: Vec<String>,
    /// The rules that the answer "always" would save. With none, that answer is not offered.
    pub(crate) always: Vec<Rule>,
    /// How the user could have the call run unasked.
    cure: String,
    is_about_leaving: bool,
    is_asked_by_hook: bool,
    answerer: Answerer,
}

impl Question {
    /// What is said in its place where there is nobody to ask.
    pub(crate) fn as_denial(&self) -> String {
        if self.is_asked_by_hook {
            return advice::nobody_to_answer_hook();
        }
        if self.is_about_leaving {
            return advice::nobody_to_let_out(&self.cure);
        }
        advice::nobody_to_ask(&self.cure)
    }
}

/// What happens to one permission, and why.
struct Finding<'a> {
    permission: &'a Permission,
    action: Action,
    cause: Cause<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause<'a> {
    Rule(Decider<'a>),
    /// The agent does not have the tool.
    SwitchedOff(&'a Constraint),
    /// The user has answered "always".
    Saved(&'a Rule),
    EveryCommandIsAllowed,
    ReadOnlyAgent,
    /// The sandbox hides the file.
    Hidden,
    /// The approval mode allows what would otherwise be asked about.
    Mode(Mode),
    Default,
}

impl Finding<'_> {
    fn decider(&self) -> Option<Decider<'_>> {
        match self.cause {
            Cause::Rule(decider) => Some(decider),
            _ => None,
        }
    }

    /// Whether only the user can answer it, and no mode or saved answer.
    fn is_doubt(&self) -> bool {
        self.decider().is_some_and(Decider::is_doubt)
    }
}

/// All that decides about the calls of one grant.
pub(crate) struct Policy<'a> {
    home: &'a Home,
    grant: &'a Grant,
    rules: Rules<'a>,
    readable: OnceLock<Vec<PathBuf>>,
    has_sandbox: OnceLock<bool>,
}

impl<'a> Policy<'a> {
    pub(crate) fn of(home: &'a Home, grant: &'a Grant) -> Self {
        let directory = &grant.profile.directory;
        let anchors = Anchors::new(directory.as_ref(), grant.variable("HOME").map(Path::new));
        let rules = Rules::new(&grant.loan, host::approvals::read(home, grant.project(), directory), anchors);
        Self { home, grant, rules, readable: OnceLock::new(), has_sandbox: OnceLock::new() }
    }

    pub(crate) fn judge(&self, call: &ToolCall, place: &Place<'_>) -> Ruling {
        self.rule_on(&self.findings(&permissions::of_call(self, call, place)))
    }

    /// The real paths of the places outside the project that may be read: captured output, and skills.
    fn readable(&self) -> &[PathBuf] {
        self.readable.get_or_init(|| {
            let skills = self.grant.loan.setup.skills.iter().filter_map(|skill| skill.path.parent().map(real));
            skills.chain([real(&self.home.output())]).collect()
        })
    }

    fn findings<'p>(&'p self, permissions: &'p [Permission]) -> Vec<Finding<'p>> {
        permissions.iter().map(|permission| self.in_mode(self.by_rules(permission))).collect()
    }

    /// What happens to a permission whatever the approval mode.
    fn by_rules<'p>(&'p self, permission: &'p Permission) -> Finding<'p> {
        let found = |action, cause| Finding { permission, action, cause };
        if matches!(permission.kind, Kind::Tool) {
            let off = self.grant.loan.constraints().find(|constraint| constraint.switches_off(&permission.tool));
            return off
                .map_or(found(Action::Allow, Cause::Default), |off| found(Action::Deny, Cause::SwitchedOff(off)));
        }
        let decider = self.rules.strictest(permission);
        if let Some(decider) = decider.filter(|decider| decider.rule.action == Action::Deny) {
            return found(Action::Deny, Cause::Rule(decider));
        }
        if self.grant.loan.agent.is_read_only && permission.may_change {
            return found(Action::Deny, Cause::ReadOnlyAgent);
        }
        if permission.standing == Standing::Hidden {
            return found(Action::Deny, Cause::Hidden);
        }
        if let Some(saved) = self.rules.saved(permission).filter(|_| !decider.is_some_and(Decider::is_doubt)) {
            return found(Action::Allow, Cause::Saved(saved));
        }
        let is_opaque = matches!(permission.kind, Kind::Opaque);
        if is_opaque && permission.standing != Standing::Leaving && self.rules.allow_any_command() {
            return found(Action::Allow, Cause::EveryCommandIsAllowed);
        }
        // A rule cannot vouch for a command that is not understood.
        match decider.filter(|decider| !is_opaque || decider.rule.action == Action::Ask) {
            Some(decider) => found(decider.rule.action, Cause::Rule(decider)),
            None => found(permission.default, Cause::Default),
        }
    }

    fn rule_on(&self, findings: &[Finding<'_>]) -> Ruling {
        if let Some(denied) = findings.iter().find(|finding| finding.action == Action::Deny) {
            return Ruling::Deny(advice::denial(denied));
        }
        let asked: Vec<_> = findings.iter().filter(|finding| finding.action == Action::Ask).collect();
        if asked.is_empty() {
            return Ruling::Allow;
        }
        let always = rules_to_save(&asked).unwrap_or_default();
        let cure = advice::cure_for_question(self, &asked, &always);
        let is_about_leaving = asked.iter().any(|finding| finding.permission.standing == Standing::Leaving);
        let mut remarks = remarks(&asked);
        if self.grant.profile.mode == Mode::Auto && !self.has_sandbox() {
            remarks.push("auto mode asks, since there is no sandbox here; `skein sandbox` says why".into());
        }
        let is_by_rule =
            |finding: &&Finding<'_>| finding.decider().is_some() || self.rules.may_be_broken_by(finding.permission);
        let answerer = if is_about_leaving || asked.iter().any(|finding| finding.is_doubt()) {
            Answerer::User
        } else if asked.iter().any(is_by_rule) {
            Answerer::RequestHook
        } else {
            Answerer::AnyHook
        };
        Ruling::Ask(Question { remarks, always, cure, is_about_leaving, is_asked_by_hook: false, answerer })
    }
}

fn remarks(asked: &[&Finding<'_>]) -> Vec<String> {
    let mut remarks = Vec::new();
    for finding in asked {
        let doubt = finding.decider().and_then(|decider| decider.constraint).filter(|constraint| constraint.is_doubt);
        for remark in finding.permission.remark.iter().chain(doubt.map(|doubt| &doubt.source)) {
            if remarks.len() < SHOWN_MAX && !remarks.contains(remark) {
                remarks.push(remark.clone());
            }
        }
    }
    remarks
}

/// Rules that would allow all that is asked, if there are such and they can all be shown.
fn rules_to_save(asked: &[&Finding<'_>]) -> Option<Vec<Rule>> {
    let mut rules = Vec::new();
    for finding in asked {
        let permission = finding.permission;
        let pattern = permission.always.as_ref().filter(|_| !finding.is_doubt())?;
        let rule = Rule::new(&permission.tool, pattern, Action::Allow);
        if !rules.contains(&rule) {
            rules.push(rule);
        }
        if pattern.len() >= PATTERN_BYTES_MAX || pattern.contains('\n') || rules.len() > SHOWN_MAX {
            return None;
        }
    }
    Some(rules)
}
