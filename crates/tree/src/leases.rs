//! The table of leases, of which the supervisor and the session server each have one.
//!
//! Invariant: grants that are equal are held once, and so are equal set-ups within grants that differ.

use domain::setup::Setup;
use domain::{PromptId, SessionId, Weigh};
use proto::{Grant, Lease};
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

/// The session server limits how many leases there are, and how large.
#[derive(Default)]
pub struct LeaseTable {
    by_session: BTreeMap<SessionId, Vec<Numbered>>,
    last_number: u64,
    grants: Pool<Grant>,
    setups: Pool<Setup>,
}

/// The numbers keep the order in which the leases were taken.
struct Numbered {
    number: u64,
    lease: Lease,
}

impl LeaseTable {
    /// Gives a grant that is equal to `grant`, and shares as much as it can with those that are in use.
    pub fn share(&mut self, grant: Arc<Grant>) -> Arc<Grant> {
        if let Some(equal) = self.grants.find(&grant) {
            return equal;
        }
        let mut grant = Arc::unwrap_or_clone(grant);
        let setup_bytes = grant.loan.setup.weight();
        match self.setups.find(&grant.loan.setup) {
            Some(equal) => grant.loan.setup = equal,
            None => self.setups.add(&grant.loan.setup, setup_bytes),
        }
        let grant = Arc::new(grant);
        self.grants.add(&grant, grant.weight() - setup_bytes);
        grant
    }

    /// Replaces any lease for the same work. Returns the lease as it is held.
    pub fn hold(&mut self, mut lease: Lease) -> Lease {
        lease.grant = self.share(lease.grant);
        let held = self.by_session.entry(lease.session.clone()).or_default();
        held.retain(|other| other.lease.work != lease.work);
        self.last_number += 1;
        held.push(Numbered { number: self.last_number, lease: lease.clone() });
        lease
    }

    /// Releases each of a session's leases that is not `needed`, and returns the work that they were for.
    pub fn retain(&mut self, session: &SessionId, needed: impl Fn(&PromptId) -> bool) -> Vec<PromptId> {
        let Some(held) = self.by_session.get_mut(session) else { return Vec::new() };
        let released = held.extract_if(.., |other| !needed(&other.lease.work)).map(|other| other.lease.work).collect();
        if held.is_empty() {
            self.by_session.remove(session);
        }
        released
    }

    pub fn grant(&self, session: &SessionId, work: &PromptId) -> Option<Arc<Grant>> {
        let found = self.by_session.get(session)?.iter().find(|other| other.lease.work == *work)?;
        Some(found.lease.grant.clone())
    }

    pub fn has(&self, session: &SessionId) -> bool {
        self.by_session.contains_key(session)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lease> {
        self.by_session.values().flatten().map(|other| &other.lease)
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Lease> {
        let mut all: Vec<_> = self.by_session.values().flatten().collect();
        all.sort_by_key(|other| other.number);
        all.into_iter().map(|other| other.lease.clone()).collect()
    }

    pub fn len(&self) -> usize {
        self.by_session.values().map(Vec::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.by_session.is_empty()
    }

    /// The memory of all the grants that have been shared and are still in use, by a lease or otherwise.
    pub fn bytes(&self) -> usize {
        self.grants.bytes() + self.setups.bytes()
    }
}

/// Values that are in use, each with its size. The dead are dropped whenever one is added.
struct Pool<T>(Vec<(Weak<T>, usize)>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Pool<T> {
    fn find(&self, wanted: &Arc<T>) -> Option<Arc<T>> {
        let mut live = self.0.iter().filter_map(|(value, _)| value.upgrade());
        live.find(|value| Arc::ptr_eq(value, wanted) || value == wanted)
    }

    fn add(&mut self, value: &Arc<T>, bytes: usize) {
        self.0.retain(|(other, _)| other.strong_count() > 0);
        self.0.push((Arc::downgrade(value), bytes));
    }

    fn bytes(&self) -> usize {
        self.0.iter().filter(|(value, _)| value.strong_count() > 0).map(|(_, bytes)| bytes).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use domain::setup::Agent;

    const SETUP_BYTES: usize = 100_000;

    fn lease(session: &str, directory: &str) -> Lease {
        let mut grant = Grant::default();
        grant.profile.directory = directory.into();
        let agents = vec![Agent { description: "x".repeat(SETUP_BYTES), ..Agent::default() }];
        grant.loan.setup = Arc::new(Setup { agents, ..Setup::default() });
        Lease { session: session.into(), work: session.into(), grant: Arc::new(grant) }
    }

    #[test]
    fn what_is_equal_is_held_once_and_leases_keep_their_order() {
        let mut table = LeaseTable::default();
        for (session, directory) in [("c", "/one"), ("a", "/one"), ("b", "/two")] {
            table.hold(lease(session, directory));
        }
        let all = table.all();
        assert_eq!(all, [lease("c", "/one"), lease("a", "/one"), lease("b", "/two")]);
        assert!(Arc::ptr_eq(&all[0].grant, &all[1].grant));
        assert!(Arc::ptr_eq(&all[0].grant.loan.setup, &all[2].grant.loan.setup));
        assert!((SETUP_BYTES..2 * SETUP_BYTES).contains(&table.bytes()));

        for lease in all {
            assert_eq!(table.retain(&lease.session, |_| false), [lease.work]);
        }
        assert!(table.is_empty());
        assert_eq!(table.bytes(), 0);
    }
}
