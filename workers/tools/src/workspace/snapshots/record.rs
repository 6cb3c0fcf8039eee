//! Recording what a turn changes, call by call, so that what happens between its calls is not taken for its own.
//!
//! Invariant: one thread at a time writes a session's records, and a change is announced there before it is made.

use super::activity::{self, Activity, Author, Others};
use super::copies::Copies;
use super::disk::{self, Found, SAVED_BYTES_MAX};
use super::gap::Gap;
use super::log::{self, Log};
use super::released;
use super::repository::Repository;
use super::scan::{self, Scan};
use super::store::{self, Scratch, Store};
use super::turn::{CHANGES_MAX, Changes, Commit, NetChange, Record, Watch};
use super::version::{Change, Content, Version};
use domain::text::size;
use proto::tools::TurnKey;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use std::{fs, io};

fn log_path(store: &Store<'_>, turn: &TurnKey) -> PathBuf {
    store.session_file(&turn.session, format_args!("{}.turn", turn.prompt))
}

fn open_log(store: &Store<'_>, turn: &TurnKey) -> io::Result<Log<Record>> {
    let mut log = Log::open(&log_path(store, turn))?;
    released::take_over(store, turn, &mut log)?;
    Ok(log)
}

/// A command that is running.
pub(crate) struct Command {
    turn: TurnKey,
    /// There is none if no scan may be taken here.
    activity: Option<Activity>,
    /// There is none if the scan before it failed.
    watch: Option<(Watch, Vec<Repository>)>,
}

/// How a command ended.
#[derive(Default)]
pub(crate) struct Ending {
    pub(crate) has_left_jobs: bool,
    /// This says when it ended, if its turn has stopped waiting for the scan. The user may be at work from then on.
    pub(crate) unattended_since: Arc<OnceLock<SystemTime>>,
}

impl Command {
    /// Stands for a job that the command has left running, until it is dropped.
    pub(crate) fn job_activity(&self) -> Option<Activity> {
        Some(Activity::begin(&self.turn.session, self.activity.as_ref()?.scope()))
    }
}

/// Fails only if nothing can be recorded, not even that the scan failed.
pub(super) fn begin_command(store: &Store<'_>, turn: &TurnKey) -> io::Result<Command> {
    let mut log = open_log(store, turn)?;
    let activity = store.check_may_scan().ok().map(|()| Activity::begin_listening(&turn.session, &store.root));
    let id = activity.as_ref().map_or(0, |activity| activity.id);
    let neighbours_scan = activity.as_ref().and_then(|activity| neighbours_scan(store, activity));
    let watch = match scan::take(store).and_then(|scan| keep_scan(store, &store.root, id, scan)) {
        Ok((watch, repositories)) => {
            for open in open_watches(store, turn).iter().filter(|open| open.root == watch.root) {
                catch_up(store, open, &watch.scan, &repositories, &mut log)?;
            }
            if let (Some(activity), Some(earlier)) = (&activity, neighbours_scan) {
                note_unsettled(activity, &earlier.0, &watch);
            }
            log.append(&Record::Began(watch.clone()))?;
            Some((watch, repositories))
        }
        // The command will not run.
        Err(Gap::Interrupted) => None,
        Err(why) => {
            log.append(&Record::Gap(why.to_string()))?;
            None
        }
    };
    Ok(Command { turn: turn.clone(), activity, watch })
}

fn open_watches(store: &Store<'_>, turn: &TurnKey) -> Vec<Watch> {
    let edges = log::read_only(&log_path(store, turn), Record::is_edge_of_watch);
    edges.map(|edges| Changes::of(edges).open).unwrap_or_default()
}

