//! Single decisions, spelled out. The simulation covers how they combine.

use super::*;
use crate::machine::calls::CALLS_AT_ONCE_MAX;
use crate::machine::{Conditions, Preparations};
use domain::{
    Budget, Finish, Loop, LoopLimits, LoopStage, Origin, Profile, Record, SessionInfo, TextId, TextRef, Usage,
};

const TEXT: TextRef = TextRef { id: TextId(1), bytes: 0 };
const NOW_MS: u64 = 1000;

fn profile() -> Profile {
    Profile { model: "some/model".into(), agent: DEFAULT_AGENT.into(), ..Profile::default() }
}

fn admitted(prompt: &str) -> Event {
    Event::PromptAdmitted { prompt: prompt.into(), text: TEXT, kind: PromptKind::Say, origin: Origin::User }
}

fn a_turn_has_begun() -> Vec<Event> {
    vec![
        Event::Configured { profile: profile().into() },
        Event::ModelSwitched { model: profile().model },
        admitted("first"),
        Event::Prompted { prompt: "first".into(), message: 0, text: TEXT },
    ]
}

fn a_step_is_open(tools: &[&str]) -> Vec<Event> {
    let mut events = a_turn_has_begun();
    events.push(Event::StepStarted { message: 1, model: profile().model });
    for (part, tool) in (0..).zip(tools) {
        events.push(Event::ToolInputStarted {
            message: 1,
            part,
            text_id: TEXT.id,
            call: String::new(),
            tool: (*tool).into(),
        });
    }
    events
}

fn a_step_has_called(tools: &[&str]) -> Vec<Event> {
    then(a_step_is_open(tools), [Event::StepEnded { message: 1, finish: Finish::ToolCalls, usage: Usage::default() }])
}

fn then(mut events: Vec<Event>, more: impl IntoIterator<Item = Event>) -> Vec<Event> {
    events.extend(more);
    events
}

fn called(part: u32) -> Event {
    Event::ToolCalled { message: 1, part, incarnation: "tools".into(), may_change_files: false }
}

fn succeeded(part: u32) -> Event {
    Event::ToolSucceeded { message: 1, part, output: TEXT, diff: None, image: None, has_failed_check: false }
}

fn cancelled() -> Event {
    Event::TurnCancelled { over_budget: None }
}

/// The plan of a process that has just started, with nothing running.
fn plan_after(events: Vec<Event>, conditions: Conditions<'_>) -> Vec<Effect> {
    let mut info = SessionInfo::new("session".into());
    let mut latest: Option<Message> = None;
    for (seq, event) in (1..).zip(events) {
        let record = Record { seq, time_ms: NOW_MS, event };
        info.apply(&record);
        latest = Message::begin(&record).or(latest);
        if let Some(latest) = &mut latest {
            latest.apply(&record.event);
        }
    }
    plan(&State { info: &info, latest: latest.as_ref(), conditions }, &BTreeSet::new(), NOW_MS)
}

fn lent(profile: &Profile) -> Conditions<'_> {
    Conditions {
        lent: Some(Lent { profile, approval_timeout_ms: 0, turn_steps_max: None, fallback: None }),
        ..Conditions::default()
    }
}

#[track_caller]
fn starts(events: Vec<Event>, jobs: impl IntoIterator<Item = Job>) {
    assert_eq!(plan_after(events, lent(&profile())), jobs.into_iter().map(Effect::Start).collect::<Vec<_>>());
}

#[track_caller]
fn commits(events: Vec<Event>, change: Change) {
    assert_eq!(plan_after(events, lent(&profile())), [Effect::Commit(change)]);
}

#[test]
fn work_that_nobody_has_lent_a_grant_waits() {
    assert_eq!(plan_after(a_step_has_called(&["bash"]), Conditions::default()), []);
}

#[test]
fn an_open_step_is_joined_unless_it_was_cancelled() {
    starts(a_step_is_open(&[]), [Job::Step]);
    commits(then(a_step_is_open(&[]), [cancelled()]), Change::abandon_step(1, Interruption::User));
    starts(then(a_step_is_open(&[]), [Event::StepRecovered { message: 1 }]), [Job::Step]);
}

#[test]
fn the_wait_before_a_retry_is_a_job() {
    let retried = Event::StepRetried { message: 1, attempt: 1, delay_ms: 120_000, error: String::new() };
    starts(then(a_step_is_open(&[]), [retried]), [Job::Wait { until_ms: NOW_MS + 120_000 }]);
}

#[test]
fn instructions_are_read_before_the_first_step_and_not_between_steps() {
    let profile = profile();
    let preparations = Preparations { lacks_instructions: true, ..Preparations::default() };
    let after_a_crash = |events| plan_after(events, Conditions { preparations, ..lent(&profile) });
    assert_eq!(after_a_crash(a_turn_has_begun()), [Effect::Start(Job::Instructions)]);
    assert_eq!(after_a_crash(then(a_step_has_called(&["read"]), [succeeded(0)])), [Effect::Start(Job::Step)]);
}

