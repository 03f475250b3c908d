//! The kind of message that a topic takes over gRPC, which RocketMQ 5 calls the attribute `message.type`.
//!
//! It is kept in bits of the topic's `sys_flag` that RocketMQ does not use. So every store format can hold
//! it, and routes carry it to the gateways of other brokers.

use std::str::FromStr;

const SHIFT: u32 = 24;
const MASK: i32 = 0x7 << SHIFT;

/// The first four have the numbers that gRPC gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageType {
    Normal = 1,
    Fifo = 2,
    Delay = 3,
    Transaction = 4,
    /// Of a topic only: it takes every kind, as one without a type does.
    Mixed = 5,
}

/// A name that is no type's.
#[derive(Debug, thiserror::Error)]
#[error("message.type is NORMAL, FIFO, DELAY, TRANSACTION or MIXED, and not {0:?}")]
pub struct UnknownMessageType(String);

impl MessageType {
    /// The name of the topic's attribute.
    pub const ATTRIBUTE: &str = "message.type";
    const ALL: [MessageType; 5] = [Self::Normal, Self::Fifo, Self::Delay, Self::Transaction, Self::Mixed];

    /// RocketMQ's name for the type.
    pub fn name(self) -> &'static str {
        match self {
            MessageType::Normal => "NORMAL",
            MessageType::Fifo => "FIFO",
            MessageType::Delay => "DELAY",
            MessageType::Transaction => "TRANSACTION",
            MessageType::Mixed => "MIXED",
        }
    }

    /// The type in a topic's `sys_flag`, if the topic was given one.
    pub fn in_sys_flag(sys_flag: i32) -> Option<MessageType> {
        Self::ALL.into_iter().find(|&known| known as i32 == (sys_flag & MASK) >> SHIFT)
    }

    /// `sys_flag` with this type in place of any other.
    pub fn put_in(self, sys_flag: i32) -> i32 {
        (sys_flag & !MASK) | ((self as i32) << SHIFT)
    }

    /// Whether a topic of this type takes a message of the type `message`.
    pub fn takes(self, message: MessageType) -> bool {
        self == MessageType::Mixed || self == message
    }
}

impl FromStr for MessageType {
    type Err = UnknownMessageType;

    fn from_str(name: &str) -> Result<MessageType, UnknownMessageType> {
        let found = Self::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        let unspecified = name.eq_ignore_ascii_case("UNSPECIFIED").then_some(MessageType::Mixed);
        found.or(unspecified).ok_or_else(|| UnknownMessageType(name.into()))
    }
}
