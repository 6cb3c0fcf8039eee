//! Keeping the files that rules deny out of sight, where no question is asked about each.

pub(super) mod denied;
pub(super) mod filter;
