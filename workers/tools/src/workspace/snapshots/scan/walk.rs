//! Meeting each file of a project, in the order of git's index: by the bytes of its path, with a slash after a directory.

use super::ignores::Ignores;
use crate::workspace::snapshots::disk::{Kind, Stat};
use crate::workspace::snapshots::gap::Gap;
use crate::workspace::snapshots::repository::{Repository, Tracked};
use crate::workspace::snapshots::store::Store;
use crate::workspace::snapshots::version::Digest;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A command waits for its snapshot, and no longer than this.
const TIME_MAX: Duration = Duration::from_secs(10);

/// A scan of this many takes a few seconds and 100 MB of disk. The names of one directory take 30 bytes each in memory.
const FILES_MAX: usize = 1_000_000;

/// Each level holds a descriptor and a frame of the stack. A deeper directory counts as one that cannot be listed.
const DEPTH_MAX: usize = 100;

/// Git is run for each repository, and each is named in a turn's record. In any more, all files count as untracked.
pub(crate) const REPOSITORIES_MAX: usize = 500;

#[derive(Clone, Copy)]
pub(super) enum Tracking {
    Untracked,
    Tracked {
        object: Option<Digest>,
        /// A command that removes the file's folder may take that object with it.
        is_at_risk: bool,
    },
}

pub(super) enum Sight {
    Covered {
        stat: Stat,
        tracking: Tracking,
    },
    /// A directory that cannot be listed.
    Closed(Stat),
    /// A file that cannot be looked at.
    Unreadable,
    Repository,
    Ignored,
}

pub(super) struct Met<'a> {
    pub(super) path: &'a Path,
    /// The path from the root. For a directory it ends in a slash.
    pub(super) key: &'a [u8],
    pub(super) sight: Sight,
}

/// The names in a directory, in order.
struct Listing {
    directory: File,
    names: Vec<u8>,
    ranges: Vec<Range<u32>>,
}

impl Listing {
    fn read(path: &Path) -> io::Result<Self> {
        let mut names = Vec::new();
        let mut ranges = Vec::new();
        for entry in fs::read_dir(path)?.take(FILES_MAX + 1) {
            let entry = entry?;
            let start = names.len() as u32;
            names.extend_from_slice(entry.file_name().as_bytes());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                names.push(b'/');
            }
            ranges.push(start..names.len() as u32);
        }
        ranges.sort_unstable_by(|a, b| slice(&names, a).cmp(slice(&names, b)));
        Ok(Self { directory: File::open(path)?, names, ranges })
    }

    fn has(&self, name: &[u8]) -> bool {
        self.ranges.binary_search_by(|range| slice(&self.names, range).cmp(name)).is_ok()
    }
}

fn slice<'a>(names: &'a [u8], range: &Range<u32>) -> &'a [u8] {
    &names[range.start as usize..range.end as usize]
}

/// The repository that the walk is in, or the lack of one.
struct Scope {
    /// How much of a path leads to its root.
    prefix_bytes: usize,
    tracked: Tracked,
    ignores: Ignores,
    is_at_risk: bool,
}

struct Walk<'a, F> {
    store: &'a Store<'a>,
    meet: F,
    /// Where the walk is. For a directory it ends in a slash.
    path: Vec<u8>,
    root_bytes: usize,
    /// Other mounts, of which any may hang, and skein's own files.
    fenced: Vec<PathBuf>,
    repositories: Vec<Repository>,
    files: usize,
    depth: usize,
    deadline: Instant,
}

/// Calls `meet` for all that is under `root`, and gives the repositories there.
pub(super) fn walk(
    store: &Store<'_>,
    root: &Path,
    meet: impl FnMut(Met<'_>) -> Result<(), Gap>,
) -> Result<Vec<Repository>, Gap> {
    let path = root.join("").into_os_string().into_encoded_bytes();
    let own = [store.home.data(), store.home.state()].into_iter().filter_map(|folder| folder.canonicalize().ok());
    let fenced = host::files::mount_points().into_iter().chain(own).filter(|fenced| fenced.starts_with(root)).collect();
    let mut scope =
        Scope { prefix_bytes: path.len(), tracked: Tracked::new(None), ignores: Ignores::default(), is_at_risk: false };
    let mut walk = Walk {
        store,
        meet,
        root_bytes: path.len(),
        path,
        fenced,
        repositories: Vec::new(),
        files: 0,
        depth: 0,
        deadline: Instant::now() + TIME_MAX,
    };
    match Listing::read(root) {
        Ok(listing) => walk.enter(&listing, &mut scope, Within::Covered)?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error.into()),
    }
    Ok(walk.repositories)
}

/// A directory that is ignored is still entered if git tracks files in it.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Covered,
    Ignored,
}

