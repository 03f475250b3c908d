//! What the clients of a chaos run did and saw. None of it comes from the broker's own files.

use std::collections::HashMap;
use std::time::Duration;

use duemq_model::admin::CancelVerdict;
use duemq_model::units::{Position, Time};
use duemq_remoting::message::Received;

/// The record of a whole run.
pub struct History {
    /// Each producer's messages, in their order. All were acknowledged in the end.
    pub sent: Vec<SentMessage>,
    /// What the consumer got while the faults went on.
    pub consumed: Vec<ReceivedMessage>,
    /// What the queues held afterwards.
    pub stored: Vec<ReceivedMessage>,
    pub power_cuts: Vec<Time>,
    /// The results of cancels and reschedules, by the message's key.
    pub changes: HashMap<String, ChangeResults>,
    /// How far a broker's time may be ahead of the clients'.
    pub clock_error: Duration,
}

/// A message as its producer remembers it.
pub struct SentMessage {
    pub producer: u64,
    /// Counts that producer's messages.
    pub number: u64,
    pub level: u8,
    /// The delay of a timer, whose level is 0.
    pub timer_delay: Option<Duration>,
    pub queue: u16,
    /// The body has one byte more than this, so that it is never empty.
    pub size: usize,
    pub first_sent: Time,
    pub acknowledged: Time,
    /// How often the message was sent. Each attempt that got no reply may have been stored too.
    pub attempts: i32,
}

impl SentMessage {
    /// The message's key, which is also its id.
    pub fn key(&self) -> String {
        format!("{}-{}", self.producer, self.number)
    }

    /// The body, which repeats the key.
    pub fn body(&self) -> Vec<u8> {
        self.key().bytes().cycle().take(self.size + 1).collect()
    }
}

/// A message as a pull returned it.
pub struct ReceivedMessage {
    pub key: String,
    /// Which of the producer's attempts this is a copy of.
    pub attempt: i32,
    pub queue: u16,
    pub offset: u64,
    pub position: Position,
    pub body_crc: u32,
    /// When the message entered its queue, by the broker's clock.
    pub stored_millis: i64,
    pub due_millis: Option<i64>,
    pub arrived: Time,
}

impl ReceivedMessage {
    pub fn new(message: &Received, arrived: Time) -> ReceivedMessage {
        ReceivedMessage {
            key: message.property("UNIQ_KEY").unwrap().into(),
            attempt: message.flag,
            queue: message.queue,
            offset: message.offset,
            position: message.position,
            body_crc: crc32fast::hash(&message.body),
            stored_millis: message.store_millis,
            due_millis: message.due_millis(),
            arrived,
        }
    }

    /// Names the one send that this message came from.
    pub fn send_id(&self) -> (&str, i32) {
        (&self.key, self.attempt)
    }
}

/// The broker's replies to what was done to a message after its send.
#[derive(Clone, Copy, Default)]
pub struct ChangeResults {
    pub reschedule: Option<RescheduleResult>,
    pub cancel: Option<CancelVerdict>,
}

/// A reschedule, and what the broker said to it.
#[derive(Clone, Copy)]
pub struct RescheduleResult {
    pub new_due: Time,
    pub verdict: CancelVerdict,
}
