//! Keys, and how they are written.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Char(char),
    Function(u8),
    Enter,
    Escape,
    Tab,
    Backspace,
    Delete,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    PageUp,
    PageDown,
}

/// A key's first name is the one that is shown.
const NAMES: [(&str, Key); 18] = [
    ("enter", Key::Enter),
    ("return", Key::Enter),
    ("esc", Key::Escape),
    ("escape", Key::Escape),
    ("tab", Key::Tab),
    ("space", Key::Char(' ')),
    ("backspace", Key::Backspace),
    ("delete", Key::Delete),
    ("up", Key::Up),
    ("down", Key::Down),
    ("left", Key::Left),
    ("right", Key::Right),
    ("home", Key::Home),
    ("end", Key::End),
    ("pgup", Key::PageUp),
    ("pageup", Key::PageUp),
    ("pgdn", Key::PageDown),
    ("pagedown", Key::PageDown),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub ctrl: bool,
    pub alt: bool,
    pub shift: bool,
}

/// A key with its modifiers. A character carries its own case, so it never has `shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chord {
    pub key: Key,
    pub held: Modifiers,
}

impl Chord {
    /// With ctrl or alt, a letter of another alphabet stands for the key that a US layout has in its place.
    pub fn new(key: Key, held: Modifiers) -> Self {
        let Key::Char(mut c) = key else { return Self { key, held } };
        if held.ctrl || held.alt {
            c = crate::us_key(c);
        }
        if held.shift {
            c = c.to_ascii_uppercase();
        }
        Self { key: Key::Char(c), held: Modifiers { shift: false, ..held } }
    }

    /// The chord as a US layout would have sent it. This is for where letters are orders and not text.
    pub fn on_us_layout(self) -> Self {
        match self.key {
            Key::Char(c) => Self { key: Key::Char(crate::us_key(c)), ..self },
            _ => self,
        }
    }

    pub fn lowercase(self) -> Self {
        match self.key {
            Key::Char(c) => Self { key: Key::Char(c.to_ascii_lowercase()), ..self },
            _ => self,
        }
    }

    /// The key, if no modifier is held.
    pub fn plain(self) -> Option<Key> {
        (self.held == Modifiers::default()).then_some(self.key)
    }

    /// The character that the chord types.
    pub fn typed(self) -> Option<char> {
        match self.plain()? {
            Key::Char(c) => Some(c),
            _ => None,
        }
    }

    /// The letter of a ctrl+letter.
    pub fn control(self) -> Option<char> {
        match self.key {
            Key::Char(c) if self.held.ctrl && !self.held.alt => Some(c),
            _ => None,
        }
    }
}

impl From<Key> for Chord {
    fn from(key: Key) -> Self {
        Self::new(key, Modifiers::default())
    }
}

/// A text that names no key.
#[derive(Debug)]
pub struct NotAKey(String);

impl fmt::Display for NotAKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#"{:?} is not a key; write one such as "ctrl+k", "alt+up" or "f2""#, self.0)
    }
}

impl std::error::Error for NotAKey {}

fn key_named(name: &str) -> Option<Key> {
    if let Some((_, key)) = NAMES.iter().find(|(known, _)| *known == name) {
        return Some(*key);
    }
    if let Some(Ok(number @ 1..=24)) = name.strip_prefix('f').map(str::parse) {
        return Some(Key::Function(number));
    }
    name.parse().ok().map(Key::Char)
}

impl FromStr for Chord {
    type Err = NotAKey;

    fn from_str(text: &str) -> Result<Self, NotAKey> {
        let lower = text.to_lowercase().replace(' ', "");
        let mut rest = lower.as_str();
        let mut held = Modifiers::default();
        while let Some((modifier, after)) = rest.split_once(['+', '-']).filter(|(_, after)| !after.is_empty()) {
            match modifier {
                "ctrl" => held.ctrl = true,
                "alt" => held.alt = true,
                "shift" => held.shift = true,
                _ => return Err(NotAKey(text.into())),
            }
            rest = after;
        }
        let key = key_named(rest).ok_or_else(|| NotAKey(text.into()))?;
        Ok(Self::new(key, held))
    }
}

impl fmt::Display for Chord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (is_held, name) in [(self.held.ctrl, "ctrl+"), (self.held.alt, "alt+"), (self.held.shift, "shift+")] {
            if is_held {
                f.write_str(name)?;
            }
        }
        match (NAMES.iter().find(|(_, key)| *key == self.key), self.key) {
            (None, Key::Function(n)) => write!(f, "f{n}"),
            (None, Key::Char(c)) => write!(f, "{c}"),
            (named, _) => f.write_str(named.map_or("", |(name, _)| name)),
        }
    }
}
