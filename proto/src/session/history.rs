//! Jobs on the whole history: importing, searching, summarising and retention.

use crate::Grant;
use domain::{Message, Part, Role, SessionId, SessionInfo, Weigh};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A finished session, a piece at a time, so that neither end holds much of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ImportStep {
    Begin,
    /// Without its parts, which follow.
    Message(Message),
    /// More of a text.
    Text(String),
    EndText,
    /// Each of its text ids is an index into the texts since the last part.
    Part(Part),
    /// Until this, the session is hidden.
    End(Box<SessionInfo>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub session: SessionId,
    pub title: String,
    pub directory: String,
    /// `None` for a match in the title or the summary.
    pub message: Option<u32>,
    pub role: Option<Role>,
    pub time_ms: u64,
    pub snippet: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sweep {
    pub grant: Grant,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FromSummarizer {
    /// More of them, newest first.
    Candidates(Vec<SessionId>),
    Done(Result<SweepReport, String>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SweepReport {
    pub candidates: Vec<SessionId>,
    pub summarized: Vec<SessionId>,
    pub failed: Vec<Unsummarized>,
    pub pages: u64,
    pub rows: u64,
    pub sessions: u64,
    /// The safety break ended the scan, and the next sweep goes on from there.
    pub stopped_early: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unsummarized {
    pub session: SessionId,
    pub error: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retention {
    /// The newest of each session that are kept.
    pub events: u64,
    /// How long checkpoints and captured output are kept.
    pub files: Duration,
    /// A session that has been idle this long is deleted.
    pub transcripts: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Freed {
    pub events: u64,
    pub sessions: u64,
    /// Pieces of text that nothing refers to.
    pub orphans: u64,
    pub files: u64,
    pub bytes: u64,
}

impl Weigh for ImportStep {
    fn weight(&self) -> usize {
        /// A row, in the database as in memory.
        const ROW: usize = 400;
        match self {
            Self::Text(text) => text.len(),
            Self::EndText => 0,
            _ => ROW,
        }
    }
}
