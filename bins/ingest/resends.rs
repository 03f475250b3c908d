//! Knows a message that was stored just before a restart, and is sent again for lack of an answer.

use std::time::{Duration, Instant};

use duemq::log::{ALIGNMENT, Log, Placement, Record};
use duemq::units::{MIB, Position, Queue, Time, TopicId};
use duemq::wire::properties::{self, UNIQUE_KEY};
use rustc_hash::FxHashMap;
use twox_hash::XxHash3_64;

/// How much of the log's end is searched. What is unanswered at a crash is within the dirty budget of it.
const LOG_BYTES: u64 = 32 * MIB;
const MOST_MESSAGES: usize = 65_536;
const OLDEST: Duration = Duration::from_secs(300);
/// Clients give up on a send long before this.
const REMEMBERED_FOR: Duration = Duration::from_secs(60);

/// While its threads reconnect, the Java client may close a good connection, and so resend new messages too.
const RECONNECTING_FOR: Duration = Duration::from_secs(5);

/// What a send is answered with.
#[derive(Clone, Copy)]
pub struct Receipt {
    pub position: Position,
    pub queue: Queue,
    pub offset: u64,
    pub due: Option<Time>,
}

pub struct Resends {
    receipts: FxHashMap<u64, Receipt>,
    since: Instant,
    learns_for: Duration,
}

impl Receipt {
    pub fn new(position: Position, queue: Queue, placement: Placement) -> Receipt {
        match placement {
            Placement::Queued { offset } => Receipt { position, queue, offset, due: None },
            Placement::Parked { ticket, due } => {
                Receipt { position, queue, offset: ticket.offset, due: Some(due) }
            }
        }
    }
}

impl Resends {
    /// With `has_replicas`, copies may still be on their way through other brokers.
    pub fn recall(log: &Log, now: Time, has_replicas: bool) -> Resends {
        let mut latest = std::collections::VecDeque::new();
        for stored in log.scan(start_of_tail(log)).records() {
            if let Record::Message(message) = &stored.record
                && now.since(message.stored) < OLDEST
                && let Some(key) = fingerprint(message.queue.topic, message.properties, stored.body_crc)
            {
                if latest.len() == MOST_MESSAGES {
                    latest.pop_front();
                }
                latest.push_back((key, Receipt::new(stored.position, message.queue, message.placement)));
            }
        }
        Resends {
            receipts: latest.into_iter().collect(),
            since: Instant::now(),
            learns_for: if has_replicas { REMEMBERED_FOR } else { RECONNECTING_FOR },
        }
    }

    /// A client's retry may go to another queue, and is the same in all else.
    pub fn find(
        &self,
        topic: impl FnOnce() -> Option<TopicId>,
        properties: &str,
        body: &[u8],
    ) -> Option<Receipt> {
        if self.receipts.is_empty() {
            return None;
        }
        self.receipts.get(&fingerprint(topic()?, properties, crc32fast::hash(body))?).copied()
    }

    pub fn remember(&mut self, properties: &str, body: &[u8], receipt: Receipt) {
        if (1..2 * MOST_MESSAGES).contains(&self.receipts.len()) && self.since.elapsed() < self.learns_for {
            let key = fingerprint(receipt.queue.topic, properties, crc32fast::hash(body));
            self.receipts.extend(key.map(|key| (key, receipt)));
        }
    }

    pub fn tick(&mut self) {
        if self.since.elapsed() >= REMEMBERED_FOR {
            self.receipts = FxHashMap::default();
        }
    }
}

/// Without an id of the client's making, two equal messages are two messages.
fn fingerprint(topic: TopicId, properties: &str, body_crc: u32) -> Option<u64> {
    properties::get(properties, UNIQUE_KEY)?;
    Some(XxHash3_64::oneshot_with_seed(u64::from(topic.0) << 32 | u64::from(body_crc), properties.as_bytes()))
}

/// Not necessarily a record's position: a scan finds the next one.
fn start_of_tail(log: &Log) -> Position {
    let (mut start, mut wanted) = (log.end(), LOG_BYTES);
    for segment in log.segments().iter().rev().take_while(|segment| !segment.name.thin) {
        let len = segment.file_end().min(log.end()) - segment.name.base;
        start = segment.name.base + len.saturating_sub(wanted) / ALIGNMENT * ALIGNMENT;
        wanted = wanted.saturating_sub(len);
        if wanted == 0 {
            break;
        }
    }
    start
}
