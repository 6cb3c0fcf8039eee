//! Touching a project's files from a process that other projects share.
//!
//! On a mount that has stopped answering any system call may block for good, and nothing can end the thread that made
//! it. So each piece of work gets a thread of its own, and none comes from a pool that others need. Work that is slow
//! has its path probed from the root down, which finds the mount that hangs.
//!
//! Invariant: once a probe is overdue, no further thread is spent on that path or on any below it.

use domain::text::one_line;
use mailbox::{FairPool, PoolLimits, meanwhile};
use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

/// A thread is counted until it ends, also after its work was cancelled. There is room for four for each of 256
/// sessions, which is more than they can lose in the moment before a dead mount is found.
const THREAD_LIMITS: PoolLimits = PoolLimits { total: 1024, each: 32, waiters: 4096 };
static THREADS: LazyLock<FairPool> = LazyLock::new(|| FairPool::new("file threads", "threads", THREAD_LIMITS));

/// A file server on another continent answers several times within this.
const ANSWER_TIME: Duration = Duration::from_millis(1500);

/// A command gives up on its directory only after this, since an automounter may first have to mount it.
const CHECK_TIME: Duration = Duration::from_secs(5);

/// Work is first probed after the shorter of these. The pauses then double, so a long command costs little.
const PAUSE_MIN: Duration = Duration::from_millis(250);
const PAUSE_MAX: Duration = Duration::from_secs(2);

/// A path is shown in about two rows of the screen.
const SHOWN_BYTES_MAX: usize = 200;

/// The paths at which probes are waiting now, and since when. No two probes wait at one path.
static PROBED: Mutex<BTreeMap<PathBuf, Instant>> = Mutex::new(BTreeMap::new());

fn probed() -> MutexGuard<'static, BTreeMap<PathBuf, Instant>> {
    PROBED.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug, thiserror::Error)]
#[error("{} is not answering; if it is a network mount, reconnect it or unmount it by force", shown(.mount))]
pub struct NotAnswering {
    /// The highest directory on the way to `wanted` that does not answer.
    mount: PathBuf,
    wanted: PathBuf,
}

impl NotAnswering {
    /// Words that follow "waiting for".
    pub fn as_wait(&self) -> String {
        if self.mount == self.wanted {
            format!("{}, which is not answering", shown(&self.mount))
        } else {
            format!("{}, since {} is not answering", shown(&self.wanted), shown(&self.mount))
        }
    }
}

fn shown(path: &Path) -> String {
    one_line(&path.to_string_lossy(), SHOWN_BYTES_MAX)
}

/// The work panicked, with this payload.
pub struct Panicked(Box<dyn Any + Send>);

impl Panicked {
    /// Makes the panic the caller's own.
    pub fn resume(self) -> ! {
        resume_unwind(self.0)
    }
}

/// Runs blocking work on the files at `path`, as soon as that answers. If this is cancelled, work that has begun goes on.
///
/// The work has descriptors of its own (see [`host::descriptors`]). So it must open for itself each file that it uses,
/// must return none, and must not use SQLite.
pub async fn run<T: Send + 'static>(path: &Path, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Panicked> {
    let apart = || {
        // SAFETY: the thread is new, and ends with work that keeps to the rules above.
        unsafe { host::descriptors::leave_the_rest() };
        work()
    };
    run_sharing_descriptors(path, apart).await
}

/// Does as [`run`], for work that reads the journal. If it hangs, its process cannot be replaced until it returns.
pub async fn run_sharing_descriptors<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Panicked> {
    let running = async {
        recovery(path).await;
        let share = THREADS.take(path.as_os_str().as_encoded_bytes(), 1).await;
        let (done, result) = oneshot::channel();
        let counted_work = move || {
            let outcome = catch_unwind(AssertUnwindSafe(work));
            drop(share);
            let _ = done.send(outcome);
        };
        start_thread(counted_work).await;
        result.await.unwrap_or_else(|lost| Err(Box::new(lost))).map_err(Panicked)
    };
    // The probes are for those who come later, whom an overdue one holds back.
    meanwhile(running, silence(path)).await
}

