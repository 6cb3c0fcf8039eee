//! What macOS does in its own way, mostly through `libproc` and `sysctl`.

use crate::process::{Activity, MachineMemory, ROLE_COMMAND, RunState};
use crate::{Home, files};
use nix::sys::signal::Signal;
use std::ffi::{CStr, OsString};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs, io};

/// XNU's `NOTE_MEMORYSTATUS_PRESSURE_CRITICAL`. A busy Mac spends hours at the level below, which is only a warning.
const PRESSURE_CRITICAL: u64 = 4;

/// Opens a folder that may be passed through, though it may not be listed. Before macOS 13 it must be listable too.
pub(crate) const SEARCH_ONLY: nix::fcntl::OFlag = nix::fcntl::OFlag::from_bits_retain(libc::O_SEARCH);

/// The copy that [`keep_program`] has made.
static KEPT_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

unsafe extern "C" {
    fn malloc_zone_pressure_relief(zone: *mut libc::c_void, goal: usize) -> usize;
}

/// Where file systems are mounted. With `MNT_NOWAIT` none of them is asked anything, so one that hangs does not hold this up.
pub fn mount_points() -> Vec<PathBuf> {
    // SAFETY: with no buffer it only counts.
    let count = unsafe { libc::getfsstat(null_mut(), 0, libc::MNT_NOWAIT) }.max(0) as usize;
    let mut mounts = Vec::<libc::statfs>::with_capacity(count);
    let bytes = (count * size_of::<libc::statfs>()) as libc::c_int;
    // SAFETY: the buffer has that many bytes, and the call says how many entries it has filled.
    unsafe {
        let filled = libc::getfsstat(mounts.as_mut_ptr(), bytes, libc::MNT_NOWAIT);
        mounts.set_len((filled.max(0) as usize).min(count));
    }
    let path = |mount: &libc::statfs| {
        let bytes = mount.f_mntonname.iter().take_while(|byte| **byte != 0).map(|byte| *byte as u8);
        PathBuf::from(OsString::from_vec(bytes.collect()))
    };
    mounts.iter().map(path).collect()
}

/// Physical footprint, as Activity Monitor shows it.
pub fn memory_bytes(pid: u32) -> Option<u64> {
    let mut usage = MaybeUninit::<libc::rusage_info_v2>::zeroed();
    // SAFETY: the buffer has the type that this flavour fills, and all zeroes is a valid value of it.
    unsafe {
        (libc::proc_pid_rusage(pid as i32, libc::RUSAGE_INFO_V2, usage.as_mut_ptr().cast()) == 0)
            .then(|| usage.assume_init().ri_phys_footprint)
    }
}

/// The footprint is cheap to read here.
pub fn resident_bytes(pid: u32) -> Option<u64> {
    memory_bytes(pid)
}

pub fn activity(pid: u32) -> Option<Activity> {
    let mut info = MaybeUninit::<libc::proc_taskallinfo>::zeroed();
    let size = size_of::<libc::proc_taskallinfo>() as i32;
    // SAFETY: as in `memory_bytes`.
    let info = unsafe {
        (libc::proc_pidinfo(pid as i32, libc::PROC_PIDTASKALLINFO, 0, info.as_mut_ptr().cast(), size) == size)
            .then(|| info.assume_init())?
    };
    let state = match info.pbsd.pbi_status {
        libc::SSTOP => RunState::Stopped,
        libc::SZOMB => RunState::Zombie,
        _ if info.ptinfo.pti_numrunning > 0 => RunState::Busy,
        _ => RunState::Asleep,
    };
    // Mach ticks: a nanosecond on Intel, 125/3 of one on Apple silicon.
    let ticks = info.ptinfo.pti_total_user + info.ptinfo.pti_total_system;
    let nanoseconds = if cfg!(target_arch = "aarch64") { ticks / 3 * 125 } else { ticks };
    Some(Activity { state, cpu: Duration::from_nanos(nanoseconds) })
}

fn sysctl(name: &CStr) -> Option<u64> {
    let mut value = 0u64;
    let mut size = size_of::<u64>();
    // SAFETY: `size` is the size of `value`. A 32-bit answer fills its low half, on both of Apple's architectures.
    (unsafe { libc::sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &mut size, null_mut(), 0) } == 0)
        .then_some(value)
}

/// When a process started, in microseconds since 1970. The kernel notes it once, so setting the clock does not change it.
pub(crate) fn start_time(pid: u32) -> Option<u64> {
    /// With an argument other than 0, the kernel also looks among the processes that have not been reaped.
    const FIND_ZOMBIES: u64 = 1;
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of::<libc::proc_bsdinfo>() as i32;
    // SAFETY: as in `memory_bytes`.
    let info = unsafe {
        (libc::proc_pidinfo(pid as i32, libc::PROC_PIDTBSDINFO, FIND_ZOMBIES, info.as_mut_ptr().cast(), size) == size)
            .then(|| info.assume_init())?
    };
    Some(info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec)
}

