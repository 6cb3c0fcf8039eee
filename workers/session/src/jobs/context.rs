//! The jobs that give the model what it reads: a turn's prompt, the instructions, the date and the branch.

pub(super) mod begin;
pub(super) mod instructions;
pub(super) mod mcp_prompt;
pub(super) mod packages;
pub(super) mod situation;
