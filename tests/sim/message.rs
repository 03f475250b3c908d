//! The topics and messages of the workload, as clients and the judge both know them.

use std::fmt;
use std::time::Duration;

use duemq_model::lane::Lane;
use duemq_model::names::UNSETTLED_TOPIC;
use duemq_model::units::{Position, Time};

/// The consumer group whose offsets, retries and dead letters the workload has.
pub const GROUP: &str = "closers";
pub const TAGS: [&str; 2] = ["paid", "unpaid"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    Orders,
    Payments,
    /// Gets bursts of messages that are due together.
    Campaign,
    /// The one topic that is deleted, and made again by the next send.
    Scratch,
    Retries,
    DeadLetters,
    /// Where the broker puts a transaction that no producer has settled.
    Unsettled,
}

impl Topic {
    pub const OF_PRODUCERS: [Topic; 4] = [Topic::Orders, Topic::Payments, Topic::Campaign, Topic::Scratch];

    pub fn name(self) -> &'static str {
        match self {
            Topic::Orders => "orders",
            Topic::Payments => "payments",
            Topic::Campaign => "campaign",
            Topic::Scratch => "scratch",
            Topic::Retries => "%RETRY%closers",
            Topic::DeadLetters => "%DLQ%closers",
            Topic::Unsettled => UNSETTLED_TOPIC,
        }
    }

    pub fn queue_count(self) -> u16 {
        if self == Topic::Orders { 2 } else { 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TopicQueue {
    pub topic: Topic,
    pub id: u16,
}

impl TopicQueue {
    /// The first queue of a topic.
    pub fn first_of(topic: Topic) -> TopicQueue {
        TopicQueue { topic, id: 0 }
    }
}

/// Names a message, with all its resends. A retry or a dead letter is another message with the same body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageNumber(pub usize);

/// The client's id for the message.
impl fmt::Display for MessageNumber {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "m{}", self.0)
    }
}

/// A key that several messages share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub u32);

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "k{}", self.0)
    }
}

/// When a message is to be released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delay {
    None,
    Level(u8),
    For(Duration),
    Until(Time),
}

/// What a producer says of a transaction, whenever it is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Commit,
    Rollback,
    Undecided,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyedChange {
    Cancel,
    Replace,
    Move,
}

/// A body, which starts with the number of the message that first had it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Body {
    pub number: MessageNumber,
    pub padding: usize,
}

impl Body {
    pub fn bytes(self) -> Vec<u8> {
        let mut bytes = (self.number.0 as u32).to_le_bytes().to_vec();
        bytes.resize(bytes.len() + self.padding, self.number.0 as u8);
        bytes
    }

    /// `None` if no message can have these bytes.
    pub fn parse(bytes: &[u8]) -> Option<Body> {
        let (number, padding) = bytes.split_first_chunk()?;
        let body =
            Body { number: MessageNumber(u32::from_le_bytes(*number) as usize), padding: padding.len() };
        padding.iter().all(|&byte| byte == number[0]).then_some(body)
    }
}

/// All that a client decides about a message.
#[derive(Clone, Copy, Debug)]
pub struct MessagePlan {
    pub queue: TopicQueue,
    pub body: Body,
    pub key: Option<Key>,
    pub tag: &'static str,
    pub delay: Delay,
    pub transaction: Option<Decision>,
    /// What a transaction does to the messages under a key when it is committed.
    pub at_commit: Option<(KeyedChange, Key)>,
    pub send_once: Option<Key>,
    /// How often consumers have sent the body back.
    pub retries: i32,
}

impl MessagePlan {
    /// Whether this is a cancel or a move in a transaction, which is never delivered itself.
    pub fn is_only_request(&self) -> bool {
        matches!(self.at_commit, Some((KeyedChange::Cancel | KeyedChange::Move, _)))
    }
}

/// A message as a pull returns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivered {
    pub offset: u64,
    /// The position that a consumer sends back.
    pub position: Position,
    /// The position that the send was answered with. Each stored copy of a message has its own.
    pub origin: Position,
    /// `None` if the bytes are no message's.
    pub body: Option<Body>,
    /// The bytes of its record.
    pub size: u64,
    pub retries: i32,
    /// When the message entered its queue: by the broker's time on the wire, and by true time for the judge.
    pub entered: Time,
    pub release: Option<Released>,
}

/// A message as a receive returns it.
#[derive(Clone, Debug)]
pub struct LeasedMessage {
    pub message: Delivered,
    pub queue_id: u16,
    pub attempt: u32,
    pub handle: String,
}

/// What a delivered message tells of its delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Released {
    pub lane: Lane,
    pub due: Time,
}
