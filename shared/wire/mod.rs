//! RocketMQ's remoting protocol, and duemq's additions to it.

pub mod admin;
pub mod bodies;
pub mod client;
pub mod codes;
pub mod frame;
pub mod message;
pub mod names;
pub mod properties;
pub mod recall;
mod request;

pub use request::{Frame, Malformed, Refusal};

pub const SCHEDULE_TOPIC: &str = "SCHEDULE_TOPIC_XXXX";
/// The topic whose route a producer borrows for a topic that does not exist yet.
pub const TEMPLATE_TOPIC: &str = "TBW102";
pub const RETRY_PREFIX: &str = "%RETRY%";
pub const DEAD_LETTER_PREFIX: &str = "%DLQ%";
