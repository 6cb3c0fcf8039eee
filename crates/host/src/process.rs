//! Starting, measuring and ending processes.

use crate::{Home, platform};
use domain::ProcessId;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, kill};
use nix::unistd::{Pid, getsid, setsid};
use proto::admin::Build;
use std::collections::HashMap;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;
use std::{env, fs, io};

pub use nix::sys::signal::Signal;
pub use platform::{
    KEEP_AWAKE, activity, become_subreaper, keep_program, machine_memory, memory_bytes, resident_bytes,
    signal_on_parent_death, volunteer_for_oom_kill,
};

/// The first argument of every process that skein starts for itself.
pub const ROLE_COMMAND: &str = "__role";

/// Where a child finds the connection to its parent.
const LINK_FD: RawFd = 3;

/// How many descriptors each process of the tree asks for. Older versions of macOS refuse any more.
pub const DESCRIPTORS_MAX: u64 = 10_240;

/// The soft and hard limits on descriptors that this process began with, if it has raised its own.
static USERS_DESCRIPTOR_LIMITS: OnceLock<(u64, u64)> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    /// On a core, or waiting for one or for the disk.
    Busy,
    Asleep,
    Stopped,
    Zombie,
}

#[derive(Clone, Copy, Debug)]
pub struct Activity {
    pub state: RunState,
    pub cpu: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct MachineMemory {
    pub total_bytes: u64,
    pub available_bytes: u64,
}

/// This program, as it was when first asked: its file may be replaced while it runs.
pub fn build() -> &'static Build {
    static BUILD: LazyLock<Build> = LazyLock::new(|| Build {
        version: env!("CARGO_PKG_VERSION").into(),
        built_ms: fs::metadata(platform::own_program())
            .and_then(|file| file.modified())
            .map_or(0, crate::time::epoch_ms),
        protocol: proto::PROTOCOL ^ u32::from(crate::fault::is_other_protocol(&platform::program_name())),
        program: platform::program_name(),
    });
    &BUILD
}

/// A command that runs `program`, or else this very program, in a role: in a session of its own, so that it has no
/// controlling terminal, and in `/`, so that it holds no directory.
#[expect(clippy::disallowed_methods, reason = "skein re-executes itself, and each role watches its parent")]
pub fn role_command(home: &Home, program: Option<&Path>, role: &str) -> Command {
    let mut command = Command::new(program.map_or_else(platform::own_program, PathBuf::from));
    command.arg0(program.unwrap_or(&build().program)).args([ROLE_COMMAND, role]).current_dir("/");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    if let Some(root) = home.root() {
        command.env(proto::HOME_VARIABLE, root);
    }
    restore_descriptor_limit(&mut command);
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    command
}

/// This very program, as a user would run it.
#[expect(clippy::disallowed_methods, reason = "skein re-executes itself")]
pub fn own_command() -> Command {
    Command::new(platform::own_program())
}

/// On Linux, has the child killed when the thread that starts it dies.
pub fn kill_on_parent_death(command: &mut Command) {
    let ask_for_it = || {
        signal_on_parent_death(Signal::SIGKILL);
        Ok(())
    };
    // SAFETY: that is one `prctl`, which is async-signal-safe.
    unsafe { command.pre_exec(ask_for_it) };
}

