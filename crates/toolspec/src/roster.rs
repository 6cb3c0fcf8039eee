//! The list of skills or of subagents in a tool's description.

/// Some 500 tokens of bare names. The model finds the rest by looking them up.
const NAMES_BYTES_MAX: usize = 2 << 10;

/// A line for each name that has a description, and one for all that have none.
pub(crate) fn roster<'a>(entries: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut lines = String::new();
    let mut names = String::new();
    let mut unnamed = 0;
    for (name, description) in entries {
        if !description.is_empty() {
            lines += &format!("\n- {name}: {description}");
        } else if names.len() < NAMES_BYTES_MAX {
            names.extend([if names.is_empty() { "\n- " } else { ", " }, name]);
        } else {
            unnamed += 1;
        }
    }
    if unnamed > 0 {
        names += &format!(" and {unnamed} more");
    }
    lines + &names
}
