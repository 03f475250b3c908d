//! Compares each message of the log with its queue's index, and decides where each queue starts.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use duemq_model::limits;
use duemq_model::names::group_of;
use duemq_model::properties::RETRY_TOPIC;
use duemq_remoting::message::Received;

use super::rules::{PARKING_TOPICS, UNFIT, fits};
use super::store_scan::{QueueSpan, StoreScan};
use crate::metadata::{BrokerMetadata, count_from};
use crate::rocketmq_store::{
    ConsumeQueue, ConsumeQueueEntry, GIVE_EVERY_DIRECTORY, QueueName, RocketMqLogEnd, RocketMqStore,
};

/// What a retry of a POP consumer gains: a property with its topic, and two separators.
const POP_RETRY_ADDED_LEN: usize = RETRY_TOPIC.len() + limits::TOPIC_NAME + 2;

/// Walks RocketMQ's consume queues in step with its log.
pub struct QueueScan<'a> {
    metadata: &'a BrokerMetadata,
    log_start: u64,
    queues: BTreeMap<QueueName, IndexedQueue>,
    /// How many messages of each queue are in no index, as after their topic was deleted and made again.
    unindexed: BTreeMap<QueueName, u64>,
}

/// A queue that has an index, and what the log has confirmed of it.
struct IndexedQueue {
    index: ConsumeQueue,
    /// The offsets that are in both the index and the log.
    found: Range<u64>,
    /// The position of the index's first message that has not expired.
    first_position: u64,
    /// The last message that duemq cannot store.
    last_unfit: Option<ConsumeQueueEntry>,
}

