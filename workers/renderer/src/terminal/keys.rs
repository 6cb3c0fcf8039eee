//! From the terminal's bytes to keys, pastes and turns of the wheel.

use super::encodings::{self, Reading};
use super::selection::Button;
use domain::{PROMPT_BYTES_MAX, Weigh};
use keymap::{Chord, Key};
use termina::event::MouseEventKind;
use termina::{Event, Parser};

const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

const BACKGROUND: &[u8] = b"\x1b]11;";

/// No key or report is this long. The parser would hold an unfinished one for ever.
const SEQUENCE_BYTES_MAX: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Press {
    Key(Chord),
    Paste(String),
    /// It was longer than a prompt may be, and was dropped as it came.
    PasteTooLong,
    /// One notch, with up negative.
    Wheel(isize),
    Button(Button),
    /// The button has gone down and up on this row, with no drag between.
    Click(usize),
    Focus(bool),
    /// The terminal's answer about its background.
    IsLight(bool),
}

impl Weigh for Press {
    fn weight(&self) -> usize {
        match self {
            Self::Paste(text) => text.len(),
            _ => size_of::<Self>(),
        }
    }
}

/// Whether these bytes are a Ctrl+C and nothing else, in any encoding.
pub fn is_ctrl_c(bytes: &[u8]) -> bool {
    /// No encoding of it is longer.
    const BYTES_MAX: usize = 24;
    bytes.len() <= BYTES_MAX && matches!(encodings::read(bytes), Reading::Key(chord) if chord.control() == Some('c'))
}

/// The parser reads only reports. It has no limit for a paste, and knows too few of the encodings of keys.
#[derive(Default)]
pub(crate) struct Decoder {
    parser: Parser,
    sequence: Vec<u8>,
    /// An escape came just before the sequence. It is the Esc key, or the way in which some terminals say alt.
    is_after_escape: bool,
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
            if self.sequence.starts_with(BACKGROUND) && self.sequence.len() < SEQUENCE_BYTES_MAX {
                self.sequence.push(byte);
                if matches!(byte, 0x07 | b'\\') {
                    presses.extend(is_light(&std::mem::take(self).sequence[BACKGROUND.len()..]).map(Press::IsLight));
                }
                continue;
            }
            if byte == 0x1b && self.sequence == [0x1b] {
                self.release_escape(presses);
                self.is_after_escape = true;
                continue;
            }
            // A new sequence ends the last.
            if byte == 0x1b || self.sequence.len() == SEQUENCE_BYTES_MAX {
                self.settle(presses);
            }
            self.sequence.push(byte);
            self.read_sequence(presses);
        }
    }

    fn read_sequence(&mut self, presses: &mut Vec<Press>) {
        match encodings::read(&self.sequence) {
            Reading::Unfinished => return,
            Reading::Key(chord) if self.is_after_escape && is_cursor_key(chord) => {
                self.is_after_escape = false;
                presses.push(Press::Key(encodings::with_alt(chord)));
            }
            Reading::Key(chord) => {
                self.release_escape(presses);
                presses.push(Press::Key(chord));
            }
            Reading::Other if self.sequence == PASTE_START => {
                self.release_escape(presses);
                self.paste = Some(Vec::new());
            }
            Reading::Other => {
                self.release_escape(presses);
                self.parser.parse(&self.sequence, false);
                self.collect(presses);
                self.parser = Parser::default();
            }
        }
        self.sequence.clear();
    }

    fn release_escape(&mut self, presses: &mut Vec<Press>) {
        if std::mem::take(&mut self.is_after_escape) {
            presses.push(Press::Key(Key::Escape.into()));
        }
    }

    /// Nothing more is coming for now.
    pub(crate) fn settle(&mut self, presses: &mut Vec<Press>) {
        self.release_escape(presses);
        presses.extend(encodings::read_cut_short(&self.sequence).map(Press::Key));
        self.sequence.clear();
    }

    fn collect(&mut self, presses: &mut Vec<Press>) {
        while let Some(event) = self.parser.pop() {
            presses.extend(match event {
                Event::Mouse(mouse) => match mouse.kind {
                    MouseEventKind::ScrollUp => Some(Press::Wheel(-1)),
                    MouseEventKind::ScrollDown => Some(Press::Wheel(1)),
                    _ => Button::of(mouse).map(Press::Button),
                },
                Event::FocusIn | Event::FocusOut => Some(Press::Focus(event == Event::FocusIn)),
                _ => None,
            });
        }
    }

    fn paste(&mut self, byte: u8, presses: &mut Vec<Press>) {
        let Some(paste) = &mut self.paste else { return };
        paste.push(byte);
        if let Some(text) = paste.strip_suffix(PASTE_END) {
            let text = || pasted(text);
            presses.push(if self.overflowed { Press::PasteTooLong } else { Press::Paste(text()) });
            *self = Self::default();
        } else if paste.len() >= PROMPT_BYTES_MAX + PASTE_END.len() {
            paste.drain(..PROMPT_BYTES_MAX);
            self.overflowed = true;
        }
    }
}

