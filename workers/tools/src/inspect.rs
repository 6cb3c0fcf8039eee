//! Whether a call needs approval, and exactly what there is to approve. Nothing here changes anything.

use crate::{Place, edit, write};
use proto::tools::{Inspection, Job, ToolResult};
use proto::{ToolCall, ToolFailure};

/// It blocks.
pub(crate) fn inspect(job: &Job) -> Inspection {
    let place = Place::of(job, &|| false);
    let change = match &job.call {
        ToolCall::Bash { command, .. } => return Inspection::Ask(command.clone()),
        ToolCall::Write { path, content } => write::plan(&place, path, content),
        ToolCall::Edit { path, old, new, all } => edit::plan(&place, path, old, new, *all),
        ToolCall::Read { .. } | ToolCall::Grep { .. } | ToolCall::Glob { .. } => return Inspection::Clear,
    };
    let detail = change.and_then(|change| {
        let diff = change.diff.ok_or("This change is too large to show for approval. Make it in smaller pieces.")?;
        Ok(format!("File {}\n{diff}", change.name.replace('\n', "␊")))
    });
    detail.map_or_else(|error| Inspection::Refused(ToolResult::failed(ToolFailure::Error, error)), Inspection::Ask)
}
