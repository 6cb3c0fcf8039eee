//! What the session server asks of `relay` and of `tools`, and what they answer.

pub mod hooks;
pub mod mcp;
pub mod relay;
pub mod tools;
pub mod worktrees;
