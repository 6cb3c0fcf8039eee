//! The real binary, driven from outside. Only the model is scripted.

mod agent;
mod command_line;
mod helpers;
mod history;
mod hooks;
mod interface;
mod isolation;
mod mcp;
mod models;
mod protocols;
mod released;
mod reliability;
mod rules;
mod sandbox;
mod scripting;
mod session_core;
mod setup;
mod tasks;
mod undo;

// So that every test can name a helper as `crate::NAME`.
use helpers::*;
