//! Version 1 of the Agent Client Protocol, through which an editor drives skein. This is a client of the tree, as
//! `skein run` is.
//!
//! - `rpc` carries JSON-RPC over standard input and output. The messages are those of the protocol's own crate, and
//!   `requests` says what the editor's mean to skein.
//! - `agent` takes the editor's requests, and starts a task in `session` for each session that is opened.
//! - That task follows the journal. `reporter` tells the editor what happens, and `approvals` asks it what to allow.
//! - `settings` has what the editor can pick for a session: its agent, model and approval mode.

mod agent;
mod approvals;
mod reporter;
mod requests;
mod rpc;
mod session;
mod settings;

use agent_client_protocol_schema::v1 as schema;

pub use agent::{Options, serve};
