//! What came of a call: the lines that it read, the matches that it found, or the lines that it changed.
//!
//! It is counted from the stored result, so it also holds for sessions that are old or imported.

use super::reader::Reader;
use super::window::{PAGE_BYTES, Want};
use crate::terminal::row::Row;
use crate::terminal::style::Ink;
use domain::diff::{Entry, Side};
use domain::text::counted;
use domain::{TextRef, Tool, ToolState};
use std::collections::BTreeSet;

/// This is more than any of skein's own results. Past it, the count is said to be a lower bound.
const PAGES_MAX: u64 = 64;

/// The start of a line says what kind it is.
const LINE_BYTES_MAX: usize = 512;

/// A turn seldom edits a tenth as many. Past it, the count is said to be a lower bound.
const EDITED_FILES_MAX: usize = 200;

/// The sum of several calls' diffs.
#[derive(Default)]
pub(super) struct Edits {
    /// A hash of each one's name.
    files: BTreeSet<u64>,
    added: u64,
    removed: u64,
    is_cut: bool,
}

impl Edits {
    /// It is empty if nothing was edited.
    pub(super) fn describe(&self) -> Row {
        if self.files.is_empty() {
            return Row::default();
        }
        Row::of(&format!(" · {} edited ", counted(self.files.len(), "file")), Ink::Quiet)
            .and(&format!("+{}", self.added), Ink::Good)
            .and(&format!(" -{}", self.removed), Ink::Bad)
            .and(if self.is_cut { " or more" } else { "" }, Ink::Quiet)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Counting {
    LinesRead,
    Matches,
    Files,
    Changes,
}

/// The text that says what came of a call, and what to count in it.
pub(crate) fn subject(tool: &Tool) -> Option<(TextRef, Counting)> {
    if tool.state != ToolState::Succeeded {
        return None;
    }
    match (&*tool.name, tool.diff) {
        (_, Some(diff)) => Some((diff, Counting::Changes)),
        ("read", _) => Some((tool.output?, Counting::LinesRead)),
        ("grep", _) => Some((tool.output?, Counting::Matches)),
        ("glob", _) => Some((tool.output?, Counting::Files)),
        _ => None,
    }
}

/// A count that goes on as pages arrive, so that no page has to stay.
#[derive(Default)]
pub(crate) struct Tally {
    pages: u64,
    /// The start of a line whose end is in a later page.
    line: Vec<u8>,
    added: u64,
    removed: u64,
    /// A hash of the name of each file that a diff has a heading for. The pages that are read bound them.
    files: Vec<u64>,
    /// Lines of a file, each with its number.
    numbered: u64,
    /// Any other lines, but for the tool's remarks.
    plain: u64,
    is_cut: bool,
}

impl Tally {
    /// What follows the call's name and subject. It is empty if there is nothing to say.
    pub(crate) fn finish(&mut self, text: TextRef, counting: Counting, reader: &mut Reader) -> Result<Row, Want> {
        self.read(text, counting, reader)?;
        Ok(self.describe(counting))
    }

    /// Adds the diff of a call with this subject to `edits`, once all of it has been read.
    pub(super) fn add_to(
        &mut self,
        edits: &mut Edits,
        diff: TextRef,
        subject: &str,
        reader: &mut Reader,
    ) -> Result<(), Want> {
        self.read(diff, Counting::Changes, reader)?;
        if self.files.is_empty() {
            self.files.push(host::stable_hash(subject.as_bytes()));
        }
        edits.added += self.added;
        edits.removed += self.removed;
        edits.files.extend(self.files.iter().take(EDITED_FILES_MAX - edits.files.len()));
        edits.is_cut |= self.is_cut || edits.files.len() == EDITED_FILES_MAX;
        Ok(())
    }

    fn read(&mut self, text: TextRef, counting: Counting, reader: &mut Reader) -> Result<(), Want> {
        let pages = text.bytes.div_ceil(PAGE_BYTES);
        self.is_cut |= pages > PAGES_MAX;
        while self.pages < pages.min(PAGES_MAX) {
            self.feed(reader.page(text, self.pages)?.0, counting);
            self.pages += 1;
        }
        self.end_line(counting);
        Ok(())
    }

    fn feed(&mut self, bytes: &[u8], counting: Counting) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece.iter().take(LINE_BYTES_MAX - self.line.len()));
            if piece.ends_with(b"\n") {
                self.end_line(counting);
            }
        }
    }

    fn end_line(&mut self, counting: Counting) {
        let line = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_end_matches('\n');
        match counting {
            Counting::Changes => match Entry::parse(line) {
                Entry::Line(Side::New, _) => self.added += 1,
                Entry::Line(Side::Old, _) => self.removed += 1,
                Entry::File(name) => self.files.push(host::stable_hash(name.as_bytes())),
                Entry::LinesLeftOut(_) | Entry::FilesLeftOut => self.is_cut = true,
                _ => {}
            },
            Counting::LinesRead
                if after_number(line.trim_start()).is_some_and(|rest| rest.starts_with([':', '|', '→', '\t'])) =>
            {
                self.numbered += 1
            }
            Counting::Matches if is_match(line) => self.numbered += 1,
            _ if line.starts_with("[Stopped ") => self.is_cut = true,
            _ if is_remark(line) => {}
            _ => self.plain += 1,
        }
    }

    fn describe(&self, counting: Counting) -> Row {
        let words = |text: &str| Row::of(text, Ink::Quiet);
        let count = match counting {
            Counting::Changes if self.added + self.removed == 0 => return Row::default(),
            Counting::Changes => {
                Row::of(&format!("+{}", self.added), Ink::Good).and(&format!(" -{}", self.removed), Ink::Bad)
            }
            Counting::LinesRead if self.numbered == 0 => return Row::default(),
            Counting::LinesRead => words(&counted(self.numbered, "line")),
            Counting::Matches if self.numbered == 1 => words("1 match"),
            Counting::Matches if self.numbered > 1 => words(&format!("{} matches", self.numbered)),
            Counting::Matches | Counting::Files if self.plain == 0 => words("no matches"),
            Counting::Matches => words(&counted(self.plain, "result")),
            Counting::Files => words(&counted(self.plain, "file")),
        };
        words(" · ").then(&count).and(if self.is_cut { " or more" } else { "" }, Ink::Quiet)
    }
}

