//! Writing a whole diff to a file, for the interface to page through.
//!
//! Invariant: no file is held in memory. Comparing one keeps a number for each of its lines, and no more.

mod compare;
mod line_feeds;
mod sheet;

use super::contents::Contents;
use super::disk::Finder;
use super::report::{self, Differing, mode_of, name_of};
use super::store::{self, Store};
use super::version::{Digest, Version};
use crate::worktrees::{Conversion, Pending, PendingFile};
use domain::diff::Kind;
use domain::text::{counted, size};
use proto::review::{FileKey, Review, ReviewedFile};
use proto::tasks::LinesChanged;
use proto::tools::TurnKey;
use sheet::{Sheet, Text};
use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// The interface holds the name of each.
const FILES_MAX: usize = 5000;

/// A larger file is only named. One line is held at a time, and that may be the whole file.
const FILE_BYTES_MAX: u64 = 32 << 20;

/// Git's modes for what is not an ordinary file.
const GIT_ABSENT: u32 = 0;
const GIT_LINK: u32 = 0o120000;

pub(super) fn write(store: &Store<'_>, turns: &[TurnKey], pending: Option<Pending>) -> io::Result<Review> {
    let mut review = Review::default();
    let mut contents = Contents::new(store);
    let mut files = Vec::new();
    let mut conversions = HashMap::new();
    if let Some(pending) = pending {
        (files, conversions) = to_merge(&pending, &mut contents)?;
        review.merges_into = (!files.is_empty()).then_some(pending.worktree.base);
    }
    if files.is_empty() {
        let (changes, differing, gaps) = report::differing(store, turns);
        files = differing;
        contents.fetch(&changes, files.iter().take(FILES_MAX).map(|file| (file.path.as_path(), &file.before)));
        review.notes = [gaps, report::about_shared(store, &files)].concat();
    }
    if files.len() > FILES_MAX {
        let rest = counted(files.len() - FILES_MAX, "more file");
        review
            .notes
            .push(format!("A review has room for {FILES_MAX} files. `skein diff --patch` also has the {rest}."));
        files.truncate(FILES_MAX);
    }

    let unfinished = store.scratch();
    let mut sheet = Sheet::new(unfinished.create_file()?, store.grant);
    for file in &files {
        let conversion = conversions.remove(&file.path).unwrap_or_default();
        let lines = add(&mut sheet, &name_of(store, &file.path), file, &conversion, &contents)?;
        review.files.push(ReviewedFile { key: FileKey::of(&file.path), lines });
    }
    sheet.finish()?;
    review.sheet = store.project_file(format_args!("{:016x}.review", store::random_id()));
    unfinished.keep_as(&review.sheet)?;
    Ok(review)
}

/// It fails only if the sheet cannot be written, or a file that could be read a moment ago.
fn add(
    sheet: &mut Sheet<'_>,
    name: &str,
    file: &Differing,
    conversion: &Conversion,
    contents: &Contents<'_>,
) -> io::Result<Option<LinesChanged>> {
    let Differing { path, before, now, .. } = file;
    sheet.begin_file(name, Kind::between(mode_of(before), mode_of(now)))?;
    let as_stored = |text| match conversion {
        Conversion::LineEndings => line_feeds::without_carriage_returns(text),
        Conversion::None | Conversion::Filter(_) => text,
    };
    let open_copy = || contents.open(before.content().ok_or(io::ErrorKind::NotFound)?);
    let open_old = || text_of(before, open_copy).map(as_stored);
    let open_new = || text_of(now, || host::files::open_regular(path)).map(as_stored);
    let bytes = |version: &Version| version.content().map_or(0, |content| content.bytes);
    let sizes = format!("{} before, {} now", size(bytes(before)), size(bytes(now)));

    let why_not = if let Conversion::Filter(filter) = conversion {
        format!("Not compared, since git stores it through the filter {filter}: {} now.", size(bytes(now)))
    } else if bytes(before).max(bytes(now)) > FILE_BYTES_MAX {
        format!("Too large to show: {sizes}.")
    } else if !contents.has(before) {
        "Not shown, since there is no copy of what it was.".into()
    } else {
        match open_old().and_then(|old| compare::changes(old, open_new()?)) {
            Ok(compare::Outcome::Changes(changes)) => {
                return sheet.add_lines(name, open_old()?, open_new()?, &changes).map(Some);
            }
            Ok(compare::Outcome::Binary) => format!("A binary file: {sizes}."),
            Ok(compare::Outcome::TooManyLines) => format!("Too many lines to compare: {sizes}."),
            Err(error) => format!("Not shown, since it cannot be read: {error}"),
        }
    };
    sheet.remark(&why_not)?;
    Ok(None)
}

/// A link's text is its target.
fn text_of(version: &Version, open: impl FnOnce() -> io::Result<std::fs::File>) -> io::Result<Text> {
    Ok(match version {
        Version::File { content, .. } if content.bytes > 0 => Box::new(BufReader::new(open()?.take(content.bytes))),
        Version::Link(target) => Box::new(io::Cursor::new([target.as_os_str().as_encoded_bytes(), b"\n"].concat())),
        Version::Unknown { .. } => return Err(io::Error::other("it is too large, or closed to you")),
        _ => Box::new(io::empty()),
    })
}

/// The worktree's files that are not as they are on its base, and how git converts each.
fn to_merge(
    pending: &Pending,
    contents: &mut Contents<'_>,
) -> io::Result<(Vec<Differing>, HashMap<PathBuf, Conversion>)> {
    let digest_of = |file: &PendingFile| Digest::from_hex(file.old_id.as_bytes());
    let digests = pending.files.iter().take(FILES_MAX).filter_map(digest_of).collect();
    contents.fetch_from(pending.worktree.repository.as_ref(), &digests)?;
    let root = Path::new(&pending.worktree.path).canonicalize()?;
    let mut finder = Finder::new(&root);
    let mut files = Vec::new();
    let mut conversions = HashMap::new();
    for file in &pending.files {
        let path = root.join(&file.name);
        let now = finder.find(&path).version;
        let before = match (file.old_mode, digest_of(file).and_then(|digest| contents.fetched(digest))) {
            (GIT_ABSENT, _) => Version::Absent,
            (_, None) => Version::UNREADABLE,
            (GIT_LINK, Some(content)) => {
                let mut target = Vec::new();
                contents.copy(&content, &mut target)?;
                Version::Link(OsString::from_vec(target).into())
            }
            (mode, Some(content)) => Version::File { mode: mode_before(mode, &now), content, shared_inode: None },
        };
        if !before.is_same_as(&now) {
            conversions.insert(path.clone(), file.conversion.clone());
            files.push(Differing { path, before, now, is_shared: false });
        }
    }
    Ok((files, conversions))
}

/// Git keeps only whether the owner may run a file, so no other bit counts as a change.
fn mode_before(git_mode: u32, now: &Version) -> u32 {
    match now {
        Version::File { mode, .. } if (mode ^ git_mode) & 0o100 == 0 => *mode,
        _ => git_mode & 0o777,
    }
}
