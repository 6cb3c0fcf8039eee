//! Sending an import to the session server, in batches.

use crate::importer::{Counts, Destination, Outdated};
use anyhow::{Context, Result};
use client::{Connection, Pending};
use domain::{Imported, SessionId, SessionInfo, Weigh};
use host::Home;
use journal::Reader;
use proto::history::ImportStep;
use proto::request::{Delete, Import};
use tokio::runtime::Runtime;

/// A batch is one transaction, which holds up a turn for some tens of milliseconds at most.
const BATCH_BYTES: usize = 512 << 10;

/// What the user is told while an import runs.
pub trait Progress {
    /// Another batch is on its way.
    fn advanced(&mut self, counts: &Counts);
    /// Says why a session that is here already was not replaced.
    fn passed_over(&mut self, why: &str);
}

/// The readers of formats are not async, so this blocks on `runtime` for each batch.
pub struct Upload<'a> {
    runtime: &'a Runtime,
    server: Connection,
    reader: Option<Reader>,
    progress: &'a mut dyn Progress,
    batch: Vec<ImportStep>,
    batch_bytes: usize,
    /// One batch is being written while the next is read.
    pending: Option<Pending<Import>>,
    /// How many sessions the server left as they are, since they are open.
    open_sessions: u64,
    error: Option<anyhow::Error>,
}

impl<'a> Upload<'a> {
    /// Connects to a tree that is running.
    pub fn begin(runtime: &'a Runtime, home: &Home, progress: &'a mut dyn Progress) -> Result<Self> {
        Ok(Self {
            runtime,
            server: runtime.block_on(Connection::open(home))?,
            reader: Reader::open(home.data())?,
            progress,
            batch: Vec::new(),
            batch_bytes: 0,
            pending: None,
            open_sessions: 0,
            error: None,
        })
    }

    /// Sends the rest, and corrects the importer's counts by what the server did not take.
    pub fn finish(mut self, mut counts: Counts) -> Result<Counts> {
        self.send_rest().context("the import was cut short; run it again, and it goes on from there")?;
        counts.sessions -= self.open_sessions;
        counts.already_there += self.open_sessions;
        Ok(counts)
    }

    fn send_rest(&mut self) -> Result<()> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        self.send_batch()?;
        self.wait_for_pending()
    }

    fn send_batch(&mut self) -> Result<()> {
        self.wait_for_pending()?;
        let steps = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        self.pending = Some(self.runtime.block_on(self.server.begin(Import { steps }))?);
        Ok(())
    }

    fn wait_for_pending(&mut self) -> Result<()> {
        let Some(pending) = self.pending.take() else { return Ok(()) };
        for id in self.runtime.block_on(self.server.finish(pending))? {
            self.progress.passed_over(&format!("{id} is open, so it is left as it is"));
            self.open_sessions += 1;
        }
        Ok(())
    }
}

impl Destination for Upload<'_> {
    fn wants(&mut self, session: &SessionInfo) -> bool {
        let id = &session.id;
        let Some(reader) = &self.reader else { return true };
        let Ok(Some(stored)) = reader.listed_session(id) else { return true };
        if let Some(damage) = stored.damage() {
            self.progress.passed_over(&format!("{id} is left as it is: {damage}"));
        }
        let is_behind =
            stored.updated_ms < session.updated_ms || stored.listing.source_version < session.listing.source_version;
        match stored.listing.imported {
            Some(how) => how == Imported::Partly || is_behind,
            None => false,
        }
    }

    fn outdated(&mut self, id: &SessionId, source_version: u64) -> Option<Outdated> {
        let stored = self.reader.as_ref()?.listed_session(id).ok()??;
        if stored.damage().is_some() || stored.listing.source_version >= source_version {
            return None;
        }
        Some(if stored.listing.imported.is_some() { Outdated::Untouched } else { Outdated::ChangedHere })
    }

    fn remove(&mut self, id: &SessionId) -> bool {
        if let Err(error) = self.wait_for_pending() {
            self.error = Some(error);
            return false;
        }
        let removed = self.runtime.block_on(self.server.ask(Delete { session: id.clone() }));
        if let Err(error) = &removed {
            self.progress.passed_over(&format!("{id} is left as it is: {error}"));
        }
        removed.is_ok()
    }

    fn take(&mut self, step: ImportStep, counts: &Counts) -> bool {
        if self.error.is_some() {
            return false;
        }
        self.batch_bytes += step.weight();
        self.batch.push(step);
        if self.batch_bytes >= BATCH_BYTES {
            self.error = self.send_batch().err();
            self.progress.advanced(counts);
        }
        self.error.is_none()
    }
}
