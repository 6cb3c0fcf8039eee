//! The interface, in a pseudo-terminal.

mod aside;
mod attaching;
mod bearings;
mod board;
mod changes;
mod composer;
mod conversation;
mod folds;
mod keys;
mod plan;
mod queue;
mod reading;
mod review;
mod sessions;
mod side_by_side;
mod terminal;
mod window;
mod writing;
