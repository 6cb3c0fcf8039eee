//! Changes to files, for the user to read.
//!
//! A [`Diff`] has a [`FileDiff`] for each file, and the changed lines of one file are its [`Hunks`]. Where a diff is
//! stored or printed, each of its lines is an [`Entry`]. That is the only code that writes or reads such text.

mod entry;
#[cfg(test)]
mod tests;

pub use entry::{Entry, Openers};

use crate::Weigh;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Display};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    /// More files have changed than there was room for.
    pub is_cut: bool,
}

/// What one call has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CallDiff {
    /// The call's summary names the file.
    OneFile(Hunks),
    Files(Diff),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub name: String,
    pub kind: Kind,
    /// `None` if the file is binary, or the change is too large to show.
    pub hunks: Option<Hunks>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Added(Mode),
    Removed(Mode),
    Modified,
    /// Its lines may have changed too.
    ModeChanged {
        old: Mode,
        new: Mode,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mode {
    /// A file with these permission bits.
    File(u32),
    /// A symbolic link, whose one line is its target.
    Link,
    /// A file that could not be read.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hunks {
    /// `None` if the hunks compare the whole file with what it was.
    pub stand_in: Option<StandIn>,
    pub list: Vec<Hunk>,
    /// How many lines were cut from the end.
    pub lines_left_out: u64,
}

/// What is shown when the real change is too widespread.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum StandIn {
    /// One replacement, which is made in this many places.
    Places(u64),
    /// The new content alone.
    NewContent,
}

/// Some changed lines, with the unchanged ones around them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    pub old: Span,
    pub new: Span,
    /// See [`Openers`] for these two.
    old_opener: String,
    new_opener: String,
    /// The lines are kept as entries end to end, since a string for each would take several times the memory.
    lines: String,
}

/// The lines of a file that a hunk covers. They are numbered from 1, and an empty span has the number of the line before.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub first: u64,
    pub count: u64,
}

/// Which version of the file has a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Old,
    New,
    Both,
}

impl Kind {
    /// A mode is `None` where there is no such file.
    pub fn between(old: Option<Mode>, new: Option<Mode>) -> Self {
        match (old, new) {
            (None, Some(new)) => Self::Added(new),
            (Some(old), None) => Self::Removed(old),
            (Some(Mode::Unknown), _) | (_, Some(Mode::Unknown)) => Self::Modified,
            (Some(old), Some(new)) if old != new => Self::ModeChanged { old, new },
            _ => Self::Modified,
        }
    }
}

impl Span {
    /// `lines` are numbered from 0.
    pub fn of(lines: std::ops::Range<usize>) -> Self {
        Self { first: (lines.start + usize::from(!lines.is_empty())) as u64, count: lines.len() as u64 }
    }

    /// How many of the file's lines come before it.
    pub fn lines_before(self) -> u64 {
        self.first.saturating_sub((self.count > 0).into())
    }
}

impl Hunk {
    pub fn new(old: Span, new: Span) -> Self {
        Self { old, new, old_opener: String::new(), new_opener: String::new(), lines: String::new() }
    }

    pub fn inside(self, openers: Openers<'_>) -> Self {
        Self { old_opener: openers.old.into(), new_opener: openers.new.into(), ..self }
    }

    /// Adds one line as its file has it: with its line feed, unless it is a last line that has none.
    pub fn push(&mut self, side: Side, line: &str) {
        self.push_entry(Entry::Line(side, line.strip_suffix('\n').unwrap_or(line)));
        if !line.ends_with('\n') {
            self.push_entry(Entry::NoNewline);
        }
    }

    fn push_entry(&mut self, entry: Entry<'_>) {
        self.lines += &entry.to_string();
        self.lines.push('\n');
    }

    /// This part of the file in one of its versions.
    pub fn text_of(&self, wanted: Side) -> String {
        let mut text = String::new();
        let mut was_wanted = false;
        for entry in Entry::all_in(&self.lines) {
            match entry {
                Entry::Line(side, line) if side == wanted || side == Side::Both => {
                    text.push_str(line);
                    text.push('\n');
                    was_wanted = true;
                }
                Entry::NoNewline if was_wanted => _ = text.pop(),
                _ => was_wanted = false,
            }
        }
        text
    }

    fn heading(&self) -> Entry<'_> {
        Entry::Hunk { old: self.old, new: self.new, inside: Openers { old: &self.old_opener, new: &self.new_opener } }
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        [self.heading()].into_iter().chain(Entry::all_in(&self.lines))
    }
}

impl Hunks {
    /// Reads a stored diff of one file. Its name, and any remarks around it, are passed over.
    pub fn parse(text: &str) -> Self {
        let mut hunks = Self::default();
        for entry in Entry::all_in(text) {
            hunks.add(entry);
        }
        hunks
    }

