//! The writing side of one set of sorted runs.
//!
//! A run is written under a temporary name, synced, and then renamed. So a crash leaves whole runs, and
//! perhaps an unfinished file or runs that a merge has replaced, which the next dispatcher removes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use duemq_model::link::RunName;
use duemq_model::record::{Record, Stored};
use duemq_model::sorted::Item;
use duemq_model::state::LaneEnds;
use duemq_model::units::{Monotonic, Position};
use duemq_store::log::Log;
use duemq_store::sorted::{RunDirectory, RunFile, RunSet, RunWriter};
use duemq_store::{PacedWriter, Store, if_found};

use super::SortSettings;
use super::merge::{self, CompactionFilter, Merge, MergeResult};

/// How often to look for runs that were deleted, or discarded as damaged.
const REVIEW_INTERVAL: Duration = Duration::from_millis(500);
/// How long replaced runs are kept open. Whoever closes a removed file last has to wait while its blocks
/// are freed, and that should not be a scheduler or delivery.
const RETIREMENT: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILED_MERGE: Duration = Duration::from_secs(10);

/// The name of a new run while it is written.
const UNFINISHED_RUN: &str = "run.new";
/// The name of a merge's result while it is written.
const UNFINISHED_MERGE: &str = "merge.new";

/// Gathers items from the log, writes them as runs, and proposes merges.
pub(super) struct RunSetWriter<T: Item> {
    run_set: RunSet<T>,
    /// The items of the records from `unsorted_from` up to `next`.
    unsorted: Vec<T>,
    /// Equal to the end of `run_set`, unless a run has gone missing.
    unsorted_from: Position,
    next: Position,
    /// In a set of tickets, the ends of their lanes as of `next`.
    pub lane_ends: LaneEnds,
    /// Whether many items may have become needless since the last merge.
    may_have_waste: bool,
    /// When the directory was last listed.
    reviewed: Option<Monotonic>,
    merge: MergeState,
    no_merge_before: Monotonic,
    /// Sets with removed runs, each with the time at which to close it.
    retired: Vec<(Monotonic, RunSet<T>)>,
}

enum MergeState {
    Idle,
    Running,
    /// The merge has ended, and the next review publishes its result.
    Finished(MergeResult),
}

impl<T: Item> Default for RunSetWriter<T> {
    fn default() -> Self {
        RunSetWriter {
            run_set: RunSet::default(),
            unsorted: Vec::new(),
            unsorted_from: Position::default(),
            next: Position::default(),
            lane_ends: LaneEnds::default(),
            may_have_waste: false,
            reviewed: None,
            merge: MergeState::Idle,
            no_merge_before: Monotonic::default(),
            retired: Vec::new(),
        }
    }
}

impl<T: Item> RunSetWriter<T> {
    /// The position from which the writer needs records.
    pub fn next(&self) -> Position {
        self.next
    }

    /// Adds an item of the record that is being read.
    pub fn push(&mut self, item: T) {
        self.unsorted.push(item);
    }

    /// Has the next merge check whether most items are needless.
    pub fn suspect_waste(&mut self) {
        self.may_have_waste = true;
    }

    /// Ends the items of one record, and writes a run if one is due.
    ///
    /// A run ends with each snapshot. So the runs reach whatever ingest starts from, or trims up to.
    pub fn end_record(&mut self, log: &Log, stored: &Stored, settings: &SortSettings) -> io::Result<()> {
        self.next = stored.end();
        let is_snapshot = matches!(stored.record, Record::Snapshot { .. });
        if !is_snapshot && self.unsorted.len() < settings.tuning.items_per_run {
            return Ok(());
        }
        let written = self.write_run(log, stored, settings);
        if written.is_err() {
            // The disk may be full. If the removal fails too, the next attempt overwrites the file.
            let _ = log.store().storage.remove_file(&Self::path_of(log.store(), UNFINISHED_RUN));
            self.rewind();
        }
        written
    }

    fn write_run(&mut self, log: &Log, last: &Stored, settings: &SortSettings) -> io::Result<()> {
        let store = log.store();
        let name = RunName { run_set: T::RUN_SET, from: self.unsorted_from, to: self.next };
        assert!(name.from < name.to, "{name:?} covers no part of the log");
        self.unsorted_from = self.next;
        self.unsorted.sort_unstable_by_key(T::key);
        self.unsorted.dedup_by_key(|item| item.key());

        let path = Self::path_of(store, UNFINISHED_RUN);
        store.storage.create_directory(&Self::directory(store))?;
        let file = PacedWriter::create(&*store.storage, &path, settings.dirty_budget_per_file)?;
        let last_record = Some((last.position, last.fingerprint()));
        let mut writer = RunWriter::new(file, store.secret, name, last_record, self.lane_ends.clone());
        for item in self.unsorted.drain(..) {
            writer.push(&item)?;
        }
        writer.finish()?.flush()?;
        self.publish(log, &path, name, settings.now)
    }

