//! Which collapsed messages, reasoning and calls the user has opened.

use serde::{Deserialize, Serialize};

/// Nobody opens this many by hand. The list is saved with the draft, so past it the earliest closes again.
const EXCEPTIONS_MAX: usize = 2000;

/// Stands for a fold of calls, in place of a part of the fold's first message.
pub(crate) const FOLD: Option<u32> = Some(u32::MAX);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Opened {
    all: bool,
    /// A message, or a part of one, that is the opposite of `all`.
    exceptions: Vec<(u32, Option<u32>)>,
}

impl Opened {
    pub(crate) fn has(&self, message: u32, part: Option<u32>) -> bool {
        self.all != self.exceptions.contains(&(message, part))
    }

    /// Whether the user has opened something in this very message.
    pub(crate) fn has_singled_out(&self, message: u32) -> bool {
        !self.all && self.exceptions.iter().any(|(other, part)| *other == message && *part != FOLD)
    }

    pub(crate) fn toggle(&mut self, message: u32, part: Option<u32>) {
        if let Some(index) = self.exceptions.iter().position(|other| *other == (message, part)) {
            self.exceptions.remove(index);
        } else {
            self.exceptions.drain(..(self.exceptions.len() + 1).saturating_sub(EXCEPTIONS_MAX));
            self.exceptions.push((message, part));
        }
    }

    pub(crate) fn close(&mut self, message: u32, part: Option<u32>) {
        if self.has(message, part) {
            self.toggle(message, part);
        }
    }

    pub(crate) fn open(&mut self, message: u32, part: Option<u32>) {
        if !self.has(message, part) {
            self.toggle(message, part);
        }
    }

    pub(crate) fn toggle_all(&mut self) {
        *self = Self { all: !self.all, exceptions: Vec::new() };
    }
}
