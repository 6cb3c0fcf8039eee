//! What a session, or one call, has changed.

use crate::json::mark::Mark;
use domain::TextRef;
use domain::diff::{self, Diff, Entry, Hunks, Side};
use journal::Reader;
use serde::Serialize;

/// This is more than a tool stores. Only an imported diff can be longer, and its end is left out.
const CALL_DIFF_BYTES_MAX: u32 = 128 << 10;

#[derive(Serialize)]
pub(crate) struct FileDiff {
    file: String,
    patch: String,
    additions: usize,
    deletions: usize,
}

impl FileDiff {
    pub(crate) fn all_in(diff: &Diff) -> Vec<Self> {
        let mut files: Vec<_> = diff.files.iter().map(Self::of).collect();
        if let Some(last) = files.last_mut().filter(|_| diff.is_cut) {
            last.patch += &format!("{}\n", Entry::FilesLeftOut);
        }
        files
    }

    fn of(diff::FileDiff { name, hunks, .. }: &diff::FileDiff) -> Self {
        let count = |side| hunks.as_ref().map_or(0, |hunks| hunks.count(side));
        let lines = match hunks {
            Some(hunks) => hunks.to_string(),
            None => format!("{}\n", Entry::NotShown),
        };
        Self {
            file: name.clone(),
            patch: format!("--- {name}\n+++ {name}\n{lines}"),
            additions: count(Side::New),
            deletions: count(Side::Old),
        }
    }
}

/// What one call has changed.
#[derive(Serialize)]
pub(super) struct CallDiff {
    diff: String,
    /// Clients draw a patch from these. A call that names its one file has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<PatchedFile>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PatchedFile {
    file_path: String,
    relative_path: String,
    #[serde(rename = "type")]
    change: Change,
    patch: String,
    additions: usize,
    deletions: usize,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Change {
    Add,
    Update,
    Delete,
}

impl CallDiff {
    /// `path` is the file, if the `stored` diff names none.
    pub(super) fn of(reader: &Reader, path: &str, stored: TextRef) -> Self {
        let bytes = reader.read(stored.id, 0, CALL_DIFF_BYTES_MAX).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let files = PatchedFile::all_in(&text);
        if !files.is_empty() {
            return Self { diff: files.iter().map(|file| &*file.patch).collect(), files };
        }
        let lines = only_hunks(Hunks::parse(&text));
        // Most are valid as they are stored, and then need not be held while they wait for a client.
        let lines =
            if lines == text && bytes.len() as u64 == stored.bytes { Mark::text(stored).to_string() } else { lines };
        Self { diff: heading(path) + &lines, files }
    }
}

impl PatchedFile {
    fn all_in(text: &str) -> Vec<Self> {
        let mut changes = Vec::new();
        for entry in Entry::all_in(text) {
            match (entry, changes.last_mut()) {
                (Entry::File(_), _) => changes.push(Change::Update),
                (Entry::Kind(diff::Kind::Added(_)), Some(last)) => *last = Change::Add,
                (Entry::Kind(diff::Kind::Removed(_)), Some(last)) => *last = Change::Delete,
                _ => {}
            }
        }
        let file = |((name, hunks), change): ((&str, Hunks), Change)| Self {
            file_path: name.into(),
            relative_path: name.into(),
            change,
            additions: hunks.count(Side::New),
            deletions: hunks.count(Side::Old),
            patch: unified(name, hunks),
        };
        Hunks::parse_by_file(text).into_iter().zip(changes).map(file).collect()
    }
}

/// One file's diff, in the form that clients parse.
pub(super) fn unified(path: &str, hunks: Hunks) -> String {
    heading(path) + &only_hunks(hunks)
}

fn heading(path: &str) -> String {
    format!("--- {path}\n+++ {path}\n")
}

/// A parser refuses a sentence among the hunks, and a hunk that was cut short of the lines that it counts.
fn only_hunks(Hunks { mut list, .. }: Hunks) -> String {
    for hunk in &mut list {
        hunk.old.count = hunk.text_of(Side::Old).lines().count() as u64;
        hunk.new.count = hunk.text_of(Side::New).lines().count() as u64;
    }
    Hunks { list, ..Hunks::default() }.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_that_was_cut_counts_the_lines_that_it_has() {
        let stored = "In 3 places:\n@@ -1,9 +1,9 @@\n keep\n-old\n… and more lines (15)\n";
        assert_eq!(unified("a", Hunks::parse(stored)), "--- a\n+++ a\n@@ -1,2 +1,1 @@\n keep\n-old\n");
    }
}