    /// Reads a stored diff that names its files. Gives each name with its hunks.
    pub fn parse_by_file(text: &str) -> Vec<(&str, Self)> {
        let mut files = Vec::new();
        for entry in Entry::all_in(text) {
            if let Entry::File(name) = entry {
                files.push((name, Self::default()));
            } else if let Some((_, hunks)) = files.last_mut() {
                hunks.add(entry);
            }
        }
        files
    }

    fn add(&mut self, entry: Entry<'_>) {
        match (entry, self.list.last_mut()) {
            (Entry::StandIn(stand_in), _) => self.stand_in = Some(stand_in),
            (Entry::Hunk { old, new, inside }, _) => self.list.push(Hunk::new(old, new).inside(inside)),
            (Entry::Line(..) | Entry::NoNewline, Some(hunk)) => hunk.push_entry(entry),
            (Entry::LinesLeftOut(count), _) => self.lines_left_out = count,
            _ => {}
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let hunks = self.list.iter().flat_map(Hunk::entries);
        let left_out = (self.lines_left_out > 0).then_some(Entry::LinesLeftOut(self.lines_left_out));
        self.stand_in.map(Entry::StandIn).into_iter().chain(hunks).chain(left_out)
    }

    /// How many lines are on this side, and on no other.
    pub fn count(&self, wanted: Side) -> usize {
        self.entries().filter(|entry| matches!(entry, Entry::Line(side, _) if *side == wanted)).count()
    }

    /// As many whole lines as fit in about `bytes_max`. The rest are counted.
    pub fn shortened(&self, bytes_max: usize) -> Self {
        let mut kept = Self::default();
        let mut left_out = self.lines_left_out;
        let mut bytes = 0;
        for entry in self.entries() {
            bytes += entry.to_string().len() + 1;
            if bytes <= bytes_max {
                kept.add(entry);
            } else if matches!(entry, Entry::Line(..)) {
                left_out += 1;
            }
        }
        Self { lines_left_out: left_out, ..kept }
    }

    /// Lets `rewrite` change the text of each line, as is done to take keys out.
    pub fn rewrite(&mut self, rewrite: impl Fn(&mut String)) {
        for hunk in &mut self.list {
            for entry in Entry::all_in(&std::mem::take(&mut hunk.lines)) {
                if let Entry::Line(side, line) = entry {
                    let mut line = line.to_owned();
                    rewrite(&mut line);
                    hunk.push_entry(Entry::Line(side, &line));
                } else {
                    hunk.push_entry(entry);
                }
            }
        }
    }
}

impl FileDiff {
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let kind = (self.kind != Kind::Modified).then_some(Entry::Kind(self.kind));
        let not_shown = self.hunks.is_none().then_some(Entry::NotShown);
        let hunks = self.hunks.iter().flat_map(Hunks::entries);
        [Entry::File(&self.name)].into_iter().chain(kind).chain(not_shown).chain(hunks)
    }
}

impl Diff {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.is_cut
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.files.iter().flat_map(FileDiff::entries).chain(self.is_cut.then_some(Entry::FilesLeftOut))
    }

    /// Lets `rewrite` change each name, and the text of each line.
    pub fn rewrite(&mut self, rewrite: impl Fn(&mut String)) {
        for file in &mut self.files {
            rewrite(&mut file.name);
            if let Some(hunks) = &mut file.hunks {
                hunks.rewrite(&rewrite);
            }
        }
    }
}

impl CallDiff {
    /// Lets `rewrite` change each name, and the text of each line.
    pub fn rewrite(&mut self, rewrite: impl Fn(&mut String)) {
        match self {
            Self::OneFile(hunks) => hunks.rewrite(rewrite),
            Self::Files(diff) => diff.rewrite(rewrite),
        }
    }
}

fn write_lines<'a>(formatter: &mut fmt::Formatter<'_>, entries: impl Iterator<Item = Entry<'a>>) -> fmt::Result {
    for entry in entries {
        writeln!(formatter, "{entry}")?;
    }
    Ok(())
}

impl Display for Hunk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n{}", self.heading(), self.lines)
    }
}

impl Display for Hunks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_lines(formatter, self.entries())
    }
}

impl Display for FileDiff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_lines(formatter, self.entries())
    }
}

impl Display for Diff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_lines(formatter, self.entries())
    }
}

impl Display for CallDiff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OneFile(hunks) => hunks.fmt(formatter),
            Self::Files(diff) => diff.fmt(formatter),
        }
    }
}

impl Weigh for CallDiff {
    fn weight(&self) -> usize {
        match self {
            Self::OneFile(hunks) => hunks.weight(),
            Self::Files(diff) => diff.weight(),
        }
    }
}

impl Weigh for Hunks {
    fn weight(&self) -> usize {
        self.list.iter().map(|hunk| size_of::<Hunk>() + hunk.lines.len()).sum()
    }
}

impl Weigh for FileDiff {
    fn weight(&self) -> usize {
        self.name.len() + self.hunks.as_ref().map_or(0, Hunks::weight)
    }
}

impl Weigh for Diff {
    fn weight(&self) -> usize {
        self.files.iter().map(|file| size_of::<FileDiff>() + file.weight()).sum()
    }
}
