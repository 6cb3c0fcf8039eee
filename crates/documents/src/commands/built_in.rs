//! The commands that come with skein. A command or a skill of the user's that has the same name takes the place of one.

use domain::setup::{Body, Template};
use domain::{BuiltIn, CommandTerms};

const INIT: &str = "Write AGENTS.md at the top of this project: what a coding agent must know before it works here. \
Look first at the README, the build files, the CI set-up, any instructions for other agents, and some of the code. \
Give the exact commands to build, lint and test, and to run one test; a short map of the code; and the conventions \
that a newcomer would get wrong. Say only what you have found in this project, in under 100 lines. \
If AGENTS.md exists, read it and improve it by edits: keep what is still true, mend what is not, and add what is missing.";

const REVIEW: &str = "Look for bugs, cases that are not handled, risks to security or data, and tests that are missing. \
Read the code around each change, and any new file, before you judge it. Change nothing. \
List what you find, the worst first, each with its file and line, what goes wrong and when, and how to mend it. \
If you find nothing, or the changes cannot be found, say so.";

const OF_SESSION: &str = "Review the changes that were made in this conversation, or if there are none, those that are not \
committed. git shows them in !`git status --short && git diff HEAD`.";

const UNCOMMITTED: &str = "Review all changes that are not committed, whoever made them. \
git shows them in !`git status --short && git diff HEAD`.";

const AGAINST_BRANCH: &str = "Review all that has changed here since this branch left $1, committed or not. \
git shows them in !`git status --short && git diff --merge-base $1 --`.";

pub fn templates() -> [Template; 2] {
    let template = |terms: CommandTerms, description: &str, body: &str| Template {
        name: terms.name.clone(),
        description: description.into(),
        body: Body::Text(body.into()),
        terms: Some(terms.into()),
        ..Template::default()
    };
    let init = CommandTerms { name: "init".into(), built_in: Some(BuiltIn::Init), ..CommandTerms::default() };
    let review = CommandTerms { name: "review".into(), is_read_only: true, ..CommandTerms::default() };
    [
        template(init, "Write AGENTS.md for this project, or improve it", INIT),
        template(review, "[uncommitted | BRANCH] Review the changes, and change nothing", REVIEW),
    ]
}

/// What `/review WORDS` asks for.
pub(super) struct Review<'a> {
    /// A template, whose one argument is `branch`.
    pub(super) body: String,
    pub(super) branch: &'a str,
    /// What the user wants it to look at.
    pub(super) focus: &'a str,
}

impl<'a> Review<'a> {
    /// `None` unless `template` is skein's own review.
    pub(super) fn of(template: &Template, words: &'a str) -> Option<Self> {
        if !matches!(&template.body, Body::Text(text) if text == REVIEW) {
            return None;
        }
        let (first, rest) = split_word(words);
        let (second, after_second) = split_word(rest);
        // git would take a word that begins with a dash for an option.
        let is_branch = |word: &str| !word.is_empty() && !word.starts_with('-');
        let (scope, branch, focus) = match first {
            "session" => (OF_SESSION, "", rest),
            "uncommitted" => (UNCOMMITTED, "", rest),
            "against" if is_branch(second) => (AGAINST_BRANCH, second, after_second),
            _ if is_branch(first) && rest.is_empty() => (AGAINST_BRANCH, first, ""),
            // What is piped into `run` follows the branch after an empty line.
            _ if is_branch(first) && words[first.len()..].starts_with('\n') => (AGAINST_BRANCH, first, rest),
            _ => (OF_SESSION, "", words),
        };
        Some(Self { body: format!("{scope}\n\n{REVIEW}"), branch: branch.trim_matches(['"', '\'']), focus })
    }
}

fn split_word(words: &str) -> (&str, &str) {
    let (first, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
    (first, rest.trim_start())
}