impl<'a> QueueScan<'a> {
    /// Opens the indexes of the users' topics, and of those in which RocketMQ parks messages.
    pub fn new(store: &'a RocketMqStore) -> Result<QueueScan<'a>> {
        let metadata = &store.metadata;
        let log_start = store.log.start();
        let mut queues = BTreeMap::new();
        for (name, mut index) in
            ConsumeQueue::open_all(&store.root, log_start, |topic| is_scanned(metadata, topic))?
        {
            let found = index.expired.end..index.expired.end;
            let first_position = index.peek()?.map_or(u64::MAX, |entry| entry.position);
            queues.insert(name, IndexedQueue { index, found, first_position, last_unfit: None });
        }
        Ok(QueueScan { metadata, log_start, queues, unindexed: BTreeMap::new() })
    }

    /// Gives the message's entry, unless its topic is of no concern or has been made again since.
    pub fn compare(&mut self, message: &Received) -> Result<Option<ConsumeQueueEntry>> {
        if !is_scanned(self.metadata, &message.topic) {
            return Ok(None);
        }
        let name = QueueName::of(message);
        let position = message.position.0;
        let is_user_topic = self.metadata.is_user_topic(&name.topic);
        let queue = self.queues.get_mut(&name);
        // A topic that is made again gets a new index, which counts from zero.
        let is_before_index = queue
            .as_ref()
            .is_none_or(|queue| queue.index.expired.end == 0 && position < queue.first_position);
        if is_user_topic && is_before_index {
            *self.unindexed.entry(name).or_default() += 1;
            return Ok(None);
        }
        if let Some(queue) = queue
            && let Some(entry) = queue.index.peek()?
            && entry.position == position
            && (!is_user_topic || (entry.offset == message.offset && entry.offset == queue.found.end))
        {
            queue.index.advance();
            queue.found.end = entry.next_offset();
            let is_pop_retry = self.metadata.pop_retries.contains_key(&name.topic);
            let added_len = if is_pop_retry { POP_RETRY_ADDED_LEN } else { 0 };
            if !fits(message, added_len) || name.id >= limits::QUEUES_PER_TOPIC {
                queue.last_unfit = Some(entry);
            }
            return Ok(Some(entry));
        }
        bail!(
            "the log has offset {} of {name} at position {position}, \
             and RocketMQ's index of that queue does not: \
             if this is a copy of the store, copy all of it again",
            message.offset
        )
    }

    /// The queues of a topic, each with the offsets that its index has from before the log's first file.
    pub fn expired_in(&self, topic: &'a str) -> impl Iterator<Item = (u16, &Range<u64>)> {
        let queues = self.queues.iter().filter(move |(name, _)| name.topic == topic);
        queues.map(|(name, queue)| (name.id, &queue.index.expired))
    }

    /// Adds to `scan` the span of each queue, and what the log and the indexes disagree on.
    pub fn finish(mut self, end: &RocketMqLogEnd, skip_consumed: bool, scan: &mut StoreScan) -> Result<()> {
        self.check_end(end, scan)?;
        self.report_unindexed(scan);
        self.report_expired(scan);
        for (name, queue) in &self.queues {
            self.plan_pop_retries(name, queue, scan)?;
            self.plan_queue(name, queue, skip_consumed, scan)?;
        }
        for (topic, config) in &self.metadata.topics {
            for id in 0..config.queue_count() {
                // Without an index, only the groups tell where the queue ended.
                let offsets =
                    self.metadata.readers(topic).map(|group| self.metadata.offset(topic, group, id));
                let furthest = offsets.max().unwrap_or(0);
                let empty = QueueSpan { offsets: furthest..furthest, first_position: u64::MAX };
                scan.queues.entry(QueueName { topic: topic.clone(), id }).or_insert(empty);
            }
        }
        Ok(())
    }

    /// Looks for entries that are left over once the whole log has been read.
    fn check_end(&mut self, end: &RocketMqLogEnd, scan: &mut StoreScan) -> Result<()> {
        let position = end.position;
        let mut left_over = 0;
        let mut example = None;
        for (name, queue) in &mut self.queues {
            let Some(entry) = queue.index.peek()? else { continue };
            ensure!(
                !(end.is_at_end_of_files && entry.position >= position),
                "the log's files end at position {position}, and the index of {name} goes on at {}: \
                 {GIVE_EVERY_DIRECTORY}",
                entry.position
            );
            left_over += queue.index.entries_left();
            example = Some(name);
        }
        match example {
            None if !end.is_torn => {}
            None => scan.notes.push(format!(
                "The log ends in a torn record at position {position}. It is left out, \
                 as RocketMQ leaves it out."
            )),
            Some(name) if left_over == 1 && end.is_torn => scan.notes.push(format!(
                "The log ends in a torn record at position {position}, of {name}. It is left out, \
                 as RocketMQ leaves it out."
            )),
            Some(name) => scan.losses.push(format!(
                "The log is cut off or damaged at position {position}, \
                 and lacks {left_over} messages that are indexed, such as in {name}."
            )),
        }
        Ok(())
    }

    /// Reports the messages that are in the log and in no index.
    fn report_unindexed(&self, scan: &mut StoreScan) {
        for (name, count) in &self.unindexed {
            let QueueName { topic, id } = name;
            let was_read =
                self.metadata.readers(topic).any(|group| self.metadata.offset(topic, group, *id) > 0);
            // RocketMQ 4 keeps the offsets of a deleted topic, and then nothing tells the two causes apart.
            if was_read && !self.queues.contains_key(name) {
                scan.losses.push(format!(
                    "A group has an offset in {name}, which has {count} messages in the log and no index. \
                     That is harmless only if the topic was deleted and made again."
                ));
            } else {
                scan.notes.push(format!(
                    "{count} messages of {name} are not in its index, as after a deletion of the topic. \
                     They are left out."
                ));
            }
        }
    }

    /// Reports the entries that point before the log's first file.
    ///
    /// Retention leaves such entries behind. So does a directory of the log that was not given.
    fn report_expired(&self, scan: &mut StoreScan) {
        let mut total = 0;
        let mut unread = BTreeMap::<&str, u64>::new();
        for (name, queue) in self.queues.iter().filter(|(name, _)| self.metadata.is_user_topic(&name.topic)) {
            let expired = &queue.index.expired;
            total += count_from(0, expired);
            if let Some(slowest) = self.metadata.slowest_offset(&name.topic, name.id) {
                *unread.entry(&name.topic).or_default() += count_from(slowest, expired);
            }
        }
        for (topic, count) in unread.into_iter().filter(|&(_, count)| count > 0) {
            scan.losses.push(format!(
                "{count} messages of {topic} that a group has not read are older than the log's first file."
            ));
        }
        if total > 0 {
            scan.notes.push(format!(
                "The log starts at position {}, and {total} indexed messages are older. \
                 If they have not expired, {GIVE_EVERY_DIRECTORY}.",
                self.log_start
            ));
        }
    }

    /// Brings over the unread messages of a POP retry topic's queue.
    fn plan_pop_retries(&self, name: &QueueName, queue: &IndexedQueue, scan: &mut StoreScan) -> Result<()> {
        let Some(retry) = self.metadata.pop_retries.get(&name.topic) else { return Ok(()) };
        let unread = queue.unread_from(name, self.metadata.offset(&name.topic, &retry.group, name.id))?;
        if let count @ 1.. = count_from(0, &unread) {
            scan.unconsumed += count;
            scan.notes.push(format!(
                "{count} retries of POP consumers in {name} go to {}, where consumers that pull get them.",
                retry.new_topic()
            ));
            scan.pop_retries
                .insert(name.clone(), QueueSpan { offsets: unread, first_position: queue.first_position });
        }
        Ok(())
    }

    /// Decides at which offset a queue of a user's topic starts.
    fn plan_queue(
        &self,
        name: &QueueName,
        queue: &IndexedQueue,
        skip_consumed: bool,
        scan: &mut StoreScan,
    ) -> Result<()> {
        let Some(topic) = self.metadata.topics.get(&name.topic) else { return Ok(()) };
        let unread =
            queue.unread_from(name, self.metadata.slowest_offset(&name.topic, name.id).unwrap_or(0))?;
        // Broadcasting consumers keep their offsets to themselves, and may be anywhere. They have no retries.
        let mut start =
            if skip_consumed || group_of(&name.topic).is_some() { unread.start } else { queue.found.start };
        if let Some(unfit) = queue.last_unfit.filter(|unfit| unfit.offset >= start) {
            scan.notes.push(format!(
                "Offset {} of {name} {UNFIT}. Every group has read it, so the queue starts after it, \
                 without {} messages.",
                unfit.offset,
                unfit.next_offset() - start
            ));
            start = unfit.next_offset();
        }
        let unconsumed = count_from(0, &unread);
        scan.unconsumed += unconsumed;
        scan.consumed += unread.start - start;
        if name.id >= topic.read_queues && unconsumed > 0 {
            scan.notes.push(format!(
                "{unconsumed} unconsumed messages are in {name}, \
                 which nobody reads until the topic has more queues."
            ));
        }
        self.report_offsets_beyond_end(name, queue, scan);
        if name.id < limits::QUEUES_PER_TOPIC {
            let span = QueueSpan { offsets: start..queue.found.end, first_position: queue.first_position };
            scan.queues.insert(name.clone(), span);
        }
        Ok(())
    }

    fn report_offsets_beyond_end(&self, name: &QueueName, queue: &IndexedQueue, scan: &mut StoreScan) {
        for group in self.metadata.groups_of(&name.topic) {
            let offset = self.metadata.offset(&name.topic, group, name.id);
            if offset > queue.found.end {
                scan.notes.push(format!(
                    "The group {group} is at offset {offset} of {name}, which ends at {}. \
                     It goes on at the end, \
                     unless you move it with `duemq group reset`.",
                    queue.found.end
                ));
            }
        }
    }
}

impl IndexedQueue {
    /// What a reader at `offset` has yet to get. It is an error if duemq cannot store all of that.
    fn unread_from(&self, name: &QueueName, offset: u64) -> Result<Range<u64>> {
        let start = offset.min(self.found.end).max(self.found.start);
        if let Some(unfit) = self.last_unfit.filter(|unfit| unfit.next_offset() > start) {
            bail!(
                "offset {} of {name} {UNFIT}, and is not consumed yet: consume it on RocketMQ",
                unfit.offset
            );
        }
        Ok(start..self.found.end)
    }
}

/// Whether the topic's index is compared with the log.
fn is_scanned(metadata: &BrokerMetadata, topic: &str) -> bool {
    metadata.is_user_topic(topic) || PARKING_TOPICS.contains(&topic)
}
