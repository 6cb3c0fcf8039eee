//! What the user has done to a task, from when it is asked for until it has ended.

use super::spawn::Spawn;
use crate::app::looping::LoopCommand;
use crate::app::review::{Order, Target};
use crate::review::sheet::Sheet;
use domain::SessionId;
use proto::tasks::TaskOrder;

/// Most are a process of a few megabytes, and merges wait for one another. Past this the user is told to wait.
pub(crate) const AT_ONCE_MAX: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Spawn(Spawn),
    Loop(LoopCommand),
    Order(SessionId, TaskOrder),
    Review(Target, Order),
    Merge(SessionId),
    HandBack(SessionId),
    Drop(SessionId),
    DropByForce(SessionId),
}

pub(crate) enum Done {
    /// What the user is told.
    Said(String),
    Review(Box<Sheet>),
}

impl Action {
    pub(crate) fn session(&self) -> Option<&SessionId> {
        match self {
            Self::Spawn(_) | Self::Loop(_) => None,
            Self::Order(session, _)
            | Self::Review(Target { session, .. }, _)
            | Self::Merge(session)
            | Self::HandBack(session)
            | Self::Drop(session)
            | Self::DropByForce(session) => Some(session),
        }
    }
}

/// Those that are under way. They go on when the board is closed.
#[derive(Default)]
pub(crate) struct Actions(Vec<Action>);

impl Actions {
    pub(crate) fn has(&self, action: &Action) -> bool {
        self.0.contains(action)
    }

    pub(crate) fn is_full(&self) -> bool {
        self.0.len() >= AT_ONCE_MAX
    }

    pub(crate) fn is_merging(&self, session: &SessionId) -> bool {
        self.0.iter().any(|action| matches!(action, Action::Merge(merged) if merged == session))
    }

    pub(crate) fn is_sending_comments(&self) -> bool {
        self.0.iter().any(|action| matches!(action, Action::Review(_, Order::Send(..))))
    }

    pub(in crate::app) fn begin(&mut self, action: Action) {
        self.0.push(action);
    }

    pub(in crate::app) fn end(&mut self, action: &Action) {
        self.0.retain(|other| other != action);
    }
}
