//! The messages that a session's actor takes: from clients, from its jobs and from the directory.

use crate::machine::mentions::Mentions;
use crate::shared::Place;
use crate::store::audience::{Client, ClientId};
use domain::setup::Rule;
use domain::{Event, Incarnation, LoopOrder, PromptId, Server, SessionInfo, Spending, Weigh};
use mailbox::Address;
use proto::Grant;
use proto::client::ToSession;
use proto::link::Incident;
use proto::mcp::McpListing;
use proto::relay::{Fit, News, RequestOrder};
use proto::request::Refusal;
use proto::tasks::TaskOrder;
use proto::tools::{CallQuestion, Inspection, ToTools, ToolResult};
use std::sync::{Arc, Weak};
use tokio::sync::oneshot;

/// The way back to a client's request.
pub(crate) type Responder<T> = oneshot::Sender<Result<T, Refusal>>;

pub(crate) enum Input {
    Join(Client),
    Leave(ClientId),
    /// A message about the session that the client follows, with the grant that it has lent.
    FromClient(ClientId, Option<Arc<Grant>>, ToSession),
    Interrupt(PromptId),
    Edit(Edit, Responder<()>),
    Withdraw(PromptId, Responder<String>),
    /// The grant is the session's own, if the order needs one.
    Order(Box<TaskOrder>, Option<Arc<Grant>>, Responder<String>),
    /// No turn begins for as long as this token lives.
    Hold(Weak<()>, Responder<SessionInfo>),
    /// Asks for the names of the MCP tools that the model has looked up.
    LookedUpTools(Responder<Vec<String>>),
    Job(Ticket, Report),
    Titled(Option<String>),
    Incident(Incident),
    /// The session has been given a lease, or its parent has changed.
    Wake,
    Lingered,
    /// It is time to see whether a background job has ended.
    LookAtBackground,
}

/// A change that a client has requested.
pub(crate) enum Edit {
    Create {
        directory: String,
        title: String,
    },
    Rename(String),
    Spawn(Box<NewTask>),
    Constrain(Box<domain::Constraint>),
    /// No other client than this one may be following the session.
    Delete(ClientId),
    Loop(LoopOrder, Arc<Grant>),
    /// See [`proto::request::Restore`].
    Restore(PromptId, Arc<Grant>),
    /// Lets this prompt or loop go on, if a crash has left it with no grant.
    Revive(PromptId, Arc<Grant>),
    /// A remark of skein's own, for the transcript.
    Note(String),
    /// Why the work that was to persist could not be given a grant.
    NotResumed(String),
    /// An event that is refused while the session has work.
    WhenIdle(Box<Event>),
    /// An event of the client that has the session on hold.
    WhileHeld(Box<Event>),
}

/// A task and its work, which are committed together.
pub(crate) struct NewTask {
    /// Its `task.created`, unless it is a task already.
    pub(crate) created: Option<Event>,
    pub(crate) work: Option<proto::tasks::FirstWork>,
    pub(crate) grant: Arc<Grant>,
}

/// Names one run of a job, so that what a dropped one left in the mailbox is ignored.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Ticket(pub(crate) u64);

/// What a job's task tells the actor.
pub(crate) enum Report {
    Mentions(Mentions),
    Instructions {
        text: String,
        problems: Vec<String>,
        situation: String,
    },
    Packages(Box<documents::Instructions>),
    Tools(McpListing),
    /// The text of an MCP server's prompt, or why there is none.
    ServedPrompt(Result<String, String>),
    Probed(Option<Server>),
    Fitted(Box<Fitted>),
    Step(StepReport),
    Call(CallReport),
    /// How many files the turn has changed.
    Snapshot(u32),
    /// What the job waits for, in words that follow "waiting for"; `None` once it goes on.
    Waiting(Option<String>),
    Place(Place),
    TimeIsUp,
}

/// What `relay` has said that the next request should be.
pub(crate) struct Fitted {
    /// It holds for as long as this is the session's last event.
    pub(crate) seq: u64,
    pub(crate) order: Box<RequestOrder>,
    pub(crate) fit: Result<Fit, String>,
}

pub(crate) enum StepReport {
    /// The actor answers once it has written the news.
    News(News, oneshot::Sender<()>),
    /// The connection to `relay` has closed, and the reply may still be there.
    Disconnected,
    /// `relay` does not have the reply.
    Lost,
}

