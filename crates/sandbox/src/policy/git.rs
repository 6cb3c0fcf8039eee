//! Letting git add and commit, while nothing can be written that would make it run a program.
//!
//! Invariant: a git directory outside the workspace is opened only if its own files, which no command can write, name
//! this work tree. What `.git` says is not enough, since a command may have made that.

use super::git_config::{self, Setting};
use super::surroundings::Surroundings;
use super::trail::{End, Trail};
use super::{Access, Policy};
use crate::disarm::Threat;
use domain::BRANCH_PREFIX;
use host::Home;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A `.git` file, and its like, holds one path.
const POINTER_BYTES_MAX: u64 = 8 << 10;

/// What a commit in a linked worktree writes to in the main repository.
const SHARED_PARTS: [&str; 6] = ["objects", "refs", "logs", "reftable", "lfs", "rr-cache"];

/// What belongs to the main work tree alone, and so is kept from a command in a linked one.
const MAIN_PARTS: [&str; 7] = ["HEAD", "index", "info", "ORIG_HEAD", "rebase-apply", "rebase-merge", "sequencer"];

/// These are made if they are missing, so that a mount can guard them. Git takes no notice of an empty one.
const GUARDED_FOLDERS: [&str; 3] = ["hooks", "modules", "worktrees"];

const USERS_CONFIGS: [&str; 4] =
    ["~/.gitconfig", "$XDG_CONFIG_HOME/git/config", "$GIT_CONFIG_GLOBAL", "/etc/gitconfig"];

/// Where `core.hooksPath` is the work tree itself, only these can be guarded.
#[rustfmt::skip]
const COMMON_HOOKS: [&str; 12] = [
    "pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-push", "pre-rebase", "pre-merge-commit",
    "post-checkout", "post-merge", "post-rewrite", "post-index-change", "reference-transaction",
];

/// Other repositories are looked for this far below the workspace, and in this many folders, since each command waits.
const SEARCH_DEPTH: usize = 2;
const SEARCHED_FOLDERS_MAX: usize = 512;

/// These are large, and hold nobody's working copy.
const UNSEARCHED: [&str; 4] = [".git", "node_modules", "target", "__pycache__"];

/// Each repository in which git can commit costs several mounts. Any more are read-only, which costs one.
const REPOSITORIES_MAX: usize = 16;

/// No more entries than this are read from one of git's own folders, nor files from a config and what it includes.
const ENTRIES_MAX: usize = 256;
const CONFIG_FILES_MAX: usize = 32;

pub(super) struct Repository {
    root: PathBuf,
    git_directory: PathBuf,
    /// For a linked worktree this is the main repository's, and otherwise it is `git_directory`.
    common: PathBuf,
    is_vouched_for: bool,
}

impl Repository {
    pub(super) fn around(around: &Surroundings<'_>) -> Option<Self> {
        Self::at(around.repository_root?)
    }

    fn at(root: &Path) -> Option<Self> {
        let dot_git = Trail::follow(root, ".git".as_ref());
        let git_directory = match dot_git.end {
            End::Folder => dot_git.real,
            End::File => pointer(root, &dot_git.real, "gitdir: ")?.real,
            End::Missing(_) | End::Barred(_) => return None,
        };
        let above = git_directory.parent().filter(|parent| parent.ends_with("worktrees")).and_then(Path::parent);
        let main = above.filter(|above| ["HEAD", "objects", "refs"].iter().all(|name| above.join(name).exists()));
        let named_root = match main {
            _ if git_directory == root.join(".git") => Some(root.into()),
            Some(_) => linked_work_tree(&git_directory),
            None => configured_work_tree(&git_directory),
        };
        let common = main.unwrap_or(&git_directory).into();
        Some(Self { root: root.into(), is_vouched_for: named_root.as_deref() == Some(root), git_directory, common })
    }

