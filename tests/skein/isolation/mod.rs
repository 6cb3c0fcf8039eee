//! No session can harm another: each test has a bad neighbour, or something shared that runs short.

mod checkpoints;
mod clock;
mod commands;
mod crowds;
mod dead_mounts;
mod file_tools;
mod gateway_bodies;
mod lost_store;
mod mcp_servers;
mod requests;
mod spare_watchers;
