//! The form in which consumers receive a message. RocketMQ's log holds messages in this form too.

mod received;
mod write;

pub use received::{Received, unpacked};
pub use write::{ShownPlace, write_message, write_message_at};

/// The second number of every message.
const MAGIC: u32 = 0xDAA3_20A7;
/// RocketMQ 5 has this number instead for a topic with a long name.
const LONG_TOPIC_MAGIC: u32 = 0xDAA3_20AB;
/// RocketMQ keeps a checksum in a signed number, and drops the sign.
pub(crate) const CHECKSUM_BITS: u32 = 0x7FFF_FFFF;
