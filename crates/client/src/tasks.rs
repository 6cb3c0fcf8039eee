//! Listing the board once, and waiting for tasks. The shell's commands and the gateway share these.

use crate::board::read_row;
use crate::{Error, Follower, Update};
use domain::{MergeOutcome, Progress, SessionId, TaskState};
use host::Home;
use journal::Reader;
use proto::client::FromSession;
use proto::request::Refusal;
use proto::tasks::{BoardNews, BoardRow};
use serde::Serialize;
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// This is longer than the supervisor's whole back-off.
const OUTAGE_MAX: Duration = Duration::from_secs(20);

/// While one tree hands over to the next, for a moment there is no supervisor, or its work has no grant.
const HANDOVER_TIME: Duration = Duration::from_secs(3);

/// A row as `skein board --json` prints it.
#[derive(Serialize)]
pub struct TaskJson {
    session: SessionId,
    name: Option<String>,
    title: String,
    state: TaskState,
    directory: String,
    branch: Option<String>,
    /// This is in dollars.
    cost: f64,
    waiting_for: Option<String>,
    doing: String,
    parent: Option<SessionId>,
    merge: Option<MergeOutcome>,
    started_ms: u64,
    ended_ms: Option<u64>,
}

impl From<BoardRow> for TaskJson {
    fn from(row: BoardRow) -> Self {
        Self {
            session: row.session,
            name: row.name,
            title: row.title,
            state: row.state,
            directory: row.directory,
            branch: row.branch,
            cost: row.cost_micros as f64 / 1e6,
            waiting_for: row.waiting_for.map(|waiting_for| waiting_for.summary),
            doing: row.doing,
            parent: row.parent,
            merge: row.merge,
            started_ms: row.started_ms,
            ended_ms: row.ended_ms,
        }
    }
}

fn refused(why: impl ToString) -> Error {
    Refusal(why.to_string()).into()
}

/// The board as the running tree has it. Those that need the user are first.
pub async fn list(home: &Home) -> Result<Vec<BoardRow>, Error> {
    let mut follower = Follower::of_states(home);
    let mut rows = Vec::new();
    loop {
        match follower.next().await {
            Update::Connected => rows.clear(),
            Update::Message(FromSession::Board(BoardNews::Row(row))) => rows.push(*row),
            Update::Message(FromSession::Board(BoardNews::Whole)) => return Ok(sorted(rows)),
            Update::Message(FromSession::Failed { reason }) => return Err(refused(reason)),
            // The tree was leaving as idle.
            Update::Lost(_) if tree::supervisor_pid(home).is_none() => return list_stored(home).map_err(refused),
            Update::Lost(outage) if outage.waited > OUTAGE_MAX => return Err(outage.error.into()),
            Update::Lost(_) | Update::Message(_) => {}
        }
    }
}

/// The board when no tree is running, so that nothing is being worked on.
pub fn list_stored(home: &Home) -> journal::Result<Vec<BoardRow>> {
    let Some(reader) = Reader::open(home.data())? else { return Ok(Vec::new()) };
    let mut rows = Vec::new();
    let mut after = None;
    loop {
        let mut page = reader.ids_on_board(after.as_ref())?;
        for session in &page {
            rows.extend(stored_row(&reader, session)?);
        }
        after = page.pop();
        if after.is_none() {
            return Ok(sorted(rows));
        }
    }
}

fn stored_row(reader: &Reader, session: &SessionId) -> journal::Result<Option<BoardRow>> {
    Ok(reader.listed_session(session)?.map(|info| read_row(reader, &info, Progress::Stranded, None)))
}

