//! The rollouts that make up a session: its own, after the start of each that it was forked from.

use super::rows::{Meta, Row};
use super::{FOLDERS, is_rollout};
use crate::logs::{Found, Lines, file_name, walk};
use anyhow::{Context, Result, anyhow, ensure};
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

/// Forks are made by hand, so a longer line of them goes in a circle.
const FORKS_MAX: usize = 100;

pub(super) struct Lineage {
    pub(super) meta: Meta,
    own: PathBuf,
    /// The nearest first.
    origins: Vec<Origin>,
    /// Why the history does not go back to its start, if it does not.
    pub(super) missing: Option<String>,
}

struct Origin {
    path: PathBuf,
    /// The rows from this ordinal on came after the fork.
    end_ordinal: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    /// It counts the rows of all the rollouts, from 1.
    pub(super) index: u64,
    /// The row is in a rollout that this one was forked from.
    pub(super) is_inherited: bool,
}

impl Lineage {
    /// `None` if the file is still empty.
    pub(super) fn of(home: &Path, path: &Path) -> Result<Option<Self>> {
        let Some(meta) = read_meta(path)? else { return Ok(None) };
        let mut lineage = Self { meta, own: path.into(), origins: Vec::new(), missing: None };
        if let Err(error) = lineage.find_origins(home) {
            lineage.missing = Some(format!("its history from before the fork is missing: {error:#}"));
        }
        Ok(Some(lineage))
    }

    fn find_origins(&mut self, home: &Path) -> Result<()> {
        let mut next = self.meta.forked_from();
        let mut end_ordinal = u64::MAX;
        while let Some((id, end)) = next {
            ensure!(self.origins.len() < FORKS_MAX, "it is over {FORKS_MAX} forks deep");
            let path = self.find(home, &id).with_context(|| format!("there is no rollout of {id}"))?;
            next = read_meta(&path)?.and_then(|meta| meta.forked_from());
            end_ordinal = end_ordinal.min(end);
            self.origins.push(Origin { path, end_ordinal });
        }
        Ok(())
    }

    /// A rollout's name ends with its id. None is taken twice.
    fn find(&self, home: &Path, id: &str) -> Option<PathBuf> {
        let ending = format!("{id}.jsonl");
        let is_taken = |path: &Path| path == self.own || self.origins.iter().any(|origin| origin.path == path);
        let mut rollout = None;
        for folder in FOLDERS {
            let _ = walk(&home.join(folder), &mut |path, found| {
                if matches!(found, Found::File)
                    && file_name(path).contains(&ending)
                    && is_rollout(path)
                    && !is_taken(path)
                {
                    rollout = Some(path.to_owned());
                }
                if rollout.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        }
        rollout
    }

    /// Gives `take` each row in order, or what is wrong with it. Returns the length of the session's own rollout.
    pub(super) fn read(
        &self,
        mut take: impl FnMut(Place, Result<Row<'_>, String>) -> ControlFlow<()>,
    ) -> io::Result<u64> {
        let origins = self.origins.iter().rev().map(|origin| (&origin.path, Some(origin.end_ordinal)));
        let mut index = 0;
        let mut bytes = 0;
        for (path, end_ordinal) in origins.chain([(&self.own, None)]) {
            let mut lines = Lines::open(path)?;
            let mut ordinal = 0;
            while let Some(line) = lines.next() {
                let row = line.parse::<Row<'_>>();
                ordinal = row.as_ref().ok().and_then(|row| row.ordinal).unwrap_or(ordinal);
                if end_ordinal.is_some_and(|end| ordinal >= end) {
                    break;
                }
                ordinal = ordinal.saturating_add(1);
                index += 1;
                if take(Place { index, is_inherited: end_ordinal.is_some() }, row).is_break() {
                    return Ok(bytes);
                }
            }
            bytes = lines.bytes;
        }
        Ok(bytes)
    }
}

fn read_meta(path: &Path) -> Result<Option<Meta>> {
    let mut lines = Lines::open(path)?;
    let Some(line) = lines.next() else { return Ok(None) };
    let row: Row<'_> = line.parse().map_err(|trouble| anyhow!(trouble))?;
    let meta = row.meta().context("it has a layout that is not known: it does not begin with `session_meta`")?;
    if let Some(mode) = &meta.history_mode {
        ensure!(matches!(&**mode, "legacy" | "paginated"), "it has a layout that is not known: {mode:?}");
    }
    Ok(Some(meta))
}
