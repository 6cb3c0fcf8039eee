//! Config files, their trust rule, and the choice of model.
//!
//! Each module uses only those above it:
//!
//! | Module | Job |
//! |---|---|
//! | `file` | One `config.toml` as it is written. Every key is declared there. |
//! | `others` | Where Claude Code and Codex keep their files |
//! | `layers` | opencode's files, the user's and the project's, laid over each other as far as they are trusted |
//! | `hooks` | The files that hold hooks, and the denials in Claude Code's settings |
//! | `settings` | What the keys come to, with their defaults filled in |
//! | `models` | From `provider/model` to everything needed to call it |
//! | `markdown` | Agents, commands and skills |
//! | `config` | [`Config`], which answers for all of those in one directory |
//!
//! Invariant: nothing in a project's config that can start a program, redirect a key or widen a permission takes
//! effect until the user has trusted exactly those settings.

mod config;
mod environment;
mod error;
mod file;
mod hooks;
mod layers;
mod markdown;
mod models;
mod others;
mod settings;

pub use self::hooks::{HookState, Hooks, ListedHook};
pub use config::Config;
pub use environment::is_offline;
pub use error::Error;
pub use file::edit::{NewServer, add_server, allow_all, remove_server};
pub use file::schema::schema;
pub use file::values::is_address;
pub use layers::listing::{Listing, Setting, Unsupported};
pub use layers::stack::project_file;
pub use layers::trust::{Untrusted, revoke_consent, revoke_trust};
pub use models::access::HEADER_VARIABLES;
pub use models::catalogue::store_catalogue;
pub use models::keys::{KEY_BYTES_MAX, has_stored_key, pasted_key, remove_key, store_key};
pub use models::known::address_variables;
pub use models::providers::{DEMO_MODEL, Trial, no_model_help};
pub use others::codex_home;
pub use settings::agent::{SERVER_BYTES, SERVER_TIMEOUT};
pub use settings::tree::{ServiceSettings, TreeSettings, WorkerLimits};
