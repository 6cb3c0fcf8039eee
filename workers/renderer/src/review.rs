//! A diff of any size, to page through and to comment on.
//!
//! - `sheet` has the diff's file, and where each page of it is. `layout` turns one page into rows.
//! - `pager` has the cursor, and `comments` what the user has said.
//!
//! Invariant: no line of the diff is kept from one key or frame to the next.

pub(crate) mod comments;
pub(crate) mod layout;
pub(crate) mod pager;
pub(crate) mod sheet;
