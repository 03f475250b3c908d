//! Leases: a consumer has single messages for a time, in place of a whole queue.
//!
//! This module has what the records say of them. `state::Leases` is what those add up to.

mod clock;
mod handle;

use std::ops::Range;

pub use clock::{LeaseClock, LeaseTime};
pub use handle::{Handle, HandleSigner};
use twox_hash::XxHash3_64;

use crate::properties::{self, MESSAGE_GROUP};
use crate::record::codec::{stored_as_code, stored_as_fields};

/// Tells one delivery of a message from its others. The messages of one receive share it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeaseId {
    /// When the lease was given, by the wall clock.
    pub given_millis: i64,
    /// A random number of 31 bits.
    pub nonce: u32,
}
stored_as_fields!(LeaseId { given_millis, nonce });

/// What becomes of a message when its lease ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnExpiry {
    NextAttempt = 1,
    /// Its consumer has asked for this attempt not to count.
    SameAttempt = 2,
    /// This is its last attempt.
    DeadLetter = 3,
    /// Its consumer has given it up, so it is a dead letter that has yet to be copied.
    GivenUp = 4,
}
stored_as_code!(OnExpiry { NextAttempt, SameAttempt, DeadLetter, GivenUp });

impl OnExpiry {
    pub fn is_final(self) -> bool {
        matches!(self, OnExpiry::DeadLetter | OnExpiry::GivenUp)
    }
}

/// The hash of a message group. Of a queue's messages with one key, one is out at a time.
///
/// Two message groups with one hash wait for each other, which keeps the order of both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrderKey(pub u32);
stored_as_fields!(OrderKey { 0 });

impl OrderKey {
    /// For a message that waits for no other.
    pub const UNORDERED: OrderKey = OrderKey(0);

    /// Messages without a message group share one key, and so keep the order of their queue.
    pub fn of(properties: &str) -> OrderKey {
        let message_group = properties::get(properties, MESSAGE_GROUP).unwrap_or_default();
        OrderKey((hash_of(message_group) as u32).max(1))
    }
}

/// A hash that is the same in every process and release.
pub fn hash_of(text: &str) -> u64 {
    XxHash3_64::oneshot(text.as_bytes())
}

/// What one receive takes of one queue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// The new offsets that the group has looked at.
    /// Its filter has left out those that are not in `messages`.
    pub passed: Range<u64>,
    pub id: LeaseId,
    pub deadline: LeaseTime,
    pub messages: Vec<GrantedMessage>,
}
stored_as_fields!(Grant { passed, id, deadline, messages });

/// One message of a grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GrantedMessage {
    pub offset: u64,
    /// 1 for the first delivery. With 0 the message is not given out, and waits for those before it.
    pub attempt: u32,
    pub key: OrderKey,
    pub is_last_attempt: bool,
}
stored_as_fields!(GrantedMessage { offset, attempt, key, is_last_attempt });

/// What a new deadline changes besides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Plain = 1,
    Uncounted = 2,
    GiveUp = 3,
}
stored_as_code!(Extension { Plain, Uncounted, GiveUp });
