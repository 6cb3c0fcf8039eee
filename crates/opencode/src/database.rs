//! Importing opencode's database, a row at a time.
//!
//! Version 2 copies version 1's history into tables of its own, once, and leaves the old ones behind. Version 1 may
//! go on writing to those.

use crate::history::{Columns, Converter, SOURCE_VERSION_2};
use crate::shapes::{Location, Moment, Session, Times};
use crate::source::{Owned, Source, bulky_text, moment, text};
use anyhow::{Context, Result, bail, ensure};
use domain::SessionId;
use import::{Importer, Outdated};
use rusqlite::Row;
use serde_json::Value;
use std::borrow::Cow;
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;

const MESSAGES: Owned = Owned { table: "message", owner: "session_id", order: "time_created, id" };
const PARTS: Owned = Owned { table: "part", owner: "message_id", order: "id" };
const OLD_SESSIONS: &str = "session";
const NEW_SESSIONS: &str = "session_v2";

/// Whether it has any session, as far as a glance can tell.
pub fn has_history(path: &Path) -> bool {
    let Some(source) = path.canonicalize().ok().and_then(|path| Source::open(&path).ok()) else { return false };
    [NEW_SESSIONS, OLD_SESSIONS].iter().any(|table| source.first(table, "id <> ?", "", |_| ()).is_some())
}

pub fn import_database(path: &Path, out: &mut Importer<'_>) -> Result<()> {
    let source = Source::open(&path.canonicalize()?)
        .with_context(|| format!("{} cannot be read as a database", path.display()))?;
    check_layout(&source)
        .with_context(|| format!("{} is not opencode's database, or has a layout that is not known", path.display()))?;
    let migrated_ms = migration_time(&source);
    for table in [NEW_SESSIONS, OLD_SESSIONS].into_iter().filter(|table| source.has_table(table)) {
        let read = source.step_through(table, read_session, |_, mut session| {
            if table == NEW_SESSIONS {
                session.location = Some(Location { directory: std::mem::take(&mut session.directory) });
                import_session(&source, session, out);
            } else {
                import_old_session(&source, session, migrated_ms, out);
            }
            unless_failed(out)
        });
        if let Err(error) = read {
            out.lose(&format!("some sessions cannot be read ({error})"));
        }
    }
    Ok(())
}

fn check_layout(source: &Source) -> Result<()> {
    for table in &source.tables {
        let version = table.strip_prefix("session_v").and_then(|version| version.parse::<u32>().ok());
        ensure!(version.is_none_or(|version| version == 2), "it has the table {table}");
    }
    if source.first("session_part", "message_id IS NOT ?", "", |_| ()).is_some() {
        bail!("it keeps parts of messages in the table session_part");
    }
    if source.has_table(NEW_SESSIONS) {
        ensure!(source.has_table("session_message"), "it has the table {NEW_SESSIONS}, but not session_message");
    } else {
        ensure!(source.has_table(OLD_SESSIONS), "it has no table of sessions");
    }
    Ok(())
}

/// When version 2 finished copying the old tables, if it has.
fn migration_time(source: &Source) -> Option<u64> {
    source.first("kv", "key = ?", "migration.v1-v2", |row| {
        let progress: Value = serde_json::from_str(&text(row, "value")?).ok()?;
        moment(row, "time_updated").filter(|_| progress["phase"] == "completed")
    })?
}

fn import_old_session(source: &Source, session: Session, migrated_ms: Option<u64>, out: &mut Importer<'_>) {
    let id = SessionId(session.id.clone());
    let is_copied = source.first(NEW_SESSIONS, "id = ?", &id.0, |_| ()).is_some();
    let is_later = migrated_ms.zip(session.time.updated.0).map(|(migrated_ms, updated_ms)| updated_ms > migrated_ms);
    if is_copied {
        if is_later == Some(true) {
            out.remark(&format!("{id}: what opencode 1 added after the move to opencode 2 is left out"));
        }
    } else if is_later == Some(false) {
        // The migration copied every earlier session, so this one has been deleted since.
        remove_deleted(&id, out);
    } else {
        import_session(source, session, out);
    }
}

/// Release 0.1.0 brought back the sessions that were deleted in version 2.
fn remove_deleted(id: &SessionId, out: &mut Importer<'_>) {
    if out.outdated(id, SOURCE_VERSION_2) == Some(Outdated::Untouched) && out.remove(id) {
        out.remark(&format!("{id} was deleted in opencode 2, so its earlier import is removed"));
    }
}

