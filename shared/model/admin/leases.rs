//! Taking single messages for a time, and settling them. Each body is JSON.
//!
//! A refusal of a whole request has the usual result codes, and its cause in the remark. Every response
//! waits until what it tells of is committed.

use serde::{Deserialize, Serialize};

/// The body of a `RECEIVE`, which leases messages from any of a topic's queues.
///
/// The response is a success even if no message came in time. Its body has the records, as that of a pull.
/// Its field [`Lease::FIELD`] is a JSON array with one [`Lease`] for each record, in the same order.
///
/// The group's retry topic is served too, as it holds replayed dead letters and the retries from when the
/// group pulled. Such a record shows the topic that it first came from, which may be another of the group's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReceiveRequest {
    pub group: String,
    pub topic: String,
    /// Tags with `||` between them, or SQL92. Empty or `*` is every message.
    pub filter: String,
    pub is_sql: bool,
    /// From 1. More than `limits::MESSAGES_PER_RECEIVE` counts as that.
    pub max_messages: usize,
    /// How long each lease lasts: from 1 to `limits::MAX_LEASE`.
    pub invisible_ms: u64,
    /// How long to wait for a first message. More than `limits::MAX_HOLD` counts as that.
    pub wait_ms: u64,
    /// Gives out a message only when all before it in its message group are settled.
    /// A group that is set to `consumeMessageOrderly` is served so whatever this says.
    pub is_ordered: bool,
    /// The consumer's client id, which `duemq why` shows.
    pub holder: String,
    /// A receive that repeats this id says that the response to the earlier one was lost. The earlier leases
    /// end at once and count no attempt, and this receive is the first in line for their messages.
    pub attempt_id: Option<String>,
    /// Names the receive among those that wait on its connection, so that it can be withdrawn.
    pub wait_id: Option<u64>,
    /// Asks for no message, and ends the wait that has this `wait_id`, because its consumer has gone.
    pub is_withdrawal: bool,
}

/// One message's lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    /// Opaque ASCII without spaces. It stays the same when the lease is extended, and is valid until the
    /// message is settled or given out again.
    pub handle: String,
    /// 1 for the first delivery.
    pub attempt: u32,
    /// When the lease ends, in milliseconds since 1970.
    pub deadline_ms: i64,
    /// When the message was due, if it was delayed.
    pub due_ms: Option<i64>,
}

impl Lease {
    /// The field of the response to a `RECEIVE` that lists the leases.
    pub const FIELD: &str = "leases";
}

/// The body of a `SETTLE`, which does one thing to up to `limits::HANDLES_PER_REQUEST` leases of a group.
///
/// The response's body is a JSON array with one [`LeaseStatus`] for each handle, in the same order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SettleRequest {
    pub group: String,
    pub handles: Vec<String>,
    pub action: LeaseAction,
}

/// What a consumer does with a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeaseAction {
    /// The message is consumed, and never returns.
    Acknowledge,
    /// The lease ends this long from now, up to `limits::MAX_LEASE`. Zero returns the message at once.
    Extend {
        invisible_ms: u64,
        /// The next delivery has the same attempt as this one.
        is_uncounted: bool,
    },
    /// The message never returns, and is copied to the group's dead letters within moments.
    DeadLetter,
}

/// What became of one handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LeaseStatus {
    Done,
    /// Nothing was done, as the message is settled already or has expired. A repeated request gets this.
    Settled,
    /// Nothing was done, as the message has been given out again, or will be after a reset.
    /// An acknowledgement gets this too if the message has become a dead letter.
    Stale,
    /// Nothing was done, as this broker never gave the handle to this group.
    Invalid,
}
