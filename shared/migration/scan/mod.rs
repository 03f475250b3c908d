//! One pass over RocketMQ's log, to find what is to be brought over, and whether its indexes agree.

mod pending;
mod queues;
mod rules;
mod store_scan;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use duemq_model::names::{HALF_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC, UNSETTLED_TOPIC};
use duemq_model::properties::TAGS;
use duemq_remoting::message::Received;
use indicatif::ProgressBar;
use roaring::RoaringTreemap;
use twox_hash::XxHash3_64;

use crate::metadata::{
    BrokerMetadata, REPLY_TOPIC_SUFFIX, ROCKSDB_HALF_TOPIC, ROCKSDB_TOPIC_PREFIX, TRANSACTION_GROUP,
};
use crate::rocketmq_store::{RocketMqLogEnd, RocketMqStore};
use pending::PendingScan;
use queues::QueueScan;
use rules::{POP_IN_FLIGHT, REVIVE_PREFIX, SETTLED_TOPIC, is_visible};

pub use store_scan::StoreScan;

const REVIVE_GROUP: &str = "CID_RMQ_SYS_REVIVE_GROUP";
/// The tag of the message by which RocketMQ remembers what a POP consumer was given.
const CHECKPOINT_TAG: &str = "ck";

/// Reads the whole log. With `skip_consumed`, each queue starts at the offset of its slowest group.
pub fn scan_store(store: &RocketMqStore, skip_consumed: bool, progress: &ProgressBar) -> Result<StoreScan> {
    let mut scanner = StoreScanner {
        metadata: &store.metadata,
        queues: QueueScan::new(store)?,
        pending: PendingScan::new(store)?,
        half_messages: RoaringTreemap::new(),
        settled: RoaringTreemap::new(),
        without_topic: BTreeMap::new(),
    };
    let mut scan = StoreScan::default();
    let end = store.log.each_message(0, progress, |message, next_position| {
        scan.fingerprint = XxHash3_64::oneshot_with_seed(next_position, &message.store_millis.to_le_bytes());
        if is_visible(&message) { scanner.add(message) } else { Ok(()) }
    })?;
    scanner.finish(&end, skip_consumed, &mut scan)?;
    Ok(scan)
}

/// What has been learnt from the log so far.
struct StoreScanner<'a> {
    metadata: &'a BrokerMetadata,
    queues: QueueScan<'a>,
    pending: PendingScan<'a>,
    /// The offsets of the transactions' half messages.
    half_messages: RoaringTreemap,
    /// Those of them that were committed or rolled back.
    settled: RoaringTreemap,
    /// The number of messages in each topic that is not brought over, though its messages are users'.
    without_topic: BTreeMap<String, u64>,
}

impl StoreScanner<'_> {
    fn add(&mut self, message: Received) -> Result<()> {
        let entry = self.queues.compare(&message)?;
        match (message.topic.as_str(), entry) {
            (HALF_TOPIC, _) => {
                self.half_messages.insert(message.offset);
            }
            (SETTLED_TOPIC, _) => {
                let offsets = String::from_utf8_lossy(&message.body);
                self.settled.extend(offsets.split(',').filter_map(|offset| offset.parse::<u64>().ok()));
            }
            (ROCKSDB_HALF_TOPIC, _) => {
                bail!("the store keeps transactions in RocksDB, which is not supported")
            }
            (TIMER_TOPIC, _) => self.pending.add_timer(&message)?,
            (SCHEDULE_TOPIC, Some(entry)) => self.pending.add_delayed(&message, entry)?,
            (topic, _) => {
                self.pending.notice_release(&message);
                if topic.starts_with(REVIVE_PREFIX) {
                    ensure!(!self.is_open_pop_checkpoint(&message), POP_IN_FLIGHT);
                } else if !self.metadata.is_user_topic(topic) && !is_bookkeeping(topic) {
                    *self.without_topic.entry(message.topic).or_default() += 1;
                }
            }
        }
        Ok(())
    }

    fn is_open_pop_checkpoint(&self, message: &Received) -> bool {
        // This group's offset is that of the last checkpoint that it has dealt with.
        let done = self.metadata.committed(&message.topic, REVIVE_GROUP, message.queue);
        message.property(TAGS) == Some(CHECKPOINT_TAG) && done.is_none_or(|done| message.offset > done)
    }

    fn finish(mut self, end: &RocketMqLogEnd, skip_consumed: bool, scan: &mut StoreScan) -> Result<()> {
        self.pending.finish(&self.queues, end, scan)?;
        self.queues.finish(end, skip_consumed, scan)?;
        self.half_messages.remove_range(..self.metadata.offset(HALF_TOPIC, TRANSACTION_GROUP, 0));
        scan.open_transactions = (self.half_messages - self.settled).len();
        for (topic, count) in self.without_topic {
            scan.notes.push(if topic == UNSETTLED_TOPIC {
                format!(
                    "{count} messages in {topic} are of transactions that RocketMQ gave up on. \
                     They are left out."
                )
            } else {
                format!("{count} messages are in {topic}, which has been deleted. They are left out.")
            });
        }
        Ok(())
    }
}

/// Whether the topic holds only what RocketMQ writes for itself,
/// or replies that it has pushed to their clients.
fn is_bookkeeping(topic: &str) -> bool {
    topic.starts_with("rmq_sys_")
        || topic.starts_with(ROCKSDB_TOPIC_PREFIX)
        || topic.ends_with(REPLY_TOPIC_SUFFIX)
        || ["OFFSET_MOVED_EVENT", "SELF_TEST_TOPIC"].contains(&topic)
}