pub(crate) fn boot_id() -> Option<String> {
    let name = c"kern.bootsessionuuid";
    let mut text = [0u8; 64];
    let mut size = text.len();
    // SAFETY: `size` is the size of `text`.
    if unsafe { libc::sysctlbyname(name.as_ptr(), text.as_mut_ptr().cast(), &mut size, null_mut(), 0) } != 0 {
        return None;
    }
    Some(CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into_owned())
}

/// The kernel's percentage counts pages that are in use as available, so it seldom falls far. When the kernel itself
/// calls the pressure critical, nothing is available.
pub fn machine_memory() -> Option<MachineMemory> {
    let total_bytes = sysctl(c"hw.memsize")?;
    if sysctl(c"kern.memorystatus_vm_pressure_level") == Some(PRESSURE_CRITICAL) {
        return Some(MachineMemory { total_bytes, available_bytes: 0 });
    }
    Some(MachineMemory { total_bytes, available_bytes: total_bytes / 100 * sysctl(c"kern.memorystatus_level")? })
}

pub(crate) fn each_pid(visit: impl FnMut(u32)) {
    // SAFETY: with no buffer, this only counts.
    let count = unsafe { libc::proc_listallpids(null_mut(), 0) }.max(0) as usize;
    let mut pids = vec![0u32; count + 64];
    // SAFETY: the size given is the buffer's, in bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as i32) };
    pids.into_iter().take(count.max(0) as usize).filter(|pid| *pid != 0).for_each(visit);
}

/// A file that has been deleted cannot be run, so the tree runs a copy of its own. On APFS that is a clone, which takes
/// no room. Either kind of copy keeps the time of modification, by which builds are told apart.
pub fn keep_program(home: &Home) -> io::Result<()> {
    let directory = home.data().join("bin");
    files::create_private_dir(&directory)?;
    let kept = directory.join("skein");
    let next = files::with_suffix(&kept, ".new");
    let _ = fs::remove_file(&next);
    fs::copy(env::current_exe()?, &next)?;
    fs::rename(&next, &kept)?;
    KEPT_PROGRAM.get_or_init(|| kept);
    Ok(())
}

/// A worker has been started from the supervisor's copy, and so goes on using that.
pub(crate) fn own_program() -> PathBuf {
    match KEPT_PROGRAM.get() {
        Some(kept) => kept.clone(),
        None => env::current_exe().unwrap_or_else(|_| "skein".into()),
    }
}

/// Where the user installed the program. A process of the tree may run a copy, and is given this as its first argument.
pub(crate) fn program_name() -> PathBuf {
    let mut arguments = env::args_os();
    match (arguments.next(), arguments.next()) {
        (Some(installed), Some(command)) if command == ROLE_COMMAND => installed.into(),
        _ => env::current_exe().unwrap_or_else(|_| "skein".into()),
    }
}

/// `ps` shows the arguments, which name the role.
pub(crate) fn set_name(_name: &str) {}

/// launchd reaps orphans.
pub fn become_subreaper() -> bool {
    false
}

/// The system picks the largest process by itself.
pub fn volunteer_for_oom_kill() {}

/// There is no such signal. A wedged orphan is ended by its successor, which needs its lock.
pub fn signal_on_parent_death(_signal: Signal) {}

/// The default zone has no settings.
pub(crate) fn tune_malloc() {}

pub(crate) fn trim_malloc() {
    // SAFETY: a null zone means all zones.
    unsafe { malloc_zone_pressure_relief(null_mut(), 0) };
}

/// Nothing promises what lies below a stack here, so it is left alone.
pub(crate) fn trim_stack() {}

pub(crate) const MALLOC_SETTING: Option<(&str, &str)> = None;

pub(crate) fn malloc_bytes() -> u64 {
    let mut statistics = MaybeUninit::<libc::malloc_statistics_t>::zeroed();
    // SAFETY: a null zone means all zones, and all zeroes is a valid value.
    unsafe {
        libc::malloc_zone_statistics(null_mut(), statistics.as_mut_ptr());
        statistics.assume_init().size_in_use as u64
    }
}

/// Keeps the machine from sleeping for as long as it runs.
pub const KEEP_AWAKE: &[&str] = &["caffeinate", "-i"];

/// The threads of a process always share their descriptors here.
///
/// # Safety
/// This is unsafe only so as to match Linux.
pub(crate) unsafe fn unshare_descriptors_up_to(_highest: libc::c_int) -> bool {
    false
}

/// Nobody can set it, and here it goes on while the machine sleeps.
pub(crate) const UPTIME_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

/// No program is static here.
pub fn prepare_name_lookup() {}
