//! Whom the leader of a group waits for, and how it changes that.
//!
//! It waits for everybody who is in the in-sync set or could be, so whoever is elected has all that is committed.

use std::collections::BTreeMap;

use super::{Replica, ReplicaGroup, ReplicaSet};
use crate::units::Position;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quorum {
    leader: Replica,
    least: usize,
    /// Of the record that `recorded` is from.
    revision: i64,
    recorded: ReplicaSet,
    /// A write that got no answer may take effect for as long as the record keeps its revision.
    proposed: Option<ReplicaSet>,
    /// Nearly caught up. Waiting for them lets them close the gap.
    pub joining: ReplicaSet,
    copied: BTreeMap<Replica, Position>,
}

impl Quorum {
    pub fn new(group: &ReplicaGroup, revision: i64, least: usize) -> Quorum {
        Quorum {
            leader: group.leader,
            least,
            revision,
            recorded: group.in_sync.clone(),
            proposed: None,
            joining: ReplicaSet::new(),
            copied: BTreeMap::new(),
        }
    }

    /// From a record of the leader's own epoch. A restore of etcd takes its revision back.
    pub fn learn(&mut self, group: &ReplicaGroup, revision: i64) {
        if revision != self.revision {
            (self.revision, self.recorded, self.proposed) = (revision, group.in_sync.clone(), None);
        }
    }

    pub fn note_copied(&mut self, member: Replica, end: Position) {
        let copied = self.copied.entry(member).or_default();
        *copied = end.max(*copied);
    }

    pub fn forget(&mut self, member: &Replica) {
        self.copied.remove(member);
    }

    pub fn in_sync(&self) -> &ReplicaSet {
        &self.recorded
    }

    pub fn is_too_small(&self) -> bool {
        self.recorded.len() < self.least
    }

    pub fn awaited(&self) -> impl Iterator<Item = &Replica> {
        self.recorded
            .iter()
            .chain(self.proposed.iter().flatten())
            .chain(&self.joining)
            .filter(|member| **member != self.leader)
    }

    /// How far the followers let the log be committed.
    pub fn reach(&self) -> Position {
        let least = self.awaited().map(|member| self.copied.get(member).copied().unwrap_or_default()).min();
        if self.is_too_small() { Position::default() } else { least.unwrap_or(Position(u64::MAX)) }
    }

    /// The set to write, and the revision to compare. Nothing after `floor` has ever been committed.
    pub fn propose(
        &mut self,
        floor: Position,
        is_live: impl Fn(&Replica) -> bool,
    ) -> Option<(i64, ReplicaSet)> {
        if self.proposed.is_none() {
            let ready =
                self.joining.iter().filter(|member| self.copied.get(member).is_some_and(|&end| end >= floor));
            let all: ReplicaSet = self.recorded.iter().chain(ready).copied().collect();
            let live: ReplicaSet =
                all.iter().filter(|member| **member == self.leader || is_live(member)).copied().collect();
            self.proposed = Some(if live.len() >= self.least { live } else { all })
                .filter(|wanted| *wanted != self.recorded);
        }
        self.proposed.clone().map(|members| (self.revision, members))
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
        assert_eq!(quorum.propose(Position::default(), |_| false), Some((4, [leader].into())));
    }
}
