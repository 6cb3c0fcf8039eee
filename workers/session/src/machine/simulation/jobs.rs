//! Stand-ins for the jobs: a `relay` whose model replies at random, a `tools` that counts what it runs, and subagents.

use super::checks::{self, Violation};
use super::subagents;
use super::world::{ROOT, Sabotage, TEXT, World};
use crate::machine::calls::{self, Dispatch, Runner};
use crate::machine::looping::{self, Review};
use crate::machine::mentions::Mentions;
use crate::machine::{Change, Job, Opening};
use domain::{
    Approval, CompactionReason, Event, Finish, Incarnation, Interruption, Message, PromptKind, Role, SessionStatus,
    ToolFailure, Usage,
};
use proto::tools::{Inspection, ToolResult};
use std::collections::{BTreeMap, BTreeSet};
use toolspec::Access;

/// A session's index, a message and a part.
pub(super) type CallKey = (usize, u32, u32);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallPhase {
    Connecting,
    Inspected,
    /// `tool.called` is committed, and the call is yet to be sent.
    Cleared,
    Sent,
}

#[derive(Default)]
pub(super) struct Tools {
    run: u32,
    /// The calls that this run has started, and whose results have not been acknowledged.
    known: BTreeSet<CallKey>,
    /// How often each call has truly been run, by any run.
    pub(super) runs: BTreeMap<CallKey, u32>,
}

impl Tools {
    pub(super) fn restart(&mut self, sabotage: Option<Sabotage>) {
        self.known.clear();
        if sabotage != Some(Sabotage::ToolsKeepsItsName) {
            self.run += 1;
        }
    }

    fn incarnation(&self) -> Incarnation {
        Incarnation(self.run.to_string())
    }
}

pub(super) fn start(world: &mut World, index: usize, job: Job) -> Result<(), Violation> {
    match job {
        Job::Step if world.sessions[index].is_streaming() => {}
        Job::Step => start_step(world, index)?,
        Job::Call(part) => _ = world.sessions[index].memory.calls.insert(part, CallPhase::Connecting),
        Job::Review => {
            let error = world.one_in(8).then(|| "an error".into());
            let review = Review { says_done: world.one_in(5), check_passed: world.one_in(3), error, fingerprint: 0 };
            let info = &world.sessions[index].info;
            let change = looping::after_turn(info, info.looping.as_ref().unwrap(), &review, world.now_ms);
            world.commit(index, change);
            return Ok(());
        }
        _ => {}
    }
    world.sessions[index].memory.running.insert(job);
    Ok(())
}

/// Moves one of the running jobs on by a little.
pub(super) fn make_progress(world: &mut World) -> Result<(), Violation> {
    world.now_ms += world.rng.u64(..200);
    let sessions = world.sessions.iter().enumerate();
    let running: Vec<_> =
        sessions.flat_map(|(index, session)| session.memory.running.iter().map(move |job| (index, job))).collect();
    let Some((index, job)) = world.rng.choice(running) else { return Ok(()) };
    let job = job.clone();
    let is_done = match job {
        Job::Step => stream(world, index)?,
        Job::Call(part) => carry(world, index, part)?,
        Job::CancelCall(_) => false,
        Job::Watch(call) => subagents::watch(world, call),
        Job::Dismiss(call) => subagents::dismiss(world, call),
        Job::Wait { until_ms } => world.now_ms >= until_ms,
        _ => {
            finish_short_job(world, index, &job);
            true
        }
    };
    if is_done {
        world.sessions[index].end_job(&job);
    }
    Ok(())
}

