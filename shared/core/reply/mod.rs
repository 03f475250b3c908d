//! What the core tells clients, in no protocol's terms.

mod leases;
mod push;
mod report;
mod statistics;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use duemq_model::admin::{
    ActionResult, BrakeSet, ClockAccepted, HoldsReport, LaneRange, LevelsReport, MessageDetails, ScanResponse,
};
use duemq_model::deliverable::{Deliverable, LogRead};
use duemq_model::diagnostics::{GroupDiagnostics, RefusedSend};
use duemq_model::levels::LevelTable;
use duemq_model::migration::Claim;
use duemq_model::state::{GroupConfig, Setting, TopicConfig, Topics};
use duemq_model::units::{Position, Queue, Time};

pub use leases::{Assignment, GivenLease, Received, Settled};
pub use push::{HandedKind, HandedRequest, Push, RelayedRequest, RelayedResponse};
pub use report::{
    ClientConnection, Consumers, DataVersion, GroupProgress, QueueBounds, QueueProgress, ReportKind,
    ReportPart, ReportRow, SubscriptionInForce, TopicProgress,
};
pub use statistics::{
    DailyTotals, RATE_WINDOW_SECONDS, RECENT_WINDOW_SECONDS, Rate, RuntimeReport, SendTimesReport, Totals,
    TrafficReport,
};

use crate::error::Error;
use crate::metadata::routes::BrokerRoute;

