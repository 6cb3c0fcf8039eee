//! Running git for a task.
//!
//! No hook, monitor or submodule is ever run. That leaves filters and merge drivers, which the repository's config
//! names, and which may be scripts that an agent has edited. So git has two ways in: [`Git::outside`], for refs, objects
//! and files that only the user has written, and [`Git::in_files`] for the rest.

use super::Work;
use crate::exec::{Enclosed, Enclosure, spec_of};
use anyhow::{Context, Result, bail, ensure};
use domain::Worktree;
use domain::text::{one_line, size, span};
use host::Home;
use proto::Grant;
use sandbox::Opening;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt};
use tree::watched::{self, GRACE, Streams};

/// Checking out a million files fits.
pub(super) const RUN_TIME: Duration = Duration::from_secs(600);

/// What git prints is held in memory. This is room for 100,000 names.
const OUTPUT_BYTES_MAX: u64 = 16 << 20;

/// As much of git's complaint as the user is shown.
const COMPLAINT_BYTES_MAX: usize = 600;

/// This many paths are well within any system's limit on a command line.
pub(super) const PATHS_AT_ONCE: usize = 100;

const SETTINGS: [&str; 7] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "merge.autoStash=false",
    "merge.verifySignatures=false",
];

/// The keys are hidden from the sandbox.
const SETTING_IN_SANDBOX: &str = "commit.gpgSign=false";

/// Of git's own variables only these are passed on. The others could point it at another repository or index.
const KEPT_VARIABLES: [&str; 5] = ["GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_SSH"];

/// These programs read nothing in a work tree as code.
const KNOWN_FILTERS: [&str; 2] = ["git-lfs", "git-crypt"];

/// The settings that name a program for git to run on a file.
pub(super) const FILTERS: &str = r"^filter\..*\.(clean|smudge|process)$";
const MERGE_DRIVERS: &str = r"^merge\..*\.driver$";

pub(super) enum Confined {
    Yes(Opening),
    No,
}

impl Confined {
    /// For a work tree that has an agent's files, or is about to. `change` is the range of commits that git will write there.
    pub(super) async fn for_change(work: &Work<'_>, worktree: &Worktree, change: &str) -> Result<Self> {
        if !worktree.is_sandboxed {
            return Ok(Self::No);
        }
        let git = Git::outside(work, &worktree.repository);
        if !git.has_unknown_program(&format!("{FILTERS}|{MERGE_DRIVERS}")).await? {
            return Ok(Self::Yes(Opening::Whole));
        }
        // If a branch is gone, nothing is opened, and the step that needs the branch says so.
        let base = format!("refs/heads/{}", worktree.base);
        let tracked = git.names(&["ls-tree", "-r", "-z", "--name-only", &base]).await.unwrap_or_default();
        let changed = git.names(&["diff", "-z", "--name-only", "--no-renames", change, "--"]).await.unwrap_or_default();
        Ok(Self::Yes(Opening::Narrow { tracked, changed }))
    }
}

/// Git in one directory.
pub(super) struct Git<'a> {
    home: &'a Home,
    grant: Arc<Grant>,
    sandbox: Option<(Box<Enclosed>, Enclosure)>,
    variables: Vec<(OsString, OsString)>,
}

pub(super) struct Ran {
    pub(super) is_success: bool,
    pub(super) output: Vec<u8>,
    /// What it printed as errors, in one line.
    pub(super) complaint: String,
}

impl<'a> Git<'a> {
    pub(super) fn outside(work: &Work<'a>, directory: &str) -> Self {
        Self { home: work.home, grant: work.grant_in(directory), sandbox: None, variables: Vec::new() }
    }

    /// `root` is that of a work tree.
    pub(super) async fn in_files(work: &Work<'a>, root: &str, confined: Confined) -> Result<Self> {
        let mut git = Self::outside(work, root);
        if let Confined::Yes(opening) = confined {
            let enclosure = Enclosure::default();
            let enclosed = Box::pin(enclosure.enclose_git(work.home, &git.grant, opening)).await;
            let enclosed =
                enclosed.context("git must run in the task's sandbox; `skein sandbox` says what is wrong")?;
            git.sandbox = Some((Box::new(enclosed), enclosure));
        }
        Ok(git)
    }

    /// In a task's own worktree, where git writes only what the base has gained.
    pub(super) async fn in_worktree(work: &Work<'a>, worktree: &Worktree) -> Result<Self> {
        let gained = format!("refs/heads/{}...refs/heads/{}", worktree.branch, worktree.base);
        Self::in_files(work, &worktree.path, Confined::for_change(work, worktree, &gained).await?).await
    }

