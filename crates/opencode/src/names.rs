//! Where opencode keeps its files, and what it calls providers.

use std::path::PathBuf;

/// The path in an environment variable, if it is set.
pub(crate) fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// opencode uses the XDG directories on macOS too.
fn xdg(variable: &str, in_home: &str) -> PathBuf {
    let base = path_in(variable).unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(in_home));
    base.join("opencode")
}

pub fn config_directory() -> PathBuf {
    xdg("XDG_CONFIG_HOME", ".config")
}

pub(crate) fn data_directory() -> PathBuf {
    xdg("XDG_DATA_HOME", ".local/share")
}

/// Where its database is, if it has one.
pub fn database() -> PathBuf {
    data_directory().join(path_in("OPENCODE_DB").unwrap_or("opencode.db".into()))
}

/// Our name for one of its providers.
pub fn provider_name(theirs: &str) -> &str {
    match theirs {
        "google" => "gemini",
        "llama.cpp" => "llamacpp",
        same => same,
    }
}
