//! The foreground process's hold on the files in which its renderer keeps a [`Saved`].
//!
//! Invariant: a file stays locked, and is not deleted, for as long as a renderer may write to it.

use crate::saved::Saved;
use domain::SessionId;
use host::{Home, Lock, files};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Only a view with a draft is kept, so this many means that something else has filled the directory.
const VIEWS_SEARCHED_MAX: usize = 1000;

/// Another client that is searching may take a new directory for an abandoned one, but hardly this often.
const TRIES_MAX: usize = 8;

const STATE: &str = "view.json";
const DRAFT: &str = "prompt.md";
const LOCK: &str = "lock";

/// Which view to take up, if one was left behind.
#[derive(Clone, Copy)]
pub enum WantedView<'a> {
    Of(&'a SessionId),
    /// One with a draft for a session in this directory that never had a prompt.
    NewIn(&'a str),
}

pub struct ViewFiles {
    current: ViewFile,
    /// Those that the renderer has yet to say that it has left: one for each change of session that is under way.
    earlier: Vec<ViewFile>,
}

impl ViewFiles {
    pub fn claim(home: &Home, wanted: WantedView) -> io::Result<Self> {
        Ok(Self { current: ViewFile::claim(home, wanted, &[])?, earlier: Vec::new() })
    }

    /// Goes over to another view. The one so far is held until [`Self::renderer_shows`] the new one.
    pub fn switch(&mut self, home: &Home, wanted: WantedView) -> io::Result<()> {
        if self.current.is(wanted) {
            return Ok(());
        }
        let next = match self.earlier.iter().position(|view| view.is(wanted)) {
            Some(index) => self.earlier.remove(index),
            None => ViewFile::claim(home, wanted, &self.earlier.iter().chain([&self.current]).collect::<Vec<_>>())?,
        };
        self.earlier.push(std::mem::replace(&mut self.current, next));
        Ok(())
    }

    pub fn renderer_shows(&mut self, path: &Path) {
        if path == self.path() {
            self.earlier.clear();
        }
    }

    pub fn path(&self) -> PathBuf {
        self.current.path()
    }

    /// The session that the view was left on, if it is not a new one.
    pub fn session(&self) -> Option<SessionId> {
        Saved::read(&self.path()).session
    }

    /// Writes the draft to a file of its own, for an editor. No renderer may be running.
    pub fn lend_draft(&self) -> io::Result<PathBuf> {
        let path = self.current.directory.join(DRAFT);
        files::replace(&path, Saved::read(&self.path()).draft.as_bytes())?;
        Ok(path)
    }

    pub fn take_draft_back(&self) -> io::Result<()> {
        let path = self.current.directory.join(DRAFT);
        let bytes = files::read_capped(&path, domain::PROMPT_BYTES_MAX as u64)?;
        let draft = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n");
        Saved { cursor: draft.len(), draft, folds: Default::default(), ..Saved::read(&self.path()) }
            .write(&self.path())?;
        fs::remove_file(path)
    }
}

/// Dropping this deletes the view, unless there is unsent text in it.
struct ViewFile {
    directory: PathBuf,
    _lock: Lock,
}

impl ViewFile {
    /// Those that are `held` are passed over, since a process loses a lock by looking at it.
    fn claim(home: &Home, wanted: WantedView, held: &[&Self]) -> io::Result<Self> {
        for entry in fs::read_dir(home.views()).into_iter().flatten().flatten().take(VIEWS_SEARCHED_MAX) {
            let directory = entry.path();
            if held.iter().any(|view| view.directory == directory) {
                continue;
            }
            let Ok(Some(_lock)) = Lock::try_take(&directory.join(LOCK)) else { continue };
            let view = Self { directory, _lock };
            if view.is(wanted) {
                return Ok(view);
            }
        }
        for _ in 0..TRIES_MAX {
            let directory = home.views().join(host::new_id("view"));
            match Lock::try_take(&directory.join(LOCK)) {
                Ok(Some(_lock)) => return Ok(Self { directory, _lock }),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Err(io::Error::other(format!("could not lock a file in {}", home.views().display())))
    }

    fn is(&self, wanted: WantedView) -> bool {
        let saved = Saved::read(&self.path());
        match wanted {
            WantedView::Of(session) => saved.session.as_ref() == Some(session),
            WantedView::NewIn(directory) => !saved.stored && saved.directory == directory && saved.has_text(),
        }
    }

    fn path(&self) -> PathBuf {
        self.directory.join(STATE)
    }
}

impl Drop for ViewFile {
    fn drop(&mut self) {
        if !Saved::read(&self.path()).has_text() && !self.directory.join(DRAFT).exists() {
            let _ = fs::remove_dir_all(&self.directory);
        }
    }
}
