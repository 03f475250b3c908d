//! What retention keeps, and what compaction has removed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use roaring::RoaringTreemap;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::entry::IndexId;
use crate::lane::Lane;
use crate::names::DEAD_LETTER_PREFIX;
use crate::state::{AccountErrors, Holdings, State, Topic};
use crate::units::{Position, Queue, Time, TopicId};

/// How long messages are kept, and when expired ones are removed.
#[derive(Clone, Debug, PartialEq)]
pub struct RetentionSettings {
    /// How long a message stays in its queue.
    pub keep: Duration,
    /// Bit `h` is set if expired messages are removed during hour `h` of the local day.
    pub hours: u32,
    /// Above this percentage of the disk, expired messages are removed at any hour.
    pub max_used_percent: u8,
}

/// The start of a segment, and the state there. What was in a queue by then has expired, unless its topic has
/// a retention of its own. What was pending then is either still pending, or was released later and has not expired.
#[derive(Debug)]
pub struct RetentionPoint {
    pub position: Position,
    pub state: State,
    pub dead_letter_topics: FxHashSet<TopicId>,
}

impl RetentionPoint {
    /// `state` is that of the snapshot which opens the segment at `position`.
    pub fn new(position: Position, state: State) -> RetentionPoint {
        let topics = state.topics.iter().map(|topic| &topic.config);
        let dead_letter_topics =
            topics.filter(|topic| topic.name.starts_with(DEAD_LETTER_PREFIX)).map(|topic| topic.id).collect();
        RetentionPoint { position, state, dead_letter_topics }
    }

    /// Whether the message at `offset` of `queue` is a dead letter that nobody had removed.
    /// Those never expire.
    pub fn keeps_dead_letter(&self, queue: Queue, offset: u64) -> bool {
        self.dead_letter_topics.contains(&queue.topic) && self.state.holds(queue, offset)
    }

    /// The first offset that each queue keeps by the broker's retention.
    pub fn queue_starts(&self) -> impl Iterator<Item = (Queue, u64)> {
        let expiring =
            self.state.topics.iter().filter(|topic| !self.dead_letter_topics.contains(&topic.config.id));
        expiring.flat_map(Topic::queues).map(|queue| (queue, self.state.topics.span(queue).end))
    }

    /// The first offset that each lane's index keeps.
    pub fn lane_starts(&self) -> impl Iterator<Item = (IndexId, u64)> {
        self.state.lanes.iter().map(|(&lane, tickets)| {
            // The sorted runs have the older timers.
            let first_open = tickets.first_open().filter(|_| lane != Lane::TIMER);
            (IndexId::Lane(lane), first_open.unwrap_or(tickets.end))
        })
    }
}

/// The result of a compaction.
#[derive(Default)]
pub struct Compacted {
    /// Whether every segment before the retention point was compacted.
    pub is_complete: bool,
    /// Whether some open ticket has no readable record.
    pub has_lost_tickets: bool,
    /// The cancelled and moved tickets that the log no longer has a record of.
    pub forgotten: BTreeMap<Lane, RoaringTreemap>,
}

/// Some messages at the start of a queue that are to expire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    pub queue: Queue,
    pub offsets: Range<u64>,
    /// If this is set, the cut ends at the first message that is not old enough.
    pub age_limit: Option<AgeLimit>,
    /// The bytes of the messages, once the cut is measured and if the index knows them all.
    pub bytes: Option<u64>,
}

/// Which messages are old enough to expire, by the time at which they got to their queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgeLimit {
    pub old_until: Time,
    /// A later time is that of a clock which has stepped back since, and tells nothing.
    pub young_until: Time,
}

/// One round of compacting segments that have not expired, for the messages in them that nobody needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reclaim {
    /// Tells this round from the one before.
    pub number: u64,
    /// Only the segments that end before this position are compacted.
    pub before: Position,
    /// Whether the disk lacks room. Cancelled messages and old moves go too then.
    pub is_disk_tight: bool,
    /// A segment with less garbage is not worth a copy.
    pub min_garbage_percent: u64,
}

/// The result of a `Reclaim`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reclaimed {
    pub freed_bytes: u64,
    pub copied_bytes: u64,
    /// Whether any file has changed.
    pub has_changed: bool,
    /// Whether another round would free more.
    pub has_more: bool,
}

/// What a recount has found, as of one position in the log.
#[derive(Debug, Default)]
pub struct Recounted {
    /// For each topic whose account was wrong there: what it said, and what is true.
    pub corrections: Vec<(TopicId, Holdings, Holdings)>,
    /// The errors that the corrections make up for.
    pub corrected: AccountErrors,
}