/// Records what an open watch has seen so far, and has it go on from the scan in the file `now`.
///
/// Its command may be halfway through something that it will take back, as between `git stash` and `git stash pop`. A watch
/// that begins now would see only the second half, and an undo would return to the middle.
fn catch_up(
    store: &Store<'_>,
    watch: &Watch,
    now: &Path,
    repositories: &[Repository],
    log: &mut Log<Record>,
) -> io::Result<()> {
    match push_changes(watch, now, &activity::others_beside(watch.id), log) {
        Ok(0) => return Ok(()),
        Ok(_) => {}
        Err(why) => log.push(&Record::Gap(why.to_string()))?,
    }
    log.push(&Record::Ended(watch.id))?;
    for repository in repositories {
        log.push(&Record::Repository(repository.clone(), None))?;
    }
    log.append(&Record::Began(watch.clone()))?;
    store.second_name(now)?.keep_as(&watch.scan)
}

/// The scan from before another session's command that is running. It is taken hold of early, since that may end.
fn neighbours_scan(store: &Store<'_>, activity: &Activity) -> Option<Scratch> {
    store.second_name(&scan_path(store, activity.oldest_neighbour()?)).ok()
}

/// Another session's command may be halfway too. What it has changed since the scan `earlier` is not surely ours later.
fn note_unsettled(activity: &Activity, earlier: &Path, watch: &Watch) {
    let note = |change: Change| {
        activity.note_unsettled(&change.path);
        Ok(())
    };
    if let Err(why) = scan::compare(&watch.root, earlier, &watch.scan, note) {
        tracing::warn!("another session's snapshot was not read: {why}");
    }
}

fn scan_path(store: &Store<'_>, watch: u64) -> PathBuf {
    store.project_file(format_args!("{watch:016x}.scan"))
}

fn keep_scan(store: &Store<'_>, root: &Path, id: u64, scan: Scan) -> Result<(Watch, Vec<Repository>), Gap> {
    let path = scan_path(store, id);
    scan.file.keep_as(&path)?;
    let root_mode = disk::mode_of_directory(root);
    let watch = Watch { id, root: root.into(), scan: path, is_job: false, began_at: SystemTime::now(), root_mode };
    Ok((watch, scan.repositories))
}

/// If this fails the watch stays open, and [`load`] ends it.
pub(super) fn end_command(store: &Store<'_>, command: Command, ending: &Ending) -> io::Result<()> {
    let (Some(activity), Some((watch, repositories))) = (command.activity, command.watch) else { return Ok(()) };
    let mut log = open_log(store, &command.turn)?;
    let others = || {
        let mut others = activity::others_beside(activity.id);
        if let Some(since) = ending.unattended_since.get() {
            others.add_anyone_since(*since);
        }
        others
    };
    let scan = end_watch(store, &watch, &repositories, &mut log, others)?;
    let Some(scan) = scan else { return Ok(()) };
    activity.finish();
    // One watch serves all the jobs of a turn.
    if ending.has_left_jobs && !open_watches(store, &command.turn).iter().any(|open| open.is_job) {
        let record = match keep_scan(store, &watch.root, store::random_id(), scan) {
            Ok((watch, _)) => Record::Began(Watch { is_job: true, ..watch }),
            Err(why) => Record::Gap(why.to_string()),
        };
        log.append(&record)?;
    }
    Ok(())
}

/// Records what has changed since `watch` began, or else why that is not known. Gives the new scan in the first case.
fn end_watch(
    store: &Store<'_>,
    watch: &Watch,
    repositories_then: &[Repository],
    log: &mut Log<Record>,
    others: impl FnOnce() -> Others,
) -> io::Result<Option<Scan>> {
    let mut count = 0;
    let scanned = scan::take_after(store, &watch.root, &watch.scan).and_then(|scan| {
        let others = LazyCell::new(others);
        if let Some(change) = change_of_root(watch) {
            let is_doubtful = others.author_of(&change) != Author::ThisCommand;
            log.push(&Record::Changed { watch: watch.id, change, is_doubtful })?;
        }
        if scan.differs {
            count = push_changes(watch, &scan.file.0, &others, log)?;
        }
        if scan.misses_directory {
            log.push(&Record::Gap(Gap::IgnoredDirectory.to_string()))?;
        }
        for folder in &scan.closed {
            log.push(&Record::Closed(folder.clone()))?;
        }
        Ok(scan)
    });

    let repositories_now = scanned.as_ref().map_or(repositories_then, |scan| &scan.repositories);
    let is_gone = |then: &&Repository| !repositories_now.iter().any(|now| now.root == then.root);
    for repository in repositories_now.iter().chain(repositories_then.iter().filter(is_gone)) {
        let first = repositories_then.iter().find(|then| then.root == repository.root).map(|then| then.state.clone());
        if count > 0 || scanned.is_err() || first.as_ref() != Some(&repository.state) {
            log.push(&Record::Repository(repository.clone(), first))?;
        }
    }
    if let Err(why) = &scanned {
        log.push(&Record::Gap(why.to_string()))?;
    }
    log.append(&Record::Ended(watch.id))?;
    let _ = fs::remove_file(&watch.scan);
    Ok(scanned.ok())
}

