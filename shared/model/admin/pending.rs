//! Listing pending messages.

use serde::{Deserialize, Serialize};

use crate::entry::Parked;
use crate::lane::Lane;
use crate::sorted::{Item, Key, key_after};
use crate::state::HoldCause;
use crate::units::{Position, Time};

/// A range of one lane, which gives its messages in due order, but for postponements. A brake's lane and
/// the hold's give them in the order in which they were held.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LaneRange {
    pub lane: Lane,
    pub start: u64,
    pub end: u64,
    /// Among the timers, where to go on.
    pub from: Key,
}

impl LaneRange {
    /// What is left after a scan that ended at `last`.
    pub fn after(self, last: Option<Parked>) -> Option<LaneRange> {
        let rest = match self.lane {
            Lane::TIMER => LaneRange { from: key_after(last?.key()), ..self },
            _ => LaneRange { start: last?.ticket.offset + 1, ..self },
        };
        (rest.start < rest.end).then_some(rest)
    }
}

/// The ranges that hold all pending messages. A listing merges them by due time.
#[derive(Debug, Serialize, Deserialize)]
pub struct LaneRanges {
    pub sources: Vec<LaneRange>,
}

/// Asks for the next pending messages of a range, perhaps only those of one topic.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScanRequest {
    pub source: LaneRange,
    pub topic: Option<String>,
}

/// One page of a range's pending messages.
#[derive(Debug, Serialize, Deserialize)]
pub struct ScanResponse {
    /// This may be empty even though more follow.
    pub found: Vec<PendingMessage>,
    /// For each of those, its time in the lane and its offset. A later scan can go on from such a place.
    #[serde(default)]
    pub places: Vec<Key>,
    /// None of the rest is due before this.
    pub reached: Time,
    /// What is left to scan, if anything.
    pub rest: Option<LaneRange>,
}

/// What the index tells of a pending message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingMessage {
    pub position: Position,
    pub lane: Lane,
    pub due: Time,
    pub topic: String,
    pub queue: u16,
    pub tag_hash: i32,
    /// The holds that cover the message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<HoldCause>,
    /// Whether `due` is later than the time by which the message has its place in its lane.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_postponed: bool,
}

/// What only a message's own record tells.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MessageDetails {
    pub id: String,
    pub tag: String,
    /// As many whole keys as fit in `QUERIED_KEY` bytes, with spaces between them.
    pub keys: String,
    #[serde(default)]
    pub has_more_keys: bool,
    pub sent: Time,
    /// The level that the message was sent with.
    pub level: Option<Lane>,
}

/// A longer id or tag in `MessageDetails` is cut to this many bytes.
pub const MAX_DETAIL_LEN: usize = 200;
