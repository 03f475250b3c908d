//! The kinds of request that wait for the delivery process or for a message.

use duemq_model::admin::{LaneRange, RemoveDeadLetters};
use duemq_model::entry::IndexId;
use duemq_model::link::{Filter, Job};
use duemq_model::units::{MIB, Monotonic, Position, Time, TopicId};

use crate::access::Principal;
use crate::consume::{DirectConsumption, LeaseRead, PendingReset, PendingSendBack};
use crate::produce::PendingCheck;
use crate::reports::{BrokerOffsetsQuery, GroupOffsetsQuery, RuntimeQuery, TopicOffsetsQuery};
use crate::statistics::GroupMeters;

/// About what any waiting request takes in memory.
const BASE_BYTES: usize = 512;

/// A request that is suspended. The first four kinds have their job made anew each time they are ready.
pub enum PendingRequest {
    Pull(PendingPull),
    /// For the first entry at or after `time`, or with `or_before`, the last before it.
    SearchOffset {
        index: IndexId,
        /// How far consumers could read when the request came. The search goes at least that far.
        visible_end: u64,
        time: Time,
        or_before: bool,
    },
    /// For the next due time in each lane.
    Levels,
    Scan {
        range: LaneRange,
        topic: Option<TopicId>,
    },
    /// A read for leases, which the broker makes itself.
    Lease(Box<LeaseRead>),
    /// Any job. It is handed out once the log is committed up to `after`.
    Read {
        job: Job,
        after: Position,
        purpose: Box<ReadPurpose>,
    },
}

/// What is done with the outcome of a `PendingRequest::Read`.
pub enum ReadPurpose {
    ViewMessage {
        principal: Principal,
        position: Position,
    },
    QueryMessages,
    Peek,
    Describe {
        principal: Principal,
        positions: Vec<Position>,
    },
    EarliestTime,
    TopicOffsets(TopicOffsetsQuery),
    GroupOffsets(GroupOffsetsQuery),
    BrokerOffsets(BrokerOffsetsQuery),
    Runtime(RuntimeQuery),
    ResetOffsets(PendingReset),
    RemoveDeadLetters {
        request: RemoveDeadLetters,
        topic: TopicId,
    },
    ConsumeDirectly(DirectConsumption),
    SendBack(PendingSendBack),
    CheckTransaction(PendingCheck),
    /// Closing the tickets of a deleted topic, in this range of a lane.
    DrainTopic {
        topic: TopicId,
        range: LaneRange,
    },
}

pub struct PendingPull {
    pub index: IndexId,
    pub offset: u64,
    pub max_messages: usize,
    pub filter: Filter,
    pub stored_tags: Option<Box<StoredTags>>,
    /// The group, if it has leased the queue. What it has settled is left out.
    pub leasing_group: Option<Box<str>>,
    /// Until then, an empty queue is no reason to respond.
    pub hold_until: Monotonic,
    pub meters: Option<GroupMeters>,
}

/// A group's tags as the store has them, for a pull whose consumer has yet to send a heartbeat.
///
/// The consumer may want others by now, so the pull stops at a message that they leave
/// out, and never passes it.
pub struct StoredTags {
    pub group: String,
    pub topic: String,
    /// Sorted.
    pub hashes: Vec<i32>,
}

impl PendingRequest {
    /// About what the request takes in memory while it waits.
    pub fn bytes(&self) -> usize {
        let varying = match self {
            PendingRequest::Pull(pull) => match (&pull.stored_tags, &pull.filter) {
                (Some(tags), _) => tags.group.len() + tags.topic.len() + size_of_val(&tags.hashes[..]),
                (None, Filter::Tags(hashes)) => size_of_val(&hashes[..]),
                (None, Filter::Sql(text)) => text.len(),
                (None, Filter::All) => 0,
            },
            PendingRequest::Read { job, purpose, .. } => match **purpose {
                // Its report is half made.
                ReadPurpose::GroupOffsets(_) => MIB as usize,
                ReadPurpose::BrokerOffsets(ref query) => query.bytes(),
                _ => 4 * job.size(),
            },
            PendingRequest::Lease(read) => read.job.size(),
            PendingRequest::SearchOffset { .. } | PendingRequest::Levels | PendingRequest::Scan { .. } => 0,
        };
        BASE_BYTES + varying
    }

    /// Whether the request uses delivery's outcome, and its service also has to hear that there is none.
    pub fn goes_on_after_failure(&self) -> bool {
        match self {
            PendingRequest::Lease(_) => true,
            PendingRequest::Read { purpose, .. } => matches!(**purpose, ReadPurpose::Runtime(_)),
            _ => false,
        }
    }

    /// Whether the request is carried out even if delivery fails it or never answers.
    ///
    /// A send-back reads its message itself, and delivery only spares it a wait for the disk.
    pub fn works_without_delivery(&self) -> bool {
        match self {
            PendingRequest::Read { purpose, .. } => matches!(**purpose, ReadPurpose::SendBack(_)),
            _ => false,
        }
    }
}
