//! Commands about the installation, the config and the keys.

pub(super) mod auth;
mod browser;
pub(super) mod completions;
pub(super) mod doctor;
pub(super) mod first_run;
pub(super) mod hooks;
mod login;
pub(super) mod manual;
pub(super) mod mcp;
mod mcp_login;
pub(crate) mod models;
pub(super) mod permissions;
pub(super) mod sandbox;
pub(super) mod settings;
mod trial;
pub(super) mod trust;
