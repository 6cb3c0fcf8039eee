//! One call, from the snapshot before it to the checks after it.

use super::diagnose::Baseline;
use super::recorded::between_snapshots;
use crate::builtin::{self, Context};
use crate::error::{Result, ToolError};
use crate::exec::{Script, Until};
use crate::files::{Place, Seen, real, uses_files};
use domain::setup::wildcard;
use proto::tools::ToolResult;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toolspec::{Access, Kind, ToolCall};

/// A check may fail for every file of a patch, and each report is as long as a command's output.
const REPORTS_MAX: usize = 3;

pub(super) async fn run(name: String, input: String, context: &Arc<Context>) -> Result<ToolResult> {
    let call = toolspec::parse(&name, &input)?;
    // The arguments may be megabytes, and the call has its own copy.
    drop(input);
    let directory = &context.grant.profile.directory;
    require_directory(context).await?;
    if uses_files(&call) {
        Box::pin(context.raise_walls(call.path())).await?;
    }
    let mut result = if toolspec::access(call.name()) == Access::MayChange {
        // A command that hangs on its directory says nothing by itself.
        context.requester.waiting.watching(directory.as_ref(), change(call, context)).await?
    } else {
        builtin::run(call, context).await?
    };
    // A server that was slow over an earlier edit is heard here too.
    result.output += &context.workspace.language_servers().take_findings(&context.session);
    Ok(result)
}

pub(super) async fn require_directory(context: &Context) -> Result<()> {
    let directory = &context.grant.profile.directory;
    let reached = context.halt.unless_raised(Box::pin(context.requester.reach(directory.as_ref()))).await;
    if !reached.ok_or(ToolError::InterruptedBeforeRun)? {
        return Err(ToolError::not_run(format!("the session's directory, {directory}, no longer exists")));
    }
    Ok(())
}

async fn change(call: ToolCall, context: &Arc<Context>) -> Result<ToolResult> {
    if toolspec::kind(call.name()) != Kind::Edit {
        return between_snapshots(context, builtin::run(call, context)).await;
    }
    let files: Vec<_> = call.edited_paths().into_iter().map(|name| context.place().resolve(name)).collect();
    let baseline = Box::pin(Baseline::take(context, &files)).await;
    // A file tool records its own change.
    let mut result = builtin::run(call, context).await?;
    if result.failure.is_some() {
        return Ok(result);
    }
    let mut reports = Vec::new();
    for file in &files {
        if let Some(report) = run_after_edit(context, file).await {
            reports.push(report);
        }
    }
    result.has_failed_check = !reports.is_empty();
    for report in reports.iter().take(REPORTS_MAX) {
        result.output += &format!("\nThe check after it failed:\n{report}");
    }
    if reports.len() > REPORTS_MAX {
        result.output += &format!("\n[The check failed for {} files in all.]", reports.len());
    }
    // The servers see the files as a formatter has left them.
    result.output.extend(Box::pin(baseline.check(context)).await);
    Ok(result)
}

/// A file that has just been changed.
pub(super) struct Edited {
    path: PathBuf,
    /// Its path from the workspace's directory, which is what a hook's pattern matches.
    inside: String,
    seen: Seen,
    /// Whether the session knows the file as it is now.
    is_current: bool,
}

impl Edited {
    /// `None` if the change was to remove it. This blocks.
    pub(super) fn find(place: &Place<'_>, file: &Path) -> Option<Self> {
        let path = Some(real(file)).filter(|path| path.exists())?;
        let inside = path.strip_prefix(real(place.directory)).unwrap_or(&path).to_string_lossy().into_owned();
        let seen = Seen::of(place, &path);
        Some(Self { is_current: !seen.is_stale(), path, inside, seen })
    }

    /// What a formatter does to the file is not the user's doing, so the model need not read it again. This blocks.
    pub(super) fn note_as_known(self) {
        if self.is_current {
            self.seen.note();
        }
    }
}

/// Runs the user's `after_edit` commands for a file that has been changed. If one fails, gives its output.
async fn run_after_edit(context: &Arc<Context>, file: &Path) -> Option<String> {
    let hooks = &context.grant.loan.setup.after_edit;
    if hooks.is_empty() {
        return None;
    }
    let own = file.to_owned();
    let found = context.read_files(file, move |context| Ok(Edited::find(&context.place(), &own))).await;
    let edited = found.ok()??;
    let matching = hooks.iter().filter(|hook| wildcard(&hook.files, &edited.inside));
    let lines: Vec<_> = matching.map(|hook| format!("({}\n) || exit", hook.command)).collect();
    if lines.is_empty() {
        return None;
    }

    // The name goes in the environment, so that it is never read as shell. It is absolute, so it is no option either.
    let env = vec![("FILE".into(), edited.path.clone().into())];
    let script = Script { text: lines.join("\n"), env, until: Until::exit(None), confinement: context.confinement() };
    let checked = between_snapshots(context, context.run_script(script)).await.unwrap_or_else(ToolResult::from);
    let note = move |_: &Context| {
        edited.note_as_known();
        Ok(())
    };
    let _ = context.read_files(file, note).await;
    checked.failure.is_some().then_some(checked.output)
}
