//! Reading rows from opencode's database, which may be old, in use or damaged.

use host::files::with_suffix;
use import::{ROW_BYTES_MAX, TooLong};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;

/// A damaged table is stepped through by key, and given up on after this many bad rows in a row.
const MISSES_MAX: i64 = 5000;

/// These columns hold whole messages or diffs, which can be of any size.
const BULKY_COLUMNS: [&str; 4] = ["data", "payload", "prompt", "summary_diffs"];

/// SQLite would make `-wal` and `-shm` files even to read. With no log there is nothing to wait for, so none is needed.
fn open(path: &Path) -> rusqlite::Result<Connection> {
    let escape = |byte: &u8| {
        if byte.is_ascii_alphanumeric() || *byte == b'/' { char::from(*byte).into() } else { format!("%{byte:02x}") }
    };
    let name: String = path.as_os_str().as_encoded_bytes().iter().map(escape).collect();
    let manner = match ["-wal", "-shm"].map(|suffix| with_suffix(path, suffix).exists()) {
        [false, _] => "immutable=1",
        [true, true] => "readonly_shm=1",
        [true, false] => "mode=ro",
    };
    let db = Connection::open_with_flags(
        format!("file:{name}?{manner}"),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    // With the first, SQLite reads a file that is shorter than its header says.
    db.execute_batch("PRAGMA writable_schema = ON; PRAGMA trusted_schema = OFF; PRAGMA cache_size = -1024")?;
    Ok(db)
}

/// Older databases lack some columns.
pub(crate) fn text<'a>(row: &'a Row<'_>, column: &str) -> Option<Cow<'a, str>> {
    match row.get_ref(column).ok()? {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(domain::text::lossy(bytes)),
        ValueRef::Integer(number) => Some(number.to_string().into()),
        ValueRef::Real(number) => Some(number.to_string().into()),
        ValueRef::Null => None,
    }
}

/// The text in one of [`BULKY_COLUMNS`], which is empty if the row has none.
pub(crate) fn bulky_text<'a>(row: &'a Row<'_>, column: &str) -> Result<Cow<'a, str>, TooLong> {
    if row.get(&*format!("{column}_is_too_long")).unwrap_or(false) {
        return Err(TooLong);
    }
    Ok(text(row, column).unwrap_or_default())
}

/// How a column is selected. `octet_length` does not load the value, so one that is too long is never in memory.
fn selected(column: &str) -> String {
    if !BULKY_COLUMNS.contains(&column) {
        return format!("\"{}\"", column.replace('"', "\"\""));
    }
    let is_too_long = format!("octet_length({column}) > {ROW_BYTES_MAX}");
    format!("CASE WHEN {is_too_long} THEN NULL ELSE {column} END AS {column}, {is_too_long} AS {column}_is_too_long")
}

pub(crate) fn moment(row: &Row<'_>, column: &str) -> Option<u64> {
    host::moment_ms(&text(row, column)?)
}

/// A table whose rows each belong to a row of another.
#[derive(Clone, Copy)]
pub(crate) struct Owned {
    pub(crate) table: &'static str,
    /// The column that has the owner's id.
    pub(crate) owner: &'static str,
    pub(crate) order: &'static str,
}

pub(crate) struct Source {
    db: Connection,
    pub(crate) tables: Vec<String>,
    /// What [`Self::columns`] has found for each table so far.
    columns: RefCell<HashMap<String, String>>,
    /// Some rows had to be rescued since this was last asked.
    was_damaged: Cell<bool>,
}

impl Source {
    pub(crate) fn open(path: &Path) -> rusqlite::Result<Self> {
        let db = open(path)?;
        let names = "SELECT name FROM sqlite_schema WHERE type = 'table' LIMIT 1000";
        let tables = db.prepare(names)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        Ok(Self { db, tables, columns: RefCell::default(), was_damaged: false.into() })
    }

    pub(crate) fn has_table(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name == table)
    }

    /// What stands for `*` in a query of `table`.
    fn columns(&self, table: &str) -> rusqlite::Result<String> {
        if let Some(columns) = self.columns.borrow().get(table) {
            return Ok(columns.clone());
        }
        let all = self.db.prepare(&format!("SELECT * FROM {table}"))?;
        let columns = all.column_names().map(selected).collect::<Vec<_>>().join(", ");
        self.columns.borrow_mut().insert(table.into(), columns.clone());
        Ok(columns)
    }

    /// What `read` makes of the first row that `condition` picks for `id`, if there is one that can be read.
    pub(crate) fn first<T>(&self, table: &str, condition: &str, id: &str, read: impl Fn(&Row<'_>) -> T) -> Option<T> {
        let mut first = None;
        let _ = self.each(table, condition, id, |row| {
            first = Some(read(row));
            ControlFlow::Break(())
        });
        first
    }

    /// Whether rows had to be rescued since the last call.
    pub(crate) fn take_damage(&self) -> bool {
        self.was_damaged.take()
    }

    /// Every row that can be read, by key, since a scan ends at the first bad page. Gives the first error.
    pub(crate) fn step_through<T>(
        &self,
        table: &str,
        read: impl Fn(&Row<'_>) -> T,
        mut take: impl FnMut(i64, T) -> ControlFlow<()>,
    ) -> rusqlite::Result<()> {
        let columns = self.columns(table)?;
        let sql = format!("SELECT rowid AS position, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1");
        let mut last = 0;
        let mut misses = 0;
        let mut outcome = Ok(());
        while misses < MISSES_MAX {
            let next = self.db.prepare_cached(&sql)?.query_row([last], |row| Ok((row.get(0)?, read(row))));
            match next {
                Ok((position, row)) => {
                    if take(position, row).is_break() {
                        break;
                    }
                    last = position;
                    misses = 0;
                }
                Err(rusqlite::Error::QueryReturnedNoRows) => break,
                Err(error) => {
                    outcome = outcome.and(Err(error));
                    last += 1;
                    misses += 1;
                }
            }
        }
        outcome
    }

    /// The rows of `table` that `condition` picks for `id`. A table that is not there has none.
    pub(crate) fn each(
        &self,
        table: &str,
        condition: &str,
        id: &str,
        mut take: impl FnMut(&Row<'_>) -> ControlFlow<()>,
    ) -> rusqlite::Result<()> {
        if !self.has_table(table) {
            return Ok(());
        }
        let columns = self.columns(table)?;
        let mut select = self.db.prepare_cached(&format!("SELECT {columns} FROM {table} WHERE {condition}"))?;
        let mut rows = select.query([id])?;
        while let Some(row) = rows.next()? {
            if take(row).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// The rows that belong to `id`. If the table's index is damaged, a temporary one takes its place.
    pub(crate) fn each_owned(
        &self,
        rows: Owned,
        id: &str,
        mut take: impl FnMut(&Row<'_>) -> ControlFlow<()>,
    ) -> rusqlite::Result<()> {
        let Owned { table, owner, order } = rows;
        let mut taken = 0;
        let counting = |row: &Row<'_>| {
            taken += 1;
            take(row)
        };
        if self.each(table, &format!("{owner} = ? ORDER BY {order}"), id, counting).is_ok() {
            return Ok(());
        }
        self.was_damaged.set(true);
        let index = self.temporary_index(rows);
        let mut select =
            self.db.prepare_cached(&format!("SELECT position FROM {index} WHERE owner = ? ORDER BY {order}"))?;
        for position in select.query_map([id], |row| row.get::<_, i64>(0))?.skip(taken) {
            self.each(table, "rowid = ?", &position?.to_string(), &mut take)?;
        }
        Ok(())
    }

    /// Makes it unless it has been made already, and returns its name.
    fn temporary_index(&self, Owned { table, owner, .. }: Owned) -> String {
        let index = format!("rescued_{table}");
        let create = format!(
            "CREATE TEMP TABLE {index} (owner, time_created, id, position, PRIMARY KEY (owner, id)) WITHOUT ROWID"
        );
        if self.db.execute_batch(&create).is_err() {
            return index;
        }
        let read = |row: &Row<'_>| {
            let owned = |column| text(row, column).map(Cow::into_owned);
            (owned(owner), moment(row, "time_created"), owned("id"))
        };
        let insert = format!("INSERT OR IGNORE INTO {index} VALUES (?, ?, ?, ?)");
        // The rows that cannot be read are the damage, which the caller reports.
        let _ = self.step_through(table, read, |position, (owner, time, id)| {
            match self.db.execute(&insert, (owner, time, id, position)) {
                Ok(_) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            }
        });
        index
    }
}
