//! The `write` tool.

use super::{Builtin, Context};
use crate::error::{Result, ToolError};
use crate::files::{Change, FILE_BYTES_MAX, Place, Seen, diff};
use domain::diff::{Hunks, StandIn};
use domain::text::size;
use proto::tools::ToolResult;
use std::sync::Arc;
use toolspec::tools::Write;

impl Builtin for Write {
    async fn run(self, context: &Arc<Context>) -> Result<ToolResult> {
        context.change_files(vec![self.path.clone()], move |place| plan(&self, place)).await
    }

    fn preview(&self, place: &Place<'_>) -> Result<Option<String>> {
        plan(self, place)?.preview(place).map(Some)
    }
}

fn plan(call: &Write, place: &Place<'_>) -> Result<Change> {
    let Write { path: name, content } = call;
    let path = place.resolve(name);
    require_known(place, name)?;
    let exists = path.exists();
    let before = place.read_capped(&path, FILE_BYTES_MAX as u64).ok();
    let content = in_style_of(before.as_deref().unwrap_or_default(), content);
    let diff = before.and_then(|before| diff::unified(name, &before, &content)).or_else(|| {
        let hunks = diff::unified(name, b"", &content)?;
        Some(Hunks { stand_in: exists.then_some(StandIn::NewContent), ..hunks })
    });
    let verb = if exists { "Replaced" } else { "Created" };
    let report = format!("{verb} {name} ({}).", size(content.len() as u64));
    Ok(Change { name: name.clone(), path, content, diff, report })
}

/// Fails if the file is not what the model takes it for, and so must not be given a whole new content.
pub(super) fn require_known(place: &Place<'_>, name: &str) -> Result<()> {
    if Seen::of(place, &place.resolve(name)).is_stale() {
        return Err(ToolError::new(format!(
            "{name} has changed since you read it, so it was not overwritten. Read it again first."
        )));
    }
    match place.near_miss("write", name) {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

/// The text with the byte order mark of `old`, and with its line ending if most of its lines have CRLF. `read` shows neither.
pub(super) fn in_style_of(old: &[u8], text: &str) -> Vec<u8> {
    const BOM: &str = "\u{feff}";
    let mark = if old.starts_with(BOM.as_bytes()) && !text.starts_with(BOM) { BOM } else { "" };
    let is_crlf = 2 * memchr::memmem::find_iter(old, b"\r\n").count() > memchr::memchr_iter(b'\n', old).count();
    // A model that writes CRLF anywhere has chosen each ending.
    if is_crlf && !text.contains("\r\n") {
        return [mark, &text.replace('\n', "\r\n")].concat().into();
    }
    [mark, text].concat().into()
}

#[cfg(test)]
mod tests {
    use crate::files::Apply;
    use crate::fixture::Project;
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    #[test]
    fn modes_and_links_survive() {
        let project = Project::with(&[("script", b"old and long"), ("linked", b"old and long")]);
        fs::set_permissions(project.path("script"), PermissionsExt::from_mode(0o755)).unwrap();
        symlink("script", project.path("soft")).unwrap();
        fs::hard_link(project.path("linked"), project.path("hard")).unwrap();
        for name in ["soft", "hard", "new/dir/file"] {
            let change = project.call(super::plan, &format!(r#"{{"filePath":"{name}","content":"new"}}"#)).unwrap();
            change.apply(&project.place()).unwrap();
        }
        assert_eq!(
            ["script", "linked", "new/dir/file"].map(|name| fs::read_to_string(project.path(name)).unwrap()),
            ["new"; 3]
        );
        assert!(project.path("soft").is_symlink());
        assert_eq!(project.path("script").metadata().unwrap().permissions().mode() & 0o777, 0o755);
        assert_eq!(fs::read_dir(project.path(".")).unwrap().count(), 5);
    }
}
