//! What is kept of past sessions, and how it is found again.

mod damaged_rows;
mod import;
mod moving_in;
mod retention;
mod search;
mod store;
mod summaries;
