//! The reports that admin tools ask for.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;

use duemq_model::admin::{ActionResult, GroupReport, PendingMessage, QueueLag, TopicReport};
use duemq_model::lane::Lane;
use duemq_model::state::{GroupConfig, TopicConfig};
use duemq_model::units::{Position, Time};

use crate::command::{ConsumeSettings, NamedQueue};

/// The windows in which messages are counted: a minute, an hour and a day.
pub const RATE_WINDOW_SECONDS: [u64; 3] = [60, 3600, 86_400];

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
    /// consumed in the last minute.
    GroupOffsets { per_second: f64 },
    /// The counts of a search, whose pending messages follow as rows of `ReportRow::Pending`.
    FoundMessages(ActionResult),
    /// Rows of `ReportRow::LockedQueue`.
    LockedQueues,
}

#[derive(Debug)]
pub enum ReportRow<'a> {
    TopicConfig(&'a TopicConfig),
    Topic(&'a TopicReport),
    GroupConfig {
        name: &'a str,
        config: GroupConfig,
    },
    Group(GroupReport),
    QueueLag(QueueLag),
    QueueOffset {
        topic: &'a str,
        queue_id: u16,
        end: u64,
        committed: Option<u64>,
        /// When the last message that the group has consumed entered the queue.
        last_consumed: Option<Time>,
    },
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
}

/// The state of the broker as a whole.
#[derive(Debug)]
pub struct RuntimeReport {
    pub started_millis: u64,
    /// Over the last minute.
    pub entered_per_second: f64,
    pub consumed_per_second: f64,
    pub totals: DailyTotals,
    pub disk_used_percent: u64,
    pub committed: Position,
    pub unindexed_bytes: u64,
    /// Open transactions are not among these.
    pub pending_messages: u64,
    pub pending_timers: u64,
    pub open_transactions: u64,
    /// For each level, the offsets from its first open ticket to its end.
    pub levels: Vec<(Lane, Range<u64>)>,
}

/// Messages since ingest started, up to two local midnights and up to now.
#[derive(Clone, Copy, Debug, Default)]
pub struct DailyTotals {
    pub by_yesterday_morning: Totals,
    pub by_this_morning: Totals,
    pub by_now: Totals,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub entered: u64,
    pub consumed: u64,
}
