//! The files that a shell command would reach. These modules look at the disk, which the parser never does.

pub(super) mod directories;
mod git_index;
pub(super) mod globs;
pub(super) mod searches;