    pub(super) fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.push((name.into(), value.into()));
    }

    pub(super) fn clear_variables(&mut self) {
        self.variables.clear();
    }

    /// What it prints, with no final newline. A failure is an error.
    pub(super) async fn text(&self, arguments: &[&str]) -> Result<String> {
        let output = self.bytes(arguments).await?;
        Ok(String::from_utf8_lossy(&output).trim_end_matches('\n').into())
    }

    /// The names that it prints with `-z`.
    pub(super) async fn names(&self, arguments: &[&str]) -> Result<Vec<PathBuf>> {
        let output = self.bytes(arguments).await?;
        let names = output.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    async fn bytes(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let ran = self.run(arguments).await?;
        ensure!(ran.is_success, "`git {}` failed: {}", arguments[0], ran.complaint);
        Ok(ran.output)
    }

    /// Runs it for these paths, a few at a time.
    pub(super) async fn for_paths(&self, arguments: &[&str], paths: &[impl AsRef<OsStr> + Sync]) -> Result<()> {
        for some in paths.chunks(PATHS_AT_ONCE) {
            let mut words: Vec<OsString> = arguments.iter().chain(&["--"]).map(Into::into).collect();
            words.extend(some.iter().map(Into::into));
            let ran = self.run(&words).await?;
            ensure!(ran.is_success, "`git {}` failed: {}", arguments[0], ran.complaint);
        }
        Ok(())
    }

    /// The commit that a name stands for, if any.
    pub(super) async fn commit(&self, name: &str) -> Result<Option<String>> {
        let ran = self.run(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]).await?;
        ensure!(ran.is_success || ran.complaint.is_empty(), "`git rev-parse` failed: {}", ran.complaint);
        Ok(ran.is_success.then(|| String::from_utf8_lossy(&ran.output).trim().into()))
    }

    pub(super) async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        let ran = self.run(&["merge-base", "--is-ancestor", older, newer]).await?;
        ensure!(ran.is_success || ran.complaint.is_empty(), "`git merge-base` failed: {}", ran.complaint);
        Ok(ran.is_success)
    }

    /// Whether the config has a filter that may run one of the work tree's own files.
    pub(super) async fn has_unknown_filter(&self) -> Result<bool> {
        self.has_unknown_program(FILTERS).await
    }

    async fn has_unknown_program(&self, settings: &str) -> Result<bool> {
        let ran = self.run(&["config", "--get-regexp", settings]).await?;
        let is_known = |line: &str| {
            let program = line.split_whitespace().nth(1).unwrap_or_default();
            KNOWN_FILTERS.contains(&program.trim_matches('"'))
        };
        Ok(!String::from_utf8_lossy(&ran.output).lines().all(is_known))
    }

    /// It is an error only if git cannot be run to its end.
    pub(super) async fn run(&self, arguments: &[impl AsRef<OsStr> + Sync]) -> Result<Ran> {
        let enclosed = self.sandbox.as_ref().map(|(enclosed, _)| &**enclosed);
        let mut words: Vec<OsString> = vec!["git".into(), "--no-optional-locks".into(), "--literal-pathspecs".into()];
        for setting in SETTINGS.into_iter().chain(enclosed.map(|_| SETTING_IN_SANDBOX)) {
            words.extend(["-c".into(), setting.into()]);
        }
        words.extend(arguments.iter().map(Into::into));
        let mut spec = spec_of(self.home, &self.grant, enclosed, words, Streams::Separate);
        self.adjust(&mut spec.env);
        let mut git = watched::spawn(&spec).context("git could not be started")?;
        drop(spec);
        drop(git.take_input());
        let (output, errors) = (git.take_output()?, git.take_errors()?);
        let running = async {
            let (output, errors) = tokio::try_join!(read_all(output), read_all(errors))?;
            let status = git.exit().await.context("the process that watched git was killed; try again")?;
            anyhow::Ok((status, output, errors))
        };
        let (status, output, errors) = match tokio::time::timeout(RUN_TIME, running).await {
            Ok(ended) => ended?,
            Err(_) => {
                git.end(GRACE).await;
                bail!("git took over {}, and was ended", span(RUN_TIME));
            }
        };
        let mut complaint = one_line(&String::from_utf8_lossy(&errors), COMPLAINT_BYTES_MAX);
        self.grant.redact(&mut complaint);
        ensure!(!matches!(status.code(), Some(126 | 127)), "git could not be run ({complaint}); is it installed?");
        ensure!(status.code().is_some(), "git was killed; try again");
        Ok(Ran { is_success: status.success(), output, complaint })
    }

    fn adjust(&self, env: &mut Vec<(OsString, OsString)>) {
        let is_kept = |name: &[u8]| {
            !name.starts_with(b"GIT_") || KEPT_VARIABLES.iter().any(|kept| name.starts_with(kept.as_bytes()))
        };
        env.retain(|(name, _)| is_kept(name.as_bytes()));
        if let Some(path) = self.grant.variable("PATH").filter(|_| self.sandbox.is_none()) {
            let directory = Path::new(&self.grant.profile.directory);
            let project = directory.parent().filter(|_| directory.ends_with(".git")).unwrap_or(directory);
            let written = [project.into(), self.home.worktrees()];
            env.extend(search_path(path, &written).map(|path| ("PATH".into(), path)));
        }
        let fixed = [("GIT_TERMINAL_PROMPT", "0"), ("GIT_EDITOR", "true"), ("LC_ALL", "C")];
        env.extend(fixed.map(|(name, value)| (name.into(), value.into())));
        env.extend_from_slice(&self.variables);
    }
}

/// `PATH` with the folders inside `written` last, since a command may have put a `git` in `.venv/bin`.
fn search_path(path: &str, written: &[PathBuf]) -> Option<OsString> {
    let mut folders: Vec<PathBuf> = std::env::split_paths(path).filter(|folder| folder.is_absolute()).collect();
    folders.sort_by_key(|folder| written.iter().any(|place| folder.starts_with(place)));
    std::env::join_paths(folders).ok()
}

async fn read_all(pipe: impl AsyncRead + Unpin) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.take(OUTPUT_BYTES_MAX + 1).read_to_end(&mut bytes).await?;
    ensure!(
        bytes.len() as u64 <= OUTPUT_BYTES_MAX,
        "git printed over {}; add what is generated to .gitignore",
        size(OUTPUT_BYTES_MAX)
    );
    Ok(bytes)
}
