//! Merging a task: its work is committed, brought up to date and checked in its own worktree, and only then landed.
//!
//! A conflict is left in the worktree as git leaves it, for the agent or the user to mend. The next merge goes on from there.

use super::git::Git;
use super::remove::folder_of;
use super::{Work, land, locks, on_files, script};
use anyhow::{Context, Result, bail, ensure};
use domain::text::first_few;
use domain::{MergeOutcome, Worktree};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tree::intents::Change;

/// A user who commits during each of this many checks is told, and is not chased for ever.
const TRIES_MAX: usize = 3;

/// The names are kept with the task. The agent can list the rest.
const CONFLICTS_MAX: usize = 20;

/// This many files are named to the user.
const NAMED_MAX: usize = 5;

/// A `.git` file holds one path.
pub(super) const LINK_BYTES_MAX: u64 = 8 << 10;

const LOCK_FILES: [&str; 4] = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock"];

pub(super) async fn merge(
    work: &Work<'_>,
    worktree: &Worktree,
    title: &str,
    check: Option<&str>,
) -> Result<MergeOutcome> {
    let Worktree { path, branch, base, repository, .. } = worktree;
    ensure!(
        on_files(path, Path::is_dir).await?,
        "its worktree, {path}, is gone. `git merge {branch}` brings in whatever it had committed, and `skein drop` clears it away"
    );
    require_link(worktree).await?;
    let _merges = locks::merges(repository).await;
    land::finish_all(work, repository).await?;
    clear_locks(worktree).await?;

    let mut git = Git::in_worktree(work, worktree).await?;
    require_branch(&git, worktree).await?;
    give_identity(&mut git).await?;
    let mut onto = tip_of_base(&git, base).await?;
    let unmended = unmended(&git, worktree, &onto).await?;
    if !unmended.is_empty() {
        return Ok(conflict(unmended));
    }
    work.record(worktree, Change::Prepare)?;
    commit_work(&git, worktree, title).await?;
    host::fault::point("tools.merge_committed");

    for _ in 0..TRIES_MAX {
        ensure!(!work.halt.is_raised(), "nobody waits for the merge any more");
        if git.is_ancestor("HEAD", &onto).await? {
            return Ok(MergeOutcome::Merged { commit: onto });
        }
        // An earlier check may have taken so long that the record no longer covers this moment.
        work.record(worktree, Change::Prepare)?;
        if let Some(files) = catch_up(&git, worktree).await? {
            return Ok(conflict(files));
        }
        let merged = git.commit("HEAD").await?.context("its branch has no commit")?;
        if let Some(command) = check {
            if let Some(output) = script::run(work, worktree, command).await? {
                return Ok(MergeOutcome::CheckFailed { command: command.into(), output });
            }
            require_unchanged(&git, &merged).await?;
        }
        onto = tip_of_base(&git, base).await?;
        if git.is_ancestor(&onto, &merged).await? {
            land::land(work, worktree, &onto, &merged).await?;
            return Ok(MergeOutcome::Merged { commit: merged });
        }
    }
    bail!("{base} moved during each of {TRIES_MAX} checks; merge again when nothing else commits to it")
}

/// A check that formats or generates files has passed on something other than the commit that would be landed.
async fn require_unchanged(git: &Git<'_>, checked: &str) -> Result<()> {
    let list = ["diff", "--name-only", "-z", "--no-ext-diff", "--ignore-submodules=all", checked, "--"];
    let changed = git.names(&list).await?;
    let named: Vec<_> = changed.iter().take(NAMED_MAX).map(|name| name.display().to_string()).collect();
    ensure!(
        changed.is_empty(),
        "{} changed while the check ran; merge again, which commits that and checks it",
        first_few(&named, changed.len())
    );
    Ok(())
}

pub(super) fn git_directory(worktree: &Worktree) -> PathBuf {
    Path::new(&worktree.repository).join("worktrees").join(folder_of(worktree))
}

