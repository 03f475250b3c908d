//! Finds the messages that wait for a level or a timer.
//!
//! RocketMQ's progress files can lag behind its log,
//! so a parked message also counts as released if the log has its copy.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use anyhow::{Context, Result, bail, ensure};
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::{SCHEDULE_TOPIC, TIMER_TOPIC};
use duemq_model::properties::{CANCEL_ID, DELAY};
use duemq_model::units::Time;
use duemq_remoting::message::Received;

use super::queues::QueueScan;
use super::rules::{POP_IN_FLIGHT, REVIVE_PREFIX, UNFIT, fits};
use super::store_scan::StoreScan;
use crate::metadata::count_from;
use crate::parked::{ROLL_TIMES, RecallNames, TIMER_OUT, TimerMessage, identity_hash, real_queue};
use crate::rocketmq_store::{ConsumeQueueEntry, RocketMqLogEnd, RocketMqStore, TimerWheel};

/// The parked messages that have been met in the log, and not their release.
pub struct PendingScan<'a> {
    store: &'a RocketMqStore,
    /// RocketMQ's wheel, less the timers that have been met in the log.
    wheel: TimerWheel,
    /// The messages that seem to be pending so far, by position in the log.
    pending: BTreeMap<u64, WaitingMessage>,
    /// By identity, the parked messages whose copy has not been met, oldest first.
    originals: HashMap<u64, VecDeque<Original>>,
    /// The names of the timers that were recalled.
    recalls: HashSet<u64>,
}

/// A parked message whose release has not been met.
struct WaitingMessage {
    lane: Lane,
    due: Time,
    /// The names by which a timer can be recalled. A level's message has none.
    recall_names: Option<RecallNames>,
    /// Boxed, as there may be millions of messages and few have one.
    obstacle: Option<Box<Obstacle>>,
}

/// Why a message cannot be brought over. That matters only if it turns out to be pending.
enum Obstacle {
    /// The message is for this topic, which no longer exists.
    DeletedTopic(String),
    /// The message is for this topic, and beyond duemq's limits.
    Unfit(String),
    /// The message asks for a recall and has a level, which RocketMQ does not take for a recall.
    IsMarker,
}

/// A parked message that a later record may be the released copy of.
struct Original {
    position: u64,
    /// A copy that was stored earlier is that of another message with the same identity.
    earliest_copy_millis: i64,
}

