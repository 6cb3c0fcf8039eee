//! Undo and redo.
//!
//! - `plan` decides what is put back, and what is left alone.
//! - `saved` keeps all that is about to be overwritten or removed. That is what a redo goes back to.
//! - `apply` changes the files.
//!
//! Invariant: nothing is changed until all that will be lost is on the disk. Asking again after a kill finishes the work.

mod apply;
mod plan;
mod remarks;
mod saved;

pub(super) use apply::Target;
pub(super) use saved::{list as list_saved, versions as saved_versions};

use super::activity::{self, Activity};
use super::contents::Contents;
use super::disk;
use super::record::{self, Jobs};
use super::report;
use super::repository::{self, Repository};
use super::store::Store;
use super::turn::{Changes, Doubt};
use super::version::Version;
use plan::Plan;
use proto::revert::{RestoreOrder, RevertReport};
use proto::review::FileKey;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

/// If this fails, nothing was changed.
pub(super) fn restore(store: &Store<'_>, order: &RestoreOrder) -> io::Result<RevertReport> {
    let mut report = RevertReport::default();
    let changes = if order.how.redo { saved::to_redo(store, order) } else { to_undo(store, order, &mut report) };
    let mut contents = Contents::new(store);
    let mut plan = Plan::new(store, &changes, &saved::unfinished(store, order), order.how.force, &mut contents);
    let mut shown: Vec<_> = plan.steps.iter().collect();
    // A preview shows what `force` would do too.
    if !order.how.apply {
        shown.extend(&plan.conflicts);
        shown.extend(&plan.doubtful);
    }
    report::add_diffs(store, &contents, shown.into_iter().map(|step| step.as_shown()), &mut report);

    if order.how.apply {
        report.saved_as = carry_out(store, order, &mut plan, &contents)?;
        // One file does not finish the work of an undo that was killed.
        if order.only.is_none() {
            saved::end_killed(store, order);
        }
    }
    remarks::add(store, &changes, &plan, &mut report);
    Ok(report)
}

/// Gives the number under which the present files were saved, if any was overwritten or removed.
/// If it fails, nothing was changed.
fn carry_out(
    store: &Store<'_>,
    order: &RestoreOrder,
    plan: &mut Plan,
    contents: &Contents<'_>,
) -> io::Result<Option<u32>> {
    if plan.steps.is_empty() {
        return Ok(None);
    }
    let saving = saved::begin(store, order, &mut plan.steps)?;
    let activity = Activity::begin(&order.session, &store.root);
    let failed = apply::apply(&Target::new(&store.root, contents), plan);
    for step in &plan.steps {
        activity.wrote(&step.as_change());
    }
    for failure in &failed {
        activity::may_have_changed(activity.id, &failure.path);
    }
    activity.finish();
    let number = saving.finish(failed);
    let has_saved = saved::versions(store, &order.session, number).is_some_and(|files| !files.is_empty());
    Ok(has_saved.then_some(number))
}

fn to_undo(store: &Store<'_>, order: &RestoreOrder, report: &mut RevertReport) -> Changes {
    let turns = &order.turns;
    let mut whole = Changes::default();
    let mut committed = BTreeMap::new();
    let mut missing = 0;
    for turn in turns {
        let Some(mut changes) = record::load(store, turn, Jobs::End) else {
            missing += 1;
            continue;
        };
        // A user who names one file means it, though it has been committed.
        if order.only.is_none() {
            doubt_what_was_committed(store, &mut changes, &mut committed);
        }
        doubt_what_was_ignored(&mut changes);
        changes.files.retain(|path, _| order.only.is_none_or(|only| only == FileKey::of(path)));
        whole.extend(changes);
    }
    if missing > 0 {
        let which = if turns.len() == 1 { "that turn".into() } else { format!("{missing} of those turns") };
        report.gaps.push(format!("There is no checkpoint for {which}, so the files changed then are not restored."));
    }
    whole.drop_unchanged();
    whole
}

/// A file that seems new may be an ignored one under another name, as after `mv .env env.old`. It could not be moved back.
fn doubt_what_was_ignored(turn: &mut Changes) {
    let Some(began) = turn.first_command_at else { return };
    if !turn.files.values().any(|change| matches!(change.before, Version::Ignored)) {
        return;
    }
    let known: BTreeSet<_> = turn.files.values().filter_map(|change| Some(change.before.content()?.digest)).collect();
    for (path, change) in turn.files.iter_mut().filter(|(_, change)| change.before.is_absent()) {
        let is_known = change.after.content().is_some_and(|content| known.contains(&content.digest));
        if change.after.is_file_or_link() && !is_known && disk::was_made_before(path, began) {
            change.doubt.get_or_insert(Doubt::Shared);
        }
    }
}

/// The files of one repository that have been committed since it was at `commit`.
struct Committed {
    commit: String,
    files: BTreeSet<PathBuf>,
}

impl Committed {
    fn since(store: &Store<'_>, root: &Path, commit: &str) -> Self {
        let now = Repository::open(store, root).map(|opened| opened.repository.state.commit);
        let files = now.map(|now| repository::changed_between(store, root, commit, &now));
        Self { commit: commit.into(), files: files.unwrap_or_default() }
    }
}

/// Turns in a row mostly end at one commit, so `known` keeps the last answer for each repository's root.
fn doubt_what_was_committed(store: &Store<'_>, turn: &mut Changes, known: &mut BTreeMap<PathBuf, Committed>) {
    if turn.files.is_empty() {
        return;
    }
    for (root, commit) in &turn.commits {
        if known.get(root).is_none_or(|last| last.commit != *commit) {
            known.insert(root.clone(), Committed::since(store, root, commit));
        }
        for path in &known[root].files {
            if let Some(change) = turn.files.get_mut(path) {
                change.doubt.get_or_insert(Doubt::Committed);
            }
        }
    }
}
