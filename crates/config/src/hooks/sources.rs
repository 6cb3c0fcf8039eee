//! The files that may hold hooks.

use crate::file::top::File;
use crate::others::{claude_home, codex_home};
use host::Home;
use host::project::Linked;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Whose file it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Program {
    Skein,
    Claude,
    Codex,
    /// Codex's `config.toml`, whose hooks are only named.
    CodexConfig,
}

pub(super) struct Source {
    pub(super) path: PathBuf,
    pub(super) program: Program,
    /// See [`domain::hooks::EventHook::project_depth`].
    pub(super) project_depth: Option<usize>,
}

const IN_PROJECT: [(&str, Program); 5] = [
    (".skein/hooks.json", Program::Skein),
    (".claude/settings.json", Program::Claude),
    (".claude/settings.local.json", Program::Claude),
    (".codex/hooks.json", Program::Codex),
    (".codex/config.toml", Program::CodexConfig),
];

/// Those that exist: the user's, and then the project's from its root down.
pub(super) fn all(home: &Home, config: &File, directory: &Path) -> Vec<Source> {
    let users = |path, program| Source { path, program, project_depth: None };
    let mut all = vec![users(home.config_file().with_file_name("hooks.json"), Program::Skein)];
    all.extend(claude_home(config).map(|folder| users(folder.join("settings.json"), Program::Claude)));
    all.push(users(codex_home().join("hooks.json"), Program::Codex));
    all.push(users(codex_home().join("config.toml"), Program::CodexConfig));

    let linked = Linked::around(directory);
    let folders: Vec<_> = host::files::up_to_repository(directory).collect();
    for (depth, folder) in folders.into_iter().enumerate().rev() {
        for (name, program) in IN_PROJECT {
            let mut path = folder.join(name);
            if let Some(linked) = &linked {
                path = linked.own_or_mains(path);
            }
            if program != Program::Claude || config.reads_claude() {
                all.push(Source { path, program, project_depth: Some(depth) });
            }
        }
    }
    // In the user's home, their own files are also where a project's would be. A link that leads nowhere is named.
    let mut seen = HashSet::new();
    all.retain(|Source { path, .. }| {
        path.symlink_metadata().is_ok() && seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))
    });
    all
}
