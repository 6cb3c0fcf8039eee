//! What the histories of Claude Code and Codex have in common: a folder of logs, one for each session, with a JSON
//! object on each line.

mod lines;
mod transcript;
mod walk;

pub(crate) use lines::{Line, Lines};
pub(crate) use transcript::Transcript;
pub(crate) use walk::{Found, has_any, walk};

use crate::Importer;
use anyhow::Result;
use domain::SessionId;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use std::ops::ControlFlow;
use std::path::Path;

/// Gives `read` each file under `folder`, and names whatever cannot be read.
pub(crate) fn import_each(
    folder: &Path,
    out: &mut Importer<'_>,
    mut read: impl FnMut(&Path, &mut Importer<'_>) -> Result<()>,
) {
    let _ = walk(folder, &mut |path, found| {
        match found {
            Found::File => {
                if let Err(error) = read(path, out) {
                    out.lose(&format!("{} is not imported: {error:#}", path.display()));
                }
            }
            Found::Loop => out.remark(&format!("{} links back into the history, and is not followed", path.display())),
            Found::Unreadable(error) => out.lose(&format!("{} cannot be read: {error}", path.display())),
        }
        if out.has_failed { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
}

/// Their ids are too long for ours. This one begins as theirs does, so that a user can tell which it is.
pub(crate) fn session_id(theirs: &str) -> SessionId {
    let start: String = theirs.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
    SessionId(format!("ses_{start}{:016x}", host::stable_hash(theirs.as_bytes())))
}

/// The title of a session that has none but its first prompt.
pub(crate) fn title_from(prompt: &str) -> String {
    domain::text::one_line(prompt.trim().lines().next().unwrap_or_default(), 80)
}

pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The value, if it has this shape.
pub(crate) fn read_as<'a, T: Deserialize<'a>>(json: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(json?.get()).ok()
}

/// A field that only adds detail must not cost its row when it has another shape.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(read_as(Some(<&RawValue>::deserialize(from)?)).unwrap_or_default())
}
