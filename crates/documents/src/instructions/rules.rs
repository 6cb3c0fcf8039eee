//! Claude Code's `rules` folder. A rule that has `paths` holds only for work on the files that those match.

use super::gathering::{Gathering, Owner};
use super::rule_files;
use crate::{Contents, Found};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// Adds the rules that hold for all work.
pub(super) fn add_general(claude_folder: &Path, owner: Owner<'_>, all: &mut Gathering<'_>) {
    let walk = rule_files(claude_folder, owner);
    for (path, why) in walk.skipped {
        all.skip(&path, why);
    }
    for rule in walk.found {
        let patterns = patterns(&rule, owner);
        if patterns.is_empty() {
            all.add(&rule.path, owner);
        } else if let Err(error) = matcher(claude_folder, &patterns) {
            all.skip(&rule.path, format!("its `paths` are not patterns: {error}"));
        } else {
            all.put_off(&rule.path, &patterns);
        }
    }
}

/// Adds the rules that are for one of `paths`. Their patterns start at `base`.
pub(super) fn add_matching(
    claude_folder: &Path,
    base: &Path,
    paths: &[PathBuf],
    owner: Owner<'_>,
    all: &mut Gathering<'_>,
) {
    for rule in rule_files(claude_folder, owner).found {
        if all.was_given(&rule.path) {
            continue;
        }
        let Ok(matcher) = matcher(base, &patterns(&rule, owner)) else { continue };
        let mut inside = paths.iter().filter_map(|path| path.strip_prefix(base).ok());
        if inside.any(|path| matcher.matched_path_or_any_parents(path, false).is_ignore()) {
            all.add(&rule.path, owner);
        }
    }
}

/// A file whose front matter cannot be read has none, so it holds for all work.
fn patterns(rule: &Found, owner: Owner<'_>) -> Vec<String> {
    if owner.bounds().is_some_and(|bounds| !rule.real.starts_with(bounds)) {
        return Vec::new();
    }
    let Ok(contents) = Contents::start_of(&rule.real) else { return Vec::new() };
    match contents.field("paths") {
        Value::Array(items) => items.iter().filter_map(Value::as_str).flat_map(split).collect(),
        other => split(other.as_str().unwrap_or_default()),
    }
}

/// Splits at the commas that are outside braces.
fn split(list: &str) -> Vec<String> {
    let mut depth = 0usize;
    let is_separator = |c| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    let patterns = list.split(is_separator).map(|pattern| pattern.trim().trim_start_matches("./"));
    patterns.filter(|pattern| !pattern.is_empty()).map(Into::into).collect()
}

fn matcher(base: &Path, patterns: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(base);
    for pattern in patterns {
        builder.add_line(None, pattern)?;
    }
    builder.build()
}
