//! When hooks are due, and what their answer does.
//!
//! Invariant: a run of hooks is given only to the run of `tools` that its `hook.started` names. No message begins and no
//! turn ends while one is running, so its answer always finds what it is about.

use super::state::{Job, Next, State};
use domain::hooks::{EventHook, HookEffect, HookEvent, HookKey};
use domain::{Message, MessageState, Part, PromptKind, Role, SessionInfo, SessionStatus};
use domain::{ToolFailure, ToolState, Turn, WorkKind};
use std::collections::BTreeSet;

/// Hooks may keep one turn from ending this often, as in Claude Code. One that always objects would never let it end.
pub(crate) const STOP_BLOCKS_MAX: u32 = 8;

/// What bears on hooks and is not in the journal.
#[derive(Clone, Copy, Default)]
pub(crate) struct HookConditions<'a> {
    pub(crate) configured: &'a [EventHook],
    /// The occasions that no hook has turned out to match.
    pub(crate) unmatched: &'a [HookKey],
    /// The model has replied since the session was taken up, or was compacted.
    pub(crate) has_started: bool,
    /// Nobody uses the session any more, and it has hooks for that.
    pub(crate) is_ending: bool,
}

fn key(state: &State<'_>, event: HookEvent, part: u32) -> HookKey {
    HookKey { event, message: state.info.messages.saturating_sub(1), part }
}

/// The job of an occasion whose hooks are running, or have yet to.
fn pending(state: &State<'_>, event: HookEvent, part: u32) -> Option<Job> {
    let HookConditions { configured, unmatched, .. } = state.conditions.hooks;
    let key = key(state, event, part);
    let is_pending = match state.info.hooks.progress(key) {
        Some(_) => state.info.hooks.effect(key).is_none(),
        None if state.info.status == SessionStatus::Cancelling && event != HookEvent::Interrupt => false,
        None => configured.iter().any(|hook| hook.event == event) && !unmatched.contains(&key),
    };
    is_pending.then_some(Job::Hook(key))
}

fn first_pending(state: &State<'_>, events: impl IntoIterator<Item = HookEvent>) -> Option<Next> {
    events.into_iter().find_map(|event| pending(state, event, 0)).map(Next::run)
}

/// Whether these hooks were started for a `/compact` that has since been taken back. It has no turn to cancel.
pub(super) fn is_abandoned(info: &SessionInfo, key: HookKey) -> bool {
    let is_compact_next = info.queue.first().is_some_and(|queued| queued.kind == PromptKind::Compact);
    key.event == HookEvent::PreCompact && info.turn.is_none() && !is_compact_next
}

/// Adds the hooks that are running to the jobs that are wanted, and ends them if their work is cancelled.
pub(super) fn attended(state: &State<'_>, next: Next) -> Next {
    let Next::Run(mut jobs) = next else { return next };
    for key in state.info.hooks.running() {
        jobs.insert(Job::Hook(key));
        let is_cancelled = state.info.status == SessionStatus::Cancelling && key.event != HookEvent::Interrupt;
        if is_cancelled || is_abandoned(state.info, key) {
            jobs.insert(Job::CancelHook(key));
        }
    }
    Next::Run(jobs)
}

/// What must be done before the call in `part` is judged. The user's own calls have no hooks.
pub(super) fn before_call(state: &State<'_>, latest: &Message, part: &Part) -> Option<Job> {
    if latest.role != Role::Assistant || part.tool()?.state != ToolState::Pending {
        return None;
    }
    // The call's own job starts these, if it finds that the user would be asked.
    let request = key(state, HookEvent::PermissionRequest, part.no);
    let is_requesting = state.info.hooks.running().any(|running| running == request);
    pending(state, HookEvent::PreToolUse, part.no).or(is_requesting.then_some(Job::Hook(request)))
}

/// What must be done before the result in `part` counts.
pub(super) fn after_call(state: &State<'_>, latest: &Message, part: &Part) -> Option<Job> {
    let event = match part.tool()?.state {
        _ if latest.role != Role::Assistant => return None,
        ToolState::Succeeded => HookEvent::PostToolUse,
        ToolState::Failed(ToolFailure::Error) => HookEvent::PostToolUseFailure,
        _ => return None,
    };
    pending(state, event, part.no)
}

/// The hooks that a whole message is due, once its calls are done.
pub(super) fn after_message(state: &State<'_>, turn: &Turn, latest: &Message) -> Option<Next> {
    use HookEvent::{PostCompact, SessionStart, SubagentStart, UserPromptSubmit};
    if state.info.hooks.is_any_running() {
        return Some(Next::rest());
    }
    let is_subagents = turn.work().kind == WorkKind::Subagent;
    let is_users_steer = turn.calls.joined.is_none() && !state.info.hooks.owns_message;
    let events: &[HookEvent] = match latest.role {
        _ if latest.state != MessageState::Complete || latest.is_shell() => &[],
        Role::User if is_subagents => &[SubagentStart],
        Role::User if state.conditions.hooks.has_started => &[UserPromptSubmit],
        Role::User => &[SessionStart, UserPromptSubmit],
        Role::Steer if is_users_steer => &[UserPromptSubmit],
        // After a `/compact` no request follows, so the session starts anew with the next prompt.
        Role::Summary if is_subagents || turn.kind == PromptKind::Compact => &[PostCompact],
        Role::Summary => &[PostCompact, SessionStart],
        Role::Steer | Role::Assistant => &[],
    };
    first_pending(state, events.iter().copied())
}

pub(super) fn before_compaction(state: &State<'_>) -> Option<Next> {
    first_pending(state, [HookEvent::PreCompact])
}

fn stop_event(turn: &Turn) -> HookEvent {
    if turn.work().kind == WorkKind::Subagent { HookEvent::SubagentStop } else { HookEvent::Stop }
}

/// The hooks that are due once the model has given its answer.
pub(super) fn before_stop(state: &State<'_>, turn: &Turn) -> Option<Next> {
    state.latest.filter(|latest| latest.role == Role::Assistant)?;
    first_pending(state, [stop_event(turn)])
}

/// Whether a hook has the model go on after its answer. An objection past the limit is stored as any other, so that a
/// client can tell that the turn has ended against it.
pub(super) fn objects_to_stop(state: &State<'_>, turn: &Turn) -> bool {
    let hooks = &state.info.hooks;
    hooks.effect(key(state, stop_event(turn), 0)) == Some(HookEffect::Blocked) && hooks.stop_blocks <= STOP_BLOCKS_MAX
}

/// The hooks that are due as a turn ends, if it was the user who interrupted it.
pub(super) fn after_interrupt(state: &State<'_>, turn: &Turn) -> Option<Next> {
    let is_by_user = turn.report.over_budget.is_none() && !state.info.hooks.has_stopped_turn();
    if state.info.status != SessionStatus::Cancelling || !is_by_user || turn.work().kind == WorkKind::Subagent {
        return None;
    }
    first_pending(state, [HookEvent::Interrupt])
}

/// What a session with no work does.
pub(super) fn at_rest(state: &State<'_>, running: &BTreeSet<Job>) -> Next {
    // With no work there is no grant to start a job with, so only one that is here already can be followed.
    if state.info.hooks.running().any(|key| running.contains(&Job::Hook(key))) {
        return attended(state, Next::rest());
    }
    if !state.conditions.hooks.is_ending {
        return Next::rest();
    }
    Next::run(Job::Hook(key(state, HookEvent::SessionEnd, 0)))
}
