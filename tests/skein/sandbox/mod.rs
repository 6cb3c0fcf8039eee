//! The sandbox.

#[cfg(target_os = "linux")]
mod commands;
#[cfg(target_os = "linux")]
mod fences;
#[cfg(target_os = "linux")]
mod file_tools;
#[cfg(target_os = "linux")]
mod hooks;
#[cfg(target_os = "linux")]
mod modes;
#[cfg(target_os = "linux")]
pub(crate) mod network;
#[cfg(target_os = "linux")]
mod places;
#[cfg(target_os = "linux")]
mod ports;
#[cfg(target_os = "linux")]
mod projects;
#[cfg(target_os = "linux")]
mod repositories;
#[cfg(target_os = "linux")]
mod rig;
