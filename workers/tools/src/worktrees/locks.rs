//! What the orders for worktrees wait for each other for, and the lock files that a killed git leaves.
//!
//! Each lock of our own is given in the order of asking.

use super::git::RUN_TIME;
use domain::SessionId;
use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, SystemTime};
use tokio::sync::OwnedMutexGuard;
use tree::Patience;
use tree::intents::Intent;

/// A git that is being ended, or that is about to finish, has let go of its lock files within this.
const RELEASE_TIME: Duration = Duration::from_secs(3);

/// A file system may stamp a file with a time that is this much earlier than the clock's.
const STAMP_ERROR: Duration = Duration::from_secs(2);

/// Git makes these at the top of the repository whenever it deletes a ref, as each commit, merge and checkout does.
const SHARED_LOCK_FILES: [&str; 4] = ["packed-refs.lock", "packed-refs.new", "config.lock", "AUTO_MERGE.lock"];

pub(super) type Held = OwnedMutexGuard<()>;

/// One order at a time for a task, since one may be sent again while the first is still winding down.
pub(super) async fn task(session: &SessionId) -> Held {
    take(format!("task {session}")).await
}

/// One merge at a time for a repository, so that what was checked is what the base branch becomes.
pub(super) async fn merges(repository: &str) -> Held {
    take(format!("merges {repository}")).await
}

/// Git fails if it reads a repository's list of worktrees while another git is adding to it.
pub(super) async fn list_of_worktrees(repository: &str) -> Held {
    take(format!("list {repository}")).await
}

async fn take(name: String) -> Held {
    // It has an entry for each lock that an order holds or waits for, and each order has a connection.
    static LOCKS: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let lock = {
        let mut locks = LOCKS.lock().unwrap_or_else(PoisonError::into_inner);
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(&name).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(name, Arc::downgrade(&lock));
        lock
    };
    lock.lock_owned().await
}

/// The times that a file may have if it was written by a git of this change.
pub(super) fn time_of(intent: &Intent) -> Range<SystemTime> {
    let began = SystemTime::UNIX_EPOCH + Duration::from_millis(intent.began_ms) - STAMP_ERROR;
    began..began + RUN_TIME
}

/// Removes the locks on the whole repository that were left when this change was interrupted.
pub(super) async fn clear_shared(intent: &Intent) -> anyhow::Result<()> {
    let repository = &intent.worktree.repository;
    let files = SHARED_LOCK_FILES.map(|name| Path::new(repository).join(name));
    clear_stale(repository, files.into(), time_of(intent)).await
}

/// Removes those of git's lock files that were made within `made`, and that no live git lets go of.
pub(super) async fn clear_stale(repository: &str, files: Vec<PathBuf>, made: Range<SystemTime>) -> anyhow::Result<()> {
    let mut patience = Patience::new(RELEASE_TIME);
    let mut files = files;
    loop {
        let made = made.clone();
        let is_left = move |file: &PathBuf| {
            fs::symlink_metadata(file).and_then(|found| found.modified()).is_ok_and(|time| made.contains(&time))
        };
        files = super::on_files(repository, move |_| files.into_iter().filter(is_left).collect()).await?;
        if files.is_empty() {
            return Ok(());
        }
        if !patience.wait().await {
            break;
        }
    }
    super::on_files(repository, move |_| {
        for file in files {
            let _ = fs::remove_file(file);
        }
    })
    .await
}