impl<F: FnMut(Met<'_>) -> Result<(), Gap>> Walk<'_, F> {
    fn here(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.path.strip_suffix(b"/").unwrap_or(&self.path)))
    }

    fn report(&mut self, sight: Sight) -> Result<(), Gap> {
        let path = Path::new(OsStr::from_bytes(self.path.strip_suffix(b"/").unwrap_or(&self.path)));
        (self.meet)(Met { path, key: &self.path[self.root_bytes..], sight })
    }

    fn enter(&mut self, listing: &Listing, scope: &mut Scope, within: Within) -> Result<(), Gap> {
        let is_repository = listing.has(b".git/") || listing.has(b".git");
        match is_repository.then(|| self.open_repository()).flatten() {
            Some(mut inner) => self.visit_all(listing, &mut inner, Within::Covered),
            None => self.visit_all(listing, scope, within),
        }
    }

    fn open_repository(&mut self) -> Option<Scope> {
        if self.repositories.len() == REPOSITORIES_MAX {
            return None;
        }
        let opened = Repository::open(self.store, self.here())?;
        let prefix_bytes = self.path.len();
        let mut ignores = Ignores::default();
        for file in opened.exclude_files {
            ignores.push(file, prefix_bytes);
        }
        let is_at_risk = self.depth > 0 && opened.repository.is_self_contained();
        self.repositories.push(opened.repository);
        Some(Scope { prefix_bytes, tracked: opened.tracked, ignores, is_at_risk })
    }

    fn visit_all(&mut self, listing: &Listing, scope: &mut Scope, within: Within) -> Result<(), Gap> {
        let directory_bytes = self.path.len();
        let has_patterns = listing.has(b".gitignore");
        if has_patterns {
            scope.ignores.push(self.here().join(".gitignore"), directory_bytes);
        }
        for range in &listing.ranges {
            let name = slice(&listing.names, range);
            self.check_limits()?;
            self.path.extend_from_slice(name);
            match name.strip_suffix(b"/") {
                Some(b".git") if self.here().parent().is_some_and(host::files::is_repository) => {
                    self.report(Sight::Repository)?;
                }
                Some(b".git") => {}
                Some(name) => self.visit_directory(listing, name, scope, within)?,
                None if crate::files::is_being_written(name) => {}
                None => self.visit_file(listing, name, scope, within)?,
            }
            self.path.truncate(directory_bytes);
        }
        if has_patterns {
            scope.ignores.pop();
        }
        Ok(())
    }

    fn check_limits(&mut self) -> Result<(), Gap> {
        self.files += 1;
        if self.files > FILES_MAX {
            Err(Gap::TooManyFiles)
        } else if Instant::now() > self.deadline {
            Err(Gap::TooSlow)
        } else if self.store.halt.is_raised() {
            Err(Gap::Interrupted)
        } else {
            Ok(())
        }
    }

    fn visit_file(&mut self, parent: &Listing, name: &[u8], scope: &mut Scope, within: Within) -> Result<(), Gap> {
        let tracking = if scope.tracked.has_file(&self.path[scope.prefix_bytes..]) {
            Tracking::Tracked { object: scope.tracked.object(), is_at_risk: scope.is_at_risk }
        } else if name != b".git" && (within == Within::Ignored || scope.ignores.matches(&self.path)) {
            return self.report(Sight::Ignored);
        } else {
            Tracking::Untracked
        };
        match Stat::within(&parent.directory, OsStr::from_bytes(name)) {
            Ok(Some(stat)) if stat.kind != Kind::Directory => self.report(Sight::Covered { stat, tracking }),
            // It has changed since it was listed.
            Ok(_) => Ok(()),
            Err(_) => self.report(Sight::Unreadable),
        }
    }

    fn visit_directory(&mut self, parent: &Listing, name: &[u8], scope: &mut Scope, within: Within) -> Result<(), Gap> {
        let is_ignored = within == Within::Ignored || scope.ignores.matches(&self.path);
        let has_tracked_files = scope.tracked.has_files_in(&self.path[scope.prefix_bytes..]);
        if (is_ignored && !has_tracked_files) || self.fenced.iter().any(|fenced| fenced == self.here()) {
            return self.report(Sight::Ignored);
        }
        let stat = match Stat::within(&parent.directory, OsStr::from_bytes(name)) {
            Ok(Some(stat)) if stat.kind == Kind::Directory => stat,
            Ok(_) => return Ok(()),
            Err(_) => return self.report(Sight::Unreadable),
        };
        let listing = if self.depth < DEPTH_MAX { Listing::read(self.here()).ok() } else { None };
        let Some(listing) = listing else { return self.report(Sight::Closed(stat)) };
        self.report(Sight::Covered { stat, tracking: Tracking::Untracked })?;
        self.depth += 1;
        self.enter(&listing, scope, if is_ignored { Within::Ignored } else { Within::Covered })?;
        self.depth -= 1;
        Ok(())
    }
}
