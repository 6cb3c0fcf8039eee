//! Claude Code's history: `projects/PROJECT/ID.jsonl` for a session, and `agent-ID.jsonl` for a subagent.
//!
//! A file is read twice. The first time finds what the session is and which rows a rewind has left behind, and the
//! second converts the rows.

mod branches;
mod convert;
mod rows;

use crate::Importer;
use crate::logs::{self, Lines, Transcript, file_name, session_id, title_from};
use anyhow::{Result, bail, ensure};
use branches::Branches;
use convert::Converter;
use domain::SessionInfo;
use rows::{Row, Said};
use serde::Deserialize;
use std::path::Path;

const FOLDER: &str = "projects";
const SUBAGENT_PREFIX: &str = "agent-";
/// The file beside a subagent's log has a few short fields.
const META_BYTES_MAX: u64 = 64 << 10;

/// Whether there is any session in Claude Code's home.
pub fn has_history(home: &Path) -> bool {
    logs::has_any(&home.join(FOLDER), |path| file_name(path).ends_with(".jsonl"))
}

/// Fails unless this is Claude Code's home.
pub fn check_home(home: &Path) -> Result<()> {
    ensure!(
        home.join(FOLDER).is_dir(),
        "{} has no folder `{FOLDER}`; `skein import claude PATH` names the folder that holds it",
        home.display()
    );
    Ok(())
}

pub fn import(home: &Path, out: &mut Importer<'_>) -> Result<()> {
    let folder = home.join(FOLDER);
    let branches = Branches::new()?;
    logs::import_each(&folder, out, |path, out| {
        let Some(name) = file_name(path).strip_suffix(".jsonl") else { return Ok(()) };
        // A session's own folder has other logs too.
        let is_beside_sessions = path.ancestors().skip(1).take(2).any(|above| above == folder);
        if is_beside_sessions || name.starts_with(SUBAGENT_PREFIX) {
            import_log(path, name, &branches, out)?;
        }
        Ok(())
    });
    Ok(())
}

fn import_log(path: &Path, name: &str, branches: &Branches, out: &mut Importer<'_>) -> Result<()> {
    let subagent = name.strip_prefix(SUBAGENT_PREFIX);
    let mut survey = Survey { is_subagent: subagent.is_some(), ..Survey::default() };
    survey.read(path, branches)?;
    if survey.first_prompt.is_none() && !survey.has_reply {
        return survey.require_empty();
    }
    let last_line = survey.last_line;
    let session = match subagent {
        Some(agent) => survey.into_subagent(agent, path),
        None => survey.into_session(name),
    };
    // Whatever can fail comes before the session is begun.
    branches.follow_back()?;
    let mut lines = Lines::open(path)?;
    if !out.begin(session) {
        return Ok(());
    }
    let mut converter = Converter::new(Transcript::new(out), branches, subagent.is_some());
    while let Some(line) = lines.next().filter(|line| line.number <= last_line && !converter.has_failed()) {
        converter.take(&line);
    }
    converter.end();
    Ok(())
}

/// What the first reading of a log finds.
#[derive(Default)]
struct Survey {
    is_subagent: bool,
    /// Some row is plainly one of Claude Code's.
    has_known_row: bool,
    /// What is wrong with the first row that was not understood.
    trouble: Option<String>,
    last_line: u64,
    bytes: u64,
    /// In a subagent's log, this is its parent's.
    session: Option<String>,
    directory: Option<String>,
    users_title: Option<String>,
    models_title: Option<String>,
    first_prompt: Option<String>,
    /// The title of a session that has only slash commands.
    last_command: Option<String>,
    has_reply: bool,
    created_ms: Option<u64>,
    updated_ms: u64,
}

#[derive(Deserialize)]
struct SubagentMeta {
    description: String,
}

impl Survey {
    fn read(&mut self, path: &Path, branches: &Branches) -> Result<()> {
        branches.clear()?;
        let mut lines = Lines::open(path)?;
        while let Some(line) = lines.next() {
            self.last_line = line.number;
            let row = match line.parse::<Row<'_>>() {
                Ok(row) if row.is_sidechain && !self.is_subagent => continue,
                Ok(row) => row,
                Err(trouble) => {
                    self.trouble.get_or_insert(trouble);
                    continue;
                }
            };
            branches.add(line.number, &row)?;
            if !self.take(row) {
                self.trouble.get_or_insert_with(|| line.naming("has a layout that is not known"));
            }
        }
        self.bytes = lines.bytes;
        Ok(())
    }

    /// Returns whether the row was understood.
    fn take(&mut self, row: Row<'_>) -> bool {
        if !matches!(&*row.kind, "user" | "assistant") {
            self.has_known_row |= row.session.is_some() || matches!(&*row.kind, "summary" | "file-history-snapshot");
            self.users_title = row.custom_title.or(self.users_title.take());
            self.models_title = row.ai_title.or(self.models_title.take());
            return row.message.is_none();
        }
        let Some(message) = row.message() else { return false };
        self.has_known_row = true;
        self.has_reply |= row.kind == "assistant" || row.is_compact_summary;
        if self.first_prompt.is_none() && row.kind == "user" && !row.is_meta && !row.is_compact_summary {
            self.first_prompt = match Said::of(&message.content.text()) {
                Said::Prompt(words) => Some(title_from(&words)),
                Said::Command(command) => {
                    self.last_command = Some(title_from(&command));
                    None
                }
                _ => None,
            };
        }
        if let Some(time_ms) = row.time_ms() {
            self.created_ms.get_or_insert(time_ms);
            self.updated_ms = self.updated_ms.max(time_ms);
        }
        self.session = self.session.take().or(row.session);
        // Later rows follow the shell from one directory to another.
        self.directory = self.directory.take().or(row.cwd);
        true
    }

    /// A log with no message is of a session that was opened and never used, unless it is in another layout.
    fn require_empty(self) -> Result<()> {
        if let Some(trouble) = self.trouble {
            bail!(trouble);
        }
        ensure!(self.has_known_row || self.last_line == 0, "it has a layout that is not known");
        Ok(())
    }

    fn into_session(self, id: &str) -> SessionInfo {
        let mut session = SessionInfo::new(session_id(id));
        session.title =
            self.users_title.or(self.models_title).or(self.first_prompt).or(self.last_command).unwrap_or_default();
        session.directory = self.directory.unwrap_or_default();
        session.created_ms = self.created_ms.unwrap_or(0);
        session.updated_ms = self.updated_ms;
        session.listing.source_version = self.bytes;
        session
    }

    fn into_subagent(mut self, agent: &str, path: &Path) -> SessionInfo {
        let meta = host::files::read_capped(&path.with_extension("meta.json"), META_BYTES_MAX).unwrap_or_default();
        if let Ok(meta) = serde_json::from_slice::<SubagentMeta>(&meta) {
            self.models_title = Some(meta.description);
        }
        let parent = self.session.take();
        let id = format!("{agent} of {}", parent.as_deref().unwrap_or_default());
        SessionInfo { parent: parent.as_deref().map(session_id), ..self.into_session(&id) }
    }
}
