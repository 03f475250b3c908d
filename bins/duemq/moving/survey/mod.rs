//! One pass over RocketMQ's log, to find what is to be brought over, and whether its indexes agree.

mod pending;
mod queues;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::{HALF_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC, UNSETTLED_TOPIC};
use duemq_model::properties::TAGS;
use duemq_model::units::Time;
use duemq_remoting::message::Received;
use indicatif::ProgressBar;
use roaring::RoaringTreemap;
use twox_hash::XxHash3_64;

use self::pending::PendingScan;
use self::queues::QueueScan;
use super::catalogue::{ROCKSDB_HALF_TOPIC, TRANSACTION_GROUP};
use super::old_store::{OldStore, QueueName};

const SETTLED_TOPIC: &str = "RMQ_SYS_TRANS_OP_HALF_TOPIC";
/// RocketMQ's own topics on which it depends whether a message is pending.
const PARKING_TOPICS: [&str; 4] = [SCHEDULE_TOPIC, TIMER_TOPIC, HALF_TOPIC, SETTLED_TOPIC];
/// Its checkpoints bring back the messages that POP consumers have not acknowledged.
const REVIVE_PREFIX: &str = "rmq_sys_REVIVE_LOG_";
const REVIVE_GROUP: &str = "CID_RMQ_SYS_REVIVE_GROUP";
const CHECKPOINT_TAG: &str = "ck";
const POP_IN_FLIGHT: &str = "POP consumers have messages in flight: stop them, and let RocketMQ run until a minute after those are visible again";
const UNFIT: &str = "is beyond duemq's limits, or a batch that was stored whole";
const INNER_BATCH_FLAG: i32 = 0x80;
/// It is set for a transaction that is prepared or rolled back.
const UNCOMMITTED_FLAG: i32 = 4;

#[derive(Default)]
pub struct Survey {
    /// It differs if the store has changed.
    pub fingerprint: u64,
    /// What goes into each queue. An empty span still says where the queue ends.
    pub queues: BTreeMap<QueueName, Span>,
    /// What POP consumers have yet to try again. It goes to their groups' retry topics.
    pub pop_retries: BTreeMap<QueueName, Span>,
    /// By position in RocketMQ's log.
    pub pending: BTreeMap<u64, (Lane, Time)>,
    /// How many of the queued messages some group has yet to read.
    pub unconsumed: u64,
    /// How many of them every group with an offset has read.
    pub consumed: u64,
    pub open_transactions: u64,
    /// What is left out or changed for a known and harmless cause.
    pub notes: Vec<String>,
    /// Messages that somebody waits for, by RocketMQ's indexes, and that cannot be brought over.
    pub losses: Vec<String>,
}

pub struct Span {
    pub offsets: Range<u64>,
    /// Messages before this position are those of an earlier topic with the same name.
    first_position: u64,
}

impl Span {
    pub fn holds(&self, message: &Received) -> bool {
        message.position.0 >= self.first_position
            && self.offsets.contains(&message.offset)
            && is_visible(message)
    }
}

impl Survey {
    pub fn of(store: &OldStore, skip_consumed: bool, progress: &ProgressBar) -> Result<Survey> {
        let catalogue = &store.catalogue;
        let mut survey = Survey::default();
        let mut queues = QueueScan::new(store)?;
        let mut pending = PendingScan::new(store)?;
        let mut halves = RoaringTreemap::new();
        let mut settled = RoaringTreemap::new();
        let mut strays = BTreeMap::<String, u64>::new();
        let end = store.log.each_message(0, progress, |message, end| {
            survey.fingerprint = XxHash3_64::oneshot_with_seed(end, &message.store_millis.to_le_bytes());
            if !is_visible(&message) {
                return Ok(());
            }
            let entry = queues.compare(&message)?;
            match (message.topic.as_str(), entry) {
                (HALF_TOPIC, _) => halves.extend([message.offset]),
                (SETTLED_TOPIC, _) => {
                    let offsets = String::from_utf8_lossy(&message.body);
                    settled.extend(offsets.split(',').filter_map(|offset| offset.parse::<u64>().ok()));
                }
                (ROCKSDB_HALF_TOPIC, _) => {
                    bail!("the store keeps transactions in RocksDB, which is not supported")
                }
                (TIMER_TOPIC, _) => pending.add_timer(&message)?,
                (SCHEDULE_TOPIC, Some(entry)) => pending.add_delayed(&message, entry)?,
                (topic, _) => {
                    pending.notice_release(&message);
                    if topic.starts_with(REVIVE_PREFIX) {
                        // This group's offset is that of the last checkpoint that it has dealt with.
                        let done = catalogue.committed(topic, REVIVE_GROUP, message.queue);
                        let is_open = done.is_none_or(|done| message.offset > done);
                        ensure!(!(is_open && message.property(TAGS) == Some(CHECKPOINT_TAG)), POP_IN_FLIGHT);
                    } else if !catalogue.is_users(topic) && !is_bookkeeping(topic) {
                        *strays.entry(message.topic).or_default() += 1;
                    }
                }
            }
            Ok(())
        })?;
        pending.finish(&queues, &end, &mut survey)?;
        queues.finish(&end, skip_consumed, &mut survey)?;
        halves.remove_range(..catalogue.offset(HALF_TOPIC, TRANSACTION_GROUP, 0));
        survey.open_transactions = (halves - settled).len();
        survey.notes.extend(strays.into_iter().map(|(topic, count)| match topic.as_str() {
            UNSETTLED_TOPIC => format!(
                "{count} messages in {topic} are of transactions that RocketMQ gave up on. They are left out."
            ),
            _ => format!("{count} messages are in {topic}, which has been deleted. They are left out."),
        }));
        Ok(survey)
    }
}

/// RocketMQ puts a record that is marked as prepared or rolled back in no queue.
fn is_visible(message: &Received) -> bool {
    message.sys_flag & UNCOMMITTED_FLAG == 0
}

/// Whether the topic holds only what RocketMQ writes for itself, or replies that it has pushed to their clients.
fn is_bookkeeping(topic: &str) -> bool {
    topic.starts_with("rmq_sys_")
        || topic.starts_with("RMQ_SYS_ROCKSDB_")
        || topic.ends_with("_REPLY_TOPIC")
        || ["OFFSET_MOVED_EVENT", "SELF_TEST_TOPIC"].contains(&topic)
}

/// Whether duemq can store the message, with `added_len` bytes more of properties.
fn fits(message: &Received, added_len: usize) -> bool {
    message.body.len() <= limits::BODY
        && message.properties.len() + added_len <= limits::PROPERTIES
        && message.sys_flag & INNER_BATCH_FLAG == 0
}
