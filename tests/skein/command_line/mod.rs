//! The commands, their config, and what they say about bad input.

mod autostart;
mod bad_input;
mod commands;
mod inherited;
mod opencode_2;
mod servers;
