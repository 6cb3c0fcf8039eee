//! Who else was changing files while a command ran.
//!
//! Two scans say what changed between them, and not who changed it. So every command, background job, file tool and undo
//! of this process is listed here while it runs, and leaves word of what it changed for the commands that are running.
//!
//! Invariant: an activity leaves word before it leaves the list, so a command sees the one or the other.

use super::disk;
use super::version::Change;
use domain::SessionId;
use std::collections::{HashMap, HashSet, VecDeque};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

/// This is 4 MB. A command that has missed some word counts all its changes as doubtful.
const TRACES_MAX: usize = 100_000;

/// Anything at or under `scope` may have been changed from `since` on.
#[derive(Clone)]
struct Span {
    scope: PathBuf,
    since: SystemTime,
}

/// What another did to one path. Versions are given by their fingerprints.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Claim {
    Wrote { before: u64, after: u64 },
    MayHaveChanged,
}

impl Claim {
    fn followed_by(self, next: Self) -> Self {
        match (self, next) {
            (Self::Wrote { before, after: middle }, Self::Wrote { before: also, after }) if middle == also => {
                Self::Wrote { before, after }
            }
            _ => Self::MayHaveChanged,
        }
    }
}

enum Trace {
    Path(u64, Claim),
    Span(Box<Span>),
}

struct Listed {
    id: u64,
    session: u64,
    span: Span,
    /// For a command, the number of the first trace that concerns it.
    hears_from: Option<u64>,
    /// The paths that another session's command had changed when this one began. It may change them back, and leave no word.
    unsettled: HashSet<u64>,
}

struct Board {
    /// The limits on calls and on jobs bound this.
    running: Vec<Listed>,
    /// Each with the session that left it.
    traces: VecDeque<(u64, Trace)>,
    /// The number of the first of `traces`.
    first: u64,
}

fn board() -> MutexGuard<'static, Board> {
    static BOARD: Mutex<Board> = Mutex::new(Board { running: Vec::new(), traces: VecDeque::new(), first: 0 });
    BOARD.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Board {
    fn end(&self) -> u64 {
        self.first + self.traces.len() as u64
    }

    fn find(&mut self, id: u64) -> Option<&mut Listed> {
        self.running.iter_mut().find(|listed| listed.id == id)
    }

    /// Keeps the trace if another session's command is at work where `path` is.
    fn leave(&mut self, session: u64, path: &Path, trace: Trace) {
        let concerns = |listed: &Listed| {
            listed.hears_from.is_some() && listed.session != session && overlap(&listed.span.scope, path)
        };
        if self.running.iter().any(concerns) {
            self.traces.push_back((session, trace));
            self.forget_before(self.end().saturating_sub(TRACES_MAX as u64));
        }
    }

    fn forget_before(&mut self, number: u64) {
        let count = number.saturating_sub(self.first);
        self.traces.drain(..count as usize);
        self.first += count;
    }
}

fn overlap(a: &Path, b: &Path) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

fn key(path: &Path) -> u64 {
    host::stable_hash(path.as_os_str().as_bytes())
}

/// Whether the activity with this id is still listed.
pub(super) fn is_running(id: u64) -> bool {
    board().running.iter().any(|listed| listed.id == id)
}

/// Leaves word that the activity with this id may have changed `path`.
pub(super) fn may_have_changed(id: u64, path: &Path) {
    let mut board = board();
    if let Some(session) = board.find(id).map(|listed| listed.session) {
        board.leave(session, path, Trace::Path(key(path), Claim::MayHaveChanged));
    }
}

/// What other sessions have done since the command with this id began. Ask after the scan, so that all it saw is here.
pub(super) fn others_beside(id: u64) -> Others {
    let board = board();
    let Some(own) = board.running.iter().find(|listed| listed.id == id) else { return Others::anyone() };
    let Some(heard_before) = own.hears_from.and_then(|number| number.checked_sub(board.first)) else {
        return Others::anyone();
    };
    let running = board.running.iter().filter(|listed| listed.session != own.session);
    let spans = running.map(|listed| listed.span.clone()).collect();
    let mut others = Others { claims: HashMap::new(), spans, unsettled: own.unsettled.clone() };
    for (_, trace) in board.traces.range(heard_before as usize..).filter(|(session, _)| *session != own.session) {
        match trace {
            Trace::Path(path, claim) => others.add(*path, *claim),
            Trace::Span(span) => others.spans.push((**span).clone()),
        }
    }
    others.spans.retain(|span| overlap(&span.scope, &own.span.scope));
    others
}

/// Something that may change files. If it is dropped and not finished, it may have changed anything in its scope.
pub(crate) struct Activity {
    pub(super) id: u64,
    session: u64,
    span: Span,
    is_accounted_for: bool,
}

impl Activity {
    /// Begins for work that knows what it changes itself.
    pub(super) fn begin(session: &SessionId, scope: &Path) -> Self {
        let activity = Self {
            id: super::store::random_id(),
            session: host::stable_hash(session.0.as_bytes()),
            span: Span { scope: scope.into(), since: SystemTime::now() },
            is_accounted_for: false,
        };
        let Self { id, session, .. } = activity;
        let span = activity.span.clone();
        board().running.push(Listed { id, session, span, hears_from: None, unsettled: HashSet::new() });
        activity
    }

