//! Recognises a client's retry of a send that this ingest has carried out.
//!
//! This is only for clients that give each call new message ids. To any other, an equal send may be a new
//! message, and `resends` deals with those. What has been forgotten is stored again.

use std::time::Duration;

use duemq_model::units::Monotonic;
use rustc_hash::FxHashMap;
use twox_hash::XxHash3_64;

use super::message::IncomingMessage;
use crate::context::Context;
use crate::reply::Receipt;

/// A message is remembered for at least this long, or until this many newer ones have come.
/// The count is what a table of 65,536 slots holds.
const GENERATION_TIME: Duration = Duration::from_secs(60);
const GENERATION_LEN: usize = 57_344;

/// A hash of a message's sender, topic, properties and body. It is wide, as a collision would lose a message.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SendHash([u64; 2]);

impl SendHash {
    /// `None` if an equal send from this client may be a new message.
    pub fn of(context: &Context, message: &IncomingMessage) -> Option<SendHash> {
        let request = &message.request;
        let sender = request.sender_key?;
        let parts = [request.topic.as_bytes(), request.body, request.properties.as_bytes()];
        let hash_from = |seed| parts.into_iter().fold(seed, XxHash3_64::oneshot_with_seed);
        let seed = sender ^ context.journal.secret().0;
        Some(SendHash([hash_from(seed), hash_from(!seed)]))
    }
}

/// The receipts of the latest sends, in two generations so that forgetting takes no search.
#[derive(Default)]
pub struct RecentSends {
    newer: FxHashMap<SendHash, Receipt>,
    older: FxHashMap<SendHash, Receipt>,
    /// When `newer` was begun.
    since: Monotonic,
}

impl RecentSends {
    pub(super) fn receipt_of(&self, hash: &SendHash) -> Option<Receipt> {
        self.newer.get(hash).or_else(|| self.older.get(hash)).copied()
    }

    pub(super) fn remember(&mut self, hash: SendHash, receipt: Receipt, now: Monotonic) {
        if self.newer.len() >= GENERATION_LEN {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
            self.since = now;
        }
        self.newer.insert(hash, receipt);
    }

    /// Forgets the older generation once the newer is old enough, which frees its memory too.
    pub(crate) fn expire(&mut self, now: Monotonic) {
        if now - self.since >= GENERATION_TIME {
            self.older = std::mem::take(&mut self.newer);
            self.since = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECEIPT: Receipt = Receipt::NotCancelled { queue_id: 0 };

    #[test]
    fn a_send_is_remembered_for_one_generation_and_forgotten_after_two() {
        let hash = SendHash([1, 1]);
        let mut by_time = RecentSends::default();
        by_time.remember(hash, RECEIPT, Monotonic::default());
        by_time.expire(Monotonic::default() + GENERATION_TIME);
        assert_eq!(by_time.receipt_of(&hash), Some(RECEIPT));
        by_time.expire(Monotonic::default() + 2 * GENERATION_TIME);
        assert_eq!(by_time.receipt_of(&hash), None);

        let mut by_count = RecentSends::default();
        by_count.remember(hash, RECEIPT, Monotonic::default());
        for number in 1..=2 * GENERATION_LEN as u64 {
            assert_eq!(by_count.receipt_of(&hash), Some(RECEIPT));
            by_count.remember(SendHash([number, 0]), RECEIPT, Monotonic::default());
        }
        assert_eq!(by_count.receipt_of(&hash), None);
    }
}
