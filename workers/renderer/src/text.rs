//! From a passage of a stored text to rows.

pub(crate) mod diff;
pub(crate) mod figures;
mod highlight;
mod markdown;
mod table;

pub(crate) use markdown::code_blocks;

use crate::terminal::row::Row;
use crate::terminal::style::{Fill, Ink};
use domain::TextRef;
use fence::Fences;
use highlight::Highlighter;

/// A page of a text, moved to begin and end at breaks, so that it can be laid out without the text before it.
pub(crate) struct Passage {
    pub(crate) of: TextRef,
    pub(crate) offset: u64,
    pub(crate) text: String,
    pub(crate) fences: Fences,
}

impl Passage {
    /// Where its last block of Markdown begins. What lies before that stays as it is when more comes.
    pub(crate) fn settled(&self) -> u64 {
        let mut fences = self.fences.clone();
        let mut settled = self.offset;
        let mut blank = None;
        for (at, line) in lines(&self.text, self.offset) {
            settled = blank.filter(|_| line.starts_with(|c: char| !c.is_whitespace())).unwrap_or(settled);
            blank = (line.is_empty() && fences.open.is_none()).then_some(at);
            fences.feed(line.as_bytes());
            fences.feed(b"\n");
        }
        settled
    }

    /// What follows a place that it has called [settled](Self::settled).
    pub(crate) fn after(&self, settled: u64) -> Option<Self> {
        let text =
            self.text.get(settled.checked_sub(self.offset).filter(|skipped| *skipped > 0)? as usize..)?.to_owned();
        Some(Self { of: self.of, offset: settled, text, fences: Fences::default() })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Look {
    Prompt,
    Answer,
    /// An answer that was superseded.
    Stale,
    Reasoning,
    Notice,
    Output,
    /// Shown exactly, since it is what the user approves.
    Command,
    /// The text is a diff of the file with this name.
    Diff(String),
}

/// Each line with its offset, and without its ending.
fn lines(text: &str, offset: u64) -> impl Iterator<Item = (u64, &str)> {
    text.split_inclusive('\n').scan(offset, |at, line| {
        let bare = line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line));
        Some((std::mem::replace(at, *at + line.len() as u64), bare))
    })
}

/// For a command's output: colours and titles are dropped, and a line that was overwritten shows its last state.
fn settled(line: &str) -> String {
    let last = line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default();
    let mut pieces = last.split('\x1b');
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| match piece.as_bytes() {
        [b'[', ..] => piece[1..].find(|c| ('@'..='~').contains(&c)).map_or("", |end| &piece[end + 2..]),
        [b']', ..] => piece.split_once('\x07').map_or("", |(_, after)| after),
        [b'(', b' '..=b'~', ..] => &piece[2..],
        _ => piece.strip_prefix('\\').unwrap_or(piece),
    });
    std::iter::once(first).chain(rest).collect()
}

/// `line`, wrapped to what `gutter` leaves of `width`.
pub(crate) fn beside(gutter: &Row, line: &Row, width: usize) -> Vec<Row> {
    line.wrapped(width.saturating_sub(gutter.width())).iter().map(|row| gutter.clone().then(row)).collect()
}

/// The source of the block whose fence `text` begins with. It may be in a list or a quote, so it is given without the
/// margin that its closing fence has. A block that is not closed counts only if `text` is the whole of the rest.
pub(crate) fn first_code_block(text: &str, is_whole: bool) -> Option<String> {
    let (opening, rest) = text.trim_start().split_once('\n')?;
    let fence = &opening[..opening.find(|c| c != '`' && c != '~').unwrap_or(opening.len())];
    let bare = |line: &'_ str| line.len() - line.trim_start_matches([' ', '\t', '>']).len();
    let closes = |line: &&str| {
        line[bare(line)..].strip_prefix(fence).is_some_and(|after| after.trim_matches(['`', '~', ' ']).is_empty())
    };
    let closing = rest.lines().find(closes);
    let margin = closing.map_or(0, bare);
    let code = rest.lines().take_while(|line| !closes(line)).flat_map(|line| [&line[bare(line).min(margin)..], "\n"]);
    (closing.is_some() || is_whole).then(|| code.collect())
}

pub(crate) fn output_rows(text: &str, offset: u64, width: usize) -> Vec<Row> {
    let gutter = Row::of("  │ ", Ink::Faint);
    lines(text, offset)
        .flat_map(|(at, line)| beside(&gutter, &Row::of(&settled(line), Ink::Quiet).with_web_links().at(at), width))
        .collect()
}

/// Offsets never fall from one row to the next, and stay within the passage.
pub(crate) fn rows(passage: &Passage, look: &Look, width: usize) -> Vec<Row> {
    let text = &passage.text;
    let offset = passage.offset;
    let each_line = |gutter: Row, style: crate::terminal::style::Style| -> Vec<Row> {
        lines(text, offset).flat_map(|(at, line)| beside(&gutter, &Row::of(line, style).at(at), width)).collect()
    };
    let rows = match look {
        Look::Answer => markdown::rows(passage, width),
        Look::Stale => {
            markdown::rows(passage, width).into_iter().map(|row| row.restyled(|_| Ink::Quiet.into())).collect()
        }
        Look::Prompt => {
            let rows = each_line(Row::of("┃ ", Ink::Accent), Ink::Plain.into());
            rows.into_iter().map(|row| row.filled(Fill::Panel, width)).collect()
        }
        Look::Reasoning => each_line(Row::of("  ┊ ", Ink::Faint), Ink::Quiet.italic()),
        Look::Notice => each_line(Row::of("  · ", Ink::Quiet), Ink::Quiet.into()),
        Look::Output => output_rows(text, offset, width),
        Look::Diff(name) => diff::Painter::new(name).rows(passage, width),
        Look::Command => {
            let mut shell = Highlighter::new("sh");
            let gutter = Row::of("  │ ", Ink::Warning);
            // A carriage return is shown too: to a shell it is part of a word.
            let exact = text.split_terminator('\n').zip(lines(text, offset));
            exact.flat_map(|(line, (at, _))| beside(&gutter, &shell.line(line).at(at), width)).collect()
        }
    };
    in_order(rows, passage)
}

/// As [`rows`], for a passage of a diff that `painter` has been brought up to.
pub(crate) fn diff_rows(passage: &Passage, painter: diff::Painter, width: usize) -> Vec<Row> {
    in_order(painter.rows(passage, width), passage)
}

fn in_order(mut rows: Vec<Row>, passage: &Passage) -> Vec<Row> {
    let last = passage.offset + (passage.text.len() as u64).saturating_sub(1);
    let mut floor = passage.offset;
    for row in &mut rows {
        floor = row.offset.clamp(floor, last);
        row.offset = floor;
    }
    rows
}

#[cfg(test)]
mod tests {
    #[test]
    fn output_loses_its_codes_and_progress_shows_its_last_state() {
        assert_eq!(super::settled("10%\r50%\r\x1b[1;32mdone\x1b(B\x1b[m\x1b]0;title\x07!\r"), "done!");
    }
}
