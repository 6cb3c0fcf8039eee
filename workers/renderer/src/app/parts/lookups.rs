//! What the interface asks the session server of its own accord. These never take the place of the user's request.
//!
//! Invariant: one of each kind at most is on its way.

use proto::request::RequestId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lookup {
    Branch,
    Steps,
    Turn,
    Matches,
}

/// The user's requests count up from 1, and never come this far.
const FIRST_ID: u32 = 3 << 30;

impl Lookup {
    const ALL: [Self; 4] = [Self::Branch, Self::Steps, Self::Turn, Self::Matches];

    pub(crate) fn id(self) -> RequestId {
        RequestId(FIRST_ID + self as u32)
    }

    pub(crate) fn with_id(id: RequestId) -> Option<Self> {
        Self::ALL.into_iter().find(|lookup| lookup.id() == id)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Idle,
    Asked,
    /// What was asked about has changed since.
    Outdated,
}

#[derive(Default)]
pub(crate) struct Lookups {
    stages: [Stage; Lookup::ALL.len()],
}

impl Lookups {
    /// Returns whether it is to be sent now. If not, it is due once the one before has been answered.
    pub(crate) fn begin(&mut self, lookup: Lookup) -> bool {
        let stage = &mut self.stages[lookup as usize];
        *stage = if *stage == Stage::Idle { Stage::Asked } else { Stage::Outdated };
        *stage == Stage::Asked
    }

    /// Returns whether the answer still holds.
    pub(crate) fn end(&mut self, lookup: Lookup) -> bool {
        std::mem::take(&mut self.stages[lookup as usize]) == Stage::Asked
    }
}
