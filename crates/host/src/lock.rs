//! Locks that the kernel releases when their holder dies.
//!
//! These are POSIX record locks: no child inherits one, and the kernel names the holder, which is the only proof that
//! a pid is ours. Their trap is that closing any descriptor of the file drops the lock, so a process must never ask
//! about a lock that it holds.

use crate::files;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub struct Lock {
    file: File,
    path: PathBuf,
}

fn whole_file() -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}

impl Lock {
    /// `None` if another process holds it.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = files::open_private(path, File::options().write(true))?;
        match fcntl(&file, FcntlArg::F_SETLK(&whole_file())) {
            Ok(_) => Ok(Some(Self { file, path: path.into() }).filter(Self::is_intact)),
            Err(Errno::EACCES | Errno::EAGAIN) => Ok(None),
            Err(error) => Err(files::naming(path, error.into())),
        }
    }

    /// A lock that any number of processes hold together, so that each can be found by [`Lock::holder`].
    pub fn share(path: &Path) -> io::Result<Self> {
        let file = files::open_private(path, File::options().read(true).write(true))?;
        fcntl(&file, FcntlArg::F_SETLK(&libc::flock { l_type: libc::F_RDLCK as _, ..whole_file() }))?;
        Ok(Self { file, path: path.into() })
    }

    /// The pid of a process that holds it.
    pub fn holder(path: &Path) -> Option<u32> {
        let mut lock = whole_file();
        fcntl(File::open(path).ok()?, FcntlArg::F_GETLK(&mut lock)).ok()?;
        (lock.l_type != libc::F_UNLCK as libc::c_short).then_some(lock.l_pid.max(0) as u32)
    }

    /// False once the file has been deleted or replaced, when the lock excludes nobody.
    pub fn is_intact(&self) -> bool {
        match (self.file.metadata(), fs::metadata(&self.path)) {
            (Ok(held), Ok(named)) => (held.dev(), held.ino()) == (named.dev(), named.ino()),
            (_, Err(error)) => error.kind() != io::ErrorKind::NotFound,
            (Err(_), _) => true,
        }
    }
}
