//! Asking git, and never telling it.
//!
//! This git runs outside the sandbox, in repositories that a sandboxed command may have made. So nothing in a repository
//! may make it run a program: its monitor, its hooks and its transports are turned off here, and no caller asks for a
//! pager, a signature, an external diff or a text conversion. That leaves filters, which a caller must rule out
//! before it has git compare or check out files.

use crate::watched::{self, CollectError, Containment, ExecSpec, Streams};
use proto::Grant;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Git answers a question about a million files within this.
const ANSWER_TIME: Duration = Duration::from_secs(5);

/// An answer is held in memory. This is room for 100,000 names.
const ANSWER_BYTES_MAX: u64 = 16 << 20;

/// Contents go to a file, for a user who is waiting for them. More than this is no work for an undo or a patch.
const CONTENTS_TIME: Duration = Duration::from_secs(120);
const CONTENTS_BYTES_MAX: u64 = 4 << 30;

/// One run of git.
pub struct Git<'a> {
    directory: &'a Path,
    arguments: &'a [&'a str],
    env: Vec<(OsString, OsString)>,
}

impl<'a> Git<'a> {
    pub fn new(grant: &Grant, directory: &'a Path, arguments: &'a [&'a str]) -> Self {
        let is_for_git = |name: &OsStr| name.as_bytes().starts_with(b"GIT_");
        let env = grant.loan.env.iter().filter(|(name, _)| !is_for_git(name)).cloned().collect();
        // A partial clone would ask its server for what it lacks. An older git knows only the second of these.
        let git = Self { directory, arguments, env }.with("GIT_NO_LAZY_FETCH", "1").with("GIT_ALLOW_PROTOCOL", "");
        match search_path(grant) {
            Some(path) => git.with("PATH", path),
            None => git,
        }
    }

    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// All that it prints, or `None` if it fails.
    pub fn answer(self) -> Option<Vec<u8>> {
        let mut answer = Vec::new();
        self.run(Streams::Output, &mut answer, ANSWER_BYTES_MAX, ANSWER_TIME).ok()?;
        Some(answer)
    }

    /// For a listing that is too long to hold.
    pub fn list_to(self, sink: impl Write) -> Result<(), CollectError> {
        self.run(Streams::Output, sink, CONTENTS_BYTES_MAX, ANSWER_TIME)
    }

    pub fn write_to(self, sink: impl Write, input: Option<&File>) -> Result<(), CollectError> {
        let streams = input.map_or(Streams::Output, |input| Streams::Filter(input.as_fd()));
        self.run(streams, sink, CONTENTS_BYTES_MAX, CONTENTS_TIME)
    }

    fn run(self, streams: Streams<'_>, sink: impl Write, bytes_max: u64, time: Duration) -> Result<(), CollectError> {
        // Git enters the directory itself. A child that hung there before it was git would hold all our descriptors.
        let git = [OsStr::new("git"), OsStr::new("-C"), self.directory.as_os_str()];
        let options = ["--no-optional-locks", "--no-replace-objects", "--literal-pathspecs"];
        let no_programs = ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];
        let rest = options.iter().chain(&no_programs).chain(self.arguments);
        let words = git.into_iter().chain(rest.map(OsStr::new)).map(Into::into).collect();
        let spec =
            ExecSpec { words, directory: Path::new("/"), env: self.env, streams, containment: Containment::Direct };
        watched::spawn(&spec)?.copy_output(sink, bytes_max, time)
    }
}

/// The grant's `PATH`, with the workspace's own folders last. A command may have put a `git` in `.venv/bin`.
fn search_path(grant: &Grant) -> Option<OsString> {
    let mut folders: Vec<PathBuf> = std::env::split_paths(grant.variable("PATH")?).collect();
    folders.sort_by_key(|folder| folder.starts_with(&grant.profile.directory));
    std::env::join_paths(folders).ok()
}
