//! What a session does next.

use super::budget::{Account, Today};
use super::change::Change;
use super::state::{Effect, Job, Lent, Next, State};
use super::{calls, delegates, fallback, hooks, looping, place};
use domain::{
    CommandTerms, Event, Interruption, Message, MessageState, Outcome, PromptKind, Role, SessionStatus, Tool,
    ToolState, Turn, WorkKind,
};
use std::collections::BTreeSet;

/// How often a reply that was cut off, was empty or was only reasoning is continued.
const CONTINUATIONS_MAX: u32 = 3;
const GAVE_UP: &str = "The model did not finish its answer, or gave none, though it was asked to go on three times.";

const UNCOUNTED: &str =
    "The model's price is not known, so tasks.daily_cost cannot count it. Set its `price`, which may be 0.";

const NOTHING_TO_REVIEW: &str = "Nothing was reviewed, since git did not give the changes. The result of its command \
says why. Put that right, and ask for the review again.";

/// A loop's check has no timeout, and its last one may begin as the time runs out. Few test suites take this long.
const CHECK_GRACE_MS: u64 = 10 * 60_000;

/// The agent of a session that has never switched.
const DEFAULT_AGENT: &str = "build";

/// Gives one thing to commit, or else the jobs to drop and to start. Ask again after carrying that out: no effects
/// means that the session waits for a job or a client.
pub(crate) fn plan(state: &State<'_>, running: &BTreeSet<Job>, now_ms: u64) -> Vec<Effect> {
    match next(state, running, now_ms) {
        Next::Commit(change) => vec![Effect::Commit(change)],
        Next::TimeOut(question) => vec![Effect::TimeOut(question)],
        Next::Run(wanted) => {
            let wanted = place::permitted(state, running, wanted);
            let dropped = running.difference(&wanted).cloned().map(Effect::Drop);
            let started = wanted.difference(running).cloned().map(Effect::Start);
            dropped.chain(started).collect()
        }
    }
}

fn commit(event: Event) -> Next {
    Next::Commit(Change::Event(event))
}

fn next(state: &State<'_>, running: &BTreeSet<Job>, now_ms: u64) -> Next {
    let State { info, conditions, .. } = state;
    if let Some(until_ms) = conditions.paused_until_ms {
        return Next::run(Job::Wait { until_ms });
    }
    if let Some(prompt) = conditions.interrupt {
        if info.running_prompt() == Some(prompt) && info.status != SessionStatus::Cancelling {
            return Next::Commit(Change::Cancel(None));
        }
        if info.queue.iter().any(|queued| queued.prompt == *prompt) {
            return commit(Event::Withdrawn { prompt: prompt.clone() });
        }
    }
    let (Some(work), Some(lent)) = (info.work().next(), conditions.lent) else { return hooks::at_rest(state, running) };
    let profile = info.profile_to_resume(work, lent.profile);
    if work.profile != Some(&profile) {
        return commit(Event::Resumed { work: work.id.clone(), profile: profile.into() });
    }
    match (&info.turn, state.latest) {
        (Some(turn), Some(latest)) => {
            let next = hooks::attended(state, next_in_turn(state, lent, turn, latest, running, now_ms));
            delegates::attended(state, turn, latest, within_deadline(state, turn, next, now_ms))
        }
        (Some(_), None) => end_turn(state, Outcome::Failed, None),
        (None, _) if info.hooks.is_any_running() => hooks::attended(state, Next::rest()),
        (None, _) => next_between_turns(state, lent, now_ms),
    }
}

fn next_between_turns(state: &State<'_>, lent: Lent<'_>, now_ms: u64) -> Next {
    let info = state.info;
    if state.conditions.is_held {
        return Next::run(Job::LookAgain);
    }
    let Some(queued) = info.queue.first() else { return looping::next(info, now_ms) };
    if let Some(message) = info.reverted {
        return commit(Event::RevertCommitted { message });
    }
    if queued.kind == PromptKind::Compact {
        // Its turn begins with its request, which is its first message.
        return prepare_and_step(state, lent, now_ms);
    }
    Next::run(Job::Begin(queued.prompt.clone()))
}

