//! The hooks in skein's `hooks.json`, in Claude Code's settings and in Codex's `hooks.json`, and Claude Code's denials.
//!
//! Invariant: only the user's own `hooks.json` runs unasked. Each other file has a record of trust to itself, so that
//! no hook can make the trust in a project's config lapse.

mod file;
mod passed_over;
mod sources;

use crate::file::top::File;
use crate::layers::listing::Unsupported;
use crate::layers::rules::AllRules;
use crate::layers::trust::{self, Untrusted};
use domain::hooks::{EventHook, HookEvent};
use domain::text::printable;
use file::HookFile;
use host::Home;
use serde::Serialize;
use sources::Program;
use std::path::Path;

/// The hooks that apply in one directory.
#[derive(Default)]
pub struct Hooks {
    files: Vec<Screened>,
}

struct Screened {
    file: HookFile,
    /// `None` if its hooks may run.
    untrusted: Option<Untrusted>,
    /// Claude Code's `disableAllHooks` holds for it.
    is_disabled: bool,
}

/// A hook as `skein hooks` shows it.
#[derive(Serialize)]
pub struct ListedHook {
    pub event: HookEvent,
    pub matcher: String,
    pub command: String,
    /// This is in seconds.
    pub timeout: f64,
    pub source: String,
    pub state: HookState,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HookState {
    Active,
    Untrusted,
    Disabled,
}

impl Screened {
    fn state(&self) -> HookState {
        if self.is_disabled {
            HookState::Disabled
        } else if self.untrusted.is_some() {
            HookState::Untrusted
        } else {
            HookState::Active
        }
    }
}

impl Hooks {
    /// `config` is the user's own.
    pub(crate) fn read(home: &Home, config: &File, directory: &Path) -> Self {
        let files: Vec<_> = sources::all(home, config, directory).into_iter().map(HookFile::read).collect();
        // A project must not be able to turn off a guard of the user's.
        let disables = |switch: &HookFile, file: &HookFile| {
            let reaches = switch.source.project_depth.is_none() || file.source.project_depth.is_some();
            switch.disables_hooks && file.source.program == Program::Claude && reaches
        };
        let disabled: Vec<_> = files.iter().map(|file| files.iter().any(|switch| disables(switch, file))).collect();
        let screen = |(file, is_disabled): (HookFile, bool)| Screened {
            untrusted: if is_disabled { None } else { look_up_trust(home, directory, &file) },
            file,
            is_disabled,
        };
        Self { files: files.into_iter().zip(disabled).map(screen).collect() }
    }

    /// The user's files for other programs whose hooks wait for consent. [`Untrusted::trust`] gives it.
    pub fn awaiting_consent(&self) -> impl Iterator<Item = &Untrusted> {
        let users = self.files.iter().filter(|screened| screened.file.source.project_depth.is_none());
        users.filter_map(|screened| screened.untrusted.as_ref())
    }

    /// The project's files whose hooks wait for trust.
    pub fn awaiting_trust(&self) -> impl Iterator<Item = &Untrusted> {
        let projects = self.files.iter().filter(|screened| screened.file.source.project_depth.is_some());
        projects.filter_map(|screened| screened.untrusted.as_ref())
    }

    pub fn listed(&self) -> Vec<ListedHook> {
        let mut listed = Vec::new();
        for screened in &self.files {
            listed.extend(screened.file.hooks.iter().map(|hook| ListedHook {
                event: hook.event,
                matcher: hook.matcher.clone(),
                command: hook.command.clone(),
                timeout: hook.timeout.as_secs_f64(),
                source: screened.file.source.path.display().to_string(),
                state: screened.state(),
            }));
        }
        listed
    }

    /// What is wrong in the files, and which of them wait.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for Screened { file, untrusted, .. } in &self.files {
            let path = file.source.path.display();
            warnings.extend(file.problems.iter().map(|problem| printable(&format!("{path}: {problem}"))));
            if untrusted.is_some() {
                warnings.push(printable(&format!("the hooks in {path} do not run until you run `skein hooks trust`")));
            }
        }
        warnings
    }

    pub fn unsupported(&self) -> Vec<Unsupported> {
        let mut all = Vec::new();
        for Screened { file, .. } in &self.files {
            let source = file.source.path.display().to_string();
            all.extend(file.unsupported.iter().map(|key| Unsupported { key: printable(key), source: source.clone() }));
        }
        all
    }

    pub(crate) fn active(&self) -> Vec<EventHook> {
        let active = self.files.iter().filter(|screened| screened.state() == HookState::Active);
        active.flat_map(|screened| screened.file.hooks.clone()).collect()
    }

    /// Adds the rules in Claude Code's settings that deny or ask. They only restrict, and so need no trust.
    pub(crate) fn add_rules(&self, all: &mut AllRules, servers: &[String], warnings: &mut Vec<String>) {
        for Screened { file, .. } in &self.files {
            file.add_rules(all, servers, warnings);
        }
    }
}

fn look_up_trust(home: &Home, directory: &Path, file: &HookFile) -> Option<Untrusted> {
    let lines: Vec<_> = file.hooks.iter().map(describe).collect();
    match (file.source.project_depth, file.source.program) {
        _ if lines.is_empty() => None,
        (None, Program::Skein) => None,
        (None, _) => trust::of_users_hooks(home, &file.source.path, lines),
        (Some(_), _) => trust::of_projects_file(home, directory, &file.source.path, lines),
    }
}

/// This is shown to the user, and is stored as the record of their trust.
fn describe(hook: &EventHook) -> String {
    let EventHook { event, matcher, command, .. } = hook;
    if matcher.is_empty() {
        format!("{event} runs {command:?}")
    } else {
        format!("{event} {matcher:?} runs {command:?}")
    }
}
