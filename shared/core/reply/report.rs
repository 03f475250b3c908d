//! The reports that admin tools ask for.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;

use duemq_model::admin::{ActionResult, GroupReport, PendingMessage, QueueLag, TopicReport};
use duemq_model::state::{GroupConfig, TopicConfig};
use duemq_model::units::{Position, Queue, Time};

use crate::command::{ConsumeSettings, NamedQueue};

/// A report is a `Begin`, any number of rows and an `End`, unless its connection closes first.
///
/// The state may change between two rows. Reports for different callers may overlap, even on one connection.
#[derive(Debug)]
pub enum ReportPart<'a> {
    Begin(ReportKind),
    Row(ReportRow<'a>),
    End,
}

/// What a report is, with all that comes before its rows.
#[derive(Debug)]
pub enum ReportKind {
    /// Rows of `ReportRow::TopicConfig`.
    TopicConfigs(DataVersion),
    /// Rows of `ReportRow::Topic`.
    Topics,
    /// Rows of `ReportRow::GroupConfig`.
    GroupConfigs(DataVersion),
    /// Rows of `ReportRow::Group`.
    Groups,
    /// One group, whose queues follow as rows of `ReportRow::QueueLag`.
    Group(GroupReport),
    /// Rows of `ReportRow::QueueOffset`, with the messages a second that the group
    /// was given in the last minute.
    GroupOffsets { per_second: f64 },
    /// Rows of `ReportRow::GroupProgress`, with the sum of their queues' ends less their offsets.
    BrokerOffsets { total_lag: u64 },
    /// Rows of `ReportRow::ProducerGroup`.
    Producers,
    /// The counts of a search, whose pending messages follow as rows of `ReportRow::Pending`.
    FoundMessages(ActionResult),
    /// Rows of `ReportRow::LockedQueue`.
    LockedQueues,
}

#[derive(Debug)]
pub enum ReportRow<'a> {
    TopicConfig(&'a TopicConfig),
    Topic(&'a TopicReport),
    GroupConfig { name: &'a str, config: GroupConfig },
    Group(GroupReport),
    QueueLag(QueueLag),
    QueueOffset { topic: &'a str, progress: QueueProgress },
    GroupProgress(GroupProgress),
    ProducerGroup { name: &'a str, connections: Vec<ClientConnection<'a>> },
    Pending(PendingMessage),
    LockedQueue(&'a NamedQueue),
}

/// A moment in the broker's history. It advances with every change to anything.
#[derive(Clone, Copy, Debug)]
pub struct DataVersion {
    pub committed: Position,
    pub time: Time,
}

#[derive(Debug)]
pub struct QueueBounds {
    pub offsets: Range<u64>,
    /// When the newest message entered the queue.
    pub last_time: Option<Time>,
}

/// The members of a consumer group that is online.
#[derive(Debug)]
pub struct Consumers<'a> {
    pub settings: ConsumeSettings,
    /// By topic.
    pub subscriptions: BTreeMap<&'a str, SubscriptionInForce<'a>>,
    pub connections: Vec<ClientConnection<'a>>,
}

#[derive(Debug)]
pub struct SubscriptionInForce<'a> {
    pub expression: &'a str,
    pub is_sql: bool,
    pub version: i64,
}

/// One member of a group.
#[derive(Debug)]
pub struct ClientConnection<'a> {
    pub client_id: &'a str,
    pub address: Option<SocketAddr>,
    pub language: &'a str,
    pub version: i32,
    pub last_heartbeat: Time,
}

/// How far one group has got in each of its topics.
#[derive(Debug)]
pub struct GroupProgress {
    pub group: String,
    pub topics: Vec<TopicProgress>,
}

#[derive(Debug)]
pub struct TopicProgress {
    pub topic: String,
    /// The messages a second that the group was given in the last minute.
    pub per_second: f64,
    pub queues: Vec<QueueProgress>,
}

#[derive(Debug)]
pub struct QueueProgress {
    pub queue: Queue,
    pub end: u64,
    pub committed: Option<u64>,
    /// When the last message that the group has consumed entered the queue.
    pub last_consumed: Option<Time>,
}
