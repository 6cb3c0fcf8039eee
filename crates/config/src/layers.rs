//! The files that apply in a directory, laid over each other: opencode's, then the user's, then the project's.

pub(crate) mod inherited;
mod json;
pub(crate) mod listing;
pub(crate) mod rules;
mod servers;
pub(crate) mod stack;
pub(crate) mod trust;
