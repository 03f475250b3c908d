//! What `duemq why` asks of ingest, because it is not in the log.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::admin::SharedId;
use crate::units::{Queue, Time};

/// The most groups that one `GroupDiagnosticsRequest` gets.
pub const GROUPS_PER_RESPONSE: usize = 50;
/// How many of the latest refused sends ingest remembers.
pub const REFUSED_SENDS_KEPT: usize = 4096;

/// How a user names the message that they look for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum MessageName {
    /// Either of a message's ids.
    Id(String),
    /// For refused sends, an empty topic stands for any.
    Key { topic: String, key: String },
}

/// A send that ingest refused, and so is not in the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RefusedSend {
    pub time: Time,
    pub from: SocketAddr,
    pub topic: String,
    pub cause: String,
}

/// Asks how groups read a queue.
#[derive(Debug, Serialize, Deserialize)]
pub struct GroupDiagnosticsRequest {
    pub queue: Queue,
    /// Without a name, all groups that pull from the queue, subscribe to its topic or have an offset there.
    pub group: Option<String>,
}

/// How one group reads one queue.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GroupDiagnostics {
    pub group: String,
    pub broadcasts: bool,
    /// Whether the group has pull consumers, which commit when their application says.
    pub commits_by_itself: bool,
    /// One for each different way in which the members subscribe to the topic, or do not.
    #[serde(rename = "factions")]
    pub subscriptions: Vec<SubscriptionVariant>,
    pub puller: Option<Puller>,
    /// The latest time that access control kept the group from the topic.
    #[serde(default)]
    pub denied: Option<DeniedGroup>,
    #[serde(default)]
    pub shared_ids: Vec<SharedId>,
    /// The group's receives that wait for a message of the topic.
    #[serde(default)]
    pub waiting_receives: usize,
}

/// The members of a group that subscribe to a topic in the same way.
#[derive(Debug, Serialize, Deserialize)]
pub struct SubscriptionVariant {
    /// `None` for members that do not subscribe to the topic.
    pub subscription: Option<Selection>,
    /// The ids of the first few such members.
    pub clients: Vec<String>,
}

/// The filter of a subscription.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// Empty if the expression is too long to report.
    pub expression: String,
    pub is_sql: bool,
}

/// The client that last pulled from the queue, while it is connected.
#[derive(Debug, Serialize, Deserialize)]
pub struct Puller {
    pub client: String,
    /// The client has been given the messages from this offset up to `reached`.
    pub first: u64,
    pub reached: u64,
    /// How long the group's offset has stood still with messages handed out.
    #[serde(rename = "standing_ms")]
    pub stalled_ms: u64,
}

/// A request that access control refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeniedGroup {
    pub time: Time,
    pub from: SocketAddr,
    pub cause: String,
}

/// What `duemq why` or `duemq doctor` found on the broker's own host, for a command that runs elsewhere.
#[derive(Debug, Serialize, Deserialize)]
pub struct InquiryResponse {
    pub json: serde_json::Value,
    pub text: String,
}
