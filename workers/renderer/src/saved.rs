//! What a terminal's renderer keeps on disk, so that its successor shows the same screen.

use crate::app::PlanPlace;
use crate::app::board::SavedBoard;
use crate::app::review::SavedReview;
use crate::input::folds::Folds;
use crate::transcript::Place;
use domain::SessionId;
use host::files;
use proto::client::Prompt;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::Path;

/// The draft and the unsent prompts at their limits, with every byte escaped.
const FILE_BYTES_MAX: u64 = 32 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Saved {
    pub(crate) session: Option<SessionId>,
    pub(crate) directory: String,
    /// The session is in the journal.
    pub(crate) stored: bool,
    pub(crate) draft: String,
    pub(crate) cursor: usize,
    pub(crate) folds: Folds,
    /// Sent, but not yet accepted.
    pub(crate) outbox: Vec<Prompt>,
    pub(crate) place: Place,
    /// As the terminal said, or the user chose.
    pub(crate) light: Option<bool>,
    /// The board, if it is open.
    pub(crate) board: Option<SavedBoard>,
    pub(crate) review: SavedReview,
    /// The last plan that was given to a task.
    pub(crate) given_plan: Option<PlanPlace>,
}

impl Saved {
    pub(crate) fn read(path: &Path) -> Self {
        files::read_capped(path, FILE_BYTES_MAX)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    pub(crate) fn write(&self, path: &Path) -> io::Result<()> {
        files::replace(path, &serde_json::to_vec(self)?)
    }

    pub(crate) fn has_text(&self) -> bool {
        !self.draft.is_empty() || !self.outbox.is_empty() || self.review.has_text()
    }
}
