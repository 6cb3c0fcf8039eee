//! The parts of the interface's state. Each owns its fields.

pub(super) mod approvals;
pub(super) mod aside;
pub(super) mod attention;
pub(super) mod bearings;
pub(super) mod changes;
pub(super) mod composer;
pub(super) mod connection;
pub(super) mod interruption;
pub(super) mod lookups;
pub(super) mod match_count;
pub(super) mod outbox;
pub(super) mod panel;
pub(super) mod plan;
pub(super) mod requests;
pub(super) mod settings;
