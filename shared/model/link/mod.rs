//! What ingest and its peers say to each other. Positions and offsets, never bodies.

mod role;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::sorted::RunName;
pub use role::Role;

use crate::admin::MessageDetails;
use crate::entry::{IndexId, Parked};
use crate::keys::KeyHash;
use crate::lane::Lane;
use crate::replication::Replica;
use crate::sorted::Key;
use crate::state::Sweeps;
use crate::units::{Monotonic, Position, Time, TopicId};

/// How far the log may be read. `generation` changes when retention has replaced segments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HighWatermark {
    pub committed: Position,
    pub generation: u64,
}

/// Ingest and the dispatcher take turns: each `Assignment` gets one `IndexProgress`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub high_watermark: HighWatermark,
    /// How far any dispatcher has got since ingest started. It saves a new one the way from its checkpoint.
    pub indexed: Position,
    /// Each from an entry that a reader found damaged to the end of what should be there.
    pub repairs: Vec<(IndexId, Range<u64>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct IndexProgress {
    pub indexed: Position,
    /// The new ends of the indexes that grew.
    pub ends: Vec<(IndexId, u64)>,
    pub repaired: Vec<IndexId>,
}

pub const ENDS_PER_PROGRESS: usize = 4096;
pub const REPAIRS_PER_ASSIGNMENT: usize = 1024;

/// All that a scheduler knows of its lane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaneView {
    /// The broker's time less the time since boot, in microseconds.
    pub boot_offset: i64,
    /// Indexed stretches of the lane, each in due order and starting at an open ticket.
    pub runs: Vec<Range<u64>>,
    /// For the timers, whose one stretch is all that is indexed and is in no order.
    pub sweeps: Sweeps,
    pub high_watermark: HighWatermark,
}