fn next_in_turn(
    state: &State<'_>,
    lent: Lent<'_>,
    turn: &Turn,
    latest: &Message,
    running: &BTreeSet<Job>,
    now_ms: u64,
) -> Next {
    let is_cancelling = state.info.status == SessionStatus::Cancelling;
    if latest.state == MessageState::Streaming {
        return if !is_cancelling {
            // If the job is not running, this starts it, and it joins the reply.
            Next::run(Job::Step)
        } else if running.contains(&Job::Step) {
            Next::rest()
        } else {
            Next::Commit(Change::abandon_step(latest.no, Interruption::User))
        };
    }
    if let Some(next) = calls::next(state, lent, latest, running, now_ms) {
        return next;
    }
    if let Some(next) = hooks::after_message(state, turn, latest) {
        return next;
    }
    // Whether or not such a compaction worked, the turn that needed it goes on.
    let was_auto_compaction = latest.role == Role::Summary && turn.kind != PromptKind::Compact;
    let wants_reply = match turn.calls.joined {
        Some(joined) => joined.is_reply_due,
        None => turn.steps.unfinished > 0 || latest.is_users() || latest.tools().next().is_some(),
    };
    match latest.state {
        MessageState::Complete | MessageState::Failed if was_auto_compaction && !is_cancelling => {
            steer_or_step(state, lent, turn, now_ms)
        }
        MessageState::Failed => end_turn(state, Outcome::Failed, None),
        MessageState::Interrupted => end_turn(state, Outcome::Interrupted, None),
        _ if is_cancelling => end_turn(state, Outcome::Interrupted, None),
        MessageState::Superseded => step_when_due(state, lent, turn, now_ms),
        _ if latest.is_shell() => end_turn(state, Outcome::Completed, None),
        _ if is_review_without_changes(turn, latest) => end_turn(state, Outcome::Failed, Some(NOTHING_TO_REVIEW)),
        _ if turn.steps.unfinished > CONTINUATIONS_MAX => end_turn(state, Outcome::Failed, Some(GAVE_UP)),
        _ => between_steps(state, lent, turn, wants_reply, now_ms),
    }
}

/// A model that was given no changes would find no fault, and a script would take that for a pass.
fn is_review_without_changes(turn: &Turn, latest: &Message) -> bool {
    let has_failed = |call: &Tool| call.name == "bash" && call.state != ToolState::Succeeded;
    turn.command().is_some_and(CommandTerms::is_review)
        && latest.no == turn.first_message
        && latest.tools().any(|(_, call)| has_failed(call))
}

fn between_steps(state: &State<'_>, lent: Lent<'_>, turn: &Turn, wants_reply: bool, now_ms: u64) -> Next {
    let wants_reply = wants_reply || hooks::objects_to_stop(state, turn);
    if let Some(join) = delegates::join(state, turn, wants_reply) {
        return join;
    }
    if wants_reply {
        return steer_or_step(state, lent, turn, now_ms);
    }
    if turn.calls.in_background().next().is_none() {
        return hooks::before_stop(state, turn).unwrap_or_else(|| end_turn(state, Outcome::Completed, None));
    }
    // The model has said all that it can until a subagent reports, but the user can still talk to it.
    steer(state, lent, turn, now_ms).unwrap_or_else(Next::rest)
}

/// A prompt's own budget of time also ends whatever is in flight. A loop lets a reply or a command finish, since each
/// has a timeout of its own. A subagent is ended by its parent.
fn within_deadline(state: &State<'_>, turn: &Turn, next: Next, now_ms: u64) -> Next {
    let Next::Run(mut jobs) = next else { return next };
    let grace_ms = match state.info.running_loop() {
        None if turn.work().kind != WorkKind::Subagent => 0,
        Some(_) if turn.kind == PromptKind::Shell && turn.work().kind == WorkKind::Loop => CHECK_GRACE_MS,
        None | Some(_) => return Next::Run(jobs),
    };
    let is_winding_down = state.info.status == SessionStatus::Cancelling || jobs.contains(&Job::Snapshot);
    if !is_winding_down
        && let Some(account) = Account::of_turn(state.info)
        && let Some(deadline_ms) = account.deadline_ms()
    {
        let until_ms = deadline_ms.saturating_add(grace_ms);
        if now_ms >= until_ms {
            return Next::Commit(Change::Cancel(account.exhausted(now_ms)));
        }
        jobs.insert(Job::Wait { until_ms });
    }
    Next::Run(jobs)
}

fn end_turn(state: &State<'_>, outcome: Outcome, note: Option<&str>) -> Next {
    if let Some(dismissals) = state.info.turn.as_deref().and_then(delegates::dismiss) {
        return dismissals;
    }
    if let Some(hooks) = state.info.turn.as_deref().and_then(|turn| hooks::after_interrupt(state, turn)) {
        return hooks;
    }
    // What a subagent has changed belongs to its parent's turn, which takes the snapshot, unless it has a worktree.
    let has_own_files = |turn: &Turn| turn.work().kind != WorkKind::Subagent || state.info.worktree().is_some();
    let must_snapshot = |turn: &Turn| turn.must_checkpoint && has_own_files(turn);
    if state.info.turn.as_deref().is_some_and(must_snapshot) {
        let is_cancelling = state.info.status == SessionStatus::Cancelling;
        return Next::run(if is_cancelling { Job::HurriedSnapshot } else { Job::Snapshot });
    }
    Next::Commit(Change::EndTurn { outcome, note: note.map(Into::into) })
}

/// The account that the turn's next request spends from.
fn account(state: &State<'_>, turn: &Turn) -> Option<Account> {
    let account = state.conditions.shared_account.or_else(|| Account::of_turn(state.info))?;
    Some(if turn.steps.is_owed_reply { account.for_retry() } else { account })
}

