//! The timer lane in due order: the sorted runs, merged with the tail that is in no run yet.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use duemq_model::entry::{Entry, IndexId, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::sorted::{Item, Key, key_after, timer_key};
use duemq_model::state::Sweeps;
use duemq_model::units::Time;

use super::RunSet;
use crate::index::{Index, ReadMode};
use crate::log::Log;

/// The dispatcher makes a run long before this. It bounds memory while the runs are rebuilt.
const LONGEST_TAIL: u64 = 400_000;
const ENTRIES_PER_READ: u64 = 8192;
const LOOK_FOR_RUNS: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Timers {
    shelf: RunSet<Parked>,
    /// For each run, a key that none of its open timers is before.
    heads: Vec<Key>,
    tail: BTreeMap<Key, Entry>,
    known_end: u64,
    looked: Option<Instant>,
    sweeps: Sweeps,
}

impl Timers {
    /// Every timer with a lower offset is either closed or among those that `first` gives.
    pub fn known_end(&self) -> u64 {
        self.known_end
    }

    pub fn is_outdated(&self) -> bool {
        self.shelf.is_outdated()
    }

    /// Takes in the lane's `indexed` offsets. It returns the offset of a damaged entry, if it meets one.
    pub fn follow(&mut self, log: &Log, indexed: Range<u64>, sweeps: &Sweeps) -> io::Result<Option<u64>> {
        self.sweeps.clone_from(sweeps);
        let is_far_behind = self.known_end < indexed.start
            || indexed.end.saturating_sub(self.known_end) > 16 * ENTRIES_PER_READ;
        if is_far_behind || self.looked.is_none_or(|looked| looked.elapsed() >= LOOK_FOR_RUNS) {
            self.looked = Some(Instant::now());
            self.take_runs(self.shelf.reopened(log)?);
        }
        let index = Index { store: log.store(), id: IndexId::Lane(Lane::TIMER) };
        let end = indexed.end.min(self.shelf.timers_end() + LONGEST_TAIL);
        // Entries before the lane's start have expired, and only a run can have those timers.
        while (indexed.start..end).contains(&self.known_end) {
            let entries =
                index.read(self.known_end..end.min(self.known_end + ENTRIES_PER_READ), ReadMode::Wait)?;
            if entries.is_empty() {
                return Ok(Some(self.known_end));
            }
            for entry in entries {
                self.tail.insert(timer_key(entry.time, self.known_end), entry);
                self.known_end += 1;
            }
        }
        while let Some(first) =
            self.tail.first_entry().filter(|first| sweeps.cover(first.get().time, first.key().1))
        {
            first.remove();
        }
        Ok(None)
    }

    fn take_runs(&mut self, shelf: RunSet<Parked>) {
        // Runs that are being rebuilt cover less than the removed ones that are still open here.
        if shelf.covered() < self.shelf.covered() {
            return;
        }
        let head = |name| {
            self.shelf.runs.iter().position(|run| run.name == name).map_or((0, 0), |slot| self.heads[slot])
        };
        self.heads = shelf.runs.iter().map(|run| head(run.name)).collect();
        if shelf.timers_end() > self.shelf.timers_end() {
            self.tail.retain(|&(_, offset), _| offset >= shelf.timers_end());
        }
        self.known_end = self.known_end.max(shelf.timers_end());
        self.shelf = shelf;
    }

    /// Up to `most` timers that no sweep covers, in order, from `start` on and due by `until`.
    /// If there are none, it also gives a time before which there is none.
    pub fn first(&mut self, start: Key, until: Time, most: usize) -> io::Result<(Vec<Parked>, Option<Time>)> {
        let (mut found, mut later) = (Vec::new(), Vec::new());
        // Nothing beyond it can be among the first.
        let mut bound = timer_key(until, u64::MAX);
        let gather = |found: &mut Vec<Parked>, bound: &mut Key| {
            if found.len() >= most {
                found.sort_by_key(Parked::key);
                found.truncate(most);
                *bound = found.last().map_or(*bound, Parked::key);
            }
        };
        for (run, head) in self.shelf.runs.iter().zip(&mut self.heads) {
            let floor = self
                .sweeps
                .floor(run.timers_end())
                .map_or((0, 0), |(due, offset)| key_after(timer_key(due, offset)));
            *head = floor.max(*head);
            if start.max(*head) > bound {
                later.push(start.max(*head));
                continue;
            }
            let mut open = run.from(start.max(*head), ReadMode::Wait).filter(|timer| {
                !timer.as_ref().is_ok_and(|timer| self.sweeps.cover(timer.entry.time, timer.ticket.offset))
            });
            for number in 0..most {
                let timer = open.next().transpose()?;
                if number == 0 && start <= *head {
                    *head = timer.map_or((u64::MAX, 0), |timer| timer.key());
                }
                match timer {
                    Some(timer) if timer.key() <= bound => found.push(timer),
                    beyond => {
                        later.extend(beyond.map(|timer| timer.key()));
                        break;
                    }
                }
            }
            gather(&mut found, &mut bound);
        }
        let tail =
            self.tail.range(start..).filter(|&(&(_, offset), entry)| !self.sweeps.cover(entry.time, offset));
        for (&(due, offset), &entry) in tail.take(most) {
            if (due, offset) > bound {
                later.push((due, offset));
                break;
            }
            found.push(Parked { ticket: Ticket { lane: Lane::TIMER, offset }, entry });
        }
        found.sort_by_key(Parked::key);
        found.truncate(most);
        Ok((found, later.into_iter().filter_map(|(due, _)| i64::try_from(due).ok()).min().map(Time)))
    }
}
