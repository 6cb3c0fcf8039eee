//! Every call that this incarnation knows: running, finished, or only remembered.
//!
//! Every session has room here for all its calls, so none waits to begin. A call waits only for what it needs, in
//! [`crate::queues`].
//!
//! Invariants: a key that is known is never started again, and no collection passes its limit. Time comes in as an
//! argument, and nothing here starts any work.

use super::feed::Feed;
use crate::error::ToolError;
use crate::halt::{Halt, Reason};
use crate::queues::CALLS_MAX;
use domain::{SessionId, Weigh};
use mailbox::{Gauge, Task};
use proto::tools::{CallAnswer, CallKey, ToolResult};
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

/// The rest is for calls that are still ending after their sessions have made room for others.
pub(super) const RUNNING_MAX: usize = CALLS_MAX + 256;

/// Past this, a call with large arguments fails. One with small ones always finds room.
const ARGUMENTS_BYTES_MAX: usize = 64 << 20;
const SMALL_ARGUMENTS_BYTES: usize = 16 << 10;

/// Every call may finish while the session server restarts. Past either limit, the session that has left most here
/// loses its oldest result.
const RESULTS_MAX: usize = RUNNING_MAX;
const RESULTS_BYTES_MAX: usize = 64 << 20;

const _: () = assert!(mailbox::FRAME_BYTES_MAX < ARGUMENTS_BYTES_MAX && mailbox::FRAME_BYTES_MAX < RESULTS_BYTES_MAX);

/// Keys that are remembered after their results have gone. Only a call that a session has not committed is sent again,
/// so an acknowledged key is kept only against a bug.
const ABANDONED_MAX: usize = 2 * RESULTS_MAX;
const ACKNOWLEDGED_MAX: usize = 1024;

/// A result that nobody has come back for by now belongs to a session that was stopped.
const UNCLAIMED_TIME: Duration = Duration::from_secs(10 * 60);

pub(super) enum Admission {
    /// The call counts as running from here on, and must be started.
    New(Halt),
    /// The call is known or refused, and its feed has all that there is to say.
    Known(Feed),
}

struct Running {
    feed: Feed,
    halt: Halt,
    arguments_bytes: usize,
}

struct Finished {
    key: CallKey,
    feed: Feed,
    bytes: usize,
    at: Instant,
    /// What a command left running still obeys this.
    halt: Halt,
    /// This holds the result's share of the images in flight, for a while.
    _room: Option<Task>,
}

struct RecentKeys {
    keys: VecDeque<CallKey>,
    count_max: usize,
}

impl RecentKeys {
    fn new(count_max: usize) -> Self {
        Self { keys: VecDeque::new(), count_max }
    }

    fn add(&mut self, key: CallKey) {
        if self.keys.len() >= self.count_max {
            self.keys.pop_front();
        }
        self.keys.push_back(key);
    }
}

struct Gauges {
    running: Gauge,
    results: Gauge,
    remembered: Gauge,
}

pub(super) struct CallTable {
    running: HashMap<CallKey, Running>,
    /// The oldest is first.
    finished: VecDeque<Finished>,
    acknowledged: RecentKeys,
    /// These may well be asked for again, so they are kept where acknowledged keys cannot push them out.
    abandoned: RecentKeys,
    gauges: Gauges,
}

