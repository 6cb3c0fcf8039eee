//! What a command that goes through whole folders would come across, such as `grep -r` or `git diff`.

use super::git_index;
use crate::files::{is_env_file, real};
use crate::policy::Policy;
use crate::policy::paths::Target;
use crate::policy::permissions::{self, Kind, PathUse, Permission};
use crate::policy::words::Word;
use domain::setup::{Action, OUTSIDE, SENSITIVE, wildcard};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

/// One command may have this many names looked at, which takes a fraction of what its own search does. Past that, it
/// is taken to read whatever a rule names.
pub(in crate::policy) const LOOKS_MAX: usize = 200_000;

/// A question shows no more files than this, and has no "always" for more. The search goes on, to find a denial.
const ASKED_MAX: usize = 8;

pub(in crate::policy) struct Search {
    /// With none, it is git's whole repository.
    pub(in crate::policy) roots: Vec<Word>,
    pub(in crate::policy) scope: Scope,
    pub(in crate::policy) follows_links: bool,
}

/// Which files below the roots are read.
pub(in crate::policy) enum Scope {
    All(Names),
    /// Those that ripgrep picks with these options.
    Unignored {
        has_hidden: bool,
        globs: Vec<String>,
        types: Vec<String>,
    },
    /// Those that git tracks.
    Tracked,
    /// Some of those that git tracks, but it is not known which.
    History,
}

/// Patterns for the names of files and folders, in which only `*` is special.
#[derive(Clone, Default)]
pub(in crate::policy) struct Names {
    /// With none, all files are read.
    pub(in crate::policy) only: Vec<String>,
    pub(in crate::policy) skipped_files: Vec<String>,
    pub(in crate::policy) skipped_folders: Vec<String>,
}

impl Names {
    fn admit(&self, entry: &ignore::DirEntry) -> bool {
        let name = entry.file_name().to_string_lossy();
        let has = |patterns: &[String]| patterns.iter().any(|pattern| wildcard(pattern, &name));
        match entry.file_type() {
            Some(kind) if kind.is_dir() => !has(&self.skipped_folders),
            Some(kind) if kind.is_file() => (self.only.is_empty() || has(&self.only)) && !has(&self.skipped_files),
            _ => true,
        }
    }
}

#[derive(Default)]
pub(in crate::policy) struct Found {
    /// Those that a rule asks about or denies.
    pub(in crate::policy) permissions: Vec<Permission>,
    /// Why the command should not run unasked, unless a rule allows it.
    pub(in crate::policy) doubt: Option<String>,
}

/// Why a search has ended early.
enum Stop {
    Denied,
    TooMany,
}

/// `folder` is where the program runs, and `roots` are those of `search`, made absolute.
pub(in crate::policy) fn look(
    policy: &Policy<'_>,
    search: &Search,
    folder: &Path,
    roots: &[PathBuf],
    looks: &mut usize,
) -> Found {
    let mut looker = Looker { policy, search, folder: real(folder), looks, found: Found::default() };
    let mut roots: Vec<Target> = roots.iter().map(|root| Target::new(root)).collect();
    let is_gits = matches!(search.scope, Scope::Tracked | Scope::History);
    // To git, a word that names nothing on the disk may be a pattern, or a file that has been deleted.
    if is_gits && (roots.is_empty() || roots.iter().any(|root| !root.real.exists())) {
        roots = vec![Target::new(host::files::repository(&looker.folder).unwrap_or(folder))];
    }
    roots.retain(|root| root.is_folder);

    let mut next = 0;
    while let Some(root) = roots.get(next).cloned() {
        next += 1;
        let tracked = if is_gits { looker.look_at_tracked(&root) } else { None };
        match tracked.unwrap_or_else(|| looker.walk(&root, &mut roots)) {
            ControlFlow::Continue(()) => {}
            ControlFlow::Break(Stop::Denied) => break,
            ControlFlow::Break(Stop::TooMany) => looker.give_up_on(&root),
        }
    }
    looker.found
}

struct Looker<'a> {
    policy: &'a Policy<'a>,
    search: &'a Search,
    folder: PathBuf,
    looks: &'a mut usize,
    found: Found,
}

