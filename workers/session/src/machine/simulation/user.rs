//! What the user does to the root session.

use super::world::{ROOT, TEXT, World};
use domain::{
    Approval, Budget, Event, Loop, LoopLimits, Origin, Profile, PromptId, PromptKind, Question, SessionStatus,
};
use proto::client::Verdict;

/// More would only make a history longer.
const QUEUE_MAX: usize = 3;

pub(super) fn act(world: &mut World) {
    match world.rng.u32(..20) {
        0..5 => prompt(world),
        5 => start_loop(world),
        6 => interrupt(world),
        7..12 => open(world),
        _ => answer_one(world),
    }
}

/// Does all that the session may be waiting for.
pub(super) fn help_along(world: &mut World) {
    open(world);
    answer_one(world);
}

fn any_profile(world: &mut World) -> Profile {
    let budget = Budget {
        cost_micros: world.one_in(3).then(|| world.rng.u64(1..60)),
        time_ms: world.one_in(6).then(|| world.rng.u64(1..10_000)),
        steps: world.one_in(3).then(|| world.rng.u64(1..12)),
    };
    let approval = [Approval::Ask, Approval::Ask, Approval::Allow, Approval::Deny][world.rng.usize(..4)];
    let model = if world.one_in(4) { "other/model" } else { "some/model" };
    Profile { model: model.into(), agent: "build".into(), approval, budget, ..Profile::default() }
}

/// Opening a session lends a profile, which may be another than it had, to the work that has none.
fn open(world: &mut World) {
    let offered = any_profile(world);
    let root = &mut world.sessions[ROOT];
    for work in root.info.work() {
        if !root.leases.contains_key(work.id) {
            root.leases.insert(work.id.clone(), root.info.profile_to_resume(work, &offered));
            root.memory.resumed_ms = world.now_ms;
        }
    }
}

fn prompt(world: &mut World) {
    if world.sessions[ROOT].info.queue.len() >= QUEUE_MAX {
        return;
    }
    let kind = match world.rng.u32(..10) {
        0 => PromptKind::Steer,
        1 => PromptKind::Shell,
        2 => PromptKind::Compact,
        _ => PromptKind::Say,
    };
    let prompt = PromptId(format!("prompt{}", world.accepted.len()));
    let profile = any_profile(world);
    admit(world, ROOT, prompt.clone(), kind, profile);
    world.accepted.push(prompt);
    open(world);
}

pub(super) fn admit(world: &mut World, index: usize, prompt: PromptId, kind: PromptKind, profile: Profile) {
    world.sessions[index].leases.insert(prompt.clone(), profile.clone());
    let origin = if index == ROOT { Origin::User } else { Origin::Parent };
    let admitted = Event::PromptAdmitted { prompt, text: TEXT, kind, origin };
    world.commit_events(index, vec![Event::Configured { profile: profile.into() }, admitted]);
}

fn start_loop(world: &mut World) {
    if world.sessions[ROOT].info.looping.is_some() {
        return;
    }
    let profile = any_profile(world);
    let Budget { cost_micros, time_ms, steps } = profile.budget;
    let every_ms = world.one_in(3).then_some(2000);
    let totals = world.sessions[ROOT].info.totals;
    let id = PromptId(format!("loop{}", world.tally.events));
    let until = world.one_in(2).then_some(TEXT);
    let limits = LoopLimits { every_ms, rounds: Some(world.rng.u32(1..4)), time_ms, cost_micros, steps };
    let state = Loop { until, ..Loop::new(id, TEXT, limits, profile.approval, world.now_ms, totals) };
    world.sessions[ROOT].leases.insert(state.id.clone(), profile.clone());
    world.commit_events(
        ROOT,
        vec![Event::Configured { profile: profile.into() }, Event::LoopStarted { state: state.into() }],
    );
}

fn interrupt(world: &mut World) {
    let withdraws = world.one_in(4);
    let root = &mut world.sessions[ROOT];
    let queued = root.info.queue.last().map(|queued| &queued.prompt);
    root.memory.interrupt = if withdraws { queued.cloned() } else { root.info.running_prompt().cloned() };
}

/// The questions that wait are answered in any order.
fn answer_one(world: &mut World) {
    let root = &world.sessions[ROOT];
    let waiting: Vec<Question> = root.latest.iter().flat_map(|latest| latest.questions()).collect();
    if root.info.status != SessionStatus::Waiting || root.lent().is_none() {
        return;
    }
    let Some(question) = world.rng.choice(waiting) else { return };
    let verdict = if world.one_in(4) { Verdict::Deny } else { Verdict::Allow };
    world.answer(ROOT, question, Some(verdict));
}
