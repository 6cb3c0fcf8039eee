//! What the tools that read leave out by themselves, since no question is asked about each file that they come across.

use crate::policy::paths::Target;
use crate::policy::permissions::{self, PathUse};
use crate::policy::{Policy, Ruling};
use domain::setup::Action;
use std::path::{Path, PathBuf};

/// Judges the files below the folder at which a `grep` or a `glob` starts.
pub(crate) struct Filter<'a> {
    policy: &'a Policy<'a>,
    named: PathBuf,
    root: Target,
    /// The permissions that the user was asked about for the folder itself, and has given.
    given: Vec<String>,
}

impl<'a> Filter<'a> {
    pub(crate) fn new(policy: &'a Policy<'a>, root: &Path) -> Self {
        let target = Target::new(root);
        let mut given = permissions::of_path(policy, PathUse::Read, &target);
        given.retain(|permission| policy.by_rules(permission).action == Action::Ask);
        let given = given.into_iter().map(|permission| permission.tool).collect();
        Self { policy, named: root.into(), root: target, given }
    }

    /// The strictest that the rules say of a file, which the walk has reached with no link on the way.
    fn action(&self, path: &Path) -> Action {
        let rest = path.strip_prefix(&self.named).unwrap_or(path);
        if rest.as_os_str().is_empty() || !self.policy.rules.restrict_reading() {
            return Action::Allow;
        }
        let permissions = permissions::of_path(self.policy, PathUse::Read, &self.root.file_below(rest));
        let mut findings = self.policy.findings(&permissions);
        findings.retain(|finding| finding.action == Action::Deny || !self.given.contains(&finding.permission.tool));
        findings.iter().map(|finding| finding.action).max().unwrap_or(Action::Allow)
    }

    pub(crate) fn hides_name(&self, path: &Path) -> bool {
        self.action(path) == Action::Deny
    }

    pub(crate) fn hides_content(&self, path: &Path) -> bool {
        self.action(path) != Action::Allow
    }
}

impl Policy<'_> {
    /// Why a rule denies reading this file, if one does.
    pub(crate) fn denial_of_reading(&self, path: &Path) -> Option<String> {
        if !self.rules.restrict_reading() {
            return None;
        }
        let permissions = permissions::of_path(self, PathUse::Read, &Target::new(path));
        match self.rule_on(&self.findings(&permissions)) {
            Ruling::Deny(why) => Some(why),
            Ruling::Allow | Ruling::Ask(_) => None,
        }
    }
}
