//! From what a call says that it needs to each permission that a rule can speak of.

use super::modes::{self, Standing};
use super::paths::Target;
use super::{Policy, programs, variables};
use crate::files::{Place, is_env_file};
use domain::setup::{Action, OUTSIDE, SENSITIVE, literally};
use std::path::{Path, PathBuf};
use toolspec::{Access, Need, ToolCall};

pub(super) struct Permission {
    /// The name that a rule has for it.
    pub(super) tool: String,
    /// What it is for, as the user is shown it.
    pub(super) subject: String,
    pub(super) kind: Kind,
    /// What happens where no rule speaks.
    pub(super) default: Action,
    /// The pattern that "always" would allow, if there is one.
    pub(super) always: Option<String>,
    /// Whether an agent that may only read is denied it.
    pub(super) may_change: bool,
    /// What is unusual about it, in a clause.
    pub(super) remark: Option<String>,
    pub(super) standing: Standing,
}

/// What a rule's pattern is compared with.
pub(super) enum Kind {
    /// Nothing. This is the permission to call the tool at all, under its own name.
    Tool,
    /// The subject, as text.
    Text,
    Path(Target),
    /// Whatever may be in this folder, which has too many files to look at each.
    Unsearched(PathBuf),
    /// One program of a command, with these words.
    Program(Vec<String>),
    /// A whole command of which some part is not understood.
    Opaque,
}

impl Permission {
    pub(super) fn new(tool: &str, subject: &str, default: Action, always: Option<String>) -> Self {
        Self {
            tool: tool.into(),
            subject: subject.into(),
            kind: Kind::Text,
            default,
            always,
            may_change: false,
            remark: None,
            standing: Standing::Apart,
        }
    }

    /// For one program of a command, which may do anything.
    pub(super) fn program(words: Vec<String>) -> Self {
        let subject = programs::spell(&words);
        let always = variables::reads_back(&subject, &words).then(|| programs::always_pattern(&words));
        let asked = Self::new("bash", &subject, Action::Ask, always);
        Self { kind: Kind::Program(words), may_change: true, ..asked }
    }

    pub(super) fn opaque_command(command: &str) -> Self {
        Self { kind: Kind::Opaque, may_change: true, ..Self::new("bash", command, Action::Ask, None) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PathUse {
    Read,
    Edit,
}

pub(super) fn of_call(policy: &Policy<'_>, call: &ToolCall, place: &Place<'_>) -> Vec<Permission> {
    let tool = toolspec::rule_name(call.name());
    let to_call = |name| Permission { kind: Kind::Tool, ..Permission::new(name, "", Action::Allow, None) };
    let mut all: Vec<_> = toolspec::switches(call.name()).into_iter().map(to_call).collect();
    for need in call.needs() {
        match need {
            Need::Command(command) => {
                let bash = if let ToolCall::Bash(bash) = call { Some(bash) } else { None };
                let start = bash.and_then(|bash| bash.workdir.as_deref()).map(|named| place.resolve(named));
                let leaving = bash.and_then(|bash| bash.leaving());
                all.extend(modes::of_command(policy, command, start.as_deref(), leaving));
            }
            Need::Input(line) => {
                // In case the program is a shell, a rule that denies the line as a command denies it here too.
                all.extend(modes::of_command(policy, line, None, None));
                all.extend(modes::inside(vec![Permission::opaque_command(line)]));
            }
            Need::Read(path) => all.extend(modes::of_file(policy, place, PathUse::Read, path)),
            Need::Edit(path) => all.extend(modes::of_file(policy, place, PathUse::Edit, path)),
            Need::Site(url) => {
                let url = reqwest::Url::parse(url).ok();
                let always = url.as_ref().map(|url| format!("{}/*", url.origin().ascii_serialization()));
                let subject = url.as_ref().map_or("", |url| url.as_str());
                all.push(Permission::new(tool, subject, Action::Ask, always));
            }
            Need::Use { subject, default, always } => {
                let may_change = toolspec::access(call.name()) == Access::MayChange;
                all.push(Permission { may_change, ..Permission::new(tool, subject, default, Some(always)) });
            }
        }
    }
    all
}

/// The tool's own permission comes first. This does not look at the disk for a path in the project.
pub(super) fn of_path(policy: &Policy<'_>, path_use: PathUse, target: &Target) -> Vec<Permission> {
    let anchors = &policy.rules.anchors;
    let path = &target.real;
    let inside = path.strip_prefix(&anchors.directory).ok();
    let shown = inside.unwrap_or(path).to_string_lossy();
    let any = Some("*".into());
    let mut all = vec![match path_use {
        PathUse::Read => Permission::new("read", &shown, Action::Allow, any),
        PathUse::Edit => Permission { may_change: true, ..Permission::new("edit", &shown, Action::Ask, any) },
    }];

    let is_edit = path_use == PathUse::Edit;
    if inside.is_none() && (is_edit || !policy.readable().iter().any(|place| path.starts_with(place))) {
        all.push(outside(path));
    }
    let holds_secrets = target.aliases.iter().chain([path]).any(|path| is_env_file(path));
    let in_project = inside.or(path.strip_prefix(&anchors.root).ok());
    if holds_secrets || (is_edit && in_project.is_some_and(decides_what_runs)) {
        let remark = Some(format!("{shown} may hold secrets, or decide what runs"));
        all.push(Permission { remark, ..Permission::new(SENSITIVE, &shown, Action::Ask, Some(literally(&shown))) });
    }
    for permission in &mut all {
        permission.kind = Kind::Path(target.clone());
    }
    all
}

/// The permission to go outside the project. "Always" allows the whole folder, unless that is the root.
fn outside(path: &Path) -> Permission {
    let mut subject = path.to_string_lossy().into_owned();
    let folder = if path.is_dir() {
        subject.push('/');
        path
    } else {
        path.parent().unwrap_or(path)
    };
    let always = match folder.parent() {
        Some(_) => format!("{}/*", literally(&folder.to_string_lossy())),
        None => literally(&subject),
    };
    let remark = Some(format!("{subject} is outside the project"));
    Permission { remark, ..Permission::new(OUTSIDE, &subject, Action::Ask, Some(always)) }
}

/// What is in these folders decides what later commands run, and what needs approval.
fn decides_what_runs(inside: &Path) -> bool {
    inside.iter().any(|name| name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case(".skein"))
}
