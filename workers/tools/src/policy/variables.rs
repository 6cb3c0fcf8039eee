//! The variables that are set for one program, as in `PYTHONPATH=src pytest`.
//!
//! Invariant: a rule allows such a command only if it names each variable, or the variable is known here to be
//! harmless. There is no list of dangerous ones, since it could never be whole.

use super::permissions::Permission;
use super::programs::is_in;
use super::rules::Fit;
use domain::setup::{Action, Rule, wildcard};

/// These choose how a program reports, or which mode it runs in. None of them names code to load or a program to run.
const HARMLESS: &str = "CI NO_COLOR FORCE_COLOR CLICOLOR COLUMNS LANG LC_ALL LC_COLLATE LC_CTYPE TZ DEBUG NODE_ENV \
    RUST_BACKTRACE RUST_LOG RUST_TEST_THREADS CARGO_TERM_COLOR CARGO_INCREMENTAL CGO_ENABLED GOOS GOARCH \
    PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED";

/// These run the project's Python as it is, so a `PYTHONPATH` within the project lets them do no more.
const PYTHON_RUNNERS: &str = "pytest python python3";

/// The name and the value, if the word sets a variable.
pub(super) fn assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then_some((name, value))
}

/// How many of the first words set a variable.
pub(super) fn count(words: &[String]) -> usize {
    words.iter().take_while(|word| assignment(word).is_some()).count()
}

/// Whether each variable that the command sets is harmless.
pub(super) fn are_harmless(words: &[String]) -> bool {
    let (set, command) = words.split_at(count(words));
    set.iter().all(|word| is_harmless(word, command))
}

fn is_harmless(word: &str, command: &[String]) -> bool {
    let Some((name, value)) = assignment(word) else { return false };
    let is_made_of = |value: &str, marks: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    if name == "PYTHONPATH" {
        let stays_inside = value.split(':').all(|path| !path.starts_with('/') && !path.contains(".."));
        let runs_python = command.first().is_some_and(|program| is_in(PYTHON_RUNNERS, program));
        return runs_python && stays_inside && is_made_of(value.strip_prefix("$PWD").unwrap_or(value), "_-./:");
    }
    is_in(HARMLESS, name) && is_made_of(value, "_-.,:=*")
}

/// An assignment as a rule spells it. A value with a space is in quotes, so that it is clear where the command begins.
pub(super) fn spell(word: &str) -> String {
    match assignment(word) {
        Some((name, value)) if value.contains(char::is_whitespace) || value.starts_with(['\'', '"']) => {
            let quote = if value.contains('\'') { '"' } else { '\'' };
            format!("{name}={quote}{value}{quote}")
        }
        _ => word.into(),
    }
}

/// The assignments that a rule's pattern begins with, without quotes, and the rest of it.
fn split(mut pattern: &str) -> (Vec<String>, &str) {
    let mut named = Vec::new();
    while let Some((name, after)) = assignment(pattern) {
        let quoted = ['\'', '"'].into_iter().find_map(|quote| after.strip_prefix(quote)?.split_once(quote));
        let (value, rest) = quoted.or(after.split_once(' ')).unwrap_or((after, ""));
        named.push(format!("{name}={value}"));
        pattern = rest.trim_start();
    }
    (named, pattern)
}

/// Whether a command, as a rule spells it, is read back as the same variables and the same rest. A value that has both
/// kinds of quote is not, and a rule that was made from it would allow some other command.
pub(super) fn reads_back(spelled: &str, words: &[String]) -> bool {
    let (set, command) = words.split_at(count(words));
    let (named, rest) = split(spelled);
    named == set && rest == command.join(" ")
}

/// How a rule fits a command that sets variables. The two are compared part by part, so that no star in the rule can
/// stand for another variable, or for the program.
pub(super) fn fit(rule: &Rule, permission: &Permission, words: &[String]) -> Option<Fit> {
    let (set, command) = words.split_at(count(words));
    let (named, rest) = split(&rule.pattern);
    let restricts = rule.action != Action::Allow;

    let for_command = Rule::new(&rule.tool, if rest.is_empty() && restricts { "*" } else { rest }, rule.action);
    let are_all_set = named.iter().all(|pattern| set.iter().any(|word| wildcard(pattern, word)));
    let is_covered = |word: &String| is_harmless(word, command) || named.iter().any(|pattern| wildcard(pattern, word));
    if for_command.covers(&permission.tool, &command.join(" ")) && are_all_set {
        // A rule that restricts ranks by all of its length, and one that allows only by what it says of the command.
        let length = if restricts { rule.pattern.len() } else { rest.len() };
        return (restricts || set.iter().all(is_covered)).then_some(Fit { length, names_variables: !named.is_empty() });
    }
    (restricts && rule.covers(&permission.tool, &permission.subject)).then_some(Fit::of_length(rule.pattern.len()))
}
