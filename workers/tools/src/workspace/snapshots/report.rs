//! Showing the user what has changed, or would.

use super::contents::Contents;
use super::disk::Finder;
use super::record::{self, Jobs};
use super::store::Store;
use super::turn::Changes;
use super::version::{Content, Version};
use crate::files;
use domain::Weigh;
use domain::diff::{FileDiff, Hunks, Kind, Mode, Side};
use proto::request::TEXT_BYTES_MAX;
use proto::revert::RevertReport;
use proto::tasks::LinesChanged;
use proto::tools::TurnKey;
use std::io;
use std::path::{Path, PathBuf};

/// Each list of a report names this many files, and counts the rest.
const NAMES_MAX: usize = 200;

/// A sentence names this many files, and counts the rest.
const NAMES_IN_SENTENCE_MAX: usize = 10;

/// The diff of a larger file is not shown.
const SHOWN_FILE_BYTES_MAX: u64 = 2 << 20;

/// A diff has no room for more files than this, so no more are fetched for it.
const SHOWN_FILES_MAX: usize = 2000;

/// The lines of a diff may take this much. The files that come after are still named, until the whole is twice this.
const SHOWN_BYTES_MAX: usize = TEXT_BYTES_MAX as usize / 2;

/// Comparing takes time, so once this many changes have not fitted, the other files are only named.
const MISFITS_MAX: usize = 5;

/// A file's name as the user sees it.
pub(super) fn name_of(store: &Store<'_>, path: &Path) -> String {
    let inside = path.strip_prefix(&store.directory).unwrap_or(path);
    if inside.as_os_str().is_empty() {
        return ".".into();
    }
    domain::text::printable(&inside.to_string_lossy()).replace('\n', "␊")
}

pub(super) fn shortened(mut names: impl Iterator<Item = String>) -> Vec<String> {
    let mut list: Vec<_> = names.by_ref().take(NAMES_MAX).collect();
    let more = names.count();
    if more > 0 {
        list.push(format!("{more} more"));
    }
    list
}

pub(super) fn in_words(store: &Store<'_>, paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().take(NAMES_IN_SENTENCE_MAX).map(|path| name_of(store, path)).collect();
    domain::text::first_few(&names, paths.len())
}

/// One file of a diff. The side that is `now` is read from the project, and the other from a copy.
pub(super) enum Shown<'a> {
    Changed { path: &'a Path, before: &'a Version, now: &'a Version },
    Restoring { path: &'a Path, now: &'a Version, target: &'a Version },
}

/// The bytes of a version, or `None` if they are too many or are not known. A link's are its target.
fn bytes_of(version: &Version, read: impl FnOnce(&Content) -> io::Result<Vec<u8>>) -> Option<Vec<u8>> {
    match version {
        Version::File { content, .. } if content.bytes <= SHOWN_FILE_BYTES_MAX => read(content).ok(),
        Version::File { .. } | Version::Unknown { .. } => None,
        Version::Link(target) => Some(target.as_os_str().as_encoded_bytes().into()),
        _ => Some(Vec::new()),
    }
}

pub(super) fn mode_of(version: &Version) -> Option<Mode> {
    match version {
        Version::File { mode, .. } => Some(Mode::File(mode & 0o7777)),
        Version::Link(_) => Some(Mode::Link),
        Version::Unknown { .. } => Some(Mode::Unknown),
        _ => None,
    }
}

/// `None` if the file is binary, or the change is too large to show.
fn hunks_of(contents: &Contents<'_>, shown: &Shown<'_>) -> Option<Hunks> {
    let (Shown::Changed { path, before: kept, now } | Shown::Restoring { path, now, target: kept }) = *shown;
    if kept.content().zip(now.content()).is_some_and(|(kept, now)| kept.digest == now.digest) {
        return Some(Hunks::default());
    }
    let read_copy = |content: &Content| {
        let mut bytes = Vec::new();
        contents.copy(content, &mut bytes)?;
        Ok(bytes)
    };
    let kept_bytes = bytes_of(kept, read_copy)?;
    let bytes_now = bytes_of(now, |_| host::files::read_capped(path, SHOWN_FILE_BYTES_MAX))?;
    if kept_bytes.contains(&0) || bytes_now.contains(&0) {
        return None;
    }
    match shown {
        Shown::Changed { .. } => files::diff::unified(&path.to_string_lossy(), &kept_bytes, &bytes_now),
        Shown::Restoring { .. } => files::diff::unified(&path.to_string_lossy(), &bytes_now, &kept_bytes),
    }
}

/// Whether the path is in the `.git` directory of a repository in the project.
pub(super) fn is_gits_own(store: &Store<'_>, path: &Path) -> bool {
    path.strip_prefix(&store.root).is_ok_and(|inside| inside.iter().any(|name| name == ".git"))
}

/// Adds files to the report's diff, while there is room.
pub(super) fn add_diffs<'a>(
    store: &Store<'_>,
    contents: &Contents<'_>,
    files: impl Iterator<Item = Shown<'a>>,
    report: &mut RevertReport,
) {
    let mut bytes = 0;
    let mut misfits = 0;
    for (index, shown) in files.enumerate() {
        let (Shown::Changed { path, before: old, now: new } | Shown::Restoring { path, now: old, target: new }) = shown;
        if !(old.is_file_or_link() || new.is_file_or_link()) || is_gits_own(store, path) {
            continue;
        }
        if index >= SHOWN_FILES_MAX || bytes >= 2 * SHOWN_BYTES_MAX {
            report.diff.is_cut = true;
            return;
        }
        let mut hunks = if misfits < MISFITS_MAX { hunks_of(contents, &shown) } else { None };
        if hunks.take_if(|hunks| bytes + hunks.weight() > SHOWN_BYTES_MAX).is_some() {
            misfits += 1;
        }
        let file = FileDiff { name: name_of(store, path), kind: Kind::between(mode_of(old), mode_of(new)), hunks };
        bytes += file.weight();
        report.diff.files.push(file);
    }
}

