//! The watcher: a small process that leads a session of its own, starts a program, reports its exit status, and ends
//! the whole session when its socket to the owner closes. A parent-death signal would miss grandchildren, and macOS
//! has none.

use super::lookout::Lookout;
use super::order::Order;
use super::record::Record;
use super::report::{self, NO_PID};
use super::session::{GRACE, KILL_TIME, Reach, members, wait_while};
use anyhow::{Context, Result, bail};
use host::Lock;
use host::process::{self, Signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, wait, waitpid};
use sandbox::Fence;
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

/// The status with which a shell reports a program that it could not start.
const NOT_STARTED: i32 = 127;

/// Before the directory, this says that a fence waits in the link.
pub(super) const FENCED: &str = "--fenced";

/// Whether the attempt to start the program is over.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

/// The `watcher` role. Its arguments are the watchers' lock, the directory of their records, the program's directory, the
/// program, and the program's arguments. A spare is given only the first two, and waits for an order with the rest.
pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let link = process::inherited_link()?;
    let [lock, records, arguments @ ..] = arguments else { bail!("no program to watch") };
    let _lock = Lock::share(Path::new(lock));
    process::survive_group_signals();
    let adopts_orphans = process::become_subreaper();
    process::volunteer_for_oom_kill();
    // If the watcher has been stopped, it must still wake to do its job.
    process::signal_on_parent_death(Signal::SIGCONT);

    let order = if arguments.is_empty() {
        let Some(order) = Order::receive(&link)? else { return Ok(ExitCode::SUCCESS) };
        order
    } else {
        Order { arguments: arguments.into(), env: process::environment() }
    };
    let (lookout, arguments) = match &order.arguments[..] {
        [flag, rest @ ..] if flag == FENCED => (Some(Lookout::new(Fence::receive(&link)?)), rest),
        all => (None, all),
    };
    let [directory, program, arguments @ ..] = arguments else { bail!("no program to watch") };

    let record = Record::in_directory(Path::new(records));
    let leader = std::process::id();
    let mut owner = link.try_clone()?;
    let threads_record = record.clone();
    let threads_lookout = lookout.clone();
    let watch_owner = move || {
        let _ = owner.read_exact(&mut [0]);
        // A start that is not over by then hangs in its directory, and has a child to end.
        wait_while(GRACE, || !HAS_STARTED.load(SeqCst));
        end_session(leader, &threads_record, threads_lookout.as_ref());
    };
    let thread = || std::thread::Builder::new().stack_size(64 << 10);
    thread().spawn(watch_owner).context("no thread")?;
    if let Some(lookout) = lookout.clone() {
        thread().spawn(|| lookout.keep_looking()).context("no thread")?;
    }

    let fence = lookout.as_ref().map(|lookout| &lookout.fence);
    let started = start(Path::new(directory), program, arguments, order.env, fence);
    if let Ok(child) = &started {
        record.write(&[*child]);
    }
    HAS_STARTED.store(true, SeqCst);
    let child = match started {
        Ok(child) => child,
        Err(error) => {
            let _ = writeln!(io::stderr(), "cannot start {} in {}: {error}", program.display(), directory.display());
            report::send_pid(&link, NO_PID)?;
            report::send_status(&link, NOT_STARTED << 8)?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    let _ = report::send_pid(&link, child);
    follow(child, adopts_orphans, &link, &record, lookout.as_ref());
    if let Some(lookout) = &lookout {
        lookout.look_at_end();
    }
    reap();
    record.remove();
    let _ = report::send_empty(&link);
    Ok(ExitCode::SUCCESS)
}

#[expect(clippy::disallowed_methods, reason = "this is the watcher's half of `spawn`")]
fn start(
    directory: &Path,
    program: &OsStr,
    arguments: &[OsString],
    env: Vec<(OsString, OsString)>,
    fence: Option<&Fence>,
) -> io::Result<u32> {
    let mut command = fence.map_or_else(|| Command::new(program), |fence| fence.command(program, directory));
    command.env_clear().envs(env);
    if io::stdin().is_terminal() {
        host::terminal::put_in_foreground(&mut command);
    }
    // The program gets a group of its own, so that its `kill -KILL 0` spares the watcher.
    Ok(command.args(arguments).current_dir(directory).process_group(0).spawn()?.id())
}

/// Reports the child's exit to the owner, and returns once the session is empty.
fn follow(child: u32, adopts_orphans: bool, link: &UnixStream, record: &Record, lookout: Option<&Lookout>) {
    let mut has_exited = false;
    let mut recorded = Vec::new();
    loop {
        if has_exited {
            // With no child there is then no descendant, which spares a look at every process on the machine.
            if adopts_orphans && !reap() {
                return;
            }
            let left = members(std::process::id());
            let has_daemons = || lookout.is_some() && reap();
            if left.is_empty() && !has_daemons() {
                return;
            }
            if left != recorded {
                record.update(&left);
                recorded = left;
            }
        }
        let status = match wait() {
            Ok(WaitStatus::Exited(pid, code)) if pid.as_raw() as u32 == child => code << 8,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid.as_raw() as u32 == child => signal as i32,
            Ok(_) => continue,
            // What is left is not ours to wait for (macOS), or the signal is one that nix has no name for.
            Err(_) if has_exited || process::is_alive(child) => {
                std::thread::sleep(Duration::from_millis(500));
                continue;
            }
            Err(_) => Signal::SIGKILL as i32,
        };
        has_exited = true;
        if let Some(lookout) = lookout {
            lookout.look_at_end();
        }
        let _ = report::send_status(link, status);
    }
}

/// Collects the dead, which in a container nobody else may do. Returns whether a child is still alive.
fn reap() -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => return true,
            // The error is that of a child that died of a signal which nix has no name for.
            Ok(_) | Err(nix::Error::EINVAL) => {}
            Err(_) => return false,
        }
    }
}

fn end_session(leader: u32, record: &Record, lookout: Option<&Lookout>) {
    let reach = if lookout.is_some() { Reach::Daemons } else { Reach::Session };
    reach.signal(leader, Signal::SIGTERM);
    wait_while(GRACE, || !reach.members(leader).is_empty());
    wait_while(KILL_TIME, || reach.signal(leader, Signal::SIGKILL));
    if let Some(lookout) = lookout {
        lookout.look_at_end();
    }
    reap();
    record.remove();
    std::process::exit(0);
}