    pub(super) fn is_a_tasks(&self, home: &Home) -> bool {
        let is_linked = self.is_vouched_for && self.common != self.git_directory;
        is_linked && home.worktrees().canonicalize().is_ok_and(|all| self.root.starts_with(all))
    }

    /// The directory that has the objects and the config.
    pub(super) fn shared_directory(&self) -> Option<&Path> {
        self.is_vouched_for.then_some(&self.common)
    }
}

fn pointer(from: &Path, file: &Path, prefix: &str) -> Option<Trail> {
    let content = host::files::read_capped(file, POINTER_BYTES_MAX).ok()?;
    Some(Trail::follow(from, OsStr::from_bytes(content.strip_prefix(prefix.as_bytes())?.trim_ascii_end()).as_ref()))
}

fn linked_work_tree(git_directory: &Path) -> Option<PathBuf> {
    let dot_git = pointer(git_directory, &git_directory.join("gitdir"), "")?;
    Some(dot_git.real.parent().filter(|_| dot_git.exists())?.into())
}

/// The work tree of a submodule.
fn configured_work_tree(git_directory: &Path) -> Option<PathBuf> {
    let settings = git_config::read(&git_directory.join("config"))?;
    let setting = settings.iter().rfind(|setting| setting.is("core", "worktree"))?;
    Some(Trail::follow(git_directory, setting.value.as_ref()).real)
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().take(ENTRIES_MAX)
}

impl Policy {
    pub(super) fn open_repository(&mut self, repository: &Repository) {
        let Repository { git_directory, common, .. } = repository;
        if !repository.is_vouched_for {
            if !self.is_writable(git_directory) {
                self.problems.push(format!(
                    "git cannot commit unless sandbox.write has {}, which does not name this folder as its work tree",
                    git_directory.display()
                ));
            }
            return;
        }
        let mut parts = vec![git_directory.clone()];
        if common != git_directory {
            let shared = SHARED_PARTS.iter().map(|name| Trail::follow(common, name.as_ref()));
            if !self.is_writable(common) {
                self.folder_for_locks = Some(common.clone());
                parts.push(common.clone());
            }
            parts.extend(shared.filter(|part| part.exists() && part.links.is_empty()).map(|part| part.real));
        }
        for part in parts {
            self.essential.push(part.clone());
            self.rules.insert(part, Access::Writable);
        }
    }

    /// Leaves a task only the tasks' branches to move, so that its work reaches the user's by a merge alone.
    ///
    /// Git replaces a ref with a file that it makes beside it, so nothing narrower than their folder can be opened.
    pub(super) fn close_users_refs(&mut self, repository: &Repository) {
        let common = &repository.common;
        for (all, heads) in [("refs", "refs/heads"), ("logs", "logs/refs/heads")] {
            let all = common.join(all);
            let tasks = Trail::follow(common, &Path::new(heads).join(BRANCH_PREFIX.trim_end_matches('/')));
            // A repository in the reftable format has a file in the place of `refs/heads`.
            if !self.rules.contains_key(&all) || !tasks.links.is_empty() || !common.join("refs/heads").is_dir() {
                continue;
            }
            // Git removes the folder when it packs the refs.
            if !tasks.exists() {
                self.missing_folders.push(tasks.real.clone());
            }
            self.rules.insert(tasks.real, Access::Writable);
            self.rules.insert(all.clone(), Access::ReadOnly);
            self.users_refs.push(all);
        }
        self.guard(Trail::follow(common, "packed-refs".as_ref()), None);
    }

