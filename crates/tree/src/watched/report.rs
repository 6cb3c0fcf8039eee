//! What a watcher tells its owner: the program's pid, later its exit status, and last that nothing is left. Each is four bytes.
//!
//! The pid cannot be found in a list of processes: Linux lists them by pid, which wraps around, and macOS newest first.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

/// Stands for the pid of a program that could not be started.
pub(super) const NO_PID: u32 = 0;

/// The pid of a program, which is also that of its process group. All clones learn it together.
#[derive(Clone, Default)]
pub struct ProgramPid(Arc<OnceLock<u32>>);

impl ProgramPid {
    pub fn known(pid: u32) -> Self {
        Self(Arc::new(pid.into()))
    }

    /// `None` until the watcher has said.
    pub fn get(&self) -> Option<u32> {
        self.0.get().copied().filter(|pid| *pid != NO_PID)
    }
}

pub(super) fn send_pid(mut link: impl Write, pid: u32) -> io::Result<()> {
    link.write_all(&pid.to_le_bytes())
}

/// `status` is as `wait` gives it.
pub(super) fn send_status(mut link: impl Write, status: i32) -> io::Result<()> {
    link.write_all(&status.to_le_bytes())
}

/// Says that no process is left, and that the watcher has done all its work.
pub(super) fn send_empty(mut link: impl Write) -> io::Result<()> {
    link.write_all(&[0; 4])
}

/// The owner's end of the link. Each of its waits is safe to cancel, and to repeat.
pub(super) struct Reports {
    link: UnixStream,
    pid: ProgramPid,
    status: Option<ExitStatus>,
    has_said_empty: bool,
}

impl Reports {
    pub(super) fn new(link: UnixStream) -> Self {
        Self { link, pid: ProgramPid::default(), status: None, has_said_empty: false }
    }

    pub(super) fn program_pid(&self) -> ProgramPid {
        self.pid.clone()
    }

    /// `None` if the watcher was killed first.
    pub(super) async fn exit(&mut self) -> Option<ExitStatus> {
        if self.pid.0.get().is_none() {
            let pid = u32::from_le_bytes(self.next().await?);
            self.pid.0.get_or_init(|| pid);
        }
        if self.status.is_none() {
            self.status = Some(ExitStatus::from_raw(i32::from_le_bytes(self.next().await?)));
        }
        self.status
    }

    /// Returns once the watcher has said that nothing is left, or has died.
    pub(super) async fn emptied(&mut self) {
        self.exit().await;
        if !self.has_said_empty {
            self.has_said_empty = self.next().await.is_some();
        }
    }

    pub(super) fn has_said_empty(&self) -> bool {
        self.has_said_empty
    }

    /// A report is written at once, so it is read at once.
    async fn next(&mut self) -> Option<[u8; 4]> {
        let mut report = [0; 4];
        let count = self.link.read(&mut report).await.ok()?;
        (count == report.len()).then_some(report)
    }
}
