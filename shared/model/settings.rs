//! The settings that the core acts on, as plain values. The host reads them from `broker.conf`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// When a write counts as committed: `flushDiskType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// Once it is on the disk.
    Sync,
    /// Once the kernel has it, so that a power cut can lose it.
    Async,
}

/// What happens to a send that asks for a level above the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LevelOverflow {
    /// The message gets the highest level, as in RocketMQ.
    Clamp,
    /// The send is refused.
    Reject,
}

/// When the producer of an open transaction is asked what became of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransactionChecks {
    /// From the send to the first check, unless the message asks for another time.
    pub first_after: Duration,
    /// Between two checks.
    pub interval: Duration,
    /// After this many checks the broker gives up on the transaction.
    pub max: u32,
}

/// The limits on what is sent to one topic. Each is `None` if there is no such limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quotas {
    /// Pending messages, with open transactions.
    pub max_pending: Option<u64>,
    /// The bytes of the messages that are pending or retained.
    pub max_bytes: Option<u64>,
    pub max_delay_ms: Option<u64>,
    pub max_sends_per_second: Option<u64>,
}

impl Quotas {
    /// Whether any of them is checked against a topic's account.
    pub fn need_accounts(&self) -> bool {
        self.max_pending.is_some() || self.max_bytes.is_some()
    }
}
