//! Changes to several files, which are made together or not at all.
//!
//! Every new content is written beside its file before any file is touched, so a full disk or a read-only file stops the
//! batch with nothing to take back. What is left is a run of renames.

use super::change::{Apply, DIFF_BYTES_KEPT, FILE_BYTES_MAX};
use super::diff;
use super::paths::real;
use super::place::Place;
use super::replace::{Beside, Staged, replace, stage};
use super::seen::Seen;
use crate::error::{Result, ToolError};
use domain::Weigh;
use domain::diff::{CallDiff, Diff, FileDiff, Kind, Mode};
use domain::text::size;
use host::Pinned;
use proto::tools::ToolResult;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// All the files are held at once, as they are and as they will be.
const HELD_BYTES_MAX: usize = 3 * FILE_BYTES_MAX;

/// What the user approves must fit a frame.
const PREVIEW_BYTES_MAX: usize = 2 << 20;

struct Entry {
    /// The path as the model first wrote it.
    name: String,
    real_path: PathBuf,
    /// `None` where there is no such file.
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
    /// The file's own, or that of the file that is moved here.
    metadata: Option<Metadata>,
}

#[derive(Default)]
pub(crate) struct Batch {
    entries: Vec<Entry>,
}

/// A step that has been taken, and what taking it back needs.
enum Done<'a> {
    Removed(&'a Entry, Beside),
    Written(&'a Entry),
}

impl Batch {
    /// The file's content, with the changes that are planned so far. `None` if it does not exist.
    pub(crate) fn content(&mut self, place: &Place<'_>, name: &str) -> Result<Option<&[u8]>> {
        Ok(self.entry(place, name)?.after.as_deref())
    }

    pub(crate) fn write(&mut self, place: &Place<'_>, name: &str, content: Vec<u8>) -> Result<()> {
        self.entry(place, name)?.after = Some(content);
        let held = self.entries.iter().flat_map(|entry| [&entry.before, &entry.after]).flatten();
        if held.map(Vec::len).sum::<usize>() > HELD_BYTES_MAX { Err(too_large()) } else { Ok(()) }
    }

    /// Returns the content that the file had.
    pub(crate) fn remove(&mut self, place: &Place<'_>, name: &str) -> Result<Vec<u8>> {
        // The rules have judged what a link leads to, and not the link.
        let path = place.resolve(name);
        let in_real_folder = path.parent().zip(path.file_name()).map(|(folder, name)| real(folder).join(name));
        if in_real_folder.unwrap_or(path).is_symlink() {
            return Err(ToolError::new(format!("{name} is a symbolic link. Remove or move it with a command.")));
        }
        let content = self.entry(place, name)?.after.take();
        content.ok_or_else(|| place.cannot("remove", name, &io::ErrorKind::NotFound.into()))
    }

    pub(crate) fn rename(&mut self, place: &Place<'_>, name: &str, new_name: &str) -> Result<()> {
        let content = self.remove(place, name)?;
        let metadata = self.entry(place, name)?.metadata.clone();
        self.entry(place, new_name)?.metadata = metadata;
        self.write(place, new_name, content)
    }

    fn entry(&mut self, place: &Place<'_>, name: &str) -> Result<&mut Entry> {
        let path = place.resolve(name);
        let real_path = place.admit_change(&path).map_err(|error| ToolError::cannot("write", name, &error))?;
        if let Some(index) = self.entries.iter().position(|entry| entry.real_path == real_path) {
            return Ok(&mut self.entries[index]);
        }
        let before = match place.read_capped(&real_path, FILE_BYTES_MAX as u64) {
            Ok(content) => Some(content),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(ToolError::cannot("change", name, &error)),
        };
        let read = self.entries.iter().map(|entry| &entry.before).chain([&before]).flatten();
        if read.map(Vec::len).sum::<usize>() > HELD_BYTES_MAX / 2 {
            return Err(too_large());
        }
        let metadata = real_path.metadata().ok();
        if let Some(twin) = self.entries.iter().find(|entry| is_same_file(entry.metadata.as_ref(), metadata.as_ref())) {
            return Err(ToolError::new(format!("{} and {name} are one file. Use one of those names.", twin.name)));
        }
        Ok(self.entries.push_mut(Entry { name: name.into(), real_path, after: before.clone(), before, metadata }))
    }

    fn changed(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.before != entry.after)
    }

    /// The changes in full, for the user to approve.
    pub(crate) fn preview(&self) -> Result<String> {
        let mut text = String::new();
        for entry in self.changed() {
            let file = entry.diff();
            text += &file.to_string();
            if text.len() > PREVIEW_BYTES_MAX || (file.hunks.is_none() && entry.after.is_some()) {
                return Err(ToolError::new(
                    "This change is too large to show for approval. Make it in smaller pieces.",
                ));
            }
        }
        Ok(text)
    }

    fn stored_diff(&self) -> Diff {
        let mut diff = Diff::default();
        for entry in self.changed() {
            let mut file = entry.diff();
            file.hunks = file.hunks.map(|hunks| hunks.shortened(DIFF_BYTES_KEPT.saturating_sub(diff.weight())));
            diff.files.push(file);
        }
        diff
    }

    fn make_changes(&self) -> Result<()> {
        let mut steps = Vec::new();
        for entry in self.changed() {
            let staged = entry.after.as_ref().map(|content| stage(&entry.real_path, content, entry.metadata.as_ref()));
            steps.push((entry, staged.transpose().map_err(|error| entry.cannot_change(&error))?));
        }
        // A file is removed last, so that a kill in the middle of a move leaves two copies and not none.
        steps.sort_by_key(|(_, staged)| staged.is_none());
        let mut done = Vec::new();
        for (entry, staged) in steps {
            if let Err(error) = take_step(entry, staged, &mut done) {
                take_back(done)?;
                return Err(entry.cannot_change(&error));
            }
        }
        Ok(())
    }
}

