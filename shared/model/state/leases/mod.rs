//! The messages that groups have leased and not settled.
//!
//! A group's committed offset follows its leases: it is the lowest offset that is not settled.

mod holders;
mod queue;
mod stored;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use holders::{Holders, NAMELESS};
pub use queue::QueueLeases;
pub use table::{Ending, OpenLease};

use super::offsets::queues_of;
use super::{State, TopicConfig};
use crate::lease::{Extension, Grant, GrantedMessage, LeaseClock, LeaseTime, OnExpiry, OrderKey};
use crate::limits;
use crate::units::{Queue, TopicId};

/// The leases of all groups.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Leases {
    pub clock: LeaseClock,
    /// By queue and group. A pair stays when all its leases are settled, until the group pulls beyond them.
    by_queue: BTreeMap<Queue, BTreeMap<String, QueueLeases>>,
    /// These two are derived from `by_queue`.
    holders: Holders,
    open_count: usize,
}

impl Leases {
    /// `None` unless the group leases this queue.
    #[inline]
    pub fn get(&self, group: &str, queue: Queue) -> Option<&QueueLeases> {
        self.by_queue.get(&queue)?.get(group)
    }

    /// Every pair of a group and a queue that it leases.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Queue, &QueueLeases)> {
        let queues = self.by_queue.iter();
        queues
            .flat_map(|(&queue, groups)| groups.iter().map(move |(group, leases)| (&**group, queue, leases)))
    }

    /// The groups that lease this queue.
    pub fn in_queue(&self, queue: Queue) -> impl Iterator<Item = (&str, &QueueLeases)> {
        self.by_queue.get(&queue).into_iter().flatten().map(|(group, leases)| (&**group, leases))
    }

    /// The open leases of all groups.
    pub fn open_count(&self) -> usize {
        self.open_count
    }

    /// The consumer that had the message last, if its name is kept.
    pub fn holder_of(&self, lease: &OpenLease) -> Option<&str> {
        self.holders.name(lease.holder)
    }

    /// How many more leases the group may open in this queue.
    pub fn room(&self, group: &str, queue: Queue) -> usize {
        let open = self.get(group, queue).map_or(0, QueueLeases::open_count);
        let shared = limits::OPEN_LEASES.saturating_sub(self.open_count);
        let guaranteed = limits::GUARANTEED_LEASES_PER_QUEUE.saturating_sub(open);
        shared.max(guaranteed).min(limits::OPEN_LEASES_PER_QUEUE.saturating_sub(open))
    }

    fn get_mut(&mut self, group: &str, queue: Queue) -> Option<&mut QueueLeases> {
        self.by_queue.get_mut(&queue)?.get_mut(group)
    }

    fn insert(&mut self, group: &str, queue: Queue, lease: OpenLease) {
        let replaced = self.get_mut(group, queue).expect("the grant has added the queue").insert(lease);
        self.open_count += 1;
        self.count_closed(replaced);
    }

    fn remove(&mut self, group: &str, queue: Queue, offset: u64) {
        let removed = self.get_mut(group, queue).and_then(|leases| leases.remove(offset));
        self.count_closed(removed);
    }

    fn count_closed(&mut self, leases: impl IntoIterator<Item = OpenLease>) {
        for lease in leases {
            self.holders.release(lease.holder);
            self.open_count -= 1;
        }
    }

    /// Settles everything before `end`.
    fn settle_before(&mut self, group: &str, queue: Queue, end: u64) {
        while let Some(leases) = self.get_mut(group, queue) {
            leases.next = leases.next.max(end);
            let Some(first) = leases.iter().next().map(|lease| lease.offset).filter(|&first| first < end)
            else {
                return;
            };
            self.remove(group, queue, first);
        }
    }

    pub(super) fn forget(&mut self, group: &str, queue: Queue) {
        let Some(groups) = self.by_queue.get_mut(&queue) else { return };
        let Some(leases) = groups.remove(group) else { return };
        if groups.is_empty() {
            self.by_queue.remove(&queue);
        }
        self.count_closed(leases.iter().copied());
    }

    pub(super) fn forget_in_topic(&mut self, group: &str, topic: TopicId) {
        for queue in Vec::from_iter(self.by_queue.range(queues_of(topic)).map(|(&queue, _)| queue)) {
            self.forget(group, queue);
        }
    }

    pub(super) fn assert_consistent(&self) {
        let open_count: usize = self.iter().map(|(_, _, leases)| leases.open_count()).sum();
        assert_eq!(self.open_count, open_count, "the count of open leases has drifted");
    }
}

