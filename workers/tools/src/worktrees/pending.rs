//! The files that merging a task would bring into its base, whether or not they are committed yet. Nothing is written.

use super::conversion::{self, Conversion};
use super::git::Git;
use super::{Work, merge};
use anyhow::{Context, Result};
use domain::Worktree;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// A review shows no more files, and asking about each hundred takes a run of git.
const CONVERSIONS_MAX: usize = 5000;

pub(crate) struct Pending {
    pub(crate) worktree: Worktree,
    /// They are sorted by name.
    pub(crate) files: Vec<PendingFile>,
}

/// A file, with git's mode and id for what it was where the task left its base. The mode of a new file is 0.
#[derive(Default)]
pub(crate) struct PendingFile {
    /// This path begins at the worktree's root.
    pub(crate) name: PathBuf,
    pub(crate) old_mode: u32,
    pub(crate) old_id: String,
    pub(crate) conversion: Conversion,
}

impl Work<'_> {
    pub(crate) async fn pending(&self, worktree: Worktree) -> Result<Pending> {
        merge::require_link(&worktree).await?;
        let git = Git::in_worktree(self, &worktree).await?;
        let base = format!("refs/heads/{}", worktree.base);
        let mut find_fork = vec!["merge-base", &base, "HEAD"];
        // During a conflict the files have the base's changes already, and those are not the task's.
        if git.commit("MERGE_HEAD").await?.is_some() {
            find_fork.push("MERGE_HEAD");
        }
        let fork = git.text(&find_fork).await;
        let fork = fork.with_context(|| format!("it cannot be compared with {}, where it began", worktree.base))?;

        let mut files = BTreeMap::new();
        for name in git.names(&["ls-files", "-z", "--others", "--exclude-standard"]).await? {
            files.insert(name.clone(), PendingFile { name, ..PendingFile::default() });
        }
        let list = ["diff", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=all", &fork, "--"];
        // Each file is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, and then its name.
        for [about, name] in git.names(&list).await?.as_chunks().0 {
            let about = about.to_string_lossy();
            let mut words = about.trim_start_matches(':').split(' ');
            let old_mode = words.next().and_then(|mode| u32::from_str_radix(mode, 8).ok());
            let (old_mode, old_id) = old_mode.zip(words.nth(1)).context("git's list of changes could not be read")?;
            let file = PendingFile { name: name.clone(), old_mode, old_id: old_id.into(), ..PendingFile::default() };
            files.insert(name.clone(), file);
        }
        let is_copied = |file: &PendingFile| {
            file.old_mode == 0 && worktree.copied.iter().any(|copied| file.name.starts_with(copied))
        };
        let mut files: Vec<_> = files.into_values().filter(|file| !is_copied(file)).collect();

        // A new file has no copy to be compared with.
        let older: Vec<_> = files.iter_mut().filter(|file| file.old_mode != 0).take(CONVERSIONS_MAX).collect();
        let names: Vec<_> = older.iter().map(|file| file.name.as_path()).collect();
        let conversions = conversion::of_files(&git, &names).await?;
        for (file, conversion) in older.into_iter().zip(conversions) {
            file.conversion = conversion;
        }
        Ok(Pending { worktree, files })
    }
}
