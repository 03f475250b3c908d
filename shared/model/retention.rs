//! What retention keeps, and what compaction has removed.

use std::collections::BTreeMap;
use std::time::Duration;

use roaring::RoaringTreemap;
use rustc_hash::FxHashSet;

use crate::entry::IndexId;
use crate::lane::Lane;
use crate::names::DEAD_LETTER_PREFIX;
use crate::state::State;
use crate::units::{Position, Queue, TopicId};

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

/// The start of a segment, and the state there. What was in a queue by then has expired. What was pending
/// then is either still pending, or was released later and has not expired.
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

    /// The first offset that each index keeps.
    pub fn starts(&self) -> impl Iterator<Item = (IndexId, u64)> {
        self.state.indexes().filter_map(|index| match index {
            IndexId::Queue(queue) if self.dead_letter_topics.contains(&queue.topic) => None,
            IndexId::Queue(_) => Some((index, self.state.span(index).end)),
            // The sorted runs have the older timers.
            IndexId::Lane(Lane::TIMER) => Some((index, self.state.span(index).end)),
            IndexId::Lane(lane) => {
                self.state.lanes.get(&lane).map(|lane| (index, lane.first_open().unwrap_or(lane.end)))
            }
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
