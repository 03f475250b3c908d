//! The records of the log. `docs/store-format.md` describes their bytes.

pub mod codec;
mod frame;
mod head;
mod size;

use std::net::SocketAddr;

use codec::{stored_as_code, stored_as_fields};
pub use frame::{ALIGNMENT, Prefix, Stored, is_one_harmless_record};
pub use size::RecordSize;

use crate::entry::{IndexId, Parked};
use crate::keys::KeyHash;
use crate::lane::{Lane, Ticket};
use crate::lease::{Extension, Grant, LeaseClock, LeaseTime};
use crate::migration::Claim;
use crate::state::{
    AccountErrors, Brake, ClockMark, Doubts, GroupConfig, Holdings, LevelChange, OffsetHistoryEntry,
    OpenTransaction, Setting, Sweep, TopicConfig, TopicPolicy,
};
use crate::units::{Position, Queue, Time, TopicId};

/// The length of the seal, which is the last record of a full segment.
pub const SEAL_LEN: u64 = 24;

/// One fact in the log. A record borrows its texts and its body from wherever it was read.
#[derive(Clone, Debug, PartialEq)]
pub enum Record<'a> {
    Batch(Batch),
    Seal(Seal),
    /// The whole state as of this position.
    Snapshot {
        time: Time,
        state: &'a [u8],
    },
    Message(Message<'a>),
    Release(Release),
    /// Closes a ticket without delivering its message.
    Close {
        ticket: Ticket,
        time: Time,
        reason: CloseReason,
        /// `None` if damage has taken the message.
        message: Option<ClosedMessage>,
    },
    /// Creates a topic, or changes its settings.
    Topic(TopicConfig),
    /// Commits the next offset that a group will read in a queue.
    Offset {
        group: &'a str,
        queue: Queue,
        offset: u64,
    },
    /// Puts a level table in force.
    Levels(LevelChange),
    /// The entries of an index before `start` have expired.
    Trim {
        index: IndexId,
        start: u64,
        /// In a queue, the bytes of those messages, if they are known.
        bytes: Option<u64>,
    },
    Clock(ClockMark),
    /// Replaces the holds, and what a doubtful clock has left to remember.
    Doubts(Doubts),
    /// Closes a ticket and opens another for the same parked message, in one step.
    Move {
        from: Ticket,
        to: Parked,
        time: Time,
    },
    /// Every earlier message under this key is closed, and the last that were pending were cancelled. A
    /// search for the key can stop here.
    KeyCleared {
        key: KeyHash,
    },
    Sweep(Sweep),
    /// Pauses, throttles or frees a topic.
    Brake(Brake),
    /// Pauses or resumes a lane.
    Pause {
        lane: Lane,
        paused: bool,
    },
    /// Creates a consumer group, or changes its settings.
    Group {
        name: &'a str,
        config: GroupConfig,
    },
    DeleteGroup {
        name: &'a str,
        with_offsets: bool,
    },
    /// Stores a group's SQL filter on a topic. An empty `sql` removes the filter.
    SqlFilter {
        group: &'a str,
        topic: &'a str,
        sql: &'a str,
    },
    /// Follows the half message of a transaction.
    OpenTransaction(OpenTransaction),
    /// Overrides a key of `broker.conf`.
    Setting {
        key: &'a str,
        setting: Setting,
    },
    DeleteTopic(TopicId),
    /// A deleted topic has no pending message left.
    TopicDrained(TopicId),
    /// Removes a dead letter from its queue.
    Tombstone {
        queue: Queue,
        offset: u64,
        size: RecordSize,
    },
    /// Says how a group passes some offsets. The commit that it explains follows it.
    OffsetHistoryEntry {
        group: &'a str,
        queue: Queue,
        entry: OffsetHistoryEntry,
    },
    /// Removes a group's offsets in a topic.
    DeleteOffsets {
        group: &'a str,
        topic: TopicId,
    },
    /// How far the import of one of RocketMQ's stores has got.
    Imported {
        source: u64,
        reached: u64,
    },
    /// Replaces the set of messages that are being exported.
    Claim(Claim),
    /// The tags that a group wants of a topic, as sorted hashes.
    /// An empty list is every tag, and `None` removes the filter.
    TagFilter {
        group: &'a str,
        topic: &'a str,
        tag_hashes: Option<Vec<i32>>,
    },
    /// Gives some messages of a queue to one consumer for a time.
    Lease {
        group: &'a str,
        queue: Queue,
        holder: &'a str,
        grant: Grant,
    },
    /// The group is done with these messages: they are acknowledged, dead letters, or lost.
    SettleLeases {
        group: &'a str,
        queue: Queue,
        offsets: Vec<u64>,
    },
    /// Settles a lease for a cancel that stops its key's retries.
    CancelLease {
        group: &'a str,
        queue: Queue,
        offset: u64,
        time: Time,
    },
    /// Gives leases a new deadline.
    ExtendLeases {
        group: &'a str,
        queue: Queue,
        deadline: LeaseTime,
        extension: Extension,
        offsets: Vec<u64>,
    },
    /// Leaves the group only its offset in the queue. The commit of a reset follows it.
    ForgetLeases {
        group: &'a str,
        queue: Queue,
    },
    LeaseClock(LeaseClock),
    /// Whether the group's consumers are told to lease a topic, if they ask, or to pull it.
    PopMode {
        group: &'a str,
        topic: TopicId,
        is_on: bool,
    },
    /// Precedes the store's first message with a send-once key.
    SendOnceInUse,
    /// Replaces a topic's quotas and retention.
    TopicPolicy {
        topic: TopicId,
        policy: TopicPolicy,
    },
    /// So many more sends to a topic have been refused.
    Refusals {
        topic: TopicId,
        count: u64,
        time: Time,
    },
    /// The broker's retention has passed so many bytes of a topic's messages with send-once keys, in all.
    SendOnceExpired {
        topic: TopicId,
        bytes: u64,
    },
    /// Corrects a topic's account.
    Recount {
        topic: TopicId,
        holdings: Holdings,
    },
    /// Ends a recount, with the errors that have crept in while it ran.
    Recounted(AccountErrors),
}

