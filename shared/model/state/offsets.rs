//! The offsets that consumer groups have committed.

use std::ops::{Range, RangeInclusive};

use super::{OffsetHistoryEntry, QueueHistory, State};
use crate::units::{Queue, TopicId};

/// Deleting a topic drops about this many queue histories, which takes milliseconds. Any others age
/// out, and nothing can ask for them meanwhile, as the topic's id is never used again.
const MAX_HISTORIES_DROPPED_WITH_TOPIC: usize = 4096;

impl State {
    /// The next offset that `group` will read in `queue`, if it has ever committed one.
    pub fn offset(&self, group: &str, queue: Queue) -> Option<u64> {
        self.offsets.get(group)?.get(&queue).copied()
    }

    /// How many of a queue's messages the group has yet to consume. Without an offset, that is all of them.
    pub fn lag(&self, group: &str, queue: Queue) -> u64 {
        self.count_unconsumed(group, queue, self.topics.span(queue))
    }

    /// How many of these offsets the group has neither committed nor settled.
    pub fn count_unconsumed(&self, group: &str, queue: Queue, offsets: Range<u64>) -> u64 {
        match self.leases.get(group, queue) {
            Some(leases) => leases.count_unsettled(offsets),
            None => offsets.end.saturating_sub(self.offset(group, queue).unwrap_or(0).max(offsets.start)),
        }
    }

    /// The offset before which every group of the topic has read this queue. `None` if the topic has no group.
    pub fn read_by_all(&self, queue: Queue) -> Option<u64> {
        self.groups_in(queue.topic).map(|group| self.offset(group, queue).unwrap_or(0)).min()
    }

    /// The number of pairs of a group and a queue that have an offset.
    pub fn offset_count(&self) -> usize {
        self.offset_count
    }

    /// The groups that have an offset in any of the topic's queues.
    pub fn groups_in(&self, topic: TopicId) -> impl Iterator<Item = &String> {
        self.groups_by_topic.get(&topic).into_iter().flatten()
    }

    /// Whether `group` has an offset in any of the topic's queues.
    pub fn has_offsets_in(&self, group: &str, topic: TopicId) -> bool {
        self.groups_by_topic.get(&topic).is_some_and(|groups| groups.contains(group))
    }

    /// How `group` got through `queue`, as far as that is remembered.
    pub fn queue_history(&self, group: &str, queue: Queue) -> Option<&QueueHistory> {
        self.offset_history.get(group, queue)
    }

    /// How `group` got past one offset of `queue`, if that is remembered.
    pub fn history_entry(&self, group: &str, queue: Queue, offset: u64) -> Option<&OffsetHistoryEntry> {
        self.queue_history(group, queue)?.at(offset)
    }

    pub(super) fn set_offset(&mut self, group: &str, queue: Queue, offset: u64) {
        let is_new = self.offsets.entry(group.into()).or_default().insert(queue, offset).is_none();
        if is_new {
            self.offset_count += 1;
            self.groups_by_topic.entry(queue.topic).or_default().insert(group.into());
        }
    }

    /// Deletes one group's offsets in one topic, with their history.
    pub(super) fn delete_offsets(&mut self, group: &str, topic: TopicId) {
        self.offset_history.forget(group, queues_of(topic));
        self.remove_offsets(group, topic);
    }

    pub(super) fn delete_offsets_of_topic(&mut self, topic: TopicId) {
        let mut histories_dropped = 0;
        for group in self.groups_by_topic.remove(&topic).unwrap_or_default() {
            if histories_dropped < MAX_HISTORIES_DROPPED_WITH_TOPIC {
                histories_dropped += self.offset_history.forget(&group, queues_of(topic));
            }
            self.remove_offsets(&group, topic);
        }
    }

    pub(super) fn delete_offsets_of_group(&mut self, group: &str) {
        self.offset_history.forget(group, ..);
        let offsets = self.offsets.remove(group).unwrap_or_default();
        for &queue in offsets.keys() {
            self.leases.forget(group, queue);
        }
        self.offset_count -= offsets.len();
        let mut topics: Vec<_> = offsets.keys().map(|queue| queue.topic).collect();
        topics.dedup();
        for topic in topics {
            self.unlist_group(group, topic);
        }
    }

    fn remove_offsets(&mut self, group: &str, topic: TopicId) {
        self.unlist_group(group, topic);
        self.leases.forget_in_topic(group, topic);
        let Some(offsets) = self.offsets.get_mut(group) else { return };
        let first_and_last = [offsets.first_key_value(), offsets.last_key_value()];
        let has_no_other_topic = first_and_last.into_iter().flatten().all(|(queue, _)| queue.topic == topic);
        if has_no_other_topic {
            self.offset_count -= offsets.len();
            self.offsets.remove(group);
        } else {
            self.offset_count -= offsets.extract_if(queues_of(topic), |_, _| true).count();
        }
    }

    fn unlist_group(&mut self, group: &str, topic: TopicId) {
        let Some(groups) = self.groups_by_topic.get_mut(&topic) else { return };
        groups.remove(group);
        if groups.is_empty() {
            self.groups_by_topic.remove(&topic);
        }
    }
}

/// Every queue that a topic could have.
pub(super) fn queues_of(topic: TopicId) -> RangeInclusive<Queue> {
    Queue { topic, id: 0 }..=Queue { topic, id: u16::MAX }
}
