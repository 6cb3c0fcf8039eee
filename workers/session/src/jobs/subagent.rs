//! The `task` tool: another session, which this one follows as any client would.
//!
//! Its id and its prompt's id come from the call, so joining it again after a crash starts nothing twice.

pub(super) mod assignment;
pub(super) mod delegate;

use super::ruling::Ruling;
use crate::input::{CallReport, Line, Report};
use crate::shared::Shared;
use assignment::{Assignment, how_to_merge};
use client::{Follower, Update};
use domain::setup::Rule;
use domain::{
    Message, MessageState, PartKind, Question, Role, SessionId, SessionInfo, ToolFailure, ToolState, WorkKind,
};
use proto::client::{FromSession, Live, Prompt, ToSession};
use proto::tools::ToolResult;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{SemaphorePermit, watch};

/// About as much as a command may print.
const ANSWER_BYTES_MAX: u32 = 32 << 10;

/// A subagent is in this very process, so only a lack of connections keeps it out of reach for this long.
const OUTAGE_MAX: Duration = Duration::from_secs(10 * 60);

/// How soon something that the subagent could not save, or could not read, is tried again.
const TROUBLE_PAUSE: Duration = Duration::from_secs(1);

/// An ordinary retry comes sooner than this, and is not the parent's concern.
const QUIET_RETRY_MS: u64 = 60_000;

fn not_started(reason: &str) -> ToolResult {
    ToolResult::failed(ToolFailure::Error, format!("The subagent could not start: {reason}."))
}

/// Makes the subagent's worktree, if it needs one. Gives lines to add to the call's result.
async fn make_worktree(
    shared: &Shared,
    line: &Line,
    assignment: &mut Assignment,
    mut cancelled: watch::Receiver<bool>,
) -> Result<String, client::Error> {
    if !assignment.needs_worktree {
        return Ok(String::new());
    }
    line.report(Report::Waiting(Some("a subagent's worktree".into()))).await;
    let notes = tokio::select! {
        biased;
        // What has been made is taken back as the request is dropped, and a call that is cancelled starts nothing.
        _ = cancelled.wait_for(|cancelled| *cancelled) => Vec::new(),
        spawned = assignment.spawn(shared) => spawned?,
    };
    Ok(notes.iter().map(|note| format!("\n[Note: {note}.]")).collect())
}

/// How long, and how closely, a subagent is followed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Following {
    ToItsEnd,
    /// It then goes into the background.
    UntilStarted,
    /// It is in the background, and goes back there once it has no question, unless it has ended.
    WhileItAsks,
    /// No call is there to show its questions, so the parent only hears that it has some.
    FromAfar,
}

pub(super) struct Subagent {
    following: Following,
    /// Whether the parent has been told that it has a question, if it is followed from afar.
    is_calling: bool,
    shared: Arc<Shared>,
    line: Line,
    session: SessionId,
    follower: Follower,
    /// The question that has been passed up. They go one at a time, since the parent has one call to show them in.
    passed_up: Option<Question>,
    /// The answer to pass down, until the subagent has taken it.
    ruling: Option<Ruling>,
    reported_cost: u64,
    /// The end of the long wait that the parent has been told of.
    reported_wait: Option<u64>,
}

impl Subagent {
    pub(super) async fn run(
        shared: Arc<Shared>,
        line: Line,
        mut assignment: Assignment,
        following: Following,
        cancelled: watch::Receiver<bool>,
        rulings: watch::Receiver<Option<Ruling>>,
    ) {
        let notes = match make_worktree(&shared, &line, &mut assignment, cancelled.clone()).await {
            Ok(notes) => notes,
            Err(error) => {
                line.ask(|committed| CallReport::Finished(not_started(&error.to_string()), committed)).await;
                return;
            }
        };
        let Assignment { session, grant, prompt, .. } = assignment;
        let mut subagent = Self {
            follower: Follower::of_session(&shared.home, &session).lending(grant),
            following,
            is_calling: false,
            shared,
            line,
            session,
            passed_up: None,
            ruling: None,
            reported_cost: 0,
            reported_wait: None,
        };
        let mut result = match subagent.follow(prompt, cancelled, rulings).await {
            Ok(Some(result)) => result,
            Ok(None) => return subagent.report(CallReport::SubagentGoesOn(subagent.parting_words() + &notes)).await,
            Err(error) => ToolResult::unknown(&format!("the subagent's session cannot be read: {error}")),
        };
        if let Some(how) = subagent.info().ok().flatten().as_ref().and_then(how_to_merge) {
            result.output += &format!("\n{how}{notes}");
        }
        subagent.line.ask(|committed| CallReport::Finished(result, committed)).await;
    }