impl CallTable {
    pub(super) fn new() -> Self {
        Self {
            running: HashMap::new(),
            finished: VecDeque::new(),
            acknowledged: RecentKeys::new(ACKNOWLEDGED_MAX),
            abandoned: RecentKeys::new(ABANDONED_MAX),
            gauges: Gauges {
                running: Gauge::new("calls running", RUNNING_MAX, "calls"),
                results: Gauge::new("results not collected", RESULTS_MAX, "results"),
                remembered: Gauge::new("calls remembered", ACKNOWLEDGED_MAX + ABANDONED_MAX, "calls"),
            },
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty() && self.finished.is_empty()
    }

    /// The session of each call that is running.
    pub(super) fn callers(&self) -> Vec<SessionId> {
        self.running.keys().map(|key| key.session.clone()).collect()
    }

    /// Joins a call that is known, whatever the limits. Any other gets `feed`.
    pub(super) fn admit(&mut self, key: &CallKey, arguments_bytes: usize, feed: &Feed, now: Instant) -> Admission {
        if let Some(running) = self.running.get(key) {
            return Admission::Known(running.feed.clone());
        }
        if let Some(finished) = self.finished.iter().find(|finished| finished.key == *key) {
            return Admission::Known(finished.feed.clone());
        }
        if self.abandoned.keys.contains(key) || self.acknowledged.keys.contains(key) {
            feed.finish(ToolResult::unknown("its result was not collected in time"));
            return Admission::Known(feed.clone());
        }
        let has_room = self.has_room_for(arguments_bytes);
        let halt = Halt::default();
        self.running.insert(key.clone(), Running { feed: feed.clone(), halt: halt.clone(), arguments_bytes });
        if has_room {
            return Admission::New(halt);
        }
        self.finish(key, ToolError::not_run("too many calls are running; try again later").into(), None, now);
        Admission::Known(feed.clone())
    }

    fn has_room_for(&self, arguments_bytes: usize) -> bool {
        let held_bytes = || self.running.values().map(|running| running.arguments_bytes).sum::<usize>();
        self.running.len() < RUNNING_MAX
            && (arguments_bytes <= SMALL_ARGUMENTS_BYTES || held_bytes() + arguments_bytes <= ARGUMENTS_BYTES_MAX)
    }

    /// Keeps a result until it is acknowledged. `room` is dropped with it.
    pub(super) fn finish(&mut self, key: &CallKey, result: ToolResult, room: Option<Task>, now: Instant) {
        let Some((key, Running { feed, halt, .. })) = self.running.remove_entry(key) else { return };
        let bytes = result.weight();
        feed.finish(result);
        self.finished.push_back(Finished { key, feed, bytes, at: now, halt, _room: room });
        if self.finished.len() > RESULTS_MAX {
            self.abandon_of_heaviest(|_| 1);
        }
        while self.results_bytes() > RESULTS_BYTES_MAX {
            self.abandon_of_heaviest(|finished| finished.bytes);
        }
    }

    fn results_bytes(&self) -> usize {
        self.finished.iter().map(|finished| finished.bytes).sum()
    }

    /// Abandons the oldest result of the session whose results weigh most.
    fn abandon_of_heaviest(&mut self, weigh: fn(&Finished) -> usize) {
        let mut weights = HashMap::<&SessionId, usize>::new();
        for finished in &self.finished {
            *weights.entry(&finished.key.session).or_default() += weigh(finished);
        }
        let heaviest = weights.values().max();
        if let Some(index) = self.finished.iter().position(|finished| weights.get(&finished.key.session) == heaviest) {
            self.abandon(index);
        }
    }

    fn abandon(&mut self, index: usize) {
        if let Some(Finished { key, .. }) = self.finished.remove(index) {
            tracing::warn!(session = %key.session, "the result of a call was never collected, and is dropped");
            self.abandoned.add(key);
        }
    }

    pub(super) fn abandon_unclaimed(&mut self, now: Instant) {
        while self.finished.front().is_some_and(|oldest| now - oldest.at > UNCLAIMED_TIME) {
            self.abandon(0);
        }
    }

    /// Drops a result that the session server has committed.
    pub(super) fn acknowledge(&mut self, key: &CallKey) {
        if let Some(index) = self.finished.iter().position(|finished| finished.key == *key) {
            self.finished.remove(index);
            self.acknowledged.add(key.clone());
        }
    }

    pub(super) fn answer(&self, key: &CallKey, detail: &str, answer: CallAnswer) {
        if let Some(running) = self.running.get(key) {
            running.feed.questions.answer(detail, answer);
        }
    }

    /// Halts the calls that `is_meant` picks.
    pub(super) fn cancel(&self, is_meant: impl Fn(&CallKey) -> bool) {
        let running = self.running.iter().map(|(key, running)| (key, &running.halt));
        let finished = self.finished.iter().map(|finished| (&finished.key, &finished.halt));
        for (key, halt) in running.chain(finished) {
            if is_meant(key) {
                halt.raise(Reason::Cancelled);
            }
        }
    }

    pub(super) fn update_gauges(&self) {
        self.gauges.running.set(self.running.len());
        self.gauges.results.set(self.finished.len());
        self.gauges.remembered.set(self.acknowledged.keys.len() + self.abandoned.keys.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calls::feed::Stage;
    use crate::queues::{Queues, Requester};
    use std::sync::{Arc, LazyLock};

    static QUEUES: LazyLock<Arc<Queues>> = LazyLock::new(|| Queues::new().into());

    fn key(session: &str, number: usize) -> CallKey {
        CallKey { session: session.into(), message: 1, part: number as u32, hook: None }
    }

    /// What a connection that sends this call is told at once.
    fn send(table: &mut CallTable, key: &CallKey, arguments_bytes: usize) -> String {
        let feed = Feed::new(Requester::new(&key.session, &QUEUES));
        match table.admit(key, arguments_bytes, &feed, Instant::now()) {
            Admission::New(_) => "started".into(),
            Admission::Known(feed) => match &*feed.follow().borrow() {
                Stage::Finished(result) => result.output.clone(),
                Stage::Begun | Stage::Printing { .. } => "joined".into(),
            },
        }
    }

    fn run(table: &mut CallTable, key: &CallKey, output: &str) {
        assert_eq!(send(table, key, 0), "started");
        table.finish(key, ToolResult::success(output), None, Instant::now());
    }

    #[test]
    fn no_cap_is_passed_and_a_known_call_is_joined_though_all_is_full() {
        let mut table = CallTable::new();
        let told: Vec<_> = (0..2 * RUNNING_MAX + 9).map(|number| send(&mut table, &key("s", number), 0)).collect();
        assert!(told[..RUNNING_MAX].iter().all(|told| told == "started"));
        assert!(told[RUNNING_MAX..].iter().all(|told| told.contains("too many calls")));
        assert_eq!(table.finished.len(), RESULTS_MAX);

        assert_eq!(send(&mut table, &key("s", 0), 0), "joined");
        table.finish(&key("s", 0), ToolResult::success("first"), None, Instant::now());
        assert_eq!(send(&mut table, &key("s", 0), 0), "first");
    }

    #[test]
    fn large_arguments_leave_room_for_small_ones() {
        let mut table = CallTable::new();
        let started = (0..40).filter(|number| send(&mut table, &key("large", *number), 2 << 20) == "started").count();
        assert_eq!(started, ARGUMENTS_BYTES_MAX / (2 << 20));
        assert_eq!(send(&mut table, &key("small", 0), 100), "started");
    }

    #[test]
    fn a_session_that_collects_nothing_loses_only_its_own_results() {
        let mut table = CallTable::new();
        run(&mut table, &key("modest", 0), "kept");
        for number in 0..40 {
            run(&mut table, &key("greedy", number), &"x".repeat(2 << 20));
        }
        assert!(table.results_bytes() <= RESULTS_BYTES_MAX);
        assert_eq!(send(&mut table, &key("modest", 0), 0), "kept");
        assert!(send(&mut table, &key("greedy", 0), 0).starts_with("Outcome unknown"));
    }

    #[test]
    fn an_abandoned_call_is_not_run_again_however_many_follow_it() {
        let mut table = CallTable::new();
        run(&mut table, &key("s", 0), "");
        table.abandon_unclaimed(Instant::now() + 2 * UNCLAIMED_TIME);
        for number in 1..=2 * ABANDONED_MAX {
            run(&mut table, &key("s", number), "");
            table.acknowledge(&key("s", number));
        }
        assert!(table.is_empty());
        assert_eq!(table.acknowledged.keys.len(), ACKNOWLEDGED_MAX);
        assert!(send(&mut table, &key("s", 0), 0).starts_with("Outcome unknown"));
    }
}
