//! Which key a sequence of bytes stands for, in each encoding that terminals use.
//!
//! No two of these encodings disagree about a sequence, so nothing here depends on which terminal it is.

use keymap::{Chord, Key, Modifiers};

const ESCAPE: u8 = 0x1b;

const NONE: Modifiers = Modifiers { ctrl: false, alt: false, shift: false };
const SHIFT: Modifiers = Modifiers { shift: true, ..NONE };
const CTRL: Modifiers = Modifiers { ctrl: true, ..NONE };
const ALT: Modifiers = Modifiers { alt: true, ..NONE };

/// The bits of a sequence's modifiers. Those of caps lock and num lock, which are higher, change no key's meaning.
const SHIFT_BIT: u32 = 1;
const ALT_BIT: u32 = 2;
const CTRL_BIT: u32 = 4;
/// This is meta to xterm and iTerm2, and the command key to kitty.
const META_BIT: u32 = 8;
/// Kitty's super, hyper and meta.
const FOREIGN_BITS: u32 = 8 | 16 | 32;

/// Kitty's kind of event for a key that is let go.
const RELEASE: u32 = 3;

/// The Latin alphabet and its accented letters end here.
const LAST_LATIN: char = '\u{24f}';

#[derive(Debug, PartialEq)]
pub(super) enum Reading {
    Unfinished,
    Key(Chord),
    /// It is whole, and is not a key that has a meaning here. It may be a report, of the mouse for one.
    Other,
}

fn reading(chord: Option<Chord>) -> Reading {
    chord.map_or(Reading::Other, Reading::Key)
}

/// Reads bytes that are at most one sequence.
pub(super) fn read(bytes: &[u8]) -> Reading {
    match bytes {
        [] | [ESCAPE] | [ESCAPE, b'[' | b'O' | b']'] | [ESCAPE, b'[', b'['] => Reading::Unfinished,
        // The Linux console's first five function keys, and its shift+tab.
        [ESCAPE, b'[', b'[', letter @ b'A'..=b'E'] => Reading::Key(Key::Function(letter - b'A' + 1).into()),
        [ESCAPE, b'\t'] => Reading::Key(Chord::new(Key::Tab, SHIFT)),
        // The oldest report of the mouse has three bytes after its letter.
        [ESCAPE, b'[', b'M', rest @ ..] if rest.len() < 3 => Reading::Unfinished,
        [ESCAPE, b'[', b'M', ..] | [ESCAPE, b']', .., 0x07] => Reading::Other,
        [ESCAPE, b']', ..] => Reading::Unfinished,
        [ESCAPE, b'[', number @ .., b'$'] if number.iter().all(u8::is_ascii_digit) => reading(csi(number, b'$')),
        [ESCAPE, b'[', parameters @ .., last @ b'@'..=b'~'] => reading(csi(parameters, *last)),
        [ESCAPE, b'O', parameters @ .., last @ b'@'..=b'~'] => reading(ss3(parameters, *last)),
        [ESCAPE, b'[' | b'O', .., b' '..=b'?'] => Reading::Unfinished,
        [ESCAPE, b'[' | b'O', ..] => Reading::Other,
        [ESCAPE, 0x08] => Reading::Key(Chord::new(Key::Backspace, ALT)),
        [ESCAPE, rest @ ..] => match read(rest) {
            Reading::Key(chord) => Reading::Key(with_alt(chord)),
            other => other,
        },
        [byte] if byte.is_ascii() => Reading::Key(ascii(*byte)),
        _ => match str::from_utf8(bytes) {
            Ok(text) => reading(text.chars().next().map(|c| Key::Char(c).into())),
            Err(error) if error.error_len().is_none() => Reading::Unfinished,
            Err(_) => Reading::Other,
        },
    }
}

/// The key that the start of a sequence is, if no more of it comes.
pub(super) fn read_cut_short(bytes: &[u8]) -> Option<Chord> {
    match bytes {
        [ESCAPE] => Some(Key::Escape.into()),
        [ESCAPE, byte] if byte.is_ascii() => Some(with_alt(ascii(*byte))),
        _ => None,
    }
}

pub(super) fn with_alt(chord: Chord) -> Chord {
    Chord::new(chord.key, Modifiers { alt: true, ..chord.held })
}

fn ascii(byte: u8) -> Chord {
    let with_ctrl = |byte: u8| Chord::new(Key::Char(byte.into()), CTRL);
    match byte {
        b'\r' => Key::Enter.into(),
        b'\t' => Key::Tab.into(),
        ESCAPE => Key::Escape.into(),
        0x7f => Key::Backspace.into(),
        0 => with_ctrl(b' '),
        0x01..=0x1a => with_ctrl(byte - 0x01 + b'a'),
        0x1c..=0x1f => with_ctrl(byte - 0x1c + b'4'),
        _ => Key::Char(byte.into()).into(),
    }
}

/// The numbers of a sequence: fields are parted by `;`, and the parts of a field by `:`.
struct Parameters<'a>(&'a str);

impl<'a> Parameters<'a> {
    fn of(bytes: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        text.chars().all(|c| c.is_ascii_digit() || c == ';' || c == ':').then_some(Self(text))
    }

    fn get(&self, field: usize, part: usize) -> Option<u32> {
        self.0.split(';').nth(field)?.split(':').nth(part)?.parse().ok()
    }

    fn bits(&self, field: usize) -> u32 {
        self.get(field, 0).unwrap_or(1).saturating_sub(1)
    }
}

fn modifiers(bits: u32) -> Modifiers {
    Modifiers { shift: bits & SHIFT_BIT != 0, alt: bits & (ALT_BIT | META_BIT) != 0, ctrl: bits & CTRL_BIT != 0 }
}

