//! The text of a review. Each hunk is small, and says what comment or string it begins inside.

use super::compare::Change;
use crate::files::diff::CONTEXT_LINES;
use domain::diff::{Entry, Hunk, Kind, Openers, Side, Span};
use domain::text::{head, size};
use proto::Grant;
use proto::tasks::LinesChanged;
use std::fs::File;
use std::io::{self, BufRead, BufWriter, Write};
use syntax::Lexer;

/// A hunk is ended once it has this many lines. Old and new lines come in runs of as many, so that they stay together.
const RUN_LINES: usize = 40;

/// A longer line is cut. This much fills a small screen.
const LINE_BYTES_MAX: usize = 2000;

/// Once a sheet has this much, files are only counted. The interface keeps a few bytes for each hunk.
const LINES_MAX: usize = 500_000;
const BYTES_MAX: usize = 64 << 20;

pub(super) type Text = Box<dyn BufRead>;

/// One version of a file, which is read once from its top.
struct Reading {
    text: Text,
    lexer: Lexer,
    lines_read: usize,
}

impl Reading {
    /// The line has its line feed. `None` at the end.
    fn next(&mut self) -> io::Result<Option<String>> {
        let mut bytes = Vec::new();
        if self.text.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        self.lexer.skip(line.trim_end_matches('\n'));
        self.lines_read += 1;
        Ok(Some(line))
    }

    fn skip_to(&mut self, line: usize) -> io::Result<()> {
        while self.lines_read < line && self.next()?.is_some() {}
        Ok(())
    }
}

/// The two versions of a file, and the hunk that is being filled from them.
struct Pair {
    old: Reading,
    new: Reading,
    hunk: Option<Hunk>,
    old_count: usize,
    new_count: usize,
}

pub(super) struct Sheet<'a> {
    out: BufWriter<File>,
    grant: &'a Grant,
    lines: usize,
    bytes: usize,
}

impl<'a> Sheet<'a> {
    /// The grant's keys are taken out of all that is written.
    pub(super) fn new(file: File, grant: &'a Grant) -> Self {
        Self { out: BufWriter::with_capacity(64 << 10, file), grant, lines: 0, bytes: 0 }
    }

    pub(super) fn begin_file(&mut self, name: &str, kind: Kind) -> io::Result<()> {
        let mut name = name.to_owned();
        self.grant.redact(&mut name);
        writeln!(self.out, "{}", Entry::File(&name))?;
        if kind != Kind::Modified {
            writeln!(self.out, "{}", Entry::Kind(kind))?;
        }
        Ok(())
    }