fn finish_short_job(world: &mut World, index: usize, job: &Job) {
    let has_files = world.one_in(6);
    let session = &mut world.sessions[index];
    match job {
        Job::Begin(_) => {
            let queued = session.info.queue[0].clone();
            let opening = match queued.kind {
                PromptKind::Shell => Opening::Command("true".into()),
                _ => Opening::Words(Mentions::of("@a @b", |_| has_files)),
            };
            world.commit(index, Change::BeginTurn(queued, opening));
        }
        Job::Instructions => {
            session.memory.instructed_for = session.info.running_prompt().cloned();
            session.instructions_read_for.extend(session.info.running_prompt().cloned());
        }
        Job::Fit => session.memory.fitted_at = Some(session.info.seq),
        Job::Snapshot | Job::HurriedSnapshot => world.commit(index, Change::Event(Event::Checkpointed { files: 1 })),
        _ => {}
    }
}

fn start_step(world: &mut World, index: usize) -> Result<(), Violation> {
    let is_context_full = world.one_in(15);
    let info = &world.sessions[index].info;
    let message = info.messages;
    let model = String::new();
    let event = match &info.turn {
        None => {
            let prompt = Some(info.queue[0].prompt.clone());
            Event::CompactionStarted { message, reason: CompactionReason::Manual, model, prompt }
        }
        Some(turn) if turn.kind == PromptKind::Compact || (is_context_full && turn.steps.may_compact) => {
            Event::CompactionStarted { message, reason: CompactionReason::Auto, model, prompt: None }
        }
        Some(_) => Event::StepStarted { message, model },
    };
    if info.turn.is_some() {
        checks::before_request(world, index)?;
    }
    world.commit(index, Change::Event(event));
    world.sessions[index].memory.must_ask = true;
    Ok(())
}

/// Returns whether the reply has ended.
fn stream(world: &mut World, index: usize) -> Result<bool, Violation> {
    let latest = world.sessions[index].latest.clone().unwrap();
    let message = latest.no;
    if std::mem::take(&mut world.sessions[index].memory.must_ask) {
        checks::before_asking(world, index)?;
        world.relay.insert(index, message);
        return Ok(false);
    }
    if world.relay.get(&index) != Some(&message) {
        world.commit(index, Change::abandon_step(message, Interruption::Crash));
        return Ok(true);
    }
    let retries = world.sessions[index].info.turn.as_ref().unwrap().steps.retries;
    let usage = Usage { cost_micros: world.rng.u64(..10), ..Usage::default() };
    let error = String::new();
    let ending = match world.rng.u32(..20) {
        0..4 if latest.parts.is_empty() => {
            world.commit(index, Change::Event(Event::TextStarted { message, part: 0, text_id: TEXT.id }));
            return Ok(false);
        }
        4..13 if latest.role == Role::Assistant && latest.tools().next().is_none() && !world.is_settling => {
            add_calls(world, index, &latest);
            return Ok(false);
        }
        13 => Event::StepRetried { message, attempt: retries + 1, delay_ms: world.rng.u64(..2000), error },
        14 if world.one_in(3) => {
            Event::StepFailed { message, error, may_recover: world.rng.bool(), is_declined: false }
        }
        _ if latest.role == Role::Summary => {
            Event::CompactionEnded { message, reason: CompactionReason::Auto, text: TEXT, recent: message, usage }
        }
        15 if world.one_in(2) => Event::StepEnded { message, finish: Finish::Length, usage },
        _ => Event::StepEnded { message, finish: Finish::Stop, usage },
    };
    world.commit(index, Change::EndStep(vec![ending]));
    Ok(true)
}

fn add_calls(world: &mut World, index: usize, latest: &Message) {
    let names: &[&str] =
        if index == ROOT { &["read", "read", "task", "task", "bash"] } else { &["read", "read", "edit"] };
    let is_burst = world.one_in(20);
    let count = if is_burst { calls::CALLS_AT_ONCE_MAX as u32 + 3 } else { world.rng.u32(1..5) };
    let message = latest.no;
    let mut events = Vec::new();
    for part in latest.next_part_no()..latest.next_part_no() + count {
        let tool = if is_burst { "read" } else { names[world.rng.usize(..names.len())] };
        events.push(Event::ToolInputStarted {
            message,
            part,
            text_id: TEXT.id,
            call: String::new(),
            tool: tool.into(),
        });
        events.push(Event::ToolInputEnded { message, part, input: TEXT, summary: String::new() });
    }
    world.commit_events(index, events);
}

