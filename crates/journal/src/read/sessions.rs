//! Reading sessions' own rows.
//!
//! A session whose row cannot be read is an error to whoever asks for that one. In a list it has a stand-in, with the
//! status [`SessionStatus::Damaged`], so that the rest can be listed and it can be seen and deleted.

use super::reader::{PAGE_ROWS, Reader};
use crate::error::{Error, Result};
use crate::format::database::{HAS_LOOP, IS_TASK};
use crate::format::row;
use crate::format::tables::{KEY, PARENT};
use domain::text::lossy;
use domain::{SessionId, SessionInfo, SessionStatus};
use host::project::Directories;
use rusqlite::{OptionalExtension, Params, Row, params};
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;

/// Selects the rows that [`decode`] and [`Reader::stand_in`] take.
const SELECT: &str = "SELECT body, id, updated_ms, directory FROM sessions";

/// So many of the newest sessions count as recent. Their rows are read in a few milliseconds.
const RECENT_MAX: usize = 2000;

/// A damaged row may hold anything where its title was.
const TITLE_BYTES_MAX: usize = 200;

impl Reader {
    /// Fails if the session's row is damaged.
    pub fn session(&self, id: &SessionId) -> Result<Option<SessionInfo>> {
        self.first("WHERE id = ? AND hidden = 0", [&id.0])
    }

    /// As [`Self::session`], but one that is damaged has a stand-in.
    pub fn listed_session(&self, id: &SessionId) -> Result<Option<SessionInfo>> {
        Ok(self.listed("WHERE id = ? AND hidden = 0", [&id.0])?.pop())
    }

    /// The newest session of a directory, apart from subagents and from tasks that are at work there with no worktree.
    ///
    /// Fails if that very session is damaged: going on with an older one would put a prompt in the wrong place.
    pub fn latest_session(&self, directory: &str) -> Result<Option<SessionInfo>> {
        let is_guest = "CASE WHEN has_work AND json_valid(body) THEN json_type(body, '$.task.worktree') END IS 'null'";
        // The plus has SQLite go by the index of times, so that it neither sorts nor reads another directory's rows.
        let is_here = "+key IN (SELECT key FROM sessions WHERE directory = ?)";
        let clauses = format!(
            "WHERE {is_here} AND hidden = 0 AND {PARENT} IS NULL AND NOT ({is_guest}) ORDER BY updated_ms DESC LIMIT 1"
        );
        self.first(&clauses, [directory])
    }

    /// A page of sessions, newest first, from after the last one of the page before. It reads no transcript.
    /// One that is damaged has a stand-in.
    pub fn sessions(&self, after: Option<&SessionInfo>) -> Result<Vec<SessionInfo>> {
        let time = after.map_or(i64::MAX, |last| last.updated_ms as i64);
        let id = after.map_or("", |last| &last.id.0);
        let clauses = "WHERE (updated_ms, id) < (?, ?) AND hidden = 0 ORDER BY updated_ms DESC, id DESC LIMIT ?";
        self.listed(clauses, params![time, id, PAGE_ROWS])
    }

    /// The first `count_max` recent sessions that are wanted, newest first. If `project` is given they are its own, and the
    /// rows of other projects are not parsed. One that is damaged has a stand-in.
    pub fn recent_sessions(
        &self,
        project: Option<&Directories>,
        count_max: usize,
        is_wanted: impl Fn(&SessionInfo) -> bool,
    ) -> Result<Vec<SessionInfo>> {
        self.snapshot(|| {
            let sql = format!("{SELECT} WHERE hidden = 0 ORDER BY updated_ms DESC, id DESC LIMIT {RECENT_MAX}");
            let mut select = self.db.prepare_cached(&sql)?;
            let mut rows = select.query([])?;
            let mut found = Vec::new();
            while found.len() < count_max
                && let Some(row) = rows.next()?
            {
                if project.is_some_and(|project| !may_belong_to(project, row)) {
                    continue;
                }
                let session = decode(row).unwrap_or_else(|damage| self.stand_in(row, &damage));
                if project.is_none_or(|project| project.has(&session)) && is_wanted(&session) {
                    found.push(session);
                }
            }
            Ok(found)
        })
    }

