//! Where a call works.

use super::lookalike;
use super::paths::real;
use super::walls::Walls;
use crate::error::ToolError;
use crate::halt::Halt;
use domain::SessionId;
use host::Home;
use proto::Grant;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) home: &'a Home,
    pub(crate) session: &'a str,
    pub(crate) directory: &'a Path,
    /// What `~` stands for.
    pub(crate) user_home: Option<&'a Path>,
    /// Long work looks at this, and stops once it is no longer wanted.
    pub(crate) halt: &'a Halt,
    /// What the sandbox lets a file tool reach. With none, it may reach anything.
    pub(crate) walls: Option<&'a Walls>,
}

impl<'a> Place<'a> {
    pub(crate) fn new(home: &'a Home, session: &'a SessionId, grant: &'a Grant, halt: &'a Halt) -> Self {
        let directory = Path::new(&grant.profile.directory);
        Self {
            home,
            session: &session.0,
            directory,
            user_home: grant.variable("HOME").map(Path::new),
            halt,
            walls: None,
        }
    }

    pub(crate) fn within(self, walls: Option<&'a Walls>) -> Self {
        Self { walls, ..self }
    }

    /// Where a call works: at the path that the model gave, or else in the workspace's directory.
    pub(crate) fn target(&self, path: Option<&str>) -> PathBuf {
        path.map_or(self.directory.into(), |path| self.resolve(path))
    }

    /// The absolute form of a path that the model wrote.
    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        let absolute = match (path.strip_prefix("~/"), self.user_home) {
            (_, Some(home)) if path == "~" => home.into(),
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.join(path),
        };
        self.walls.and_then(|walls| walls.private_file(&absolute)).unwrap_or(absolute)
    }

    /// The session's directory is a real path, so each `..` that begins `path` can be taken off without a look at the disk.
    fn join(&self, mut path: &str) -> PathBuf {
        let mut start = self.directory;
        while let Some(rest) = path.strip_prefix("../").filter(|rest| self.walls.is_some() && !rest.starts_with('/')) {
            start = start.parent().unwrap_or(start);
            path = rest;
        }
        start.join(path)
    }

    /// Opens an ordinary file to read it, unless the sandbox hides it.
    pub(crate) fn open(&self, path: &Path) -> io::Result<File> {
        match self.walls {
            Some(walls) => walls.open(path),
            None => host::files::open_regular(path),
        }
    }

    pub(crate) fn read_capped(&self, path: &Path, bytes_max: u64) -> io::Result<Vec<u8>> {
        host::files::read_open_capped(self.open(path)?, bytes_max)
    }

    /// As [`ToolError::cannot`], and names any file that only looks like the one that is missing.
    pub(crate) fn cannot(&self, verb: &str, name: &str, error: &io::Error) -> ToolError {
        let near_miss = (error.kind() == io::ErrorKind::NotFound).then(|| self.near_miss(verb, name));
        near_miss.flatten().unwrap_or_else(|| ToolError::cannot(verb, name, error))
    }

    /// An error, if there is no file `name` and there is one that looks the same.
    pub(crate) fn near_miss(&self, verb: &str, name: &str) -> Option<ToolError> {
        let found = lookalike::of_path(&self.resolve(name)).filter(|found| !self.hides(found))?;
        let actual = found.strip_prefix(self.directory).unwrap_or(&found).to_string_lossy();
        Some(ToolError::new(format!(
            "Cannot {verb} {name}: the file is named {actual}, which looks the same but has other Unicode characters. \
             In JSON that is \"{}\".",
            lookalike::escaped(&actual)
        )))
    }

    /// Whether a file that was opened in the usual way, which is quicker, is the one that [`Self::open`] would give.
    pub(crate) fn may_read(&self, path: &Path, opened: &File) -> bool {
        let Some(walls) = self.walls else { return true };
        let identity = |file: &File| file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
        walls.open(path).is_ok_and(|allowed| identity(&allowed) == identity(opened))
    }

    pub(crate) fn hides(&self, path: &Path) -> bool {
        self.walls.is_some_and(|walls| walls.access(&real(path)) == sandbox::Access::Hidden)
    }

    /// The real path of a file that is to be changed, unless the sandbox forbids that.
    pub(super) fn admit_change(&self, path: &Path) -> io::Result<PathBuf> {
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::Error::other("it is not an ordinary file"));
        }
        let real_path = real(path);
        if let Some(walls) = self.walls {
            walls.admit_change(path, &real_path)?;
        }
        Ok(real_path)
    }
}
