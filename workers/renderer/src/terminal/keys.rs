//! From the terminal's bytes to keys, pastes and turns of the wheel.

use super::selection::Button;
use domain::{PROMPT_BYTES_MAX, Weigh};
use keymap::{Chord, Key};
use termina::event::KeyEvent;
use termina::event::{KeyCode, KeyEventKind, Modifiers, MouseEventKind};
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
            if self.sequence.starts_with(BACKGROUND) && self.sequence.len() < SEQUENCE_BYTES_MAX {
                self.sequence.push(byte);
                if matches!(byte, 0x07 | b'\\') {
                    presses.extend(is_light(&std::mem::take(self).sequence[BACKGROUND.len()..]).map(Press::IsLight));
                }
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
            self.parser = Parser::default();
            self.sequence.clear();
        }
    }

    fn collect(&mut self, presses: &mut Vec<Press>) {
        while let Some(event) = self.parser.pop() {
            self.sequence.clear();
            presses.extend(match event {
                Event::Key(key) if key.kind != KeyEventKind::Release => chord(key).map(Press::Key),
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

fn chord(event: KeyEvent) -> Option<Chord> {
    let key = match event.code {
        KeyCode::Char(c) => Key::Char(c),
        KeyCode::Function(number) => Key::Function(number),
        KeyCode::Enter => Key::Enter,
        KeyCode::Escape => Key::Escape,
        KeyCode::Tab | KeyCode::BackTab => Key::Tab,
        KeyCode::Backspace => Key::Backspace,
        KeyCode::Delete => Key::Delete,
        KeyCode::Up => Key::Up,
        KeyCode::Down => Key::Down,
        KeyCode::Left => Key::Left,
        KeyCode::Right => Key::Right,
        KeyCode::Home => Key::Home,
        KeyCode::End => Key::End,
        KeyCode::PageUp => Key::PageUp,
        KeyCode::PageDown => Key::PageDown,
        _ => return None,
    };
    // The command key's shortcuts are the terminal's own.
    if event.modifiers.contains(Modifiers::SUPER) {
        return None;
    }
    let held = keymap::Modifiers {
        ctrl: event.modifiers.contains(Modifiers::CONTROL),
        alt: event.modifiers.contains(Modifiers::ALT),
        shift: event.modifiers.contains(Modifiers::SHIFT) || event.code == KeyCode::BackTab,
    };
    Some(Chord::new(key, held))
}

/// Line breaks come as CR, as CR LF, or from tmux as the sequence for a key.
fn pasted(bytes: &[u8]) -> String {
    let keys = [("\x1b[13u", "\r"), ("\x1b[13;1u", "\r"), ("\x1b[109;5u", "\r"), ("\x1b[27;5;109~", "\r")];
    let feeds = [("\x1b[106;5u", "\n"), ("\x1b[27;5;106~", "\n"), ("\r\n", "\n"), ("\r", "\n")];
    keys.iter()
        .chain(&feeds)
        .fold(String::from_utf8_lossy(bytes).into_owned(), |text, (from, to)| text.replace(from, to))
}

/// From `rgb:ffff/ffff/ffff`.
fn is_light(answer: &[u8]) -> Option<bool> {
    let channels = str::from_utf8(answer).ok()?.split_once(':')?.1.split('/');
    let level = |channel: &str| u32::from_str_radix(channel.get(..2)?, 16).ok();
    let luma: Option<u32> = channels.zip([3, 6, 1]).map(|(channel, weight)| Some(level(channel)? * weight)).sum();
    Some(luma? > 1280)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8], read: usize) -> Vec<Press> {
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
            key(Key::Escape),
            key(Key::Up),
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