impl LaneView {
    /// The broker's time.
    pub fn now(&self, monotonic: Monotonic) -> Time {
        Time(monotonic.0 + self.boot_offset)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToScheduler {
    /// The one answer to an offer.
    Taken(LaneView),
    /// Not repeated until the scheduler has spoken. One that crosses an offer is to be ignored.
    Changed(LaneView),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum FromScheduler {
    /// Tickets that are due, in due order. For the timers, they are the first of all below `known_end`.
    Offer { tickets: Vec<Parked>, known_end: u64 },
    /// The answer to `Changed` when nothing is due.
    Seen,
    /// An offer of nothing, because the entry at this offset is damaged.
    Broken(u64),
    /// An offer of nothing, because this run is damaged.
    BrokenRun(RunName),
}

pub const TICKETS_PER_OFFER: usize = 2048;

pub type JobId = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    /// Picks up to `max_messages` messages.
    Pull {
        index: IndexId,
        offsets: Range<u64>,
        max_messages: usize,
        filter: Filter,
    },
    /// Finds in each index the first entry at or after `time`.
    Search {
        indexes: Vec<(IndexId, Range<u64>)>,
        time: Time,
    },
    /// Reads the times of these entries.
    Times(Vec<(IndexId, u64)>),
    /// Picks the messages at these positions.
    Fetch(Vec<Position>),
    Query(Query),
    /// Finds the messages under a name in a stretch of the log, newest first, with their first
    /// tickets. It needs the keys sorted up to `sorted`.
    Look {
        name: KeyHash,
        within: Range<Position>,
        sorted: Position,
    },
    /// The same for the messages at these positions, or that the releases there are of.
    Resolve(Vec<Position>),
    /// Finds the tickets that the parked messages at these positions were last moved to.
    Follow {
        positions: Vec<Position>,
        sorted: Position,
    },
    /// Reads on in a lane. For the timers, `offsets` is all that is indexed, and `from` says where.
    Scan {
        lane: Lane,
        offsets: Range<u64>,
        from: Key,
        sweeps: Sweeps,
        topic: Option<TopicId>,
    },
    Describe(Vec<Position>),
    /// Finds which of a lane's tickets at these ascending offsets are for messages under a name, before `sorted`.
    Match {
        name: KeyHash,
        lane: Lane,
        offsets: Vec<u64>,
        sorted: Position,
    },
}

impl Job {
    /// At least the bytes that it takes in a message.
    pub fn size(&self) -> usize {
        let varying = match self {
            Job::Pull { filter: Filter::Tags(tags), .. } => 5 * tags.len(),
            Job::Pull { filter: Filter::Sql(text), .. } => text.len(),
            Job::Search { indexes, .. } => 24 * indexes.len(),
            Job::Times(entries) => 16 * entries.len(),
            Job::Match { offsets, .. } => 10 * offsets.len(),
            Job::Query(query) => query.key.len(),
            Job::Fetch(positions)
            | Job::Resolve(positions)
            | Job::Describe(positions)
            | Job::Follow { positions, .. } => 10 * positions.len(),
            _ => 0,
        };
        varying + 320
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    All,
    /// Sorted hashes. Clients compare the tags themselves again.
    Tags(Arc<[i32]>),
    Sql(Arc<str>),
}

/// Picks the newest messages that have a key, or a client's id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub key: String,
    pub is_id: bool,
    pub among: QueryScope,
    pub times: Range<Time>,
    pub max_messages: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum QueryScope {
    /// What has reached its queues.
    Topic(TopicId),
    /// What was parked in these lanes, for any topic up to this one.
    Parked(Range<Lane>, TopicId),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// The picked messages are whole and in memory.
    Picked {
        positions: Vec<Position>,
        next_offset: u64,
    },
    Found(Vec<u64>),
    /// Without the entries that are missing.
    Times(Vec<(IndexId, Time)>),
    Resolved(Resolved),
    /// `last` is the last ticket examined, and is absent if none was left.
    Scanned {
        found: Vec<Parked>,
        last: Option<Parked>,
    },
    Described(Vec<MessageDetails>),
    /// The dispatcher has not sorted that far yet.
    NotSorted,
    BrokenRun(RunName),
    Broken(IndexId, u64),
    Failed(String),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Resolved {
    pub found: Vec<Parked>,
    /// Messages that were never delayed.
    pub queued: u64,
    /// The search ended at a record which says that all older ones are closed.
    pub cleared: bool,
    /// There may be more before this position.
    pub more_before: Option<Position>,
}

/// Gets one `Done::Now` in answer, and none is sent before that.
#[derive(Debug, Serialize, Deserialize)]
pub struct Work {
    pub high_watermark: HighWatermark,
    pub jobs: Vec<(JobId, Job)>,
    /// Lets delivery send the next `Done::Later`.
    pub got_later: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Done {
    /// The jobs that needed no disk.
    Now(Vec<(JobId, Outcome)>),
    Later(Vec<(JobId, Outcome)>),
}

pub const JOBS_PER_WORK: usize = 48;
/// No job is added beyond this, which leaves room for the largest.
pub const BYTES_PER_WORK: usize = 64 << 10;
pub const ENTRIES_PER_JOB: usize = 1024;
pub const TICKETS_PER_LOOK: usize = 32;
pub const TICKETS_PER_MATCH: usize = 4096;
pub const TICKETS_PER_SCAN: usize = 512;

/// What the shipper is told, and tells each follower.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shipment {
    /// The end of the last batch, synced or not.
    pub written: Position,
    /// Nothing after it has ever been committed.
    pub floor: Position,
    /// All before the floor is. It is not until the followers have the start of the term.
    pub is_committed: bool,
    /// Retention has thinned the log up to here.
    pub compacted_up_to: Position,
    pub snapshot: Position,
    /// The broker's time less the time since boot, in microseconds.
    pub boot_offset: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromShipper {
    /// It has read `SHIPMENTS_PER_RECEIPT` more.
    Receipt,
    /// The follower has the log on its disk up to `end`, and lacks `lag` bytes of what is committed.
    Copied { member: Replica, is_grouped: bool, end: Position, lag: u64 },
}

/// Twice as many may be unread, which is far less than a channel holds.
pub const SHIPMENTS_PER_RECEIPT: usize = 8;
