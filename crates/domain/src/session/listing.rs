//! What lists of sessions, and the jobs that keep them, know of a session besides its title.

use crate::Event;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The title is more than the session's first words.
    pub is_titled: bool,
    pub summary: Option<Summary>,
    /// Until the session is changed here, a later import may replace it.
    pub imported: Option<Imported>,
    /// An import with a higher number has more than this one, though the source's time of change is the same. For a
    /// file that only grows it is the length. Release 0.1.0 left it at 0.
    pub source_version: u64,
}

/// How much of its source an imported session has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Imported {
    Whole,
    Partly,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub text: String,
    /// How many messages the session had when this was written.
    pub messages: u32,
}

impl Listing {
    pub(super) fn apply(&mut self, event: &Event) {
        if let Event::Summarized { summary, messages } = event {
            self.summary = Some(Summary { text: summary.clone(), messages: *messages });
            return;
        }
        self.imported = None;
        match event {
            Event::Renamed { provisional, .. } => self.is_titled = !provisional,
            Event::Imported { .. } | Event::Forked { .. } => self.is_titled = true,
            _ => {}
        }
    }
}