impl Looker<'_> {
    fn count(&mut self) -> ControlFlow<Stop> {
        let Some(left) = self.looks.checked_sub(1) else { return ControlFlow::Break(Stop::TooMany) };
        *self.looks = left;
        ControlFlow::Continue(())
    }

    /// `None` if it cannot be told what git tracks.
    fn look_at_tracked(&mut self, root: &Target) -> Option<ControlFlow<Stop>> {
        let repository = host::files::repository(&root.real)?;
        let within = root.real.strip_prefix(repository).ok()?;
        let mut flow = ControlFlow::Continue(());
        git_index::for_each_path(repository, |path| {
            flow = self.count();
            if let (ControlFlow::Continue(()), Ok(rest)) = (&flow, path.strip_prefix(within)) {
                flow = self.look_at_file(root, rest);
            }
            flow.is_continue()
        })
        .ok()?;
        Some(flow)
    }

    /// A folder that a link leads to is added to `roots`, unless it is in one already.
    fn walk(&mut self, root: &Target, roots: &mut Vec<Target>) -> ControlFlow<Stop> {
        for entry in self.walker(&root.real).build().flatten() {
            self.count()?;
            let rest = entry.path().strip_prefix(&root.real).unwrap_or(entry.path());
            if entry.path_is_symlink() && self.search.follows_links {
                let target = Target::new(entry.path());
                self.look_at(&target, Reached::ByLink)?;
                if target.is_folder && !roots.iter().any(|known| target.real.starts_with(&known.real)) {
                    roots.push(target);
                }
            } else if entry.file_type().is_some_and(|kind| kind.is_file()) {
                self.look_at_file(root, rest)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn walker(&self, root: &Path) -> WalkBuilder {
        let mut walker = WalkBuilder::new(root);
        walker.standard_filters(false);
        match &self.search.scope {
            Scope::All(names) => {
                let names = names.clone();
                walker.filter_entry(move |entry| names.admit(entry));
            }
            // ripgrep's own config may have it read more.
            Scope::Unignored { .. } if self.policy.grant.variable("RIPGREP_CONFIG_PATH").is_some() => {}
            Scope::Unignored { has_hidden, globs, types } => {
                let mut overrides = OverrideBuilder::new(&self.folder);
                let are_valid = globs.iter().all(|glob| overrides.add(glob).is_ok());
                let mut selected = TypesBuilder::new();
                for name in types {
                    selected.add_defaults().select(name);
                }
                if let (true, Ok(overrides), Ok(types)) = (are_valid, overrides.build(), selected.build()) {
                    walker.standard_filters(true).hidden(!has_hidden).add_custom_ignore_filename(".rgignore");
                    walker.overrides(overrides).types(types);
                }
            }
            Scope::Tracked | Scope::History => {}
        }
        walker
    }

    fn look_at_file(&mut self, root: &Target, rest: &Path) -> ControlFlow<Stop> {
        let target = root.file_below(rest);
        if !is_env_file(rest) && !self.policy.rules.may_restrict_reading(&target) {
            return ControlFlow::Continue(());
        }
        self.look_at(&target, Reached::ByWalk)
    }

    fn look_at(&mut self, target: &Target, reached: Reached) -> ControlFlow<Stop> {
        for mut permission in permissions::of_path(self.policy, PathUse::Read, target) {
            let finding = self.policy.by_rules(&permission);
            let action = finding.action;
            let rule = finding.decider().map(|decider| decider.rule);
            let has_rule = rule.is_some();
            let asks_for_any = action == Action::Ask && rule.is_none_or(|rule| rule.pattern == "*");
            if action == Action::Allow || (permission.tool == OUTSIDE && asks_for_any && reached == Reached::ByWalk) {
                continue;
            }
            let remark = format!("the command may read {}", permission.subject);
            if matches!(self.search.scope, Scope::History) || (!has_rule && permission.tool == SENSITIVE) {
                self.found.doubt.get_or_insert(remark);
            } else if action == Action::Deny {
                permission.remark = Some(remark);
                self.found.permissions.push(permission);
                return ControlFlow::Break(Stop::Denied);
            } else if self.found.permissions.len() < ASKED_MAX {
                permission.remark = Some(remark);
                self.found.permissions.push(permission);
            }
        }
        ControlFlow::Continue(())
    }

    fn give_up_on(&mut self, root: &Target) {
        let shown = root.real.to_string_lossy();
        let remark = format!("{shown} has too many files to tell which the command would read");
        if !matches!(self.search.scope, Scope::History) {
            let kind = Kind::Unsearched(root.real.clone());
            let permission = Permission::new("read", &shown, Action::Allow, None);
            self.found.permissions.push(Permission { kind, remark: Some(remark.clone()), ..permission });
        }
        self.found.doubt.get_or_insert(remark);
    }
}

/// A file that a walk reaches is outside the project only if the walk's root is, which is asked about already, or
/// if it is elsewhere in the project's repository.
#[derive(Clone, Copy, PartialEq)]
enum Reached {
    ByWalk,
    ByLink,
}
