//! What would happen to a call, and why, for `skein permissions --explain`.

use super::advice;
use crate::files::{Place, Walls};
use crate::halt::Halt;
use crate::network::HostRules;
use crate::policy::permissions::{self, Kind};
use crate::policy::rules::Decider;
use crate::policy::{Cause, Finding, Policy, Ruling};
use anyhow::{Context, Result, bail};
use domain::SessionId;
use domain::hosts::{Destination, Reach};
use domain::setup::{Action, HOST, HOW_TO_ALLOW, Rule};
use host::Home;
use proto::Grant;
use serde::Serialize;
use serde_json::json;
use toolspec::{ParseError, ToolCall};

/// As JSON, this is what `--json` prints.
#[derive(Serialize)]
pub struct Explanation {
    pub action: Action,
    /// Each permission that the call needs.
    pub parts: Vec<ExplainedPart>,
    /// A sentence, for a call that is not allowed.
    pub how_to_allow: Option<String>,
}

#[derive(PartialEq, Serialize)]
pub struct ExplainedPart {
    /// The name that a rule has for it.
    pub permission: String,
    pub subject: String,
    pub action: Action,
    /// Why, in words.
    pub reason: String,
    /// The rule or the saved answer that decides, if one does.
    pub rule: Option<ExplainedRule>,
}

#[derive(PartialEq, Serialize)]
pub struct ExplainedRule {
    pub permission: String,
    pub pattern: String,
    pub action: Action,
    pub file: Option<String>,
}

/// Judges a call of `tool` as a session under `grant` would. This blocks, and runs nothing.
///
/// `argument` is the tool's main one, or a JSON object with all of them.
pub fn explain(home: &Home, grant: &Grant, tool: &str, argument: &str) -> Result<Explanation> {
    if tool == HOST {
        return explain_host(home, grant, argument);
    }
    let call = call_of(grant, tool, argument)?;
    let session = SessionId::from("");
    let halt = Halt::default();
    let policy = Policy::of(home, grant);
    let walls = Walls::for_call(home, grant, &call);
    let place = Place::new(home, &session, grant, &halt).within(walls.as_ref());
    let permissions = permissions::of_call(&policy, &call, &place);
    let findings = policy.findings(&permissions);

    let (action, how_to_allow) = match policy.rule_on(&findings) {
        Ruling::Allow => (Action::Allow, None),
        Ruling::Ask(question) => (Action::Ask, Some(question.cure)),
        Ruling::Deny(_) => {
            let denied = findings.iter().find(|finding| finding.action == Action::Deny);
            (Action::Deny, denied.map(advice::cure_for_denial))
        }
    };
    // Any word of a command may be a file, and to list each that nothing speaks of would hide the rest.
    let is_noise = |finding: &&Finding<'_>| {
        let is_guess = matches!(call, ToolCall::Bash(_)) && finding.permission.tool == "read";
        finding.cause == Cause::Default && (is_guess || matches!(finding.permission.kind, Kind::Tool))
    };
    let mut parts: Vec<_> = findings.iter().filter(|finding| !is_noise(finding)).map(part).collect();
    parts.dedup();
    Ok(Explanation { action, parts, how_to_allow })
}

/// Judges a sandboxed command's connection. A name is not looked up, so the address that it leads to is not judged.
fn explain_host(home: &Home, grant: &Grant, argument: &str) -> Result<Explanation> {
    let destination = Destination::parse(argument.trim(), Some(443));
    let destination = destination.context("that is not a host; give one such as example.com or localhost:5432")?;
    let rules = HostRules::of(home, grant);
    let rule = rules.deciding(&destination);
    let mut action = rule.map_or(Action::Ask, |rule| rule.action);
    let is_listed =
        |rule: &Rule| rule.action == Action::Allow && grant.loan.setup.sandbox.hosts.contains(&rule.pattern);
    let mut reason = match rule {
        Some(rule @ Rule { source: Some(source), .. }) => format!("by the rule `{rule}` in {}", source.file),
        Some(rule) if is_listed(rule) => format!("by {:?} in sandbox.hosts", rule.pattern),
        Some(rule) if action == Action::Allow => format!("by your answer \"always\" to `{rule}`"),
        Some(rule) => format!("by the rule `{rule}`"),
        None => "by default".into(),
    };
    if action == Action::Ask && destination.host.reach() == Reach::LinkLocal {
        action = Action::Deny;
        reason = "since a link-local address is never asked about".into();
    }
    let how_to_allow = match rule {
        _ if action == Action::Allow => None,
        Some(rule) => Some(format!("{HOW_TO_ALLOW}remove or narrow the rule `{rule}`.")),
        None => Some(format!("{HOW_TO_ALLOW}add \"{}\" to `sandbox.hosts`.", destination.pattern())),
    };
    let subject = destination.to_string();
    let part = ExplainedPart { permission: HOST.into(), subject, action, reason, rule: rule.map(explained) };
    Ok(Explanation { action, parts: vec![part], how_to_allow })
}