    /// For a command, which will ask about the [`others_beside`] it.
    pub(super) fn begin_listening(session: &SessionId, scope: &Path) -> Self {
        let activity = Self::begin(session, scope);
        let mut board = board();
        let end = board.end();
        if let Some(listed) = board.find(activity.id) {
            listed.hears_from = Some(end);
        }
        activity
    }

    pub(super) fn scope(&self) -> &Path {
        &self.span.scope
    }

    pub(super) fn wrote(&self, change: &Change) {
        let claim = Claim::Wrote { before: change.before.fingerprint(), after: change.after.fingerprint() };
        board().leave(self.session, &change.path, Trace::Path(key(&change.path), claim));
    }

    /// The id of the command of another session that has been running longest in the same project.
    pub(super) fn oldest_neighbour(&self) -> Option<u64> {
        let is_neighbour = |listed: &&Listed| {
            listed.hears_from.is_some() && listed.session != self.session && listed.span.scope == self.span.scope
        };
        board().running.iter().find(is_neighbour).map(|listed| listed.id)
    }

    /// Notes that a neighbour had changed `path` when this command began.
    pub(super) fn note_unsettled(&self, path: &Path) {
        let mut board = board();
        let Some(own) = board.find(self.id) else { return };
        if own.unsettled.len() < TRACES_MAX {
            own.unsettled.insert(key(path));
        } else {
            own.hears_from = None;
        }
    }

    /// It has left word of all that it changed.
    pub(super) fn finish(mut self) {
        self.is_accounted_for = true;
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        let mut board = board();
        if !self.is_accounted_for {
            board.leave(self.session, &self.span.scope, Trace::Span(Box::new(self.span.clone())));
        }
        board.running.retain(|listed| listed.id != self.id);
        let needed_from = board.running.iter().filter_map(|listed| listed.hears_from).min().unwrap_or(board.end());
        board.forget_before(needed_from);
        board.traces.shrink_to_fit();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Author {
    ThisCommand,
    Another,
    Either,
}

pub(super) struct Others {
    claims: HashMap<u64, Claim>,
    spans: Vec<Span>,
    unsettled: HashSet<u64>,
}

impl Others {
    /// Stands for a time in which nobody kept watch.
    pub(super) fn anyone() -> Self {
        let mut others = Self { claims: HashMap::new(), spans: Vec::new(), unsettled: HashSet::new() };
        others.add_anyone_since(SystemTime::UNIX_EPOCH);
        others
    }

    pub(super) fn add_anyone_since(&mut self, since: SystemTime) {
        self.spans.push(Span { scope: "/".into(), since });
    }

    fn add(&mut self, path: u64, claim: Claim) {
        self.claims.entry(path).and_modify(|earlier| *earlier = earlier.followed_by(claim)).or_insert(claim);
    }

    pub(super) fn author_of(&self, change: &Change) -> Author {
        let whole = Claim::Wrote { before: change.before.fingerprint(), after: change.after.fingerprint() };
        match self.claims.get(&key(&change.path)) {
            Some(claim) if *claim == whole => return Author::Another,
            Some(_) => return Author::Either,
            None if self.unsettled.contains(&key(&change.path)) => return Author::Either,
            None => {}
        }
        let since = self.spans.iter().filter(|span| change.path.starts_with(&span.scope)).map(|span| span.since).min();
        // A folder that is renamed moves its files and leaves their times as they were.
        let has_moved = change.before.is_absent() || change.after.is_absent();
        let places = change.path.ancestors().take(if has_moved { usize::MAX } else { 1 });
        let is_in_span = |above: &&Path| self.spans.iter().any(|span| above.starts_with(&span.scope));
        let is_later = |since| places.take_while(is_in_span).any(|place| disk::may_have_changed_since(place, since));
        if since.is_some_and(is_later) { Author::Either } else { Author::ThisCommand }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::snapshots::version::Version;

    fn change(path: &str, before: u32, after: u32) -> Change {
        Change { path: path.into(), before: Version::Pipe { mode: before }, after: Version::Pipe { mode: after } }
    }

    #[test]
    fn a_change_is_anothers_only_if_its_tools_account_for_all_of_it() {
        let command = Activity::begin_listening(&"a".into(), "/tools".as_ref());
        for (session, written) in [
            ("b", change("/tools/twice", 1, 2)),
            ("b", change("/tools/twice", 2, 3)),
            ("b", change("/tools/between", 1, 2)),
            ("b", change("/tools/between", 7, 3)),
            ("b", change("/tools/then", 1, 2)),
            ("a", change("/tools/own", 1, 3)),
        ] {
            let tool = Activity::begin(&session.into(), &written.path);
            tool.wrote(&written);
            tool.finish();
        }
        let others = others_beside(command.id);
        let author = |name| others.author_of(&change(&format!("/tools/{name}"), 1, 3));
        assert_eq!(author("twice"), Author::Another);
        assert_eq!(["between", "then"].map(author), [Author::Either; 2]);
        assert_eq!(["own", "untouched"].map(author), [Author::ThisCommand; 2]);
    }
}
