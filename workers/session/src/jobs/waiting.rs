//! The jobs in which a session waits for its turn to work.

pub(super) mod next_day;
pub(super) mod standing;
