//! What ingest and its own gateway say to each other about a request that needs several brokers.
//!
//! | Request | From | Content |
//! |---|---|---|
//! | `TAKE_HAND_OVERS` | The gateway | Nothing. The hand-overs come on this connection from then on |
//! | `HAND_OVER` | Ingest, one-way | [`HEADER`] and an `OnBehalfOf`. The body is that of a batch |
//! | `END_HAND_OVER` | The gateway | [`NUMBER`]. The body is an [`Outcome`] |
//!
//! Ingest takes the gateway's two only on the socket in the runtime directory.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

/// The field with a [`Header`], in JSON.
pub const HEADER: &str = "header";
/// The field with a hand-over's number. The gateway's sends to its own broker for one have it too.
pub const NUMBER: &str = "@handOver";

/// What a hand-over's messages have in common. Most of it is from the header of their send.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub number: u64,
    /// When ingest answers "busy", in microseconds since the host's boot.
    pub give_up_at: i64,
    pub is_batch: bool,
    /// The one message is the request of a transaction that is being committed.
    /// It is for the other brokers only.
    pub is_commit: bool,
    /// The address in the offset ids of the broker that hands over.
    pub store_host: SocketAddr,
    /// Whether that broker has the topic.
    pub has_topic: bool,
    pub topic: String,
    pub queue_id: i32,
    pub queues_if_new: u16,
    pub sys_flag: i32,
    pub born_millis: i64,
    pub reconsume_times: i32,
    pub max_reconsume_times: Option<i32>,
}

/// What the gateway has made of a hand-over. `duemq_core::HandOverOutcome` explains each.
#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Alone,
    Sent {
        offset_ids: String,
        queue_id: u16,
        offset: u64,
        repeat_of: Option<String>,
        recall_handle: Option<String>,
    },
    Removed {
        count: u64,
    },
    /// `code` is a result code of remoting, or one of those that only a gateway gets.
    Refused {
        code: i32,
        cause: String,
    },
}
