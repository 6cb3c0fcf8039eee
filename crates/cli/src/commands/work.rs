//! Commands that have the agent work, or take its work back.

pub(super) mod acp;
pub(super) mod diff;
pub(super) mod jobs;
pub(super) mod loops;
pub(super) mod merge;
pub(super) mod orders;
mod preflight;
pub(super) mod recover;
pub(super) mod revert;
pub(super) mod run;
pub(super) mod serve;
pub(super) mod spawn;
pub(super) mod start;
pub(super) mod tasks;
