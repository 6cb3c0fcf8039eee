//! Agents, commands and skills, from their files. Those of Claude Code, Codex and opencode are read too.

pub(crate) mod agents;
pub(crate) mod commands;
mod descriptions;
mod document;
pub(crate) mod inventory;
pub(crate) mod library;
pub(crate) mod models;
mod places;
pub(crate) mod skills;
mod terms;
