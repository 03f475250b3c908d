//! Rebuilds damaged stretches of indexes from the log, between steps of the usual work.

use std::ops::Range;

use anyhow::Result;
use duemq_model::entry::{Entry, IndexId};
use duemq_model::units::{Position, Time};
use duemq_store::index::{Index, ReadMode};
use duemq_store::log::Log;
use rustc_hash::FxHashMap;

use crate::files::IndexFiles;

struct Repair {
    /// The entries still to be written.
    offsets: Range<u64>,
    /// None of their records is before this position.
    cursor: Position,
    /// The time of the entry before them.
    time: Time,
}

#[derive(Default)]
pub struct Repairs(FxHashMap<IndexId, Repair>);

impl Repairs {
    /// Takes on the damaged stretch that starts `offsets`.
    pub fn add(&mut self, log: &Log, id: IndexId, offsets: Range<u64>) -> Result<()> {
        let index = Index { store: log.store(), id };
        let slots = index.read_slots(offsets.clone(), ReadMode::Wait)?;
        let damaged = slots.iter().take_while(|slot| slot.is_none()).count() as u64;
        let before = offsets.start.checked_sub(1).map(|offset| index.entry(offset)).transpose()?.flatten();
        let before = before.unwrap_or_default();
        if damaged > 0 {
            log::warn!("rebuilding {damaged} entries of {}", index.locate(offsets.start).0.display());
        }
        let offsets = offsets.start..offsets.start + damaged;
        self.0.insert(id, Repair { offsets, cursor: before.position, time: before.time });
        Ok(())
    }

    /// Reads up to `most` records, for all repairs at once, and returns the indexes that are whole again.
    pub fn step(&mut self, log: &Log, files: &mut IndexFiles, most: usize) -> Result<Vec<IndexId>> {
        let Some(from) = self.0.values().map(|repair| repair.cursor).min() else { return Ok(Vec::new()) };
        let mut scan = log.scan(from);
        for found in scan.by_ref().take(most) {
            if let duemq_store::log::Found::Record(stored) = found
                && let Some((id, offset, entry)) = Entry::of(&stored)
                && let Some(repair) = self.0.get_mut(&id).filter(|repair| offset >= repair.offsets.start)
            {
                repair.fill_gaps_before(offset, id, files)?;
                if repair.offsets.next().is_some() {
                    files.put(id, offset, &entry)?;
                    repair.time = entry.time;
                }
            }
        }
        let reached = scan.position();
        for (&id, repair) in &mut self.0 {
            repair.cursor = repair.cursor.max(reached);
            if repair.cursor >= log.end() {
                repair.fill_gaps_before(u64::MAX, id, files)?;
            }
        }
        Ok(self.0.extract_if(|_, repair| repair.offsets.is_empty()).map(|(id, _)| id).collect())
    }
}

impl Repair {
    fn fill_gaps_before(&mut self, offset: u64, id: IndexId, files: &mut IndexFiles) -> Result<()> {
        let gaps = self.offsets.start..offset.min(self.offsets.end);
        if !gaps.is_empty() {
            // In a lane, closed tickets expire before their neighbours. Ingest reports a gap that is open.
            if matches!(id, IndexId::Queue(_)) {
                log::error!(
                    "the log has no record for offsets {gaps:?} of the index {id}; readers skip them"
                );
            }
            self.offsets.start = gaps.end;
        }
        gaps.into_iter().try_for_each(|offset| files.put(id, offset, &Entry::gap(self.time)))
    }
}