/// Fails unless the worktree's `.git` still leads to its own repository.
pub(super) async fn require_link(worktree: &Worktree) -> Result<()> {
    let wanted = git_directory(worktree);
    let is_linked = move |root: &Path| {
        let text = host::files::decode(&host::files::read_capped(&root.join(".git"), LINK_BYTES_MAX).ok()?);
        let named = root.join(text.strip_prefix("gitdir: ")?.trim_end());
        Some(named.canonicalize().ok()? == wanted.canonicalize().ok()?)
    };
    ensure!(
        on_files(&worktree.path, is_linked).await? == Some(true),
        "{} is no longer a worktree of {}; copy out what you need of it, and use `skein drop --force`",
        worktree.path,
        worktree.repository
    );
    Ok(())
}

/// The task is idle, so a lock of its worktree that stays was left by a git that was killed.
async fn clear_locks(worktree: &Worktree) -> Result<()> {
    let own = git_directory(worktree);
    let mut files = LOCK_FILES.map(|name| own.join(name)).to_vec();
    files.push(Path::new(&worktree.repository).join(format!("refs/heads/{}.lock", worktree.branch)));
    locks::clear_stale(&worktree.repository, files, SystemTime::UNIX_EPOCH..SystemTime::now()).await
}

/// Agents often begin a branch of their own, and that is merged as well as any. Committing to the base would skip the check.
async fn require_branch(git: &Git<'_>, worktree: &Worktree) -> Result<()> {
    let Worktree { path, branch, base, .. } = worktree;
    let current = git.text(&["branch", "--show-current"]).await?;
    ensure!(
        !current.is_empty() && current != *base,
        "its worktree has left {branch}, perhaps for a rebase; have its agent finish that, or run `git switch {branch}` in {path}"
    );
    let (own, base) = (format!("refs/heads/{branch}"), format!("refs/heads/{base}"));
    let left_behind = git.text(&["rev-list", "--ignore-missing", "-1", &own, "--not", "HEAD", &base, "--"]).await?;
    ensure!(
        left_behind.is_empty(),
        "its worktree is on {current}, which lacks commits of {branch}; run `git merge {branch}` in {path}, or delete that branch"
    );
    Ok(())
}

/// A user who has never told git their name can still merge.
async fn give_identity(git: &mut Git<'_>) -> Result<()> {
    for role in ["AUTHOR", "COMMITTER"] {
        if !git.run(&["var", &format!("GIT_{role}_IDENT")]).await?.is_success {
            git.set_variable(&format!("GIT_{role}_NAME"), "skein");
            git.set_variable(&format!("GIT_{role}_EMAIL"), "skein@localhost");
        }
    }
    Ok(())
}

async fn tip_of_base(git: &Git<'_>, base: &str) -> Result<String> {
    let tip = git.commit(&format!("refs/heads/{base}")).await?;
    tip.with_context(|| format!("the branch that it started from is gone; `git branch {base}` makes it again"))
}

async fn unmerged_files(git: &Git<'_>) -> Result<Vec<PathBuf>> {
    git.names(&["diff", "--name-only", "-z", "--diff-filter=U"]).await
}

/// The files that still have the markers of an earlier conflict, or that have not been touched since it.
async fn unmended(git: &Git<'_>, worktree: &Worktree, onto: &str) -> Result<Vec<PathBuf>> {
    let unmerged = unmerged_files(git).await?;
    let merge_head = git_directory(worktree).join("MERGE_HEAD");
    let untouched = move |root: &Path| {
        let time_of = |path: &Path| fs::symlink_metadata(path).and_then(|found| found.modified()).ok();
        let conflicted = time_of(&merge_head);
        let is_untouched = |name: &PathBuf| time_of(&root.join(name)).is_some_and(|time| Some(time) <= conflicted);
        unmerged.into_iter().filter(is_untouched).collect::<Vec<_>>()
    };
    let mut files = on_files(&worktree.path, untouched).await?;
    let fork = git.text(&["merge-base", "HEAD", onto]).await.context("it has no history in common with its base")?;
    files.extend(
        git.names(&[
            "diff",
            "--name-only",
            "-z",
            "--no-ext-diff",
            "--no-textconv",
            &find_markers(&worktree.base),
            &fork,
            "--",
        ])
        .await?,
    );
    files.sort();
    files.dedup();
    Ok(files)
}

