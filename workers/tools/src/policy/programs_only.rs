//! What the rules say of the programs in a command, for the fuzzer. It leaves out the paths, so it looks at no file.

use super::paths::Anchors;
use super::permissions::Permission;
use super::readers;
use super::rules::Rules;
use super::shell::{self, Effect};
use domain::setup::{Action, Rule};
use proto::Loan;

pub struct Program {
    /// Its words, as a rule spells them.
    pub subject: String,
    /// What the rule that decides says, if there is one.
    pub action: Option<Action>,
    pub only_reads: bool,
    /// The pattern that the answer "always" would save.
    pub always: Option<String>,
    pub is_saved: bool,
}

/// `saved` has the user's "always" answers. Each part of the command that is not understood is a `None`.
pub fn programs(loan: &Loan, saved: Vec<Rule>, command: &str) -> Vec<Option<Program>> {
    let anchors = Anchors { directory: "/project".into(), root: "/project".into(), linked: None, user_home: None };
    let rules = Rules::new(loan, saved, anchors);
    let mut found = Vec::new();
    for effect in shell::effects(command, Some("/home/user")) {
        match effect {
            Effect::Run(words) => {
                let permission = Permission::program(words.iter().map(|word| word.text.clone()).collect());
                found.push(Some(Program {
                    action: rules.strictest(&permission).map(|decider| decider.rule.action),
                    only_reads: readers::reading(&words).is_some(),
                    is_saved: rules.saved(&permission).is_some(),
                    subject: permission.subject,
                    always: permission.always,
                }));
            }
            Effect::Unknown => found.push(None),
            Effect::Write(_) | Effect::Read(_) | Effect::Lasts => {}
        }
    }
    found
}
