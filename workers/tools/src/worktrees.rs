//! The tasks' worktrees: making one, merging its work, and removing it.
//!
//! - `make`, `merge` and `remove` are those three. `copy` serves the first, and `pending` says what a merge would bring.
//! - `land` is the last step of a merge, and `checkout` is what that does to the user's files.
//! - `git` runs git, `script` runs the user's set-up and check, and `locks` keeps them out of each other's way.
//!
//! Invariants: whatever a kill could leave half done is recorded as an [`Intent`] first. A git that opens a sandboxed
//! task's files, or its own git directory, runs in the sandbox.

mod checkout;
mod conversion;
mod copy;
mod git;
mod land;
mod locks;
mod make;
mod merge;
mod pending;
mod remove;
mod script;

pub(crate) use conversion::Conversion;
pub(crate) use pending::{Pending, PendingFile};

use crate::exec::Commands;
use crate::halt::Halt;
use crate::queues::Requester;
use anyhow::{Context, Result};
use domain::{MergeOutcome, SessionId, Worktree};
use host::Home;
use proto::Grant;
use proto::worktrees::{WorktreeAnswer, WorktreeOrder};
use std::path::Path;
use std::sync::Arc;
use tree::directories;
use tree::intents::{Change, Intent};

/// One order, with all that is needed to carry it out.
#[derive(Clone)]
pub(crate) struct Work<'a> {
    pub(crate) home: &'a Home,
    pub(crate) grant: Arc<Grant>,
    pub(crate) commands: &'a Commands,
    /// Its session is the task's.
    pub(crate) requester: Requester,
    /// This is raised when nobody waits for the answer any more.
    pub(crate) halt: Halt,
}

impl Work<'_> {
    pub(crate) async fn carry_out(&self, order: WorktreeOrder) -> Result<WorktreeAnswer> {
        let _task = locks::task(self.session()).await;
        let has_task = matches!(order, WorktreeOrder::Merge { .. } | WorktreeOrder::Remove { .. });
        if has_task && Intent::of(self.home, self.session()).is_some_and(|intent| intent.change == Change::Make) {
            Intent::forget(self.home, self.session());
        }
        let settled = self.settle().await?;
        match order {
            WorktreeOrder::Settle => Ok(settled),
            WorktreeOrder::Make { name } => Box::pin(make::make(self, &name)).await,
            WorktreeOrder::Merge { worktree, title, check } => {
                Box::pin(merge::merge(self, &worktree, &title, check.as_deref())).await.map(WorktreeAnswer::Merge)
            }
            WorktreeOrder::Remove { worktree, is_forced } => {
                Box::pin(remove::remove(self, &worktree, is_forced)).await.map(WorktreeAnswer::Removed)
            }
        }
    }

    /// Finishes, or takes back, what an earlier order for this session began.
    async fn settle(&self) -> Result<WorktreeAnswer> {
        let Some(intent) = Intent::of(self.home, self.session()) else { return Ok(WorktreeAnswer::Unchanged) };
        let work = self.as_recorded(&intent);
        match &intent.change {
            Change::Prepare => {
                locks::clear_shared(&intent).await?;
                Intent::forget(self.home, self.session());
                Ok(WorktreeAnswer::Unchanged)
            }
            Change::Make => {
                locks::clear_shared(&intent).await?;
                remove::discard(&work, &intent.worktree).await?;
                Intent::forget(self.home, self.session());
                Ok(WorktreeAnswer::Unchanged)
            }
            Change::Remove => {
                locks::clear_shared(&intent).await?;
                remove::discard(&work, &intent.worktree).await?;
                Ok(WorktreeAnswer::Removed("removed its worktree and its branch".into()))
            }
            Change::Land { to, .. } => {
                let _merges = locks::merges(&intent.worktree.repository).await;
                if land::finish(&work, &intent).await? {
                    return Ok(WorktreeAnswer::Merge(MergeOutcome::Merged { commit: to.clone() }));
                }
                Ok(WorktreeAnswer::Unchanged)
            }
        }
    }

    /// This work, with the environment in which the recorded change began.
    fn as_recorded(&self, intent: &Intent) -> Self {
        let mut grant = Grant::default();
        grant.loan.env = intent.variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { grant: Arc::new(grant), ..self.clone() }
    }

    fn session(&self) -> &SessionId {
        &self.requester.session
    }

    fn record(&self, worktree: &Worktree, change: Change) -> Result<()> {
        Intent::record(self.home, &self.grant, self.session(), worktree, change)
            .context("nothing was done, since skein cannot write to its data; make room there")
    }

    /// The grant, for work in another directory.
    fn grant_in(&self, directory: &str) -> Arc<Grant> {
        let mut grant = (*self.grant).clone();
        grant.move_to_worktree(directory.into());
        Arc::new(grant)
    }
}

/// Runs blocking work on the files at `path`, and fails if that has stopped answering.
async fn on_files<T: Send + 'static>(path: &str, work: impl FnOnce(&Path) -> T + Send + 'static) -> Result<T> {
    let own = path.to_owned();
    Ok(directories::try_run(path.as_ref(), move || work(own.as_ref())).await?)
}
