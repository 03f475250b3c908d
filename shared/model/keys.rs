//! The hashes under which the key index finds a record: by a message's id, a business key, or a position.
//!
//! A hash has 64 bits and is seeded with the store's secret, so equal hashes are taken for equal keys.

use std::ops::RangeInclusive;

use twox_hash::XxHash3_64;

use crate::lane::{Lane, Ticket};
use crate::properties::{
    self, CANCEL_ID, CANCEL_KEY, DEDUP_KEY, KEYS, MOVE_KEY, ORIGINAL_ID, REPLACE_KEY, RETRY_TOPIC, UNIQUE_KEY,
};
use crate::record::codec::stored_as_fields;
use crate::record::{Message, Placement, Record};
use crate::segment::StoreSecret;
use crate::sorted::{Item, Key, RunSetId};
use crate::units::{Position, Queue, TopicId};

/// What the key index is sorted by.
pub type KeyHash = u64;

/// Keeps the hashes of different things apart. The numbers are part of the index's format.
#[derive(Clone, Copy)]
enum KeySpace {
    BusinessKey = 0,
    MessageId = 1,
    Position = 2,
    Ticket = 3,
    RetriedKey = 4,
    SendOnceKey = 5,
    QueuePlace = 6,
}

/// The hashes of all send-once keys lie side by side in the index, so that ingest can read just those.
pub const SEND_ONCE_HASHES: RangeInclusive<KeyHash> = 0xded0_0000_0000_0000..=0xdedf_ffff_ffff_ffff;

/// On a short input, XXH3 treats a flipped bit of the seed much like a flipped bit of the input. With
/// seeds that are alike, one topic's key would be another topic's next key, so each seed is a hash itself.
fn hash(secret: StoreSecret, space: KeySpace, within: u32, bytes: &[u8]) -> KeyHash {
    let scope = (space as u64) << 32 | u64::from(within);
    let seed = XxHash3_64::oneshot_with_seed(secret.0, &scope.to_le_bytes());
    XxHash3_64::oneshot_with_seed(seed, bytes)
}

/// The hash of a client's id for a message.
pub fn of_id(secret: StoreSecret, id: &str) -> KeyHash {
    hash(secret, KeySpace::MessageId, 0, id.as_bytes())
}

/// The hash of a business key, which counts within one topic.
pub fn of_key(secret: StoreSecret, topic: TopicId, key: &str) -> KeyHash {
    hash(secret, KeySpace::BusinessKey, topic.0, key.as_bytes())
}

/// The hash of the retries of the messages that have a business key in the topic of this name.
pub fn of_retried_key(secret: StoreSecret, topic: &str, key: &str) -> KeyHash {
    let of_topic = hash(secret, KeySpace::RetriedKey, 0, topic.as_bytes());
    XxHash3_64::oneshot_with_seed(of_topic, key.as_bytes())
}

/// The hash of a send-once key, which counts within one topic. It has only 52 bits of its own, so whoever
/// finds a message by it compares the keys too.
pub fn of_send_once(secret: StoreSecret, topic: TopicId, key: &str) -> KeyHash {
    SEND_ONCE_HASHES.start() | hash(secret, KeySpace::SendOnceKey, topic.0, key.as_bytes()) >> 12
}

/// The hash of the records that moved the message at `parked` to another ticket.
pub fn of_moves(secret: StoreSecret, parked: Position) -> KeyHash {
    hash(secret, KeySpace::Position, 0, &parked.0.to_le_bytes())
}

/// The hash of the release of the message at `parked`.
pub fn of_release(secret: StoreSecret, parked: Position) -> KeyHash {
    !of_moves(secret, parked)
}

/// The hash of the record that closed a ticket without releasing or moving it.
pub fn of_close(secret: StoreSecret, ticket: Ticket) -> KeyHash {
    hash(secret, KeySpace::Ticket, ticket.lane.0.into(), &ticket.offset.to_le_bytes())
}

/// The hash of the records that cancelled the leases of the message at an offset of a queue.
pub fn of_cancelled_leases(secret: StoreSecret, queue: Queue, offset: u64) -> KeyHash {
    let of_queue = hash(secret, KeySpace::QueuePlace, queue.topic.0, &queue.id.to_le_bytes());
    XxHash3_64::oneshot_with_seed(of_queue, &offset.to_le_bytes())
}

/// What an id's or a key's hash becomes for a message that was never delayed. A cancel, which looks only
/// for parked messages, then need not pass over those.
pub fn undelayed(hash: KeyHash) -> KeyHash {
    !hash
}

