//! The file that `tools` has written a review into, and an index of its pages.
//!
//! Invariant: the file has no name any more and never changes. So it is a value like any other, only not in memory.

use domain::diff::{Entry, Kind};
use proto::review::{FileKey, Review};
use proto::tasks::LinesChanged;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;

/// The list of files is laid out this many at a time.
pub(super) const LISTED_PER_PAGE: usize = 50;

pub(crate) struct Sheet {
    file: File,
    pub(super) pages: Vec<Page>,
    pub(crate) files: Vec<Listed>,
    pub(crate) merges_into: Option<String>,
    pub(crate) notes: Vec<String>,
}

pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) key: FileKey,
    pub(crate) kind: Kind,
    /// `None` if its lines are not shown.
    pub(crate) lines: Option<LinesChanged>,
    /// The page that has its heading.
    pub(super) page: usize,
}

/// What can be laid out by itself.
#[derive(Clone, Copy)]
pub(super) enum Page {
    Notes,
    /// The list of files, from this one.
    List(u32),
    Comments,
    /// Some bytes of the file.
    Text {
        offset: u32,
        length: u32,
        file: u32,
        start: Start,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    File,
    FirstHunk,
    LaterHunk,
    /// It goes on where the page before ends.
    SameHunk,
}

impl Sheet {
    /// Takes the file over, and reads through it once.
    pub(crate) fn open(review: Review) -> io::Result<Self> {
        let file = File::open(&review.sheet)?;
        fs::remove_file(&review.sheet)?;
        let mut pages = vec![Page::Notes];
        pages.extend((0..review.files.len() as u32).step_by(LISTED_PER_PAGE).map(Page::List));
        pages.push(Page::Comments);

        let mut files: Vec<Listed> = Vec::with_capacity(review.files.len());
        let mut reader = BufReader::with_capacity(32 << 10, &file);
        let mut line = Vec::new();
        let mut offset = 0;
        // This is where in the old version the file's last hunk ended.
        let mut hunk_end = None;
        while reader.read_until(b'\n', &mut line)? > 0 {
            let heading =
                if matches!(line[0], b'+' | b'-' | b' ') { "".into() } else { String::from_utf8_lossy(&line) };
            let start = match (Entry::parse(heading.trim_end_matches('\n')), review.files.get(files.len())) {
                (Entry::File(name), Some(about)) => {
                    let name = name.into();
                    files.push(Listed {
                        name,
                        key: about.key,
                        kind: Kind::Modified,
                        lines: about.lines,
                        page: pages.len(),
                    });
                    hunk_end = None;
                    Some(Start::File)
                }
                (Entry::Kind(kind), _) if let Some(listed) = files.last_mut() => {
                    listed.kind = kind;
                    None
                }
                (Entry::Hunk { old, .. }, _) => Some(match hunk_end.replace(old.lines_before() + old.count) {
                    None => Start::FirstHunk,
                    Some(end) if end == old.lines_before() => Start::SameHunk,
                    Some(_) => Start::LaterHunk,
                }),
                _ => None,
            };
            if let Some((start, file)) = start.zip(files.len().checked_sub(1)) {
                pages.push(Page::Text { offset, length: 0, file: file as u32, start });
            }
            if let Some(Page::Text { length, .. }) = pages.last_mut() {
                *length += line.len() as u32;
            }
            offset += line.len() as u32;
            line.clear();
        }
        pages.shrink_to_fit();
        Ok(Self { file, pages, files, merges_into: review.merges_into, notes: review.notes })
    }

    /// If the disk fails, the text is a remark that says so.
    pub(super) fn read(&self, offset: u32, length: u32) -> String {
        let mut bytes = vec![0; length as usize];
        match self.file.read_exact_at(&mut bytes, offset.into()) {
            Ok(()) => String::from_utf8_lossy(&bytes).into(),
            Err(error) => format!("This part cannot be read: {error}. Open the review again."),
        }
    }

    pub(crate) fn total(&self) -> LinesChanged {
        let all = || self.files.iter().filter_map(|file| file.lines);
        LinesChanged { added: all().map(|lines| lines.added).sum(), removed: all().map(|lines| lines.removed).sum() }
    }
}
