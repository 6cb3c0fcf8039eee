//! What a shell's editing keys do to a text.

use super::lines::{grapheme_after, grapheme_before, line_around};
use keymap::{Chord, Key};
use std::ops::Range;

pub(super) enum Step {
    MoveTo(usize),
    Delete(Range<usize>),
    /// Deletes, and keeps the text to be put back.
    Kill(Range<usize>),
    PutBack,
    Undo,
}

/// The key is one that types nothing, and the cursor is at `at`.
pub(super) fn step(text: &str, at: usize, chord: Chord) -> Option<Step> {
    let line = line_around(text, at);
    let left = grapheme_before(text, at);
    let right = grapheme_after(text, at);
    let word_left =
        |is_word: fn(char) -> bool| text[..at].trim_end_matches(|c| !is_word(c)).trim_end_matches(is_word).len();
    let word_right = || text.len() - text[at..].trim_start_matches(|c| !is_word(c)).trim_start_matches(is_word).len();
    let by_word = chord.held.ctrl || chord.held.alt;
    Some(match (chord.lowercase().key, chord.held.ctrl) {
        (Key::Left, _) | (Key::Char('b'), false) if by_word => Step::MoveTo(word_left(is_word)),
        (Key::Right, _) | (Key::Char('f'), false) if by_word => Step::MoveTo(word_right()),
        (Key::Left | Key::Char('b'), _) => Step::MoveTo(left),
        (Key::Right | Key::Char('f'), _) => Step::MoveTo(right),
        (Key::Home, _) | (Key::Char('a'), true) => Step::MoveTo(line.start),
        (Key::End, _) | (Key::Char('e'), true) => Step::MoveTo(line.end),
        (Key::Backspace, _) if by_word => Step::Kill(word_left(is_word)..at),
        (Key::Delete, _) | (Key::Char('d'), false) if by_word => Step::Kill(at..word_right()),
        (Key::Backspace, _) | (Key::Char('h'), true) => Step::Delete(left..at),
        (Key::Delete, _) | (Key::Char('d'), true) => Step::Delete(at..right),
        (Key::Char('w'), true) => Step::Kill(word_left(|c| !c.is_whitespace())..at),
        (Key::Char('u'), true) => Step::Kill(line.start.min(left)..at),
        (Key::Char('k'), true) => Step::Kill(at..line.end.max(right)),
        (Key::Char('y'), true) => Step::PutBack,
        // Terminals have four ways to send ctrl+_.
        (Key::Char('_' | '7' | '-' | '/'), true) => Step::Undo,
        _ => return None,
    })
}

/// A fold counts as a word, so that deleting the word after one does not take the fold too.
fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '\u{fffc}'
}
