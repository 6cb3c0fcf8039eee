//! What the user has asked to be done with a plan, while something else has to happen first.

/// Each has the words that followed the command.
pub(crate) enum PendingPlan {
    /// The agent is being changed.
    Here(String),
    /// The plan's text is being fetched.
    AsTask(String),
}
