//! Commands that act on the tree: `start --detach`, `restart`, `stop` and `report`. They work across versions.

use crate::Refusal;
use crate::out::{Out, note};
use anyhow::{Context, Result, bail};
use host::process::{self, Signal};
use host::{Home, Lock, Service};
use proto::admin::{Reply, Request};
use std::time::Duration;
use tokio::time::timeout;
use tree::Patience;

/// Longer than every stop timeout in turn.
const STOP_TIME: Duration = Duration::from_secs(25);

/// What has outlived its supervisor gets this long to end its own children.
const STRAGGLER_TIME: Duration = Duration::from_secs(5);

/// A supervisor that is starting or handing over is answering again within this.
const BUSY_TIME: Duration = Duration::from_secs(3);

/// Asks the running tree, and starts none.
pub(crate) async fn ask(home: &Home, request: Request) -> Result<Reply> {
    let mut patience = Patience::new(BUSY_TIME);
    loop {
        let pid = tree::supervisor_pid(home).ok_or(Refusal::NoTree)?;
        let problem = match tree::ask(home, request.clone()).await {
            Ok(Reply::Failed(reason)) => bail!(reason),
            Ok(Reply::Leaving) => "it is shutting down".to_owned(),
            Ok(reply) => return Ok(reply),
            Err(mailbox::WireError::Io(error)) if error.kind() == std::io::ErrorKind::TimedOut => {
                bail!(
                    "the supervisor (pid {pid}) does not answer. It will be replaced shortly; `skein stop` ends it now"
                )
            }
            Err(error) => error.to_string(),
        };
        if !patience.wait().await {
            bail!("could not ask the supervisor (pid {pid}): {problem}. `skein stop` ends it");
        }
    }
}

pub(crate) async fn detach(home: &Home) -> Result<()> {
    config::Config::of_user(home)?.warnings.iter().for_each(note);
    crate::launch::join_tree(home, true).await
}

pub(crate) async fn restart(home: &Home, name: Option<String>, session: Option<String>) -> Result<()> {
    config::Config::of_user(home)?;
    let request = match (name.filter(|name| name != "supervisor"), session) {
        (Some(name), _) => Request::RestartWorker(name),
        (None, Some(session)) => {
            // A session that was set aside is brought back with or without a tree.
            if tree::supervisor_pid(home).is_none() {
                crate::store::find(home, &session)?;
                tree::ensure(home, false, true).await?;
            }
            Request::RestartActor(session.as_str().into())
        }
        (None, None) => Request::Replace { program: process::build().program.clone(), patient: false },
    };
    let (is_whole, old) = (matches!(request, Request::Replace { .. }), tree::supervisor_pid(home));
    // Only `ps` has a status of its own for there being no tree.
    ask(home, request).await.map_err(|error| anyhow::anyhow!("{error:#}"))?;
    if is_whole {
        // It exits once its successor has the grants.
        let mut patience = Patience::new(STOP_TIME);
        while old.is_some_and(process::is_alive) && patience.wait().await {}
        tree::ensure(home, false, false).await?;
    }
    Ok(())
}

pub(crate) async fn stop(home: &Home) -> Result<()> {
    let locks =
        Service::ALL.map(|service| home.lock(service)).into_iter().chain([home.watchers_lock()]).collect::<Vec<_>>();
    let holder = || locks.iter().find_map(|lock| Lock::holder(lock));
    if holder().is_none() {
        note("no tree was running");
    }
    let (mut patience, mut seen) = (Patience::new(STOP_TIME), Vec::new());
    loop {
        let supervisor = tree::supervisor_pid(home);
        let answer = timeout(STOP_TIME, ask(home, Request::Stop)).await;
        if !matches!(answer, Ok(Ok(_))) && home.data().exists() {
            tree::mark_stopped(home).context("could not record the stop")?;
            // The kernel's lock is the proof that the pid is ours.
            tree::supervisor_pid(home)
                .filter(|pid| Some(*pid) == supervisor)
                .inspect(|pid| process::signal(*pid, Signal::SIGKILL));
        }
        seen.extend(supervisor);
        while let Some(pid) = holder().or_else(|| seen.iter().copied().find(|pid| process::is_alive(*pid))) {
            if tree::supervisor_pid(home).is_some_and(|now| Some(now) != supervisor) {
                break;
            }
            if !seen.contains(&pid) {
                seen.push(pid);
            }
            if patience.waited() > STRAGGLER_TIME {
                holder().inspect(|pid| process::signal(*pid, Signal::SIGKILL));
            }
            if !patience.wait().await {
                bail!("process {pid} cannot be ended; it may be waiting for a disk");
            }
        }
        // A session server that was handing over may have started another.
        if holder().is_none() {
            return Ok(());
        }
    }
}

pub(crate) async fn report(home: &Home) -> Result<()> {
    let Reply::Report(path) = ask(home, Request::Report).await? else { bail!("the supervisor wrote no report") };
    let mut out = Out::new();
    out.text(&String::from_utf8_lossy(&host::files::read_capped(&path, 1 << 20)?))?;
    out.line(format_args!("\nSaved as {}", path.display()))?;
    Ok(out.flush()?)
}
