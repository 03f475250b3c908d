//! The timer lane in due order: the sorted runs, merged with the tail that is in no run yet.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::time::Duration;

use duemq_model::entry::{Entry, IndexId, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::sorted::{Item, Key, key_after, timer_key};
use duemq_model::state::Sweeps;
use duemq_model::units::{Monotonic, Time};

use super::{Run, RunSet};
use crate::{Index, Log, ReadMode};

/// The most timers that are held in memory. The dispatcher makes a run long before there are so many,
/// so this matters only while the runs are rebuilt.
const MAX_TAIL: u64 = 400_000;
const ENTRIES_PER_READ: u64 = 8192;
/// How often to look for new runs.
const REOPEN_INTERVAL: Duration = Duration::from_millis(200);
/// With more unread entries than this, a look for new runs is cheaper than reading the entries.
const MAX_UNREAD_ENTRIES: u64 = 16 * ENTRIES_PER_READ;

const LOWEST_KEY: Key = (0, 0);
/// A key after that of every timer, which is no time either.
const END_KEY: Key = (u64::MAX, 0);

/// A reader of the timers that may be open.
#[derive(Default)]
pub struct Timers {
    run_set: RunSet<Parked>,
    /// For each run, a key that none of its open timers is before.
    heads: Vec<Key>,
    /// The timers from the end of the runs up to `known_end`.
    tail: BTreeMap<Key, Entry>,
    known_end: u64,
    /// When the runs were last looked for.
    reopened_at: Option<Monotonic>,
    sweeps: Sweeps,
}

impl Timers {
    /// Every timer with a lower offset is either closed or among those that `first` gives.
    pub fn known_end(&self) -> u64 {
        self.known_end
    }

    /// Whether this reader keeps a removed file on the disk.
    pub fn is_outdated(&self) -> bool {
        self.run_set.is_outdated()
    }

    /// Takes in the lane's `indexed` offsets. Returns the offset of a damaged entry, if it meets one.
    pub fn follow(
        &mut self,
        log: &Log,
        indexed: Range<u64>,
        sweeps: &Sweeps,
        now: Monotonic,
    ) -> io::Result<Option<u64>> {
        self.sweeps.clone_from(sweeps);
        let is_far_behind =
            self.known_end < indexed.start || indexed.end.saturating_sub(self.known_end) > MAX_UNREAD_ENTRIES;
        if is_far_behind || self.reopened_at.is_none_or(|at| now - at >= REOPEN_INTERVAL) {
            self.reopened_at = Some(now);
            self.replace_runs(self.run_set.reopened(log)?);
        }
        let damaged = self.extend_tail(log, indexed)?;
        while let Some(first) = self.tail.first_entry()
            && sweeps.cover(first.get().time, first.key().1)
        {
            first.remove();
        }
        Ok(damaged)
    }

    fn replace_runs(&mut self, new: RunSet<Parked>) {
        // Runs that are being rebuilt cover less than the removed ones that are still open here.
        if new.covered() < self.run_set.covered() {
            return;
        }
        let known_head = |name| {
            let slot = self.run_set.runs.iter().position(|run| run.name == name)?;
            Some(self.heads[slot])
        };
        self.heads = new.runs.iter().map(|run| known_head(run.name).unwrap_or(LOWEST_KEY)).collect();
        if new.timers_end() > self.run_set.timers_end() {
            self.tail.retain(|&(_, offset), _| offset >= new.timers_end());
        }
        self.known_end = self.known_end.max(new.timers_end());
        self.run_set = new;
    }

    /// Reads the lane's index from `known_end` on. Returns the offset of a damaged entry, if it meets one.
    fn extend_tail(&mut self, log: &Log, indexed: Range<u64>) -> io::Result<Option<u64>> {
        let index = Index { store: log.store(), id: IndexId::Lane(Lane::TIMER) };
        let end = indexed.end.min(self.run_set.timers_end() + MAX_TAIL);
        // Entries before the lane's start have expired, and only a run can have those timers.
        while (indexed.start..end).contains(&self.known_end) {
            let offsets = self.known_end..end.min(self.known_end + ENTRIES_PER_READ);
            let entries = index.read(offsets, ReadMode::Wait)?;
            if entries.is_empty() {
                return Ok(Some(self.known_end));
            }
            for entry in entries {
                self.tail.insert(timer_key(entry.time, self.known_end), entry);
                self.known_end += 1;
            }
        }
        Ok(None)
    }

    /// Up to `max` timers that no sweep covers, in order, from `start` on and due by `until`.
    /// If there are none, it also gives a time before which there is none.
    pub fn first(&mut self, start: Key, until: Time, max: usize) -> io::Result<(Vec<Parked>, Option<Time>)> {
        let bound = timer_key(until, u64::MAX);
        let mut search = TimerSearch { start, max, bound, found: Vec::new(), first_beyond: END_KEY };
        for (run, head) in self.run_set.runs.iter().zip(&mut self.heads) {
            search.add_run(run, head, &self.sweeps)?;
        }
        search.add_tail(&self.tail, &self.sweeps);
        search.keep_first();
        let (next_due, _) = search.first_beyond;
        Ok((search.found, i64::try_from(next_due).ok().map(Time)))
    }
}

/// Collects the first timers of several sorted sources.
struct TimerSearch {
    start: Key,
    max: usize,
    /// No timer beyond this key can be among the first. It comes down once `max` are found.
    bound: Key,
    found: Vec<Parked>,
    /// The lowest key at which a source was left because it had passed `bound`.
    first_beyond: Key,
}

impl TimerSearch {
    /// Searches a run, and moves its `head` up past what it finds to be closed.
    fn add_run(&mut self, run: &Run<Parked>, head: &mut Key, sweeps: &Sweeps) -> io::Result<()> {
        if let Some((due, offset)) = sweeps.floor(run.timers_end()) {
            *head = key_after(timer_key(due, offset)).max(*head);
        }
        let from = self.start.max(*head);
        if !self.admits(from) {
            return Ok(());
        }
        let is_swept = |timer: &Parked| sweeps.cover(timer.entry.time, timer.ticket.offset);
        let mut open = run.from(from, ReadMode::Wait).filter(|timer| !timer.as_ref().is_ok_and(is_swept));
        for number in 0..self.max {
            let timer = open.next().transpose()?;
            if number == 0 && from == *head {
                *head = timer.map_or(END_KEY, |timer| timer.key());
            }
            match timer {
                Some(timer) if self.admits(timer.key()) => self.found.push(timer),
                _ => break,
            }
        }
        if self.found.len() >= self.max {
            self.keep_first();
            self.bound = self.found.last().map_or(self.bound, Parked::key);
        }
        Ok(())
    }

    fn add_tail(&mut self, tail: &BTreeMap<Key, Entry>, sweeps: &Sweeps) {
        let open =
            tail.range(self.start..).filter(|&(&(_, offset), entry)| !sweeps.cover(entry.time, offset));
        for (&key, &entry) in open.take(self.max) {
            if !self.admits(key) {
                break;
            }
            let (_, offset) = key;
            self.found.push(Parked { ticket: Ticket { lane: Lane::TIMER, offset }, entry });
        }
    }

    /// Whether `key` is within the bound. If it is not, it is noted as a candidate for the next due time.
    fn admits(&mut self, key: Key) -> bool {
        if key > self.bound {
            self.first_beyond = self.first_beyond.min(key);
        }
        key <= self.bound
    }

    fn keep_first(&mut self) {
        self.found.sort_by_key(Parked::key);
        self.found.truncate(self.max);
    }
}
