//! Follows the log, and writes an index entry for each record that calls for one.

use std::ops::Range;

use duemq_model::entry::{Entry, IndexId};
use duemq_model::lane::Lane;
use duemq_model::link::{ENDS_PER_PROGRESS, IndexProgress, TICKETS_PER_OFFER};
use duemq_model::maintenance::Unmendable;
use duemq_model::record::{Record, Stored};
use duemq_model::units::Time;
use duemq_store::Store;
use duemq_store::index::Checkpoint;
use duemq_store::log::{CarefulScan, Log};
use rustc_hash::FxHashMap;

use super::index_writer::{DirtyFiles, IndexWriter};
use super::repair::Repairs;
use crate::{Tuning, WorkerError};

/// The new ends of the indexes that have grown in one step.
type Ends = FxHashMap<IndexId, u64>;

/// Indexes the log, a bounded step at a time.
pub(super) struct Indexer {
    /// How far the entries are written. They need not be synced.
    reached: Checkpoint,
    writer: IndexWriter,
    repairs: Repairs,
    /// The offset and the due time of the last entry that was written in each lane.
    last_tickets: FxHashMap<Lane, (u64, Time)>,
    tuning: Tuning,
}

impl Indexer {
    pub fn new(store: &Store, reached: Checkpoint, tuning: Tuning) -> Indexer {
        assert!((1..=ENDS_PER_PROGRESS).contains(&tuning.ends_per_progress), "progress must fit a message");
        Indexer {
            reached,
            writer: IndexWriter::new(store),
            repairs: Repairs::default(),
            last_tickets: FxHashMap::default(),
            tuning,
        }
    }

    pub fn reached(&self) -> Checkpoint {
        self.reached
    }

    pub fn writer(&self) -> &IndexWriter {
        &self.writer
    }

    /// The files that a checkpoint at [`Indexer::reached`] has to sync.
    pub fn take_dirty_files(&mut self) -> DirtyFiles {
        self.writer.take_dirty_files()
    }

    /// Goes on with the repairs and with the log. When this returns, other processes can read the entries.
    pub fn index(
        &mut self,
        log: &Log,
        new_repairs: Vec<(IndexId, Range<u64>)>,
        unmendable: &Unmendable,
        budget: u64,
    ) -> Result<IndexProgress, WorkerError> {
        // Repairs and new records each get half of the room.
        let room = self.writer.dirty_limit(budget) - self.writer.dirty_bytes();
        let max_records = (room as usize / Entry::LEN / 2).clamp(1, self.tuning.records_per_step);

        for (index, offsets) in new_repairs {
            self.repairs.add(log, index, offsets).map_err(|error| WorkerError::ReadIndex(index, error))?;
        }
        let mut damage = Vec::new();
        let repaired = self.repairs.step(log, unmendable, &mut self.writer, max_records, &mut damage)?;

        let mut scan = log.scan_carefully(self.reached.next, unmendable);
        let ends = self.index_new_records(log, &mut scan, max_records, budget)?;
        damage.extend(scan.damage());
        self.writer.flush()?;
        Ok(IndexProgress { indexed: self.reached.next, ends: ends.into_iter().collect(), repaired, damage })
    }

    fn index_new_records(
        &mut self,
        log: &Log,
        scan: &mut CarefulScan,
        max_records: usize,
        budget: u64,
    ) -> Result<Ends, WorkerError> {
        let mut ends = Ends::default();
        for _ in 0..max_records {
            let next = scan.next();
            if scan.take_skipped() {
                log::warn!(
                    "the indexes go on without the damaged records before position {}",
                    scan.reached()
                );
                // The index may still have the entries of those records, which must not become gaps.
                self.last_tickets.clear();
            }
            let Some(stored) = next else { break };
            self.assert_is_in_order(log, &stored);
            self.index_record(&stored, &mut ends)?;
            let is_budget_spent = self.writer.dirty_bytes() >= self.writer.dirty_limit(budget);
            if is_budget_spent || ends.len() == self.tuning.ends_per_progress {
                break;
            }
        }
        self.reached.next = scan.reached();
        Ok(ends)
    }

    /// A compacted segment is left out, because damage to its table can put its records in any order.
    fn assert_is_in_order(&self, log: &Log, stored: &Stored) {
        let is_compacted = || log.segment_at(stored.position).is_some_and(|segment| segment.name.compacted);
        assert!(
            stored.position >= self.reached.next || is_compacted(),
            "the record at {} comes after the log was indexed up to {}",
            stored.position,
            self.reached.next
        );
    }

    fn index_record(&mut self, stored: &Stored, ends: &mut Ends) -> Result<(), WorkerError> {
        if let Some((index, offset, entry)) = Entry::of(stored) {
            self.fill_hole_before(index, offset, entry.time)?;
            self.writer.put(index, offset, &entry)?;
            ends.insert(index, offset + 1);
        } else if let Record::Trim { index, start, .. } = stored.record {
            self.writer.trim(index, start)?;
        } else if let Record::DeleteTopic(topic) = stored.record {
            self.writer.remove_topic(topic)?;
        }
        self.reached = Checkpoint { next: stored.end(), last: Some((stored.position, stored.fingerprint())) };
        Ok(())
    }

    /// Gives gaps to the closed tickets whose records compaction has removed. A scheduler's offer ends at
    /// a missing entry, so it would otherwise make one for each ticket between them.
    fn fill_hole_before(&mut self, index: IndexId, offset: u64, due: Time) -> Result<(), WorkerError> {
        let IndexId::Lane(lane) = index else { return Ok(()) };
        let Some((last_offset, last_due)) = self.last_tickets.insert(lane, (offset, due)) else {
            return Ok(());
        };
        let hole = last_offset + 1..offset;
        // No offer reaches across a larger hole, and the timers are offered from the sorted runs.
        if lane == Lane::TIMER || hole.end.saturating_sub(hole.start) >= TICKETS_PER_OFFER as u64 {
            return Ok(());
        }
        for offset in hole {
            // The hole may start a new run, which is due sooner than the entry before it.
            self.writer.put(index, offset, &Entry::gap(last_due.min(due)))?;
        }
        Ok(())
    }
}
