//! The writing side of one shelf. Only its thread gives files their names or removes them.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, bounded};
use duemq_host::storage::FileSystem;
use duemq_model::record::Stored;
use duemq_model::sorted::{Item, RunName};
use duemq_model::units::Position;
use duemq_store::Storage;
use duemq_store::log::Log;
use duemq_store::sorted::{RunDirectory, RunFile};
use duemq_store::sorted::{RunSet, RunWriter};
use duemq_store::{PacedWriter, if_found};

use super::Orders;
use super::merge::{self, Merge, Sieve};

const ITEMS_PER_NEW_RUN: usize = 65_536;
/// How often to look for runs that were deleted, or discarded as damaged.
const REVIEW: Duration = Duration::from_millis(500);
/// Whoever closes a removed file last waits while its blocks are freed. After this long, that is this thread.
const READERS_LET_GO: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILED_MERGE: Duration = Duration::from_secs(10);

type Merged = io::Result<Option<RunName>>;

pub struct Stack<T> {
    orders: Arc<Orders>,
    shelf: RunSet<T>,
    /// From the records between `unsorted_from`, which should be the shelf's end, and `next`.
    unsorted: Vec<T>,
    unsorted_from: Position,
    next: Position,
    pub timers_end: u64,
    /// Many items may have become needless since the last merge.
    pub may_have_waste: bool,
    reviewed: Option<Instant>,
    merging: Option<(JoinHandle<()>, Receiver<Merged>)>,
    no_merge_before: Instant,
    retired: Vec<(Instant, RunSet<T>)>,
}

impl<T: Item> Stack<T> {
    pub(super) fn new(orders: Arc<Orders>) -> Stack<T> {
        Stack {
            orders,
            shelf: RunSet::default(),
            unsorted: Vec::new(),
            unsorted_from: Position::default(),
            next: Position::default(),
            timers_end: 0,
            may_have_waste: false,
            reviewed: None,
            merging: None,
            no_merge_before: Instant::now(),
            retired: Vec::new(),
        }
    }

    /// Every record before this position has been passed.
    pub fn next(&self) -> Position {
        self.next
    }

    pub fn push(&mut self, item: T) {
        self.unsorted.push(item);
    }

    /// Ends the items of one record.
    pub fn pass(&mut self, log: &Log, stored: &Stored, ends_run: bool) -> io::Result<()> {
        self.next = stored.end();
        if !ends_run && self.unsorted.len() < ITEMS_PER_NEW_RUN {
            return Ok(());
        }
        let written = self.write_run(log, stored);
        if written.is_err() {
            let _ = fs::remove_file(unfinished::<T>(log, "run"));
            self.rewind();
        }
        written
    }

    fn write_run(&mut self, log: &Log, last: &Stored) -> io::Result<()> {
        let (store, path) = (log.store(), unfinished::<T>(log, "run"));
        let name = RunName { run_set: T::RUN_SET, from: self.unsorted_from, to: self.next };
        self.unsorted_from = self.next;
        FileSystem.create_directory(&T::RUN_SET.directory(&store.layout))?;
        let (out, last) = (
            PacedWriter::create(&FileSystem, &path, self.orders.dirty_budget())?,
            (last.position, last.fingerprint()),
        );
        let mut writer = RunWriter::new(out, store.secret, name, Some(last), self.timers_end);
        self.unsorted.sort_unstable_by_key(T::key);
        self.unsorted.dedup_by_key(|item| item.key());
        self.unsorted.drain(..).try_for_each(|item| writer.push(&item))?;
        writer.finish()?.flush()?;
        self.publish(log, &path, name)
    }

    fn publish(&mut self, log: &Log, unfinished: &Path, name: RunName) -> io::Result<()> {
        let layout = &log.store().layout;
        fs::rename(unfinished, name.path(layout))?;
        FileSystem.sync_directory(&T::RUN_SET.directory(layout))?;
        self.reopen(log)
    }

    /// Takes in a finished merge, and what has happened to the files.
    pub fn review(&mut self, log: &Log) -> io::Result<()> {
        self.retired.retain(|(since, _)| since.elapsed() < READERS_LET_GO);
        if let Some((_, merged)) = self.merging.take_if(|(_, merged)| !merged.is_empty()) {
            let path = unfinished::<T>(log, "merge");
            let merged = merged.recv().expect("it is not empty");
            if let Err(error) =
                merged.and_then(|name| name.map_or(Ok(()), |name| self.publish(log, &path, name)))
            {
                self.no_merge_before = Instant::now() + PAUSE_AFTER_FAILED_MERGE;
                if_found(fs::remove_file(path))?;
                match RunName::damaged_by(&error) {
                    Some(name) => name.discard(log.store())?,
                    None => log::warn!("cannot merge sorted runs: {error}"),
                }
            }
        }
        match self.reviewed {
            Some(reviewed) if reviewed.elapsed() < REVIEW => Ok(()),
            _ => self.reopen(log),
        }
    }

    fn reopen(&mut self, log: &Log) -> io::Result<()> {
        let layout = &log.store().layout;
        let shelf = loop {
            match self.shelf.reopened(log) {
                Ok(shelf) => break shelf,
                Err(error) => RunName::damaged_by(&error).ok_or(error)?.discard(log.store())?,
            }
        };
        for name in T::RUN_SET
            .list(log.store())?
            .iter()
            .filter(|&name| shelf.runs.iter().all(|run| run.name != *name))
        {
            if_found(fs::remove_file(name.path(layout)))?;
        }
        let old = std::mem::replace(&mut self.shelf, shelf);
        if self.shelf.covered() != self.unsorted_from {
            self.rewind();
        }
        if old.is_outdated() {
            self.retired.push((Instant::now(), old));
        }
        if self.reviewed.replace(Instant::now()).is_none() {
            if_found(fs::remove_file(unfinished::<T>(log, "merge")))?;
        }
        Ok(())
    }

    fn rewind(&mut self) {
        self.unsorted.clear();
        self.unsorted_from = self.shelf.covered();
        (self.next, self.timers_end) = (self.shelf.covered(), self.shelf.timers_end());
    }

    pub fn merge_if_due(&mut self, sieve: impl FnOnce() -> Sieve<T>, log: &Log) {
        let first = merge::first_to_merge(&self.shelf.runs.iter().map(|run| run.count()).collect::<Vec<_>>());
        if self.merging.is_some()
            || Instant::now() < self.no_merge_before
            || (first.is_none() && !self.may_have_waste)
        {
            return;
        }
        let merge = Merge {
            runs: self.shelf.runs.clone(),
            first,
            look_for_waste: std::mem::take(&mut self.may_have_waste),
            sieve: sieve(),
            secret: log.store().secret,
            path: unfinished::<T>(log, "merge"),
            orders: self.orders.clone(),
        };
        let (done, merged) = bounded(1);
        let thread = std::thread::spawn(move || {
            let _ = done.send(merge.run());
            merge.orders.wake();
        });
        self.merging = Some((thread, merged));
    }
}

impl<T> Drop for Stack<T> {
    fn drop(&mut self) {
        self.merging.take().map(|(thread, _)| thread.join());
    }
}

fn unfinished<T: Item>(log: &Log, what: &str) -> PathBuf {
    T::RUN_SET.directory(&log.store().layout).join(format!("{what}.new"))
}
