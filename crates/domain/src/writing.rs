//! Reading and writing the text that people and models see.

pub mod embedded;
pub mod mention;
pub mod text;
pub mod units;
