//! Which hooks an occasion is for.

use crate::calls::{PATCH, tool_name};
use domain::hooks::{EventHook, HookEvent};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use proto::Grant;

/// A matcher is compiled in the session server, and one for names needs a few kilobytes.
const COMPILED_BYTES_MAX: usize = 256 << 10;

/// The hooks of `event` that match `label`. An event whose label is `None` has no use for matchers.
pub fn matching(grant: &Grant, event: HookEvent, label: Option<&str>) -> Vec<EventHook> {
    select(grant, event, |hook| label.is_none_or(|label| matches(&hook.matcher, label)))
}

/// The hooks of `event` for a call of `tool`, which is skein's name for it.
pub fn matching_call(grant: &Grant, event: HookEvent, tool: &str) -> Vec<EventHook> {
    let others: &[&str] = match tool {
        PATCH => &["Edit", "Write"],
        "task" => &["Task"],
        _ => &[],
    };
    select(grant, event, |hook| {
        matches(&hook.matcher, &tool_name(grant, tool))
            || matches_exactly(&hook.matcher, tool)
            || others.iter().any(|name| matches(&hook.matcher, name))
    })
}

/// A command that several files name runs once.
fn select(grant: &Grant, event: HookEvent, is_meant: impl Fn(&EventHook) -> bool) -> Vec<EventHook> {
    let mut selected: Vec<EventHook> = Vec::new();
    for hook in grant.loan.setup.hooks.iter().filter(|hook| hook.event == event && is_meant(hook)) {
        let folder = |hook: &EventHook| hook.project_depth.unwrap_or(0);
        if !selected.iter().any(|other| other.command == hook.command && folder(other) == folder(hook)) {
            selected.push(hook.clone());
        }
    }
    selected
}

pub(crate) fn matches(matcher: &str, name: &str) -> bool {
    if matches!(matcher, "" | "*") {
        return true;
    }
    if is_list(matcher) {
        return matches_exactly(matcher, name);
    }
    compile(matcher).is_ok_and(|pattern| pattern.is_match(name.as_bytes()).unwrap_or(false))
}

fn matches_exactly(matcher: &str, name: &str) -> bool {
    listed(matcher).any(|listed| listed == name)
}

fn is_list(matcher: &str) -> bool {
    matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c))
}

/// The names in a matcher that is no regular expression.
pub(crate) fn listed(matcher: &str) -> impl Iterator<Item = &str> {
    matcher.split(['|', ',']).map(str::trim).filter(move |name| !name.is_empty() && is_list(matcher))
}

pub(crate) fn is_valid(matcher: &str) -> bool {
    matcher == "*" || is_list(matcher) || compile(matcher).is_ok()
}

fn compile(matcher: &str) -> Result<RegexMatcher, grep_regex::Error> {
    RegexMatcherBuilder::new().unicode(false).size_limit(COMPILED_BYTES_MAX).build(matcher)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_names_match_whole_and_anything_else_is_a_regular_expression() {
        for (matcher, name, wanted) in [
            ("", "Bash", true),
            ("*", "Bash", true),
            ("Edit|Write", "Write", true),
            ("Edit, Write", "Write", true),
            ("Write", "TodoWrite", false),
            ("mcp__brave-search", "mcp__brave-search__find", false),
            ("mcp__.*__find", "mcp__brave-search__find", true),
            ("^Bash$", "Read", false),
            ("(", "(", false),
        ] {
            assert_eq!(matches(matcher, name), wanted, "{matcher} and {name}");
        }
    }
}