impl<'a> PendingScan<'a> {
    /// Starts before the log's first record.
    pub fn new(store: &'a RocketMqStore) -> Result<PendingScan<'a>> {
        Ok(PendingScan {
            store,
            wheel: TimerWheel::read(&store.root)?,
            pending: BTreeMap::new(),
            originals: HashMap::new(),
            recalls: HashSet::new(),
        })
    }

    /// Notes a message in the timers' topic.
    pub fn add_timer(&mut self, message: &Received) -> Result<()> {
        match TimerMessage::of(message)? {
            TimerMessage::Recall(name) => {
                self.recalls.insert(name);
            }
            TimerMessage::Set { identity, recall_names, due } => {
                // A timer that is far ahead is parked again every two days.
                if message.property(ROLL_TIMES).is_some() {
                    self.close_original(identity, message);
                }
                let slot_millis = self.wheel.waiting.remove(&message.position.0);
                self.expect_copy(identity, message, slot_millis.unwrap_or(i64::MIN));
                self.add(message, Lane::TIMER, due, Some(recall_names))?;
            }
        }
        Ok(())
    }

    /// Notes a message in the levels' topic.
    pub fn add_delayed(&mut self, message: &Received, entry: ConsumeQueueEntry) -> Result<()> {
        let identity = identity_hash(real_queue(message)?, message);
        if entry.offset < self.next_release(message.queue) {
            // This message has been released. Its copy must not pass for that of a twin which still waits.
            self.expect_copy(identity, message, i64::MIN);
            return Ok(());
        }
        let level = level_of(message.queue).map(Lane).filter(|lane| lane.is_level());
        let level = level.context("a level is above 64")?;
        // Only the index has the due time, as the table may have changed since the message was sent.
        ensure!(
            entry.tag >= message.store_millis,
            "the index of level {level} lacks the due time of message {}; \
             a store with enableConsumeQueueExt is not supported",
            entry.offset
        );
        self.expect_copy(identity, message, entry.tag);
        // RocketMQ rounds the time of arrival down to a millisecond.
        self.add(message, level, Time::from_millis(entry.tag).plus_millis(1), None)
    }

    /// Notes a message in any other topic, which may be the copy of a parked one.
    pub fn notice_release(&mut self, message: &Received) {
        if message.property(DELAY).is_some() || message.property(TIMER_OUT).is_some() {
            self.close_original(identity_hash((&message.topic, message.queue), message), message);
        }
    }

    /// The offset of the next message that RocketMQ would release from this queue of the levels' topic.
    fn next_release(&self, queue: u16) -> u64 {
        level_of(queue).and_then(|level| self.store.released.get(&level)).copied().unwrap_or(0)
    }

    fn add(
        &mut self,
        message: &Received,
        lane: Lane,
        due: Time,
        recall_names: Option<RecallNames>,
    ) -> Result<()> {
        let (topic, queue) = real_queue(message)?;
        let obstacle = if !self.store.metadata.topics.contains_key(topic) {
            Some(Obstacle::DeletedTopic(topic.into()))
        } else if message.property(CANCEL_ID).is_some() {
            Some(Obstacle::IsMarker)
        } else if !fits(message, 0) || queue >= limits::QUEUES_PER_TOPIC {
            Some(Obstacle::Unfit(topic.into()))
        } else {
            None
        };
        self.pending.insert(
            message.position.0,
            WaitingMessage { lane, due, recall_names, obstacle: obstacle.map(Box::new) },
        );
        Ok(())
    }

    fn expect_copy(&mut self, identity: u64, message: &Received, earliest_copy_millis: i64) {
        let twins = self.originals.entry(identity).or_insert_with(|| VecDeque::with_capacity(1));
        twins.push_back(Original { position: message.position.0, earliest_copy_millis });
    }

    fn close_original(&mut self, identity: u64, copy: &Received) {
        let Some(twins) = self.originals.get_mut(&identity) else { return };
        if twins.front().is_some_and(|first| first.earliest_copy_millis <= copy.store_millis)
            && let Some(original) = twins.pop_front()
        {
            self.pending.remove(&original.position);
        }
        if twins.is_empty() {
            self.originals.remove(&identity);
        }
    }

    /// Adds to `scan` what is still pending at the log's end, and notes on what is left out.
    pub fn finish(self, queues: &QueueScan, end: &RocketMqLogEnd, scan: &mut StoreScan) -> Result<()> {
        self.report_missing(queues, end, scan);
        let mut orphans = BTreeMap::<String, u64>::new();
        let mut markers = 0;
        for (position, WaitingMessage { lane, due, recall_names, obstacle }) in self.pending {
            if recall_names.is_some_and(|names| names.iter().any(|name| self.recalls.contains(name))) {
                continue;
            }
            match obstacle.map(|obstacle| *obstacle) {
                None => {
                    scan.pending.insert(position, (lane, due));
                }
                Some(Obstacle::DeletedTopic(topic)) if topic.starts_with(REVIVE_PREFIX) => {
                    bail!(POP_IN_FLIGHT)
                }
                Some(Obstacle::DeletedTopic(topic)) => *orphans.entry(topic).or_default() += 1,
                Some(Obstacle::IsMarker) => markers += 1,
                Some(Obstacle::Unfit(topic)) => bail!(
                    "the pending message for {topic} at position {position} {UNFIT}: \
                     let RocketMQ release it, and consume it there"
                ),
            }
        }
        scan.notes.extend(orphans.into_iter().map(|(topic, count)| {
            format!("{count} pending messages are for {topic}, which has been deleted. They are left out.")
        }));
        if markers > 0 {
            scan.notes.push(format!(
                "{markers} messages with {CANCEL_ID} wait for a level, and so cancel nothing. \
                 They are left out."
            ));
        }
        Ok(())
    }

    /// Reports what RocketMQ's indexes hold to be pending, and the log does not have.
    fn report_missing(&self, queues: &QueueScan, end: &RocketMqLogEnd, scan: &mut StoreScan) {
        let levels = queues.expired_in(SCHEDULE_TOPIC);
        let delayed: u64 = levels.map(|(queue, expired)| count_from(self.next_release(queue), expired)).sum();
        if delayed > 0 {
            scan.losses.push(format!(
                "{delayed} messages that wait for a level are older than the log's first file."
            ));
        }
        let timers = queues.expired_in(TIMER_TOPIC);
        let before_wheel: u64 = timers.map(|(_, expired)| count_from(self.wheel.next_offset, expired)).sum();
        // Those beyond the log's end are reported with their queue.
        let in_wheel = self.wheel.waiting.keys().filter(|&&position| position < end.position).count() as u64;
        if let timers @ 1.. = before_wheel + in_wheel {
            scan.losses.push(format!("{timers} timers that RocketMQ has yet to release are not in the log."));
        }
    }
}

/// The level whose messages RocketMQ keeps in this queue of the levels' topic.
fn level_of(queue: u16) -> Option<u8> {
    u8::try_from(queue).ok()?.checked_add(1)
}
