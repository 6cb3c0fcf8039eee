//! The file of each login, and the lock under which it is changed.

use aws_lc_rs::digest::{SHA256, digest};
use domain::McpLogin;
use host::{Home, files};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

/// The lock's holder makes one request, which has a shorter limit of its own.
const LOCK_TIME: Duration = Duration::from_secs(30);
const LOCK_PAUSE: Duration = Duration::from_millis(50);

pub(super) fn hash_of(url: &str) -> String {
    digest(&SHA256, url.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn path(home: &Home, url: &str) -> PathBuf {
    home.mcp_logins().join(hash_of(url)).with_extension("json")
}

/// A file that is missing or damaged is no login, and logging in replaces it.
pub(super) fn read(home: &Home, url: &str) -> Option<McpLogin> {
    let bytes = files::read_capped(&path(home, url), McpLogin::FILE_BYTES_MAX).ok()?;
    serde_json::from_slice(&bytes).ok().filter(|login: &McpLogin| login.server == hash_of(url))
}

/// When the login to the server at `url` last changed, if there is one.
pub fn changed_at(home: &Home, url: &str) -> Option<SystemTime> {
    fs::metadata(path(home, url)).ok()?.modified().ok()
}

/// While this exists, nobody else can change that one login.
pub(super) struct Store {
    path: PathBuf,
    /// Unlike a `host::Lock`, this also excludes the other tasks of this process.
    _lock: File,
}

impl Store {
    pub(super) async fn lock(home: &Home, url: &str) -> io::Result<Self> {
        let path = path(home, url);
        let lock = files::open_private(&path.with_extension("lock"), File::options().write(true))?;
        let began = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, _lock: lock }),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_TIME => {
                    return Err(io::Error::other("another renewal of the login has not ended"));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
            }
        }
    }

    pub(super) fn save(&self, login: &McpLogin) -> io::Result<()> {
        let json = serde_json::to_vec(login)?;
        if json.len() as u64 >= McpLogin::FILE_BYTES_MAX {
            return Err(io::Error::other("the server's tokens are too long to store"));
        }
        files::replace(&self.path, &json)?;
        files::sync(&File::open(&self.path)?)
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(files::naming(&self.path, error)),
            _ => Ok(()),
        }
    }
}
