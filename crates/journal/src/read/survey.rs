//! Pages of metadata, for a job that looks at every session and reads no text.

use super::reader::Reader;
use crate::error::Result;
use domain::SessionId;
use rusqlite::params;
use rusqlite::types::ValueRef;

#[derive(Clone, Copy, Debug)]
pub struct MessageTime {
    /// The session's key, which orders the rows with `no`.
    pub session: u64,
    pub no: u32,
    /// `None` if it is missing or cannot be read.
    pub time_ms: Option<u64>,
}

#[derive(Debug)]
pub struct SessionMark {
    pub key: u64,
    pub id: SessionId,
    /// How many messages its summary covers.
    pub summarized: Option<u32>,
}

impl Reader {
    /// From the message `no` of the session whose key is given.
    pub fn message_times(&self, (session, no): (u64, u32), rows: u32) -> Result<Vec<MessageTime>> {
        let sql = "SELECT session, no, CASE WHEN json_valid(body) THEN body ->> 'time_ms' END FROM messages
                   WHERE (session, no) >= (?, ?) ORDER BY session, no LIMIT ?";
        let mut select = self.db.prepare_cached(sql)?;
        let rows = select.query_map(params![session, no, rows], |row| {
            let time_ms = match row.get_ref(2)? {
                ValueRef::Integer(ms) => ms.try_into().ok(),
                ValueRef::Real(ms) => (ms >= 0.0).then_some(ms as u64),
                other => other.as_str().ok().and_then(host::moment_ms),
            };
            Ok(MessageTime { session: row.get(0)?, no: row.get(1)?, time_ms })
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// The marks begin at the session with this key.
    pub fn session_marks(&self, key: u64, rows: u32) -> Result<Vec<SessionMark>> {
        let sql = "SELECT key, id, CASE WHEN json_valid(body) THEN body ->> '$.summary.messages' END FROM sessions
                   WHERE key >= ? AND hidden = 0 ORDER BY key LIMIT ?";
        let mut select = self.db.prepare_cached(sql)?;
        let rows = select.query_map(params![key, rows], |row| {
            Ok(SessionMark { key: row.get(0)?, id: SessionId(row.get(1)?), summarized: row.get(2).ok() })
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}