/// Calls `found` with each hash by which a cancel comes to a record, perhaps more than once.
pub fn for_each_ticket_hash(secret: StoreSecret, record: &Record, mut found: impl FnMut(KeyHash)) {
    match record {
        Record::Message(message @ Message { placement: Placement::Parked { .. }, .. }) => {
            for_each_message_hash(secret, message, found);
        }
        Record::Move { to, .. } => found(of_moves(secret, to.entry.position)),
        Record::KeyCleared { key } => found(*key),
        _ => {}
    }
}

/// Calls `found` with each hash of a record: those for a cancel, and those that only a lookup needs.
pub fn for_each_hash(secret: StoreSecret, record: &Record, mut found: impl FnMut(KeyHash)) {
    match record {
        Record::Close { ticket, .. } => found(of_close(secret, *ticket)),
        Record::CancelLease { queue, offset, .. } => found(of_cancelled_leases(secret, *queue, *offset)),
        Record::Release(release) => found(of_release(secret, release.parked)),
        Record::Message(message) => {
            let has_id = match message.placement {
                Placement::Queued { .. } => {
                    for_each_message_hash(secret, message, |hash| found(undelayed(hash)))
                }
                Placement::Parked { .. } => for_each_message_hash(secret, message, &mut found),
            };
            if let Some(key) = properties::get(message.properties, DEDUP_KEY) {
                found(of_send_once(secret, message.queue.topic, key));
            }
            // The retries of a message without a client's id have only this in common with it.
            if !has_id && let Some(original) = properties::get(message.properties, ORIGINAL_ID) {
                found(of_id(secret, original));
            }
        }
        _ => for_each_ticket_hash(secret, record, found),
    }
}

/// Returns whether the message has a client's id.
fn for_each_message_hash(secret: StoreSecret, message: &Message, mut found: impl FnMut(KeyHash)) -> bool {
    let mut has_id = false;
    let mut retried_topic = None;
    for (name, value) in properties::pairs(message.properties) {
        match name {
            UNIQUE_KEY => {
                has_id = true;
                found(of_id(secret, value));
            }
            KEYS | REPLACE_KEY if !is_request_in_transaction(message) => {
                for key in keys_in(value) {
                    found(of_key(secret, message.queue.topic, key));
                }
            }
            RETRY_TOPIC => retried_topic = Some(value),
            _ => {}
        }
    }
    if let (Some(topic), Placement::Parked { .. }) = (retried_topic, message.placement) {
        let lists =
            properties::pairs(message.properties).filter(|(name, _)| [KEYS, REPLACE_KEY].contains(name));
        for key in lists.flat_map(|(_, list)| keys_in(list)) {
            found(of_retried_key(secret, topic, key));
        }
    }
    has_id
}

fn keys_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(' ').filter(|key| !key.is_empty())
}

/// A cancel or a move that waits for its commit is no message under its keys.
fn is_request_in_transaction(message: &Message) -> bool {
    matches!(message.placement, Placement::Parked { ticket, .. } if ticket.lane == Lane::HALF)
        && properties::pairs(message.properties)
            .any(|(name, _)| [CANCEL_KEY, CANCEL_ID, MOVE_KEY].contains(&name))
}

/// An item of the key index: a hash, and a record that has it.
#[derive(Clone, Copy, Debug)]
pub struct KeyedPosition {
    pub name: KeyHash,
    pub position: Position,
}
stored_as_fields!(KeyedPosition { name, position });

impl Item for KeyedPosition {
    type Key = Key;
    const RUN_SET: RunSetId = RunSetId::Keys;
    const LEN: usize = 16;

    /// The newest record with a hash comes first.
    #[inline]
    fn key(&self) -> Key {
        (self.name, !self.position.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn short_ids_and_keys_share_no_name_within_or_across_topics() {
        let mut random = fastrand::Rng::with_seed(5);
        for secret in std::iter::repeat_with(|| StoreSecret(random.u64(..))).take(12) {
            let mut names = BTreeSet::new();
            for number in 0..4000 {
                let words =
                    [format!("{number}"), format!("{}-1{number:04}", number % 3), format!("{number:08}")];
                let of_words = words.iter().flat_map(|word| {
                    (1..5).map(|topic| of_key(secret, TopicId(topic), word)).chain([of_id(secret, word)])
                });
                let of_tickets =
                    (1..4).map(|lane| of_close(secret, Ticket { lane: Lane(lane), offset: number }));
                for name in of_words.chain(of_tickets).chain([of_moves(secret, Position(8 * number))]) {
                    assert!(names.insert(name), "{words:?} under {secret:?}");
                }
            }
        }
    }
}
