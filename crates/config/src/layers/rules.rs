//! What the rules in the config files come to.
//!
//! Invariant: a project's rule widens a permission only if the user was shown it and gave their trust. Its other
//! rules hold at once, as constraints.

use super::inherited::Author;
use domain::Constraint;
use domain::setup::{Action, Rule, RuleSource};
use rules::{Convention, Reader};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The rules of one file, as they are written.
pub(crate) struct RuleFile {
    pub(super) path: PathBuf,
    pub(super) author: Author,
    pub(super) convention: Convention,
    /// Whether `rules` may widen a permission.
    pub(super) is_trusted: bool,
    /// The rules that a record of trust lists.
    pub(super) rules: Vec<Rule>,
    /// Only opencode's files have these.
    pub(super) more: opencode::MoreRules,
}

#[derive(Default)]
pub(crate) struct AllRules {
    pub(crate) own: Vec<Rule>,
    pub(crate) inherited: Vec<Rule>,
    pub(crate) constraints: Vec<Constraint>,
    /// See [`rules::Findings::remarks`].
    pub(crate) remarks: Vec<String>,
}

impl Author {
    pub(crate) fn source(self, path: &Path) -> RuleSource {
        match self {
            Self::User => RuleSource::users(path),
            Self::Project => RuleSource::projects(path),
        }
    }
}

/// Gives those of `constraints` that restrict anything, with their rules marked as written in `source`.
pub(crate) fn marked(source: &RuleSource, mut constraints: Vec<Constraint>) -> Vec<Constraint> {
    constraints.retain(Constraint::restricts);
    for constraint in &mut constraints {
        constraint.rules = source.mark(std::mem::take(&mut constraint.rules));
    }
    constraints
}

impl AllRules {
    /// `servers` are the names of the MCP servers that are configured.
    pub(crate) fn add(&mut self, file: &RuleFile, servers: &[String], warnings: &mut Vec<String>) {
        let name = file.path.display().to_string();
        let source = file.author.source(&file.path);
        let mut reader = Reader::new(&name, file.convention, servers);
        let mut rules = reader.rules(&file.rules);
        let mut constraints = vec![reader.tools(&file.more.tools)];
        constraints.push(Constraint::of_rules(&name, reader.permissions(&file.more.policies.clone().into())));
        for problem in &file.more.misspelt {
            reader.warn(problem);
        }

        let unlisted = read_all(&mut reader, &file.more.tables);
        if file.author == Author::User {
            rules.extend(unlisted);
        } else {
            if unlisted.iter().any(|rule| rule.action == Action::Allow) {
                reader.warn("in a project, only rules under `permission` can allow; those elsewhere only restrict");
            }
            constraints.push(Constraint::of_rules(&name, unlisted));
        }

        match file.convention {
            Convention::Opencode if file.is_trusted => self.inherited.extend(source.mark(rules)),
            Convention::Opencode => constraints.push(Constraint::of_rules(&name, rules)),
            _ if file.is_trusted => self.own.extend(source.mark(rules)),
            _ => constraints.push(Constraint::of_own_rules(&name, rules)),
        }
        let findings = reader.finish();
        warnings.extend(findings.warnings);
        self.remarks.extend(findings.remarks);
        constraints.extend(findings.doubts);
        self.constraints.extend(marked(&source, constraints));
    }

    /// Nothing is known of the rules in a file that cannot be read.
    pub(crate) fn add_unreadable(&mut self, path: &Path, warnings: &mut Vec<String>) {
        let mut reader = Reader::new(path.display(), Convention::Opencode, &[]);
        reader
            .doubt("it cannot be read, and may hold denials; mend it, or set `opencode.config = false`", &[("*", "*")]);
        let findings = reader.finish();
        warnings.extend(findings.warnings);
        self.constraints.extend(findings.doubts);
    }
}

fn read_all(reader: &mut Reader<'_>, tables: &[Value]) -> Vec<Rule> {
    tables.iter().flat_map(|table| reader.permissions(table)).collect()
}
