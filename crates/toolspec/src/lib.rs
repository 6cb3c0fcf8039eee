//! The tools that a model may call. This crate does no I/O.
//!
//! A tool is a struct of arguments in `tools/` that implements [`Tool`]. Its schema, its parser, its summary and what
//! it needs permission for all follow from that. [`with_tools!`] is the one list of them.
//!
//! To add a tool, write `tools/NAME.rs` here, add its line to that list, and write what it does in
//! `workers/tools/src/builtin/NAME.rs`. The workspace does not compile while one of the three is missing.
//! `docs/architecture.md` has all the steps.

mod arguments;
mod call;
mod catalog;
pub mod leak;
mod lenient;
mod mcp;
pub mod patch;
mod roster;
mod schema;
mod spelling;
mod tool;
pub mod tools;

pub use call::{ParseError, ToolCall, own_arguments, parse, summary};
pub use catalog::{BUILT_IN_COUNT, Offer, access, kind, may_have_changed_files, names, offers, rule_name, switches};
pub use lenient::{Fields, WrongArgument};
pub use mcp::McpCall;
pub use spelling::{bare_name, built_in_meant};
pub use tool::{Access, Audience, Kind, Need, Tool};
