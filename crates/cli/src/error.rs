//! The errors that have an exit status of their own.

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    #[error("{0}")]
    Usage(String),
    #[error("no tree is running; `skein start` starts one")]
    NoTree,
    #[error("{0}")]
    NeedsUser(String),
}

pub(crate) fn exit_status(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        Some(CommandError::Usage(_)) => 2,
        Some(CommandError::NoTree) => 3,
        Some(CommandError::NeedsUser(_)) => 4,
        None => 1,
    }
}
