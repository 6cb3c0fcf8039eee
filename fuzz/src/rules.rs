//! Rules, and the commands that they match. The input is a line of rules in JSON, and then a command. Nothing is run.

use domain::setup::{Action, Rule};
use domain::text::printable;
use proto::Loan;
use rules::{Convention, Reader};
use serde_json::Value;
use std::sync::Arc;
use tools::parsers::{Program, programs};

pub(crate) fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let (written, command) = text.split_once('\n').unwrap_or((text, ""));
    let json = serde_json::from_str(written).unwrap_or_else(|_| Value::from(written));
    let convention = [Convention::Skein, Convention::Opencode, Convention::Claude][input.len() % 3];
    let rules = read_rules(&json, convention);
    check_command(rules, command);
}

fn read_rules(json: &Value, convention: Convention) -> Vec<Rule> {
    let servers = ["github".to_owned()];
    let mut reader = Reader::new("file", convention, &servers);
    let rules = reader.permissions(json);
    reader.tools(json);
    reader.allowed_tools(json);
    reader.disallowed_tools(json);
    for warning in reader.finish().warnings {
        assert_eq!(printable(&warning), warning, "a warning is not plain text");
    }

    for (tool, pattern) in json.as_object().into_iter().flatten() {
        let denial = Rule::new(tool, pattern.as_str().unwrap_or("*"), Action::Deny);
        let mut reader = Reader::new("file", convention, &servers);
        let read = reader.rules(&[denial]);
        assert!(read.iter().all(|rule| rule.action == Action::Deny), "a denial has become something else");
        assert!(!read.is_empty() || !reader.finish().warnings.is_empty(), "a denial is dropped in silence");
    }
    rules
}

fn check_command(mut rules: Vec<Rule>, command: &str) {
    rules.push(Rule::new("bash", "forbidden *", Action::Deny));
    let mut loan = Loan::default();
    Arc::make_mut(&mut loan.setup).rules = rules;
    let Some(found) = understood(&loan, Vec::new(), command) else { return };

    let always = found.iter().filter_map(|program| program.always.as_ref());
    let saved = always.map(|pattern| Rule::new("bash", pattern, Action::Allow)).collect();
    for program in understood(&loan, saved, command).unwrap() {
        assert!(program.is_saved || program.always.is_none(), "\"always\" does not cover {:?}", program.subject);
    }

    // The first line feed may only continue the command's last line.
    for longer in [format!("{command}\n\nforbidden x"), format!("forbidden x\n{command}")] {
        let Some(found) = understood(&loan, Vec::new(), &longer) else { continue };
        let is_denied = |program: &Program| program.subject == "forbidden x" && program.action == Some(Action::Deny);
        assert!(found.iter().any(is_denied), "a denied program on a line of its own is missed in {longer:?}");
    }
}

/// `None` if any part of the command is not understood, so that it is asked about as a whole.
fn understood(loan: &Loan, saved: Vec<Rule>, command: &str) -> Option<Vec<Program>> {
    programs(loan, saved, command).into_iter().collect()
}
