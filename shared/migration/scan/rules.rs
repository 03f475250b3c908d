//! What RocketMQ's own topics and flags mean, and which of its messages duemq can store.

use duemq_model::limits;
use duemq_model::names::{HALF_TOPIC, SCHEDULE_TOPIC, TIMER_TOPIC};
use duemq_remoting::message::Received;

/// The topic in which RocketMQ notes the half messages that were committed or rolled back.
pub const SETTLED_TOPIC: &str = "RMQ_SYS_TRANS_OP_HALF_TOPIC";
/// RocketMQ's own topics on which it depends whether a message is pending.
pub const PARKING_TOPICS: [&str; 4] = [SCHEDULE_TOPIC, TIMER_TOPIC, HALF_TOPIC, SETTLED_TOPIC];
/// The start of the topic whose checkpoints bring back what POP consumers have not acknowledged.
pub const REVIVE_PREFIX: &str = "rmq_sys_REVIVE_LOG_";
/// The error for a store in which such a checkpoint is still open.
pub const POP_IN_FLIGHT: &str = "POP consumers have messages in flight: \
    stop them, and let RocketMQ run until a minute after those are visible again";
/// What is said of a message for which `fits` is false.
pub const UNFIT: &str = "is beyond duemq's limits, or a batch that was stored whole";

/// The system flag of a batch that RocketMQ has stored as one record.
const INNER_BATCH_FLAG: i32 = 0x80;
/// The system flag of a transaction that is prepared or rolled back.
const UNCOMMITTED_FLAG: i32 = 4;

/// Whether RocketMQ puts the record in a queue,
/// which it does not if that is marked as prepared or rolled back.
pub fn is_visible(message: &Received) -> bool {
    message.sys_flag & UNCOMMITTED_FLAG == 0
}

/// Whether duemq can store the message, with `added_len` bytes more of properties.
pub fn fits(message: &Received, added_len: usize) -> bool {
    message.body.len() <= limits::BODY
        && message.properties.len() + added_len <= limits::PROPERTIES
        && message.sys_flag & INNER_BATCH_FLAG == 0
}