    /// A page of the sessions that would do something if they were opened, in order of id. One that is damaged cannot
    /// be opened, and so is not among them.
    pub fn sessions_with_work(&self, after: Option<&SessionId>) -> Result<Vec<SessionInfo>> {
        self.snapshot(|| {
            let mut select = self.db.prepare_cached(&format!("{SELECT} WHERE has_work AND id > ? ORDER BY id"))?;
            let mut rows = select.query([after.map_or("", |id| &id.0)])?;
            let mut page = Vec::new();
            while page.len() < PAGE_ROWS as usize
                && let Some(row) = rows.next()?
            {
                if let Ok(session) = decode(row) {
                    page.push(session);
                }
            }
            Ok(page)
        })
    }

    /// A page of the tasks that have not been dropped, in order of id. One that is damaged has a stand-in.
    pub fn tasks(&self, after: Option<&SessionId>) -> Result<Vec<SessionInfo>> {
        let clauses = format!("WHERE id > ? AND hidden = 0 AND {IS_TASK} ORDER BY id LIMIT ?");
        self.listed(&clauses, params![after.map_or("", |id| &id.0), PAGE_ROWS])
    }

    /// A page of the sessions for which [`SessionInfo::is_on_board`] holds, in order. It reads only indexes.
    pub fn ids_on_board(&self, after: Option<&SessionId>) -> Result<Vec<SessionId>> {
        let selects =
            ["has_work", IS_TASK, HAS_LOOP].map(|is| format!("SELECT id FROM sessions WHERE id > ?1 AND {is}"));
        let sql = format!("{} ORDER BY id LIMIT ?2", selects.join(" UNION "));
        self.ids(&sql, params![after.map_or("", |id| &id.0), PAGE_ROWS])
    }

    /// The first few sessions whose ids begin with `prefix`. The id of a subagent begins with its parent's, so the
    /// subagents of those that are found are left out.
    pub fn ids_beginning(&self, prefix: &str, count_max: usize) -> Result<Vec<SessionId>> {
        const NEXT: &str = "SELECT id FROM sessions WHERE id >= ? AND id < ? AND hidden = 0 ORDER BY id LIMIT 1";
        let end = format!("{prefix}{}", char::MAX);
        let mut from = prefix.to_owned();
        let mut found = Vec::new();
        while found.len() < count_max
            && let Some(id) = self.ids(NEXT, [&from, &end])?.pop()
        {
            // A full stop sorts just after the hyphen that a subagent's id goes on with.
            from = format!("{id}.");
            found.push(id);
        }
        Ok(found)
    }

    fn ids(&self, sql: &str, parameters: impl Params) -> Result<Vec<SessionId>> {
        self.snapshot(|| {
            let mut select = self.db.prepare_cached(sql)?;
            let ids = select.query_map(parameters, |row| Ok(SessionId(lossy(bytes(row, 0)).into_owned())))?;
            Ok(ids.collect::<rusqlite::Result<_>>()?)
        })
    }

    /// Whether a task that has not been dropped has this name.
    pub fn has_task_named(&self, name: &str) -> Result<bool> {
        let clauses = format!("WHERE id > '' AND hidden = 0 AND {IS_TASK} AND body ->> '$.task.name' = ? LIMIT 1");
        Ok(self.first(&clauses, [name])?.is_some())
    }

    /// The name of a task whose worktree has not been dropped, among this session and its subagents.
    pub fn task_with_worktree(&self, session: &SessionId) -> Result<Option<String>> {
        let clauses = format!("WHERE id > '' AND hidden = 0 AND {IS_TASK} AND (id = ?1 OR {PARENT} = ?1)");
        let mut tasks = self.listed(&clauses, [&session.0])?.into_iter().filter_map(|info| info.task);
        Ok(tasks.find(|task| task.worktree.is_some()).map(|task| task.name))
    }

    fn first(&self, clauses: &str, parameters: impl Params) -> Result<Option<SessionInfo>> {
        self.snapshot(|| {
            let mut select = self.db.prepare_cached(&format!("{SELECT} {clauses}"))?;
            select.query(parameters)?.next()?.map(decode).transpose()
        })
    }

