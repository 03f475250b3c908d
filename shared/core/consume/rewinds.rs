//! Keeps consumers from skipping messages after the log has lost a part of its past.
//!
//! A restored or promoted broker gives out queue offsets that the lost part had given out already. A consumer
//! that has run all the while asks for the offset after those, and would skip the new messages before it.
//! So its group is sent back to where the queue ended at the start.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_model::state::State;
use duemq_model::units::{Monotonic, Queue};

/// A running consumer has found the broker again long before this. One that starts asks for its group's offset.
const RECONNECTED_WITHIN: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Rewinds {
    /// The ends that the queues had at the start, for each group that has yet to pull from there or earlier.
    ends: BTreeMap<String, BTreeMap<Queue, u64>>,
    until: Monotonic,
}

impl Rewinds {
    /// Covers every group that has an offset in `state`.
    pub fn after_loss(state: &State, now: Monotonic) -> Rewinds {
        let mut ends = BTreeMap::new();
        for (group, offsets) in &state.offsets {
            let of_group = offsets.keys().map(|&queue| (queue, state.topics.span(queue).end));
            ends.insert(group.to_string(), of_group.collect());
        }
        Rewinds { ends, until: now + RECONNECTED_WITHIN }
    }

    /// The highest offset that the group can have reached in this log, if it may hold one of the lost past.
    #[inline]
    pub fn limit(&mut self, now: Monotonic, group: &str, queue: Queue) -> Option<u64> {
        if now >= self.until {
            self.ends.clear();
        }
        self.ends.get(group)?.get(&queue).copied()
    }

    /// The group's offsets in the queue are this log's from now on.
    pub fn finish(&mut self, group: &str, queue: Queue) {
        if let Some(ends) = self.ends.get_mut(group) {
            ends.remove(&queue);
        }
    }
}
