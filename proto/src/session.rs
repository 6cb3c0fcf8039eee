//! What clients and the session server say to each other.

pub mod bearings;
pub mod client;
pub mod find;
pub mod history;
pub mod request;
pub mod revert;
pub mod review;
pub mod tasks;
