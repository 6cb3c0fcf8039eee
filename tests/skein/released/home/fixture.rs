//! Copying the home out of the sandbox that it was recorded in, and into another.

use super::scenario;
use crate::released::Release;
use crate::released::moving::{self, files_under, name_for, transcripts};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs;
use std::path::Path;
use testkit::Sandbox;

/// All else in a home is logs, locks and sockets.
const FOLDERS_KEPT: [&str; 6] = [
    "home/data/approvals",
    "home/data/checkpoints",
    "home/data/keys",
    "home/data/spool",
    "home/data/trust",
    "home/views",
];

/// Each holds one file, which is named after the project's path.
const FOLDERS_BY_PROJECT: [&str; 2] = ["home/data/approvals", "home/data/trust"];

/// What the release said of the home, in `manifest.json`.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Where the project was.
    pub(super) project: String,
    commit: String,
    pub(super) transcripts: Value,
}

impl Manifest {
    pub(super) fn read(release: Release) -> Self {
        serde_json::from_slice(&fs::read(release.path("manifest.json")).unwrap()).unwrap()
    }
}

pub(super) fn project_path(sandbox: &Sandbox) -> String {
    sandbox.path("project").display().to_string()
}

fn folders_of(release: Release) -> Vec<&'static str> {
    let mut folders = Vec::from(FOLDERS_KEPT);
    folders.push("project");
    if release >= Release::V0_2_0 {
        folders.push("home/data/snapshots");
    }
    folders
}

pub(super) fn save(release: Release, sandbox: &Sandbox, commit: String) {
    assert!(!release.path("home").exists(), "this home has been recorded");
    for folder in folders_of(release) {
        let files = files_under(&sandbox.path(""), Path::new(folder));
        for file in files.iter().filter(|file| !file.starts_with("project/.git")) {
            moving::copy(&sandbox.path(file), &release.path("").join(file));
        }
    }
    moving::save_journal(sandbox, &release.path(""));
    let manifest = Manifest { project: project_path(sandbox), commit, transcripts: transcripts(sandbox) };
    fs::write(release.path("manifest.json"), serde_json::to_string(&manifest).unwrap()).unwrap();
}

/// Puts the recorded home and project into an empty sandbox. It starts no process of skein's.
pub(in crate::released) fn restore(release: Release, sandbox: &Sandbox) {
    let manifest = Manifest::read(release);
    let project = project_path(sandbox);

    assert_eq!(scenario::commit_project(sandbox), manifest.commit, "the checkpoints name another commit");
    sandbox.sh("rm -- *.txt");
    for folder in folders_of(release) {
        for file in files_under(&release.path(""), Path::new(folder)) {
            let bytes = fs::read(release.path("").join(&file)).unwrap();
            sandbox.write(file.to_str().unwrap(), moving::replace_in_text(bytes, &manifest.project, &project));
        }
    }
    for folder in FOLDERS_BY_PROJECT.map(|folder| sandbox.path(folder)) {
        fs::rename(folder.join(name_for(&manifest.project)), folder.join(name_for(&project))).unwrap();
    }
    moving::restore_journal(sandbox, &release.path(""), &manifest.project, &project);
}
