//! Where the session stands, as far as its own state does not say.

use proto::bearings::{ListedStep, TurnMeter};

#[derive(Default)]
pub(crate) struct Bearings {
    pub(crate) branch: Option<String>,
    pub(crate) steps: Vec<ListedStep>,
    pub(crate) meter: TurnMeter,
}
