//! The terms on which a session works: what the user has set up, and what the agent may do.

pub(crate) mod constraint;
mod documents;
pub mod hooks;
pub mod hosts;
pub(crate) mod profile;
pub mod setup;