/// The option of `git diff` that finds the line which ends a conflict with `base`.
fn find_markers(base: &str) -> String {
    let mut option = String::from("-G^>>>>>>> (refs/heads/)?");
    for c in base.chars() {
        if ".+(){}|$".contains(c) {
            option.push('\\');
        }
        option.push(c);
    }
    option + "[[:space:]]*$"
}

fn conflict(files: Vec<PathBuf>) -> MergeOutcome {
    MergeOutcome::Conflict {
        files: files.iter().take(CONFLICTS_MAX).map(|name| name.to_string_lossy().into()).collect(),
    }
}

/// Commits all that git does not ignore, but for what was copied in. That also concludes a merge whose conflicts have been mended.
async fn commit_work(git: &Git<'_>, worktree: &Worktree, title: &str) -> Result<()> {
    let mut untracked = git.names(&["ls-files", "-z", "--others", "--exclude-standard"]).await?;
    let is_copied = |name: &PathBuf| worktree.copied.iter().any(|copied| name.starts_with(copied));
    // Git would commit a mere reference to it, and its files would be lost with the worktree.
    let is_repository = |name: &&PathBuf| name.as_os_str().as_encoded_bytes().ends_with(b"/") && !is_copied(name);
    if let Some(nested) = untracked.iter().find(is_repository) {
        bail!(
            "{} in {} is a repository of its own; remove its .git, ignore it, or add it as a submodule",
            nested.display(),
            worktree.path
        );
    }
    let is_merging = git.commit("MERGE_HEAD").await?.is_some();
    if !worktree.copied.is_empty() {
        untracked.extend(staged_as_new(git, is_merging).await?);
    }
    untracked.retain(is_copied);
    git.text(&["add", "--all"]).await?;
    git.for_paths(&["rm", "-r", "--cached", "--force", "--quiet", "--ignore-unmatch"], &untracked).await?;
    if is_merging {
        git.text(&["commit", "--quiet", "--message", &merge_message(worktree)]).await?;
    } else if !git.run(&["diff-index", "--cached", "--quiet", "HEAD", "--"]).await?.is_success {
        git.text(&["commit", "--quiet", "--cleanup=whitespace", "--message", title]).await?;
    }
    Ok(())
}

/// The files that the agent has staged, and that no parent of the next commit has.
async fn staged_as_new(git: &Git<'_>, is_merging: bool) -> Result<BTreeSet<PathBuf>> {
    let added_to = |commit| ["diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", commit, "--"];
    let mut staged = BTreeSet::from_iter(git.names(&added_to("HEAD")).await?);
    if is_merging {
        let new_to_base = BTreeSet::from_iter(git.names(&added_to("MERGE_HEAD")).await?);
        staged.retain(|name| new_to_base.contains(name));
    }
    Ok(staged)
}

fn merge_message(worktree: &Worktree) -> String {
    format!("Merge {} into {}", worktree.base, worktree.branch)
}

/// Merges the base into the task's branch, and gives the files that conflict if any do.
async fn catch_up(git: &Git<'_>, worktree: &Worktree) -> Result<Option<Vec<PathBuf>>> {
    let base = format!("refs/heads/{}", worktree.base);
    let merge = ["merge", "--quiet", "--ff", "--commit", "--no-squash", "--message", &merge_message(worktree), &base];
    let ran = git.run(&merge).await?;
    if ran.is_success {
        return Ok(None);
    }
    let files = unmerged_files(git).await?;
    ensure!(!files.is_empty(), "{} could not be merged into its worktree: {}", worktree.base, ran.complaint);
    Ok(Some(files))
}