/// The one reply to a command. `Command` says which command gets which.
#[derive(Debug)]
pub enum Reply<'a> {
    /// A success with nothing to tell.
    Done,
    Refused(&'a Error),
    /// One part of a reply that is made in steps, because it can be megabytes long.
    /// Only the gate of `ReportPart::End` counts.
    Report(ReportPart<'a>),

    Sent(Sent<'a>),
    SentByGateway(&'a SentByGateway),
    /// The message with this client's id will never arrive.
    Recalled {
        id: &'a str,
    },
    Acted(ActionResult),
    LaneRanges(Vec<LaneRange>),
    Scanned(ScanResponse),
    Described(Vec<MessageDetails>),
    BrakeSet(BrakeSet),
    Levels(LevelsReport),
    ClockAccepted(ClockAccepted),
    Holds(HoldsReport),

    Pulled(Pulled<'a>),
    Offset(u64),
    /// When the oldest message of a queue got there. `None` if the queue is empty.
    EarliestTime(Option<Time>),
    OffsetsReset(NewOffsets<'a>),
    /// How many of them were still there.
    DeadLettersRemoved(u64),
    /// Exactly one.
    Message(Messages<'a>),
    /// At least one, with the time and the committed position of the search.
    QueryResult {
        messages: Messages<'a>,
        version: DataVersion,
    },

    Received(Received<'a>),
    Settled(Settled),
    HasMessages(bool),
    Peeked(Messages<'a>),
    WaitingReceives(usize),
    Assignment(Assignment<'a>),

    /// The client ids of a group's members.
    Members(Vec<&'a str>),
    /// What the client to which the request was passed on has responded.
    Relayed(RelayedResponse<'a>),
    GroupConfig {
        name: &'a str,
        config: GroupConfig,
    },
    Consumers(Consumers<'a>),
    Producers(Vec<ClientConnection<'a>>),
    GroupNames(BTreeSet<&'a str>),

    TopicConfig(&'a TopicConfig),
    /// One entry for each queue, by id, and the messages a second that entered the topic in the last minute.
    TopicOffsets {
        topic: &'a str,
        queues: Vec<QueueBounds>,
        per_second: f64,
    },
    /// One for each of `RATE_WINDOW_SECONDS`.
    Rates([Rate; 3]),
    /// The brokers that have a topic, by name. There is at least one.
    Route(Vec<BrokerRoute>),
    /// The address of each broker in the cluster, by name.
    Cluster(BTreeMap<&'a str, String>),
    TopicNames(Vec<&'a str>),
    SystemTopics(Vec<String>),
    /// The brokers on which a topic is ordered. There is at least one.
    OrderedQueues(Vec<BrokerRoute>),
    /// How many topics the broker has, whose routes all follow the change.
    RoutesChanged {
        count: usize,
    },

    /// What the log adds to the settings that the shell has.
    Settings {
        levels: &'a LevelTable,
        stored: &'a BTreeMap<String, Setting>,
        version: DataVersion,
    },
    Runtime(Box<RuntimeReport>),
    StoreUpgraded {
        old_format: u32,
    },
    /// How far the import has got.
    Imported {
        reached: u64,
    },
    /// The claim as it is now.
    Claim(&'a Claim),
    /// Newest first.
    RefusedSends(Vec<&'a RefusedSend>),
    GroupDiagnostics(Vec<GroupDiagnostics>),
    Inquiry(&'a [u8]),
}

/// The reply to a send.
#[derive(Debug)]
pub struct Sent<'a> {
    /// The topic that took the messages.
    /// A retry that has had all its attempts goes to the dead letters instead.
    pub topic: &'a str,
    /// One for each message of the send.
    pub receipts: &'a [Receipt],
    /// The client's id of the first message, for each receipt that is `Repeated`.
    pub first_ids: &'a [String],
    pub is_batch: bool,
    /// For a single message that can be recalled, the id that its client gave it, which may be empty.
    /// Its handle is made from that and its receipt.
    pub recallable: Option<&'a str>,
    /// The producer acts on this reply, as after a cancel or a transaction's send, so
    /// it always waits for a commit.
    pub(crate) must_be_durable: bool,
}

/// The reply to a send that was handed over. It tells of the brokers that have stored the messages.
#[derive(Debug)]
pub struct SentByGateway {
    /// The offset id of each message, with commas between them.
    pub offset_ids: String,
    /// This and `offset` are those of the first message.
    pub queue_id: u16,
    /// For a cancel or a move, how many messages it took on all brokers.
    pub offset: u64,
    /// For a repeat, the id of the first message.
    pub repeat_of: Option<String>,
    pub recall_handle: Option<String>,
}

/// What became of one message of a send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    Stored {
        position: Position,
        queue: Queue,
        /// In its queue, or for a parked message, in its lane.
        offset: u64,
        /// `None` for a message that is in its queue already. For a transaction, the time of its first check.
        due: Option<Time>,
    },
    /// A cancel, which is not stored itself. With a `count` of zero, the messages had been cancelled before.
    Cancelled { position: Position, queue_id: u16, count: u64 },
    /// A move, which is not stored itself. `position` is that of the first message that it moved.
    Moved { position: Position, queue_id: u16, count: u64, due: Time },
    /// A message with the send-once key of an earlier one. The fields are those of that one's `Stored`.
    Repeated { position: Position, queue: Queue, offset: u64, due: Option<Time> },
    /// A cancel or a move that was too late or found nothing, in a batch whose other messages took effect.
    NotCancelled { queue_id: u16 },
}

/// The reply to a pull.
#[derive(Debug)]
pub struct Pulled<'a> {
    pub status: PullStatus,
    /// Where the consumer should go on.
    pub next_offset: u64,
    /// The offsets of the queue that can be read now.
    pub readable: Range<u64>,
    pub messages: Messages<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullStatus {
    Found,
    /// The filter left out every message that was examined, and more may follow.
    NoMatch,
    NothingNew,
    /// The offset has expired, or is beyond the queue's end.
    OffsetOutOfRange,
    TopicDeleted,
}

/// Messages that are whole and in memory. The adapter copies their bodies straight from the log's map.
#[derive(Clone, Copy)]
pub struct Messages<'a> {
    pub(crate) positions: &'a [Position],
    pub(crate) log: &'a dyn LogRead,
    /// For the names of the messages' topics.
    pub topics: &'a Topics,
}

impl<'a> Messages<'a> {
    pub fn iter(&self) -> impl Iterator<Item = Deliverable<'a>> + use<'a> {
        let log = self.log;
        self.positions.iter().filter_map(move |&position| Deliverable::at(log, position))
    }
}

impl std::fmt::Debug for Messages<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.positions.fmt(f)
    }
}

/// Where a reset has put a group in a topic.
#[derive(Clone, Copy, Debug)]
pub struct NewOffsets<'a> {
    pub topic: &'a str,
    /// By queue id.
    pub offsets: &'a [(u16, u64)],
}