/// A file that some turns changed, and that is still not as it was before them.
pub(super) struct Differing {
    pub(super) path: PathBuf,
    pub(super) before: Version,
    pub(super) now: Version,
    /// Someone else has changed it too, or may have.
    pub(super) is_shared: bool,
}

/// A sentence about the files whose differences may not all be the session's, if there are any.
pub(super) fn about_shared(store: &Store<'_>, files: &[Differing]) -> Vec<String> {
    let shared: Vec<_> = files.iter().filter(|file| file.is_shared).map(|file| file.path.clone()).collect();
    if shared.is_empty() {
        return Vec::new();
    }
    vec![format!("These may include changes by someone else: {}", in_words(store, &shared))]
}

/// What these turns changed, and sentences about all that is not known of that. `turns` are oldest first.
pub(super) fn differing(store: &Store<'_>, turns: &[TurnKey]) -> (Changes, Vec<Differing>, Vec<String>) {
    let mut whole = Changes::default();
    let mut missing = 0;
    for turn in turns {
        match record::load(store, turn, Jobs::LeaveOpen) {
            Some(changes) => whole.extend(changes),
            None => missing += 1,
        }
    }
    whole.drop_unchanged();
    let mut gaps: Vec<_> =
        whole.gaps.iter().map(|why| format!("What commands changed is not all shown, since {why}.")).collect();
    if missing > 0 {
        gaps.push(format!("There is no checkpoint for {}.", domain::text::counted(missing, "turn")));
    }
    let mut finder = Finder::new(&store.root);
    let mut files = Vec::new();
    for (path, change) in std::mem::take(&mut whole.files) {
        let now = finder.find(&path);
        let is_shown = change.before.is_file_or_link() || now.version.is_file_or_link();
        if is_shown
            && !matches!(change.before, Version::Ignored)
            && !now.is(&change.before)
            && !is_gits_own(store, &path)
        {
            let is_shared = change.doubt.is_some() || !now.is(&change.after);
            files.push(Differing { path, before: change.before, now: now.version, is_shared });
        }
    }
    (whole, files, gaps)
}

pub(super) fn diff(store: &Store<'_>, turns: &[TurnKey]) -> RevertReport {
    let (changes, files, gaps) = differing(store, turns);
    let mut contents = Contents::new(store);
    contents.fetch(&changes, files.iter().take(SHOWN_FILES_MAX).map(|file| (file.path.as_path(), &file.before)));
    let mut report = RevertReport { gaps, notes: about_shared(store, &files), ..RevertReport::default() };
    let shown = files.iter().map(|file| Shown::Changed { path: &file.path, before: &file.before, now: &file.now });
    add_diffs(store, &contents, shown, &mut report);
    report
}

/// Each file is compared and then forgotten, so a change that is too long to show is counted all the same.
pub(super) fn count_lines(store: &Store<'_>, turns: &[TurnKey]) -> LinesChanged {
    let (changes, mut files, _) = differing(store, turns);
    files.truncate(SHOWN_FILES_MAX);
    let mut contents = Contents::new(store);
    contents.fetch(&changes, files.iter().map(|file| (file.path.as_path(), &file.before)));
    let mut lines = LinesChanged::default();
    for Differing { path, before, now, .. } in &files {
        if let Some(hunks) = hunks_of(&contents, &Shown::Changed { path, before, now }) {
            lines.added += hunks.count(Side::New) as u64;
            lines.removed += hunks.count(Side::Old) as u64;
        }
    }
    lines
}
