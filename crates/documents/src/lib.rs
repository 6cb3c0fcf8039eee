//! Reading the files of instructions, agents, commands and skills, as Claude Code, Codex and opencode write them.
//!
//! | Module | Job |
//! |---|---|
//! | `walk` | Finding the files under a folder |
//! | `front_matter` | The YAML at the top of a file |
//! | `contents` | One file: its start for a launch, or all of it when it is used |
//! | `commands` | From `/name words` to a prompt |
//! | `instructions` | `AGENTS.md` and its like, with all that they import |
//!
//! Everything here that takes a path blocks.

mod commands;
mod contents;
mod front_matter;
mod instructions;
mod walk;

pub use commands::built_in::templates as built_in_commands;
pub use commands::{CommandError, expand, expand_or_keep, has_shell_commands};
pub use contents::{Contents, Problem, body};
pub use instructions::{HEADING, Instructions, Reading};
pub use walk::{Found, Walk, Wanted};
