//! Copying the home, its worktrees and their repository out of the sandbox that they were recorded in, and into another.

use crate::released::Release;
use crate::released::moving::{self, files_under, name_for};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs;
use std::path::Path;
use testkit::Sandbox;

const RECORD: &str = "with-tasks";
const MANIFEST: &str = "with-tasks/manifest.json";
pub(super) const USERS_HOOKS: &str = ".claude/settings.json";

const FOLDERS_KEPT: [&str; 7] = [
    ".claude",
    "home/data/checkpoints",
    "home/data/snapshots",
    "home/data/spool",
    "home/data/trust",
    "home/data/worktrees",
    "project",
];

/// What the release said of the home.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Where the sandbox was.
    pub(super) root: String,
    pub(super) transcripts: Value,
}

impl Manifest {
    pub(super) fn read(release: Release) -> Self {
        serde_json::from_slice(&fs::read(release.path(MANIFEST)).unwrap()).unwrap()
    }
}

pub(super) fn root(sandbox: &Sandbox) -> String {
    sandbox.path("project").parent().unwrap().display().to_string()
}

/// Git will not track a name that begins with `.git`, and an agent that works on skein would obey a `.claude`. So
/// every name that begins with a dot is recorded with this in place of the dot.
const DOT: &str = "dot-";

pub(super) fn save(release: Release, sandbox: &Sandbox) {
    let record = release.path(RECORD);
    assert!(!record.exists(), "these tasks have been recorded");
    for folder in FOLDERS_KEPT {
        for file in files_under(&sandbox.path(""), Path::new(folder)) {
            let name = format!("/{}", file.display()).replace("/.", &format!("/{DOT}"));
            moving::copy(&sandbox.path(&file), &record.join(name.trim_start_matches('/')));
        }
    }
    moving::save_journal(sandbox, &record);
    let manifest = Manifest { root: root(sandbox), transcripts: moving::transcripts(sandbox) };
    fs::write(release.path(MANIFEST), serde_json::to_string(&manifest).unwrap()).unwrap();
}

/// Fills an empty sandbox. It starts no process of skein's.
pub(super) fn restore(release: Release, sandbox: &Sandbox) {
    let record = release.path(RECORD);
    let old_root = Manifest::read(release).root;
    let new_root = root(sandbox);
    for file in files_under(&record, Path::new("")) {
        let content = moving::replace_in_text(fs::read(record.join(&file)).unwrap(), &old_root, &new_root);
        let name = match file.strip_prefix("home/data/trust") {
            Ok(_) => format!("home/data/trust/{}", name_of_trust(&file, &content, &new_root)),
            Err(_) => file.to_str().unwrap().replace(DOT, "."),
        };
        sandbox.write(&name, content);
    }
    moving::restore_journal(sandbox, &record, &old_root, &new_root);
}

/// Consent to the user's hooks is named after their file. Trust in a project's is named after the project and the record.
fn name_of_trust(recorded: &Path, content: &[u8], root: &str) -> String {
    if recorded.extension().is_some_and(|extension| extension == "hooks") {
        return format!("{}.hooks", name_for(&format!("{root}/{USERS_HOOKS}")));
    }
    format!("{}.{}", name_for(&format!("{root}/project")), name_for(str::from_utf8(content).unwrap()))
}
