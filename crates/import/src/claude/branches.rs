//! Which rows of a log still count.
//!
//! Each row names its parent, and a rewind leaves its old branch in the file. The conversation is the path from the
//! last row back to the first. A log may have any number of rows, so they are indexed in a temporary database.

use super::rows::Row;
use rusqlite::{Connection, OptionalExtension, Result};

/// Nothing here needs to last, so the one transaction is never ended. Pages go to a file once the cache is full.
const TABLES: &str = "
    PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; PRAGMA cache_size = -1024;
    BEGIN;
    CREATE TABLE rows (line INTEGER PRIMARY KEY, uuid TEXT UNIQUE, parent TEXT, may_end INTEGER, is_on_path INTEGER);";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    OnPath,
    Abandoned,
    /// An earlier line has the same row.
    Repeated,
}

pub(super) struct Branches {
    db: Connection,
}

impl Branches {
    pub(super) fn new() -> Result<Self> {
        let db = Connection::open("")?;
        db.execute_batch(TABLES)?;
        Ok(Self { db })
    }

    pub(super) fn clear(&self) -> Result<()> {
        self.db.execute_batch("DELETE FROM rows")
    }

    pub(super) fn add(&self, line: u64, row: &Row<'_>) -> Result<()> {
        let Some(uuid) = &row.uuid else { return Ok(()) };
        // No uuid is empty, so a compaction that names no row follows the one before it.
        let parent = row.parent.as_deref().or(row.logical_parent.as_deref()).or(row.is_compaction().then_some(""));
        let may_end = matches!(&*row.kind, "user" | "assistant" | "system" | "attachment");
        let mut insert = self.db.prepare_cached("INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?, 0)")?;
        insert.execute((line, uuid, parent, may_end))?;
        Ok(())
    }

    /// Marks the path, once every row has been added.
    pub(super) fn follow_back(&self) -> Result<()> {
        let mut next: Option<u64> =
            self.db.query_row("SELECT max(line) FROM rows WHERE may_end", [], |row| row.get(0))?;
        while let Some(line) = next {
            self.db.prepare_cached("UPDATE rows SET is_on_path = 1 WHERE line = ?")?.execute([line])?;
            next = self.parent_of(line)?;
        }
        Ok(())
    }

    /// The row before stands in for a parent that could not be read. Lines only go down, so the path has an end.
    fn parent_of(&self, line: u64) -> Result<Option<u64>> {
        let sql = "
            SELECT coalesce(
                (SELECT line FROM rows WHERE uuid = child.parent AND line < child.line),
                (SELECT max(line) FROM rows WHERE line < child.line))
            FROM rows AS child WHERE line = ? AND parent IS NOT NULL";
        Ok(self.db.prepare_cached(sql)?.query_row([line], |row| row.get(0)).optional()?.flatten())
    }

    pub(super) fn standing(&self, line: u64, uuid: &str) -> Result<Standing> {
        let mut select = self.db.prepare_cached("SELECT line, is_on_path FROM rows WHERE uuid = ?")?;
        Ok(match select.query_row([uuid], |row| Ok((row.get::<_, u64>(0)?, row.get(1)?))).optional()? {
            Some((first, _)) if first != line => Standing::Repeated,
            Some((_, false)) => Standing::Abandoned,
            // A row that is not there was still being written at the first reading.
            Some((_, true)) | None => Standing::OnPath,
        })
    }
}