    pub(super) fn guard_git(&mut self, around: &Surroundings<'_>, repository: Option<&Repository>) {
        let workspace = around.workspace;
        let users_configs = USERS_CONFIGS.iter().filter_map(|text| around.expand(text)).collect();
        let users_hooks = self.guard_configs(users_configs, around);
        self.guard_hooks(&users_hooks, around.project());

        let dot_git = workspace.join(".git");
        match around.repository_root {
            // A repository of its own would cut the workspace off from the project's config and rules.
            Some(root) if root != workspace => self.watch(workspace, &dot_git, Threat::InnerRepository),
            Some(_) => {}
            None => self.watch(workspace, &dot_git, Threat::Repository),
        }
        if ["HEAD", "refs"].iter().all(|name| workspace.join(name).exists()) {
            for name in ["config", "hooks", "commondir"] {
                self.guard(Trail::follow(workspace, name.as_ref()), Some(Threat::Runs));
            }
        } else {
            self.watch(workspace, &workspace.join("HEAD"), Threat::BareRepository);
        }

        let mut roots = self.nested_roots();
        if let Some(repository) = repository {
            self.make_guarded_folders(repository);
            roots.extend(other_work_trees(repository).into_iter().filter(|root| self.is_writable(root)));
        }
        roots.sort();
        roots.dedup();
        for (count, root) in around.repository_root.into_iter().chain(roots.iter().map(PathBuf::as_path)).enumerate() {
            match Repository::at(root).filter(|_| count < REPOSITORIES_MAX) {
                Some(repository) => self.guard_repository(&repository, &users_hooks, around),
                None => self.guard(Trail::follow(root, ".git".as_ref()), None),
            }
        }
    }

    fn make_guarded_folders(&mut self, repository: &Repository) {
        for name in GUARDED_FOLDERS {
            let trail = Trail::follow(&repository.common, name.as_ref());
            if trail.end == End::Missing(repository.common.clone()) && self.is_writable(&trail.real) {
                self.missing_folders.push(trail.real.clone());
                self.rules.insert(trail.real, Access::ReadOnly);
            }
        }
    }

    fn guard_repository(&mut self, repository: &Repository, users_hooks: &[PathBuf], around: &Surroundings<'_>) {
        let Repository { root, git_directory, common, .. } = repository;
        let dot_git = Trail::follow(root, ".git".as_ref());
        for link in &dot_git.links {
            self.pin(link);
        }
        if dot_git.end == End::File {
            for link in pointer(root, &dot_git.real, "gitdir: ").map(|trail| trail.links).unwrap_or_default() {
                self.pin(&link);
            }
            self.guard(dot_git, None);
        }

        if common != git_directory {
            for name in ["commondir", "gitdir", "modules"] {
                self.guard(Trail::follow(git_directory, name.as_ref()), Some(Threat::Runs));
            }
        }
        if self.folder_for_locks.as_ref() == Some(common) {
            for name in MAIN_PARTS {
                self.guard(Trail::follow(common, name.as_ref()), None);
            }
        }
        if self.is_writable(common) {
            // Git never puts this here, so even one that is there already is a command's work.
            self.watch(common, &common.join("commondir"), Threat::Runs);
        }
        for name in ["modules", "worktrees"] {
            self.guard(Trail::follow(common, name.as_ref()), None);
        }
        let configs =
            vec![common.join("config"), git_directory.join("config.worktree"), common.join("config.worktree")];
        let mut hooks = self.guard_configs(configs, around);
        hooks.push(common.join("hooks"));
        hooks.extend_from_slice(users_hooks);
        self.guard_hooks(&hooks, root);
    }

