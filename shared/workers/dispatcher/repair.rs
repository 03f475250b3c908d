//! Rebuilds damaged stretches of indexes from the log, beside the usual work.

use std::io;
use std::ops::Range;

use duemq_model::entry::{Entry, IndexId};
use duemq_model::maintenance::Unmendable;
use duemq_model::units::{Position, Time};
use duemq_store::ReadMode;
use duemq_store::index::Index;
use duemq_store::log::Log;
use rustc_hash::FxHashMap;

use super::index_writer::IndexWriter;
use crate::WorkerError;

/// The repairs under way, at most one for each index. One scan of the log serves them all.
#[derive(Default)]
pub(super) struct Repairs(FxHashMap<IndexId, Repair>);

/// The rebuilding of consecutive entries of one index.
struct Repair {
    index: IndexId,
    /// The entries that are still to be written.
    offsets: Range<u64>,
    /// None of those entries has its record before this position.
    cursor: Position,
    /// The time of the entry before them. Gaps get this time, which keeps the index in order.
    previous_time: Time,
}

impl Repairs {
    /// Takes on the damaged entries at the start of `offsets`.
    pub fn add(&mut self, log: &Log, id: IndexId, offsets: Range<u64>) -> io::Result<()> {
        let index = Index { store: log.store(), id };
        let start = offsets.start;
        let slots = index.read_slots(offsets, ReadMode::Wait)?;
        let damaged = slots.iter().take_while(|slot| slot.is_none()).count() as u64;
        let previous = match start.checked_sub(1) {
            Some(offset) => index.entry(offset)?.unwrap_or_default(),
            None => Entry::default(),
        };
        if damaged > 0 {
            let (path, _) = index.locate(start);
            log::warn!("rebuilding {damaged} entries of {}", path.display());
        }
        let repair = Repair {
            index: id,
            offsets: start..start + damaged,
            cursor: previous.position,
            previous_time: previous.time,
        };
        self.0.insert(id, repair);
        Ok(())
    }

    /// Reads up to `max_records` of the log, and returns the indexes that are whole again.
    /// If it has to wait at damage, it adds the position to `damage`.
    pub fn step(
        &mut self,
        log: &Log,
        unmendable: &Unmendable,
        writer: &mut IndexWriter,
        max_records: usize,
        damage: &mut Vec<Position>,
    ) -> Result<Vec<IndexId>, WorkerError> {
        let Some(from) = self.0.values().map(|repair| repair.cursor).min() else {
            return Ok(Vec::new());
        };
        let mut scan = log.scan_carefully(from, unmendable);
        for stored in scan.by_ref().take(max_records) {
            if let Some((index, offset, entry)) = Entry::of(&stored)
                && let Some(repair) = self.0.get_mut(&index)
            {
                repair.take_entry(offset, &entry, writer)?;
            }
        }
        damage.extend(scan.damage());
        for repair in self.0.values_mut() {
            repair.cursor = repair.cursor.max(scan.reached());
            if repair.cursor >= log.end() {
                repair.fill_gaps_before(repair.offsets.end, writer)?;
            }
        }
        let finished = self.0.extract_if(|_, repair| repair.offsets.is_empty());
        Ok(finished.map(|(index, _)| index).collect())
    }
}

impl Repair {
    /// Writes an entry that the scan has found, if it is one of the damaged ones.
    fn take_entry(
        &mut self,
        offset: u64,
        entry: &Entry,
        writer: &mut IndexWriter,
    ) -> Result<(), WorkerError> {
        if offset >= self.offsets.start {
            // The gaps may start a new run of a lane, which is due sooner than the entry before them.
            self.previous_time = self.previous_time.min(entry.time);
        }
        self.fill_gaps_before(offset, writer)?;
        if self.offsets.contains(&offset) {
            assert_eq!(offset, self.offsets.start, "a repair of {} would skip entries", self.index);
            writer.put(self.index, offset, entry)?;
            self.offsets.start += 1;
            self.previous_time = entry.time;
        }
        Ok(())
    }

    /// Marks the entries before `offset` as having no record, because the scan has passed their place.
    fn fill_gaps_before(&mut self, offset: u64, writer: &mut IndexWriter) -> Result<(), WorkerError> {
        let index = self.index;
        let gaps = self.offsets.start..offset.min(self.offsets.end);
        if gaps.is_empty() {
            return Ok(());
        }
        // A gap in a lane is normal, as closed tickets expire early. Ingest reports one that is open.
        if matches!(index, IndexId::Queue(_)) {
            log::error!("the log has no record for offsets {gaps:?} of the index {index}; readers skip them");
        }
        self.offsets.start = gaps.end;
        for offset in gaps {
            writer.put(index, offset, &Entry::gap(self.previous_time))?;
        }
        Ok(())
    }
}
