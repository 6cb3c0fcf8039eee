//! The `write` tool, and how any tool changes a file.

use crate::Place;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

/// As the kernel's own limit.
const LINKS_MAX: usize = 40;

pub(crate) fn write(place: &Place<'_>, name: &str, content: &str) -> Result<String, String> {
    let path = place.resolve(name);
    let verb = if path.exists() { "Replaced" } else { "Created" };
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| replace(&path, content.as_bytes()))
        .map_err(|error| crate::read::cannot("write", name, &error))?;
    Ok(format!("{verb} {name} ({}).", proto::text::size(content.len() as u64)))
}

/// The file that `path` leads to, which need not exist yet.
fn target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(LINKS_MAX).last().unwrap_or_default()
}

/// Gives a file new content, keeping its mode and links. Where it can, a kill leaves it wholly old or wholly new.
pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = target(path);
    let old = match fs::metadata(&path) {
        Ok(old) if !old.is_file() => return Err(io::Error::other("it is not an ordinary file")),
        // Opened even if it will be renamed over, so that a read-only file is refused.
        Ok(old) => Some((File::options().write(true).open(&path)?, old)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let beside = path.with_file_name(format!(".{}", host::new_id("skein")));
    let mode = old.as_ref().map_or(0o666, |(_, old)| old.mode());
    let create = || File::options().write(true).create_new(true).mode(mode).open(&beside);
    let (mut file, old) = match old {
        None => (create()?, None),
        // A rename would part it from its other names.
        Some((file, old)) if old.nlink() > 1 => return overwrite(file, content),
        Some((file, old)) => match create() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return overwrite(file, content),
            created => (created?, Some(old)),
        },
    };
    let mut fill = || {
        if let Some(old) = &old {
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
            file.set_permissions(old.permissions())?;
        }
        file.write_all(content)?;
        file.sync_data()?;
        fs::rename(&beside, &path)
    };
    fill().inspect_err(|_| drop(fs::remove_file(&beside)))
}

fn overwrite(mut file: File, content: &[u8]) -> io::Result<()> {
    file.write_all(content)?;
    file.set_len(content.len() as u64)
}

#[cfg(test)]
mod tests {
    use crate::fixture::Project;
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    #[test]
    fn t4_modes_and_links_survive() {
        let project = Project::with(&[("script", b"old and long"), ("linked", b"old and long")]);
        fs::set_permissions(project.path("script"), PermissionsExt::from_mode(0o755)).unwrap();
        symlink("script", project.path("soft")).unwrap();
        fs::hard_link(project.path("linked"), project.path("hard")).unwrap();
        for name in ["soft", "hard", "new/dir/file"] {
            project.call("write", &format!(r#"{{"filePath":"{name}","content":"new"}}"#)).unwrap();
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
