//! What a session remembers of a background job, until it has been told that the job has ended.

use crate::{JobId, ProcessId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StartedJob {
    pub id: JobId,
    /// The start of its command, in one line.
    pub summary: String,
    /// The job is over once either of these two has gone, even if nothing was left to say so.
    pub watcher: ProcessId,
    pub tools: ProcessId,
}
