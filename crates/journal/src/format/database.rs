//! Opening the database, and bringing it up to date.

use crate::error::{Error, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use rusqlite_migration::{M, Migrations};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Only ever appended to. `PRAGMA user_version` counts how many have been applied.
const MIGRATIONS: &[M<'_>] = &[M::up(include_str!("../../migrations/001-initial.sql"))];

/// Conditions on a row of `sessions`. They look at its text, which is quick and cannot fail on a damaged row. No title
/// can pass for these, since a quote within a string is escaped.
pub(crate) const IS_TASK: &str = r#"instr(body, '"is_dropped":false') > 0"#;
pub(crate) const HAS_LOOP: &str = r#"instr(body, '"looping":{') > 0"#;

/// Holds the hot pages of the indexes; the system's cache has the rest. SQLite's default is 2 MB.
const CACHE_KIB: usize = 256;

/// A reader's cache is emptied by each commit of the writer's, so it need only hold the path through a few indexes.
const READER_CACHE_KIB: usize = 64;

/// What the write-ahead log is cut back to after a checkpoint, which comes every 1000 pages (4 MB).
const LOG_BYTES_KEPT: u64 = 4 << 20;

/// Readers and the writer block each other only while a log is recovered after a crash.
pub(crate) const BUSY_TIME: Duration = Duration::from_secs(5);

pub(crate) fn path(directory: &Path) -> PathBuf {
    directory.join("journal.db")
}

pub(crate) fn connect(path: &Path) -> Result<Connection> {
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIME)?;
    // More than a turn uses.
    connection.set_prepared_statement_cache_capacity(48);
    // Otherwise a statement whose `LIMIT` is a parameter is compiled again each time that it runs.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // The two `fullfsync`s are what reaches the disk itself on macOS.
    connection.execute_batch(&format!(
        "PRAGMA cache_size = -{CACHE_KIB}; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;"
    ))?;
    Ok(connection)
}

/// How many migrations the database has had.
fn version(connection: &Connection, path: &Path) -> Result<usize> {
    match connection.query_row("PRAGMA user_version", [], |row| row.get(0))? {
        version if version > MIGRATIONS.len() => Err(Error::TooNew(path.into())),
        version => Ok(version),
    }
}

fn migrate(connection: &mut Connection) -> Result<()> {
    Migrations::from_slice(MIGRATIONS).to_latest(connection).map_err(|error| match error {
        rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
        other => Error::Damaged(format!("it cannot be brought up to date: {other}")),
    })
}

pub(crate) fn open_to_write(path: &Path) -> Result<Connection> {
    try_to_write(path).map_err(|error| explain(error, path))
}

/// `None` if nothing has been stored yet.
pub(crate) fn open_to_read(path: &Path) -> Result<Option<Connection>> {
    try_to_read(path).map_err(|error| explain(error, path))
}

/// If SQLite has no room for the index of its log, it says only "disk I/O error". A write of our own finds the cause.
fn explain(error: Error, path: &Path) -> Error {
    /// The index begins at half of this.
    const PROBE_BYTES: usize = 64 << 10;
    if !matches!(error, Error::Database(_)) {
        return error;
    }
    let probe = host::files::with_suffix(path, "-probe");
    let written = host::files::replace(&probe, &vec![1; PROBE_BYTES]);
    let _ = std::fs::remove_file(&probe);
    match written.map_err(Error::from) {
        Err(Error::DiskFull) => Error::DiskFull,
        Ok(()) | Err(_) => error,
    }
}

fn try_to_write(path: &Path) -> Result<Connection> {
    if !path.exists() {
        // SQLite gives its other files the mode of this one.
        host::files::open_private(path, File::options().write(true))?;
    }
    let mut connection = connect(path)?;
    if version(&connection, path)? == 0 {
        // So that space can be given back in steps; it cannot be switched on later.
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = {LOG_BYTES_KEPT};"
    ))?;
    migrate(&mut connection)?;
    add_indexes(&connection);
    Ok(connection)
}

/// These are no migration, since release 0.1.0 refuses a later version. It keeps them up to date all the same.
fn add_indexes(connection: &Connection) {
    for index in [
        format!("sessions_that_are_tasks ON sessions (id) WHERE {IS_TASK}"),
        format!("sessions_with_loops ON sessions (id) WHERE {HAS_LOOP}"),
        "sessions_by_directory ON sessions (directory)".into(),
    ] {
        // If there is no room for an index, its queries are slower until the next start makes it.
        let _ = connection.execute_batch(&format!("CREATE INDEX IF NOT EXISTS {index}"));
    }
}

fn try_to_read(path: &Path) -> Result<Option<Connection>> {
    if !path.exists() {
        return Ok(None);
    }
    let connection = connect(path)?;
    if version(&connection, path)? == 0 {
        return Ok(None);
    }
    connection.execute_batch(&format!("PRAGMA query_only = ON; PRAGMA cache_size = -{READER_CACHE_KIB}"))?;
    // A reader that closes last would otherwise checkpoint, and a starting writer would wait for it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(Some(connection))
}
