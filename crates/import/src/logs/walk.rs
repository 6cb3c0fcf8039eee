//! Finding the files of a history, without holding a list of them.

use std::ops::ControlFlow;
use std::path::Path;
use std::{fs, io};

/// Twice as deep as either program goes. It also ends a circle of links that lies outside the history.
const DEPTH_MAX: usize = 10;
/// So that looking for a history cannot hold up a launch.
const GLANCE_FILES_MAX: usize = 2000;

pub(crate) enum Found {
    File,
    /// A link to something that the walk reaches without it.
    Loop,
    Unreadable(io::Error),
}

type Visit<'a> = dyn FnMut(&Path, Found) -> ControlFlow<()> + 'a;

/// Visits all that is under `folder`, in no particular order. A folder that is not there has nothing.
pub(crate) fn walk(folder: &Path, visit: &mut Visit<'_>) -> ControlFlow<()> {
    match folder.canonicalize() {
        Ok(root) => walk_folder(&root, folder, 0, visit),
        Err(error) if error.kind() == io::ErrorKind::NotFound => ControlFlow::Continue(()),
        Err(error) => visit(folder, Found::Unreadable(error)),
    }
}

/// Whether a glance under `folder` finds a file that is wanted.
pub(crate) fn has_any(folder: &Path, is_wanted: fn(&Path) -> bool) -> bool {
    let mut seen = 0;
    let mut has_found = false;
    let _ = walk(folder, &mut |path, found| {
        seen += 1;
        has_found = matches!(found, Found::File) && is_wanted(path);
        if has_found || seen == GLANCE_FILES_MAX { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    has_found
}

fn walk_folder(root: &Path, folder: &Path, depth: usize, visit: &mut Visit<'_>) -> ControlFlow<()> {
    if depth > DEPTH_MAX {
        return visit(folder, Found::Unreadable(io::Error::other(format!("it is over {DEPTH_MAX} folders deep"))));
    }
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) => return visit(folder, Found::Unreadable(error)),
    };
    for entry in entries {
        let path = match entry {
            Ok(entry) => entry.path(),
            Err(error) => return visit(folder, Found::Unreadable(error)),
        };
        match fs::metadata(&path) {
            Err(error) => visit(&path, Found::Unreadable(error))?,
            Ok(_) if path.is_symlink() && leads_back(root, folder, &path) => visit(&path, Found::Loop)?,
            Ok(metadata) if metadata.is_dir() => walk_folder(root, &path, depth + 1, visit)?,
            Ok(_) => visit(&path, Found::File)?,
        }
    }
    ControlFlow::Continue(())
}

/// Whether a link in `folder` leads into the history, or to a folder above the history or above the link.
fn leads_back(root: &Path, folder: &Path, link: &Path) -> bool {
    let (Ok(target), Ok(folder)) = (link.canonicalize(), folder.canonicalize()) else { return false };
    target.starts_with(root) || root.starts_with(&target) || folder.starts_with(&target)
}
