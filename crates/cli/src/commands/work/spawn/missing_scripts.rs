//! Files that hooks name, and that a new worktree lacks since git does not track them.
//!
//! A hook whose script is missing blocks nothing, and nobody watches a task, so the user is told as it begins.

use domain::hooks::EventHook;
use domain::text::printable;
use std::path::Path;

const PROJECT_PREFIXES: [&str; 4] =
    ["$CLAUDE_PROJECT_DIR/", "${CLAUDE_PROJECT_DIR}/", "$SKEIN_PROJECT_DIR/", "${SKEIN_PROJECT_DIR}/"];

/// `origin` is the directory that the task was started in, and `worktree` the one that it works in.
pub(super) fn warnings(hooks: &[EventHook], origin: &Path, worktree: &Path) -> Vec<String> {
    let mut warnings = Vec::new();
    for hook in hooks {
        let depth = hook.project_depth.unwrap_or(0);
        let Some((origin, worktree)) = origin.ancestors().nth(depth).zip(worktree.ancestors().nth(depth)) else {
            continue;
        };
        for word in hook.command.replace(['"', '\''], "").split([' ', '\n', ';', '|', '&']) {
            let path = PROJECT_PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix)).unwrap_or(word);
            if origin.join(path).is_file() && !worktree.join(path).exists() {
                warnings.push(printable(&format!(
                    "a {} hook uses {path}, which this worktree lacks, so it may fail and block nothing; \
                     commit that file, or name it in `worktree.copy`",
                    hook.event
                )));
            }
        }
    }
    warnings
}
