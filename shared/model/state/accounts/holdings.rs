//! What a topic has on the disk.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::lane::Lane;
use crate::record::codec::stored_as_fields;

/// Some messages, and the bytes of their records.
///
/// The numbers are signed, so that a recount can add what has changed while it ran to what it has found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    messages: i64,
    bytes: i64,
}
stored_as_fields!(Amount { messages, bytes });

impl Amount {
    #[inline]
    pub fn new(messages: u64, bytes: u64) -> Amount {
        Amount { messages: messages as i64, bytes: bytes as i64 }
    }

    #[inline]
    pub fn messages(self) -> u64 {
        self.messages.max(0) as u64
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        self.bytes.max(0) as u64
    }

    /// So many of these messages, if they are of average size.
    pub(super) fn average_part(self, messages: u64) -> Amount {
        let share = u128::from(self.bytes()) * u128::from(messages) / u128::from(self.messages().max(1));
        Amount::new(messages, self.bytes().min(share as u64))
    }
}

impl Add for Amount {
    type Output = Amount;

    #[inline]
    fn add(self, other: Amount) -> Amount {
        Amount {
            messages: self.messages.wrapping_add(other.messages),
            bytes: self.bytes.wrapping_add(other.bytes),
        }
    }
}

impl Sub for Amount {
    type Output = Amount;

    #[inline]
    fn sub(self, other: Amount) -> Amount {
        Amount {
            messages: self.messages.wrapping_sub(other.messages),
            bytes: self.bytes.wrapping_sub(other.bytes),
        }
    }
}

/// The messages that the log has to keep for a topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holdings {
    pub pending: Amount,
    /// The half messages of open transactions.
    pub uncommitted: Amount,
    /// The messages in the topic's queues.
    pub retained: Amount,
}
stored_as_fields!(Holdings { pending, uncommitted, retained });

impl Holdings {
    /// Where the messages of a lane count.
    #[inline]
    pub fn parked_in(&mut self, lane: Lane) -> &mut Amount {
        if lane == Lane::HALF { &mut self.uncommitted } else { &mut self.pending }
    }

    /// The messages that have an open ticket.
    #[inline]
    pub fn parked(&self) -> Amount {
        self.pending + self.uncommitted
    }

    /// The bytes of all the messages.
    #[inline]
    pub fn bytes(&self) -> u64 {
        (self.parked() + self.retained).bytes()
    }

    /// These holdings, with the changes that lead from `before` to `after`.
    pub fn changed_like(self, before: Holdings, after: Holdings) -> Holdings {
        Holdings {
            pending: self.pending + after.pending - before.pending,
            uncommitted: self.uncommitted + after.uncommitted - before.uncommitted,
            retained: self.retained + after.retained - before.retained,
        }
    }
}
