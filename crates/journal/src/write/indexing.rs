//! Filling the index of words. A text is only marked as it is committed, and is indexed later, in short steps.

use super::journal::Journal;
use crate::error::Result;
use crate::format::chunks::CHUNK_BYTES;
use crate::search::index::{self, Passage, UNINDEXED};

/// Some 20 ms of work. Smaller steps make many more segments to merge.
const STEP_BYTES: u64 = 640 << 10;

/// What a text costs beyond its bytes.
const ROW_BYTES: u64 = 256;

/// A text that is not all in the index.
struct Waiting {
    id: u64,
    indexed: u64,
    bytes: u64,
}

impl Journal {
    /// Indexes a little of what is waiting. Returns whether there may be more.
    pub fn index(&self) -> Result<bool> {
        let waiting = self.waiting_texts()?;
        if waiting.is_empty() {
            return Ok(false);
        }
        self.check_log()?;
        let transaction = self.db.unchecked_transaction()?;
        let mut work_bytes = 0;
        let mut begun = Vec::new();
        for mut text in waiting {
            if work_bytes >= STEP_BYTES {
                break;
            }
            while text.indexed < text.bytes && work_bytes < STEP_BYTES {
                index::add_passage(self, Passage { text: text.id, no: text.indexed / CHUNK_BYTES })?;
                let length = CHUNK_BYTES.min(text.bytes - text.indexed);
                text.indexed += length;
                work_bytes += length + ROW_BYTES;
            }
            begun.push(text);
        }
        for text in begun {
            self.db.prepare_cached("UPDATE texts SET indexed = ? WHERE id = ?")?.execute([text.indexed, text.id])?;
        }
        transaction.commit()?;
        Ok(true)
    }

    /// Gives as many texts as one step could take.
    fn waiting_texts(&self) -> Result<Vec<Waiting>> {
        let sql = format!("SELECT id, indexed, bytes {UNINDEXED} ORDER BY id LIMIT {}", STEP_BYTES / ROW_BYTES);
        let mut select = self.db.prepare_cached(&sql)?;
        let rows =
            select.query_map([], |row| Ok(Waiting { id: row.get(0)?, indexed: row.get(1)?, bytes: row.get(2)? }))?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}
