//! Follows the log, a bounded step at a time.

use anyhow::{Context, Result};
use duemq_host::process::Watchdog;
use duemq_model::entry::Entry;
use duemq_model::link::{Assignment, ENDS_PER_PROGRESS, IndexProgress};
use duemq_model::metrics::Counter;
use duemq_model::record::Record;
use duemq_model::units::Position;
use duemq_store::Store;
use duemq_store::index::Checkpoint;
use duemq_store::log::{Found, Log};
use rustc_hash::FxHashMap;

use crate::checkpoint::{self, Checkpoints};
use crate::files::IndexFiles;
use crate::repair::Repairs;
use crate::sorting::Sorter;

const RECORDS_PER_STEP: usize = 16_384;

pub struct Indexer<'a> {
    log: Log,
    generation: u64,
    /// How far the indexes go. Unknown until ingest has said how far the log does.
    reached: Option<Checkpoint>,
    files: IndexFiles<'a>,
    repairs: Repairs,
    checkpoints: Checkpoints<'a>,
    /// Started once it is known that the indexes are of this log.
    sorter: Option<Sorter>,
    sorting_budget: u64,
    pulse: &'a Watchdog,
}

impl<'a> Indexer<'a> {
    pub fn new(store: &'a Store, pulse: &'a Watchdog, dirty_budget: u64) -> Result<Indexer<'a>> {
        let mut indexer = Indexer {
            log: Log::open(store, Position::default())?,
            generation: 0,
            reached: None,
            files: IndexFiles::new(store),
            repairs: Repairs::default(),
            checkpoints: Checkpoints::new(store, pulse),
            sorter: None,
            sorting_budget: 0,
            pulse,
        };
        indexer.set_dirty_budget(dirty_budget);
        Ok(indexer)
    }

    pub fn set_dirty_budget(&mut self, bytes: u64) {
        self.pulse.metrics.set(Counter::DirtyBudget, bytes);
        self.sorting_budget = bytes / 4;
        self.checkpoints.budget = bytes - self.sorting_budget;
        self.sorter.iter().for_each(|sorter| sorter.set_dirty_budget(self.sorting_budget));
    }

    pub fn work(&mut self, assignment: Assignment) -> Result<IndexProgress> {
        if std::mem::replace(&mut self.generation, assignment.high_watermark.generation) != self.generation {
            self.log.refresh()?;
        }
        self.log.advance(assignment.high_watermark.committed)?;
        let mut reached = match self.reached {
            Some(reached) => reached,
            None => {
                if assignment.indexed > Position::default() {
                    self.checkpoints.inherit(&self.log);
                }
                checkpoint::resume(&self.log, assignment.indexed)?
            }
        };
        let start_sorter = || Sorter::start(self.log.clone(), assignment.high_watermark, self.sorting_budget);
        self.sorter.get_or_insert_with(start_sorter).follow(assignment.high_watermark);
        let room = self.checkpoints.wait_for_room(&mut self.files, reached)?;
        let most = RECORDS_PER_STEP.min(room as usize / Entry::LEN);
        for (index, offsets) in assignment.repairs {
            self.repairs.add(&self.log, index, offsets)?;
        }
        let repaired = self.repairs.step(&self.log, &mut self.files, most / 2)?;

        let mut ends = FxHashMap::default();
        let mut scan = self.log.scan(reached.next);
        for found in scan.by_ref().take(most / 2) {
            let stored = match found {
                Found::Record(stored) => stored,
                Found::Damage(range) => {
                    self.pulse.metrics.add(Counter::Damaged, 1);
                    log::error!("the log is damaged from position {} to {}", range.start, range.end);
                    continue;
                }
            };
            reached.last = Some((stored.position, stored.fingerprint()));
            if let Some((index, offset, entry)) = Entry::of(&stored) {
                self.files.put(index, offset, &entry)?;
                ends.insert(index, offset + 1);
            } else if let Record::Trim { index, start } = stored.record {
                self.files.trim(index, start).with_context(|| format!("cannot trim the index {index}"))?;
            } else if let Record::DeleteTopic(topic) = stored.record {
                self.files.remove(topic).context("cannot remove a deleted topic's indexes")?;
            }
            if ends.len() == ENDS_PER_PROGRESS
                || self.files.dirty_bytes() >= self.checkpoints.share(&self.files)
            {
                break;
            }
        }
        reached.next = scan.position();
        self.files.flush()?;
        self.reached = Some(reached);
        Ok(IndexProgress { indexed: reached.next, ends: ends.into_iter().collect(), repaired })
    }

    pub fn checkpoint_if_due(&mut self) -> Result<()> {
        self.reached.map_or(Ok(()), |reached| self.checkpoints.start_if_due(&mut self.files, reached))
    }

    pub fn finish(mut self) -> Result<()> {
        self.reached.map_or(Ok(()), |reached| self.checkpoints.finish(&mut self.files, reached))
    }
}