fn change_of_root(watch: &Watch) -> Option<Change> {
    let before = Version::Directory { mode: watch.root_mode? };
    let after = Version::Directory { mode: disk::mode_of_directory(&watch.root)? };
    if before.is_same_as(&after) { None } else { Some(Change { path: watch.root.clone(), before, after }) }
}

/// Records the changes from the start of `watch` to the scan in the file `now`, and counts them.
fn push_changes(watch: &Watch, now: &Path, others: &Others, log: &mut Log<Record>) -> Result<usize, Gap> {
    let mut count = 0;
    scan::compare(&watch.root, &watch.scan, now, |change| {
        let author = others.author_of(&change);
        if author == Author::Another {
            return Ok(());
        }
        count += 1;
        if count > CHANGES_MAX {
            return Err(Gap::TooManyChanges);
        }
        activity::may_have_changed(watch.id, &change.path);
        Ok(log.push(&Record::Changed { watch: watch.id, change, is_doubtful: author == Author::Either })?)
    })?;
    Ok(count)
}

/// A real path, and the content that it is about to get. With none, it is about to be removed.
pub(crate) type Planned<'a> = (PathBuf, Option<&'a [u8]>);

/// Saves the files, has `write` change them, and records that. If this fails, `write` was not called.
pub(super) fn around_write<T>(
    store: &Store<'_>,
    turn: &TurnKey,
    files: &[Planned<'_>],
    write: impl FnOnce() -> T,
) -> io::Result<T> {
    let has_one_name = |path: &Path| disk::Stat::of(path).ok().flatten().is_none_or(|stat| stat.shared_inode.is_none());
    if files.iter().all(|(path, _)| has_one_name(path)) {
        return record_write(store, turn, files, write);
    }
    // The write changes a file under all its names, and only a scan finds the others.
    let command = begin_command(store, turn)?;
    let outcome = record_write(store, turn, files, write);
    let _ = end_command(store, command, &Ending::default());
    outcome
}

fn record_write<T>(
    store: &Store<'_>,
    turn: &TurnKey,
    files: &[Planned<'_>],
    write: impl FnOnce() -> T,
) -> io::Result<T> {
    let mut planned: Vec<Change> = Vec::new();
    for (path, content) in files {
        let path = disk::spelled(&store.root, path);
        let mut folders = folders_to_make(&path);
        folders.retain(|folder| planned.iter().all(|change| change.path != folder.path));
        planned.extend(folders);
        planned.push(plan_write(store, &path, *content)?);
    }
    let mut log = open_log(store, turn)?;
    log.append(&Record::Writing(planned.clone()))?;

    let activities: Vec<_> = planned.iter().map(|change| Activity::begin(&turn.session, &change.path)).collect();
    let outcome = write();
    let mut changes = Vec::new();
    for (Change { path, before, .. }, activity) in planned.into_iter().zip(activities) {
        let path = if before.is_absent() { disk::spelled(&store.root, &path) } else { path };
        let now = Found::at(&path);
        if !now.is(&before) {
            let change = Change { path, before, after: now.version };
            activity.wrote(&change);
            changes.push(change);
        }
        activity.finish();
    }
    // Without this record the write stands as it was announced.
    let _ = log.append(&Record::Wrote(changes));
    Ok(outcome)
}

/// The highest is first. Their modes are guesses, which stand only after a kill.
fn folders_to_make(path: &Path) -> Vec<Change> {
    let missing = path.ancestors().skip(1).take_while(|folder| matches!(disk::Stat::of(folder), Ok(None)));
    let made =
        |path: &Path| Change { path: path.into(), before: Version::Absent, after: Version::Directory { mode: 0o755 } };
    let mut folders: Vec<_> = missing.map(made).collect();
    folders.reverse();
    folders
}

fn plan_write(store: &Store<'_>, path: &Path, new: Option<&[u8]>) -> io::Result<Change> {
    let mut before = Found::at(path).version;
    let mut new_mode = 0o644;
    match &mut before {
        Version::File { mode, content, .. } => {
            new_mode = *mode;
            *content = Copies::new(store).keep_surely(path, *content)?;
        }
        Version::Unknown { .. } => {
            host::files::open_regular(path)?;
            return Err(io::Error::other(format!("it is larger than {}", size(SAVED_BYTES_MAX))));
        }
        _ => {}
    }
    let after = match new {
        Some(new) => Version::File { mode: new_mode, content: Content::of(new, new.len() as u64)?, shared_inode: None },
        None => Version::Absent,
    };
    Ok(Change { path: path.into(), before, after })
}

/// Returns how many files the turn changed.
pub(super) fn finish(store: &Store<'_>, turn: &TurnKey) -> io::Result<u32> {
    open_log(store, turn)?.append(&Record::Finished(commit_at(store, &store.root)))?;
    let changes = load(store, turn, Jobs::End).unwrap_or_default();
    for root in nested_repositories(store, &changes) {
        open_log(store, turn)?.append(&Record::Finished(commit_at(store, root)))?;
    }
    let is_of_file = |change: &&NetChange| change.before.is_file_or_link() || change.after.is_file_or_link();
    Ok(changes.files.values().filter(is_of_file).count() as u32)
}

fn commit_at(store: &Store<'_>, root: &Path) -> Option<Commit> {
    let repository = Repository::open(store, root)?.repository;
    Some(Commit { root: repository.root, id: repository.state.commit })
}

/// The roots of the repositories inside the project that hold changed files.
fn nested_repositories<'a>(store: &Store<'_>, changes: &'a Changes) -> impl Iterator<Item = &'a Path> {
    let is_inside = |folder: &&Path| folder.starts_with(&store.root) && *folder != store.root;
    let folders: BTreeSet<_> =
        changes.files.keys().flat_map(|path| path.ancestors().skip(1).take_while(is_inside)).collect();
    folders.into_iter().filter(|folder| host::files::is_repository(folder)).take(scan::REPOSITORIES_MAX)
}

/// What to do about the watches of a turn's background jobs, which last as long as the turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Jobs {
    End,
    LeaveOpen,
}

/// What the turn changed, or `None` if it has no record.
///
/// A watch whose command is no longer running is ended first. Nobody can say whose its changes are.
pub(super) fn load(store: &Store<'_>, turn: &TurnKey, jobs: Jobs) -> Option<Changes> {
    if released::is_unfinished(store, turn) {
        let _ = open_log(store, turn);
    }
    let read = || Some(Changes::of(log::read(&log_path(store, turn)).ok()?));
    let Some(mut changes) = read() else { return released::changes(store, turn) };

    let is_due = |watch: &&Watch| if watch.is_job { jobs == Jobs::End } else { !activity::is_running(watch.id) };
    let due: Vec<_> = changes.open.iter().filter(is_due).cloned().collect();
    if !due.is_empty() {
        let end = |watch| end_watch(store, watch, &[], &mut open_log(store, turn)?, Others::anyone).map(|_| ());
        let ended = due.iter().try_for_each(end);
        changes = read()?;
        if let Err(error) = ended {
            changes.add_gap(Gap::Store(error).to_string());
            return Some(changes);
        }
    }
    if changes.open.iter().any(|watch| !watch.is_job) {
        changes.add_gap(Gap::StillRunning.to_string());
    }
    Some(changes)
}
