//! Finding words in one session's transcript.

use domain::Slot;
use serde::{Deserialize, Serialize};

/// A byte of a transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Spot {
    pub message: u32,
    pub part: u32,
    pub slot: Slot,
    pub offset: u64,
}

impl Spot {
    pub fn end_of(message: u32) -> Self {
        Self { message, part: u32::MAX, slot: Slot::Diff, offset: u64::MAX }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Found {
    At(Spot),
    /// Enough has been read for one answer: ask again from here.
    NotYet(Spot),
    Nothing,
}

/// Some of a search's matches, the newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Matches {
    pub spots: Vec<Spot>,
    /// Where to go on from, unless the start of the session has been reached.
    pub next: Option<Spot>,
}