    fn parting_words(&self) -> String {
        if self.following == Following::WhileItAsks {
            return "It asked the user something, and is still at work.".into();
        }
        format!(
            "The subagent {} is at work in the background, and its reply will be sent to you. To wait for it, end your reply.",
            self.session
        )
    }

    /// Whether the call is to end now, though the subagent has not.
    fn may_go_on_alone(&self) -> bool {
        match self.following {
            Following::UntilStarted => true,
            Following::WhileItAsks => self.passed_up.is_none(),
            Following::ToItsEnd | Following::FromAfar => false,
        }
    }

    /// `None` if the subagent goes on in the background.
    async fn follow(
        &mut self,
        assignment: Prompt,
        mut cancelled: watch::Receiver<bool>,
        mut rulings: watch::Receiver<Option<Ruling>>,
    ) -> journal::Result<Option<ToolResult>> {
        let shared = self.shared.clone();
        let _permit = self.take_permit(&shared, cancelled.clone()).await?;
        let prompt = assignment.id.clone();
        // Sending the assignment would resume a subagent that a crash has left, so a cancelled call does not send it.
        if !*cancelled.borrow() {
            self.follower.submit(assignment).await;
        }
        loop {
            tokio::select! {
                update = self.follower.next() => match update {
                    Update::Message(FromSession::Refused { reason, .. }) => return Ok(Some(not_started(&reason))),
                    Update::Message(FromSession::Failed { reason }) => {
                        if self.info()?.is_none() {
                            return Ok(Some(not_started(&reason)));
                        }
                        // It has started, so only its journal can say what has become of its assignment.
                        tokio::time::sleep(TROUBLE_PAUSE).await;
                        if let Some(result) = self.look().await? {
                            return Ok(Some(result));
                        }
                        continue;
                    }
                    Update::Message(FromSession::Live(Live::Waiting(what))) => {
                        self.line.report(Report::Waiting(what)).await;
                        continue;
                    }
                    Update::Message(FromSession::Opened { .. }) if *cancelled.borrow() => {
                        self.follower.send(ToSession::Cancel(prompt.clone())).await;
                    }
                    Update::Connected => {
                        self.line.report(Report::Waiting(None)).await;
                        continue;
                    }
                    Update::Message(FromSession::Live(_)) => continue,
                    Update::Message(_) => {}
                    Update::Lost(_) if *cancelled.borrow() && self.info()?.is_none() => return Ok(Some(crate::machine::calls::skipped())),
                    Update::Lost(outage) if outage.waited > OUTAGE_MAX => {
                        return Ok(Some(ToolResult::unknown(&format!("the subagent cannot be reached ({})", outage.error))));
                    }
                    Update::Lost(_) => continue,
                },
                Ok(()) = cancelled.changed() => self.follower.send(ToSession::Cancel(prompt.clone())).await,
                Ok(()) = rulings.changed() => self.ruling.clone_from(&rulings.borrow_and_update()),
            }
            if self.follower.is_submitting() {
                continue;
            }
            if let Some(result) = self.look().await? {
                return Ok(Some(result));
            }
            if self.may_go_on_alone() && !*cancelled.borrow() {
                return Ok(None);
            }
        }
    }

