//! The worktrees of one git repository are one project.
//!
//! Invariant: a folder counts as a linked worktree only if the main repository's own files name it. What its `.git` file
//! says is not enough, since a sandboxed command may have written that.

use crate::files;
use domain::SessionInfo;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A `.git` file, and its like, holds one path.
const POINTER_BYTES_MAX: u64 = 8 << 10;

/// Each costs a few reads whenever a project's history is searched. Eight times as many as work at once by default.
const WORKTREES_MAX: usize = 1024;

/// A linked worktree, and the checkout that it belongs to.
#[derive(Clone, Debug)]
pub struct Linked {
    pub root: PathBuf,
    /// The root of the main checkout. A bare repository has none, and its own directory stands in.
    pub main: PathBuf,
    /// The git directory that all the worktrees share.
    common: PathBuf,
}

impl Linked {
    /// `directory` is a real path.
    pub fn around(directory: &Path) -> Option<Self> {
        let root = files::repository(directory)?;
        let git_directory = pointer(&root.join(".git"), "gitdir: ")?.canonicalize().ok()?;
        let common = git_directory.parent().filter(|above| above.ends_with("worktrees"))?.parent()?;
        if !common.join("HEAD").is_file() || named_root(&git_directory)? != root {
            return None;
        }
        let main = if common.ends_with(".git") { common.parent()? } else { common };
        Some(Self { root: root.into(), main: main.into(), common: common.into() })
    }

    /// What a path of this worktree is in the main checkout. Any other path stays as it is.
    pub fn in_main(&self, path: &Path) -> PathBuf {
        moved(path, &self.root, &self.main).unwrap_or_else(|| path.into())
    }

    /// What a path of the main checkout is in this worktree. Any other path stays as it is.
    pub fn in_worktree(&self, path: &Path) -> PathBuf {
        let is_own = path.starts_with(&self.root);
        moved(path, &self.main, &self.root).filter(|_| !is_own).unwrap_or_else(|| path.into())
    }

    /// `path`, or else the main checkout's if only that has one. A file that git does not track is only there.
    pub fn own_or_mains(&self, path: PathBuf) -> PathBuf {
        let mains = self.in_main(&path);
        if fs::symlink_metadata(&path).is_err() && mains.exists() { mains } else { path }
    }
}

/// The branch that is checked out at the root of a repository, in a form that is safe to print. This blocks.
pub fn branch(root: &Path) -> Option<String> {
    const BRANCH_BYTES_MAX: usize = 100;
    let git = root.join(".git");
    let git = pointer(&git, "gitdir: ").unwrap_or(git);
    let head = String::from_utf8(files::read_capped(&git.join("HEAD"), POINTER_BYTES_MAX).ok()?).ok()?;
    let branch = head.strip_prefix("ref: refs/heads/")?.trim_end();
    // A repository that keeps its refs in tables has this in place of a name.
    (branch != ".invalid").then(|| domain::text::one_line(branch, BRANCH_BYTES_MAX))
}

fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    // Joining an empty path would leave a slash at the end.
    Some(to.components().chain(path.strip_prefix(from).ok()?.components()).collect())
}

/// The path that a file holds. A relative one starts beside the file.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let content = files::read_capped(file, POINTER_BYTES_MAX).ok()?;
    let path = OsStr::from_bytes(content.strip_prefix(prefix.as_bytes())?.trim_ascii_end());
    Some(file.parent()?.join(path))
}

/// The worktree that the repository has on record in one of the folders under its `worktrees`.
fn named_root(git_directory: &Path) -> Option<PathBuf> {
    pointer(&git_directory.join("gitdir"), "")?.parent()?.canonicalize().ok()
}

/// One directory, as each worktree of its repository has it.
#[derive(Clone, Debug)]
pub struct Directories(BTreeSet<String>);

impl Directories {
    /// This does not look at the disk.
    pub fn alone(directory: &str) -> Self {
        Self([directory.to_owned()].into())
    }

    pub fn of(directory: &str) -> Self {
        let mut all = Self::alone(directory);
        let path = Path::new(directory);
        let Some(root) = files::repository(path) else { return all };
        let (main, common) = match Linked::around(path) {
            Some(linked) => (linked.main, linked.common),
            None => (root.into(), root.join(".git")),
        };
        let entries = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten().take(WORKTREES_MAX);
        // The record and the worktree must name each other, or a project could claim another's history.
        let linked = entries.filter_map(|entry| Linked::around(&named_root(&entry.path())?));
        let roots = linked.filter(|other| other.common == common).map(|other| other.root);
        for other in roots.chain([main]) {
            all.0.extend(moved(path, root, &other).and_then(|twin| twin.into_os_string().into_string().ok()));
        }
        all
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Whether a session is this project's. A task still is once its worktree has gone.
    pub fn has(&self, session: &SessionInfo) -> bool {
        let worktree = session.task.as_ref().and_then(|task| task.worktree.as_ref());
        let in_checkout = worktree
            .and_then(|worktree| moved(session.directory.as_ref(), worktree.path.as_ref(), worktree.checkout.as_ref()));
        self.0.contains(&session.directory)
            || in_checkout.is_some_and(|path| path.to_str().is_some_and(|path| self.0.contains(path)))
    }
}
