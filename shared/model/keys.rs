//! The names under which a message can be found: its id, its business keys, and its position.
//!
//! A name is a 64-bit hash seeded with the store's secret, and equal hashes are taken for equal names.

use twox_hash::XxHash3_64;

use crate::lane::Ticket;
use crate::properties::{self, KEYS, ORIGINAL_ID, REPLACE_KEY, UNIQUE_KEY};
use crate::record::codec::stored_as_fields;
use crate::record::{Message, Placement, Record};
use crate::segment::StoreSecret;
use crate::sorted::{Item, Key, RunSetId};
use crate::units::{Position, TopicId};

pub type KeyHash = u64;

/// On a short input, XXH3 treats a flipped bit of the seed much like a flipped bit of the input. With
/// seeds that are alike, one topic's key would be another topic's next key, so each seed is a hash itself.
fn name(secret: StoreSecret, kind: u32, within: u32, bytes: &[u8]) -> KeyHash {
    let space = u64::from(kind) << 32 | u64::from(within);
    XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot_with_seed(secret.0, &space.to_le_bytes()), bytes)
}

/// The client's id for a message.
pub fn of_id(secret: StoreSecret, id: &str) -> KeyHash {
    name(secret, 1, 0, id.as_bytes())
}

pub fn of_key(secret: StoreSecret, topic: TopicId, key: &str) -> KeyHash {
    name(secret, 0, topic.0, key.as_bytes())
}

/// The records that moved the message at `parked` to another ticket.
pub fn of_moves(secret: StoreSecret, parked: Position) -> KeyHash {
    name(secret, 2, 0, &parked.0.to_le_bytes())
}

/// The release of the message at `parked`.
pub fn of_release(secret: StoreSecret, parked: Position) -> KeyHash {
    !of_moves(secret, parked)
}

/// The record that closed a ticket without releasing or moving it.
pub fn of_close(secret: StoreSecret, ticket: Ticket) -> KeyHash {
    name(secret, 3, ticket.lane.0.into(), &ticket.offset.to_le_bytes())
}

/// What a parked message's name is for one that was never delayed. A cancel then need not pass over those.
pub fn undelayed(name: KeyHash) -> KeyHash {
    !name
}

/// Calls `found` with each name by which a cancel comes to a record, perhaps more than once.
pub fn for_each_ticket_hash(secret: StoreSecret, record: &Record, mut found: impl FnMut(KeyHash)) {
    match record {
        Record::Message(message @ Message { placement: Placement::Parked { .. }, .. }) => {
            each_name_of(secret, message, found);
        }
        Record::Move { to, .. } => found(of_moves(secret, to.entry.position)),
        Record::KeyCleared { key: name } => found(*name),
        _ => {}
    }
}

/// Also those that only a look-up needs.
pub fn for_each_hash(secret: StoreSecret, record: &Record, mut found: impl FnMut(KeyHash)) {
    let without_id = match record {
        Record::Close { ticket, .. } => return found(of_close(secret, *ticket)),
        Record::Release(release) => return found(of_release(secret, release.parked)),
        Record::Message(message @ Message { placement: Placement::Queued { .. }, .. }) => {
            (!each_name_of(secret, message, |name| found(undelayed(name)))).then_some(message)
        }
        Record::Message(message) => (!each_name_of(secret, message, &mut found)).then_some(message),
        _ => return for_each_ticket_hash(secret, record, found),
    };
    // The retries of a message without a client's id have only this in common with it.
    if let Some(original) = without_id.and_then(|message| properties::get(message.properties, ORIGINAL_ID)) {
        found(of_id(secret, original));
    }
}

/// Says whether the message has a client's id.
fn each_name_of(secret: StoreSecret, message: &Message, mut found: impl FnMut(KeyHash)) -> bool {
    let mut has_id = false;
    for (property, value) in properties::pairs(message.properties) {
        has_id |= property == UNIQUE_KEY;
        match property {
            UNIQUE_KEY => found(of_id(secret, value)),
            KEYS | REPLACE_KEY => {
                value
                    .split(' ')
                    .filter(|key| !key.is_empty())
                    .for_each(|key| found(of_key(secret, message.queue.topic, key)));
            }
            _ => {}
        }
    }
    has_id
}

#[derive(Clone, Copy, Debug)]
pub struct KeyedPosition {
    pub name: KeyHash,
    pub position: Position,
}
stored_as_fields!(KeyedPosition { name, position });

impl Item for KeyedPosition {
    const RUN_SET: RunSetId = RunSetId::Keys;
    const LEN: usize = 16;

    /// The newest record of a name comes first.
    fn key(&self) -> Key {
        (self.name, !self.position.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::lane::Lane;

    #[test]
    fn short_ids_and_keys_share_no_name_within_or_across_topics() {
        let mut random = fastrand::Rng::with_seed(5);
        for secret in std::iter::repeat_with(|| StoreSecret(random.u64(..))).take(12) {
            let mut names = HashSet::new();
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
