//! The `apply_patch` tool. It works out every file's new content before it touches one.

mod hunks;

use super::write::{in_style_of, require_known};
use super::{Builtin, Context};
use crate::error::{Result, ToolError};
use crate::files::{Batch, Place, real};
use crate::halt::Halt;
use proto::tools::ToolResult;
use std::io::ErrorKind;
use std::sync::Arc;
use toolspec::patch::{Hunk, Section};
use toolspec::tools::ApplyPatch;

impl Builtin for ApplyPatch {
    async fn run(self, context: &Arc<Context>) -> Result<ToolResult> {
        let names = sections(&self)?.iter().flat_map(Section::paths).map(String::from).collect();
        context.change_files(names, move |place| plan(&self, place)).await
    }

    fn preview(&self, place: &Place<'_>) -> Result<Option<String>> {
        plan(self, place)?.preview().map(Some)
    }
}

/// A file's content after these hunks, if they all have a place in it. This is for the fuzzer.
pub fn patched(content: &[u8], hunks: &[Hunk<'_>]) -> Option<Vec<u8>> {
    hunks::apply(content, hunks, &Halt::default()).ok()
}

fn sections(call: &ApplyPatch) -> Result<Vec<Section<'_>>> {
    call.sections().map_err(|why| ToolError::new(format!("The patch was not applied: {why}")))
}

fn plan(call: &ApplyPatch, place: &Place<'_>) -> Result<Batch> {
    let mut batch = Batch::default();
    for section in sections(call)? {
        add_section(&mut batch, section, place).map_err(|why| ToolError::new(format!("No file was changed. {why}")))?;
    }
    Ok(batch)
}

fn add_section(batch: &mut Batch, section: Section<'_>, place: &Place<'_>) -> Result<()> {
    match section {
        Section::Add { path, lines } => {
            require_known(place, path)?;
            let text: String = lines.into_iter().flat_map(|line| [line, "\n"]).collect();
            let content = in_style_of(batch.content(place, path)?.unwrap_or_default(), &text);
            batch.write(place, path, content)
        }
        Section::Delete { path } => {
            require_known(place, path)?;
            batch.remove(place, path).map(drop)
        }
        Section::Update { path, moved_to, hunks } => {
            let before = batch.content(place, path)?;
            let before = before.ok_or_else(|| place.cannot("update", path, &ErrorKind::NotFound.into()))?;
            let after = hunks::apply(before, &hunks, place.halt)
                .map_err(|miss| ToolError::new(format!("In {path}, {miss}")))?;
            batch.write(place, path, after)?;
            let Some(new_path) = moved_to.filter(|new_path| *new_path != path) else { return Ok(()) };
            if real(&place.resolve(path)) == real(&place.resolve(new_path)) {
                return Err(ToolError::new(format!("{path} and {new_path} are one file. Rename it with a command.")));
            }
            require_known(place, new_path)?;
            if batch.content(place, new_path)?.is_some() {
                let cure = "Delete it earlier in the patch, or choose another name.";
                return Err(ToolError::new(format!("{new_path} exists. {cure}")));
            }
            batch.rename(place, path, new_path)
        }
    }
}
