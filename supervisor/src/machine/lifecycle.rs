//! When a child is started, stopped, restarted and given up on. Time comes in as an argument; effects go out as values.

use crate::spec::{Policy, Restart};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    /// Not running, and not wanted.
    Down,
    Starting,
    Running,
    /// Killed, in order to be started again.
    Replacing(Cause),
    Stopping,
    BackingOff,
    Failed,
}

/// Why a process ended.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cause {
    pub(crate) kind: Kind,
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// It was asked to, or it had nothing left to do.
    Planned,
    /// Someone else signalled it, which says nothing against it.
    Outside,
    Fault,
}

impl Cause {
    pub(crate) fn new(kind: Kind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Event {
    Wanted,
    /// A user is asking, so even a child that was given up on gets a new budget.
    Retry,
    Ready,
    Replace(Cause),
    Stop,
    Exited(Cause),
    /// The wait of the last effect is over.
    Timer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Nothing,
    Spawn,
    /// Send [`Event::Timer`] after this long.
    Wait(Duration),
    /// Ask, and send [`Event::Timer`] after this long.
    AskToStop(Duration),
    Kill,
    GiveUp,
    Stopped,
}

#[derive(Debug)]
pub(crate) struct Lifecycle {
    pub(crate) state: State,
    pub(crate) restarts: u32,
    pub(crate) last_exit: Option<String>,
    pub(crate) started: Duration,
    /// There are at most `failures_max + 1`.
    failures: Vec<Duration>,
    in_a_row: u32,
}

impl Lifecycle {
    pub(crate) fn new() -> Self {
        Self {
            state: State::Down,
            restarts: 0,
            last_exit: None,
            started: Duration::ZERO,
            failures: Vec::new(),
            in_a_row: 0,
        }
    }

    pub(crate) fn step(&mut self, policy: &Policy, event: Event, now: Duration) -> Effect {
        use State::*;
        let (state, effect) = match (self.state.clone(), event) {
            (Down, Event::Wanted | Event::Retry | Event::Replace(_)) => (Starting, Effect::Spawn),
            (Failed | BackingOff, Event::Retry | Event::Replace(Cause { kind: Kind::Planned, .. })) => {
                self.failures.clear();
                self.in_a_row = 0;
                self.restart()
            }
            (BackingOff, Event::Timer) => self.restart(),
            (Starting, Event::Ready) => (Running, Effect::Nothing),
            (Starting | Running, Event::Replace(cause)) => (Replacing(cause), Effect::Kill),
            (Starting | Running | Replacing(_), Event::Stop) => (Stopping, Effect::AskToStop(policy.stop_timeout)),
            (Stopping, Event::Timer) => (Stopping, Effect::Kill),
            (Down | BackingOff | Failed, Event::Stop) | (Stopping, Event::Exited(_)) => {
                self.failures.clear();
                (Down, Effect::Stopped)
            }
            (Running, Event::Exited(Cause { kind: Kind::Planned, .. })) if policy.restart == Restart::Transient => {
                (Down, Effect::Stopped)
            }
            // However it ended, it never got as far as working.
            (Starting, Event::Exited(cause)) => self.ended(policy, Cause { kind: Kind::Fault, ..cause }, now),
            (Replacing(cause), Event::Exited(_)) | (Running, Event::Exited(cause)) => self.ended(policy, cause, now),
            (state, _) => (state, Effect::Nothing),
        };
        if effect == Effect::Spawn {
            self.started = now;
        }
        self.state = state;
        effect
    }

    fn restart(&mut self) -> (State, Effect) {
        self.restarts += 1;
        (State::Starting, Effect::Spawn)
    }

    fn ended(&mut self, policy: &Policy, cause: Cause, now: Duration) -> (State, Effect) {
        self.last_exit = Some(cause.text);
        if cause.kind == Kind::Planned {
            return self.restart();
        }
        self.failures.retain(|at| now - *at < policy.period);
        if cause.kind == Kind::Fault {
            self.failures.push(now);
        }
        self.in_a_row = if now - self.started >= policy.stable_after { 1 } else { self.in_a_row.saturating_add(1) };
        match self.in_a_row {
            _ if self.failures.len() > policy.failures_max => (State::Failed, Effect::GiveUp),
            1 => self.restart(),
            n => (State::BackingOff, Effect::Wait((policy.backoff * (1 << (n - 2).min(16))).min(policy.backoff_max))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const POLICY: Policy = Policy { failures_max: 3, period: Duration::from_secs(10), ..crate::spec::WORKER };

    fn ms(ms: u64) -> Duration {
        Duration::from_millis(ms)
    }

    fn exited(kind: Kind) -> Event {
        Event::Exited(Cause::new(kind, "why"))
    }

    /// Starts a child, ends it at each time, and gives what was decided each time.
    #[track_caller]
    fn check(kind: Kind, at_ms: &[u64], wanted: &[Effect]) -> Lifecycle {
        let mut child = Lifecycle::new();
        child.step(&POLICY, Event::Wanted, ms(0));
        let mut end = |at| {
            child.step(&POLICY, Event::Ready, at);
            let effect = child.step(&POLICY, exited(kind), at);
            child.step(&POLICY, Event::Timer, at);
            effect
        };
        assert_eq!(at_ms.iter().map(|at| end(ms(*at))).collect::<Vec<_>>(), wanted);
        child
    }

    #[test]
    fn a_crash_loop_backs_off_gives_up_and_can_be_retried() {
        let mut child = check(Kind::Fault, &[1, 2, 3, 4], &[Spawn, Wait(ms(50)), Wait(ms(100)), GiveUp]);
        assert_eq!(child.step(&POLICY, Event::Wanted, ms(5)), Nothing);
        assert_eq!(child.step(&POLICY, Event::Retry, ms(5)), Spawn);
        assert_eq!(child.step(&POLICY, exited(Kind::Fault), ms(6)), Spawn);
    }

    #[test]
    fn old_failures_are_forgiven() {
        check(Kind::Fault, &[0, 2000, 4000, 11_000], &[Spawn; 4]);
        check(Kind::Fault, &[0, 2000, 4000, 9000], &[Spawn, Spawn, Spawn, GiveUp]);
    }

    #[test]
    fn kills_from_outside_slow_restarts_but_spend_no_budget() {
        check(Kind::Outside, &[1, 2, 3, 4, 5], &[Spawn, Wait(ms(50)), Wait(ms(100)), Wait(ms(200)), Wait(ms(400))]);
    }

    #[test]
    fn planned_restarts_are_always_immediate() {
        assert_eq!(check(Kind::Planned, &[1, 2, 3, 4, 5], &[Spawn; 5]).restarts, 5);
    }

    #[test]
    fn stopping_asks_then_kills_and_never_restarts() {
        let mut child = Lifecycle::new();
        let events =
            [Event::Wanted, Event::Ready, Event::Stop, Event::Wanted, Event::Timer, exited(Kind::Fault), Event::Timer];
        let wanted = [Spawn, Nothing, AskToStop(POLICY.stop_timeout), Nothing, Kill, Stopped, Nothing];
        assert_eq!(events.map(|event| child.step(&POLICY, event, ms(0))), wanted);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn there_is_never_more_than_one_process(steps in prop::collection::vec((0..9usize, 0..3000u64), 0..200)) {
            let mut child = Lifecycle::new();
            let mut now = Duration::ZERO;
            let mut alive = false;
            for (choice, wait) in steps {
                let replace = |kind| Event::Replace(Cause::new(kind, "why"));
                let events = [Event::Wanted, Event::Retry, Event::Ready, Event::Stop, Event::Timer,
                    replace(Kind::Planned), replace(Kind::Fault), exited(Kind::Fault), exited(Kind::Outside)];
                let event = events[choice].clone();
                if matches!(event, Event::Exited(_)) && !std::mem::take(&mut alive) {
                    continue;
                }
                now += ms(wait);
                match child.step(&POLICY, event, now) {
                    Spawn => prop_assert!(!std::mem::replace(&mut alive, true)),
                    Kill | AskToStop(_) => prop_assert!(alive),
                    Wait(_) | GiveUp | Stopped => prop_assert!(!alive),
                    Nothing => {}
                }
                prop_assert!(child.failures.len() <= POLICY.failures_max + 1);
            }
        }
    }
}
