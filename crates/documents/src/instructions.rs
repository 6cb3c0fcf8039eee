//! The instructions that a user and a project keep in `AGENTS.md`, `CLAUDE.md` and their like.
//!
//! Invariant: no file of a project's brings in one from outside that project, by a link or by an import.

mod gathering;
mod imports;
mod rules;

pub use gathering::{HEADING, Instructions};

use crate::{Walk, Wanted};
use domain::setup::{Agent, Setup};
use gathering::{Gathering, Owner};
use host::Home;
use host::project::Linked;
use std::path::{Path, PathBuf};

/// Some 16,000 tokens, in every request.
const BYTES_MAX: usize = 64 << 10;

/// What is in these was written for other projects.
const FOREIGN_FOLDERS: [&str; 3] = ["node_modules", "site-packages", ".git"];

/// Where instructions are looked for, and what must not be read.
pub struct Reading<'a> {
    pub home: &'a Home,
    pub setup: &'a Setup,
    pub agent: &'a Agent,
    /// The session's directory, which is a real path.
    pub directory: &'a Path,
    /// Whether the sandbox hides a real path from the model.
    pub is_hidden: &'a dyn Fn(&Path) -> bool,
}

impl Reading<'_> {
    /// What holds wherever the model works: the user's own first, then the project's from its root down, then any others.
    pub fn for_session(&self) -> Instructions {
        let mut all = Gathering::new(self, BYTES_MAX, &[]);
        self.add_users(&mut all);
        let root = self.root();
        for folder in self.above_project() {
            for name in ["CLAUDE.md", "CLAUDE.local.md"] {
                all.add(&folder.join(name), Owner::Project(folder));
            }
        }
        for folder in self.project_folders() {
            self.add_folder(folder, &mut all);
        }
        for path in &self.setup.instructions {
            all.add(path, if path.starts_with(root) { Owner::Project(root) } else { Owner::User });
        }
        all.finish()
    }

    /// What holds only for work on `paths`, in at most `bytes_max`. The files in `given` are left out.
    pub fn for_paths(&self, paths: &[PathBuf], given: &[String], bytes_max: usize) -> Instructions {
        let mut all = Gathering::new(self, bytes_max.min(BYTES_MAX), given);
        let root = self.root();
        // A file that has been deleted still says which package the work is in.
        let real = |path: &PathBuf| path.ancestors().find_map(|above| above.canonicalize().ok());
        let paths: Vec<_> = paths.iter().filter_map(real).filter(|path| is_own(path, root)).collect();
        let mut folders: Vec<_> = paths.iter().flat_map(|path| path.ancestors()).collect();
        folders.retain(|folder| folder.starts_with(root) && folder.is_dir());
        folders.sort();
        folders.dedup();
        if let Some(claude) = &self.setup.places.claude {
            rules::add_matching(claude, root, &paths, Owner::User, &mut all);
        }
        for folder in folders {
            if !self.directory.starts_with(folder) {
                self.add_folder(folder, &mut all);
            }
            if self.reads_claude() {
                rules::add_matching(&folder.join(".claude"), folder, &paths, Owner::Project(root), &mut all);
            }
        }
        all.finish()
    }

    fn root(&self) -> &Path {
        host::files::repository(self.directory).unwrap_or(self.directory)
    }

    fn reads_claude(&self) -> bool {
        self.setup.places.claude.is_some()
    }

    /// The folders from the project's root down to the session's directory.
    fn project_folders(&self) -> Vec<&Path> {
        let mut folders: Vec<_> = host::files::up_to_repository(self.directory).collect();
        folders.reverse();
        folders
    }

    /// Claude Code also looks above a repository. Outside the user's home, anyone may have put a file there.
    fn above_project(&self) -> Vec<&Path> {
        let Some(home) = self.setup.places.user_home.as_ref().filter(|_| self.reads_claude()) else {
            return Vec::new();
        };
        let mut folders: Vec<_> = self.root().ancestors().skip(1).take_while(|above| above.starts_with(home)).collect();
        folders.reverse();
        folders
    }

    /// A file that is meant for skein takes the place of those that are meant for other programs.
    fn add_users(&self, all: &mut Gathering<'_>) {
        let places = &self.setup.places;
        let own = ["AGENTS.md", "CLAUDE.md"].map(|name| self.home.config_file().with_file_name(name));
        let has_own = all.add_first(&own, Owner::User).is_some();
        let mut others: Vec<Vec<PathBuf>> = places.claude.iter().map(|folder| vec![folder.join("CLAUDE.md")]).collect();
        others.extend(places.others.iter().map(|folder| agents_files(folder).into()));
        for files in others {
            if has_own {
                all.pass_over(&files, &own[0]);
            } else {
                all.add_first(&files, Owner::User);
            }
        }
        if let Some(claude) = &places.claude {
            rules::add_general(claude, Owner::User, all);
        }
    }

    fn add_folder(&self, folder: &Path, all: &mut Gathering<'_>) {
        let owner = Owner::Project(self.root());
        let claudes = folder.join("CLAUDE.md");
        let mut files = Vec::from(agents_files(folder));
        // Beside an `AGENTS.md` it is mostly a copy, unless it imports that and adds to it.
        let adds_to_agents = self.reads_claude() && all.imports(&claudes, &files[1], owner);
        if self.reads_claude() && !adds_to_agents {
            files.push(claudes.clone());
        }
        all.add_first(&files, owner);
        if adds_to_agents {
            all.add(&claudes, owner);
        }
        if !self.reads_claude() {
            return;
        }
        // In the user's home, that folder is the user's and not a project's.
        let dot_claude = folder.join(".claude");
        if self.setup.places.claude.as_ref() != Some(&dot_claude) {
            all.add(&dot_claude.join("CLAUDE.md"), owner);
            rules::add_general(&dot_claude, owner, all);
        }
        // git ignores this one, so a worktree has none of its own.
        let local = folder.join("CLAUDE.local.md");
        if !all.add(&local, owner)
            && let Some(linked) = Linked::around(self.directory)
        {
            all.add(&linked.in_main(&local), Owner::Project(&linked.main));
        }
    }
}

/// Of these, the first that is found is used.
fn agents_files(folder: &Path) -> [PathBuf; 2] {
    ["AGENTS.override.md", "AGENTS.md"].map(|name| folder.join(name))
}

fn is_own(path: &Path, root: &Path) -> bool {
    let is_foreign = |name: &std::ffi::OsStr| FOREIGN_FOLDERS.iter().any(|foreign| name == *foreign);
    path.strip_prefix(root).is_ok_and(|inside| !inside.iter().any(is_foreign))
}

/// The files of rules in one of Claude Code's folders.
fn rule_files(claude_folder: &Path, owner: Owner<'_>) -> Walk {
    Walk::of(&claude_folder.join("rules"), Wanted::Files("md"), owner.bounds())
}