/// The part of the budget, or else the agent's own limit on steps, that keeps the turn from another step.
fn limit_reached(state: &State<'_>, lent: Lent<'_>, turn: &Turn, now_ms: u64) -> Option<domain::BudgetLimit> {
    let taken = state.info.totals.spent.minus(turn.spent_before).steps;
    let agents = lent.turn_steps_max.filter(|max| taken >= *max && !turn.steps.is_owed_reply);
    let budgets = account(state, turn).and_then(|account| account.exhausted(now_ms));
    budgets.or(agents.map(domain::BudgetLimit::Steps))
}

fn steer_or_step(state: &State<'_>, lent: Lent<'_>, turn: &Turn, now_ms: u64) -> Next {
    steer(state, lent, turn, now_ms).unwrap_or_else(|| step_when_due(state, lent, turn, now_ms))
}

fn steer(state: &State<'_>, lent: Lent<'_>, turn: &Turn, now_ms: u64) -> Option<Next> {
    // Words that no step will follow stay in the queue, and get a turn of their own.
    let will_step = limit_reached(state, lent, turn, now_ms).is_none();
    let steer = state.info.queue.iter().find(|queued| queued.kind == PromptKind::Steer);
    let steer = steer.filter(|_| will_step && turn.kind != PromptKind::Compact)?;
    Some(commit(Event::Steered { prompt: steer.prompt.clone(), message: state.info.messages, text: steer.text }))
}

/// Takes a step, unless the budget has run out or a retry has yet to be waited for.
fn step_when_due(state: &State<'_>, lent: Lent<'_>, turn: &Turn, now_ms: u64) -> Next {
    let account = account(state, turn);
    if let Some(limit) = limit_reached(state, lent, turn, now_ms) {
        return Next::Commit(Change::Cancel(Some(limit)));
    }
    match turn.steps.retry_at_ms {
        Some(at_ms) if now_ms < at_ms => {
            Next::run(Job::Wait { until_ms: account.map_or(at_ms, |account| account.limit_wait(at_ms)) })
        }
        // This wait is bounded by the service's own restart budget and readiness timeout.
        Some(_) if state.conditions.is_service_starting => Next::run(Job::LookAgain),
        _ => prepare_and_step(state, lent, now_ms),
    }
}

/// Work waits for the next day, as it does for a provider's usage limit. A script would rather fail.
fn held_by_daily_budget(state: &State<'_>, lent: Lent<'_>) -> Option<Next> {
    let turn = state.info.turn.as_deref();
    match state.conditions.today {
        Today::Open => None,
        // The budget was set after this work was accepted. A `/compact` is one request, and has no turn to fail yet.
        Today::Uncounted => turn.map(|_| end_turn(state, Outcome::Failed, Some(UNCOUNTED))),
        Today::Spent { limit_micros } if lent.profile.is_scripted && turn.is_some() => {
            Some(Next::Commit(Change::Cancel(Some(domain::BudgetLimit::DailyCostMicros(limit_micros)))))
        }
        Today::Spent { limit_micros } => {
            let mut jobs = BTreeSet::from([Job::NextDay { limit_micros }]);
            if let Some(until_ms) = turn.and_then(|turn| account(state, turn)?.deadline_ms()) {
                jobs.insert(Job::Wait { until_ms });
            }
            Some(Next::Run(jobs))
        }
    }
}

fn prepare_and_step(state: &State<'_>, lent: Lent<'_>, now_ms: u64) -> Next {
    let State { info, conditions, .. } = state;
    if info.activity.is_paused {
        return Next::rest();
    }
    if let Some(next) = held_by_daily_budget(state, lent) {
        return next;
    }
    if let Some(switch) = fallback::switch(info, lent, now_ms) {
        return Next::Commit(switch);
    }
    if info.context.agent.as_deref().unwrap_or(DEFAULT_AGENT) != lent.profile.agent {
        return commit(Event::AgentSwitched { agent: lent.profile.agent.clone() });
    }
    // Instructions change only before a turn's first step, so that all its requests share their prefix.
    let is_first_step = |turn: &Turn| info.totals.spent.steps == turn.spent_before.steps;
    let mut jobs = BTreeSet::new();
    if conditions.preparations.lacks_instructions && info.turn.as_deref().is_some_and(is_first_step) {
        jobs.insert(Job::Instructions);
    }
    if conditions.preparations.lacks_packages {
        jobs.insert(Job::Packages);
    }
    if conditions.preparations.lacks_tools {
        jobs.insert(Job::ListTools);
    }
    if conditions.preparations.lacks_probe {
        jobs.insert(Job::Probe);
    }
    if !jobs.is_empty() {
        Next::Run(jobs)
    } else if conditions.is_retiring {
        Next::run(Job::LookAgain)
    } else if conditions.preparations.lacks_fit {
        Next::run(Job::Fit)
    } else if conditions.preparations.will_compact {
        hooks::before_compaction(state).unwrap_or(Next::run(Job::Step))
    } else {
        Next::run(Job::Step)
    }
}

#[cfg(test)]
mod tests;