/// Takes a call one phase on. Returns whether its job has ended.
fn carry(world: &mut World, index: usize, part: u32) -> Result<bool, Violation> {
    let session = &world.sessions[index];
    let latest = session.latest.as_ref().unwrap();
    let key = (index, latest.no, part);
    if calls::is_subagents(&latest.call(part).unwrap().state) {
        return Ok(subagents::follow(world, part));
    }
    let may_ask = session.info.status != SessionStatus::Cancelling && !session.lent().unwrap().has_nobody_to_ask();
    let is_command = latest.call(part).unwrap().name == "bash";
    let asks_for_host = may_ask && is_command && !world.is_settling && world.one_in(2);
    let session = &world.sessions[index];
    let next = match session.memory.calls[&part] {
        CallPhase::Connecting => dispatch(world, key, None)?,
        CallPhase::Inspected => {
            let inspection = inspect(world, index);
            dispatch(world, key, Some(inspection))?
        }
        CallPhase::Cleared => {
            if world.tools.known.insert(key) {
                *world.tools.runs.entry(key).or_default() += 1;
                checks::after_run(world, key)?;
            }
            Some(CallPhase::Sent)
        }
        // The command may also end, or ask something else, while its question waits.
        CallPhase::Sent if asks_for_host => {
            world.commit(index, Change::Ask { part, detail: String::new(), always: Vec::new(), for_subagent: false });
            world.tally.questions_about_hosts += 1;
            Some(CallPhase::Sent)
        }
        CallPhase::Sent => {
            let is_cancelled = session.memory.running.contains(&Job::CancelCall(part));
            let result =
                if is_cancelled { ToolResult::failed(ToolFailure::Interrupted, "") } else { ToolResult::success("") };
            world.commit(index, Change::finish_call(part, result));
            world.tools.known.remove(&key);
            None
        }
    };
    if let Some(phase) = next {
        world.sessions[index].memory.calls.insert(part, phase);
    }
    Ok(next.is_none())
}

fn inspect(world: &mut World, index: usize) -> Inspection {
    let asks = world.sessions[index].lent().unwrap().approval != Approval::Allow;
    match world.rng.u32(..12) {
        0 => Inspection::Refused(ToolResult::failed(ToolFailure::Denied, "")),
        1..6 if asks => Inspection::Ask { detail: String::new(), always: Vec::new() },
        _ => Inspection::Clear,
    }
}

/// Gives the call's next phase, if its job goes on.
fn dispatch(world: &mut World, key: CallKey, inspection: Option<Inspection>) -> Result<Option<CallPhase>, Violation> {
    let (index, message, part) = key;
    let session = &world.sessions[index];
    let tool = session.latest.as_ref().unwrap().call(part).unwrap();
    let access = toolspec::access(&tool.name);
    let runner = if access == Access::Subagent { Runner::Subagent } else { Runner::Tools };
    Ok(
        match calls::dispatch(part, &tool.state, runner, session.lent().unwrap(), world.tools.incarnation(), inspection)
        {
            Dispatch::AskHooks(_) => unreachable!("the simulation has no hooks"),
            Dispatch::Inspect => Some(CallPhase::Inspected),
            Dispatch::Join => Some(CallPhase::Cleared),
            Dispatch::Begin(incarnation) => {
                let may_change_files = access != Access::ChangesNothing;
                world.commit(index, Change::Event(Event::ToolCalled { message, part, incarnation, may_change_files }));
                checks::after_dispatch(world, index, part)?;
                (access != Access::Subagent).then_some(CallPhase::Cleared)
            }
            Dispatch::Settle(change) => {
                world.commit(index, change);
                let waiting = world.sessions[index].latest.as_ref().unwrap().questions().count();
                world.tally.questions_beside_others += u64::from(waiting > 1);
                None
            }
        },
    )
}
