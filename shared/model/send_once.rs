//! What decides whether a send with a `DUEMQ_DEDUP_KEY` repeats an earlier one.

use serde::{Deserialize, Serialize};

use crate::keys::KeyHash;
use crate::lane::Ticket;
use crate::units::{MIB, Position, Queue, Time};

/// At this many bits for each key, a full filter is wrong about one new key in a hundred.
const BITS_PER_KEY: u64 = 12;
/// More keys than fit this only make the filter wrong more often.
const MAX_FILTER_BYTES: u64 = 64 * MIB;

/// The latest message that was stored under a send-once key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FirstSend {
    pub position: Position,
    /// The client's id, which may be empty.
    pub id: String,
    pub queue: Queue,
    /// In its queue, or for a parked message, in its first lane.
    pub offset: u64,
    /// Its first due time. `None` if it was never delayed.
    pub due: Option<Time>,
}

/// What the log tells of a first send's wait.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum WaitEnd {
    /// The message was released or cancelled within the window, or was sent within it.
    Recent,
    /// That happened before the window.
    Old,
    /// The log has no end of the message's latest ticket.
    NotFound(Ticket),
}

/// A Bloom filter over the hashes of send-once keys. It spares a new key the search on the disk.
///
/// All bits of a key are in one word, so that a test costs one miss of the processor's cache.
#[derive(Debug)]
pub struct KeyFilter {
    words: Vec<u64>,
    capacity: u64,
    count: u64,
}

impl KeyFilter {
    pub fn with_capacity(capacity: u64) -> KeyFilter {
        let bytes = (capacity * BITS_PER_KEY / 8).min(MAX_FILTER_BYTES);
        KeyFilter { words: vec![0; bytes as usize / size_of::<u64>() + 1], capacity, count: 0 }
    }

    pub fn insert(&mut self, key: KeyHash) {
        let (word, bits) = self.locate(key);
        self.words[word] |= bits;
        self.count += 1;
    }

    /// False only if the key has never been inserted.
    pub fn may_contain(&self, key: KeyHash) -> bool {
        let (word, bits) = self.locate(key);
        self.words[word] & bits == bits
    }

    pub fn is_full(&self) -> bool {
        self.count > self.capacity
    }

    /// The low 24 bits of the hash choose four bits, and the next 28 choose the word.
    fn locate(&self, key: KeyHash) -> (usize, u64) {
        let word = ((key >> 24 & 0xfff_ffff) * self.words.len() as u64) >> 28;
        let bits = [0, 6, 12, 18].into_iter().fold(0, |bits, shift| bits | 1 << (key >> shift & 63));
        (word as usize, bits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys;
    use crate::segment::StoreSecret;
    use crate::units::TopicId;

    #[test]
    fn a_full_filter_knows_every_key_and_mistakes_few_others() {
        const KEYS: u64 = 50_000;
        let hash = |number: u64| keys::of_send_once(StoreSecret(3), TopicId(1), &number.to_string());
        let mut filter = KeyFilter::with_capacity(KEYS);
        for number in 0..KEYS {
            filter.insert(hash(number));
        }
        assert!(!filter.is_full() && (0..KEYS).all(|number| filter.may_contain(hash(number))));
        let mistaken = (KEYS..2 * KEYS).filter(|&number| filter.may_contain(hash(number))).count() as u64;
        assert!(mistaken < KEYS / 50, "{mistaken}");
    }
}
