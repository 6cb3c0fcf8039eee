//! A step's calls: which may run now, whether one is dispatched, and what an answer does.
//!
//! Invariant: a call is given only to the run of `tools` that its `tool.called` names, and that event is committed once.

use super::budget::Account;
use super::change::Change;
use super::hooks;
use super::state::{Job, Lent, Next, State};
use domain::setup::Rule;
use domain::{
    Incarnation, Message, MessageState, NOBODY_TO_APPROVE, Profile, Question, SessionStatus, ToolFailure, ToolState,
};
use proto::client::Verdict;
use proto::tools::{Inspection, ToolResult};
use std::collections::BTreeSet;
use toolspec::Access;

/// How many of a step's calls run side by side. Models seldom ask for more at once, and each subagent among them is a
/// session that needs a place of its own.
pub(crate) const CALLS_AT_ONCE_MAX: usize = 8;

const DENIED: &str = "The user denied this call. Do not try it another way; ask what they would like instead.";
const NOBODY_TO_ANSWER: &str = "Nobody is here to answer. Decide for yourself, and say what you assumed.";
pub(crate) const UNANSWERED: &str =
    "Nobody answered in time, so this was denied. Go on with what can be done without it.";

/// Whether `tool.called` is committed for a call that has no result yet.
pub(crate) fn is_dispatched(state: &ToolState) -> bool {
    state.runner().is_some()
}

pub(crate) fn is_subagents(state: &ToolState) -> bool {
    state.runner() == Some(Incarnation::subagent())
}

/// The result of a call that will never run.
pub(crate) fn skipped() -> ToolResult {
    ToolResult::failed(ToolFailure::Interrupted, "Interrupted before it was run.")
}

/// `None` once every call of `latest` has its result, and the hooks after it have run.
///
/// Calls that change nothing, and subagents, run side by side. A call that may change something waits for all before
/// it, and holds back all after it.
pub(super) fn next(
    state: &State<'_>,
    lent: Lent<'_>,
    latest: &Message,
    running: &BTreeSet<Job>,
    now_ms: u64,
) -> Option<Next> {
    let after_call = |part| hooks::after_call(state, latest, part);
    let unfinished = || latest.tools().filter(|(part, tool)| !tool.state.is_finished() || after_call(part).is_some());
    unfinished().next()?;
    let is_cancelling = state.info.status == SessionStatus::Cancelling;
    let is_whole = matches!(latest.state, MessageState::Complete | MessageState::Truncated);
    let dispatched = unfinished().filter(|(_, tool)| is_dispatched(&tool.state)).count();
    let mut places = CALLS_AT_ONCE_MAX.saturating_sub(dispatched);
    let mut is_held_back = false;
    let mut jobs = BTreeSet::new();
    for (index, (part, tool)) in unfinished().enumerate() {
        let job = Job::Call(part.no);
        is_held_back |= index > 0 && toolspec::access(&tool.name) == Access::MayChange;
        if let Some(hooks) = after_call(part) {
            places = places.saturating_sub(1);
            jobs.insert(hooks);
        } else if is_dispatched(&tool.state) {
            jobs.insert(job);
            if is_cancelling {
                jobs.insert(Job::CancelCall(part.no));
            }
        } else if is_cancelling || !is_whole {
            return Some(Next::Commit(Change::finish_call(part.no, skipped())));
        } else if !is_held_back && places > 0 && !matches!(tool.state, ToolState::Asking { .. }) {
            places -= 1;
            let job = hooks::before_call(state, latest, part).unwrap_or(job);
            let must_wait = state.conditions.is_retiring && !running.contains(&job);
            jobs.insert(if must_wait { Job::LookAgain } else { job });
        }
        is_held_back |= toolspec::access(&tool.name) == Access::MayChange;
    }
    match first_deadline(state, lent, latest).filter(|_| !is_cancelling) {
        Some((until_ms, question)) if until_ms <= now_ms => return Some(Next::TimeOut(question)),
        Some((until_ms, _)) => {
            jobs.insert(Job::Wait { until_ms });
        }
        None => {}
    }
    Some(Next::Run(jobs))
}

/// A loop's questions are not waited on for ever, nor past its budget of time. This is the one whose time is up first.
fn first_deadline(state: &State<'_>, lent: Lent<'_>, latest: &Message) -> Option<(u64, Question)> {
    let account = Account::of_loop(state.info, state.info.running_loop()?);
    let asked = &state.info.turn.as_ref()?.calls.asked;
    let with_deadline = |question: Question| {
        let asked_ms = asked.iter().find(|asked| asked.part == question.part).map_or(0, |asked| asked.at_ms);
        (account.limit_wait(asked_ms.max(state.conditions.resumed_ms) + lent.approval_timeout_ms), question)
    };
    latest.questions().map(with_deadline).min_by_key(|(deadline, _)| *deadline)
}

