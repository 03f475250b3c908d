//! Whom the leader of a group waits for, and how it changes that.
//!
//! The leader starts to wait for a follower's acknowledgements before it adds that follower to the in-sync
//! set in etcd. It stops only after etcd has confirmed the follower's removal. So every replica that etcd
//! lists has been given every committed record.

use std::collections::BTreeMap;

use super::{Replica, ReplicaGroup, ReplicaSet};
use crate::units::Position;

/// A new in-sync set, to be written only while the group's record has `revision`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    pub revision: i64,
    pub in_sync: ReplicaSet,
}

/// The followers that a leader's commits wait for, and how far each has the log.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quorum {
    leader: Replica,
    /// How many copies a commit needs, the leader's own included.
    pub min_in_sync: usize,
    /// The revision of the record that `recorded` is from.
    revision: i64,
    /// The in-sync set, as etcd has confirmed it.
    recorded: ReplicaSet,
    /// Whether the record asks the leader to go on alone.
    is_shrinking: bool,
    /// The set that is being written. A write that got no answer may take effect for as long as the record
    /// keeps its revision.
    proposed: Option<ReplicaSet>,
    /// The followers that have nearly caught up. Waiting for them lets them close the gap.
    pub joining: ReplicaSet,
    copied: BTreeMap<Replica, Position>,
}

impl Quorum {
    /// For the leader that has written `record`.
    pub fn new(record: &ReplicaGroup, revision: i64, min_in_sync: usize) -> Quorum {
        Quorum {
            leader: record.leader,
            min_in_sync,
            revision,
            recorded: record.in_sync.clone(),
            is_shrinking: record.is_shrinking,
            proposed: None,
            joining: ReplicaSet::new(),
            copied: BTreeMap::new(),
        }
    }

    /// Takes in a record of the leader's own epoch. Any other revision counts, as a restore of etcd takes
    /// revisions back.
    pub fn learn(&mut self, record: &ReplicaGroup, revision: i64) {
        if revision != self.revision || record.in_sync != self.recorded {
            self.revision = revision;
            self.recorded = record.in_sync.clone();
            self.is_shrinking = record.is_shrinking;
            self.proposed = None;
        }
    }

    /// The follower has acknowledged the log up to `end`.
    pub fn note_copied(&mut self, follower: Replica, end: Position) {
        let copied = self.copied.entry(follower).or_default();
        *copied = end.max(*copied);
    }

    /// Whether the follower has acknowledged the log up to `floor`.
    pub fn has_copied(&self, follower: &Replica, floor: Position) -> bool {
        self.copied.get(follower).is_some_and(|&end| end >= floor)
    }

    /// Drops what is known of a follower that has long gone.
    pub fn forget(&mut self, follower: &Replica) {
        self.copied.remove(follower);
    }

    /// The in-sync set, as etcd has confirmed it.
    pub fn in_sync(&self) -> &ReplicaSet {
        &self.recorded
    }

    /// Whether the leader is asked to go on alone, and may.
    pub fn is_shrinking(&self) -> bool {
        self.is_shrinking && self.min_in_sync == 1
    }

    /// Whether nothing can be committed until more replicas are in sync.
    pub fn is_too_small(&self) -> bool {
        self.recorded.len() < self.min_in_sync
    }

    /// The followers that are in the in-sync set or could be. One may come up more than once.
    pub fn awaited(&self) -> impl Iterator<Item = &Replica> {
        let listed = self.recorded.iter().chain(self.proposed.iter().flatten());
        listed.chain(&self.joining).filter(|replica| **replica != self.leader)
    }

    /// How far the followers let the log be committed.
    pub fn reach(&self) -> Position {
        if self.is_too_small() {
            return Position::default();
        }
        let ends = self.awaited().map(|follower| self.copied.get(follower).copied().unwrap_or_default());
        ends.min().unwrap_or(Position(u64::MAX))
    }

    /// The change to write, if one is wanted. It stays the same until `learn` sees another revision.
    /// Nothing after `floor` has ever been committed.
    pub fn propose(&mut self, floor: Position, is_live: impl Fn(&Replica) -> bool) -> Option<Proposal> {
        if self.proposed.is_none() {
            let wanted = self.wanted_set(floor, is_live);
            self.proposed = Some(wanted).filter(|wanted| *wanted != self.recorded || self.is_shrinking);
        }
        self.proposed.clone().map(|in_sync| Proposal { revision: self.revision, in_sync })
    }

    /// Adds the followers that have all that is committed, and drops the silent ones if enough remain.
    fn wanted_set(&self, floor: Position, is_live: impl Fn(&Replica) -> bool) -> ReplicaSet {
        if self.is_shrinking() {
            return [self.leader].into();
        }
        let has_caught_up = |follower: &&Replica| self.has_copied(follower, floor);
        let all: ReplicaSet =
            self.recorded.iter().chain(self.joining.iter().filter(has_caught_up)).copied().collect();
        let live: ReplicaSet =
            all.iter().filter(|replica| **replica == self.leader || is_live(replica)).copied().collect();
        if live.len() >= self.min_in_sync { live } else { all }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_that_a_restore_of_etcd_brings_back_is_awaited_and_then_dropped() {
        let [leader, stale] = [0, 1].map(|id| Replica { address: ([127, 0, 0, 1], 0).into(), id });
        let alone = ReplicaGroup::imposed(leader, 0);
        let mut quorum = Quorum::new(&alone, 9, 1);
        quorum.learn(&ReplicaGroup { in_sync: [leader, stale].into(), ..alone }, 4);
        assert_eq!(quorum.reach(), Position::default());
        let proposal = quorum.propose(Position::default(), |_| false);
        assert_eq!(proposal, Some(Proposal { revision: 4, in_sync: [leader].into() }));
    }
}
