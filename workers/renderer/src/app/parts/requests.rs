//! The one request to the session server that is waited for. The answer to any earlier one is dropped.

use crate::direction::Direction;
use proto::client::ToSession;
use proto::request::{AnyRequest, RequestId};
use proto::revert::Revert;

/// Why a request was made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    Jump(Direction),
    Find(Direction),
    /// `last_key_ms` is as of the request. A key that has come since must not be overwritten.
    Recall {
        direction: Direction,
        last_key_ms: u64,
    },
    EarlierPrompts,
    Copy(Copying),
    ListSessions,
    /// Enter was pressed before the list had caught up with what was typed.
    OpenFirstSession,
    /// A session is to be renamed or deleted.
    Edit,
    /// The same, from the list of sessions, which is then shown again.
    EditInList,
    DeleteOwnSession,
    Fork,
    Move,
    Withdraw,
    Loop,
    /// The plan is to be given to a task.
    Plan,
    Revert(Revert),
    Context,
    ListPrompts,
    /// To complete the command of an MCP server's prompt.
    ServedPrompts,
}

/// What is wanted of a text that has been asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Copying {
    Whole,
    FirstBlock,
    ChosenBlock,
}

impl Reason {
    /// Whether keys are to wait for the answer.
    pub(crate) fn leads_to_change(self) -> bool {
        matches!(self, Self::OpenFirstSession | Self::EarlierPrompts | Self::DeleteOwnSession | Self::Fork | Self::Move)
    }
}

#[derive(Default)]
pub(crate) struct Requests {
    latest: RequestId,
    /// Why the latest was made, for as long as its answer is wanted.
    reason: Option<Reason>,
    /// The latest, until there is a connection to send it on.
    unsent: Option<ToSession>,
}

impl Requests {
    pub(crate) fn reason(&self) -> Option<Reason> {
        self.reason
    }

    pub(crate) fn make(&mut self, request: AnyRequest, reason: Reason) {
        self.latest = self.latest.next();
        self.reason = Some(reason);
        self.unsent = Some(ToSession::Ask(self.latest, request));
    }

    pub(crate) fn take_unsent(&mut self) -> Option<ToSession> {
        self.unsent.take()
    }

    pub(crate) fn change_reason(&mut self, reason: Reason) {
        self.reason = Some(reason);
    }

    pub(crate) fn forget(&mut self) {
        self.reason = None;
    }

    /// `None` if this answer is no longer wanted.
    pub(crate) fn answered(&mut self, id: RequestId) -> Option<Reason> {
        self.reason.take_if(|_| id == self.latest)
    }

    /// Returns whether an answer was lost with the connection.
    pub(crate) fn connection_lost(&mut self) -> bool {
        self.unsent.is_none() && self.reason.take().is_some()
    }
}
