//! The last step of a merge: the base branch moves forward to a commit that has been checked, and its checkout with it.
//!
//! Git writes the files first and the branch last. If it fails between them, the files are taken back. If it is killed
//! there, the record of the move is used to finish it.

use super::checkout::{Checkout, SPARE_INDEX};
use super::git::Git;
use super::{Work, locks, on_files};
use anyhow::{Context, Result, bail, ensure};
use domain::Worktree;
use domain::text::first_few;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use tree::intents::{Change, Intent};

/// This many of the user's files are named to them.
const NAMED_MAX: usize = 5;

/// Git says this when it refuses over a file that the user has only just changed, and it has then written nothing.
const REFUSAL: &str = "would be";

/// During a rebase, one of these files in a git directory names the branch.
const REBASED_BRANCH_FILES: [&str; 2] = ["rebase-merge/head-name", "rebase-apply/head-name"];

/// A ref's name is a path.
const REFERENCE_BYTES_MAX: u64 = 8 << 10;

pub(super) async fn land(work: &Work<'_>, worktree: &Worktree, from: &str, to: &str) -> Result<()> {
    require_no_rebase(worktree).await?;
    let checkout = Checkout::open(work, worktree, from, to).await?;
    if let Some(checkout) = &checkout {
        require_undisturbed(checkout).await?;
    }
    work.record(worktree, Change::Land { from: from.into(), to: to.into() })?;
    host::fault::point("tools.before_landing");
    let complaint = match move_base(work, worktree, checkout.as_ref(), from, to).await {
        Ok(complaint) => complaint,
        // Git itself may have been killed halfway.
        Err(error) => {
            let Some(intent) = Intent::of(work.home, work.session()) else { return Err(error) };
            return if finish(work, &intent).await? { Ok(()) } else { Err(error) };
        }
    };
    host::fault::point("tools.after_landing");
    let base = &worktree.base;
    let reference = format!("refs/heads/{base}");
    let repository = Git::outside(work, &worktree.repository);
    if repository.is_ancestor(to, &reference).await? {
        return Ok(());
    }
    let complaint = complaint.unwrap_or_else(|| "its checkout was switched to another branch just then".into());
    if let Some(checkout) = checkout.filter(|_| !complaint.contains(REFUSAL))
        && checkout.git.commit("HEAD").await?.as_deref() == Some(from)
    {
        let taken_back = async { checkout.take_back(checkout.disturbed().await?).await };
        taken_back.await.with_context(|| {
            format!("{} is half updated ({complaint}); mend that and merge again, which finishes it", checkout.root)
        })?;
    }
    Intent::forget(work.home, work.session());
    bail!("git could not move {base}, which is as it was; mend this and merge again: {complaint}")
}

/// Git lists a branch that is being rebased as checked out nowhere, and `git rebase --abort` would undo a move of it.
async fn require_no_rebase(worktree: &Worktree) -> Result<()> {
    let base = &worktree.base;
    let reference = format!("refs/heads/{base}");
    let is_rebased = move |repository: &Path| {
        let linked = fs::read_dir(repository.join("worktrees")).into_iter().flatten().flatten();
        let git_directories = linked.map(|entry| entry.path()).chain([repository.into()]);
        let mut records = git_directories.flat_map(|own| REBASED_BRANCH_FILES.map(|name| own.join(name)));
        records.any(|file| {
            let name = host::files::read_capped(&file, REFERENCE_BYTES_MAX);
            name.is_ok_and(|name| name.trim_ascii_end() == reference.as_bytes())
        })
    };
    ensure!(
        !on_files(&worktree.repository, is_rebased).await?,
        "{base} is being rebased; end that with `git rebase --continue` or `git rebase --abort`, and merge again"
    );
    Ok(())
}

async fn require_undisturbed(checkout: &Checkout<'_>) -> Result<()> {
    let in_the_way = checkout.disturbed().await?;
    let named: Vec<_> = in_the_way.iter().take(NAMED_MAX).map(|name| name.display().to_string()).collect();
    ensure!(
        in_the_way.is_empty(),
        "it would overwrite your uncommitted changes to {} in {}; commit or stash them, and merge again",
        first_few(&named, in_the_way.len()),
        checkout.root
    );
    Ok(())
}

/// Gives git's complaint if it fails.
async fn move_base(
    work: &Work<'_>,
    worktree: &Worktree,
    checkout: Option<&Checkout<'_>>,
    from: &str,
    to: &str,
) -> Result<Option<String>> {
    let base = format!("refs/heads/{}", worktree.base);
    let ran = match checkout {
        Some(Checkout { git, .. }) => {
            git.run(&["merge", "--quiet", "--ff-only", "--no-squash", "--no-overwrite-ignore", to]).await?
        }
        None => {
            let reason = format!("merge {}", worktree.branch);
            Git::outside(work, &worktree.repository).run(&["update-ref", "-m", &reason, &base, to, from]).await?
        }
    };
    Ok((!ran.is_success).then_some(ran.complaint))
}

/// Finishes each move in the repository that a kill has interrupted. The caller has the lock on its merges.
pub(super) async fn finish_all(work: &Work<'_>, repository: &str) -> Result<()> {
    let intents: Vec<_> = Intent::all(work.home).filter(|intent| intent.worktree.repository == repository).collect();
    for intent in intents {
        finish(&work.as_recorded(&intent), &intent).await?;
    }
    Ok(())
}

/// Returns whether the base branch now has the recorded commit. If it cannot have, the move is taken back and forgotten.
pub(super) async fn finish(work: &Work<'_>, intent: &Intent) -> Result<bool> {
    let Intent { worktree, change: Change::Land { from, to }, .. } = intent else { return Ok(false) };
    locks::clear_shared(intent).await?;
    let repository = Git::outside(work, &worktree.repository);
    let base = format!("refs/heads/{}", worktree.base);
    let tip = repository.commit(&base).await?;
    if tip.as_ref() == Some(from) {
        move_again(work, intent, from, to).await?;
    }
    let is_landed = tip.is_some() && repository.is_ancestor(to, &base).await?;
    if !is_landed {
        Intent::forget(work.home, &intent.session);
    }
    Ok(is_landed)
}

async fn move_again(work: &Work<'_>, intent: &Intent, from: &str, to: &str) -> Result<()> {
    let worktree = &intent.worktree;
    let written = locks::time_of(intent);
    let clear = |lock_files| locks::clear_stale(&worktree.repository, lock_files, written.clone());
    clear(vec![Path::new(&worktree.repository).join(format!("refs/heads/{}.lock", worktree.base))]).await?;
    let mut checkout = Checkout::open(work, worktree, from, to).await?;
    let mut touched = BTreeSet::new();
    if let Some(checkout) = &mut checkout {
        let own = PathBuf::from(checkout.git.text(&["rev-parse", "--absolute-git-dir"]).await?);
        let locked = ["index", "HEAD", "ORIG_HEAD", "AUTO_MERGE", SPARE_INDEX];
        clear(locked.map(|name| own.join(format!("{name}.lock"))).to_vec()).await?;
        touched = checkout.accept_written(&own, written.start).await?;
    }
    // The user may have edited one of the files since.
    if let Some(complaint) = move_base(work, worktree, checkout.as_ref(), from, to).await? {
        tracing::warn!(session = %intent.session, "an interrupted merge is taken back: {complaint}");
        if let Some(checkout) = &checkout {
            checkout.take_back(touched).await?;
        }
    }
    Ok(())
}
