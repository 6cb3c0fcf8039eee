//! The files that `read` rules deny, as paths, so that the sandbox can hide them from commands that no rule sees into.

use crate::policy::Policy;
use crate::policy::paths::{PathPattern, Target};
use crate::policy::permissions::{self, PathUse};
use crate::policy::rules::denies_reading;
use domain::setup::{Action, Rule};
use host::Home;
use proto::{Grant, Loan};
use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

/// This is done before each command, so it may take some tens of milliseconds at most. Shallow names come first.
const LOOKS_MAX: usize = 20_000;

/// Each hidden path is a mount, or a line of a profile.
const PATHS_MAX: usize = 256;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct DeniedPaths {
    /// Real paths of files and whole folders, which exist now. None is within another.
    pub(crate) paths: Vec<PathBuf>,
    /// A sentence for each rule that may deny more than these.
    pub(crate) gaps: Vec<String>,
}

/// This blocks. With no rule that denies reading it does nothing, and a rule for one file or folder needs no search.
pub(crate) fn denied_paths(home: &Home, grant: &Grant) -> DeniedPaths {
    let Loan { setup, agent, .. } = &grant.loan;
    let lists = [&setup.rules, &setup.inherited, &agent.rules, &agent.inherited, &agent.restrictions];
    let of_constraints = grant.loan.constraints().map(|constraint| &constraint.rules);
    if !lists.into_iter().chain(of_constraints).flatten().any(denies_reading) {
        return DeniedPaths::default();
    }
    let policy = Policy::of(home, grant);
    let mut finder = Finder { policy: &policy, paths: BTreeSet::new(), looks_left: LOOKS_MAX };
    let mut gaps = Vec::new();
    let mut searched = Vec::new();
    for (rule, patterns) in policy.rules.denials_of_reading() {
        if let Some(gap) = gap_of(&policy, rule, patterns) {
            gaps.push(format!("The rule `{rule}` {gap}."));
        }
        if !covers_directory(&policy, patterns) {
            searched.push((rule, patterns));
        }
    }
    // Those that need no search go first, so that another's search cannot use up their share.
    let bases: BTreeSet<&Path> = searched.iter().flat_map(|(_, patterns)| bases(patterns)).collect();
    let folders: Vec<&Path> = bases.into_iter().filter(|base| finder.must_search(&Target::new(base))).collect();
    let unfinished = finder.search(&folders);
    for (rule, patterns) in searched {
        if unfinished.iter().any(|folder| patterns.iter().any(|pattern| pattern.may_match_below(folder))) {
            gaps.push(format!(
                "The rule `{rule}` may name files that are not hidden, as there are too many to look at."
            ));
        }
    }

    let mut paths: Vec<PathBuf> = finder.paths.into_iter().collect();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    DeniedPaths { paths, gaps }
}

/// The pattern for any such file on the machine has no folder that could be searched.
fn bases(patterns: &[PathPattern]) -> impl Iterator<Item = &Path> {
    patterns.iter().filter(|pattern| pattern.except.is_none()).map(|pattern| &*pattern.base)
}

fn covers_directory(policy: &Policy<'_>, patterns: &[PathPattern]) -> bool {
    let directory = Target { real: policy.rules.anchors.directory.clone(), aliases: Vec::new(), is_folder: true };
    patterns.iter().any(|pattern| pattern.matches(&directory.real, &directory))
}

fn gap_of(policy: &Policy<'_>, rule: &Rule, patterns: &[PathPattern]) -> Option<&'static str> {
    if covers_directory(policy, patterns) {
        return Some("hides nothing, since no command could run with the whole workspace hidden");
    }
    rule.pattern.starts_with('*').then_some("hides only files that are in the project")
}

struct Finder<'a> {
    policy: &'a Policy<'a>,
    paths: BTreeSet<PathBuf>,
    looks_left: usize,
}

impl Finder<'_> {
    /// Notes a file or a folder that is wholly denied. Returns whether it is a folder of which a part may be.
    fn must_search(&mut self, target: &Target) -> bool {
        let rules = &self.policy.rules;
        if !rules.may_restrict_reading(target) {
            return target.is_folder;
        }
        let permission = permissions::of_path(self.policy, PathUse::Read, target).swap_remove(0);
        let denial =
            rules.strictest(&permission).map(|decider| decider.rule).filter(|rule| rule.action == Action::Deny);
        let is_whole = denial.is_some_and(|rule| !target.is_folder || !rules.may_make_exceptions_to(rule));
        if is_whole && !rules.anchors.directory.starts_with(&target.real) {
            if target.real.exists() {
                self.paths.insert(target.real.clone());
            }
            return false;
        }
        target.is_folder
    }

    /// Returns the folders that were not searched to their end.
    fn search(&mut self, folders: &[&Path]) -> Vec<PathBuf> {
        let mut outermost = folders.to_vec();
        outermost.dedup_by(|later, earlier| later.starts_with(earlier) && !later.is_symlink());
        let mut queue: VecDeque<Target> = outermost.into_iter().map(Target::new).collect();
        while let Some(folder) = queue.pop_front() {
            for entry in folder.real.read_dir().into_iter().flatten().flatten() {
                if self.looks_left == 0 || self.paths.len() >= PATHS_MAX {
                    return queue.into_iter().chain([folder]).map(|folder| folder.real).collect();
                }
                self.looks_left -= 1;
                let Ok(kind) = entry.file_type() else { continue };
                let mut target = folder.file_below(entry.file_name().as_ref());
                target.is_folder = kind.is_dir();
                if kind.is_symlink() {
                    // A link's name must not hide a whole folder elsewhere, which may be `/usr`.
                    target = Target::new(&target.real);
                    if target.is_folder {
                        continue;
                    }
                }
                if self.must_search(&target) && entry.file_name() != ".git" {
                    queue.push_back(target);
                }
            }
        }
        Vec::new()
    }
}
