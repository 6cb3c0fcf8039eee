//! Where everything is kept.

use crate::files;
use proto::HOME_VARIABLE;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// A socket's path holds 104 bytes on macOS; this leaves room for the longest file name.
const SOCKET_DIRECTORY_BYTES_MAX: usize = 84;

/// One skein home, which has at most one tree.
#[derive(Clone, Debug)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
    state: PathBuf,
    /// `SKEIN_HOME`, made absolute.
    root: Option<PathBuf>,
}

/// A process that listens on a socket, under a lock of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Supervisor,
    Session,
    Relay,
    Tools,
    Summarizer,
}

impl Service {
    pub const ALL: [Self; 5] = [Self::Supervisor, Self::Session, Self::Relay, Self::Tools, Self::Summarizer];

    pub fn name(self) -> &'static str {
        match self {
            Self::Supervisor => "supervisor",
            Self::Session => "session",
            Self::Relay => "relay",
            Self::Tools => "tools",
            Self::Summarizer => "summarizer",
        }
    }
}

impl Home {
    pub fn at(root: &Path) -> Self {
        Self { config: root.into(), data: root.join("data"), state: root.into(), root: Some(root.into()) }
    }

    /// `SKEIN_HOME`, or else the XDG directories.
    pub fn from_env() -> io::Result<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(root) = variable(HOME_VARIABLE) {
            return Ok(Self::at(&std::path::absolute(root)?));
        }
        let xdg = |name, fallback| {
            let base =
                variable(name).filter(|path| path.is_absolute()).or_else(|| Some(env::home_dir()?.join(fallback)));
            base.map(|base| base.join("skein"))
                .ok_or_else(|| io::Error::other("there is no home directory: set HOME or SKEIN_HOME"))
        };
        Ok(Self {
            config: xdg("XDG_CONFIG_HOME", ".config")?,
            data: xdg("XDG_DATA_HOME", ".local/share")?,
            state: xdg("XDG_STATE_HOME", ".local/state")?,
            root: None,
        })
    }

    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Holds the database and the spool.
    pub fn data(&self) -> &Path {
        &self.data
    }

    /// When the user's config was last written, in milliseconds since 1970. It is 0 if there is none.
    pub fn config_written(&self) -> u64 {
        self.config_file().metadata().and_then(|file| file.modified()).map_or(0, crate::time::epoch_ms)
    }

    /// Present from `skein stop` until the session server has ended every unfinished turn.
    pub fn stop_marker(&self) -> PathBuf {
        self.data.join("stopped")
    }

    pub fn trust(&self) -> PathBuf {
        self.data.join("trust")
    }

    /// Holds logs, drafts and caches.
    pub fn state(&self) -> &Path {
        &self.state
    }

    /// Holds each project's scans, and the copies of its files.
    pub fn snapshots(&self) -> PathBuf {
        self.data.join("snapshots")
    }

    /// Holds each session's records of what its turns changed.
    pub fn checkpoints(&self) -> PathBuf {
        self.data.join("checkpoints")
    }

    /// Holds the tasks' worktrees, in a folder for each repository.
    pub fn worktrees(&self) -> PathBuf {
        self.data.join("worktrees")
    }

    /// Holds a record of each change to a repository that has begun and is not in the journal yet.
    pub fn intents(&self) -> PathBuf {
        self.data.join("intents")
    }

    /// Holds captured output.
    pub fn output(&self) -> PathBuf {
        self.data.join("output")
    }

    /// Whether a path is one of skein's own.
    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.data) || path.starts_with(&self.state)
    }

    pub fn keys(&self) -> PathBuf {
        self.data.join("keys")
    }

    /// The login to ChatGPT. No provider's name begins with a dot, so it is never taken for a key.
    pub fn login(&self) -> PathBuf {
        self.keys().join(".chatgpt.json")
    }

    /// The folder of the logins to MCP servers.
    pub fn mcp_logins(&self) -> PathBuf {
        self.keys().join(".mcp")
    }

    pub fn catalogue(&self) -> PathBuf {
        self.state.join("catalogue.txt")
    }

    /// Holds the name of the model that was last picked.
    pub fn last_model(&self) -> PathBuf {
        self.state.join("last-model")
    }

    /// Holds where the last sweep for summaries stopped, if it stopped early.
    pub fn summary_cursor(&self) -> PathBuf {
        self.state.join("summary-cursor")
    }

    pub fn views(&self) -> PathBuf {
        self.state.join("views")
    }

    pub fn logs(&self) -> PathBuf {
        self.state.join("logs")
    }

    pub fn reports(&self) -> PathBuf {
        self.state.join("reports")
    }

    pub fn memory_history(&self) -> PathBuf {
        self.state.join("memory-history.csv")
    }

    /// Locks are beside the data that they guard, where no cleaner of temporary files finds them.
    pub fn lock(&self, service: Service) -> PathBuf {
        self.data.join(format!("{}.lock", service.name()))
    }

    /// Shared by the watchers of all commands and services.
    pub fn watchers_lock(&self) -> PathBuf {
        self.data.join("watchers.lock")
    }

    /// Holds a file for each watcher, which names the processes that it watches.
    pub fn watched(&self) -> PathBuf {
        self.data.join("watched")
    }

    /// The socket's path. Its directory is made if need be, and refused unless it is ours alone.
    pub fn socket(&self, service: Service) -> io::Result<PathBuf> {
        let user = nix::unistd::geteuid().as_raw();
        let mut directory = self.data.join("run");
        if directory.as_os_str().len() > SOCKET_DIRECTORY_BYTES_MAX {
            files::create_private_dir(&self.data)?;
            let hash = crate::stable_hash(fs::canonicalize(&self.data)?.as_os_str().as_encoded_bytes());
            // Not TMPDIR, which differs from one shell to the next.
            directory = PathBuf::from(format!("/tmp/skein-{user}-{hash:016x}"));
        }
        files::create_private_dir(&directory)?;
        let found = fs::symlink_metadata(&directory)?;
        if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
            let path = directory.display();
            return Err(io::Error::other(format!("{path} must be a directory that only you can open: remove it")));
        }
        Ok(directory.join(format!("{}.sock", service.name())))
    }
}
