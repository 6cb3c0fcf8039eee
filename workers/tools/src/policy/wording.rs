//! Putting a judgement into words, for the model and for the user.

pub(super) mod advice;
pub(super) mod explain;