    /// Waits until there is room for another subagent. One that has started already, or is cancelled, does not wait.
    async fn take_permit<'a>(
        &self,
        shared: &'a Shared,
        mut cancelled: watch::Receiver<bool>,
    ) -> journal::Result<Option<SemaphorePermit<'a>>> {
        let free = shared.subagents.try_acquire().ok();
        if free.is_some() || self.info()?.is_some() {
            return Ok(free);
        }
        self.line.report(Report::Waiting(Some("other sessions' subagents to finish".into()))).await;
        Ok(tokio::select! {
            permit = shared.subagents.acquire() => permit.ok(),
            _ = cancelled.wait_for(|cancelled| *cancelled) => None,
        })
    }

    fn info(&self) -> journal::Result<Option<SessionInfo>> {
        self.shared.journal().session(&self.session)
    }

    async fn report(&self, report: CallReport) {
        self.line.report(Report::Call(report)).await;
    }

    /// Tells the parent what is new in the subagent's session. Gives the call's result once its assignment has ended.
    async fn look(&mut self) -> journal::Result<Option<ToolResult>> {
        let Some(info) = self.info()? else { return Ok(Some(crate::machine::calls::skipped())) };
        // The user may have sent the subagent prompts of their own, whose turns follow that of the assignment.
        let end_of_assignment = self.shared.journal().prompt_after(&info.id, 0)?.unwrap_or(info.messages);
        let latest =
            end_of_assignment.checked_sub(1).map(|no| self.shared.journal().message(&info.id, no)).transpose()?;
        if !info.work().any(|work| work.kind == WorkKind::Subagent) {
            return self.result(&info, latest).map(Some);
        }
        // Its steps reach the parent with the next cost, or with its result. Budgets read them from its own journal.
        if info.totals.spent.cost_micros != self.reported_cost {
            self.reported_cost = info.totals.spent.cost_micros;
            self.report(CallReport::SubagentSpent(info.totals.spent)).await;
        }
        self.report_wait(&info).await;
        let Some(latest) = latest else { return Ok(None) };
        if self.following == Following::FromAfar {
            if self.is_calling != latest.question().is_some() {
                self.is_calling = !self.is_calling;
                self.report(CallReport::SubagentCalls(self.is_calling)).await;
            }
            return Ok(None);
        }
        if self.following != Following::UntilStarted {
            self.relay_questions(&latest).await?;
        }
        if let Some((_, tool)) = latest.tools().find(|(_, tool)| !tool.state.is_finished()) {
            self.report(CallReport::Progress { tail: format!("{} {}", tool.name, tool.summary), bytes: 0 }).await;
        }
        Ok(None)
    }

    async fn report_wait(&mut self, info: &SessionInfo) {
        let retry_at_ms = info.turn.as_ref().and_then(|turn| turn.steps.retry_at_ms);
        let long_wait = retry_at_ms.filter(|at_ms| *at_ms > host::now_ms() + QUIET_RETRY_MS);
        if long_wait != self.reported_wait {
            self.reported_wait = long_wait;
            let what =
                long_wait.map(|at_ms| format!("a subagent's usage limit, which ends at {}", host::timestamp(at_ms)));
            self.line.report(Report::Waiting(what)).await;
        }
    }

    async fn relay_questions(&mut self, latest: &Message) -> journal::Result<()> {
        if let Some(gone) = self.passed_up.filter(|asked| !latest.questions().any(|waiting| waiting == *asked)) {
            let message = self.shared.journal().message(&self.session, gone.message)?;
            let was_denied =
                message.call(gone.part).is_some_and(|tool| tool.state == ToolState::Failed(ToolFailure::Denied));
            self.passed_up = None;
            self.ruling = None;
            self.report(CallReport::SubagentAnswered { allowed: !was_denied }).await;
        }
        let Some(question) = self.passed_up.or(latest.question()) else { return Ok(()) };
        let Some((detail, always)) = self.wording(latest, question)? else { return Ok(()) };
        let is_new = self.passed_up.replace(question).is_none();
        match self.ruling.clone() {
            // An answer that comes twice is ignored, so it is sent until the question has gone.
            Some(ruling) if ruling.is_about(&detail) => {
                self.follower.send(ToSession::Answer { question, verdict: ruling.for_subagent() }).await;
            }
            // The parent's copy of the question has been answered with words that do not fit, so it is asked anew.
            Some(_) => {
                self.ruling = None;
                self.report(CallReport::SubagentAsks { detail, always }).await;
            }
            None if is_new => self.report(CallReport::SubagentAsks { detail, always }).await,
            None => {}
        }
        Ok(())
    }

    /// The question as the user is to see it, and the rules that "always" would save.
    fn wording(&self, latest: &Message, question: Question) -> journal::Result<Option<(String, Vec<Rule>)>> {
        let Some(tool) = latest.call(question.part) else { return Ok(None) };
        let ToolState::Asking { detail, always, .. } = &tool.state else { return Ok(None) };
        let detail = format!("# The subagent's {}:\n{}", tool.name, self.shared.journal().text(*detail)?);
        Ok(Some((detail, always.clone())))
    }

    fn result(&self, info: &SessionInfo, last: Option<Message>) -> journal::Result<ToolResult> {
        let stopped = |how: &str| {
            let why = format!("The subagent was {how}. `skein export {}` shows what it did.", info.id);
            ToolResult::failed(ToolFailure::Interrupted, why)
        };
        if let Some(limit) = info.last_turn.over_budget {
            return Ok(stopped(&format!("stopped, since the {limit} ran out")));
        }
        let Some(last) = last else { return Ok(stopped("interrupted")) };
        if let Some(error) = &last.error {
            return Ok(ToolResult::failed(ToolFailure::Error, format!("The subagent failed: {error}")));
        }
        if last.state != MessageState::Complete || last.role != Role::Assistant || last.tools().next().is_some() {
            return Ok(stopped("interrupted"));
        }
        let Some(answer) = last.parts.iter().rfind(|part| part.kind == PartKind::Text) else {
            return Ok(ToolResult::success(""));
        };
        let bytes = self.shared.journal().read(answer.text.id, 0, ANSWER_BYTES_MAX)?;
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if answer.text.bytes > ANSWER_BYTES_MAX.into() {
            let limit = domain::text::size(ANSWER_BYTES_MAX.into());
            text += &format!("\n[Cut at {limit}. `skein export {}` has it all.]", info.id);
        }
        Ok(ToolResult::success(text))
    }
}
