//! What the user types into and chooses from.

pub(crate) mod editor;
pub(crate) mod folds;
mod lines;
pub(crate) mod menu;
mod shell_keys;
mod undo;
pub(crate) mod vim;
