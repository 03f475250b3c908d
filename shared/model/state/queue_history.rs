//! How each group got past the offsets that it has committed.

use std::ops::Range;

use crate::record::codec::{Field, get, stored_as_fields};
use crate::units::Time;

/// For each group and queue.
const STINTS_KEPT: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AdvanceReason {
    Read = 1,
    /// The group's first consumer began after them.
    StartedPast = 2,
    Reset = 3,
}

/// A stretch of a queue that a group passed in one way, and by one client with one filter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OffsetHistoryEntry {
    /// One that is still being read has no end.
    pub offsets: Range<u64>,
    pub reason: AdvanceReason,
    pub began: Time,
    pub client: String,
    /// Empty if it is not known.
    pub filter: String,
    pub is_sql: bool,
}
stored_as_fields!(OffsetHistoryEntry { offsets, reason, began, client, filter, is_sql });

impl OffsetHistoryEntry {
    pub const MAX_CLIENT_LEN: usize = 256;
    pub const MAX_FILTER_LEN: usize = 1024;
}

/// In the order of their offsets, which do not overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueHistory(Vec<OffsetHistoryEntry>);
stored_as_fields!(QueueHistory { 0 });

impl QueueHistory {
    /// It overrules all from its start on, because a group can be moved back. An empty one does only that.
    pub fn add(&mut self, new: OffsetHistoryEntry) {
        self.0.iter_mut().for_each(|old| old.offsets.end = old.offsets.end.min(new.offsets.start));
        self.0.push(new);
        self.0.retain(|stint| !stint.offsets.is_empty());
        if self.0.len() > STINTS_KEPT {
            // What was skipped explains a missing message, and what was read does not.
            self.0.remove(
                self.0[..STINTS_KEPT].iter().position(|old| old.reason == AdvanceReason::Read).unwrap_or(0),
            );
        }
    }

    pub(super) fn latest_began(&self) -> Option<Time> {
        self.0.last().map(|stint| stint.began)
    }

    /// The bytes that they take in a snapshot.
    pub(super) fn stored_len(&self) -> usize {
        const FIXED_FIELDS: usize = 30;
        self.0.iter().map(|stint| FIXED_FIELDS + stint.client.len() + stint.filter.len()).sum()
    }

    /// The end of the last stretch that was not read.
    pub fn skipped_to(&self) -> u64 {
        self.0.iter().rfind(|stint| stint.reason != AdvanceReason::Read).map_or(0, |stint| stint.offsets.end)
    }

    pub fn at(&self, offset: u64) -> Option<&OffsetHistoryEntry> {
        self.0.iter().find(|stint| stint.offsets.contains(&offset))
    }
}

impl Field<'_> for AdvanceReason {
    fn put(&self, out: &mut Vec<u8>) {
        (*self as u8).put(out);
    }

    fn get(input: &mut &[u8]) -> Option<AdvanceReason> {
        let code: u8 = get(input)?;
        [AdvanceReason::Read, AdvanceReason::StartedPast, AdvanceReason::Reset]
            .into_iter()
            .find(|&passage| passage as u8 == code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_has_the_stint_that_last_passed_it_or_none() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut stints, mut last_passed_by, mut committed) = (QueueHistory::default(), [None; 64], 0);
        for number in 0..5000 {
            let to = random.u64(..64);
            if to > committed {
                let (passage, end) =
                    if random.bool() { (AdvanceReason::Read, u64::MAX) } else { (AdvanceReason::Reset, to) };
                let (client, filter) = Default::default();
                stints.add(OffsetHistoryEntry {
                    offsets: committed..end,
                    reason: passage,
                    began: Time(number),
                    client,
                    filter,
                    is_sql: false,
                });
                last_passed_by[committed as usize..to as usize].fill(Some(Time(number)));
                assert!(stints.at(committed).is_some() && stints.0.len() <= STINTS_KEPT);
            }
            committed = to;
            for offset in 0..committed {
                assert!(
                    stints
                        .at(offset)
                        .is_none_or(|stint| Some(stint.began) == last_passed_by[offset as usize])
                );
            }
        }
    }
}
