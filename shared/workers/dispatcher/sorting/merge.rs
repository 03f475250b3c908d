//! The task that merges neighbouring runs, so that a reader has few to look at, and drops needless items.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;

use duemq_model::entry::Parked;
use duemq_model::keys::KeyedPosition;
use duemq_model::sorted::{Item, RunName, RunSetId, TopicTicket};
use duemq_model::units::MIB;
use duemq_store::sorted::{Cursor, Run, RunDirectory, RunWriter};
use duemq_store::{PacedWriter, ReadMode, Store};

use super::SortSettings;

/// Says whether an item is still needed.
pub(super) type CompactionFilter<T> = Box<dyn Fn(&T) -> bool + Send>;

/// The name that the merged file is to get. There is none if nothing was worth merging, or if the
/// merge was cancelled.
pub(super) type MergeResult = io::Result<Option<RunName>>;

/// A merge in any set of runs.
pub(in crate::dispatcher) enum MergeTask {
    Keys(Merge<KeyedPosition>),
    Timers(Merge<Parked>),
    Topics(Merge<TopicTicket>),
}

/// How a [`MergeTask`] has ended.
pub(in crate::dispatcher) struct MergeOutcome {
    pub(super) run_set: RunSetId,
    pub(super) result: MergeResult,
}

impl MergeTask {
    pub fn run(self) -> MergeOutcome {
        match self {
            MergeTask::Keys(merge) => MergeOutcome { run_set: RunSetId::Keys, result: merge.run() },
            MergeTask::Timers(merge) => MergeOutcome { run_set: RunSetId::Timers, result: merge.run() },
            MergeTask::Topics(merge) => MergeOutcome { run_set: RunSetId::Topics, result: merge.run() },
        }
    }
}

/// Chooses the run from which on all are merged: the oldest that is no larger than a third of all later
/// ones together. An item is then rewritten once each time the set grows fourfold.
pub(super) fn first_to_merge(counts: &[u64], min_weight: u64) -> Option<usize> {
    let weight = |count: &u64| min_weight.max(*count);
    (0..counts.len()).find(|&slot| {
        let later_weight: u64 = counts[slot + 1..].iter().map(weight).sum();
        3 * weight(&counts[slot]) <= later_weight
    })
}

/// A merge in one set of runs.
pub(in crate::dispatcher) struct Merge<T: Item> {
    pub(super) store: Store,
    /// The whole set, oldest first.
    pub(super) runs: Vec<Arc<Run<T>>>,
    /// The first run to merge, as [`first_to_merge`] chose it.
    pub(super) first: Option<usize>,
    /// Whether to merge all runs instead, if most of their items are needless.
    pub(super) looks_for_waste: bool,
    pub(super) is_needed: CompactionFilter<T>,
    /// The unfinished file to write.
    pub(super) path: PathBuf,
    pub(super) settings: SortSettings,
}

impl<T: Item> Merge<T> {
    fn run(&self) -> MergeResult {
        if self.looks_for_waste && self.is_mostly_waste()? {
            return self.merge(&self.runs);
        }
        match self.first {
            Some(first) => self.merge(&self.runs[first..]),
            None => Ok(None),
        }
    }

    fn merge(&self, runs: &[Arc<Run<T>>]) -> MergeResult {
        assert!(runs.windows(2).all(|pair| pair[0].name.to == pair[1].name.from), "runs have a gap");
        let oldest = &runs[0];
        let newest = &runs[runs.len() - 1];
        let name = RunName { from: oldest.name.from, ..newest.name };
        self.check_room(runs)?;

        let file =
            PacedWriter::create(&*self.store.storage, &self.path, self.settings.dirty_budget_per_file)?;
        let mut writer =
            RunWriter::new(file, self.store.secret, name, newest.last_record(), newest.lane_ends().clone());
        let mut items = MergedItems::new(runs)?;
        while let Some(item) = items.next()? {
            if self.settings.cancellation.is_requested() {
                return Ok(None);
            }
            if (self.is_needed)(&item) {
                writer.push(&item)?;
            }
        }
        writer.finish()?.flush()?;
        Ok(Some(name))
    }

    /// Estimates from a sample of each run.
    fn is_mostly_waste(&self) -> io::Result<bool> {
        let mut needed = 0;
        let mut total = 0;
        for run in self.runs.iter().filter(|run| run.count() > 0) {
            let sample = run.sample()?;
            let needed_in_sample = sample.iter().filter(|item| (self.is_needed)(item)).count();
            needed += run.count() * needed_in_sample as u64 / sample.len() as u64;
            total += run.count();
        }
        Ok(2 * needed < total)
    }

    /// On a disk that is nearly full, what is left is for the indexes, which releases need.
    fn check_room(&self, runs: &[Arc<Run<T>>]) -> io::Result<()> {
        let bytes: u64 = runs.iter().map(|run| run.count() * T::LEN as u64).sum();
        let capacity = self.store.storage.capacity(&T::RUN_SET.directory(&self.store.layout))?;
        if capacity.free < 2 * bytes + MIB {
            return Err(ErrorKind::StorageFull.into());
        }
        Ok(())
    }
}

/// The items of several runs, in the order of their keys.
struct MergedItems<'a, T: Item> {
    /// For each run that is not empty, its next item and the cursor behind that item.
    heads: Vec<(T, Cursor<'a, T>)>,
    /// The key and the slot of each head that has not been given out, the lowest first.
    order: BinaryHeap<Reverse<(T::Key, usize)>>,
}

impl<'a, T: Item> MergedItems<'a, T> {
    fn new(runs: &'a [Arc<Run<T>>]) -> io::Result<Self> {
        let mut items = MergedItems { heads: Vec::new(), order: BinaryHeap::new() };
        for run in runs {
            let mut cursor = run.from(T::Key::default(), ReadMode::Wait);
            if let Some(head) = cursor.next().transpose()? {
                items.order.push(Reverse((head.key(), items.heads.len())));
                items.heads.push((head, cursor));
            }
        }
        Ok(items)
    }

    fn next(&mut self) -> io::Result<Option<T>> {
        let Some(mut lowest) = self.order.peek_mut() else { return Ok(None) };
        let Reverse((key, slot)) = *lowest;
        let (head, cursor) = &mut self.heads[slot];
        let item = *head;
        match cursor.next().transpose()? {
            Some(next) => {
                assert!(next.key() >= key, "a sorted run is out of order");
                *head = next;
                *lowest = Reverse((next.key(), slot));
            }
            None => {
                PeekMut::pop(lowest);
            }
        }
        Ok(Some(item))
    }
}

#[cfg(test)]
mod tests {
    use super::first_to_merge;
    use crate::Tuning;

    #[test]
    fn a_billion_items_are_in_few_runs_and_seldom_rewritten() {
        const NEW_RUNS: u64 = 16_000;
        let tuning = Tuning::default();
        let items_per_run = tuning.items_per_run as u64;
        let mut counts = Vec::new();
        let mut rewritten = 0;
        for _ in 0..NEW_RUNS {
            counts.push(items_per_run);
            if let Some(first) = first_to_merge(&counts, tuning.min_run_weight) {
                let merged = counts.drain(first..).sum();
                counts.push(merged);
                rewritten += merged;
            }
            assert!(counts.len() <= 21);
        }
        assert!(rewritten <= 7 * NEW_RUNS * items_per_run);
    }
}