pub(crate) enum CallReport {
    /// A run of `tools` is on the line, and may have inspected the call. The actor answers with what to send it.
    Connected(Incarnation, Option<Inspection>, oneshot::Sender<ToTools>),
    Progress {
        tail: String,
        bytes: u64,
    },
    /// The actor answers once the result is committed.
    Finished(ToolResult, oneshot::Sender<()>),
    Unreachable(String),
    Asks(CallQuestion),
    SubagentAsks {
        detail: String,
        always: Vec<Rule>,
    },
    /// The subagent's question has been answered, perhaps in the subagent's own session.
    SubagentAnswered {
        allowed: bool,
    },
    SubagentSpent(Spending),
    /// The call ends with these words, and its subagent goes on in the background.
    SubagentGoesOn(String),
    /// Whether a subagent in the background has a question.
    SubagentCalls(bool),
}

/// The line from one run of a job to its session's actor.
#[derive(Clone)]
pub(crate) struct Line {
    pub(crate) actor: Address<Input>,
    pub(crate) ticket: Ticket,
}

impl Line {
    /// Every report fits the mailbox. If the actor has gone, so will the task that sends it.
    pub(crate) async fn report(&self, report: Report) {
        let _ = self.actor.send(Input::Job(self.ticket, report)).await;
    }

    /// Returns whether the news has been written, and the job goes on.
    pub(crate) async fn deliver(&self, news: News) -> bool {
        self.actor.ask(|written| Input::Job(self.ticket, Report::Step(StepReport::News(news, written)))).await.is_ok()
    }

    /// `None` if the actor has dropped the job instead of answering.
    pub(crate) async fn ask<T>(&self, report: impl FnOnce(oneshot::Sender<T>) -> CallReport) -> Option<T> {
        self.actor.ask(|reply| Input::Job(self.ticket, Report::Call(report(reply)))).await.ok()
    }
}

impl Weigh for Input {
    fn weight(&self) -> usize {
        match self {
            Self::FromClient(_, _, message) => message.weight(),
            Self::Edit(Edit::Loop(LoopOrder::Start(_, request), _), _) => request.prompt.len(),
            Self::Edit(Edit::Spawn(task), _) => task.work.as_ref().map_or(0, |work| work.words().len()),
            Self::Order(order, ..) => match &**order {
                TaskOrder::Send(prompt) => prompt.text.len(),
                _ => 0,
            },
            Self::Job(_, Report::Instructions { text, .. }) => text.len(),
            Self::Job(_, Report::Packages(found)) => found.text.len(),
            Self::Job(_, Report::Fitted(fitted)) => fitted.order.weight(),
            Self::Job(_, Report::Step(StepReport::News(news, _))) => news.weight(),
            Self::Job(_, Report::Call(report)) => report.weight(),
            _ => 0,
        }
    }
}

impl Weigh for CallReport {
    fn weight(&self) -> usize {
        match self {
            Self::Progress { tail: text, .. }
            | Self::Asks(CallQuestion { detail: text, .. })
            | Self::SubagentAsks { detail: text, .. }
            | Self::Connected(_, Some(Inspection::Ask { detail: text, .. }), _) => text.len(),
            Self::Finished(result, _) => result.weight(),
            _ => 0,
        }
    }
}

impl CallReport {
    /// Takes any key out of all that came from a command or a file.
    pub(crate) fn redact(&mut self, grant: &Grant) {
        match self {
            Self::Progress { tail: text, .. }
            | Self::SubagentAsks { detail: text, .. }
            | Self::Connected(_, Some(Inspection::Ask { detail: text, .. }), _) => grant.redact(text),
            Self::Finished(result, _) | Self::Connected(_, Some(Inspection::Refused(result)), _) => {
                grant.redact(&mut result.output);
                for text in result.hooks.iter_mut().flat_map(|answer| answer.texts_mut()) {
                    grant.redact(text);
                }
                if let Some(diff) = &mut result.diff {
                    diff.rewrite(|line| grant.redact(line));
                }
            }
            // `tools` has done it, since an answer names its question by these very words.
            Self::Asks(_) => {}
            Self::Connected(..) | Self::Unreachable(_) | Self::SubagentAnswered { .. } | Self::SubagentSpent(_) => {}
            Self::SubagentGoesOn(_) | Self::SubagentCalls(_) => {}
        }
    }
}
