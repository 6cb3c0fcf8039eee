//! The second defence. A mount cannot guard a path that does not exist yet, so the watcher looks at each such path while
//! the command runs and once it has ended, and renames what has appeared.
//!
//! Invariant: nothing is deleted, and no link that a command could have made is followed.

use crate::fence::any_path;
use crate::policy::git_config;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, open, openat, renameat};
use nix::sys::stat::{FchmodatFlags, Mode, fchmodat, fstatat};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Git itself makes 14 samples. A folder with more entries than this is set aside unread.
const HOOKS_MAX: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// The command itself has just ended.
    Exit,
    /// The command, or something that it left, runs or has been running.
    Meanwhile,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Threat {
    /// Git or a shell would act on it with no further question.
    Runs,
    /// It holds settings, which the user may well create while a job runs. So only a brief command is held to account.
    Settings,
    /// It is a new `.git`, which may stay as long as it names nothing to run.
    Repository,
    /// It is a `.git` below the repository's root, which may stay only as long as it is empty.
    InnerRepository,
    /// It is `HEAD`, which together with `refs` makes git take its folder for a bare repository.
    BareRepository,
}

/// A path that must not come to exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Watch {
    /// The deepest folder on the way that does exist.
    #[serde(with = "any_path")]
    pub(crate) folder: PathBuf,
    #[serde(with = "any_path")]
    pub(crate) inside: PathBuf,
    pub(crate) threat: Threat,
}

impl Watch {
    pub(crate) fn path(&self) -> PathBuf {
        self.folder.join(&self.inside)
    }

    pub(crate) fn is_lasting(&self) -> bool {
        self.threat != Threat::Settings
    }

    /// Whether nothing may be written to the path.
    pub(crate) fn forbids(&self) -> bool {
        matches!(self.threat, Threat::Runs | Threat::Settings | Threat::InnerRepository)
    }

    /// What is to be set aside, as paths inside the folder.
    fn offenders(&self) -> Vec<PathBuf> {
        let path = self.path();
        let Some(found) = look(&path) else { return Vec::new() };
        match self.threat {
            Threat::Repository if found.is_dir() => {
                live_parts(&path).into_iter().map(|part| self.inside.join(part)).collect()
            }
            Threat::InnerRepository if found.is_dir() && holds_only(&path, |_| false) => Vec::new(),
            Threat::BareRepository
                if ["refs", "commondir"].iter().all(|name| look(&path.with_file_name(name)).is_none()) =>
            {
                Vec::new()
            }
            _ => vec![self.inside.clone()],
        }
    }
}

pub(crate) fn run(watches: &[Watch], moment: Moment) -> Vec<String> {
    let mut lines = Vec::new();
    for watch in watches.iter().filter(|watch| moment == Moment::Exit || watch.is_lasting()) {
        for inside in watch.offenders() {
            let path = watch.folder.join(&inside);
            let why = "since a program outside the sandbox would act on it";
            match set_aside(&watch.folder, &inside) {
                Ok(name) => lines.push(format!(
                    "[The sandbox renamed the new {} to {name}, {why}. Making it takes the user's approval.]",
                    path.display()
                )),
                // Another command's watcher was first.
                Err(Errno::ENOENT) => {}
                Err(error) => {
                    lines.push(format!(
                        "[The user should remove {}, {why}. Renaming it failed: {error}.]",
                        path.display()
                    ));
                }
            }
        }
    }
    lines
}

/// A command can take away its user's right to look into a folder, and git would find the file once that was restored.
fn look(path: &Path) -> Option<fs::Metadata> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let above: Vec<_> = path.ancestors().skip(1).collect();
            for folder in above.into_iter().rev() {
                restore_rights(folder, 0o100);
            }
            fs::symlink_metadata(path).ok()
        }
        found => found.ok(),
    }
}

fn restore_rights(folder: &Path, rights: u32) {
    if let Ok(found) = fs::symlink_metadata(folder)
        && found.is_dir()
        && found.mode() & rights != rights
    {
        let mode = Mode::from_bits_truncate((found.mode() | rights) as libc::mode_t);
        let _ = fchmodat(nix::fcntl::AT_FDCWD, folder, mode, FchmodatFlags::NoFollowSymlink);
    }
}

/// The parts of a new git directory that can make git run something.
fn live_parts(git_directory: &Path) -> Vec<&'static str> {
    let is_live = |name: &&str| {
        let path = git_directory.join(name);
        let Some(found) = look(&path) else { return false };
        match *name {
            "config" => !found.is_file() || !git_config::is_inert(&path),
            "hooks" => !found.is_dir() || !holds_only(&path, |name| name.as_encoded_bytes().ends_with(b".sample")),
            "modules" => !found.is_dir() || !holds_only(&path, |_| false),
            _ => true,
        }
    };
    ["commondir", "config", "config.worktree", "hooks", "modules"].into_iter().filter(is_live).collect()
}

fn holds_only(folder: &Path, is_harmless: impl Fn(&OsStr) -> bool) -> bool {
    let Ok(entries) = fs::read_dir(folder) else { return false };
    entries.enumerate().all(|(count, entry)| count < HOOKS_MAX && entry.is_ok_and(|it| is_harmless(&it.file_name())))
}

/// Renames the path, or else the first link on the way to it, and gives the new name.
fn set_aside(folder: &Path, inside: &Path) -> Result<String, Errno> {
    let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let mut reached = folder.to_owned();
    restore_rights(&reached, 0o700);
    let mut parent = open(folder, flags, Mode::empty())?;
    let mut names = inside.iter().peekable();
    while let Some(name) = names.next() {
        let is_folder = fstatat(&parent, name, AtFlags::AT_SYMLINK_NOFOLLOW)?.st_mode & libc::S_IFMT == libc::S_IFDIR;
        if names.peek().is_none() || !is_folder {
            return rename(&parent, name);
        }
        reached.push(name);
        restore_rights(&reached, 0o700);
        parent = openat(&parent, name, flags, Mode::empty())?;
    }
    Err(Errno::ENOENT)
}

/// The new name cannot be guessed, so no command can have put something in its way.
fn rename(parent: &OwnedFd, name: &OsStr) -> Result<String, Errno> {
    let id = host::new_id("");
    let new_name = format!("{}.disarmed-{}", name.display(), &id[id.len() - 8..]);
    renameat(parent, name, parent, new_name.as_str())?;
    Ok(new_name)
}
