//! Config files, their trust rule, and the choice of model.
//!
//! Invariant: nothing in a project's config that can start a program, redirect a key or widen a permission takes
//! effect until the user has trusted exactly those settings.

mod catalogue;
mod file;
mod interface;
mod keys;
mod markdown;
mod model;
mod providers;
mod setup;
mod tree;
mod trust;
mod units;

pub use catalogue::store_catalogue;
pub use keys::{KEY_BYTES_MAX, remove_key, store_key};
pub use model::{DEMO_MODEL, is_offline, no_model_help};
pub use setup::set_server;
pub use tree::{ServiceSettings, TreeSettings, WorkerLimits};
pub use trust::Untrusted;

use file::File;
use host::Home;
use proto::setup::Rule;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}:{line}: {problem}", path.display())]
    Invalid { path: PathBuf, line: usize, problem: String },
    #[error("cannot read {}: {error}; correct it or remove it", path.display())]
    Unreadable { path: PathBuf, error: std::io::Error },
    #[error("{0}")]
    Model(String),
}

/// The user's config with a project's laid over it.
pub struct Config {
    home: Home,
    merged: File,
    /// Kept apart, so that a project cannot replace a rule of the user's.
    project_rules: Vec<Rule>,
    /// The project's settings that wait for trust.
    pub untrusted: Option<Untrusted>,
    /// Settings that were read and have no effect.
    pub warnings: Vec<String>,
}

impl Config {
    /// The user's config alone.
    pub fn of_user(home: &Home) -> Result<Self, Error> {
        let user_path = home.config_file();
        let merged = File::read(&user_path)?;
        let warnings = merged.unused().map(|key| format!("{}: this version does not use `{key}`", user_path.display()));
        Ok(Self {
            warnings: warnings.collect(),
            home: home.clone(),
            merged,
            project_rules: Vec::new(),
            untrusted: None,
        })
    }

    /// What applies in `directory`.
    pub fn of_project(home: &Home, directory: &Path) -> Result<Self, Error> {
        let mut config = Self::of_user(home)?;
        let Some(path) = project_file(home, directory) else { return Ok(config) };
        let mut project = File::read(&path)?;
        let shown = path.display();
        config.warnings.extend(project.unused().map(|key| format!("{shown}: this version does not use `{key}`")));
        config.warnings.extend(
            project.user_only().map(|key| format!("{shown}: `{key}` is ignored; it belongs in your own config")),
        );
        config.untrusted = trust::withhold(home, &path, &mut project);
        config.project_rules = setup::rules(&project.permission);
        config.merged.overlay(project);
        Ok(config)
    }

    /// The `model` key.
    pub fn model_name(&self) -> Option<&str> {
        self.merged.model.as_deref()
    }

    pub fn small_model_name(&self) -> Option<&str> {
        self.merged.small_model.as_deref()
    }

    pub fn tree(&self, machine_bytes: u64) -> TreeSettings {
        TreeSettings::new(&self.merged, machine_bytes)
    }
}

/// The nearest `.skein/config.toml` at or above `directory`, within its repository if it is in one.
pub fn project_file(home: &Home, directory: &Path) -> Option<PathBuf> {
    let root = directory.ancestors().position(|above| above.join(".git").exists()).unwrap_or(0);
    let own = home.config_file().canonicalize().ok();
    let mut candidates = directory.ancestors().take(root + 1).map(|above| above.join(".skein/config.toml"));
    candidates.find(|path| path.canonicalize().is_ok_and(|real| Some(real) != own))
}

/// Takes back the trust given to a project's config. Returns whether it had any.
pub fn revoke_trust(home: &Home, project_file: &Path) -> bool {
    std::fs::remove_file(trust::record(home, project_file)).is_ok()
}