    fn publish(&mut self, log: &Log, unfinished: &Path, name: RunName, now: Monotonic) -> io::Result<()> {
        let store = log.store();
        store.storage.rename(unfinished, &name.path(&store.layout))?;
        store.storage.sync_directory(&Self::directory(store))?;
        self.reopen(log, now)
    }

    /// Takes the result of the running merge.
    pub fn take_merge(&mut self, result: MergeResult) {
        assert!(matches!(self.merge, MergeState::Running), "a merge has ended that was never started");
        self.merge = MergeState::Finished(result);
    }

    /// Publishes a finished merge, and learns what others have done to the files.
    pub fn review(&mut self, log: &Log, now: Monotonic) -> io::Result<()> {
        self.retired.retain(|(until, _)| now < *until);
        match std::mem::replace(&mut self.merge, MergeState::Idle) {
            MergeState::Finished(result) => self.conclude_merge(log, result, now)?,
            unfinished => self.merge = unfinished,
        }
        match self.reviewed {
            Some(reviewed) if now - reviewed < REVIEW_INTERVAL => Ok(()),
            Some(_) => self.reopen(log, now),
            None => {
                // An earlier dispatcher may have been stopped during a merge.
                Self::remove_unfinished_merge(log.store())?;
                self.reopen(log, now)
            }
        }
    }

    fn conclude_merge(&mut self, log: &Log, result: MergeResult, now: Monotonic) -> io::Result<()> {
        let store = log.store();
        let published = result.and_then(|name| match name {
            Some(name) => self.publish(log, &Self::path_of(store, UNFINISHED_MERGE), name, now),
            None => Ok(()),
        });
        let Err(error) = published else { return Ok(()) };
        self.no_merge_before = now + PAUSE_AFTER_FAILED_MERGE;
        Self::remove_unfinished_merge(store)?;
        match RunName::damaged_by(&error) {
            Some(damaged) => damaged.discard(store)?,
            None => log::warn!("cannot merge sorted runs: {error}"),
        }
        Ok(())
    }

    /// Takes the runs as they are on the disk now, and removes those that are not part of the set.
    fn reopen(&mut self, log: &Log, now: Monotonic) -> io::Result<()> {
        let store = log.store();
        let current = self.open_undamaged_runs(log)?;
        for name in T::RUN_SET.list(store)? {
            if current.runs.iter().all(|run| run.name != name) {
                if_found(store.storage.remove_file(&name.path(&store.layout)))?;
            }
        }
        let previous = std::mem::replace(&mut self.run_set, current);
        if previous.is_outdated() {
            self.retired.push((now + RETIREMENT, previous));
        }
        if self.run_set.covered() != self.unsorted_from {
            self.rewind();
        }
        self.reviewed = Some(now);
        Ok(())
    }

    fn open_undamaged_runs(&self, log: &Log) -> io::Result<RunSet<T>> {
        loop {
            let error = match self.run_set.reopened(log) {
                Ok(run_set) => return Ok(run_set),
                Err(error) => error,
            };
            let Some(damaged) = RunName::damaged_by(&error) else { return Err(error) };
            damaged.discard(log.store())?;
        }
    }

    /// Forgets the gathered items, and goes on from the end of the runs.
    fn rewind(&mut self) {
        self.unsorted.clear();
        self.unsorted_from = self.run_set.covered();
        self.next = self.run_set.covered();
        self.lane_ends = self.run_set.lane_ends();
    }

    /// The merge that is to run next, if any. Its result must come back through `take_merge`.
    pub fn due_merge(
        &mut self,
        store: &Store,
        settings: &SortSettings,
        filter: impl FnOnce() -> CompactionFilter<T>,
    ) -> Option<Merge<T>> {
        if !matches!(self.merge, MergeState::Idle) || settings.now < self.no_merge_before {
            return None;
        }
        let counts: Vec<u64> = self.run_set.runs.iter().map(|run| run.count()).collect();
        let first = merge::first_to_merge(&counts, settings.tuning.min_run_weight);
        if first.is_none() && !self.may_have_waste {
            return None;
        }
        self.merge = MergeState::Running;
        Some(Merge {
            store: store.clone(),
            runs: self.run_set.runs.clone(),
            first,
            looks_for_waste: std::mem::take(&mut self.may_have_waste),
            is_needed: filter(),
            path: Self::path_of(store, UNFINISHED_MERGE),
            settings: settings.clone(),
        })
    }

    fn remove_unfinished_merge(store: &Store) -> io::Result<()> {
        if_found(store.storage.remove_file(&Self::path_of(store, UNFINISHED_MERGE)))?;
        Ok(())
    }

    fn directory(store: &Store) -> PathBuf {
        T::RUN_SET.directory(&store.layout)
    }

    fn path_of(store: &Store, file_name: &str) -> PathBuf {
        Self::directory(store).join(file_name)
    }
}