/// Does as [`run`], for a caller that would rather fail than wait for a path that is not answering.
pub async fn try_run<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, NotAnswering> {
    unless_silent(path, run(path, work)).await
}

/// Gives up on work that has been started at `path`, if that is not answering. A panic becomes the caller's.
pub async fn unless_silent<T>(
    path: &Path,
    running: impl Future<Output = Result<T, Panicked>>,
) -> Result<T, NotAnswering> {
    tokio::select! {
        biased;
        done = running => Ok(done.unwrap_or_else(|panic| panic.resume())),
        silent = silence(path) => Err(silent),
    }
}

/// Returns once `path` is found not to be answering. Safe to cancel.
pub async fn silence(path: &Path) -> NotAnswering {
    let mut pause = PAUSE_MIN;
    loop {
        if let Some(silent) = known_silence(path) {
            return silent;
        }
        sleep(pause).await;
        pause = PAUSE_MAX.min(2 * pause);
        let (done, answered) = oneshot::channel::<()>();
        start_probe(path, done);
        let _ = timeout(ANSWER_TIME + PAUSE_MIN, answered).await;
    }
}

/// Returns once `path` is no longer known to be silent. Safe to cancel.
pub async fn recovery(path: &Path) {
    while known_silence(path).is_some() {
        sleep(PAUSE_MIN).await;
    }
}

/// Fails if `path` does not answer within a few seconds. This blocks, and is for a command that is about to work there.
pub fn check(path: &Path) -> Result<(), NotAnswering> {
    let Ok(path) = std::path::absolute(path) else { return Ok(()) };
    let (done, answered) = mpsc::channel::<()>();
    start_probe(&path, done);
    let _ = answered.recv_timeout(CHECK_TIME);
    match known_silence(&path) {
        Some(silence) => Err(silence),
        None => Ok(()),
    }
}

fn known_silence(path: &Path) -> Option<NotAnswering> {
    let probed = probed();
    let (mount, _) = probed.iter().find(|(above, since)| path.starts_with(above) && since.elapsed() >= ANSWER_TIME)?;
    Some(NotAnswering { mount: mount.clone(), wanted: path.into() })
}

/// Waits for as long as the system has no thread to give.
async fn start_thread(work: impl FnOnce() + Send + 'static) {
    loop {
        // The work is handed over afterwards, since a failed start would drop it.
        let (give, take) = mpsc::channel();
        if thread::Builder::new().spawn(move || take.recv().map(|work: Box<dyn FnOnce() + Send>| work())).is_ok() {
            let _ = give.send(Box::new(work));
            return;
        }
        sleep(PAUSE_MIN).await;
    }
}

/// Drops `done` when the probe has ended. One that cannot be started finds nothing, and a later one looks again.
fn start_probe(path: &Path, done: impl Send + 'static) {
    let path = path.to_owned();
    let _ = thread::Builder::new().spawn(move || {
        // SAFETY: a probe uses no descriptor.
        unsafe { host::descriptors::leave_the_rest() };
        probe(&path);
        drop(done);
    });
}

fn probe(path: &Path) {
    let mut above = PathBuf::new();
    for component in path.components() {
        above.push(component);
        if above.parent().is_none() {
            continue;
        }
        if !begin_asking(&above) {
            return;
        }
        // A file's attributes may come from a cache. These figures come from the server.
        let answer = nix::sys::statvfs::statvfs(&above);
        probed().remove(&above);
        if answer.is_err() {
            return;
        }
    }
}

/// False if another probe is waiting at that path, and so will find all that this one would.
fn begin_asking(path: &Path) -> bool {
    let mut probed = probed();
    let is_first = !probed.contains_key(path);
    if is_first {
        probed.insert(path.into(), Instant::now());
    }
    is_first
}
