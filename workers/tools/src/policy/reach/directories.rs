//! Where a shell may be at some point of its command.

use crate::files::real;
use crate::policy::paths::tidy;
use std::path::{Path, PathBuf};

/// Each `cd` that may or may not happen doubles the directories that a shell may be in. Past this, the user is asked.
const DIRECTORIES_MAX: usize = 8;

pub(in crate::policy) struct Directories {
    /// Each is as the shell names it, with its links.
    pub(in crate::policy) possible: Vec<PathBuf>,
    /// Where the latest `cd` leads, from each directory that was possible before it.
    pub(in crate::policy) entered: Vec<PathBuf>,
}

impl Directories {
    pub(in crate::policy) fn new(directory: &Path) -> Self {
        Self { possible: vec![directory.into()], entered: Vec::new() }
    }

    /// The path that a word names in each possible directory.
    pub(in crate::policy) fn resolve(&self, word: &str) -> Vec<PathBuf> {
        self.possible.iter().map(|directory| directory.join(word)).collect()
    }

    /// Follows a `cd` that may or may not happen. Returns false if there are now too many directories to follow.
    pub(in crate::policy) fn may_enter(&mut self, to: &str) -> bool {
        self.entered.clear();
        for path in self.resolve(to) {
            // After a link, `cd ..` goes back to where the link is. With `-P`, or if that fails, it does not.
            let by_name = tidy(&path);
            let on_disk = real(&path);
            if real(&by_name) != on_disk {
                self.entered.push(on_disk);
            }
            self.entered.push(by_name);
        }
        for directory in &self.entered {
            if !self.possible.contains(directory) {
                self.possible.push(directory.clone());
            }
        }
        let is_followed = self.possible.len() <= DIRECTORIES_MAX;
        self.possible.truncate(DIRECTORIES_MAX);
        is_followed
    }

    /// The latest `cd` is sure to be run, so unless it fails the shell is nowhere else.
    pub(in crate::policy) fn has_entered(&mut self) {
        // The `.` in a directory is there only for those who may enter it.
        if self.entered.iter().all(|directory| directory.join(".").is_dir()) {
            self.possible.clone_from(&self.entered);
        }
    }
}
