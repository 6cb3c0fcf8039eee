//! Reads permission rules and lists of tools as people write them, for skein, opencode or Claude Code. It does no I/O.
//!
//! | Module | Job |
//! |---|---|
//! | `names` | Which tool a name means |
//! | `patterns` | Which commands, paths or addresses a pattern means |
//! | `reader` | From rules as they are written to rules that can match |
//! | `shapes` | The rules in a table or a list of any shape |
//! | `tools` | Lists and tables that switch whole tools on and off |
//!
//! Invariant: a rule holds, or it is named in a warning. If one that does not hold was a restriction, a doubt
//! ([`domain::Constraint::is_doubt`]) covers all that it may have meant.

mod names;
mod patterns;
mod reader;
mod shapes;
#[cfg(test)]
mod tests;
mod tools;

pub use names::agent_name;
pub use reader::{Convention, Findings, Reader};