fn unless_failed(out: &Importer<'_>) -> ControlFlow<()> {
    if out.has_failed { Break(()) } else { Continue(()) }
}

fn read_session(row: &Row<'_>) -> Session {
    let owned = |column| text(row, column).map(Cow::into_owned);
    Session {
        id: owned("id").unwrap_or_default(),
        parent: owned("parent_id"),
        directory: owned("directory").unwrap_or_default(),
        location: None,
        is_fork: owned("fork_session_id").is_some(),
        title: owned("title"),
        agent: owned("agent"),
        model: text(row, "model").and_then(|json| serde_json::from_str(&json).ok()),
        revert: text(row, "revert").and_then(|json| serde_json::from_str(&json).ok()),
        time: Times {
            created: Moment(moment(row, "time_created")),
            updated: Moment(moment(row, "time_updated")),
            ..Times::default()
        },
    }
}

fn import_session(source: &Source, mut session: Session, out: &mut Importer<'_>) {
    let id = session.id.clone();
    // The newer layout leaves the session's own time behind.
    let latest =
        source.first("session_message", "session_id = ? ORDER BY seq DESC", &id, |row| moment(row, "time_updated"));
    session.time.updated.0 = session.time.updated.0.max(latest.flatten());
    let is_version_2 = session.location.is_some();
    let Some(mut converter) = Converter::begin(out, session) else { return };
    let mut older = Ok(());
    if !is_version_2 {
        older = source.each_owned(MESSAGES, &id, |row| import_old_message(source, row, &mut converter));
    }
    let newer =
        source.each("session_message", "session_id = ? ORDER BY seq", &id, |row| import_message(row, &mut converter));
    let unsent = import_unsent_prompts(source, &id, out);
    let todos = import_todos(source, &id, out);
    if let Err(error) = older.and(newer).and(unsent).and(todos) {
        out.lose_here(&format!("some of its rows cannot be read ({error})"));
    } else if source.take_damage() {
        out.lose_here("some of its rows may be missing, since the file is damaged or cut short");
    }
    out.end();
}

fn import_message(row: &Row<'_>, converter: &mut Converter<'_, '_>) -> ControlFlow<()> {
    let id = text(row, "id").unwrap_or_default();
    let kind = text(row, "type");
    let columns = Columns { id: Some(&id), kind: kind.as_deref(), time_ms: moment(row, "time_created") };
    converter.message(columns, bulky_text(row, "data").as_deref().map_err(|too_long| *too_long));
    unless_failed(converter.out)
}

/// Such a message has its parts in a table of their own.
fn import_old_message(source: &Source, row: &Row<'_>, converter: &mut Converter<'_, '_>) -> ControlFlow<()> {
    import_message(row, converter)?;
    let id = text(row, "id").unwrap_or_default();
    let parts = source.each_owned(PARTS, &id, |row| {
        match bulky_text(row, "data") {
            Ok(json) => converter.part(&json),
            Err(too_long) => converter.out.lose_here(&format!("a part of message {id} {too_long}")),
        }
        Continue(())
    });
    if let Err(error) = parts {
        converter.out.lose_here(&format!("some parts of message {id} cannot be read ({error})"));
    }
    unless_failed(converter.out)
}

fn import_unsent_prompts(source: &Source, session: &str, out: &mut Importer<'_>) -> rusqlite::Result<()> {
    let mut note = |row: &Row<'_>| {
        if let Err(too_long) = bulky_text(row, "payload").and(bulky_text(row, "prompt")) {
            out.lose_here(&format!("a prompt that was never run {too_long}"));
            return Continue(());
        }
        let json = text(row, "payload").or_else(|| text(row, "prompt")).unwrap_or_default();
        let prompt: Value = serde_json::from_str(&json).unwrap_or_default();
        let words = prompt["text"].as_str().unwrap_or_default();
        out.note(&format!("This prompt was accepted and never run: {words}"));
        Continue(())
    };
    source.each(
        "session_input",
        "session_id = ? AND promoted_seq IS NULL ORDER BY admitted_seq",
        session,
        &mut note,
    )?;
    source.each("session_inbox", "session_id = ? AND type = 'user' ORDER BY enqueued_seq", session, &mut note)
}

fn import_todos(source: &Source, session: &str, out: &mut Importer<'_>) -> rusqlite::Result<()> {
    source.each("todo", "session_id = ? ORDER BY position", session, |row| {
        let status = text(row, "status").unwrap_or_default();
        let content = text(row, "content").unwrap_or_default();
        out.counts.todos += 1;
        out.note(&format!("To do ({status}): {content}"));
        Continue(())
    })
}
