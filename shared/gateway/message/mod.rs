//! A message in gRPC's form and in the broker's, which is remoting's. So either protocol reads what the
//! other has sent.

mod incoming;
mod outgoing;

use duemq_model::properties::*;

pub use incoming::{IncomingMessage, KeyedAction, read_send, unpack_bodies};
pub use outgoing::to_grpc;

/// The properties that hold fields of `SystemProperties` for which remoting has no place of its own.
const BORN_HOST: &str = "__BORNHOST";
const TRACE_CONTEXT: &str = "TRACE_CONTEXT";

/// With a topic's name after it, the producer group of that topic's transactions. gRPC's producers have no
/// group, and the topic's name alone could be that of a group of remoting's.
pub const PRODUCER_GROUP_PREFIX: &str = "%GRPC%";

/// Whether RocketMQ keeps this name for its own use. A user's property cannot have it.
fn is_system_name(name: &str) -> bool {
    matches!(
        name,
        TAGS | KEYS
            | DELAY
            | UNIQUE_KEY
            | CLUSTER
            | REGION
            | TRACE_ON
            | REAL_TOPIC
            | REAL_QUEUE
            | TRANSACTION
            | PRODUCER_GROUP
            | RETRY_TOPIC
            | ORIGINAL_ID
            | REPLY_TO
            | REPLY_TIME
            | CANCEL_ID
            | DELAY_SECONDS
            | DELAY_MILLIS
            | DELIVER_MILLIS
            | BORN_HOST
            | BORN_AT_GATEWAY
    ) || OTHER_SYSTEM_NAMES.contains(&name)
        || [MESSAGE_GROUP, TRACE_CONTEXT, CHECKS, CHECK_AFTER_SECONDS[0]].contains(&name)
}

/// Those that mean nothing to duemq. Clients of remoting set some, and a store that was imported has more.
const OTHER_SYSTEM_NAMES: [&str; 34] = [
    "1ST_POP_TIME",
    "ARRIVE_TIME",
    "BORN_TIMESTAMP",
    "BUYER_ID",
    "CONSUME_START_TIME",
    "CORRECTION_FLAG",
    "CORRELATION_ID",
    "DLQ_ORIGIN_MESSAGE_ID",
    "DLQ_ORIGIN_TOPIC",
    "DUP_INFO",
    "EXTEND_UNIQ_INFO",
    "INNER_MULTI_QUEUE_OFFSET",
    "INSTANCE_ID",
    "MAX_OFFSET",
    "MAX_RECONSUME_TIMES",
    "MIN_OFFSET",
    "MQ2_FLAG",
    "MSG_TYPE",
    "ORIGIN_GROUP",
    "POP_CK",
    "POP_CK_OFFSET",
    "RECONSUME_TIME",
    "TIMER_DELAY_LEVEL",
    "TIMER_DEQUEUE_MS",
    "TIMER_ENQUEUE_MS",
    "TIMER_OUT_MS",
    "TIMER_ROLL_TIMES",
    "TRANSFER_FLAG",
    "TRAN_PREPARED_QUEUE_OFFSET",
    "TTL",
    "WAIT",
    "_SYS_MSG_PRIORITY_",
    "__CRC32#",
    "__LITE_TOPIC",
];