    /// Guards these files and all that they include, under whatever condition. Returns the hooks that they name.
    fn guard_configs(&mut self, mut files: Vec<PathBuf>, around: &Surroundings<'_>) -> Vec<PathBuf> {
        let mut hooks = Vec::new();
        let path_of = |setting: &Setting| match setting.value.starts_with('~') {
            true => around.expand(&setting.value),
            false => Some(PathBuf::from(&setting.value)).filter(|_| !setting.value.is_empty()),
        };
        for index in 0..CONFIG_FILES_MAX {
            let Some(file) = files.get(index).cloned() else { break };
            let trail = around.trail(&file);
            let settings = if trail.exists() { git_config::read(&trail.real) } else { None };
            self.guard(trail, Some(Threat::Runs));
            for setting in settings.unwrap_or_default() {
                let is_monitor = setting.is("core", "fsmonitor") && setting.value.contains('/');
                if setting.is("core", "hookspath") || is_monitor {
                    hooks.extend(path_of(&setting));
                } else if setting.is("include", "path") || setting.is("includeif", "path") {
                    files.extend(path_of(&setting).and_then(|path| Some(file.parent()?.join(path))));
                }
            }
        }
        if files.len() > CONFIG_FILES_MAX {
            self.problems.push(format!("only {CONFIG_FILES_MAX} of git's config files and includes are protected"));
        }
        hooks
    }

    /// Each of `hooks` is a folder of hooks or a single one. A relative path starts at `root`.
    fn guard_hooks(&mut self, hooks: &[PathBuf], root: &Path) {
        for path in hooks {
            // Husky's hooks are in `.husky/_`, and only run the scripts beside that.
            let path = path.parent().filter(|_| path.ends_with("_")).unwrap_or(path);
            let trail = Trail::follow(root, path);
            let folder = trail.real.clone();
            if self.workspace.starts_with(&folder) {
                for name in COMMON_HOOKS {
                    self.guard(Trail::follow(&folder, name.as_ref()), Some(Threat::Runs));
                }
                continue;
            }
            self.guard(trail, Some(Threat::Runs));
            let hooks: Vec<_> = entries(&folder).collect();
            if hooks.len() == ENTRIES_MAX {
                let folder = folder.display();
                self.problems.push(format!("only {ENTRIES_MAX} hooks in {folder} were followed to what they link to"));
            }
            for link in hooks.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
                self.guard(Trail::follow(&folder, link.file_name().as_ref()), Some(Threat::Runs));
            }
        }
    }

    /// The folders near the top of the workspace that have a `.git`. Settings that it comes across are protected.
    fn nested_roots(&mut self) -> Vec<PathBuf> {
        let mut roots = Vec::new();
        let mut level = vec![self.workspace.clone()];
        let mut room = SEARCHED_FOLDERS_MAX;
        for _ in 0..SEARCH_DEPTH {
            let mut below = Vec::new();
            for entry in level.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten() {
                self.guard_if_settings(&entry);
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if !is_folder || UNSEARCHED.iter().any(|name| entry.file_name() == *name) {
                    continue;
                }
                if room == 0 {
                    let limit = SEARCHED_FOLDERS_MAX;
                    self.problems.push(format!("only {limit} folders were searched for repositories to protect"));
                    return roots;
                }
                room -= 1;
                let folder = entry.path();
                match fs::symlink_metadata(folder.join(".git")) {
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => below.push(folder),
                    // This `.git` is empty. It is guarded, and must hide no repository further down.
                    Ok(found) if found.is_dir() && !host::files::is_repository(&folder) => {
                        roots.push(folder.clone());
                        below.push(folder);
                    }
                    _ => roots.push(folder),
                }
            }
            level = below;
        }
        roots
    }
}

/// The work trees of a repository's submodules, at any depth, and those that are linked to it.
fn other_work_trees(repository: &Repository) -> Vec<PathBuf> {
    let linked = entries(&repository.git_directory.join("worktrees"));
    let mut roots: Vec<_> = linked.filter_map(|entry| linked_work_tree(&entry.path())).collect();
    let mut folders = vec![repository.git_directory.join("modules")];
    for index in 0..ENTRIES_MAX {
        let Some(folder) = folders.get(index) else { break };
        for entry in entries(folder) {
            let path = entry.path();
            // A submodule's name may have slashes, and then folders lead to its directory.
            if path.join("HEAD").exists() {
                roots.extend(configured_work_tree(&path));
                folders.push(path.join("modules"));
            } else {
                folders.push(path);
            }
        }
    }
    roots
}
