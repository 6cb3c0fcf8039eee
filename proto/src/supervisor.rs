//! What the supervisor and those who talk to it say to each other.

pub mod admin;
pub mod front;
pub mod link;
pub mod status;
