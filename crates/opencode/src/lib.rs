//! opencode's history and config, read where they are and turned into skein's own types.
//!
//! Invariant: nothing of opencode's is ever written to.

mod config;
mod credentials;
mod database;
mod export;
mod history;
mod names;
mod shapes;
mod source;

pub use config::layer::{Layer, Skipped, layers, parse_object, stored_keys};
pub use config::translate::{Definition, DefinitionKind, MoreRules, Policies, Translated, merge, whole_numbers};
pub use credentials::database_keys;
pub use database::{has_history, import_database};
pub use export::import_export;
pub use names::{config_directory, database, provider_name};
