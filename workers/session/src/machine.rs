//! A session as a pure machine over a set of jobs.
//!
//! [`plan`] is the whole decision. It takes what is committed, the jobs that are running and the time, and says what to
//! commit, start and drop. The actor carries that out and asks again, so starting and recovering are one code path.
//!
//! Invariant: nothing in this module does I/O or reads a clock. `simulation` drives it through crashes on that basis.

pub(crate) mod budget;
pub(crate) mod calls;
mod change;
pub(crate) mod delegates;
pub(crate) mod fallback;
pub(crate) mod hooks;
pub(crate) mod looping;
pub(crate) mod mentions;
pub(crate) mod place;
mod plan;
pub(crate) mod repetition;
pub(crate) mod retry;
#[cfg(test)]
mod simulation;
mod state;

pub(crate) use change::{Change, Mending, Opening};
pub(crate) use plan::plan;
pub(crate) use state::{Conditions, Effect, Job, Lent, Preparations, State};
