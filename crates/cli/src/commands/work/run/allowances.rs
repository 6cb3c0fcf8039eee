//! `--allow`: rules that allow, for one run. They are in its loan alone, so nothing stores them.

use crate::error::CommandError;
use domain::setup::{Action, Rule, RuleSource};
use proto::Loan;
use rules::{Convention, Reader};
use std::sync::Arc;

const SOURCE: &str = "--allow";

/// Adds the rules to the config's, among which a denying rule always wins. One that cannot match is an error.
pub(super) fn add(loan: &mut Loan, written: &[String]) -> Result<(), CommandError> {
    if written.is_empty() {
        return Ok(());
    }
    let servers: Vec<_> = loan.setup.servers.iter().map(|server| server.name.clone()).collect();
    let mut reader = Reader::new(SOURCE, Convention::Skein, &servers);
    let allowing = reader.rules(&written.iter().map(|rule| split(rule)).collect::<Result<Vec<_>, _>>()?);
    let findings = reader.finish();
    if let Some(problem) = findings.warnings.into_iter().chain(findings.remarks).next() {
        return Err(CommandError::Usage(problem));
    }
    // Of two rules that are alike, the one that asks would win, and the flag is the answer to that very question.
    let is_answered = |rule: &Rule| {
        let is_alike = |other: &Rule| other.tool == rule.tool && other.pattern == rule.pattern;
        rule.action == Action::Ask && allowing.iter().any(is_alike)
    };
    let setup = Arc::make_mut(&mut loan.setup);
    setup.rules.retain(|rule| !is_answered(rule));
    loan.agent.rules.retain(|rule| !is_answered(rule));
    setup.rules.extend(RuleSource::users(SOURCE.as_ref()).mark(allowing));
    Ok(())
}

/// A rule is a tool alone, a tool and a pattern, or a tool with its pattern in brackets, which the reader takes apart.
fn split(written: &str) -> Result<Rule, CommandError> {
    let written = written.trim();
    if written.is_empty() {
        return Err(CommandError::Usage("--allow needs a rule, such as edit or 'bash cargo test *'".into()));
    }
    Ok(match written.split_once(char::is_whitespace) {
        Some((tool, pattern)) if !tool.contains('(') => Rule::new(tool, pattern.trim(), Action::Allow),
        _ => Rule::new(written, "*", Action::Allow),
    })
}
