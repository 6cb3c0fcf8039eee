//! Where the session stands, as far as its own state does not say.

use proto::bearings::{ListedStep, TurnMeter};

#[derive(Default)]
pub(crate) struct Bearings {
    pub(crate) branch: Option<String>,
    pub(crate) steps: Vec<ListedStep>,
    /// A turn has begun since the model last wrote the list.
    pub(crate) steps_are_of_earlier_turn: bool,
    pub(crate) meter: TurnMeter,
}