/// Gives the child `link`, which it takes with [`inherited_link`].
pub fn pass_link(command: &mut Command, link: OwnedFd) {
    let move_into_place = move || {
        let fd = link.as_raw_fd();
        // SAFETY: both calls are async-signal-safe, and `link` is open. Either leaves LINK_FD open across exec.
        let result = unsafe { if fd == LINK_FD { libc::fcntl(fd, libc::F_SETFD, 0) } else { libc::dup2(fd, LINK_FD) } };
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: see above.
    unsafe { command.pre_exec(move_into_place) };
}

/// The connection from [`pass_link`]. Call it once, before anything else opens a file.
pub fn inherited_link() -> io::Result<std::os::unix::net::UnixStream> {
    // SAFETY: setting a flag on a descriptor that may be closed only fails.
    if unsafe { libc::fcntl(LINK_FD, libc::F_SETFD, libc::FD_CLOEXEC) } < 0 {
        return Err(io::Error::other("this role is started by skein itself; run `skein start`"));
    }
    // SAFETY: the descriptor is open, was put there for us, and has no other owner.
    Ok(unsafe { std::os::unix::net::UnixStream::from_raw_fd(LINK_FD) })
}

/// Closes whatever the user's shell left open, which a long-lived process would otherwise hold for weeks.
pub fn close_inherited() {
    let open: Vec<RawFd> = fs::read_dir("/dev/fd")
        .map(|entries| entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
        .unwrap_or_default();
    for fd in open.into_iter().filter(|fd| *fd > 2) {
        // SAFETY: this runs before the process has opened anything, so nothing owns these.
        unsafe { libc::close(fd) };
    }
}

/// Names this process for `ps` and `top`.
pub fn set_name(role: &str) {
    platform::set_name(&format!("skein-{role}"));
}

/// The caller must have proof that `pid` is ours: an unreaped child, our parent, or the holder of our lock.
pub fn signal(pid: u32, signal: Signal) {
    if pid > 1 {
        let _ = kill(Pid::from_raw(pid as i32), signal);
    }
}

/// Holds Ctrl+Z back until the result is dropped.
pub fn defer_suspension() -> impl Drop {
    struct Deferred(SigSet);
    impl Drop for Deferred {
        fn drop(&mut self) {
            let _ = self.0.thread_set_mask();
        }
    }
    let before = SigSet::from(Signal::SIGTSTP).thread_swap_mask(nix::sys::signal::SigmaskHow::SIG_BLOCK);
    Deferred(before.unwrap_or_else(|_| SigSet::empty()))
}

/// Outlives the signals that a command may send to its own group. A handler, unlike ignoring them, is not inherited.
pub fn survive_group_signals() {
    use nix::sys::signal::{SaFlags, SigAction, SigHandler, sigaction};
    extern "C" fn nothing(_: libc::c_int) {}
    let action = SigAction::new(SigHandler::Handler(nothing), SaFlags::SA_RESTART, SigSet::empty());
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT] {
        // SAFETY: a handler that does nothing is async-signal-safe.
        let _ = unsafe { sigaction(signal, &action) };
    }
}

/// Stops this job as Ctrl+Z would, although SIGTSTP has a handler, and returns when it is resumed.
pub fn suspend_job() {
    use nix::sys::signal::{SaFlags, SigAction, SigHandler, raise, sigaction};
    let set = |handler| SigAction::new(handler, SaFlags::empty(), SigSet::empty());
    // SAFETY: the only handler installed is the one that was there before.
    unsafe {
        let Ok(ours) = sigaction(Signal::SIGTSTP, &set(SigHandler::SigIgn)) else { return };
        // The rest of the job first, a wrapper script say. Then this thread, which so cannot run on past the stop.
        let _ = kill(Pid::from_raw(0), Signal::SIGTSTP);
        let _ = sigaction(Signal::SIGTSTP, &set(SigHandler::SigDfl));
        let _ = raise(Signal::SIGTSTP);
        let _ = sigaction(Signal::SIGTSTP, &ours);
    }
}

pub fn is_alive(pid: u32) -> bool {
    activity(pid).is_some_and(|activity| activity.state != RunState::Zombie)
}

/// The process that has this pid now. One that has exited counts until it is reaped.
pub fn identify(pid: u32) -> Option<ProcessId> {
    static BOOT: OnceLock<String> = OnceLock::new();
    let boot = match BOOT.get() {
        Some(boot) => boot,
        None => {
            let boot = platform::boot_id()?;
            BOOT.get_or_init(|| boot)
        }
    };
    let birth = format!("{boot} {}", platform::start_time(pid)?);
    Some(ProcessId { pid, birth: crate::stable_hash(birth.as_bytes()) })
}

pub fn is_running(process: ProcessId) -> bool {
    is_alive(process.pid) && identify(process.pid) == Some(process)
}

/// For each session leader, the live processes in its session: all its descendants but those that became daemons.
/// A process group would miss what `timeout` or a shell with job control starts. Their order means nothing.
pub fn members(leaders: &[u32]) -> Vec<Vec<u32>> {
    let places: HashMap<u32, usize> = leaders.iter().copied().zip(0..).collect();
    let mut found = vec![Vec::new(); leaders.len()];
    platform::each_pid(|pid| {
        let Ok(session) = getsid(Some(Pid::from_raw(pid as i32))) else { return };
        let leader = session.as_raw() as u32;
        if let Some(place) = places.get(&leader)
            && pid != leader
            && is_alive(pid)
        {
            found[*place].push(pid);
        }
    });
    found
}

/// `exited with status 1`, `killed by SIGKILL`.
pub fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal().map(Signal::try_from)) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some(Ok(signal))) => format!("killed by {signal}"),
        _ => status.to_string(),
    }
}

/// The user's environment as a grant carries it.
pub fn environment() -> Vec<(std::ffi::OsString, std::ffi::OsString)> {
    env::vars_os().filter(|(name, value)| !crate::heap::is_own_setting(name, value)).collect()
}

/// The user's own bash if they have one, which on macOS is twenty years newer than the system's.
pub fn shell(variables: &[(std::ffi::OsString, std::ffi::OsString)]) -> PathBuf {
    let path = variables.iter().filter(|(name, _)| name == "PATH").flat_map(|(_, path)| env::split_paths(path));
    let mut candidates =
        path.filter(|directory| directory.is_absolute()).chain(["/bin".into()]).map(|d| d.join("bash"));
    candidates.find(|bash| bash.is_file()).unwrap_or_else(|| "/bin/sh".into())
}

/// Raises the soft limit on open descriptors, which on macOS is 256, as far as the hard limit allows.
pub fn allow_descriptors(count: u64) {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < count.min(hard)
    {
        USERS_DESCRIPTOR_LIMITS.get_or_init(|| (soft, hard));
        let _ = setrlimit(Resource::RLIMIT_NOFILE, count.min(hard), hard);
    }
}

/// How many descriptors this process may have open.
pub fn descriptor_limit() -> u64 {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(DESCRIPTORS_MAX, |(soft, _)| soft)
}

/// Undoes [`allow_descriptors`] for a child. A program that uses `select`, or closes every descriptor, relies on that.
pub fn restore_descriptor_limit(command: &mut Command) {
    let Some(&(soft, hard)) = USERS_DESCRIPTOR_LIMITS.get() else { return };
    // SAFETY: `setrlimit` is one system call, which takes no lock and allocates nothing.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)) };
}

/// Lets turns have the cores first.
pub fn give_way() {
    // SAFETY: this takes only a number.
    unsafe { libc::nice(10) };
}
