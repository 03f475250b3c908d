//! What a scan of a RocketMQ store has found.

use std::collections::BTreeMap;
use std::ops::Range;

use duemq_model::lane::Lane;
use duemq_model::units::Time;
use duemq_remoting::message::Received;

use super::rules::is_visible;
use crate::rocketmq_store::QueueName;

/// What is to be brought over from a RocketMQ store, and what cannot be.
#[derive(Default)]
pub struct StoreScan {
    /// A hash of the log's last record, which differs if the store has changed.
    pub fingerprint: u64,
    /// What goes into each queue. An empty span still says where the queue ends.
    pub queues: BTreeMap<QueueName, QueueSpan>,
    /// What POP consumers have yet to try again, which goes to their groups' retry topics.
    pub pop_retries: BTreeMap<QueueName, QueueSpan>,
    /// The lane and due time of each pending message, by its position in RocketMQ's log.
    pub pending: BTreeMap<u64, (Lane, Time)>,
    /// How many of the queued messages some group has yet to read.
    pub unconsumed: u64,
    /// How many of the queued messages every group with an offset has read.
    pub consumed: u64,
    pub open_transactions: u64,
    /// Sentences on what is left out or changed for a known and harmless cause.
    pub notes: Vec<String>,
    /// Sentences on messages that somebody waits for, by RocketMQ's indexes, and that cannot be brought over.
    pub losses: Vec<String>,
}

/// The messages of one queue that are brought over.
pub struct QueueSpan {
    pub offsets: Range<u64>,
    /// Messages before this position are those of an earlier topic with the same name.
    pub(super) first_position: u64,
}

impl QueueSpan {
    /// Whether a message of this span's queue is in the span.
    pub fn holds(&self, message: &Received) -> bool {
        message.position.0 >= self.first_position
            && self.offsets.contains(&message.offset)
            && is_visible(message)
    }
}