fn after_number(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.len() < text.len()).then_some(rest)
}

/// A match is `path:12: text`, or `  Line 12: text` from opencode. A line around one is `path-12- text`.
fn is_match(line: &str) -> bool {
    let numbered_at = |mark: &str, closing: &str| {
        let is_numbered =
            |at: &usize| after_number(&line[at + mark.len()..]).is_some_and(|rest| rest.starts_with(closing));
        line.match_indices(mark).map(|(at, _)| at).find(is_numbered)
    };
    let around = numbered_at("-", "- ");
    numbered_at("  Line ", ":") == Some(0)
        || numbered_at(":", ":").is_some_and(|at| around.is_none_or(|other| at < other))
}

fn is_remark(line: &str) -> bool {
    let is_bracketed = (line.starts_with('[') && line.ends_with(']')) || (line.starts_with('(') && line.ends_with(')'));
    line.is_empty() || is_bracketed || ["No matches", "No files", "Found "].iter().any(|start| line.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(counting: Counting, result: &str, wanted: &str) {
        for size in [1, 7, 4096] {
            let mut tally = Tally::default();
            for page in result.as_bytes().chunks(size) {
                tally.feed(page, counting);
            }
            tally.end_line(counting);
            assert_eq!(tally.describe(counting).text().trim_start_matches(" · "), wanted);
        }
    }

    #[test]
    fn results_are_counted_as_skein_and_other_agents_write_them() {
        check(Counting::LinesRead, "7: a\n8: \n[More follows: read on with offset=9.]", "2 lines");
        check(Counting::LinesRead, "     1→a\n     2\tb", "2 lines");
        check(Counting::LinesRead, "<file>\n00001| a\n\n(End of file)\n</file>", "1 line");
        check(Counting::LinesRead, "[A binary file of 3 B.]", "");
        check(Counting::Matches, "a-1- at 10:20:30\na:2: b-1- c\n[Stopped at 2 results.]\n", "1 match or more");
        check(Counting::Matches, "Found 2 matches\n/a:\n  Line 1: x\n  Line 5: x", "2 matches");
        check(Counting::Matches, "No matches.\n", "no matches");
        check(Counting::Files, "a\n[id].ts\n", "2 files");
        check(Counting::Changes, "File a\n@@ -1,2 +1,3 @@\n a\n--b\n+++c\n+d\n", "+2 -1");
    }
}
