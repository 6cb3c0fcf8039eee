//! opencode's history and config, read where they are and turned into skein's own types.
//!
//! Invariant: nothing of opencode's is ever written to.

mod config;
mod database;
mod export;
mod history;
mod shapes;
mod translate;

pub use config::{Layer, layers, stored_keys};
pub use database::import_database;
pub use export::import_export;
pub use translate::{Definition, Translated};

use std::path::PathBuf;
use translate::provider_name;

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// They are the same on macOS.
fn xdg(name: &str, fallback: &str) -> PathBuf {
    variable(name).unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(fallback)).join("opencode")
}

pub fn config_directory() -> PathBuf {
    xdg("XDG_CONFIG_HOME", ".config")
}

fn data_directory() -> PathBuf {
    xdg("XDG_DATA_HOME", ".local/share")
}

/// Where its database is, if it has one.
pub fn database() -> PathBuf {
    data_directory().join(variable("OPENCODE_DB").unwrap_or("opencode.db".into()))
}
