//! Finding the documents under a folder, whatever links are there.

use std::collections::BTreeSet;
use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};

/// Collections are sorted two or three folders deep.
const DEPTH_MAX: usize = 8;

/// No more entries are looked at under one folder, whatever they are.
const ENTRIES_MAX: usize = 10_000;

const SKILL_FILES: [&str; 2] = ["SKILL.md", "skill.md"];

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// Each file whose name has this extension.
    Files(&'static str),
    /// The `SKILL.md` of each folder that has one. What else is in such a folder is the skill's own.
    Skills,
}

pub struct Found {
    pub path: PathBuf,
    /// The same with no link in it.
    pub real: PathBuf,
    /// Its path from where the walk began, without the extension. A skill's is that of its folder.
    pub name: String,
}

#[derive(Default)]
pub struct Walk {
    /// These are sorted by name.
    pub found: Vec<Found>,
    /// Each path that was passed over, and why.
    pub skipped: Vec<(PathBuf, String)>,
}

impl Walk {
    /// A folder that does not exist has nothing in it. No folder is entered that is outside `bounds`.
    pub fn of(folder: &Path, wanted: Wanted, bounds: Option<&Path>) -> Self {
        let mut walker = Walker { wanted, bounds, walk: Self::default(), entered: BTreeSet::new(), entries: 0 };
        if folder.symlink_metadata().is_ok()
            && let Some(real) = walker.resolve(folder)
        {
            walker.enter(&Found { path: folder.into(), real, name: String::new() }, 0);
        }
        if walker.entries > ENTRIES_MAX {
            walker.skip(&folder.join("…"), format!("that folder has over {ENTRIES_MAX} entries"));
        }
        walker.skip_paths_that_are_not_text();
        walker.walk
    }
}

struct Walker<'a> {
    wanted: Wanted,
    bounds: Option<&'a Path>,
    walk: Walk,
    entered: BTreeSet<PathBuf>,
    entries: usize,
}

impl Walker<'_> {
    fn skip(&mut self, path: &Path, why: impl ToString) {
        self.walk.skipped.push((path.into(), why.to_string()));
    }

    /// A path travels between skein's processes as text.
    fn skip_paths_that_are_not_text(&mut self) {
        for found in std::mem::take(&mut self.walk.found) {
            if found.path.to_str().is_some() && found.real.to_str().is_some() {
                self.walk.found.push(found);
            } else {
                self.skip(&found.path, "its path is not UTF-8; rename it");
            }
        }
    }

    fn resolve(&mut self, link: &Path) -> Option<PathBuf> {
        link.canonicalize().inspect_err(|error| self.skip(link, format!("its link leads nowhere: {error}"))).ok()
    }

    fn enter(&mut self, folder: &Found, depth: usize) {
        if self.bounds.is_some_and(|bounds| !folder.real.starts_with(bounds)) {
            return self.skip(&folder.path, crate::Problem::LeadsOut);
        }
        if self.wanted == Wanted::Skills && depth > 0 && self.take_skill(folder) {
            return;
        }
        if depth > DEPTH_MAX {
            return self.skip(&folder.path, format!("it is more than {DEPTH_MAX} folders deep"));
        }
        if !self.entered.insert(folder.real.clone()) {
            return;
        }
        match self.list(&folder.real) {
            Ok(entries) => {
                for entry in entries {
                    self.visit(&entry, folder, depth);
                }
            }
            Err(error) => self.skip(&folder.path, error),
        }
    }

    fn list(&mut self, folder: &Path) -> io::Result<Vec<DirEntry>> {
        let room = (ENTRIES_MAX + 1).saturating_sub(self.entries);
        let mut entries: Vec<_> = std::fs::read_dir(folder)?.flatten().take(room).collect();
        self.entries += entries.len();
        entries.sort_by_cached_key(DirEntry::file_name);
        Ok(entries)
    }

    fn visit(&mut self, entry: &DirEntry, folder: &Found, depth: usize) {
        let file_name = entry.file_name();
        let own_name = file_name.to_string_lossy();
        let Ok(kind) = entry.file_type() else { return };
        // Editors keep their locks under such names, and Codex its own built-in skills.
        if own_name.starts_with('.') || own_name == "node_modules" {
            return;
        }
        let path = folder.path.join(&file_name);
        let real = if kind.is_symlink() { self.resolve(&path) } else { Some(entry.path()) };
        let Some(real) = real else { return };
        let named = |own: &str| if folder.name.is_empty() { own.into() } else { format!("{}/{own}", folder.name) };
        if kind.is_symlink() && folder.real.starts_with(&real) {
            self.skip(&path, "it links to a folder that it is in");
        } else if kind.is_dir() || (kind.is_symlink() && real.is_dir()) {
            self.enter(&Found { path, real, name: named(&own_name) }, depth + 1);
        } else if let Wanted::Files(wanted) = self.wanted
            && let Some((stem, extension)) = own_name.rsplit_once('.')
            && extension.eq_ignore_ascii_case(wanted)
        {
            self.walk.found.push(Found { path, real, name: named(stem) });
        }
    }

    /// Returns whether the folder is a skill's.
    fn take_skill(&mut self, folder: &Found) -> bool {
        for file_name in SKILL_FILES {
            let file = folder.real.join(file_name);
            let Ok(metadata) = file.symlink_metadata() else { continue };
            let path = folder.path.join(file_name);
            let real = if metadata.is_symlink() { self.resolve(&path) } else { Some(file) };
            self.walk.found.extend(real.map(|real| Found { path, real, name: folder.name.clone() }));
            return true;
        }
        false
    }
}
