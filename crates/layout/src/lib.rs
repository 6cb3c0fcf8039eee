//! Has the linker put the code and constants that are used every day side by side.
//!
//! Linux maps a program in blocks of 64 KB or more, and a day's work runs a fifth of skein's functions. In the
//! linker's own order nearly every block has one of them, so most of the program would be resident.
//!
//! `daily.txt` lists those functions, and `scripts/layout` writes it. The package's build script has this crate look
//! at the objects just before they are linked, since only then are the functions' full names known. The order changes
//! nothing but memory, so a list that is out of date still gives a correct program.

mod fingerprint;
mod inputs;
mod list;
mod objects;
mod plan;
mod script;

pub use fingerprint::Fingerprint;
pub use list::List;

use anyhow::Result;

/// The functions that a release build puts first.
pub const DAILY: &str = include_str!("../daily.txt");

/// The script for lld that orders the objects which these arguments of the linker name.
pub fn linker_script(arguments: &[String], list: &List) -> Result<String> {
    let files = inputs::read(arguments)?;
    let objects = objects::Objects::parse(&files)?;
    let order = plan::order(&objects, list)?;
    script::write(&objects, &order)
}
