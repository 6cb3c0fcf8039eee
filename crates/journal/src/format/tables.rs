//! Writing single rows, and the pieces of SQL that several queries share.

use super::event::StoredEvent;
use super::row;
use crate::error::Result;
use domain::{Message, MessageState, Part, Role, SessionInfo, Usage};
use rusqlite::{Connection, OptionalExtension, params};

/// The `key` of the session whose id is the first parameter.
pub(crate) const KEY: &str = "(SELECT key FROM sessions WHERE id = ?1)";

/// The id of a session's parent. `->>` fails the whole statement on a body that is not JSON, so such a session's first
/// event is asked.
pub(crate) const PARENT: &str = "CASE WHEN json_valid(sessions.body) THEN sessions.body ->> 'parent' ELSE (
    SELECT events.body ->> 'parent' FROM events WHERE session = sessions.key AND seq = 1 AND json_valid(events.body)
) END";

pub(crate) const DAY_MS: u64 = 86_400_000;

/// Why no reader sees a session. These are the values of `sessions.hidden` other than 0.
#[derive(Clone, Copy)]
pub(crate) enum Hidden {
    /// It is being forked or imported.
    Unfinished = 1,
    Deleted = 2,
}

pub(crate) fn hide(db: &Connection, key: i64, why: Hidden) -> Result<()> {
    db.prepare_cached("UPDATE sessions SET hidden = ? WHERE key = ?")?.execute(params![why as u32, key])?;
    Ok(())
}

/// Returns the session's key. Each index that a statement names costs a page of the log, so only those that change are.
pub(crate) fn write_session(db: &Connection, session: &SessionInfo) -> Result<i64> {
    let body = row::encode(session)?;
    let has_work = session.has_work();
    let mut select = db.prepare_cached("SELECT key, has_work, directory IS NOT ? FROM sessions WHERE id = ?")?;
    let stored =
        select.query_row([&session.directory, &session.id.0], |row| <(i64, bool, bool)>::try_from(row)).optional()?;
    let Some((key, had_work, has_moved)) = stored else {
        db.prepare_cached("INSERT INTO sessions (id, directory, updated_ms, has_work, body) VALUES (?, ?, ?, ?, ?)")?
            .execute(params![session.id.0, session.directory, session.updated_ms, has_work, body])?;
        return Ok(db.last_insert_rowid());
    };
    db.prepare_cached("UPDATE sessions SET updated_ms = ?, body = ? WHERE key = ?")?.execute(params![
        session.updated_ms,
        body,
        key
    ])?;
    if has_moved {
        db.prepare_cached("UPDATE sessions SET directory = ? WHERE key = ?")?
            .execute(params![session.directory, key])?;
    }
    if had_work != has_work {
        db.prepare_cached("UPDATE sessions SET has_work = ? WHERE key = ?")?.execute(params![has_work, key])?;
    }
    Ok(key)
}

pub(crate) fn write_event(db: &Connection, key: i64, event: &StoredEvent) -> Result<()> {
    db.prepare_cached("INSERT INTO events (session, seq, time_ms, type, body) VALUES (?, ?, ?, ?, ?)")?
        .execute(params![key, event.seq, event.time_ms, event.kind, event.body])?;
    Ok(())
}

/// Writes a message's own row, without its parts.
pub(crate) fn write_message(db: &Connection, key: i64, message: &Message) -> Result<()> {
    let role = match message.role {
        _ if message.state == MessageState::Undone => "undone",
        Role::Steer => "steer",
        Role::User => "user",
        Role::Assistant => "assistant",
        Role::Summary => "summary",
    };
    db.prepare_cached("INSERT OR REPLACE INTO messages (session, no, role, body) VALUES (?, ?, ?, ?)")?
        .execute(params![key, message.no, role, serde_json::to_string(message)?])?;
    Ok(())
}

/// Writes a part's row, and marks its texts to be indexed.
pub(crate) fn write_part(db: &Connection, key: i64, message: u32, part: &Part) -> Result<()> {
    db.prepare_cached("INSERT OR REPLACE INTO parts (session, message, no, body) VALUES (?, ?, ?, ?)")?
        .execute(params![key, message, part.no, serde_json::to_string(part)?])?;
    mark_searchable(db, message, part)
}

pub(crate) fn mark_searchable(db: &Connection, message: u32, part: &Part) -> Result<()> {
    for text in part.searchable() {
        db.prepare_cached("UPDATE texts SET message = ? WHERE id = ? AND message IS NULL")?
            .execute(params![message, text.id.0])?;
    }
    Ok(())
}

/// Adds one step to its day's sums.
pub(crate) fn add_spending(db: &Connection, time_ms: u64, model: &str, usage: Usage) -> Result<()> {
    let sql = "INSERT INTO spending VALUES (?1, ?2, 1, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE
               SET steps = steps + 1, input = input + ?3, cached = cached + ?4, output = output + ?5, cost = cost + ?6";
    let Usage { input_tokens, cached_tokens, output_tokens, cost_micros, .. } = usage;
    let day = time_ms / DAY_MS;
    db.prepare_cached(sql)?.execute(params![day, model, input_tokens, cached_tokens, output_tokens, cost_micros])?;
    Ok(())
}

/// Gives up to `pages` free pages back to the file system.
pub(crate) fn vacuum(db: &Connection, pages: u32) -> Result<()> {
    let mut pragma = db.prepare(&format!("PRAGMA incremental_vacuum({pages})"))?;
    // It frees one page for each row that is asked for.
    let mut rows = pragma.query([])?;
    while rows.next()?.is_some() {}
    Ok(())
}
