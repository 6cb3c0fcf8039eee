//! The questions that one call's command or MCP server has for the user, and the answers that it has had.
//!
//! Invariant: the user is asked about a host once, and about one host at a time.

use super::refusal::Refusal;
use domain::hosts::{Destination, Host, HostPattern, Reach};
use domain::setup::{Action, HOST, Rule};
use domain::text::one_line;
use proto::Grant;
use proto::tools::{CallAnswer, CallQuestion};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

/// A command that wants more hosts than this is scanning, and nobody would answer for each.
pub(super) const HOSTS_MAX: usize = 32;

/// This is enough to know a command by.
const COMMAND_BYTES_MAX: usize = 200;

/// The reason for a denial is repeated in each refusal.
const REASON_BYTES_MAX: usize = 1000;

struct Entry {
    pattern: HostPattern,
    /// The first connection that wanted the host.
    destination: Destination,
    question: CallQuestion,
    answer: Option<CallAnswer>,
}

#[derive(Default)]
struct State {
    command: String,
    /// The oldest is first.
    entries: Vec<Entry>,
    /// The newest question of the call's MCP server, and its answer.
    of_server: Option<(CallQuestion, Option<CallAnswer>)>,
    /// The call is over. Its answers still hold for what it has left running.
    is_closed: bool,
}

impl State {
    fn open(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.answer.is_none() && !self.is_closed)
    }

    fn first_waiting(&self) -> Option<&CallQuestion> {
        match &self.of_server {
            Some((question, None)) => Some(question),
            _ => self.open().next().map(|entry| &entry.question),
        }
    }

    fn find(&self, pattern: &HostPattern) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.pattern == *pattern)
    }

    fn add(&mut self, destination: &Destination) {
        let pattern = destination.pattern();
        if self.is_closed || self.entries.len() >= HOSTS_MAX || self.find(&pattern).is_some() {
            return;
        }
        let remark = match (&destination.host, destination.host.reach()) {
            (_, Reach::Public) => "",
            (Host::Localhost, _) => ", a service of this machine outside the sandbox",
            _ => ", an address on this machine's own network",
        };
        let question = CallQuestion {
            detail: format!("Connect to {destination}{remark}\n# This is running, and waits: {}", self.command),
            always: vec![Rule::new(HOST, pattern.to_string(), Action::Allow)],
        };
        self.entries.push(Entry { pattern, destination: destination.clone(), question, answer: None });
    }
}

/// All clones are one list.
#[derive(Clone, Default)]
pub(crate) struct Questions(watch::Sender<State>);

impl Questions {
    /// Names the command in the questions from here on.
    pub(crate) fn set_command(&self, command: &str, grant: &Grant) {
        let mut command = command.to_owned();
        grant.redact(&mut command);
        self.0.send_modify(|state| state.command = one_line(&command, COMMAND_BYTES_MAX));
    }

    /// Returns once a question waits that is not `shown`. Safe to cancel.
    pub(crate) async fn next(&self, shown: Option<&CallQuestion>) -> CallQuestion {
        let mut changes = self.0.subscribe();
        loop {
            let first = changes.borrow_and_update().first_waiting().cloned();
            if let Some(question) = first.filter(|question| Some(question) != shown) {
                return question;
            }
            // This cannot fail, since `self` has the sender.
            let _ = changes.changed().await;
        }
    }

    pub(crate) fn answer(&self, detail: &str, answer: CallAnswer) {
        self.0.send_modify(|state| {
            if let Some((_, given)) = state.of_server.as_mut().filter(|(question, _)| question.detail == detail) {
                given.get_or_insert(answer);
            } else if let Some(entry) = state.entries.iter_mut().find(|entry| entry.question.detail == detail) {
                let answer = match answer {
                    CallAnswer::Words(reason) => CallAnswer::Words(one_line(&reason, REASON_BYTES_MAX)),
                    other => other,
                };
                entry.answer.get_or_insert(answer);
            }
        });
    }

    /// Waits for the user's answer to a question of an MCP server, which must not read as the one before it did.
    pub(crate) async fn ask_for_server(&self, detail: String) -> CallAnswer {
        self.0.send_modify(|state| state.of_server = Some((CallQuestion { detail, always: Vec::new() }, None)));
        let _ = self.0.subscribe().wait_for(|state| matches!(state.of_server, Some((_, Some(_))))).await;
        self.0.borrow().of_server.clone().and_then(|(_, answer)| answer).unwrap_or(CallAnswer::Unanswered)
    }

    /// Sleeps for `time`, not counting any during which a question waits.
    pub(crate) async fn sleep_unless_asking(&self, mut time: Duration) {
        let mut changes = self.0.subscribe();
        loop {
            let _ = changes.wait_for(|state| state.open().next().is_none()).await;
            let began = Instant::now();
            if timeout(time, changes.wait_for(|state| state.open().next().is_some())).await.is_err() {
                return;
            }
            time = time.saturating_sub(began.elapsed());
        }
    }

    /// Waits for the user's word on a destination, unless they have given it.
    pub(super) async fn ask(&self, destination: &Destination) -> Result<(), Refusal> {
        self.0.send_modify(|state| state.add(destination));
        let pattern = destination.pattern();
        let _ = self.0.subscribe().wait_for(|state| state.open().all(|entry| entry.pattern != pattern)).await;
        let state = self.0.borrow();
        let Some(entry) = state.find(&pattern) else {
            return Err(if state.is_closed { Refusal::NoCall } else { Refusal::TooManyHosts });
        };
        match entry.answer.clone() {
            Some(CallAnswer::Allowed) => Ok(()),
            Some(CallAnswer::Denied) => Err(Refusal::Denied(None)),
            Some(CallAnswer::Words(reason)) => Err(Refusal::Denied(Some(reason))),
            Some(CallAnswer::Unanswered) => Err(Refusal::Unanswered),
            Some(CallAnswer::NobodyToAsk) => Err(Refusal::NobodyToAsk),
            None => Err(Refusal::EndedFirst),
        }
    }

    pub(super) fn has_allowed(&self, destination: &Destination) -> bool {
        self.0.borrow().find(&destination.pattern()).is_some_and(|entry| entry.answer == Some(CallAnswer::Allowed))
    }

    /// Asks no more, and gives the destinations whose questions were still waiting.
    pub(super) fn close(&self) -> Vec<Destination> {
        let mut unanswered = Vec::new();
        self.0.send_modify(|state| {
            unanswered = state.open().map(|entry| entry.destination.clone()).collect();
            state.is_closed = true;
        });
        unanswered
    }
}
