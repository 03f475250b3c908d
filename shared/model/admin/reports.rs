//! Reports on groups.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

/// One consumer group.
#[derive(Debug, Serialize, Deserialize)]
pub struct GroupReport {
    pub group: String,
    pub members: usize,
    pub can_consume: bool,
    pub can_broadcast: bool,
    pub max_retries: i32,
    pub retry_queues: u16,
    /// Whether it leases each message group in order.
    #[serde(default)]
    pub is_ordered: bool,
    pub lag: u64,
    /// Of that lag, the messages that have open leases.
    #[serde(default)]
    pub leased: u64,
    pub dead_letters: u64,
    /// Listed only if this one group was asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queues: Vec<QueueLag>,
    #[serde(default)]
    pub shared_ids: Vec<SharedId>,
}

/// A client id that several consumers of one group have, so that they all take the same queues.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedId {
    pub client_id: String,
    /// Where the consumers connect from.
    pub addresses: Vec<SocketAddr>,
}

impl SharedId {
    /// What the owner of such consumers should do.
    pub const REMEDY: &str = "Give each its own instance name (setInstanceName in Java, WithInstance in Go).";

    /// The addresses, with commas between them.
    pub fn listed_addresses(&self) -> String {
        self.addresses.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(", ")
    }

    /// What is wrong, without the remedy.
    pub fn describe(&self, group: &str) -> String {
        format!(
            "{} consumers of the group {group} have the client id {:?}, from {}. \
             They take the same queues, so messages are consumed more than once.",
            self.addresses.len(),
            self.client_id,
            self.listed_addresses()
        )
    }
}

/// How far a group is behind in one queue.
#[derive(Debug, Serialize, Deserialize)]
pub struct QueueLag {
    pub topic: String,
    pub queue: u16,
    pub committed: Option<u64>,
    pub end: u64,
    pub lag: u64,
    /// Of that lag, the messages that have open leases. `None` unless the group leases the queue.
    #[serde(default)]
    pub leased: Option<u64>,
}
