//! Keeps a JSON parser from holding a value of any size, and still lets it find where that value ends.
//!
//! Once a value has used up its allowance, the rest of its strings reach the parser empty.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

/// The bytes that the parser may be given for one value.
pub(super) struct Allowance {
    bytes_spent: Cell<usize>,
    bytes_max: usize,
    is_lifted: Cell<bool>,
}

impl Allowance {
    pub(super) fn new(bytes_max: usize) -> Self {
        Self { bytes_spent: Cell::new(0), bytes_max, is_lifted: Cell::new(false) }
    }

    pub(super) fn renew(&self) {
        self.bytes_spent.set(0);
        self.is_lifted.set(false);
    }

    /// Lets any amount be read until the next renewal.
    pub(super) fn lift(&self) {
        self.is_lifted.set(true);
    }

    /// If so, what was read since the last renewal may lack some of its text.
    pub(super) fn is_used_up(&self) -> bool {
        self.bytes_spent.get() > self.bytes_max
    }

    /// It fails for a value that is far too long even without its strings.
    fn spend_byte(&self) -> io::Result<()> {
        if !self.is_lifted.get() {
            self.bytes_spent.set(self.bytes_spent.get() + 1);
        }
        if self.bytes_spent.get() > 2 * self.bytes_max {
            return Err(io::Error::other(format!("a message {}", import::TooLong)));
        }
        Ok(())
    }
}

/// Where a byte is in JSON.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    InString,
    AfterBackslash,
    /// So many digits of a `\u` escape are still to come.
    InDigits(u8),
}

impl Place {
    fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (Self::Outside, b'"') => Self::InString,
            (Self::Outside, _) | (Self::InString, b'"') => Self::Outside,
            (Self::InString, b'\\') => Self::AfterBackslash,
            (Self::AfterBackslash, b'u') => Self::InDigits(4),
            (Self::InDigits(left @ 2..), _) => Self::InDigits(left - 1),
            (Self::InString | Self::AfterBackslash | Self::InDigits(_), _) => Self::InString,
        }
    }
}

pub(super) struct Metered<'a, R> {
    bytes: io::Bytes<R>,
    allowance: &'a Allowance,
    place: Place,
    /// The rest of the present string is left out.
    is_dropping: bool,
}

impl<'a, R: BufRead> Metered<'a, R> {
    pub(super) fn new(file: R, allowance: &'a Allowance) -> Self {
        Self { bytes: file.bytes(), allowance, place: Place::Outside, is_dropping: false }
    }
}

impl<R: BufRead> Read for Metered<'_, R> {
    /// It gives a byte at a time, which is how the parser asks.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(first) = buffer.first_mut() else { return Ok(0) };
        for byte in &mut self.bytes {
            let byte = byte?;
            // A string is not cut within an escape or a character, which the parser would refuse.
            let continues_character = matches!(byte, 0x80..=0xbf);
            if self.place == Place::InString && !continues_character && self.allowance.is_used_up() {
                self.is_dropping = true;
            }
            self.place = self.place.after(byte);
            if self.place == Place::Outside {
                self.is_dropping = false;
            }
            if !self.is_dropping {
                self.allowance.spend_byte()?;
                *first = byte;
                return Ok(1);
            }
        }
        Ok(0)
    }
}
