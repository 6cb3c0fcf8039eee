//! The files that instructions name with `@`, and which of them a project may not have read.

use domain::setup::{Action, Agent, Rule, SENSITIVE, Setup, wildcard};
use std::path::Path;

/// A file may have thousands of words that look like one, and each costs a look at the disk.
const CANDIDATES_MAX: usize = 256;

/// What may be paths, as they are written. Code and comments import nothing.
pub(super) fn named_in(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for line in outside_fences(&without_comments(text)) {
        for prose in line.split('`').step_by(2) {
            let prose = prose.replace("\\ ", "\0");
            let words = prose.split_whitespace().filter_map(|word| word.strip_prefix('@'));
            let paths = words.map(|word| word.split('#').next().unwrap_or_default());
            let paths = paths.map(|path| path.trim_end_matches(['.', ',', ':', ';', '?', '!', ')']));
            names.extend(paths.filter(|path| !path.is_empty()).map(|path| path.replace('\0', " ")));
        }
    }
    names.truncate(CANDIDATES_MAX);
    names
}

/// A word after `@` may also be a person, a decorator or a package's scope.
pub(super) fn is_meant_as_path(name: &str) -> bool {
    name.ends_with(".md") || ["./", "../", "~/"].iter().any(|start| name.starts_with(start))
}

fn is_fence(line: &str) -> bool {
    ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence))
}

fn outside_fences(text: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    text.lines().filter(move |line| {
        is_inside ^= is_fence(line);
        !is_inside
    })
}

/// Takes out the HTML comments that begin a line, outside code. They are notes for people.
pub(super) fn without_comments(mut text: &str) -> String {
    let mut kept = String::new();
    let mut is_in_fence = false;
    while let Some(line) = text.split_inclusive('\n').next() {
        is_in_fence ^= is_fence(line);
        let is_comment = !is_in_fence && line.trim_start().starts_with("<!--");
        match is_comment.then(|| text.split_once("-->")) {
            Some(Some((_, after))) => text = after,
            // No later comment is closed either.
            Some(None) => break,
            None => {
                kept += line;
                text = &text[line.len()..];
            }
        }
    }
    kept + text
}

/// Whether `read` might be asked about, or denied, for this real path. An import asks nobody, so this errs towards yes.
pub(super) fn may_be_guarded(path: &Path, setup: &Setup, agent: &Agent) -> bool {
    let names: Vec<_> = path.iter().skip(1).map(|name| name.to_string_lossy()).collect();
    let is_env = |name: &str| (name.starts_with(".env") || name.ends_with(".env")) && !name.ends_with(".example");
    if names.iter().any(|name| name == ".git") || names.last().is_some_and(|name| is_env(name)) {
        return true;
    }
    let constraints = setup.constraints.iter().chain(&agent.constraints).map(|constraint| &constraint.rules);
    let lists = [&setup.rules, &setup.inherited, &agent.rules, &agent.inherited, &agent.restrictions];
    let guards = |rule: &&Rule| {
        let is_about_reading = wildcard(&rule.tool, "read") || (rule.tool == SENSITIVE && rule.pattern != "*");
        rule.action != Action::Allow && is_about_reading
    };
    lists.into_iter().chain(constraints).flatten().filter(guards).any(|rule| {
        let pattern = loosened(&rule.pattern);
        (0..names.len()).any(|start| (start..names.len()).any(|end| wildcard(&pattern, &names[start..=end].join("/"))))
    })
}

/// A pattern without what says where it starts, and with a star for all that is not plain.
fn loosened(pattern: &str) -> String {
    let is_anchor = |name: &&str| ["", ".", "..", "~", "**"].contains(name) || name.starts_with('$');
    let pattern = pattern.split('/').skip_while(is_anchor).collect::<Vec<_>>().join("/").replace("/**/", "*");
    match pattern.split_once(['{', '[', '?']) {
        Some((plain, _)) => format!("{plain}*"),
        None if pattern.is_empty() => "*".into(),
        None => pattern.trim_end_matches('/').into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_prose_imports() {
        let text =
            "See @a.md, and @docs/b\\ c.md#top.\nme@x.md `@code.md`\n```\n@fenced.md\n```\n<!-- @old.md\n-->\n- @~/d";
        assert_eq!(named_in(text), ["a.md", "docs/b c.md", "~/d"]);
    }

    #[test]
    fn a_rule_guards_a_file_however_it_is_spelled() {
        let guards = |pattern: &str| {
            let setup = Setup { rules: vec![Rule::new("read", pattern, Action::Deny)], ..Setup::default() };
            may_be_guarded(Path::new("/home/me/app/secrets/a.pem"), &setup, &Agent::default())
        };
        for pattern in ["./secrets/*", "**/*.pem", "~/app/secrets", "$HOME/app/**/a.pem", "/home/me/*", "*.{key,pem}"] {
            assert!(guards(pattern), "{pattern}");
        }
        assert!(!guards("~/private/*") && !guards("*.key"));
    }
}