fn csi(parameters: &[u8], last: u8) -> Option<Chord> {
    let parameters = Parameters::of(parameters)?;
    if parameters.get(1, 1) == Some(RELEASE) {
        return None;
    }
    let number = parameters.get(0, 0);
    let held = modifiers(parameters.bits(1));
    Some(match last {
        b'u' => return kitty(&parameters),
        // This is xterm's modifyOtherKeys.
        b'~' if number == Some(27) => return coded(parameters.get(2, 0)?, parameters.bits(1)),
        b'~' => Chord::new(numbered(number?)?, held),
        b'Z' => Chord::new(Key::Tab, Modifiers { shift: true, ..held }),
        // rxvt says in the last byte what is held.
        b'$' => Chord::new(numbered(number?)?, SHIFT),
        b'^' => Chord::new(numbered(number?)?, CTRL),
        b'@' => Chord::new(numbered(number?)?, Modifiers { shift: true, ..CTRL }),
        b'a'..=b'd' => Chord::new(lettered(last.to_ascii_uppercase())?, SHIFT),
        _ => Chord::new(lettered(last)?, held),
    })
}

/// The cursor keys and the keypad in their application modes, and the first four function keys.
fn ss3(parameters: &[u8], last: u8) -> Option<Chord> {
    let parameters = Parameters::of(parameters)?;
    // Older terminals give the modifiers alone, with no `1;` before them.
    let held = modifiers(parameters.bits(0).max(parameters.bits(1)));
    Some(match last {
        b'M' => Chord::new(Key::Enter, held),
        b'X' => Chord::new(Key::Char('='), held),
        b'j'..=b'y' => Chord::new(Key::Char((last - b'j' + b'*').into()), held),
        // These are rxvt's.
        b'a'..=b'd' => Chord::new(lettered(last.to_ascii_uppercase())?, CTRL),
        _ => Chord::new(lettered(last)?, held),
    })
}

fn lettered(letter: u8) -> Option<Key> {
    Some(match letter {
        b'A' => Key::Up,
        b'B' => Key::Down,
        b'C' => Key::Right,
        b'D' => Key::Left,
        b'F' => Key::End,
        b'H' => Key::Home,
        b'P'..=b'S' => Key::Function(letter - b'P' + 1),
        _ => return None,
    })
}

fn numbered(number: u32) -> Option<Key> {
    const FUNCTION_KEYS: [u32; 20] = [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34];
    Some(match number {
        1 | 7 => Key::Home,
        3 => Key::Delete,
        4 | 8 => Key::End,
        5 => Key::PageUp,
        6 => Key::PageDown,
        _ => Key::Function(FUNCTION_KEYS.iter().position(|known| *known == number)? as u8 + 1),
    })
}

/// Reads `key:shifted:base ; modifiers ; text`. tmux's extended keys are the same, without the optional parts.
fn kitty(parameters: &Parameters<'_>) -> Option<Chord> {
    let code = parameters.get(0, 0)?;
    let bits = parameters.bits(1);
    let is_shortcut = bits & (CTRL_BIT | ALT_BIT) != 0;
    if let Some(text) = parameters.get(2, 0).filter(|_| !is_shortcut) {
        return coded(text, bits & FOREIGN_BITS);
    }
    // A Latin layout keeps its own letters, so that ctrl+c is where the c is on Dvorak too.
    let is_other_alphabet = char::from_u32(code).is_some_and(|c| c > LAST_LATIN && !is_private(c));
    if let Some(base) = parameters.get(0, 2).filter(|_| is_shortcut && is_other_alphabet) {
        return coded(base, bits);
    }
    let shifted = parameters.get(0, 1).filter(|_| bits & SHIFT_BIT != 0);
    coded(shifted.unwrap_or(code), bits)
}

fn is_private(c: char) -> bool {
    ('\u{e000}'..='\u{f8ff}').contains(&c)
}

/// A key that is given by its code point.
fn coded(code: u32, bits: u32) -> Option<Chord> {
    // The command key's shortcuts are the terminal's own.
    if bits & FOREIGN_BITS != 0 {
        return None;
    }
    let held = modifiers(bits);
    let key = match char::from_u32(code)? {
        '\x08' => Key::Backspace,
        c if c.is_ascii_control() => {
            let plain = ascii(c as u8);
            return Some(Chord::new(plain.key, Modifiers { ctrl: held.ctrl || plain.held.ctrl, ..held }));
        }
        c if is_private(c) => kittys_own(code)?,
        c if c.is_control() => return None,
        // A capital with no shift comes from caps lock.
        c if (held.ctrl || held.alt) && !held.shift => Key::Char(c.to_lowercase().next()?),
        c => Key::Char(c),
    };
    Some(Chord::new(key, held))
}

/// Kitty numbers the keypad and the higher function keys in Unicode's private area.
fn kittys_own(code: u32) -> Option<Key> {
    const F13: u32 = 57376;
    const F24: u32 = 57387;
    const KEYPAD: u32 = 57399;
    const KEYPAD_LEFT: u32 = 57417;
    const KEYPAD_DELETE: u32 = 57426;
    const MOVES: [Key; 8] =
        [Key::Left, Key::Right, Key::Up, Key::Down, Key::PageUp, Key::PageDown, Key::Home, Key::End];
    match code {
        F13..=F24 => Some(Key::Function((code - F13) as u8 + 13)),
        KEYPAD..KEYPAD_LEFT => Some(ascii(b"0123456789./*-+\r=,"[(code - KEYPAD) as usize]).key),
        KEYPAD_LEFT..KEYPAD_DELETE => MOVES.get((code - KEYPAD_LEFT) as usize).copied(),
        KEYPAD_DELETE => Some(Key::Delete),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
