//! Shell commands: running one, the job that it may leave in the background, and the limits that all of them share.

mod background;
mod by_hand;
mod capture;
mod command;
mod commands;
mod enclosure;
mod hook;
mod job;
mod job_log;
mod jobs;
mod memory;
mod outgrow;
mod output;
mod redactor;
mod slots;

pub(crate) use background::BackgroundJob;
pub use by_hand::run_in_sandbox;
pub(crate) use capture::CaptureStore;
pub(crate) use command::{Confinement, Progress, Script, Shell, Until, timeout_of};
pub(crate) use commands::Commands;
pub use enclosure::sandbox_policy;
pub(crate) use enclosure::{Enclosed, Enclosure, spec_of};
pub(crate) use hook::HookRun;
pub(crate) use job::{Job, Pattern};
pub(crate) use jobs::Jobs;
pub(crate) use outgrow::outgrow;
pub(crate) use output::Output;
pub(crate) use redactor::Redactor;
pub(crate) use slots::{COMMANDS_MAX, JOBS_MAX};