impl State {
    /// A topic's readable queues, and those that it has lost but in which the group leases.
    pub fn queues_read_by(&self, group: &str, topic: &TopicConfig) -> impl Iterator<Item = Queue> {
        let is_read =
            move |queue: &Queue| queue.id < topic.read_queues || self.leases.get(group, *queue).is_some();
        self.topics.queues(topic.id).filter(is_read)
    }

    /// The first offset of a queue that the group has neither leased nor passed, if it has begun there.
    pub fn next_to_lease(&self, group: &str, queue: Queue) -> Option<u64> {
        let next =
            self.leases.get(group, queue).map(QueueLeases::next).or_else(|| self.offset(group, queue))?;
        Some(next.max(self.topics.span(queue).start))
    }

    pub(super) fn grant_leases(&mut self, group: &str, queue: Queue, holder: &str, grant: &Grant) {
        if self.leases.get(group, queue).is_none() {
            let next = self.next_to_lease(group, queue).unwrap_or(self.topics.span(queue).start);
            self.leases.by_queue.entry(queue).or_default().insert(group.into(), QueueLeases::new(next, &[]));
        }
        // Damage may have taken an earlier grant. The group then looks at its offsets again.
        if let Some(leases) = self.leases.get_mut(group, queue).filter(|old| grant.passed.start <= old.next) {
            leases.next = leases.next.max(grant.passed.end);
        }
        let given_count = grant.messages.iter().filter(|message| message.attempt > 0).count();
        let holder = self.leases.holders.add(holder, given_count);
        for message in &grant.messages {
            self.leases.insert(group, queue, lease_of(message, grant, holder));
        }
        self.commit_settled(group, queue);
    }

    pub(super) fn settle_leases(&mut self, group: &str, queue: Queue, offsets: &[u64]) {
        for &offset in offsets {
            self.leases.remove(group, queue, offset);
        }
        self.commit_settled(group, queue);
    }

    pub(super) fn extend_leases(
        &mut self,
        group: &str,
        queue: Queue,
        offsets: &[u64],
        deadline: LeaseTime,
        extension: Extension,
    ) {
        let Some(leases) = self.leases.get_mut(group, queue) else { return };
        for &offset in offsets {
            let Some(&lease) = leases.get(offset).filter(|lease| lease.attempt > 0) else { continue };
            let on_expiry = match extension {
                Extension::Plain => lease.on_expiry,
                Extension::Uncounted => OnExpiry::SameAttempt,
                Extension::GiveUp => OnExpiry::GivenUp,
            };
            leases.insert(OpenLease { deadline, on_expiry, ..lease });
        }
    }

    /// Takes a commit, which in a leased queue can only go forward. One beyond all leases ends the leasing.
    pub(super) fn commit_offset(&mut self, group: &str, queue: Queue, offset: u64) {
        if self.leases.get(group, queue).is_some_and(|leases| offset < leases.next) {
            self.leases.settle_before(group, queue, offset);
            self.commit_settled(group, queue);
        } else {
            self.leases.forget(group, queue);
            self.set_offset(group, queue, offset);
        }
    }

    /// Ends the leases of messages that have expired.
    pub(super) fn trim_leases(&mut self, queue: Queue, start: u64) {
        let groups = self.leases.by_queue.get(&queue).into_iter().flat_map(BTreeMap::keys);
        for group in Vec::from_iter(groups.cloned()) {
            self.leases.settle_before(&group, queue, start);
            self.commit_settled(&group, queue);
        }
    }

    fn commit_settled(&mut self, group: &str, queue: Queue) {
        let first_unsettled = self.leases.get(group, queue).map(QueueLeases::first_unsettled);
        if let Some(offset) = first_unsettled.filter(|&offset| self.offset(group, queue) != Some(offset)) {
            self.set_offset(group, queue, offset);
        }
    }
}

fn lease_of(message: &GrantedMessage, grant: &Grant, holder: u64) -> OpenLease {
    let &GrantedMessage { offset, attempt, key, is_last_attempt } = message;
    let given = OpenLease {
        offset,
        deadline: grant.deadline,
        attempt,
        on_expiry: if is_last_attempt { OnExpiry::DeadLetter } else { OnExpiry::NextAttempt },
        key,
        given_millis: grant.id.given_millis,
        nonce: grant.id.nonce,
        holder,
    };
    if attempt > 0 {
        return given;
    }
    let deadline = if key == OrderKey::UNORDERED { LeaseTime::PAST } else { LeaseTime::NEVER };
    OpenLease { deadline, given_millis: 0, nonce: 0, holder: NAMELESS, ..given }
}
