//! From one frame to the next, as the bytes that change the terminal.
//!
//! A row that has changed is written whole, from its first column and with wrapping off. So if the terminal disagrees
//! about a character's width, the damage stays in that row.

use crate::terminal::row::Row;
use crate::terminal::style::{Palette, Style};
use std::fmt::Write;

#[derive(Debug, Default)]
pub(crate) struct Frame {
    pub(crate) rows: Vec<Row>,
    /// Column and row.
    pub(crate) cursor: Option<(usize, usize)>,
    /// How many rows at the top scroll together.
    pub(crate) scrolling: usize,
}

#[derive(Default)]
pub(crate) struct Screen {
    /// `None` if what the terminal shows is unknown.
    shown: Option<(Frame, Palette)>,
}

fn looks_same(a: &Row, b: &Row) -> bool {
    a.text() == b.text() && a.runs().eq(b.runs()) && a.urls().eq(b.urls())
}

fn write_styled(row: &Row, palette: Palette, out: &mut String) {
    let mut current = Style::default();
    for (text, style) in row.runs().chain([("", Style::default())]) {
        if std::mem::replace(&mut current, style) != style {
            palette.switch_to(style, out);
        }
        out.push_str(text);
    }
}

/// A link is marked with OSC 8, which a terminal that has no links ignores.
fn write_row(row: &Row, palette: Palette, out: &mut String) {
    let mut done = 0;
    for (range, url) in row.urls() {
        write_styled(&row.slice(done..range.start), palette, out);
        done = range.end;
        let _ = write!(out, "\x1b]8;;{}\x1b\\", url.as_str());
        write_styled(&row.slice(range), palette, out);
        out.push_str("\x1b]8;;\x1b\\");
    }
    match done {
        0 => write_styled(row, palette, out),
        _ => write_styled(&row.slice(done..row.text().len()), palette, out),
    }
}

/// By how many rows `old` has moved up to become `new`, if moving it saves writing most of them.
fn shift(old: &[Row], new: &[Row]) -> Option<isize> {
    let kept = |by: isize| {
        let pairs = new.iter().skip((-by).max(0) as usize).zip(old.iter().skip(by.max(0) as usize));
        pairs.filter(|(a, b)| !a.text().is_empty() && a.text() == b.text()).count()
    };
    let still = kept(0);
    let reach = new.len() as isize / 2;
    (1..=reach).flat_map(|by| [by, -by]).take_while(|_| 2 * still < new.len()).find(|by| kept(*by) > 2 * still + 4)
}

impl Screen {
    pub(crate) fn forget(&mut self) {
        self.shown = None;
    }

    /// The rows that the terminal shows, if that is known.
    pub(crate) fn rows(&self) -> Option<&[Row]> {
        self.shown.as_ref().map(|(frame, _)| &*frame.rows)
    }

    /// Empty if nothing has changed.
    pub(crate) fn update(&mut self, frame: Frame, palette: Palette) -> String {
        let mut out = String::new();
        let mut old = match self.shown.take() {
            Some((old, was)) if was == palette && old.rows.len() == frame.rows.len() => old,
            _ => {
                out.push_str("\x1b[0m\x1b[r\x1b[?7l\x1b[2J");
                Frame { rows: vec![Row::default(); frame.rows.len()], ..Frame::default() }
            }
        };
        let region = frame.scrolling.min(old.scrolling);
        if let Some(by) = shift(&old.rows[..region], &frame.rows[..region]) {
            let count = by.unsigned_abs();
            let _ = write!(out, "\x1b[1;{region}r\x1b[{count}{}\x1b[r", if by > 0 { 'S' } else { 'T' });
            let (gone, at) = if by > 0 { (0..count, region - count) } else { (region - count..region, 0) };
            old.rows.drain(gone);
            old.rows.splice(at..at, vec![Row::default(); count]);
        }
        for (y, (row, _)) in frame.rows.iter().zip(&old.rows).enumerate().filter(|(_, (a, b))| !looks_same(a, b)) {
            let _ = write!(out, "\x1b[{};1H\x1b[K", y + 1);
            write_row(row, palette, &mut out);
        }
        if !out.is_empty() || frame.cursor != old.cursor {
            let cursor = frame.cursor.map(|(x, y)| format!("\x1b[{};{}H\x1b[?25h", y + 1, x + 1)).unwrap_or_default();
            out = format!("\x1b[?2026h\x1b[?25l{out}{cursor}\x1b[?2026l");
        }
        self.shown = Some((frame, palette));
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terminal::style::{Depth, Ink};

    #[test]
    fn scrolling_moves_rows_and_an_unchanged_frame_writes_nothing() {
        let mut screen = Screen::default();
        let palette = Palette { light: false, depth: Depth::Indexed };
        let mut show = |first: usize| {
            let rows = (first..first + 20).map(|n| Row::of(&format!("row {n}"), Ink::Plain)).collect();
            screen.update(Frame { rows, cursor: None, scrolling: 20 }, palette)
        };
        assert_eq!([0, 2, 1].map(|first| show(first).matches("row").count()), [20, 2, 1]);
        assert_eq!(show(1), "");
    }
}