impl Apply for Batch {
    fn files(&self) -> Vec<(PathBuf, Option<&[u8]>)> {
        self.changed().map(|entry| (entry.real_path.clone(), entry.after.as_deref())).collect()
    }

    fn apply(&self, place: &Place<'_>) -> Result<ToolResult> {
        if self.changed().next().is_none() {
            return Err(ToolError::new("Nothing was changed: the files are already as the patch would leave them."));
        }
        let mut known: Vec<_> = self.changed().map(|entry| Seen::of(place, &entry.real_path)).collect();
        known.retain(|seen| !seen.is_stale());
        let above = self.changed().flat_map(|entry| entry.real_path.ancestors().skip(1));
        let new_folders: Vec<_> = above.filter(|folder| !folder.exists()).collect();
        if let Err(error) = self.make_changes() {
            for folder in new_folders {
                let _ = fs::remove_dir(folder);
            }
            return Err(error);
        }
        for seen in known {
            seen.note();
        }
        let lines: Vec<_> = self.changed().map(|entry| format!("{} {}", entry.letter(), entry.name)).collect();
        let diff = Some(CallDiff::Files(self.stored_diff()).into());
        Ok(ToolResult { diff, ..ToolResult::success(format!("Applied:\n{}", lines.join("\n"))) })
    }
}

impl Entry {
    fn letter(&self) -> char {
        match (&self.before, &self.after) {
            (None, _) => 'A',
            (_, None) => 'D',
            _ => 'M',
        }
    }

    fn diff(&self) -> FileDiff {
        let mode = self.metadata.as_ref().map_or(Mode::Unknown, |metadata| Mode::File(metadata.mode() & 0o7777));
        let kind = Kind::between(self.before.is_some().then_some(mode), self.after.is_some().then_some(mode));
        let before = self.before.as_deref().unwrap_or_default();
        let hunks = match &self.after {
            None if before.contains(&0) => None,
            after => diff::unified(&self.name, before, after.as_deref().unwrap_or_default()),
        };
        FileDiff { name: self.name.clone(), kind, hunks }
    }

    fn cannot_change(&self, error: &io::Error) -> ToolError {
        ToolError::new(format!("No file was changed. {}", ToolError::cannot("change", &self.name, error)))
    }
}

fn is_same_file(one: Option<&Metadata>, other: Option<&Metadata>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one.dev() == other.dev() && one.ino() == other.ino())
}

fn too_large() -> ToolError {
    let limit = size(HELD_BYTES_MAX as u64 / 2);
    ToolError::new(format!("The files are over {limit} together. Change them with several patches."))
}

fn take_step<'a>(entry: &'a Entry, staged: Option<Staged<'_>>, done: &mut Vec<Done<'a>>) -> io::Result<()> {
    match staged {
        None => done.push(Done::Removed(entry, Beside::set_aside(&entry.real_path)?)),
        Some(staged) => {
            // A write in place that fails may have written a part.
            done.push(Done::Written(entry));
            staged.commit()?;
        }
    }
    Ok(())
}

fn take_back(done: Vec<Done<'_>>) -> Result<()> {
    let mut outcome = Ok(());
    for step in done.into_iter().rev() {
        let (entry, restored) = match step {
            Done::Removed(entry, aside) => (entry, aside.put_in_place()),
            Done::Written(entry) => (entry, restore(&entry.real_path, entry.before.as_deref())),
        };
        if let Err(error) = restored {
            let why = format!("the patch failed, and {} could not be put back ({error})", entry.name);
            outcome = Err(ToolError::OutcomeUnknown(why));
        }
    }
    outcome
}

fn restore(real_path: &Path, content: Option<&[u8]>) -> io::Result<()> {
    let pinned = Pinned::at(real_path)?;
    let now = pinned.open_to_read().and_then(|file| host::files::read_open_capped(file, HELD_BYTES_MAX as u64));
    match content {
        _ if now.ok().as_deref() == content => Ok(()),
        Some(content) => replace(real_path, content),
        None => pinned.remove_beside(real_path.file_name().unwrap_or_default()),
    }
}
