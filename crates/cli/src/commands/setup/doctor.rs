//! `skein doctor`. Without `--models` it contacts no server, and without `--repair` writes only what trying the sandbox takes.

use super::trial;
use crate::admin;
use crate::output::{Out, note};
use anyhow::{Context, Result, bail, ensure};
use config::Config;
use domain::KeySource;
use domain::text::{counted, size};
use host::{Home, Lock, Service, process};
use journal::Reader;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// There must be room for one long reply, in the spool and then in the database and its log.
const FREE_BYTES_MIN: u64 = 200 << 20;

pub(crate) async fn examine(home: &Home, repair: bool) -> Result<()> {
    let directory = profile::project_directory(None)?;
    let config = Config::of_project(home, Path::new(&directory));
    let model = match &config {
        Ok(config) => model(config),
        Err(_) => Ok("not checked until the config can be read".into()),
    };
    let settings = match config {
        Ok(config) => Ok(settings(home, config)),
        Err(error) => Err(error.into()),
    };
    let build = process::build();
    let findings = [
        ("program", Ok(format!("skein {} at {}", build.version, build.program.display()))),
        ("shell", shell()),
        ("home", directories(home)),
        ("model", model),
        ("config", settings),
        ("sandbox", Ok(super::sandbox::summary(home))),
        ("tree", tree(home).await),
        ("store", if repair { store(home).or_else(|damage| mend(home, damage)) } else { store(home) }),
    ];
    let problems = findings.iter().filter(|(_, finding)| finding.is_err()).count();
    for (subject, finding) in findings {
        print(subject, finding)?;
    }
    ensure!(problems == 0, "{problems} of the checks failed");
    Ok(())
}

/// The models are tried one at a time, since a local server has room for only one.
pub(crate) async fn examine_models(home: &Home) -> Result<()> {
    let directory = profile::project_directory(None)?;
    let mut config = Config::of_project(home, Path::new(&directory))?;
    let names = trial::configured_models(&mut config, &directory).await;
    for warning in &config.warnings {
        note(warning);
    }
    ensure!(!names.is_empty(), "{}", config::no_model_help(home).join("\n"));
    let mut problems = 0;
    for name in &names {
        let finding = trial::finding(&config, name).await;
        problems += usize::from(finding.is_err());
        print("model", finding)?;
    }
    ensure!(problems == 0, "{problems} of {} failed", counted(names.len() as u64, "model"));
    Ok(())
}

fn print(subject: &str, finding: Result<String>) -> Result<()> {
    let (mark, text) = match finding {
        Ok(text) => ("ok", text),
        Err(error) => ("FAIL", format!("{error:#}")),
    };
    let mut out = Out::new();
    out.line(format_args!("{mark:<4}  {subject:<7}  {}", text.replace('\n', "\n               ")))?;
    Ok(out.flush()?)
}

fn shell() -> Result<String> {
    let found = host::process::shell(&host::process::environment());
    ensure!(found.is_file(), "there is no bash to run commands with; install it");
    Ok(found.display().to_string())
}

#[allow(clippy::useless_conversion, reason = "the block count is 32 bits wide on macOS")]
fn directories(home: &Home) -> Result<String> {
    let data = home.data();
    let shown = data.display();
    let existing = data.ancestors().find(|path| path.exists()).unwrap_or(data);
    nix::unistd::access(existing, nix::unistd::AccessFlags::W_OK)
        .with_context(|| format!("{} cannot be written to; set SKEIN_HOME", existing.display()))?;
    if existing == data {
        ensure!(
            data.metadata()?.permissions().mode() & 0o077 == 0,
            "other users can look into {shown}; run `chmod 700` on it"
        );
        home.socket(Service::Supervisor)?;
    }
    let disk = nix::sys::statvfs::statvfs(existing)?;
    let free = u64::from(disk.blocks_available()) * disk.fragment_size();
    ensure!(free >= FREE_BYTES_MIN, "only {} is free for {shown}; free some space", size(free));
    Ok(format!("{shown}, with {} free", size(free)))
}

fn settings(home: &Home, mut config: Config) -> String {
    if let Ok(directory) = profile::project_directory(None) {
        config.check(directory.as_ref());
    }
    let path = home.config_file();
    let absence = if path.exists() { "" } else { " is absent, so the defaults apply" };
    let mut lines = vec![format!("{}{absence}", path.display())];
    if let Some(untrusted) = config.untrusted {
        lines.push(format!("{} waits for `skein trust`", untrusted.path.display()));
    }
    lines.extend(config.warnings);
    lines.extend(config.remarks);
    lines.join("\n")
}

fn model(config: &Config) -> Result<String> {
    let name = std::env::var("SKEIN_MODEL").ok().filter(|name| !name.is_empty());
    let Some(name) = name.as_deref().or(config.model_name()) else {
        return Ok("none is set, and no server was tried; `skein models` says whether there is one to use".into());
    };
    let model = config.model(name)?;
    Ok(format!(
        "{name}, with {} and a context of {} tokens; its server was not tried, as `skein doctor --models` does",
        match model.access.key_source {
            KeySource::Command(_) => "a key_command",
            KeySource::Login => "a login",
            KeySource::Fixed if model.key.is_some() => "a key",
            KeySource::Fixed => "no key",
        },
        model.context_tokens(None)
    ))
}

async fn tree(home: &Home) -> Result<String> {
    if tree::supervisor_pid(home).is_none() {
        return Ok("not running".into());
    }
    let status = admin::status(home).await?;
    if let Some(failed) = status.workers.iter().find(|worker| worker.state == "failed") {
        bail!(
            "{0} was given up on: {1}. `skein restart {0}` tries again",
            failed.name,
            failed.last_exit.as_deref().unwrap_or_default()
        );
    }
    if let Some(failing) = status.workers.iter().find(|worker| worker.state == "restarting") {
        let why = failing.last_exit.as_deref().unwrap_or_default();
        bail!("{0} keeps failing: {why}. See `skein logs {0}`", failing.name);
    }
    Ok(format!(
        "skein {}: {} processes, using {}",
        status.build.version,
        status.workers.len(),
        size(status.memory_bytes())
    ))
}

fn store(home: &Home) -> Result<String> {
    let Some(reader) = Reader::open(home.data())? else { return Ok("nothing is stored yet".into()) };
    let checked = reader.check();
    if !checked.problems.is_empty() {
        return Err(journal::Error::Damaged(checked.problems.join(";\n")).into());
    }
    Ok(format!("{} and {}, all whole", counted(checked.sessions, "session"), counted(checked.messages, "message")))
}

fn mend(home: &Home, damage: anyhow::Error) -> Result<String> {
    if !matches!(damage.downcast_ref(), Some(journal::Error::Damaged(_))) {
        return Err(damage);
    }
    let locks = [Lock::try_take(&home.lock(Service::Supervisor))?, Lock::try_take(&home.lock(Service::Session))?];
    ensure!(
        locks.iter().all(Option::is_some),
        "it is damaged, and cannot be repaired while a tree runs; run `skein stop` first"
    );
    let found = journal::salvage(home.data()).context("the repair failed, and the original is untouched")?;
    Ok(format!(
        "was damaged, and has been rebuilt with {} and {}\n\
         lost, and marked where they were: {}, {}, {} of text\n\
         the original is kept as {}",
        counted(found.sessions, "session"),
        counted(found.messages, "message"),
        counted(found.lost_messages, "message"),
        counted(found.lost_events, "event"),
        size(found.lost_text_bytes),
        found.original.display()
    ))
}