fn sorted(mut rows: Vec<BoardRow>) -> Vec<BoardRow> {
    rows.sort_by_key(|row| (row.state, row.started_ms));
    rows
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitOutcome {
    Done,
    /// All have ended, and at least one has failed or was interrupted.
    Failed,
    NeedsUser,
    TimedOut,
}

/// Waits until all of `sessions` have ended or one needs the user, across restarts of the tree. Gives their rows too.
pub async fn wait(
    home: &Home,
    sessions: &[SessionId],
    time_max: Option<Duration>,
) -> Result<(WaitOutcome, Vec<BoardRow>), Error> {
    let deadline = time_max.and_then(|time| Instant::now().checked_add(time));
    let mut watch =
        Watch { home, sessions, follower: Follower::of_states(home), rows: BTreeMap::new(), is_whole: false };
    // However short the time is, the tasks are looked at once.
    watch.change().await?;
    let mut stranded_since = None;
    let outcome = loop {
        let is_stranded = |row: &BoardRow| row.state == TaskState::Interrupted && row.ended_ms.is_none();
        let has_stranded = watch.rows.values().any(is_stranded);
        stranded_since = has_stranded.then(|| stranded_since.unwrap_or_else(Instant::now));
        let believed_at = stranded_since.map(|since| since + HANDOVER_TIME).filter(|at| *at > Instant::now());
        match judge(watch.rows.values().map(|row| row.state)) {
            Some(WaitOutcome::Failed) if believed_at.is_some() => {}
            Some(outcome) => break outcome,
            None => {}
        }
        if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            break WaitOutcome::TimedOut;
        }
        match deadline.into_iter().chain(believed_at).min() {
            Some(until) => timeout_at(until, watch.change()).await.unwrap_or(Ok(()))?,
            None => watch.change().await?,
        }
    };
    Ok((outcome, sorted(watch.rows.into_values().collect())))
}

/// `None` while there is something to wait for. A task that is paused is waited for, since the user has chosen that.
fn judge(states: impl Iterator<Item = TaskState>) -> Option<WaitOutcome> {
    let mut outcome = Some(WaitOutcome::Done);
    for state in states {
        match state {
            TaskState::Waiting => return Some(WaitOutcome::NeedsUser),
            TaskState::Running | TaskState::Queued | TaskState::Paused => outcome = None,
            TaskState::Failed | TaskState::Interrupted => outcome = outcome.and(Some(WaitOutcome::Failed)),
            TaskState::Done => {}
        }
    }
    outcome
}

#[derive(Clone, Copy, PartialEq)]
enum Tree {
    Running,
    Gone,
}

struct Watch<'a> {
    home: &'a Home,
    sessions: &'a [SessionId],
    follower: Follower,
    rows: BTreeMap<SessionId, BoardRow>,
    is_whole: bool,
}

impl Watch<'_> {
    /// Returns once `rows` has news, and has every session. This is safe to cancel.
    async fn change(&mut self) -> Result<(), Error> {
        loop {
            match self.follower.next().await {
                Update::Connected => self.is_whole = false,
                Update::Message(FromSession::Board(BoardNews::Row(row))) if self.sessions.contains(&row.session) => {
                    self.rows.insert(row.session.clone(), *row);
                    if self.is_whole {
                        return Ok(());
                    }
                }
                Update::Message(FromSession::Board(BoardNews::Gone(session))) if self.sessions.contains(&session) => {
                    return self.read_stored(Tree::Running);
                }
                Update::Message(FromSession::Board(BoardNews::Whole)) => {
                    self.is_whole = true;
                    return self.read_stored(Tree::Running);
                }
                Update::Message(FromSession::Failed { reason }) => return Err(refused(reason)),
                Update::Lost(outage) if outage.waited > HANDOVER_TIME && tree::supervisor_pid(self.home).is_none() => {
                    return self.read_stored(Tree::Gone);
                }
                Update::Lost(outage) if outage.waited > OUTAGE_MAX => return Err(outage.error.into()),
                Update::Lost(_) | Update::Message(_) => {}
            }
        }
    }

    /// Takes from the journal each session that no tree has a row for.
    fn read_stored(&mut self, tree: Tree) -> Result<(), Error> {
        let reader = Reader::open(self.home.data()).map_err(refused)?.ok_or_else(|| refused("the journal has gone"))?;
        for session in self.sessions {
            let info = reader.listed_session(session).map_err(refused)?;
            let info = info.ok_or_else(|| refused(format!("the session {session} has been deleted")))?;
            if !info.is_on_board() || tree == Tree::Gone || !self.rows.contains_key(session) {
                self.rows.insert(session.clone(), read_row(&reader, &info, Progress::Stranded, None));
            }
        }
        Ok(())
    }
}
