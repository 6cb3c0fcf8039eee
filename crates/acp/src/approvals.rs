//! The permission requests that an editor has been sent.
//!
//! Invariant: each call that waits for the user has one request, and an answer reaches only the call that it is about.

use crate::reporter::Reporter;
use crate::rpc;
use crate::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse,
};
use domain::setup::Rule;
use domain::{Message, Question, SessionId, ToolState};
use proto::client::Verdict;
use serde_json::Value;
use toolspec::ToolCall;

/// The ids of the options that an approval has. Those of a question's options are their numbers.
const ALLOW: &str = "allow";
const ALWAYS: &str = "always";
const REJECT: &str = "reject";

/// Stands between the session and the question in a request's id.
const SEPARATOR: &str = "/ask-";

fn request_id(session: &SessionId, question: Question) -> String {
    format!("{session}{SEPARATOR}{}", question.detail.0)
}

/// The session that made the request with this id.
pub(crate) fn session_of(request: &str) -> Option<&str> {
    request.rsplit_once(SEPARATOR).map(|(session, _)| session)
}

/// What the editor's answer to a request means. An error, or a result that cannot be read, allows nothing.
pub(crate) fn verdict(result: Value) -> Verdict {
    let outcome = serde_json::from_value(result).map(|response: RequestPermissionResponse| response.outcome);
    let Ok(RequestPermissionOutcome::Selected(selected)) = outcome else { return Verdict::Deny };
    match &*selected.option_id.0 {
        ALLOW => Verdict::Allow,
        ALWAYS => Verdict::Always,
        REJECT => Verdict::Deny,
        number => Verdict::Words(number.into()),
    }
}

#[derive(Default)]
pub(crate) struct Approvals {
    /// The questions that were sent and still wait. They are all in one message, which bounds their number.
    asked: Vec<Question>,
}

impl Approvals {
    /// Sends a request for each waiting call of `latest` that has had none.
    pub(crate) fn ask_new(&mut self, reporter: &Reporter<'_>, latest: &Message) -> journal::Result<()> {
        let waiting: Vec<Question> = latest.questions().collect();
        self.asked.retain(|asked| waiting.contains(asked));
        for question in waiting {
            if !self.asked.contains(&question) {
                ask(reporter, latest, question)?;
                self.asked.push(question);
            }
        }
        Ok(())
    }

    /// The question that the request with this id was about, if it still waits.
    pub(crate) fn find(&self, session: &SessionId, request: &str) -> Option<Question> {
        self.asked.iter().copied().find(|question| request_id(session, *question) == request)
    }

    /// Has the question asked again, if it still waits.
    pub(crate) fn forget(&mut self, question: Question) {
        self.asked.retain(|asked| *asked != question);
    }
}

fn ask(reporter: &Reporter<'_>, message: &Message, question: Question) -> journal::Result<()> {
    let Some((part, tool)) = message.tools().find(|(part, _)| part.no == question.part) else { return Ok(()) };
    let ToolState::Asking { always, .. } = &tool.state else { return Ok(()) };
    let choices = match reporter.parse_call(part, tool) {
        Some(ToolCall::Question(asked)) => asked.options,
        _ => Vec::new(),
    };
    let call = reporter.view_call(message.no, part, tool)?;
    let request = RequestPermissionRequest::new(reporter.session.0.clone(), call.into(), options(&choices, always));
    rpc::request(&request_id(reporter.session, question), "session/request_permission", request);
    Ok(())
}

/// `choices` are the answers that the model offers to its own question. `always` are the rules that could be saved.
fn options(choices: &[String], always: &[Rule]) -> Vec<PermissionOption> {
    let option = |id: &str, name: &str, kind| PermissionOption::new(id.to_owned(), name, kind);
    let mut options = Vec::new();
    for (index, choice) in choices.iter().enumerate() {
        options.push(option(&(index + 1).to_string(), choice, PermissionOptionKind::AllowOnce));
    }
    if choices.is_empty() {
        options.push(option(ALLOW, "Yes", PermissionOptionKind::AllowOnce));
    }
    if !always.is_empty() {
        let rules: Vec<String> = always.iter().map(Rule::to_string).collect();
        options.push(option(ALWAYS, &format!("Always: {}", rules.join(", ")), PermissionOptionKind::AllowAlways));
    }
    options.push(option(REJECT, "No", PermissionOptionKind::RejectOnce));
    options
}
