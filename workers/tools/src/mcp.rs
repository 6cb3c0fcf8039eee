//! MCP servers. Each belongs to one session, starts when it is first needed, and ends when the session leaves memory.
//!
//! - `servers` holds those of one workspace.
//! - `slots` limits how many run at once, and puts idle ones to rest.
//! - `life` is the task that starts one server and ends it, and `connection` is the handshake.
//! - `meter` limits what a server may send, through `transport` and `http`.
//! - `inbox` takes what a server says unasked, and `form` puts its questions to the user.
//! - `catalog` asks a server what it offers, `names` names its tools, and `listing` tells a session of them.
//! - `renamed` keeps a tool whose name was changed from slipping past a rule or a hook.
//! - `server` is how a call uses one, with `resources`, `prompts` and `content`.

mod catalog;
mod connection;
mod content;
mod form;
mod http;
mod inbox;
mod life;
mod listing;
mod meter;
mod names;
mod prompts;
mod renamed;
mod resources;
mod server;
mod servers;
mod slots;
mod state;
mod transport;

pub(crate) use listing::{catalog_of, list};
pub(crate) use server::Server;
pub(crate) use servers::{ServerRequest, Servers, Start};
pub(crate) use slots::{SERVERS_MAX, ServerSlots};
