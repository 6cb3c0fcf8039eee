//! What Linux does in its own way, mostly through `/proc`.

use crate::Home;
use crate::process::{Activity, MachineMemory, RunState};
use nix::sys::{prctl, signal::Signal};
use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Opens a folder that may be passed through, though it may not be listed.
pub(crate) const SEARCH_ONLY: nix::fcntl::OFlag = nix::fcntl::OFlag::O_PATH;

/// Reads the start of a small file of the kernel's, with no allocation.
fn peek<T>(path: impl AsRef<Path>, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let mut buffer = [0; 2048];
    let bytes = File::open(path).ok()?.read(&mut buffer).ok()?;
    read(&String::from_utf8_lossy(&buffer[..bytes]))
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

fn sysconf(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` takes no pointers.
    unsafe { libc::sysconf(name) }.max(1) as u64
}

/// Where file systems are mounted. None of them is asked anything, so one that hangs does not hold this up.
pub fn mount_points() -> Vec<PathBuf> {
    let table = fs::read("/proc/self/mounts").unwrap_or_default();
    table
        .split(|byte| *byte == b'\n')
        .filter_map(|line| line.split(|byte| *byte == b' ').nth(1))
        .map(unescaped)
        .collect()
}

/// In the table of mounts, white space and a backslash are each a backslash and three octal digits.
fn unescaped(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

/// PSS. The kernel walks every page for this, so sample [`resident_bytes`] first.
pub fn memory_bytes(pid: u32) -> Option<u64> {
    peek(format!("/proc/{pid}/smaps_rollup"), |text| Some(field(text, "Pss:")? << 10)).or_else(|| resident_bytes(pid))
}

/// A cheap upper bound on [`memory_bytes`].
pub fn resident_bytes(pid: u32) -> Option<u64> {
    let pages: u64 = peek(format!("/proc/{pid}/statm"), |text| text.split(' ').nth(1)?.parse().ok())?;
    Some(pages * sysconf(libc::_SC_PAGESIZE))
}

pub fn activity(pid: u32) -> Option<Activity> {
    peek(format!("/proc/{pid}/stat"), |text| {
        let mut fields = text.rsplit_once(") ")?.1.split(' ');
        let state = match fields.next()? {
            "R" | "D" => RunState::Busy,
            "T" | "t" => RunState::Stopped,
            "Z" | "X" => RunState::Zombie,
            _ => RunState::Asleep,
        };
        let ticks: u64 = fields.skip(10).take(2).filter_map(|field| field.parse::<u64>().ok()).sum();
        Some(Activity { state, cpu: Duration::from_millis(ticks * 1000 / sysconf(libc::_SC_CLK_TCK)) })
    })
}

/// When a process started, in clock ticks since the boot. Setting the clock does not change it.
pub(crate) fn start_time(pid: u32) -> Option<u64> {
    peek(format!("/proc/{pid}/stat"), |text| text.rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok())
}

pub(crate) fn boot_id() -> Option<String> {
    peek("/proc/sys/kernel/random/boot_id", |text| Some(text.trim().to_owned()))
}

/// The machine's memory, or the container's where that is less.
pub fn machine_memory() -> Option<MachineMemory> {
    let mut memory = peek("/proc/meminfo", |text| {
        let total_kib = field(text, "MemTotal:")?;
        let available_kib = field(text, "MemAvailable:")?;
        Some(MachineMemory { total_bytes: total_kib << 10, available_bytes: available_kib << 10 })
    })?;
    let number = |path| peek(path, |text| text.trim().parse::<u64>().ok());
    if let Some(limit) = number("/sys/fs/cgroup/memory.max").filter(|limit| *limit < memory.total_bytes) {
        let reclaimable = |text: &str| Some(field(text, "inactive_file ")? + field(text, "active_file ")?);
        let cache = peek("/sys/fs/cgroup/memory.stat", reclaimable).unwrap_or(0);
        let used = number("/sys/fs/cgroup/memory.current").unwrap_or(0).saturating_sub(cache);
        memory = MachineMemory {
            total_bytes: limit,
            available_bytes: limit.saturating_sub(used).min(memory.available_bytes),
        };
    }
    Some(memory)
}

pub(crate) fn each_pid(mut visit: impl FnMut(u32)) {
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) {
            visit(pid);
        }
    }
}

/// Runs this very program even after its file has been replaced.
pub(crate) fn own_program() -> PathBuf {
    "/proc/self/exe".into()
}

/// The kernel keeps a running program's file for as long as it runs.
pub fn keep_program(_home: &Home) -> io::Result<()> {
    Ok(())
}

pub(crate) fn program_name() -> PathBuf {
    let path = std::env::current_exe().unwrap_or_else(|_| "skein".into());
    path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from)
}

pub(crate) fn set_name(name: &str) {
    if let Ok(name) = CString::new(name) {
        let _ = prctl::set_name(&name);
    }
}

/// Orphaned descendants become our children, so that we can reap them where init does not. Returns whether they do.
pub fn become_subreaper() -> bool {
    prctl::set_child_subreaper(true).is_ok()
}

/// Gives this thread a copy of the descriptors up to `highest`, and none of the rest. Returns whether it could.
///
/// # Safety
/// The thread must not use the rest again.
pub(crate) unsafe fn unshare_descriptors_up_to(highest: libc::c_int) -> bool {
    // SAFETY: this takes only numbers, and with that flag it closes nothing for other threads.
    unsafe { libc::syscall(libc::SYS_close_range, highest + 1, libc::c_uint::MAX, libc::CLOSE_RANGE_UNSHARE) == 0 }
}

/// If the kernel must kill, it picks this process and its children before any worker.
pub fn volunteer_for_oom_kill() {
    let _ = fs::write("/proc/self/oom_score_adj", "500");
}

/// Reaches a worker that is too wedged to notice that its link has closed. It is tied to the thread that spawned us,
/// which must be the parent's main thread.
pub fn signal_on_parent_death(signal: Signal) {
    let _ = prctl::set_pdeathsig(signal);
}

#[cfg(target_env = "gnu")]
mod malloc {
    pub(crate) fn tune_malloc() {
        // SAFETY: `mallopt` takes no pointers.
        unsafe {
            // Each further arena keeps its own free memory.
            libc::mallopt(libc::M_ARENA_MAX, 1);
            // A fixed threshold: glibc otherwise raises it after each large block, which then stays in the heap.
            libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
            // More than a commit borrows, so that the heap does not shrink and grow again with each. Rest trims it all.
            libc::mallopt(libc::M_TRIM_THRESHOLD, 512 << 10);
        }
    }

    pub(crate) fn trim_malloc() {
        // SAFETY: `malloc_trim` takes no pointers.
        unsafe { libc::malloc_trim(0) };
    }

    pub(crate) fn malloc_bytes() -> u64 {
        // SAFETY: `mallinfo2` takes no pointers.
        let info = unsafe { libc::mallinfo2() };
        (info.uordblks + info.hblkhd) as u64
    }
}

/// musl returns memory by itself and has no statistics.
#[cfg(not(target_env = "gnu"))]
mod malloc {
    pub(crate) fn tune_malloc() {}

    pub(crate) fn trim_malloc() {}

    pub(crate) fn malloc_bytes() -> u64 {
        0
    }
}

pub(crate) use malloc::*;

/// Frees the pages that deep calls have left below the main thread's present frame.
pub(crate) fn trim_stack() {
    /// No call of skein's goes deeper.
    const DEPTH_BYTES: usize = 1 << 20;
    if nix::unistd::gettid() != nix::unistd::getpid() {
        return;
    }
    // SAFETY: `sysconf` takes no pointers.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let this_frame = std::ptr::from_ref(std::hint::black_box(&page_bytes)).addr();
    // A whole page is left for the rest of this frame, and for the call below.
    let end = (this_frame / page_bytes - 1) * page_bytes;
    // SAFETY: nothing lives below the stack's present end, and the kernel maps nothing else within 128 MB of the main stack.
    unsafe { libc::madvise((end - DEPTH_BYTES) as *mut libc::c_void, DEPTH_BYTES, libc::MADV_DONTNEED) };
}

/// By default glibc keeps up to 230 KB of freed blocks for each thread, and they pin the pages around them. That cache
/// fills over hours, and looks like a leak. It can only be made smaller from a new process's environment.
pub(crate) const MALLOC_SETTING: Option<(&str, &str)> = Some(("GLIBC_TUNABLES", "glibc.malloc.tcache_max=128"));

/// Keeps the machine from sleeping for as long as it runs.
pub const KEEP_AWAKE: &[&str] =
    &["systemd-inhibit", "--what=sleep:idle", "--who=skein", "--why=A loop is running", "sleep", "infinity"];

/// Nobody can set it, and it goes on while the machine sleeps.
pub(crate) const UPTIME_CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;

/// Has a static glibc look names up only by its own code. It would otherwise load the plugins that
/// `/etc/nsswitch.conf` names, which are made for another glibc and can crash it.
#[cfg(target_env = "gnu")]
pub fn prepare_name_lookup() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const libc::c_char, sources: *const libc::c_char) -> libc::c_int;
    }
    // SAFETY: `getauxval` takes no pointers.
    let loader_address = unsafe { libc::getauxval(libc::AT_BASE) };
    if loader_address != 0 {
        return;
    }
    for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that last for ever.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn prepare_name_lookup() {}
