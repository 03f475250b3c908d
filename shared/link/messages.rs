//! What ingest and its peers say to each other. Positions and offsets, never bodies.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::index::{Entry, IndexId};
use crate::lane::Lane;
use crate::units::{Position, Queue, Time, micros_since_boot};

/// How far the log may be read. `generation` changes when retention has replaced segments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEdge {
    pub committed: Position,
    pub generation: u64,
}

/// Ingest and the dispatcher take turns: each `Assignment` gets one `Progress`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub edge: LogEdge,
    /// How far any dispatcher has got since ingest started. It saves a new one the way from its checkpoint.
    pub indexed: Position,
    /// Each from an entry that a reader found damaged to the end of what should be there.
    pub repairs: Vec<(IndexId, Range<u64>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Progress {
    pub indexed: Position,
    /// The new ends of the indexes that grew.
    pub ends: Vec<(IndexId, u64)>,
    pub repaired: Vec<IndexId>,
}

pub const ENDS_PER_PROGRESS: usize = 4096;
pub const REPAIRS_PER_ASSIGNMENT: usize = 1024;

/// All that a scheduler knows of its lane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// The broker's time less the time since boot, in microseconds.
    pub boot_offset: i64,
    /// Indexed stretches of the lane, each in due order and starting at an open ticket.
    pub runs: Vec<Range<u64>>,
    pub edge: LogEdge,
}

impl View {
    /// The broker's time.
    pub fn now(&self) -> Time {
        Time(micros_since_boot() + self.boot_offset)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToScheduler {
    /// The one answer to an offer.
    Taken(View),
    /// Not repeated until the scheduler has spoken. One that crosses an offer is to be ignored.
    Changed(View),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromScheduler {
    /// Tickets that are due, by offset, in due order.
    Offer(Vec<(u64, Entry)>),
    /// The answer to `Changed` when nothing is due.
    Seen,
    /// An offer of nothing, because the entry at this offset is damaged.
    Broken(u64),
}

pub const TICKETS_PER_OFFER: usize = 1024;

pub type JobId = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    /// Picks up to `most` messages. `tags` holds sorted hashes, and no list means any tag.
    Pull { queue: Queue, offsets: Range<u64>, most: usize, tags: Option<Arc<[i32]>> },
    /// Finds the first message that reached the queue at or after `time`.
    Search { queue: Queue, offsets: Range<u64>, time: Time },
    /// Reads the due times of these tickets.
    Due(Vec<(Lane, u64)>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// The picked messages are whole and in memory.
    Picked {
        positions: Vec<Position>,
        next_offset: u64,
    },
    Found(u64),
    Due(Vec<(Lane, Time)>),
    Broken(IndexId, u64),
    Failed(String),
}

/// Gets one `Done::Now` in answer, and none is sent before that.
#[derive(Debug, Serialize, Deserialize)]
pub struct Work {
    pub edge: LogEdge,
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
pub const TICKETS_PER_DUE_JOB: usize = 256;
