//! From the terminal's bytes to keys, pastes and turns of the wheel.

use proto::PROMPT_BYTES_MAX;
use termina::event::{KeyCode, KeyEventKind, Modifiers, MouseEventKind};
use termina::{Event, Parser};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

/// No key or report is this long. The parser would hold an unfinished one for ever.
const SEQUENCE_BYTES_MAX: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Press {
    Key(KeyCode, Modifiers),
    Paste(String),
    /// It was longer than a prompt may be, and was dropped as it came.
    PasteTooLong,
    /// Rows, with up negative.
    Wheel(isize),
}

/// Pastes are collected here and not by the parser, which has no limit.
#[derive(Default)]
pub(crate) struct Decoder {
    parser: Parser,
    sequence: Vec<u8>,
    paste: Option<Vec<u8>>,
    overflowed: bool,
}

impl Decoder {
    /// Whether an escape is waiting, which is the Esc key if nothing follows it soon.
    pub(crate) fn is_undecided(&self) -> bool {
        self.sequence.first() == Some(&0x1b)
    }

    pub(crate) fn feed(&mut self, bytes: &[u8], presses: &mut Vec<Press>) {
        for &byte in bytes {
            if self.paste.is_some() {
                self.paste(byte, presses);
                continue;
            }
            // A new sequence ends the last, so that Esc followed by another key is two keys.
            if byte == 0x1b || self.sequence.len() == SEQUENCE_BYTES_MAX {
                self.settle(presses);
            }
            self.sequence.push(byte);
            self.parser.parse(&[byte], true);
            if self.sequence == PASTE_START {
                *self = Self { paste: Some(Vec::new()), ..Self::default() };
            }
            self.collect(presses);
        }
    }

    /// Nothing more is coming for now.
    pub(crate) fn settle(&mut self, presses: &mut Vec<Press>) {
        if !self.sequence.is_empty() {
            self.parser.parse(&[], false);
            self.collect(presses);
            (self.parser, self.sequence) = Default::default();
        }
    }

    fn collect(&mut self, presses: &mut Vec<Press>) {
        const WHEEL_ROWS: isize = 3;
        while let Some(event) = self.parser.pop() {
            self.sequence.clear();
            presses.extend(match event {
                Event::Key(key) if key.kind != KeyEventKind::Release => Some(Press::Key(key.code, key.modifiers)),
                Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => Some(Press::Wheel(-WHEEL_ROWS)),
                Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => Some(Press::Wheel(WHEEL_ROWS)),
                _ => None,
            });
        }
    }

    fn paste(&mut self, byte: u8, presses: &mut Vec<Press>) {
        let Some(paste) = &mut self.paste else { return };
        paste.push(byte);
        if let Some(text) = paste.strip_suffix(PASTE_END) {
            let text = || String::from_utf8_lossy(text).replace("\r\n", "\n").replace('\r', "\n");
            presses.push(if self.overflowed { Press::PasteTooLong } else { Press::Paste(text()) });
            *self = Self::default();
        } else if paste.len() >= PROMPT_BYTES_MAX + PASTE_END.len() {
            paste.drain(..PROMPT_BYTES_MAX);
            self.overflowed = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8], read: usize) -> Vec<Press> {
        let (mut decoder, mut presses) = (Decoder::default(), Vec::new());
        bytes.chunks(read).for_each(|bytes| decoder.feed(bytes, &mut presses));
        decoder.settle(&mut presses);
        presses
    }

    #[test]
    fn keys_and_pastes_survive_any_split() {
        let key = |code| Press::Key(code, Modifiers::NONE);
        let wanted = [
            key(KeyCode::Char('击')),
            Press::Paste("a\nb\n".into()),
            key(KeyCode::Escape),
            key(KeyCode::Up),
            key(KeyCode::Escape),
        ];
        for read in [1, 3, 100] {
            assert_eq!(decode("击\x1b[200~a\rb\r\n\x1b[201~\x1b\x1b[A\x1b".as_bytes(), read), wanted);
        }
    }

    #[test]
    fn a_paste_past_the_limit_is_refused_whole() {
        let bytes = [PASTE_START, &b"\r".repeat(PROMPT_BYTES_MAX + 1), PASTE_END].concat();
        assert_eq!(decode(&bytes, 4096), [Press::PasteTooLong]);
    }
}