/// Who carries a call out.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Runner {
    Tools,
    /// The call is this question, with these answers to choose from.
    User {
        question: String,
        options: Vec<String>,
    },
    Subagent,
}

/// What to do with a call, now that a run of `tools` is on the line.
#[derive(Debug, PartialEq)]
pub(crate) enum Dispatch {
    /// Ask `tools` what the rules say of it.
    Inspect,
    /// Commit `tool.called` with this runner's name. Only then may the call be sent.
    Begin(Incarnation),
    /// This run of `tools` has been named already, and runs the call at most once however often it is sent.
    Join,
    /// Start the `PermissionRequest` hooks in this run of `tools`, which ends the job. It starts anew once they have answered.
    AskHooks(Incarnation),
    /// Commit this, which ends the job: it is a question for the user, or the call's result.
    Settle(Change),
}

/// `inspection` is what the rules say, once `tools` has been asked.
pub(crate) fn dispatch(
    part: u32,
    state: &ToolState,
    runner: Runner,
    profile: &Profile,
    tools: Incarnation,
    inspection: Option<Inspection>,
) -> Dispatch {
    let finish = |result| Dispatch::Settle(Change::finish_call(part, result));
    let ask = |detail, always| {
        if profile.has_nobody_to_ask() {
            return finish(ToolResult::failed(ToolFailure::Denied, NOBODY_TO_APPROVE));
        }
        Dispatch::Settle(Change::Ask { part, detail, always, for_subagent: false })
    };
    match state.runner() {
        Some(incarnation) if incarnation == tools => return Dispatch::Join,
        Some(_) => return finish(ToolResult::unknown("the process that ran it ended before giving a result")),
        None => {}
    }
    match (state, inspection, runner) {
        (ToolState::Pending, None, _) => Dispatch::Inspect,
        (_, Some(Inspection::AskHooks), _) => Dispatch::AskHooks(tools),
        (_, Some(Inspection::Refused(result)), _) => finish(result),
        (_, Some(Inspection::Ask { detail, always }), _) => ask(detail, always),
        (_, _, Runner::User { question, .. }) if profile.is_attended => ask(question, Vec::new()),
        (_, _, Runner::User { .. }) => finish(ToolResult::failed(ToolFailure::Error, NOBODY_TO_ANSWER)),
        (_, _, Runner::Subagent) => Dispatch::Begin(Incarnation::subagent()),
        (_, _, Runner::Tools) => Dispatch::Begin(tools),
    }
}

/// What an answer does to the call that asked. A `verdict` of `None` means that nobody answered in time.
pub(crate) fn reply(part: u32, runner: &Runner, verdict: Option<&Verdict>) -> Change {
    let answered = |words: &str| Some(ToolResult::success(format!("The user answered: {words}")));
    let denied = |why: &str| Some(ToolResult::failed(ToolFailure::Denied, why));
    let result = match (verdict, runner) {
        (Some(Verdict::Words(words)), Runner::User { options, .. }) => {
            let number = words.trim().parse::<usize>().ok();
            let chosen = number.and_then(|number| options.get(number.checked_sub(1)?));
            answered(chosen.unwrap_or(words))
        }
        (Some(Verdict::Allow | Verdict::Always), Runner::User { .. }) => answered("yes"),
        (Some(Verdict::Allow | Verdict::Always), _) => None,
        (Some(Verdict::Words(words)), _) => denied(&format!("The user denied this call, and said: {words}")),
        (Some(Verdict::Deny), _) => denied(DENIED),
        (None, _) => denied(UNANSWERED),
    };
    let allowed = result.as_ref().is_none_or(|result| result.failure.is_none());
    Change::Reply { part, allowed, result }
}

/// The waiting questions that would not have been asked if the rules `saved` had been there already.
pub(crate) fn covered_by(latest: &Message, saved: &[Rule]) -> Vec<Question> {
    let is_covered = |question: &Question| match latest.call(question.part).map(|tool| &tool.state) {
        Some(ToolState::Asking { always, .. }) => !always.is_empty() && always.iter().all(|rule| saved.contains(rule)),
        _ => false,
    };
    latest.questions().filter(is_covered).collect()
}
