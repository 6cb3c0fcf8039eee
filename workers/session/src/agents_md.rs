//! The instructions that a user and a project keep in `AGENTS.md` or `CLAUDE.md`.

use host::Home;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Some 8,000 tokens, in every request.
const BYTES_MAX: usize = 32 << 10;

/// The user's own first, then from the repository's root down to `directory`. In each place the first name found is used.
pub(crate) fn read(home: &Home, directory: &Path, others: &[PathBuf]) -> String {
    let mut places: Vec<_> = host::files::up_to_repository(directory).map(Path::to_owned).collect();
    let root = places.last().and_then(|root| root.canonicalize().ok()).unwrap_or_default();
    places.extend(home.config_file().parent().map(Path::to_owned));
    let open = |path: PathBuf| Some((host::files::open_regular(&path).ok()?, path));
    let found = places.iter().rev().enumerate().filter_map(|(index, place)| {
        // A project's link must not be able to send the model a file from elsewhere.
        let is_allowed = |path: &PathBuf| index == 0 || path.canonicalize().is_ok_and(|real| real.starts_with(&root));
        ["AGENTS.md", "CLAUDE.md"].map(|name| place.join(name)).into_iter().filter(is_allowed).find_map(open)
    });
    let mut rules = String::new();
    for (file, path) in found.chain(others.iter().cloned().filter_map(open)) {
        let (room, mut bytes) = (BYTES_MAX.saturating_sub(rules.len()), Vec::new());
        let _ = file.take(room as u64 + 1).read_to_end(&mut bytes);
        let cut = if bytes.len() > room { "\n[The rest is left out for room. Read the file for it.]" } else { "" };
        rules += &format!("\n\nInstructions from {}:\n{}{cut}", path.display(), host::files::decode(&bytes).trim());
    }
    rules
}
