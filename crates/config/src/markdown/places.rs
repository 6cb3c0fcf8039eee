//! The folders in which each program keeps agents, commands and skills.

use super::document::{Maker, Origin};
use super::library::Kind;
use crate::file::top::File;
use crate::layers::inherited::Author;
use crate::others::{claude_home, codex_home, shared_home};
use documents::Wanted;
use host::Home;
use std::path::{Path, PathBuf};

/// A project's folders, of which each overrides those before it.
const IN_PROJECT: [(&str, Maker); 5] = [
    (".agents", Maker::Shared),
    (".codex", Maker::Codex),
    (".claude", Maker::Claude),
    (".opencode", Maker::Opencode),
    (".skein", Maker::Skein),
];

/// Each place overrides those before it: the user's, and then the project's from its root down to `directory`.
pub(super) fn places(home: &Home, file: &File, directory: &Path) -> Vec<(PathBuf, Origin)> {
    let mut users = vec![(shared_home(), Maker::Shared), (codex_home(), Maker::Codex)];
    users.extend(claude_home(file).map(|folder| (folder, Maker::Claude)));
    if file.reads_opencode() {
        users.push((opencode::config_directory(), Maker::Opencode));
        users.extend(crate::environment::variable("OPENCODE_CONFIG_DIR").map(|path| (path.into(), Maker::Opencode)));
    }
    users.push((home.config_file().with_file_name(""), Maker::Skein));
    let mut places: Vec<_> = users.into_iter().map(|(path, maker)| (path, Origin::new(Author::User, maker))).collect();

    let folders: Vec<_> = host::files::up_to_repository(directory).collect();
    for folder in folders.into_iter().rev() {
        for (name, maker) in IN_PROJECT {
            let path = folder.join(name);
            // The project may be the user's home.
            let is_users = places.iter().any(|(other, _)| *other == path);
            if !is_users && (maker != Maker::Claude || file.reads_claude()) {
                places.push((path, Origin::new(Author::Project, maker)));
            }
        }
    }
    places
}

/// The folders of a place that hold documents of a kind, and which of their files those are.
pub(super) fn folders(kind: Kind, maker: Maker) -> (&'static [&'static str], Wanted) {
    let markdown = Wanted::Files("md");
    match (kind, maker) {
        (Kind::Skill, _) => (&["skills", "skill"], Wanted::Skills),
        (Kind::Agent, Maker::Codex) => (&["agents"], Wanted::Files("toml")),
        (Kind::Command, Maker::Codex) => (&["prompts"], markdown),
        // opencode still reads agents under their earlier name.
        (Kind::Agent, Maker::Opencode) => (&["modes", "mode", "agents", "agent"], markdown),
        (Kind::Agent, _) => (&["agents", "agent"], markdown),
        (Kind::Command, _) => (&["commands", "command"], markdown),
    }
}
