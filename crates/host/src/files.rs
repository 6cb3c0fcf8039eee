//! Files that only the user can read. Modes are explicit, because the umask is the user's and commands inherit it.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub use crate::platform::mount_points;

/// Whether `folder` is the root of a git repository.
///
/// An empty `.git` does not make it one. Git passes over such a folder, and Codex's sandbox can leave one in `/tmp`.
/// Nothing more is asked of it, not even a `HEAD`: a sandboxed command could remove that, and so shed the project's rules.
pub fn is_repository(folder: &Path) -> bool {
    let dot_git = folder.join(".git");
    let is_empty = || fs::read_dir(&dot_git).is_ok_and(|mut entries| entries.next().is_none());
    dot_git.exists() && !is_empty()
}

/// The root of the git repository that `directory` is in.
pub fn repository(directory: &Path) -> Option<&Path> {
    directory.ancestors().find(|above| is_repository(above))
}

/// `directory`, and those above it as far as the root of its repository.
pub fn up_to_repository(directory: &Path) -> impl Iterator<Item = &Path> {
    let root = repository(directory).unwrap_or(directory);
    directory.ancestors().take_while(move |above| above.starts_with(root))
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(|error| naming(path, error))
}

/// Opens a file with `options`, making it and its directory if need be.
pub fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.create(true).mode(0o600);
    match (options.open(path), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            create_private_dir(parent)?;
            options.open(path)
        }
        (opened, _) => opened,
    }
    .map_err(|error| naming(path, error))
}

/// Replaces a file whole: a kill or a full disk leaves the old one.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let next = with_suffix(path, ".new");
    let written = open_private(&next, File::options().write(true).truncate(true))?.write_all(content);
    if let Err(error) = written.and_then(|()| fs::rename(&next, path)) {
        let _ = fs::remove_file(&next);
        return Err(naming(path, error));
    }
    Ok(())
}

/// Waits until a file or a directory is on the disk. On macOS that is `F_FULLFSYNC`, which SMB shares and some other file
/// systems do not have, and there a plain `fsync` is the most that can be done.
pub fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL)) => {
            Ok(nix::unistd::fsync(file)?)
        }
        synced => synced,
    }
}

/// Opens an ordinary file for reading. A FIFO or a device is refused without blocking on it.
pub fn open_regular(path: &Path) -> io::Result<File> {
    require_regular(File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?)
}

pub(crate) fn require_regular(file: File) -> io::Result<File> {
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a directory")),
        _ => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not an ordinary file")),
    }
}

/// Reads an ordinary file of at most `bytes_max`.
pub fn read_capped(path: &Path, bytes_max: u64) -> io::Result<Vec<u8>> {
    read_open_capped(open_regular(path)?, bytes_max)
}

/// Does as [`read_capped`], for a file that is open.
pub fn read_open_capped(file: File, bytes_max: u64) -> io::Result<Vec<u8>> {
    let too_large = || {
        let limit = domain::text::size(bytes_max);
        io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {limit}"))
    };
    let bytes = file.metadata()?.len();
    if bytes > bytes_max {
        return Err(too_large());
    }
    let mut content = Vec::with_capacity(bytes as usize);
    file.take(bytes_max + 1).read_to_end(&mut content)?;
    if content.len() as u64 > bytes_max { Err(too_large()) } else { Ok(content) }
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Adds the path to an error's message and keeps its kind.
pub fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Editors on Windows add a byte order mark, and some write UTF-16.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    };
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// Keeps a client's base64 among the captured output, and gives the words by which a prompt attaches it.
pub fn attach(home: &crate::Home, data: &str) -> io::Result<String> {
    use base64::Engine;
    let bytes = base64::engine::general_purpose::STANDARD
        .decode(data.trim())
        .map_err(|_| io::Error::other("an attachment is not base64"))?;
    let path = home.output().join(format!("attached_{:016x}", crate::stable_hash(&bytes)));
    replace(&path, &bytes)?;
    Ok(format!("@\"{}\"", path.display()))
}

/// A file that a process keeps open, and the name that it had when it was opened.
#[derive(Clone, Debug)]
pub struct Opened {
    path: PathBuf,
    device_and_inode: Option<(u64, u64)>,
}

impl Opened {
    /// Notes which file has this name now, if any.
    pub fn note(path: PathBuf) -> Self {
        let device_and_inode = fs::metadata(&path).ok().map(|file| (file.dev(), file.ino()));
        Self { path, device_and_inode }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it has been deleted or replaced, so that what is written to it is lost once it is closed.
    pub fn is_gone(&self) -> bool {
        let Some(noted) = self.device_and_inode else { return false };
        match fs::metadata(&self.path) {
            Ok(named) => (named.dev(), named.ino()) != noted,
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
    }
}
