//! The paths that git tracks, read from its index. Starting git for this would take longer than most commands do.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Each entry begins with ten numbers and a SHA-1, and then has two bytes of flags.
const FIXED_BYTES: usize = 62;
const HAS_MORE_FLAGS: u16 = 0x4000;

/// The flags hold the length of the path, or this if it is longer. No path that long is read here.
const LENGTH_MASK: u16 = 0xfff;

/// Calls `visit` with each path, from the root of `repository`, for as long as it returns true. An index of a kind
/// that is not known here is an error.
pub(super) fn for_each_path(repository: &Path, mut visit: impl FnMut(&Path) -> bool) -> io::Result<()> {
    let folder = git_folder(repository)?;
    // A split index has only the latest changes.
    if folder.read_dir()?.flatten().any(|entry| entry.file_name().as_bytes().starts_with(b"sharedindex.")) {
        return Err(ErrorKind::Unsupported.into());
    }
    let mut index = match host::files::open_regular(&folder.join("index")) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => BufReader::new(opened?),
    };
    let signature: [u8; 4] = take(&mut index)?;
    let version = u32::from_be_bytes(take(&mut index)?);
    let count = u32::from_be_bytes(take(&mut index)?);
    if signature != *b"DIRC" || !(2..=4).contains(&version) {
        return Err(ErrorKind::Unsupported.into());
    }
    let mut path = Vec::new();
    for _ in 0..count {
        read_entry(&mut index, version, &mut path)?;
        if !visit(Path::new(OsStr::from_bytes(&path))) {
            break;
        }
    }
    Ok(())
}

/// In a linked worktree or a submodule, `.git` is a file that names the folder.
fn git_folder(repository: &Path) -> io::Result<PathBuf> {
    let own = repository.join(".git");
    if own.is_dir() {
        return Ok(own);
    }
    let text = host::files::decode(&host::files::read_capped(&own, LENGTH_MASK.into())?);
    Ok(repository.join(text.strip_prefix("gitdir:").ok_or(ErrorKind::InvalidData)?.trim()))
}

/// `path` is that of the entry before, and becomes this one's.
fn read_entry(index: &mut impl BufRead, version: u32, path: &mut Vec<u8>) -> io::Result<()> {
    let [.., high, low] = take::<FIXED_BYTES>(index)?;
    let flags = u16::from_be_bytes([high, low]);
    let more_flag_bytes = if flags & HAS_MORE_FLAGS == 0 { 0 } else { take::<2>(index)?.len() };
    let dropped = if version == 4 { read_number(index)? } else { path.len() };
    path.truncate(path.len().saturating_sub(dropped));
    index.by_ref().take(LENGTH_MASK.into()).read_until(0, path)?;
    // With another hash than SHA-1, the lengths do not agree.
    if path.pop() != Some(0) || path.is_empty() || path.len() != usize::from(flags & LENGTH_MASK) {
        return Err(ErrorKind::InvalidData.into());
    }
    if version < 4 {
        let bytes = FIXED_BYTES + more_flag_bytes + path.len() + 1;
        index.read_exact(&mut [0; 8][..bytes.next_multiple_of(8) - bytes])?;
    }
    Ok(())
}

/// Version 4 says how much of the path before to drop, in groups of seven bits. Two groups are enough for any path.
fn read_number(index: &mut impl Read) -> io::Result<usize> {
    let [first] = take(index)?;
    if first < 0x80 {
        return Ok(first.into());
    }
    let [second] = take(index)?;
    Ok((usize::from(first & 0x7f) + 1) << 7 | usize::from(second))
}

fn take<const BYTES: usize>(index: &mut impl Read) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    index.read_exact(&mut bytes)?;
    Ok(bytes)
}
