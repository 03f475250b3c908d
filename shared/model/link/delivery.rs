//! Between ingest and delivery: jobs that read the indexes and the log, and their outcomes.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::HighWatermark;
use crate::admin::MessageDetails;
use crate::entry::{IndexId, Parked};
use crate::keys::KeyHash;
use crate::lane::Lane;
use crate::maintenance::Unmendable;
use crate::send_once::{FirstSend, WaitEnd};
use crate::sorted::{Key, RunName};
use crate::state::Sweeps;
use crate::units::{Position, Time, TopicId};

/// Pairs an outcome with its job.
pub type JobId = u64;

/// Something that ingest wants read, and must not wait for the disk to read itself.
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
    /// Finds the messages with a key's hash in a range of the log, newest first, with their first tickets.
    /// The key index must be sorted up to `sorted`.
    Look {
        key: KeyHash,
        within: Range<Position>,
        sorted: Position,
    },
    /// As `Look`, for the messages at these positions, or those that the releases there belong to.
    Resolve(Vec<Position>),
    /// Finds the tickets that the parked messages at these positions were last moved to.
    Follow {
        positions: Vec<Position>,
        sorted: Position,
    },
    /// Lists pending messages of a lane. For the timers, `offsets` is all that is indexed, and `from` says
    /// where to go on.
    Scan {
        lane: Lane,
        offsets: Range<u64>,
        from: Key,
        sweeps: Sweeps,
        topic: Option<TopicId>,
    },
    /// Reads the details of the messages at these positions.
    Describe(Vec<Position>),
    /// Finds which of a lane's tickets at these ascending offsets belong to messages with a key's hash,
    /// before `sorted`.
    Match {
        key: KeyHash,
        lane: Lane,
        offsets: Vec<u64>,
        sorted: Position,
    },
    /// The same for the tickets of the messages at these positions.
    MatchMessages {
        positions: Vec<Position>,
        lane: Lane,
        offsets: Vec<u64>,
    },
    /// Picks the messages at these ascending offsets, as far as they fit one response.
    /// Those before the outcome's `next_offset` that it lacks are lost to damage.
    Pick {
        index: IndexId,
        offsets: Vec<u64>,
    },
    /// Finds the latest message with a send-once key, and tells whether its wait ended before `window_start`.
    /// It is one of `recent`, which are newest first, or else before `sorted`.
    FindFirstSend {
        topic: TopicId,
        key: String,
        recent: Vec<Position>,
        sorted: Position,
        window_start: Time,
    },
    /// As a `Scan` of the timers from their start, if only these topics have any that are open.
    ScanTimersOf {
        topics: Vec<TopicId>,
        indexed: Range<u64>,
        sweeps: Sweeps,
    },
}

impl Job {
    /// An upper bound on the bytes that the job takes in a message.
    pub fn size(&self) -> usize {
        const FIXED_FIELDS: usize = 320;
        let lists = match self {
            Job::Pull { filter: Filter::Tags(tags), .. } => 5 * tags.len(),
            Job::Pull { filter: Filter::Sql(text), .. } => text.len(),
            Job::Search { indexes, .. } => 24 * indexes.len(),
            Job::Times(entries) => 16 * entries.len(),
            Job::Match { offsets, .. } | Job::Pick { offsets, .. } => 10 * offsets.len(),
            Job::MatchMessages { positions, offsets, .. } => 10 * (positions.len() + offsets.len()),
            Job::ScanTimersOf { topics, .. } => 5 * topics.len(),
            Job::Query(query) => query.key.len(),
            Job::FindFirstSend { key, recent, .. } => key.len() + 10 * recent.len(),
            Job::Fetch(positions)
            | Job::Resolve(positions)
            | Job::Describe(positions)
            | Job::Follow { positions, .. } => 10 * positions.len(),
            _ => 0,
        };
        FIXED_FIELDS + lists
    }
}

/// Which messages a pull wants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    All,
    /// The sorted hashes of tags. Clients compare the tags themselves again.
    Tags(Arc<[i32]>),
    Sql(Arc<str>),
}

/// Picks the newest messages that have a key, or a client's id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub key: String,
    /// Whether `key` is a client's id rather than a business key.
    pub is_id: bool,
    pub scope: QueryScope,
    pub times: Range<Time>,
    pub max_messages: usize,
}

/// Where a query looks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum QueryScope {
    /// Among the messages that have reached this topic's queues.
    Topic(TopicId),
    /// Among the messages that were parked in these lanes, for any topic up to this one.
    Parked(Range<Lane>, TopicId),
}

/// The result of a job.
#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// The picked messages are whole and in memory.
    Picked {
        positions: Vec<Position>,
        next_offset: u64,
    },
    /// Offsets, for a `Search` or a `Match`.
    Found(Vec<u64>),
    /// The times of the entries, without those that are missing.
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
    /// This run is damaged, and must be rebuilt first.
    BrokenRun(RunName),
    /// The entry at this offset is damaged, and must be rebuilt first.
    Broken(IndexId, u64),
    /// Reading failed, for this cause.
    Failed(String),
    /// The record at this position is damaged, and must be mended or given up on first.
    Damaged(Position),
    /// `None` if no message has the key.
    FirstSend(Option<(FirstSend, WaitEnd)>),
}

/// The messages that a key, an id or some positions lead to.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Resolved {
    pub found: Vec<Parked>,
    /// The number of messages that were never delayed.
    pub queued: u64,
    /// The search ended at a record which says that all older ones are closed.
    pub cleared: bool,
    /// There may be more before this position.
    pub more_before: Option<Position>,
}

/// A batch of jobs. Ingest sends no other until it has got the `Done::Now` for this one.
#[derive(Debug, Serialize, Deserialize)]
pub struct Work {
    pub high_watermark: HighWatermark,
    pub jobs: Vec<(JobId, Job)>,
    /// Lets delivery send the next `Done::Later`.
    pub got_later: bool,
    #[serde(deserialize_with = "super::absent_is_everything")]
    pub unmendable: Unmendable,
}

/// The outcomes of some jobs.
#[derive(Debug, Serialize, Deserialize)]
pub enum Done {
    /// The jobs that needed no disk.
    Now(Vec<(JobId, Outcome)>),
    /// Jobs that had to wait for the disk.
    Later(Vec<(JobId, Outcome)>),
}

/// The most jobs in one `Work`.
pub const JOBS_PER_WORK: usize = 48;
/// No job is added to a `Work` beyond this size, which leaves room for the largest.
pub const BYTES_PER_WORK: usize = 64 << 10;
/// The most indexes or entries that one `Search` or `Times` names.
pub const ENTRIES_PER_JOB: usize = 1024;
/// The most tickets that one `Look` finds.
pub const TICKETS_PER_LOOK: usize = 32;
/// The most offsets in one `Match`.
pub const TICKETS_PER_MATCH: usize = 4096;
/// The most tickets that one `Scan` finds.
pub const TICKETS_PER_SCAN: usize = 512;