fn call_of(grant: &Grant, tool: &str, argument: &str) -> Result<ToolCall> {
    let is_whole = serde_json::from_str::<serde_json::Value>(argument).is_ok_and(|json| json.is_object());
    let input = match tool {
        _ if is_whole => argument.into(),
        "bash" => json!({ "command": argument }).to_string(),
        "read" => json!({ "filePath": argument }).to_string(),
        "write" => json!({ "filePath": argument, "content": "" }).to_string(),
        "edit" => json!({ "filePath": argument, "oldString": "a", "newString": "b" }).to_string(),
        "apply_patch" => {
            json!({ "input": format!("*** Begin Patch\n*** Add File: {argument}\n*** End Patch") }).to_string()
        }
        "grep" | "glob" => json!({ "pattern": "*", "path": argument }).to_string(),
        "webfetch" => json!({ "url": argument }).to_string(),
        "task" => json!({ "subagent_type": argument, "prompt": "a task" }).to_string(),
        "skill" => json!({ "name": argument }).to_string(),
        "recall" => json!({ "query": argument }).to_string(),
        "job" => json!({ "input": argument }).to_string(),
        _ => "{}".into(),
    };
    match toolspec::parse(tool, &input) {
        Ok(ToolCall::Mcp(_)) if grant.server_of(tool).is_none() => bail!(unknown(tool)),
        Err(ParseError::UnknownTool(_)) => bail!(unknown(tool)),
        Ok(ToolCall::Mcp(_)) if !is_whole => bail!("give the arguments of `{tool}` as a JSON object, such as '{{}}'"),
        Ok(call) => Ok(call),
        Err(error) => bail!("{}", error.to_string().trim_end_matches(" Nothing was run.")),
    }
}

fn unknown(tool: &str) -> String {
    format!(
        "there is no tool {tool:?}; name one such as bash, read, edit or webfetch, or an MCP server's as SERVER_TOOL"
    )
}

fn part(finding: &Finding<'_>) -> ExplainedPart {
    let permission = finding.permission;
    let mut reason = match finding.cause {
        Cause::Rule(decider) => format!("by {}", advice::located(decider)),
        Cause::SwitchedOff(constraint) => format!("since it is not among the tools of {}", constraint.source),
        Cause::Saved(rule) => format!("by your answer \"always\" to `{rule}`"),
        Cause::EveryCommandIsAllowed => "since the rules allow every command".into(),
        Cause::ReadOnlyAgent => "since this agent may only read".into(),
        Cause::Hidden => "since the sandbox hides it".into(),
        Cause::Mode(mode) => format!("by the approval mode `{}`", mode.name()),
        Cause::Default => match permission.kind {
            Kind::Program(_) if finding.action == Action::Allow => "by default: it only reads".into(),
            Kind::Opaque => "by default: some of it cannot be judged before it runs".into(),
            _ => "by default".into(),
        },
    };
    if let Some(remark) = &permission.remark {
        reason += &format!(": {remark}");
    }
    let rule = match finding.cause {
        Cause::Rule(Decider { rule, .. }) | Cause::Saved(rule) => Some(explained(rule)),
        _ => None,
    };
    ExplainedPart {
        permission: permission.tool.clone(),
        subject: permission.subject.clone(),
        action: finding.action,
        reason,
        rule,
    }
}

fn explained(rule: &Rule) -> ExplainedRule {
    let file = rule.source.as_ref().map(|source| source.file.clone());
    ExplainedRule { permission: rule.tool.clone(), pattern: rule.pattern.clone(), action: rule.action, file }
}