impl Record<'_> {
    /// The first store format that may hold a `TagFilter`.
    pub const TAG_FILTER_FORMAT: u32 = 4;
    /// The first store format that may hold leases, POP modes and ordered groups.
    pub const LEASE_FORMAT: u32 = 4;
    /// The first store format that may hold send-once keys, and transactions that cancel, replace or move.
    pub const KEYED_FORMAT: u32 = 4;
    /// The first store format that has accounts, and may hold topics' policies.
    pub const ACCOUNT_FORMAT: u32 = 4;

    /// The record that closes a parked message's ticket without delivering it.
    pub fn close(parked: &Parked, time: Time, reason: CloseReason) -> Record<'static> {
        let Parked { ticket, entry } = *parked;
        let message =
            (!entry.is_gap()).then_some(ClosedMessage { topic: entry.queue.topic, size: entry.size });
        Record::Close { ticket, time, reason, message }
    }

    /// The ticket that the record closes.
    #[inline]
    pub fn closed_ticket(&self) -> Option<Ticket> {
        match *self {
            Record::Release(Release { ticket, .. })
            | Record::Close { ticket, .. }
            | Record::Move { from: ticket, .. } => Some(ticket),
            _ => None,
        }
    }

    /// The record without what it tells the accounts, for a store that has none. `None` if it tells them nothing.
    pub fn without_sizes(&self) -> Option<Record<'static>> {
        Some(match *self {
            Record::Release(release) => Record::Release(Release { size: RecordSize::UNKNOWN, ..release }),
            Record::Close { ticket, time, reason, .. } => {
                Record::Close { ticket, time, reason, message: None }
            }
            Record::Trim { index, start, .. } => Record::Trim { index, start, bytes: None },
            Record::Tombstone { queue, offset, .. } => {
                Record::Tombstone { queue, offset, size: RecordSize::UNKNOWN }
            }
            _ => return None,
        })
    }
}

/// What a topic's account has to know of a message whose ticket is closed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClosedMessage {
    pub topic: TopicId,
    pub size: RecordSize,
}
stored_as_fields!(ClosedMessage { topic, size });

/// Opens a run of records that survive a crash together or not at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batch {
    /// The term of the broker that wrote it. A broker without replicas has one term, 0.
    pub epoch: u32,
    /// Bytes from this record's start to the batch's end.
    pub len: u32,
    /// Everything before this position was on the disk when the batch was written.
    pub synced: Position,
}
stored_as_fields!(Batch { epoch, len, synced });

/// The last record of a segment, which says why the segment ended. A seal is written once all before it is on
/// the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seal {
    /// The segment was full.
    Rolled = 1,
    /// Ingest stopped cleanly.
    Stopped = 2,
    /// Ingest found the segment open after a crash.
    Recovered = 3,
}
stored_as_code!(Seal { Rolled, Stopped, Recovered });

/// Why a ticket was closed without a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseReason {
    /// The message's record can no longer be read.
    Damaged = 1,
    Cancelled = 2,
    /// The message's transaction was rolled back.
    RolledBack = 3,
    TopicDeleted = 4,
    /// A later message with the same replace key took its place.
    Replaced = 5,
    /// Another broker will release the message.
    Exported = 6,
    /// The message was a cancel or a move in a transaction, and its commit has carried it out.
    CarriedOut = 7,
    /// The same, but the commit found nothing pending to cancel or move.
    FoundNothing = 8,
}
stored_as_code!(CloseReason {
    Damaged,
    Cancelled,
    RolledBack,
    TopicDeleted,
    Replaced,
    Exported,
    CarriedOut,
    FoundNothing
});

/// Where a message goes when it is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// Straight into its queue, at this offset.
    Queued { offset: u64 },
    /// Into a lane, until a release gives it an offset in its queue.
    Parked { ticket: Ticket, due: Time },
}

/// A message as its producer sent it, with the place that the broker gave it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message<'a> {
    pub queue: Queue,
    pub placement: Placement,
    /// When the broker stored the message.
    pub stored: Time,
    /// When the producer made the message, by the producer's clock.
    pub born_millis: i64,
    pub born_host: SocketAddr,
    /// The application's own flag, which the broker only passes on.
    pub flag: i32,
    /// RocketMQ's bits for compression and transactions.
    pub sys_flag: i32,
    pub reconsume_times: i32,
    /// The hash of the message's tag, as `properties::tag_hash` gives it.
    pub tag_hash: i32,
    pub properties: &'a str,
    pub body: &'a [u8],
}

/// Closes a ticket and gives the parked message its place in a queue, in one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Release {
    pub ticket: Ticket,
    /// The position of the parked message.
    pub parked: Position,
    pub queue: Queue,
    pub offset: u64,
    pub tag_hash: i32,
    pub due: Time,
    /// When the message was released.
    pub time: Time,
    /// The size of the parked message's record.
    pub size: RecordSize,
}
