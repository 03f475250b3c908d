//! Tells most new send-once keys from those that the log has, without a look at the disk.
//!
//! The filter is read from the key index after a start, and again whenever it is full. That also rids it of
//! the keys that have expired.

use duemq_model::keys::KeyHash;
use duemq_model::record::Record;
use duemq_model::send_once::KeyFilter;
use duemq_model::units::Position;

use super::Journal;
use crate::ports::{Outputs, StoreRequest};

/// A filter that cannot be read for long begins anew after so many keys.
const MAX_LATER_KEYS: u64 = 1 << 20;

pub(super) struct SendOnceKeys {
    /// `None` until it is read, or until the store's first key.
    filter: Option<KeyFilter>,
    next_filter: Option<NextFilter>,
    min_capacity: u64,
}

/// A filter that a background task is to read.
struct NextFilter {
    /// The task reads the keys before this position.
    sorted: Position,
    later_keys: Vec<KeyHash>,
    is_being_read: bool,
}

impl NextFilter {
    fn of_keys_before(sorted: Position) -> NextFilter {
        NextFilter { sorted, later_keys: Vec::new(), is_being_read: false }
    }
}

impl SendOnceKeys {
    /// `older_keys_end` is where the journal starts, if the log has keys before that.
    pub fn new(older_keys_end: Option<Position>, min_capacity: u64) -> SendOnceKeys {
        SendOnceKeys {
            filter: None,
            next_filter: older_keys_end.map(NextFilter::of_keys_before),
            min_capacity,
        }
    }
}

impl Journal {
    /// False only if no message in the log has this send-once key.
    pub fn may_have_send_once_key(&self, key: KeyHash) -> bool {
        self.state.has_send_once_keys
            && self.send_once_keys.filter.as_ref().is_none_or(|filter| filter.may_contain(key))
    }

    /// Comes before a message with a send-once key is appended.
    pub fn begin_send_once_keys(&mut self) {
        if !self.state.has_send_once_keys {
            self.append_twice(&Record::SendOnceInUse);
            self.send_once_keys.filter = Some(KeyFilter::with_capacity(self.send_once_keys.min_capacity));
        }
    }

    /// Takes the key of the message that has just been appended at `position`.
    pub fn note_send_once_key(&mut self, key: KeyHash, position: Position) {
        self.recent_keys.note_send_once(key, position);
        let SendOnceKeys { filter, next_filter, .. } = &mut self.send_once_keys;
        if let Some(filter) = filter {
            filter.insert(key);
        }
        if let Some(next) = next_filter {
            next.later_keys.push(key);
        }
    }

    /// Has a filter read, if there is none or it is full.
    pub fn renew_key_filter(&mut self, outputs: &mut dyn Outputs) {
        let keys = &mut self.send_once_keys;
        if keys.filter.as_ref().is_some_and(KeyFilter::is_full) {
            keys.next_filter.get_or_insert_with(|| NextFilter::of_keys_before(self.segment.end()));
        }
        if let Some(next) = keys.next_filter.as_mut().filter(|next| !next.is_being_read) {
            next.is_being_read = true;
            outputs.ask_store(StoreRequest::LoadKeyFilter {
                sorted: next.sorted,
                min_capacity: keys.min_capacity,
            });
        }
    }

    /// Without a filter, the next tick asks again.
    pub fn take_key_filter(&mut self, loaded: Option<KeyFilter>) {
        let keys = &mut self.send_once_keys;
        let next = keys.next_filter.take().expect("a filter was asked for");
        let Some(mut filter) = loaded else {
            // The keys so far will be in the index too, so they need not be kept.
            keys.next_filter = Some(match next.later_keys.len() as u64 > MAX_LATER_KEYS {
                true => NextFilter::of_keys_before(self.segment.end()),
                false => NextFilter { is_being_read: false, ..next },
            });
            return;
        };
        for key in next.later_keys {
            filter.insert(key);
        }
        keys.filter = Some(filter);
    }
}
