//! What each turn changed in the files, so that it can be undone. Everything here blocks.
//!
//! - `scan` lists a project as it is on the disk, before and after each command. `copies` keeps what git does not hold.
//! - `record` writes what each call changed into its turn's log, and `activity` says whose change that was.
//! - `turn` adds a log up, `restore` takes that back, and `report`, `review` and `export` show it.
//!
//! Invariant: a version that is not known is never taken for a file that did not exist. Git's index and refs are only read.

mod activity;
mod contents;
mod copies;
mod disk;
mod export;
mod gap;
mod git;
mod log;
mod record;
mod released;
mod report;
mod repository;
mod restore;
mod review;
mod scan;
mod store;
mod turn;
mod version;

pub(crate) use record::{Command, Ending};

use crate::halt::Halt;
use crate::worktrees::Pending;
use domain::SessionId;
use host::Home;
use proto::Grant;
use proto::revert::{Patch, RestoreOrder, RevertReport, SavedFiles};
use proto::review::Review;
use proto::tools::TurnKey;
use std::io;
use std::path::Path;
use std::sync::Arc;
use store::Store;

/// The snapshots, for one piece of work. That must hold the locks that [`super::Workspace`] gives.
pub(crate) struct Snapshots {
    home: Home,
    grant: Arc<Grant>,
    halt: Halt,
}

impl Snapshots {
    /// A scan ends early once `halt` is raised.
    pub(crate) fn new(home: &Home, grant: &Arc<Grant>, halt: &Halt) -> Self {
        Self { home: home.clone(), grant: grant.clone(), halt: halt.clone() }
    }

    fn store(&self) -> Store<'_> {
        Store::open(&self.home, &self.grant, &self.halt)
    }

    /// Call this before anything that may change any file. If it fails, that must not run.
    pub(crate) fn begin_command(&self, turn: &TurnKey) -> io::Result<Command> {
        host::fault::point("tools.snapshot");
        record::begin_command(&self.store(), turn)
    }

    pub(crate) fn end_command(&self, command: Command, ending: &Ending) {
        host::fault::point("tools.snapshot.after");
        if let Err(error) = record::end_command(&self.store(), command, ending) {
            tracing::error!("what a command changed was not recorded: {error}");
        }
    }

    /// Saves the files, has `write` change them, and records that. If this fails, `write` was not called.
    pub(crate) fn around_write<T>(
        &self,
        turn: &TurnKey,
        files: &[record::Planned<'_>],
        write: impl FnOnce() -> T,
    ) -> io::Result<T> {
        host::fault::point("tools.snapshot");
        record::around_write(&self.store(), turn, files, write)
    }

    /// Call this when the turn ends. It returns how many files the turn changed.
    pub(crate) fn finish(&self, turn: &TurnKey) -> u32 {
        host::fault::point("tools.checkpoint");
        record::finish(&self.store(), turn).unwrap_or_else(|error| {
            tracing::error!("the end of a turn was not recorded: {error}");
            0
        })
    }

    pub(crate) fn restore(&self, order: &RestoreOrder) -> io::Result<RevertReport> {
        host::fault::point("tools.revert");
        restore::restore(&self.store(), order)
    }

    /// The difference between the files before these turns and the files as they are now.
    pub(crate) fn diff(&self, turns: &[TurnKey]) -> RevertReport {
        report::diff(&self.store(), turns)
    }

    /// The lines of that difference.
    pub(crate) fn count_lines(&self, turns: &[TurnKey]) -> proto::tasks::LinesChanged {
        report::count_lines(&self.store(), turns)
    }

    /// The same difference, whole, for `git apply`.
    pub(crate) fn patch(&self, turns: &[TurnKey]) -> io::Result<Patch> {
        export::patch(&self.store(), turns)
    }

    /// What a merge would bring if that is anything, or else the same difference, to page through.
    pub(crate) fn review(&self, turns: &[TurnKey], pending: Option<Pending>) -> io::Result<Review> {
        let review = review::write(&self.store(), turns, pending);
        host::heap::trim();
        review
    }

    pub(crate) fn list_saved(&self, session: &SessionId) -> Vec<SavedFiles> {
        restore::list_saved(&self.store(), session)
    }

    pub(crate) fn recover(&self, session: &SessionId, number: u32, folder: &Path) -> io::Result<RevertReport> {
        export::recover(&self.store(), session, number, folder)
    }
}