    /// The sessions that `clauses` pick, with a stand-in for each that is damaged.
    pub(crate) fn listed(&self, clauses: &str, parameters: impl Params) -> Result<Vec<SessionInfo>> {
        self.snapshot(|| {
            let mut select = self.db.prepare_cached(&format!("{SELECT} {clauses}"))?;
            let mut rows = select.query(parameters)?;
            let mut sessions = Vec::new();
            while let Some(row) = rows.next()? {
                sessions.push(decode(row).unwrap_or_else(|damage| self.stand_in(row, &damage)));
            }
            Ok(sessions)
        })
    }

    /// As much as helps the user to tell which session it is. It has no work and no events, so nothing acts on it.
    fn stand_in(&self, row: &Row<'_>, damage: &Error) -> SessionInfo {
        let id = id(row);
        let remains: Value = serde_json::from_slice(bytes(row, 0)).unwrap_or_default();
        let (created_ms, creation) = self.first_event(&id).unwrap_or_default();
        let text = |field: &str| remains[field].as_str().or(creation[field].as_str());
        let messages = self.number(&format!("SELECT max(no) + 1 FROM messages WHERE session = {KEY}"), [&id.0]);

        let mut session = SessionInfo::new(id);
        session.status = SessionStatus::Damaged;
        session.health.aside = Some(damage.to_string());
        session.title =
            format!("[damaged] {}", domain::text::one_line(text("title").unwrap_or_default(), TITLE_BYTES_MAX));
        session.directory = lossy(bytes(row, 3)).into_owned();
        session.parent = text("parent").map(SessionId::from);
        session.created_ms = remains["created_ms"].as_u64().unwrap_or(created_ms);
        session.updated_ms = updated_ms(row);
        session.messages = messages.ok().flatten().unwrap_or(0) as u32;
        session
    }

    /// The time and the fields of `session.created`, unless retention has dropped it or it is damaged too.
    fn first_event(&self, id: &SessionId) -> Option<(u64, Value)> {
        let sql = format!("SELECT time_ms, body FROM events WHERE session = {KEY} AND seq = 1");
        let found = self.db.query_row(&sql, [&id.0], |row| <(u64, String)>::try_from(row)).optional();
        let (time_ms, body) = found.ok()??;
        Some((time_ms, serde_json::from_str(&body).ok()?))
    }
}

/// False only if [`Directories::has`] would be. A task belongs to the checkout that its worktree was made from.
fn may_belong_to(project: &Directories, row: &Row<'_>) -> bool {
    const CHECKOUT: &str = r#""checkout":"#;
    if project.iter().any(|directory| directory.as_bytes() == bytes(row, 3)) {
        return true;
    }
    let body = str::from_utf8(bytes(row, 0)).unwrap_or_default();
    let begins_with_checkout = |rest: &str| {
        let checkout = String::deserialize(&mut serde_json::Deserializer::from_str(rest));
        checkout.is_ok_and(|checkout| project.iter().any(|directory| Path::new(directory).starts_with(&checkout)))
    };
    // `contains` is much the quicker search, and most rows are not a task's.
    body.contains(CHECKOUT) && body.split(CHECKOUT).skip(1).any(begins_with_checkout)
}

fn decode(row: &Row<'_>) -> Result<SessionInfo> {
    let unreadable =
        |complaint: &dyn std::fmt::Display| Error::unreadable(format_args!("session {}", id(row)), complaint);
    let body = str::from_utf8(bytes(row, 0)).map_err(|error| unreadable(&error))?;
    let mut session = row::decode(body).map_err(|error| unreadable(&error))?;
    if session.id.0.as_bytes() != bytes(row, 1) {
        return Err(unreadable(&"its row has another session's id"));
    }
    // The next page begins from this time, so it must be the one that the rows are ordered by.
    session.updated_ms = updated_ms(row);
    Ok(session)
}

fn bytes<'a>(row: &'a Row<'_>, column: usize) -> &'a [u8] {
    row.get_ref(column).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default()
}

fn id(row: &Row<'_>) -> SessionId {
    SessionId(lossy(bytes(row, 1)).into_owned())
}

fn updated_ms(row: &Row<'_>) -> u64 {
    row.get::<_, i64>(2).unwrap_or(0) as u64
}
