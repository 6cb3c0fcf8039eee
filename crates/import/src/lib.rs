//! Brings sessions from elsewhere into the journal.
//!
//! - A [`Source`] is a file whose format has been recognised.
//! - The reader of that format gives what it finds to an [`Importer`]. [`export`] reads skein's own format, [`claude`]
//!   and [`codex`] read those programs' logs, and the `opencode` crate reads opencode's formats.
//! - The importer cuts it into steps for a [`Destination`]. An [`Upload`] sends those to the session server, which
//!   alone writes the journal.

pub mod claude;
pub mod codex;
pub mod export;
mod importer;
mod logs;
mod source;
mod tools;
mod upload;

pub use importer::{Call, Counts, Destination, Importer, NO_RESULT, Outdated, ROW_BYTES_MAX, TooLong, is_image};
pub use source::Source;
pub use tools::in_our_terms;
pub use upload::{Progress, Upload};
