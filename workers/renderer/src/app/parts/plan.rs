//! What the user has asked to be done with a plan, while something else has to happen first.

use domain::SessionId;
use serde::{Deserialize, Serialize};

/// Each has the words that followed the command.
pub(crate) enum PendingPlan {
    /// The agent is being changed.
    Here(String),
    /// The plan's text is being fetched.
    AsTask(PlanPlace, String),
}

/// The message that holds a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlanPlace {
    pub(crate) session: SessionId,
    pub(crate) message: u32,
}
