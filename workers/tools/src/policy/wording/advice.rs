//! What is said of a call that does not run: to the model why not, and to the user how to allow it.

use crate::policy::modes::Standing;
use crate::policy::permissions::Kind;
use crate::policy::rules::Decider;
use crate::policy::{Cause, Finding, Policy};
use domain::setup::{Action, HOW_TO_ALLOW, Rule, UNSANDBOXED, literally};
use domain::{Mode, NOBODY_TO_APPROVE};
use std::path::Path;

/// The model and the user get one text. The model must not take the user's part of it for something to do.
fn for_both(why: &str, cure: &str) -> String {
    format!("{why}\nFor the user: {cure}")
}

pub(in crate::policy) fn denial(finding: &Finding<'_>) -> String {
    let permission = finding.permission;
    // Only a file that a search would come across has a remark on reading it.
    let search = permission.remark.as_ref().filter(|_| permission.tool == "read");
    let why = match (finding.cause, search) {
        (Cause::Rule(Decider { rule, .. }), Some(remark)) => {
            format!("Denied by the rule `{rule}`: {remark}. Name other folders, or use the grep tool.")
        }
        (Cause::Rule(Decider { rule, .. }), None) => format!("Denied by the rule `{rule}`. Do not try another way."),
        (Cause::SwitchedOff(_), _) => format!("Denied: `{}` is switched off. Do not try another way.", permission.tool),
        (Cause::Hidden, _) => format!("Denied: the sandbox hides {}. Do not try another way.", permission.subject),
        _ => "Denied: this agent may only read. Say what you would do.".into(),
    };
    for_both(&why, &cure_for_denial(finding))
}

/// The denial of a call that would be asked about, if anybody were there.
pub(in crate::policy) fn nobody_to_ask(cure: &str) -> String {
    for_both(NOBODY_TO_APPROVE, cure)
}

/// The same, for a call that would leave the sandbox.
pub(in crate::policy) fn nobody_to_let_out(cure: &str) -> String {
    for_both("Denied: nobody is here to let this leave the sandbox. Go on with what can be done inside.", cure)
}

/// The same, for a call that a hook asks about.
pub(in crate::policy) fn nobody_to_answer_hook() -> String {
    let cure = format!("{HOW_TO_ALLOW}change the PreToolUse hook that asks about it; `skein hooks` lists them.");
    for_both("Denied: a hook asks about this, and nobody is here to answer. Do not try another way.", &cure)
}

pub(in crate::policy) fn cure_for_denial(finding: &Finding<'_>) -> String {
    match finding.cause {
        Cause::Rule(decider) => format!("{HOW_TO_ALLOW}change or remove {}.", located(decider)),
        Cause::SwitchedOff(constraint) => format!("{HOW_TO_ALLOW}change the tools of {}.", constraint.source),
        Cause::Hidden => format!("{HOW_TO_ALLOW}copy it into the project, or work without the sandbox."),
        _ => format!("{HOW_TO_ALLOW}switch to an agent that may change things, such as `build`."),
    }
}

/// `always` are the rules that would allow all that is asked, if there are such.
pub(in crate::policy) fn cure_for_question(policy: &Policy<'_>, asked: &[&Finding<'_>], always: &[Rule]) -> String {
    let deciders = || asked.iter().filter_map(|finding| finding.decider());
    if let Some(doubt) = deciders().find(|decider| decider.is_doubt()).and_then(|decider| decider.constraint) {
        return format!("{HOW_TO_ALLOW}mend {}.", doubt.source);
    }
    if let Some(leaving) = asked.iter().find(|finding| finding.permission.standing == Standing::Leaving) {
        let way = match leaving.permission.kind {
            Kind::Program(_) => {
                let rule = Rule::new(UNSANDBOXED, literally(&leaving.permission.subject), Action::Allow);
                format!("add {}", line_for(&rule))
            }
            // What is read-only inside the workspace is protected, and no setting opens that.
            Kind::Text if Path::new(&leaving.permission.subject).starts_with(&policy.rules.anchors.directory) => {
                return format!("{HOW_TO_ALLOW}approve it in the interface, or make the change yourself.");
            }
            Kind::Text => "add its folder to `sandbox.write`".into(),
            _ => "add what it needs to `sandbox.write` or `sandbox.hosts`".into(),
        };
        return format!(
            "{HOW_TO_ALLOW}approve it in the interface, or {way} in {}.",
            policy.home.config_file().display()
        );
    }
    if let Some(decider) = deciders().next() {
        return format!("{HOW_TO_ALLOW}run with --yes, or change {}, which asks.", located(decider));
    }
    let auto_allows = |finding: &&Finding<'_>| {
        let is_command = matches!(finding.permission.kind, Kind::Program(_) | Kind::Opaque);
        finding.cause == Cause::Default && (is_command || finding.permission.tool == "edit")
    };
    let would_auto_do = policy.grant.profile.mode != Mode::Auto && asked.iter().all(auto_allows);
    let flags = if would_auto_do { "--auto or --yes" } else { "--yes" };
    if always.is_empty() {
        return format!("{HOW_TO_ALLOW}run with {flags}.");
    }
    let lines: Vec<_> = always.iter().map(line_for).collect();
    let file = policy.home.config_file();
    let in_config = format!("add {} in {}", lines.join(" and "), file.display());
    // Only `skein run` takes --allow.
    if !policy.grant.profile.is_scripted {
        return format!("{HOW_TO_ALLOW}run with {flags}, or {in_config}.");
    }
    let allowances: Vec<_> = always.iter().map(flag_for).collect();
    format!("{HOW_TO_ALLOW}give `skein run` {}, or run with {flags}, or {in_config}.", allowances.join(" "))
}

/// The rule is quoted, so that it can be pasted into a shell.
fn flag_for(rule: &Rule) -> String {
    let written = format!("{} {}", rule.tool, rule.pattern);
    format!("--allow '{}'", written.replace('\'', r"'\''"))
}

/// A string of JSON's is one of TOML's too.
fn line_for(rule: &Rule) -> String {
    format!("`{} = \"allow\"` to `permission.{}`", serde_json::Value::from(&*rule.pattern), rule.tool)
}

/// Names a rule, and where it is written.
pub(in crate::policy) fn located(Decider { rule, constraint }: Decider<'_>) -> String {
    match (&rule.source, constraint) {
        (Some(source), _) => format!("the rule `{rule}` in {}", source.file),
        (None, Some(constraint)) => format!("the rule `{rule}` of {}", constraint.source),
        (None, None) => format!("the rule `{rule}`"),
    }
}
