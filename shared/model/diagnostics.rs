//! What `duemq why` asks of ingest, because it is not in the log.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::admin::SharedId;
use crate::units::{Queue, Time};

pub const GROUPS_PER_RESPONSE: usize = 50;
/// How many of the latest refused sends ingest remembers.
pub const REFUSED_SENDS_KEPT: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum MessageName {
    /// Either of a message's ids.
    Id(String),
    Key {
        topic: String,
        key: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefusedSend {
    pub time: Time,
    pub from: SocketAddr,
    pub topic: String,
    pub cause: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GroupDiagnosticsRequest {
    pub queue: Queue,
    /// Without one, all that pull from the queue, or subscribe to its topic or have an offset there.
    pub group: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GroupDiagnostics {
    pub group: String,
    pub broadcasts: bool,
    /// It has pull consumers, which commit when their application says.
    pub commits_by_itself: bool,
    /// One for each different way in which its members subscribe to the topic, or do not.
    #[serde(rename = "factions")]
    pub subscriptions: Vec<SubscriptionVariant>,
    pub puller: Option<Puller>,
    /// The ACL has lately kept it from the topic.
    #[serde(default)]
    pub denied: Option<Denial>,
    #[serde(default)]
    pub shared_ids: Vec<SharedId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SubscriptionVariant {
    pub subscription: Option<Selection>,
    /// The first few.
    pub clients: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// Empty if it is too long to tell.
    pub expression: String,
    pub is_sql: bool,
}

/// The client that last pulled from the queue, while it is connected.
#[derive(Debug, Serialize, Deserialize)]
pub struct Puller {
    pub client: String,
    /// It has been given the messages from the one offset up to the other.
    pub first: u64,
    pub reached: u64,
    /// How long the group's offset has stood still with messages handed out.
    #[serde(rename = "standing_ms")]
    pub stalled_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Denial {
    pub time: Time,
    pub from: SocketAddr,
    pub cause: String,
}

/// The answer of `duemq why` or `duemq doctor` on the broker's own host, to one that runs elsewhere.
#[derive(Debug, Serialize, Deserialize)]
pub struct InquiryResponse {
    pub json: serde_json::Value,
    pub text: String,
}
