//! Between ingest and the dispatcher, which take turns: each `Assignment` gets one `IndexProgress`.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::HighWatermark;
use crate::entry::IndexId;
use crate::maintenance::Unmendable;
use crate::units::Position;

/// Asks the dispatcher to index the log up to the high watermark.
#[derive(Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub high_watermark: HighWatermark,
    /// How far any dispatcher has got since ingest started. A new one can go on from here, which may be well
    /// past its checkpoint.
    pub indexed: Position,
    /// The entries to rebuild, each from one that a reader found damaged to the end of what should be there.
    pub repairs: Vec<(IndexId, Range<u64>)>,
    #[serde(deserialize_with = "super::absent_is_everything")]
    pub unmendable: Unmendable,
}

/// What the dispatcher has done since its last report.
#[derive(Debug, Serialize, Deserialize)]
pub struct IndexProgress {
    /// Every record before this position is in its index.
    pub indexed: Position,
    /// The new ends of the indexes that grew.
    pub ends: Vec<(IndexId, u64)>,
    /// The indexes whose repairs are finished.
    pub repaired: Vec<IndexId>,
    /// The damage at which indexing, a repair or sorting waits, until it is mended or given up on.
    #[serde(deserialize_with = "super::absent_is_default")]
    pub damage: Vec<Position>,
}

/// The most `ends` in one `IndexProgress`.
pub const ENDS_PER_PROGRESS: usize = 4096;
/// The most `repairs` in one `Assignment`.
pub const REPAIRS_PER_ASSIGNMENT: usize = 1024;
/// An idle dispatcher gets an assignment this often, since only its response can tell
/// that sorting has met damage.
pub const IDLE_ASSIGNMENT_INTERVAL: Duration = Duration::from_secs(2);
