//! Forking a session, in steps that are each short enough not to hold up a turn.
//!
//! Invariant: a fork is hidden until it is whole, so a crash leaves nothing but hidden rows.

use super::journal::{Journal, STEP_ROWS};
use crate::error::{Error, Result};
use crate::format::event::StoredEvent;
use crate::format::tables::{Hidden, KEY, hide, write_event, write_session};
use crate::format::transcript::{body, parse_part};
use crate::search::index;
use domain::{Event, Record, SessionId, SessionInfo};
use rusqlite::params;

/// A fork in progress.
pub struct Fork {
    pub id: SessionId,
    from: SessionId,
    key: i64,
    copied: u32,
    messages: u32,
}

impl Journal {
    /// Begins a session that has the first `messages` of another, all of which must be finished.
    pub fn begin_fork(&self, from: &SessionInfo, messages: u32) -> Result<Fork> {
        let title = format!("Fork of {}", from.title.trim_start_matches("Fork of "));
        let mut events = vec![
            Event::SessionCreated { directory: from.directory.clone(), title, parent: None },
            Event::Forked { from: from.id.clone(), messages, scope: from.context.scope.within(messages) },
        ];
        let displaced = from.context.outage_in_force().map(|outage| outage.model.clone());
        if let Some(model) = displaced.or_else(|| from.context.model.clone()) {
            events.push(Event::ModelSwitched { model });
        }
        for constraint in &from.constraints {
            events.push(Event::Constrained { constraint: constraint.clone().into() });
        }
        // The fork works on the same files, and its model believes in the same changes.
        for file in from.context.reverted_files.untold() {
            events.push(Event::FileReverted { file: file.into() });
        }
        let time_ms = host::now_ms();
        let records: Vec<_> = (1..).zip(events).map(|(seq, event)| Record { seq, time_ms, event }).collect();
        let mut session = SessionInfo::new(SessionId(host::new_id("ses")));
        for record in &records {
            session.apply(record);
        }

        let transaction = self.db.unchecked_transaction()?;
        let key = write_session(&self.db, &session)?;
        for record in &records {
            write_event(&self.db, key, &StoredEvent::of(record)?)?;
        }
        hide(&self.db, key, Hidden::Unfinished)?;
        index::put_heading(&self.db, key, &session)?;
        transaction.commit()?;
        Ok(Fork { id: session.id, from: from.id.clone(), key, copied: 0, messages })
    }

    /// Copies some messages. Returns whether the fork is whole.
    pub fn continue_fork(&self, fork: &mut Fork) -> Result<bool> {
        let end = fork.messages.min(fork.copied + STEP_ROWS);
        let is_whole = end == fork.messages;
        let transaction = self.db.unchecked_transaction()?;
        self.copy_messages(fork, end)?;
        if is_whole {
            self.db.execute("UPDATE sessions SET hidden = 0 WHERE key = ?", [fork.key])?;
        }
        transaction.commit()?;
        fork.copied = end;
        Ok(is_whole)
    }

    /// Copies rows, and shares the texts that they refer to.
    fn copy_messages(&self, fork: &Fork, end: u32) -> Result<()> {
        let range = params![fork.from.0, fork.key, fork.copied, end];
        let messages = format!(
            "INSERT INTO messages SELECT ?2, no, role, body FROM messages WHERE session = {KEY} AND no >= ?3 AND no < ?4"
        );
        if self.db.execute(&messages, range)? as u32 != end - fork.copied {
            return Err(Error::Damaged(format!("some messages of {} are missing", fork.from)));
        }
        let mut copy_parts = self.db.prepare(&format!(
            "INSERT INTO parts SELECT ?2, message, no, body FROM parts
             WHERE session = {KEY} AND message >= ?3 AND message < ?4 RETURNING body"
        ))?;
        let mut share = self.db.prepare_cached("INSERT OR IGNORE INTO shares VALUES (?, ?)")?;
        let mut copied = copy_parts.query(range)?;
        while let Some(row) = copied.next()? {
            let unreadable = |error| Error::unreadable(format_args!("a part of session {}", fork.from), error);
            for (_, text) in parse_part(body(row)).map_err(unreadable)?.texts() {
                share.execute(params![fork.key, text.id.0])?;
            }
        }
        Ok(())
    }
}
