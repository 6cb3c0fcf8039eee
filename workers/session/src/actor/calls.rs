//! Tool calls: approval, dispatch and result.
//!
//! Invariant: a job leaves here only for the incarnation of `tools` that a synced `Tool.Called` names.

use super::{Activity, Cx, Doing, Session};
use crate::dispatch::{Carrier, News};
use proto::client::{FromSession, Live};
use proto::tools::{CallKey, Job, ToolResult};
use proto::{Approval, Event, Grant, Incarnation, SessionStatus, ToolCall, ToolFailure, ToolState};
use std::time::{Duration, Instant};
use tokio::sync::watch;

const HEADLESS: &str = "Denied: this run has nobody to approve commands and edits. The user can allow them by running \
again with --yes. Do not try another way; say what you would have done.";

/// When a running call's output is next written down. The gaps double, so a day-long call has about fifteen.
pub(super) struct Checkpoints {
    started: Instant,
    next: Duration,
}

impl Checkpoints {
    fn new() -> Self {
        Self { started: Instant::now(), next: Duration::from_secs(2) }
    }

    fn is_due(&mut self) -> bool {
        let elapsed = self.started.elapsed();
        let due = elapsed >= self.next;
        if due {
            self.next = 2 * elapsed;
        }
        due
    }
}

impl Session {
    fn state_of(&self, part: u32) -> Option<&ToolState> {
        Some(&self.ledger.part(part)?.tool()?.state)
    }

    /// The call in a part, or what to tell the model about it.
    fn parse(&self, part: u32) -> Result<ToolCall, ToolResult> {
        let failed = |error: String| ToolResult::failed(ToolFailure::Error, error);
        let found = self.ledger.part(part).and_then(|part| Some((part.text, part.tool()?)));
        let (input, tool) = found.ok_or_else(|| failed("There is no such call.".into()))?;
        let input = self.ledger.shared.journal().text(input).map_err(|error| failed(error.to_string()))?;
        ToolCall::parse(&tool.name, &input).map_err(failed)
    }

    pub(super) fn start_call(&mut self, part: u32, grant: &Grant, cx: &mut Cx) -> journal::Result<()> {
        let call = match self.parse(part) {
            Ok(call) => call,
            Err(result) => return self.ledger.finish_call(part, result),
        };
        let approved = grant.approval == Approval::Allow || self.state_of(part) == Some(&ToolState::Allowed);
        match (!approved).then(|| call.detail()).flatten() {
            None => self.carry(part, cx),
            Some(_) if grant.approval == Approval::Deny => {
                self.ledger.finish_call(part, ToolResult::failed(ToolFailure::Denied, HEADLESS))?;
            }
            Some(detail) => {
                let message = self.ledger.message_no();
                self.ledger.commit_event(|batch| Event::PermissionAsked {
                    message,
                    part,
                    detail: batch.text(detail),
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn carry(&mut self, part: u32, cx: &mut Cx) {
        let (cancel, cancelled) = watch::channel(self.ledger.info.status == SessionStatus::Cancelling);
        let (shared, actor) = (self.ledger.shared.clone(), cx.address());
        let kind = Doing::Calling { part, cancel, checkpoints: Checkpoints::new() };
        self.begin(kind, |ticket| cx.spawn(Carrier { shared, actor, ticket, cancelled }.run()));
    }

    pub(super) fn on_tool(&mut self, news: News) -> journal::Result<()> {
        let Some(Activity { kind: Doing::Calling { part, checkpoints, .. }, .. }) = &mut self.activity else {
            return Ok(());
        };
        let (message, part) = (self.ledger.message_no(), *part);
        match news {
            News::Connected(incarnation, reply) => match self.job(part, incarnation)? {
                Ok(job) => drop(reply.send(job)),
                Err(result) => self.finish(part, result)?,
            },
            News::Progress { tail, bytes } => {
                if checkpoints.is_due() {
                    self.ledger.commit_event(|batch| Event::ToolProgress {
                        message,
                        part,
                        output: batch.text(&tail),
                    })?;
                }
                self.ledger.audience.publish(FromSession::Live(Live::ToolOutput { message, part, tail, bytes }));
            }
            News::Finished(result, committed) => {
                self.finish(part, result)?;
                let _ = committed.send(());
            }
            News::Unreachable(error) => {
                let why = format!("the tools process cannot be reached ({error}); `skein logs tools` may say why");
                let result = match self.state_of(part) {
                    Some(ToolState::Running { .. }) => ToolResult::unknown(&why),
                    _ => ToolResult::failed(ToolFailure::Error, format!("Nothing was run: {why}.")),
                };
                self.finish(part, result)?;
            }
        }
        Ok(())
    }

    fn job(&mut self, part: u32, incarnation: Incarnation) -> journal::Result<Result<Job, ToolResult>> {
        let message = self.ledger.message_no();
        match self.state_of(part) {
            Some(ToolState::Running { incarnation: given }) if *given == incarnation => {}
            Some(ToolState::Running { .. }) if !host::fault::point("session.run_again") => {
                return Ok(Err(ToolResult::unknown("the process that ran it ended before giving a result")));
            }
            _ => self.ledger.commit_event(|_| Event::ToolCalled { message, part, incarnation })?,
        }
        let key = CallKey { session: self.ledger.info.id.clone(), message, part };
        let grant = self.grant().ok_or_else(|| ToolResult::unknown("the client that asked for it has gone"));
        Ok(grant.and_then(|grant| {
            Ok(Job { key, call: self.parse(part)?, directory: grant.directory.clone(), env: grant.env.clone() })
        }))
    }

    fn finish(&mut self, part: u32, result: ToolResult) -> journal::Result<()> {
        self.ledger.finish_call(part, result)?;
        // The task still has the acknowledgement to send.
        self.activity.take().into_iter().for_each(|activity| activity.task.detach());
        Ok(())
    }
}
