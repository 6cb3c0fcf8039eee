//! Where Claude Code and Codex keep the user's own files.

use crate::file::top::File;
use std::path::PathBuf;

/// Claude Code's folder, which need not exist. `None` if `claude.config = false`, and then none of Claude Code's
/// files may be read, neither the user's nor a project's.
pub(crate) fn claude_home(file: &File) -> Option<PathBuf> {
    file.reads_claude().then(|| folder("CLAUDE_CONFIG_DIR", ".claude"))
}

/// Codex's folder, which need not exist.
pub fn codex_home() -> PathBuf {
    folder("CODEX_HOME", ".codex")
}

/// The folder that many programs read skills from, which need not exist.
pub(crate) fn shared_home() -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(".agents")
}

/// The folder that `variable` names, or else `name` in the user's home.
fn folder(variable: &str, name: &str) -> PathBuf {
    match std::env::var_os(variable).filter(|value| !value.is_empty()) {
        Some(path) => std::path::absolute(&path).unwrap_or_else(|_| path.into()),
        None => std::env::home_dir().unwrap_or_default().join(name),
    }
}