/// Whether the key is always sent as a sequence, so that an escape before that stands for alt.
fn is_cursor_key(chord: Chord) -> bool {
    !chord.held.alt && !matches!(chord.key, Key::Char(_) | Key::Escape | Key::Enter | Key::Tab | Key::Backspace)
}

/// Line breaks come as CR, as CR LF, or from tmux as the sequence for a key.
fn pasted(bytes: &[u8]) -> String {
    let keys = [("\x1b[13u", "\r"), ("\x1b[13;1u", "\r"), ("\x1b[109;5u", "\r"), ("\x1b[27;5;109~", "\r")];
    let feeds = [("\x1b[106;5u", "\n"), ("\x1b[27;5;106~", "\n"), ("\r\n", "\n"), ("\r", "\n")];
    keys.iter()
        .chain(&feeds)
        .fold(String::from_utf8_lossy(bytes).into_owned(), |text, (from, to)| text.replace(from, to))
}

/// Reads an answer such as `rgb:ffff/ffff/ffff`.
fn is_light(answer: &[u8]) -> Option<bool> {
    let channels = str::from_utf8(answer).ok()?.split_once(':')?.1.split('/');
    let level = |channel: &str| u32::from_str_radix(channel.get(..2)?, 16).ok();
    let luma: Option<u32> = channels.zip([3, 6, 1]).map(|(channel, weight)| Some(level(channel)? * weight)).sum();
    Some(luma? > 1280)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::terminal) fn decode(bytes: &[u8], read: usize) -> Vec<Press> {
        let mut decoder = Decoder::default();
        let mut presses = Vec::new();
        for bytes in bytes.chunks(read) {
            decoder.feed(bytes, &mut presses);
        }
        decoder.settle(&mut presses);
        presses
    }

    #[test]
    fn keys_and_pastes_survive_any_split() {
        let key = |key: Key| Press::Key(key.into());
        let wanted = [
            key(Key::Char('击')),
            Press::Paste("a\nb\nc\n".into()),
            Press::IsLight(true),
            Press::Key("alt+up".parse().unwrap()),
            key(Key::Escape),
        ];
        for read in [1, 3, 100] {
            assert_eq!(
                decode(
                    "击\x1b[200~a\rb\r\nc\x1b[13u\x1b[201~\x1b]11;rgb:ffff/fafa/f0f0\x1b\\\x1b\x1b[A\x1b".as_bytes(),
                    read
                ),
                wanted
            );
        }
    }

    #[test]
    fn a_paste_past_the_limit_is_refused_whole() {
        let bytes = [PASTE_START, &b"\r".repeat(PROMPT_BYTES_MAX + 1), PASTE_END].concat();
        assert_eq!(decode(&bytes, 4096), [Press::PasteTooLong]);
    }
}
