//! RocketMQ's remoting protocol, and duemq's additions to it.

pub mod admin;
pub mod batch;
pub mod bodies;
pub mod client;
pub mod codes;
pub mod dialer;
pub mod fastjson;
pub mod frame;
pub mod inquiry;
pub mod message;
pub mod moving;
pub mod name_server;
pub mod names;
pub mod properties;
pub mod recall;
mod request;

pub use request::{Field, Frame, Malformed, Refusal};

/// These three show the parked messages, under the names that RocketMQ parks them in.
pub const SCHEDULE_TOPIC: &str = "SCHEDULE_TOPIC_XXXX";
pub const TIMER_TOPIC: &str = "rmq_sys_wheel_timer";
pub const HALF_TOPIC: &str = "RMQ_SYS_TRANS_HALF_TOPIC";
/// For transactions that no producer would settle.
pub const UNSETTLED_TOPIC: &str = "TRANS_CHECK_MAX_TIME_TOPIC";
pub const TRACE_TOPIC: &str = "RMQ_SYS_TRACE_TOPIC";
/// The group of admin tools, which always exists.
pub const TOOLS_GROUP: &str = "TOOLS_CONSUMER";
/// The topic whose route a producer borrows for a topic that does not exist yet.
pub const TEMPLATE_TOPIC: &str = "TBW102";
pub const RETRY_PREFIX: &str = "%RETRY%";
pub const DEAD_LETTER_PREFIX: &str = "%DLQ%";
