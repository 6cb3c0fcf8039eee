//! Which jobs need one of the places of the sessions that work at once.
//!
//! Invariant: a job that only waits needs none. So a parent never holds the place that its subagent waits for.

use super::calls;
use super::state::{Job, State};
use domain::hooks::HookEvent;
use domain::{Message, MessageState, ToolState};
use std::collections::BTreeSet;

/// `latest` is the session's newest message.
pub(crate) fn takes_place(job: &Job, latest: Option<&Message>) -> bool {
    match job {
        Job::Instructions | Job::Packages | Job::ListTools | Job::Probe | Job::Fit | Job::Step => true,
        Job::Snapshot | Job::HurriedSnapshot | Job::Hook(_) => true,
        Job::Call(part) => !state_of_call(*part, latest).is_some_and(|state| {
            calls::is_subagents(state) || state.is_asking_for_host() || state.is_asking_for_server()
        }),
        // A turn begins at once, so that it can be interrupted as any other, and its start is its rank in the queue.
        Job::Begin(_) => false,
        Job::CancelCall(_) | Job::Review | Job::Wait { .. } | Job::LookAgain | Job::Place => false,
        Job::NextDay { .. } | Job::Watch(_) | Job::Dismiss(_) | Job::CancelHook(_) => false,
    }
}

/// The jobs that may run of those that are `wanted`, and the wait for a place if others may not.
pub(super) fn permitted(state: &State<'_>, running: &BTreeSet<Job>, wanted: BTreeSet<Job>) -> BTreeSet<Job> {
    if !state.conditions.lacks_place {
        return wanted;
    }
    let must_wait = |job: &Job| takes_place(job, state.latest) && !running.contains(job) && !cannot_wait(job, state);
    wanted.into_iter().map(|job| if must_wait(&job) { Job::Place } else { job }).collect()
}

/// A reply or a call that is in flight must be joined before it is forgotten, and a turn's end waits for nobody.
fn cannot_wait(job: &Job, state: &State<'_>) -> bool {
    let latest = state.latest;
    match job {
        Job::Hook(key) => key.event == HookEvent::Interrupt || state.info.hooks.progress(*key).is_some(),
        Job::Step => latest.is_some_and(|latest| latest.state == MessageState::Streaming),
        Job::Call(part) => state_of_call(*part, latest).is_some_and(calls::is_dispatched),
        _ => matches!(job, Job::Snapshot | Job::HurriedSnapshot),
    }
}

fn state_of_call(part: u32, latest: Option<&Message>) -> Option<&ToolState> {
    Some(&latest?.call(part)?.state)
}