    pub(super) fn remark(&mut self, words: &str) -> io::Result<()> {
        writeln!(self.out, "{}", Entry::Remark(&words.replace('\n', " ")))
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn is_full(&self) -> bool {
        self.lines >= LINES_MAX || self.bytes >= BYTES_MAX
    }

    /// The count is of all the changes, also those that there was no room for.
    pub(super) fn add_lines(
        &mut self,
        name: &str,
        old: Text,
        new: Text,
        changes: &[Change],
    ) -> io::Result<LinesChanged> {
        let [old, new] = [old, new].map(|text| Reading { text, lexer: Lexer::new(name), lines_read: 0 });
        let mut pair = Pair { old, new, hunk: None, old_count: 0, new_count: 0 };
        for near in changes.chunk_by(|one, next| next.old.start - one.old.end <= 2 * CONTEXT_LINES) {
            if !self.is_full() {
                self.add_group(&mut pair, near)?;
            }
        }
        if self.is_full() {
            self.remark("The review has no room for more lines. `skein diff --patch` has them all.")?;
        }
        Ok(LinesChanged {
            added: changes.iter().map(|change| change.new.len() as u64).sum(),
            removed: changes.iter().map(|change| change.old.len() as u64).sum(),
        })
    }

    /// Adds changes that lie so close that all the lines between them are shown.
    fn add_group(&mut self, pair: &mut Pair, changes: &[Change]) -> io::Result<()> {
        pair.old.skip_to(changes[0].old.start.saturating_sub(CONTEXT_LINES))?;
        pair.new.skip_to(changes[0].new.start.saturating_sub(CONTEXT_LINES))?;
        for change in changes {
            self.add_run(pair, Side::Both, change.old.start.saturating_sub(pair.old.lines_read))?;
            for done in (0..change.old.len().max(change.new.len())).step_by(RUN_LINES) {
                if pair.old_count.max(pair.new_count) >= RUN_LINES {
                    self.end_hunk(pair)?;
                }
                self.add_run(pair, Side::Old, change.old.len().saturating_sub(done).min(RUN_LINES))?;
                self.add_run(pair, Side::New, change.new.len().saturating_sub(done).min(RUN_LINES))?;
                if self.is_full() {
                    return self.end_hunk(pair);
                }
            }
        }
        self.add_run(pair, Side::Both, CONTEXT_LINES)?;
        self.end_hunk(pair)
    }

    fn add_run(&mut self, pair: &mut Pair, side: Side, count: usize) -> io::Result<()> {
        let hunk = pair.hunk.get_or_insert_with(|| {
            let openers = Openers { old: &pair.old.lexer.opener(), new: &pair.new.lexer.opener() };
            Hunk::new(Span::of(0..0), Span::of(0..0)).inside(openers)
        });
        for _ in 0..count {
            let old = if side == Side::New { None } else { pair.old.next()? };
            let new = if side == Side::Old { None } else { pair.new.next()? };
            pair.old_count += usize::from(old.is_some());
            pair.new_count += usize::from(new.is_some());
            let Some(mut line) = new.or(old) else { break };
            self.grant.redact(&mut line);
            if line.len() > LINE_BYTES_MAX {
                line = format!("{}… (cut: the line has {})\n", head(&line, LINE_BYTES_MAX), size(line.len() as u64));
            }
            hunk.push(side, &line);
            self.lines += 1;
            self.bytes += line.len();
        }
        Ok(())
    }

    fn end_hunk(&mut self, pair: &mut Pair) -> io::Result<()> {
        let Some(mut hunk) = pair.hunk.take() else { return Ok(()) };
        hunk.old = Span::of(pair.old.lines_read - pair.old_count..pair.old.lines_read);
        hunk.new = Span::of(pair.new.lines_read - pair.new_count..pair.new.lines_read);
        pair.old_count = 0;
        pair.new_count = 0;
        write!(self.out, "{hunk}")
    }
}

#[cfg(test)]
mod tests {
    use super::super::compare::{self, Outcome};
    use super::*;
    use crate::fixture::Project;
    use domain::diff::Hunks;

    fn hunks_between(old: &str, new: &str) -> Hunks {
        let Ok(Outcome::Changes(changes)) = compare::changes(old.as_bytes(), new.as_bytes()) else { panic!("no text") };
        let project = Project::with(&[]);
        let grant = Grant::default();
        let mut sheet = Sheet::new(File::create(project.path("sheet")).unwrap(), &grant);
        let text = |text: &str| Box::new(io::Cursor::new(text.to_owned()));
        sheet.add_lines("a.py", text(old), text(new), &changes).unwrap();
        sheet.finish().unwrap();
        Hunks::parse(&std::fs::read_to_string(project.path("sheet")).unwrap())
    }

    #[test]
    fn the_hunks_are_small_and_turn_the_old_text_into_the_new() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut old = String::new();
            let mut new = String::new();
            for _ in 0..random.usize(..12) {
                let length = random.choice([1, 2, 7, 100]).unwrap();
                let run: String = (0..length).map(|_| format!("{}\n", random.u8(..60))).collect();
                let side = random.choice([Side::Old, Side::New, Side::Both]).unwrap();
                old += if side == Side::New { "" } else { &run };
                new += if side == Side::Old { "" } else { &run };
            }
            new += random.choice(["", "no line feed"]).unwrap();

            let lines: Vec<_> = old.split_inclusive('\n').collect();
            let mut patched = String::new();
            let mut done = 0;
            for hunk in hunks_between(&old, &new).list {
                let start = hunk.old.lines_before() as usize;
                patched += &lines[done..start].concat();
                done = start + hunk.old.count as usize;
                assert_eq!(hunk.text_of(Side::Old), lines[start..done].concat(), "seed {seed}");
                assert_eq!(hunk.new.lines_before() as usize, patched.lines().count(), "seed {seed}");
                assert!(hunk.old.count.max(hunk.new.count) as usize <= 3 * RUN_LINES, "seed {seed}");
                patched += &hunk.text_of(Side::New);
            }
            assert_eq!(patched + &lines[done..].concat(), new, "seed {seed}");
        }
    }
}
