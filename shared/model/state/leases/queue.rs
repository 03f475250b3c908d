//! How far one group has leased one queue.

use std::collections::BTreeSet;
use std::ops::Range;

use super::table::{Ending, LeaseTable, OpenLease};
use crate::lease::{LeaseTime, OrderKey};

/// Every offset before `next` is settled, unless it has an open lease.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueueLeases {
    pub(super) next: u64,
    open: LeaseTable,
    /// The open leases that have a key, derived from `open`.
    by_key: BTreeSet<(OrderKey, u64)>,
}

impl QueueLeases {
    /// `open` is in the order of offsets.
    pub(super) fn new(next: u64, open: &[OpenLease]) -> QueueLeases {
        let ordered = open.iter().filter(|lease| lease.key != OrderKey::UNORDERED);
        let by_key = ordered.map(|lease| (lease.key, lease.offset)).collect();
        let mut leases = QueueLeases { next, open: LeaseTable::default(), by_key };
        leases.open.extend(open);
        leases
    }

    /// The first offset that the group has not looked at.
    pub fn next(&self) -> u64 {
        self.next
    }

    /// The lowest offset that is not settled, which is the group's committed offset.
    pub fn first_unsettled(&self) -> u64 {
        self.iter().next().map_or(self.next, |lease| lease.offset.min(self.next))
    }

    pub fn is_settled(&self, offset: u64) -> bool {
        offset < self.next && self.get(offset).is_none()
    }

    /// How many of these offsets are not settled.
    pub fn count_unsettled(&self, offsets: Range<u64>) -> u64 {
        let unseen = offsets.end.saturating_sub(offsets.start.max(self.next));
        let seen = offsets.start..offsets.end.min(self.next);
        let first_and_last = [self.iter().next(), self.iter().next_back()];
        if first_and_last.into_iter().flatten().all(|lease| seen.contains(&lease.offset)) {
            return unseen + self.open_count() as u64;
        }
        let before_end = self.iter().take_while(|lease| lease.offset < seen.end);
        unseen + before_end.filter(|lease| lease.offset >= seen.start).count() as u64
    }

    pub fn open_count(&self) -> usize {
        self.open.len()
    }

    /// Whether any open lease was given out without regard to its message group.
    pub fn has_unordered(&self) -> bool {
        self.open.len() > self.by_key.len()
    }

    /// In the order of their offsets.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &OpenLease> {
        self.open.iter()
    }

    pub fn get(&self, offset: u64) -> Option<&OpenLease> {
        self.open.get(offset)
    }

    pub fn next_deadline(&self, ending: Ending) -> Option<LeaseTime> {
        self.open.next_deadline(ending)
    }

    /// The leases that have ended by `now`, and the messages that need wait for no other any more.
    pub fn ended(&self, ending: Ending, now: LeaseTime) -> impl Iterator<Item = &OpenLease> {
        self.open.ended(ending, now)
    }

    /// The offset of the unsettled message that all others with this key wait for.
    pub fn first_with(&self, key: OrderKey) -> Option<u64> {
        self.by_key.range((key, 0)..=(key, u64::MAX)).next().map(|&(_, offset)| offset)
    }

    /// Returns the lease that had the offset before.
    pub(super) fn insert(&mut self, lease: OpenLease) -> Option<OpenLease> {
        let replaced = self.open.insert(lease);
        if let Some(old) = replaced.filter(|old| old.key != lease.key) {
            self.unlist(&old);
        }
        if lease.key != OrderKey::UNORDERED {
            self.by_key.insert((lease.key, lease.offset));
            self.free_first_with(lease.key);
        }
        replaced
    }

    pub(super) fn remove(&mut self, offset: u64) -> Option<OpenLease> {
        let removed = self.open.remove(offset)?;
        self.unlist(&removed);
        Some(removed)
    }

    fn unlist(&mut self, lease: &OpenLease) {
        if self.by_key.remove(&(lease.key, lease.offset)) {
            self.free_first_with(lease.key);
        }
    }

    /// The first message with a key waits for no other.
    fn free_first_with(&mut self, key: OrderKey) {
        let first = self.first_with(key).and_then(|offset| self.get(offset));
        if let Some(&waiting) = first.filter(|lease| lease.deadline == LeaseTime::NEVER) {
            self.open.insert(OpenLease { deadline: LeaseTime::PAST, ..waiting });
        }
    }

    #[cfg(test)]
    pub(super) fn chunk_count(&self) -> usize {
        self.open.chunk_count()
    }
}
