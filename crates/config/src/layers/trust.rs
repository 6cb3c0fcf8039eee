//! The user's trust in a project's config.
//!
//! What is recorded is the list of settings that the user was shown, so trust lapses when one of them changes and
//! outlasts any other edit.
//!
//! The main checkout has one record. Settings that are trusted in a linked worktree get a record beside it, so that they
//! hold in the whole project and replace nothing.

use host::project::{Directories, Linked};
use host::{Home, files};
use std::io;
use std::path::{Path, PathBuf};

/// The extension of a record of consent to another program's hooks.
const CONSENT: &str = "hooks";

/// A project's settings, or one file's hooks, that wait for the user's trust.
pub struct Untrusted {
    /// The first file that has some.
    pub path: PathBuf,
    records: Vec<Record>,
    /// Each as `key = "value"`, safe to print.
    pub settings: Vec<String>,
}

impl Untrusted {
    pub fn trust(&self) -> io::Result<()> {
        self.records.iter().try_for_each(|record| files::replace(&record.path, record.statement.as_bytes()))
    }

    /// Adds these settings to those that wait already, so that the user is asked once.
    pub(super) fn join(self, waiting: &mut Option<Self>) {
        let Some(first) = waiting else {
            *waiting = Some(self);
            return;
        };
        first.records.extend(self.records);
        let source = domain::text::printable(&self.path.display().to_string());
        first.settings.extend(self.settings.iter().map(|setting| format!("{setting}  # {source}")));
    }
}

#[derive(Clone)]
struct Record {
    path: PathBuf,
    statement: String,
}

impl Record {
    fn new(path: PathBuf, first_file: &Path, settings: &[String]) -> Self {
        Self { path, statement: format!("{first_file:?}\n{}\n", settings.join("\n")) }
    }

    /// The record of the same statement, if it is made in a worktree.
    fn of_worktree(&self) -> Self {
        let suffix = format!(".{:016x}", host::stable_hash(self.statement.as_bytes()));
        Self { path: files::with_suffix(&self.path, &suffix), statement: self.statement.clone() }
    }

    fn exists(&self) -> bool {
        let recorded = files::read_capped(&self.path, self.statement.len() as u64);
        recorded.is_ok_and(|recorded| recorded == self.statement.as_bytes())
    }
}

pub(super) enum Trust {
    /// Nothing was found to ask about, which is not to say that the user has agreed to anything.
    Needless,
    Given,
    Lacking(Untrusted),
}

impl Trust {
    /// `files` are the project's, each with a description of its settings that need trust.
    pub(super) fn look_up(home: &Home, directory: &Path, files: Vec<(PathBuf, Vec<String>)>) -> Self {
        let Some((path, _)) = files.iter().find(|(_, settings)| !settings.is_empty()) else { return Self::Needless };
        let path = path.clone();
        let settings: Vec<_> = files.into_iter().flat_map(|(_, settings)| settings).collect();
        let linked = Linked::around(directory);
        let in_main = linked.as_ref().map_or_else(|| path.clone(), |linked| linked.in_main(&path));
        let mains = Record::new(record_path(home, &project_folder(directory)), &in_main, &settings);
        let worktrees = mains.of_worktree();
        // Release 0.1.0 took each worktree for a project of its own.
        let released = Record::new(record_path(home, own_folder(directory)), &path, &settings);
        if mains.exists() || worktrees.exists() || released.exists() {
            return Self::Given;
        }
        Self::Lacking(Untrusted { path, settings, records: vec![if linked.is_some() { worktrees } else { mains }] })
    }
}

/// The hooks or the MCP servers in one of a project's files, unless they are trusted as `lines` describe them.
pub(crate) fn of_projects_file(home: &Home, directory: &Path, path: &Path, lines: Vec<String>) -> Option<Untrusted> {
    let in_main = Linked::around(directory).map_or_else(|| path.into(), |linked| linked.in_main(path));
    // As a worktree's record does, this lies beside the project's own and is revoked with it.
    let record = Record::new(record_path(home, &project_folder(directory)), &in_main, &lines).of_worktree();
    (!record.exists()).then(|| Untrusted { path: path.into(), records: vec![record], settings: lines })
}

/// The hooks in one of the user's files for another program, unless they have consented to exactly those.
pub(crate) fn of_users_hooks(home: &Home, path: &Path, lines: Vec<String>) -> Option<Untrusted> {
    let record = Record::new(record_path(home, path).with_extension(CONSENT), path, &lines);
    (!record.exists()).then(|| Untrusted { path: path.into(), records: vec![record], settings: lines })
}

/// Takes back the consent to the hooks in other programs' settings. Returns whether there was any.
pub fn revoke_consent(home: &Home) -> bool {
    let all = std::fs::read_dir(home.trust()).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut had_any = false;
    for record in all.filter(|path| path.extension().is_some_and(|extension| extension == CONSENT)) {
        had_any |= std::fs::remove_file(record).is_ok();
    }
    had_any
}

/// Takes back the trust given to the project that `directory` is in, in all its worktrees. Returns whether it had any.
pub fn revoke_trust(home: &Home, directory: &Path) -> bool {
    let mains = record_path(home, &project_folder(directory));
    let all = std::fs::read_dir(home.trust()).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut records: Vec<_> = all.filter(|path| path.with_extension("") == mains).collect();
    for twin in Directories::of(&directory.to_string_lossy()).iter() {
        records.push(record_path(home, own_folder(twin.as_ref())));
    }
    let mut had_any = false;
    for record in records {
        had_any |= std::fs::remove_file(record).is_ok();
    }
    had_any
}

fn has_config(folder: &Path) -> bool {
    const MARKS: [&str; 4] = [".skein", ".opencode", "opencode.json", "opencode.jsonc"];
    files::is_repository(folder) || MARKS.iter().any(|name| folder.join(name).exists())
}

/// There is one record for each directory that has a config, so that it holds in those below it too.
fn own_folder(directory: &Path) -> &Path {
    directory.ancestors().find(|above| has_config(above)).unwrap_or(directory)
}

/// As [`own_folder`], but where the main checkout has it.
fn project_folder(directory: &Path) -> PathBuf {
    let Some(linked) = Linked::around(directory) else { return own_folder(directory).into() };
    let nearest = directory.ancestors().find(|above| has_config(above) || has_config(&linked.in_main(above)));
    linked.in_main(nearest.unwrap_or(directory))
}

fn record_path(home: &Home, folder: &Path) -> PathBuf {
    home.trust().join(format!("{:016x}", host::stable_hash(folder.as_os_str().as_encoded_bytes())))
}