#[test]
fn a_call_that_may_change_something_runs_alone_and_in_its_place() {
    let step = || a_step_has_called(&["read", "task", "bash", "grep", "glob"]);
    starts(step(), [Job::Call(0), Job::Call(1)]);
    starts(then(step(), [succeeded(1)]), [Job::Call(0)]);
    starts(then(step(), [0, 1].map(succeeded)), [Job::Call(2)]);
    starts(then(step(), [0, 1, 2].map(succeeded)), [Job::Call(3), Job::Call(4)]);
}

#[test]
fn only_so_many_calls_run_at_once_and_one_that_asks_gives_up_its_place() {
    let step = || a_step_has_called(&["read"; CALLS_AT_ONCE_MAX + 2]);
    let asked = Event::PermissionAsked { message: 1, part: 0, detail: TEXT, always: Vec::new(), for_subagent: false };
    starts(step(), (0..CALLS_AT_ONCE_MAX as u32).map(Job::Call));
    starts(then(step(), [asked]), (1..=CALLS_AT_ONCE_MAX as u32).map(Job::Call));
}

#[test]
fn a_cancel_skips_the_calls_that_have_not_begun_and_ends_those_that_have() {
    commits(then(a_step_has_called(&["bash"]), [cancelled()]), Change::finish_call(0, calls::skipped()));
    starts(then(a_step_has_called(&["bash"]), [called(0), cancelled()]), [Job::Call(0), Job::CancelCall(0)]);
}

#[test]
fn only_a_whole_step_has_its_calls_run() {
    let superseded = then(a_step_is_open(&["read"]), [Event::StepRecovered { message: 1 }]);
    commits(superseded, Change::finish_call(0, calls::skipped()));
}

#[test]
fn a_turn_ends_with_a_step_that_calls_nothing() {
    let failed = Event::StepFailed { message: 1, error: String::new(), may_recover: false, is_declined: false };
    commits(a_step_has_called(&[]), Change::EndTurn { outcome: Outcome::Completed, note: None });
    commits(then(a_step_is_open(&[]), [failed]), Change::EndTurn { outcome: Outcome::Failed, note: None });
}

#[test]
fn the_queue_is_held_after_a_stop() {
    let ended =
        |outcome| then(a_turn_has_begun(), [admitted("second"), Event::TurnEnded { prompt: "first".into(), outcome }]);
    starts(ended(Outcome::Completed), [Job::Begin("second".into())]);
    starts(ended(Outcome::Stopped), []);
}

#[test]
fn a_loops_check_is_given_a_while_past_the_budget_of_time_and_no_more() {
    let limits = LoopLimits { time_ms: Some(1), ..LoopLimits::default() };
    let profile = Profile { budget: limits.budget(), ..profile() };
    let state = Loop {
        id: "loop".into(),
        text: TEXT,
        until: Some(TEXT),
        limits,
        approval: profile.approval,
        started_ms: 0,
        cost_micros_before: 0,
        calls_before: 0,
        steps_before: 0,
        stage: LoopStage::Checking,
        is_paused: false,
        rounds: 1,
        next_at_ms: 0,
        failures: 0,
        fingerprint: 0,
        repeats: 0,
        last_turn: None,
    };
    let origin = Origin::Loop(state.id.clone());
    let events = vec![
        Event::Configured { profile: profile.clone().into() },
        Event::LoopStarted { state: state.into() },
        Event::PromptAdmitted { prompt: "check".into(), text: TEXT, kind: PromptKind::Shell, origin },
        Event::ShellStarted { prompt: "check".into(), message: 0, input: TEXT, summary: String::new() },
    ];
    let wanted = [Job::Call(0), Job::Wait { until_ms: 1 + CHECK_GRACE_MS }].map(Effect::Start);
    assert_eq!(plan_after(events, lent(&profile)), wanted);
}

#[test]
fn a_prompts_budget_of_time_ends_its_wait_for_a_slow_server() {
    let with_time = |time_ms| {
        let profile = Profile { budget: Budget { time_ms: Some(time_ms), ..Budget::default() }, ..profile() };
        let mut events = a_turn_has_begun();
        events[0] = Event::Configured { profile: profile.clone().into() };
        let preparations = Preparations { lacks_tools: true, ..Preparations::default() };
        plan_after(events, Conditions { preparations, ..lent(&profile) })
    };
    assert_eq!(with_time(500), [Job::ListTools, Job::Wait { until_ms: NOW_MS + 500 }].map(Effect::Start));
}

#[test]
fn only_new_work_waits_for_a_place() {
    let profile = profile();
    let without_place = |events| plan_after(events, Conditions { lacks_place: true, ..lent(&profile) });
    let by_subagent = Event::ToolCalled {
        message: 1,
        part: 0,
        incarnation: domain::Incarnation::subagent(),
        may_change_files: false,
    };
    assert_eq!(without_place(a_turn_has_begun()), [Effect::Start(Job::Place)]);
    assert_eq!(without_place(a_step_has_called(&["read", "grep"])), [Effect::Start(Job::Place)]);
    assert_eq!(without_place(a_step_is_open(&[])), [Effect::Start(Job::Step)]);
    assert_eq!(without_place(then(a_step_has_called(&["read"]), [called(0)])), [Effect::Start(Job::Call(0))]);
    assert_eq!(without_place(then(a_step_has_called(&["task"]), [by_subagent])), [Effect::Start(Job::Call(0))]);
}
