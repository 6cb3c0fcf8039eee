//! All the matches of the search that is open, which are gathered in order to number them.

use proto::find::{Matches, Spot};

/// Nobody steps through more. Counting stops once it has passed this.
const MATCHES_MAX: usize = 999;

#[derive(Default)]
pub(crate) struct MatchCount {
    /// The newest is first.
    spots: Vec<Spot>,
    /// Where the count goes on from, unless it is whole.
    next: Option<Spot>,
}

impl MatchCount {
    pub(crate) fn starting_at(end: Spot) -> Self {
        Self { spots: Vec::new(), next: Some(end) }
    }

    pub(crate) fn next(&self) -> Option<Spot> {
        self.next.filter(|_| self.spots.len() <= MATCHES_MAX)
    }

    pub(crate) fn add(&mut self, matches: Matches) {
        self.spots.extend(matches.spots);
        self.next = matches.next;
    }

    /// `2 of 17`, counted from the newest. A `+` says that there are more, or that counting goes on.
    pub(crate) fn describe(&self, hit: Option<Spot>) -> Option<String> {
        if self.spots.is_empty() {
            return None;
        }
        let total = self.spots.len().min(MATCHES_MAX);
        let more = if self.next.is_some() || self.spots.len() > total { "+" } else { "" };
        Some(match self.spots.iter().take(total).position(|spot| Some(*spot) == hit) {
            Some(index) => format!("{} of {total}{more}", index + 1),
            None => format!("{total}{more} in all"),
        })
    }
}
