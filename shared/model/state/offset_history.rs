//! The queue histories of all groups, within a bound, because every snapshot copies them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;

use super::{OffsetHistoryEntry, QueueHistory};
use crate::limits;
use crate::record::codec::{Field, get};
use crate::units::{Queue, Time};

/// What a group and a queue take in a snapshot, besides the group's name and the entries.
const ENTRY_OVERHEAD: usize = 16;

/// The history of each group in each queue. Beyond `limits::OFFSET_HISTORY_BYTES`, the queues whose latest
/// entry began longest ago are forgotten. A group that still reads such a queue starts a new entry there with
/// its next commit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OffsetHistory {
    by_group: BTreeMap<String, BTreeMap<Queue, QueueHistory>>,
    /// The same groups and queues, by the beginning of their latest entry.
    by_age: BTreeSet<(Time, Queue, String)>,
    /// About what all histories take in a snapshot.
    bytes: usize,
}

impl OffsetHistory {
    pub fn get(&self, group: &str, queue: Queue) -> Option<&QueueHistory> {
        self.by_group.get(group)?.get(&queue)
    }

    pub fn is_empty(&self) -> bool {
        self.by_group.is_empty()
    }

    pub(super) fn add(&mut self, group: &str, queue: Queue, entry: OffsetHistoryEntry) {
        let mut history = self.remove(group, queue).unwrap_or_default();
        history.add(entry);
        self.insert(group, queue, history);
    }

    /// Returns how many of those queues had a history.
    pub(super) fn forget(&mut self, group: &str, queues: impl RangeBounds<Queue>) -> usize {
        let Some(of_group) = self.by_group.get(group) else { return 0 };
        let queues: Vec<_> = of_group.range(queues).map(|(&queue, _)| queue).collect();
        for &queue in &queues {
            self.remove(group, queue);
        }
        queues.len()
    }

    fn insert(&mut self, group: &str, queue: Queue, history: QueueHistory) {
        let Some(began) = history.latest_began() else { return };
        self.bytes += stored_len(group, &history);
        self.by_age.insert((began, queue, group.into()));
        self.by_group.entry(group.into()).or_default().insert(queue, history);
        while self.bytes > limits::OFFSET_HISTORY_BYTES
            && let Some((_, queue, group)) = self.by_age.pop_first()
        {
            self.remove(&group, queue);
        }
    }

    fn remove(&mut self, group: &str, queue: Queue) -> Option<QueueHistory> {
        let of_group = self.by_group.get_mut(group)?;
        let history = of_group.remove(&queue)?;
        if of_group.is_empty() {
            self.by_group.remove(group);
        }
        self.bytes -= stored_len(group, &history);
        self.by_age.remove(&(history.latest_began()?, queue, group.into()));
        Some(history)
    }

    pub(super) fn assert_consistent(&self) {
        let history_count: usize = self.by_group.values().map(BTreeMap::len).sum();
        assert_eq!(self.by_age.len(), history_count, "every queue history has one age");
        assert!(self.bytes <= limits::OFFSET_HISTORY_BYTES, "the offset history has outgrown its limit");
    }
}

fn stored_len(group: &str, history: &QueueHistory) -> usize {
    ENTRY_OVERHEAD + group.len() + history.stored_len()
}

impl Field<'_> for OffsetHistory {
    fn put(&self, out: &mut Vec<u8>) {
        self.by_group.put(out);
    }

    fn get(input: &mut &[u8]) -> Option<OffsetHistory> {
        let mut history = OffsetHistory::default();
        for _ in 0..get::<u32>(input)? {
            let group: &str = get(input)?;
            for _ in 0..get::<u32>(input)? {
                let queue = get(input)?;
                history.remove(group, queue);
                history.insert(group, queue, get(input)?);
            }
        }
        Some(history)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::AdvanceReason;
    use crate::units::TopicId;

    #[test]
    fn the_history_stays_within_its_bytes_and_keeps_the_latest() {
        let queue = |number: u32| Queue { topic: TopicId(number), id: 0 };
        let mut history = OffsetHistory::default();
        for number in 0..10_000 {
            let entry = OffsetHistoryEntry {
                offsets: 0..u64::MAX,
                reason: AdvanceReason::Read,
                began: Time(number.into()),
                client: "c".repeat(OffsetHistoryEntry::MAX_CLIENT_LEN),
                filter: "f".repeat(OffsetHistoryEntry::MAX_FILTER_LEN),
                is_sql: false,
            };
            history.add(&format!("g{}", number % 7), queue(number), entry);
        }
        let mut stored = Vec::new();
        history.put(&mut stored);
        assert!(
            (limits::OFFSET_HISTORY_BYTES * 9 / 10..=limits::OFFSET_HISTORY_BYTES).contains(&stored.len())
        );
        assert!(history.get("g0", queue(0)).is_none() && history.get("g3", queue(9999)).is_some());
        assert_eq!(get::<OffsetHistory>(&mut &*stored).as_ref(), Some(&history));
        for number in 0..7 {
            history.forget(&format!("g{number}"), ..);
        }
        assert_eq!(history, OffsetHistory::default());
    }
}
