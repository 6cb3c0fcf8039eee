//! Codex's history: a rollout for each session, under `sessions` or `archived_sessions`.
//!
//! A rollout is read twice. The first time finds what the session is and which turns were rolled back, and the second
//! converts the rows. A fork does not copy its history, so each reading begins in the rollouts that it comes from.

mod convert;
mod lineage;
mod rows;

use crate::Importer;
use crate::logs::{self, Transcript, file_name, session_id, title_from};
use anyhow::{Result, ensure};
use convert::Converter;
use domain::SessionInfo;
use lineage::{Lineage, Place};
use rows::{Event, Row};
use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::path::Path;

const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
/// A rollback goes back no more turns than this, and a session has no more rollbacks. Both are done by hand.
const TURNS_MAX: usize = 10_000;

fn is_rollout(path: &Path) -> bool {
    let name = file_name(path);
    // While a rollout is being compressed, there are both.
    name.ends_with(".jsonl") || (name.ends_with(".jsonl.zst") && !path.with_extension("").exists())
}

/// Whether there is any session in Codex's home.
pub fn has_history(home: &Path) -> bool {
    FOLDERS.iter().any(|folder| logs::has_any(&home.join(folder), is_rollout))
}

/// Fails unless this is Codex's home.
pub fn check_home(home: &Path) -> Result<()> {
    ensure!(
        FOLDERS.iter().any(|folder| home.join(folder).is_dir()),
        "{} has no folder `sessions`; `skein import codex PATH` names the folder that holds it",
        home.display()
    );
    Ok(())
}

pub fn import(home: &Path, out: &mut Importer<'_>) {
    for folder in FOLDERS {
        logs::import_each(&home.join(folder), out, |path, out| {
            if is_rollout(path) { import_rollout(home, path, out) } else { Ok(()) }
        });
    }
}

fn import_rollout(home: &Path, path: &Path, out: &mut Importer<'_>) -> Result<()> {
    let Some(lineage) = Lineage::of(home, path)? else { return Ok(()) };
    let mut survey = Survey::default();
    let bytes = lineage.read(|place, row| {
        survey.take(place, row.ok());
        ControlFlow::Continue(())
    })?;
    ensure!(survey.rolled_back.len() <= TURNS_MAX, "it has over {TURNS_MAX} rollbacks");
    ensure!(survey.title.is_some() || !survey.has_reply, "it has a layout that is not known: replies, but no prompt");
    // Such a session was opened and never used.
    if survey.title.is_none() && !survey.has_unreadable_row {
        return Ok(());
    }
    if !out.begin(survey.session(&lineage, bytes)) {
        return Ok(());
    }
    let mut converter = Converter::new(Transcript::new(out), &lineage, &survey);
    let read = lineage.read(|place, row| {
        if place.index > survey.last_index || converter.has_failed() {
            return ControlFlow::Break(());
        }
        converter.take(place, row);
        ControlFlow::Continue(())
    });
    let trouble = read.err().map(|error| format!("the rest cannot be read ({error})"));
    converter.end(trouble.or(lineage.missing.clone()));
    Ok(())
}

/// What the first reading of a rollout finds.
#[derive(Default)]
struct Survey {
    /// From the first prompt; for a fork, the first of its own.
    title: Option<String>,
    has_own_prompt: bool,
    has_reply: bool,
    has_unreadable_row: bool,
    /// Where the first `token_usage_record` is. Before it, only `token_count` events have the usage.
    first_usage_record: Option<u64>,
    updated_ms: u64,
    last_index: u64,
    /// Where the latest turns that still count begin.
    turns: VecDeque<u64>,
    /// In order, and with no overlap.
    rolled_back: Vec<Range<u64>>,
    latest_prompt: rows::LatestPrompt,
}

impl Survey {
    fn take(&mut self, place: Place, row: Option<Row<'_>>) {
        self.last_index = place.index;
        let Some(row) = row else {
            self.has_unreadable_row = true;
            return;
        };
        self.updated_ms = self.updated_ms.max(row.time_ms().unwrap_or(0));
        match &*row.kind {
            "token_usage_record" => _ = self.first_usage_record.get_or_insert(place.index),
            "response_item" if !self.has_reply => self.has_reply = row.is_models(),
            "event_msg" => match row.event() {
                Some(Event::Prompt(prompt)) if self.latest_prompt.is_new(&prompt) => {
                    self.take_prompt(place, &prompt.text)
                }
                Some(Event::RolledBack { turns }) => self.roll_back(place.index, turns),
                _ => {}
            },
            _ => {}
        }
    }

    fn take_prompt(&mut self, place: Place, text: &str) {
        if self.title.is_none() || (!place.is_inherited && !self.has_own_prompt) {
            self.title = Some(title_from(text));
        }
        self.has_own_prompt |= !place.is_inherited;
        if self.turns.len() == TURNS_MAX {
            self.turns.pop_front();
        }
        self.turns.push_back(place.index);
    }

    fn roll_back(&mut self, index: u64, turns: usize) {
        let kept = self.turns.len().saturating_sub(turns);
        let Some(start) = self.turns.drain(kept..).next() else { return };
        self.rolled_back.retain(|earlier| earlier.start < start);
        if self.rolled_back.len() <= TURNS_MAX {
            self.rolled_back.push(start..index);
        }
    }

    fn is_rolled_back(&self, index: u64) -> bool {
        let next = self.rolled_back.partition_point(|range| range.end <= index);
        self.rolled_back.get(next).is_some_and(|range| range.contains(&index))
    }

    fn session(&self, lineage: &Lineage, bytes: u64) -> SessionInfo {
        let meta = &lineage.meta;
        let mut session = SessionInfo::new(session_id(&meta.id));
        session.parent = meta.parent().map(|parent| session_id(&parent));
        session.title = self.title.clone().unwrap_or_default();
        session.directory.clone_from(&meta.cwd);
        session.created_ms = host::moment_ms(&meta.timestamp).unwrap_or(self.updated_ms);
        session.updated_ms = self.updated_ms.max(session.created_ms);
        session.listing.source_version = bytes;
        session
    }
}
