//! How each group got past the offsets that it has committed.

use std::ops::Range;

use crate::record::codec::{stored_as_code, stored_as_fields};
use crate::units::Time;

/// The entries that are kept for each group and queue.
const MAX_ENTRIES: usize = 8;

/// Why a group's offset moved past some messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AdvanceReason {
    /// A consumer was given the messages, or its filter passed over them.
    Read = 1,
    /// The group's first consumer began after the messages.
    StartedPast = 2,
    /// An operator moved the offset.
    Reset = 3,
}
stored_as_code!(AdvanceReason { Read, StartedPast, Reset });

/// A range of a queue that a group passed for one reason, by one client with one filter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OffsetHistoryEntry {
    /// A range that is still being read ends at `u64::MAX`.
    pub offsets: Range<u64>,
    pub reason: AdvanceReason,
    pub began: Time,
    pub client: String,
    /// The subscription's expression, or empty if it is not known.
    pub filter: String,
    pub is_sql: bool,
}
stored_as_fields!(OffsetHistoryEntry { offsets, reason, began, client, filter, is_sql });

impl OffsetHistoryEntry {
    /// The `client` of what a group has leased, as any number of its consumers share that.
    pub const LEASING_CLIENTS: &str = "(leases)";
    pub const MAX_CLIENT_LEN: usize = 256;
    pub const MAX_FILTER_LEN: usize = 1024;
}

/// How one group got through one queue. The entries are in the order of their offsets, and do not overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueHistory(Vec<OffsetHistoryEntry>);
stored_as_fields!(QueueHistory { 0 });

impl QueueHistory {
    /// Adds an entry, which overrules all others from its start on, because a group can be moved back. An
    /// entry with an empty range does only that.
    pub fn add(&mut self, new: OffsetHistoryEntry) {
        for old in &mut self.0 {
            old.offsets.end = old.offsets.end.min(new.offsets.start);
        }
        self.0.push(new);
        self.0.retain(|entry| !entry.offsets.is_empty());
        if self.0.len() > MAX_ENTRIES {
            // What was skipped explains a missing message, so what was read is dropped first.
            let oldest_read = self.0[..MAX_ENTRIES].iter().position(|old| old.reason == AdvanceReason::Read);
            self.0.remove(oldest_read.unwrap_or(0));
        }
    }

    pub(super) fn latest_began(&self) -> Option<Time> {
        self.0.last().map(|entry| entry.began)
    }

    /// The bytes that the entries take in a snapshot.
    pub(super) fn stored_len(&self) -> usize {
        const FIXED_FIELDS: usize = 30;
        self.0.iter().map(|entry| FIXED_FIELDS + entry.client.len() + entry.filter.len()).sum()
    }

    /// The end of the last range that was passed without being read.
    pub fn skipped_to(&self) -> u64 {
        self.0.iter().rfind(|entry| entry.reason != AdvanceReason::Read).map_or(0, |entry| entry.offsets.end)
    }

    /// The entry that covers `offset`.
    pub fn at(&self, offset: u64) -> Option<&OffsetHistoryEntry> {
        self.0.iter().find(|entry| entry.offsets.contains(&offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_has_the_entry_that_last_passed_it_or_none() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut history = QueueHistory::default();
        let mut last_passed_by = [None; 64];
        let mut committed = 0;
        for number in 0..5000 {
            let to = random.u64(..64);
            if to > committed {
                let reason = if random.bool() { AdvanceReason::Read } else { AdvanceReason::Reset };
                let end = if reason == AdvanceReason::Read { u64::MAX } else { to };
                history.add(OffsetHistoryEntry {
                    offsets: committed..end,
                    reason,
                    began: Time(number),
                    client: String::new(),
                    filter: String::new(),
                    is_sql: false,
                });
                last_passed_by[committed as usize..to as usize].fill(Some(Time(number)));
                assert!(history.at(committed).is_some() && history.0.len() <= MAX_ENTRIES);
            }
            committed = to;
            for offset in 0..committed {
                assert!(
                    history
                        .at(offset)
                        .is_none_or(|entry| Some(entry.began) == last_passed_by[offset as usize])
                );
            }
        }
    }
}
