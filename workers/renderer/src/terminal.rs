//! The terminal's side: its bytes as keys, and rows of styled text as its bytes.

pub(crate) mod address;
mod encodings;
pub(crate) mod keys;
pub(crate) mod row;
pub(crate) mod screen;
pub(crate) mod selection;
pub(crate) mod style;

/// A size, counted in cells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Size {
    pub(crate) width: usize,
    pub(crate) height: usize,
}
