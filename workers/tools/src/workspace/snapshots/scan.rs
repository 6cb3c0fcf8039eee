//! A scan lists all of a project as it is on the disk, in a sorted file.
//!
//! - `walk` meets the files in order, and `ignores` says which it leaves out.
//! - `refresh` reads and copies those whose stamps differ from an earlier scan's.
//! - `compare` gives the changes between two scans.
//!
//! Invariant: each of them streams, so only the names of the directories that are being walked are in memory.

mod compare;
mod entries;
mod ignores;
mod refresh;
mod walk;

pub(super) use compare::compare;
pub(super) use walk::REPOSITORIES_MAX;

use super::disk::Kind;
use super::gap::Gap;
use super::repository::Repository;
use super::store::{Scratch, Store};
use super::turn::CLOSED_MAX;
use entries::{Reader, Writer};
use refresh::Refresh;
use std::path::{Path, PathBuf};
use std::time::Duration;
use walk::Sight;

/// A folder that is no repository may be anything, such as a user's downloads. It is covered if it is first found this small.
const PLAIN_FILES_MAX: usize = 5000;
const PLAIN_BYTES_MAX: u64 = 64 << 20;

/// After a scan has run out of time, none is tried for this long, so that not every command is held up.
const REST_TIME: Duration = Duration::from_secs(600);

pub(super) struct Scan {
    pub(super) file: Scratch,
    pub(super) repositories: Vec<Repository>,
    /// The first few folders that could not be looked into.
    pub(super) closed: Vec<PathBuf>,
    /// The session's own directory is ignored, or is another mount.
    pub(super) misses_directory: bool,
    /// False if all is as the scan that it was taken from has it.
    pub(super) differs: bool,
}

fn latest(store: &Store<'_>) -> PathBuf {
    store.project_file("latest.scan")
}

/// Scans the project, and reads only what has changed since any session last did.
pub(super) fn take(store: &Store<'_>) -> Result<Scan, Gap> {
    store.check_may_scan()?;
    let too_slow = store.project_file("too-slow");
    let gave_up_at = too_slow.metadata().and_then(|file| file.modified());
    if gave_up_at.is_ok_and(|at| at.elapsed().is_ok_and(|since| since < REST_TIME)) {
        return Err(Gap::TooSlow);
    }
    let base = Reader::open(&latest(store)).ok();
    if base.is_none() && !host::files::is_repository(&store.root) {
        check_is_small(store)?;
    }
    let taken = take_with(store, &store.root, base);
    if let Err(Gap::TooSlow | Gap::TooManyFiles) = taken {
        let _ = host::files::replace(&too_slow, b"");
    }
    taken
}

/// Scans `root` again, and reads only what has changed since the scan in the file `base`.
pub(super) fn take_after(store: &Store<'_>, root: &Path, base: &Path) -> Result<Scan, Gap> {
    take_with(store, root, Some(Reader::open(base)?))
}

fn take_with(store: &Store<'_>, root: &Path, base: Option<Reader>) -> Result<Scan, Gap> {
    let file = store.scratch();
    let mut refresh = Refresh::new(store, base, Writer::new(file.create_file()?));
    let mut closed = Vec::new();
    let mut misses_directory = false;
    let repositories = walk::walk(store, root, |met| {
        if matches!(met.sight, Sight::Closed(_)) && closed.len() < CLOSED_MAX {
            closed.push(met.path.into());
        }
        misses_directory |= matches!(met.sight, Sight::Ignored) && store.directory.starts_with(met.path);
        refresh.meet(met)
    })?;
    let differs = refresh.finish()?;
    if differs && root == store.root {
        store.second_name(&file.0)?.keep_as(&latest(store))?;
    }
    Ok(Scan { file, repositories, closed, misses_directory, differs })
}

fn check_is_small(store: &Store<'_>) -> Result<(), Gap> {
    let mut files = 0;
    let mut bytes = 0;
    let counted = walk::walk(store, &store.root, |met| {
        files += 1;
        if let Sight::Covered { stat, .. } = met.sight
            && stat.kind == Kind::File
            && stat.bytes <= refresh::FILE_BYTES_MAX
        {
            bytes += stat.bytes;
        }
        if files > PLAIN_FILES_MAX || bytes > PLAIN_BYTES_MAX { Err(Gap::LargeAndNoRepository) } else { Ok(()) }
    });
    counted.map(|_| ())
}
