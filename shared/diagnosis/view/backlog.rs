//! How many of the pending messages are due by when.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::Range;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::{Lane, Ticket};
use duemq_model::units::Time;
use duemq_store::index::{ENTRIES_PER_FILE, ReadMode};
use duemq_store::sorted::RunSet;

use super::processes::OVERDUE_AFTER;
use super::store_view::StoreView;

/// How many records are read beyond the indexes. Only a long stall of the dispatcher leaves more there.
pub const UNINDEXED_RECORDS_MAX: usize = 1_000_000;
const ENTRIES_PER_READ: u64 = ENTRIES_PER_FILE / 32;

/// The backlog of each lane that is in use.
pub type LaneBacklogs = BTreeMap<Lane, Backlog>;

/// A lane's pending messages, as a histogram of their due times over ascending deadlines.
#[derive(Clone, Debug, Default)]
pub struct Backlog {
    /// All pending messages, also those that are due after the last deadline.
    pub pending: u64,
    /// For each deadline, how many messages are due by it and not by the one before.
    pub buckets: Vec<u64>,
    /// The earliest due time, if any message is due by the last deadline.
    pub first_due: Option<Time>,
}

impl Backlog {
    /// How many messages are due by the last deadline.
    pub fn due(&self) -> u64 {
        self.buckets.iter().sum()
    }

    fn add(&mut self, deadlines: &[Time], due: Time) {
        let bucket = deadlines.partition_point(|&deadline| deadline < due);
        if bucket < self.buckets.len() {
            self.add_to_bucket(bucket, 1, due);
        }
    }

    fn add_to_bucket(&mut self, bucket: usize, count: u64, first_due: Time) {
        self.buckets[bucket] += count;
        self.first_due = Some(self.first_due.map_or(first_due, |known| known.min(first_due)));
    }
}

impl StoreView {
    /// The backlogs with one deadline, so that `Backlog::due` counts what is overdue.
    pub fn overdue(&self) -> io::Result<LaneBacklogs> {
        self.backlogs(&[self.now - OVERDUE_AFTER])
    }

    /// Counts each lane's messages by `deadlines`, which ascend.
    ///
    /// A message whose index entry is damaged counts as pending and never due.
    pub fn backlogs(&self, deadlines: &[Time]) -> io::Result<LaneBacklogs> {
        let mut backlogs = LaneBacklogs::new();
        for lane in self.state.lanes_in_use() {
            let pending = self.state.pending_in(lane);
            backlogs.insert(lane, Backlog { pending, buckets: vec![0; deadlines.len()], first_due: None });
        }
        let first_unindexed = self.count_unindexed(deadlines, &mut backlogs);
        for (&lane, backlog) in backlogs.iter_mut().filter(|(_, backlog)| backlog.pending > 0) {
            let indexed_end =
                first_unindexed.get(&lane).copied().unwrap_or(self.state.next_ticket(lane).offset);
            if lane == Lane::TIMER {
                let sorted_end = self.count_sorted_timers(deadlines, indexed_end, backlog);
                self.count_unsorted_timers(deadlines, sorted_end..indexed_end, backlog)?;
            } else {
                self.count_runs(lane, deadlines, indexed_end, backlog)?;
            }
        }
        Ok(backlogs)
    }

    /// Counts the tickets in the log beyond the indexes, and returns the offset of each lane's first.
    fn count_unindexed(&self, deadlines: &[Time], backlogs: &mut LaneBacklogs) -> BTreeMap<Lane, u64> {
        let mut first_offsets = BTreeMap::new();
        let records = self.log.scan(self.indexed).records().take(UNINDEXED_RECORDS_MAX);
        for parked in records.filter_map(|stored| Parked::of(&stored)) {
            let ticket = parked.ticket;
            first_offsets.entry(ticket.lane).or_insert(ticket.offset);
            if self.state.is_open(ticket)
                && let Some(backlog) = backlogs.get_mut(&ticket.lane)
            {
                backlog.add(deadlines, self.state.due_time(&parked));
            }
        }
        first_offsets
    }

    /// Counts a lane whose runs are in due order, with a binary search for each deadline.
    fn count_runs(
        &self,
        lane: Lane,
        deadlines: &[Time],
        indexed_end: u64,
        backlog: &mut Backlog,
    ) -> io::Result<()> {
        let tickets = &self.state.lanes[&lane];
        for run in tickets.runs() {
            let mut rest = run.start..run.end.min(indexed_end);
            for (bucket, &deadline) in deadlines.iter().enumerate() {
                if rest.is_empty() {
                    break;
                }
                let Some(first_due) = self.due_time_of(Ticket { lane, offset: rest.start })? else { break };
                if first_due <= deadline {
                    let due_end = self.first_due_after(lane, rest.clone(), deadline)?;
                    backlog.add_to_bucket(bucket, tickets.pending_among(rest.start..due_end), first_due);
                    rest.start = due_end;
                }
            }
        }
        Ok(())
    }

    /// Counts the timers that the dispatcher has sorted, and returns the offset at which those end.
    fn count_sorted_timers(&self, deadlines: &[Time], indexed_end: u64, backlog: &mut Backlog) -> u64 {
        let tickets = &self.state.lanes[&Lane::TIMER];
        let last_deadline = deadlines.last().copied().unwrap_or_default();
        let sorted = RunSet::<Parked>::default().reopened(&self.log).unwrap_or_default();
        for run in &sorted.runs {
            // Every timer below the floor has been closed.
            let floor = self.state.sweeps.floor(run.timers_end());
            let floor = floor.map_or((0, 0), |(due, offset)| (due.0 as u64, offset));
            let timers = run.from(floor, ReadMode::Wait).map_while(Result::ok);
            // A postponement only makes a timer later than its place among the sorted ones.
            for timer in timers.take_while(|timer| timer.entry.time <= last_deadline) {
                if timer.ticket.offset < indexed_end && tickets.is_open(timer.ticket.offset) {
                    backlog.add(deadlines, self.state.due_time(&timer));
                }
            }
        }
        sorted.timers_end()
    }

    /// Counts the timers at `offsets` of their lane's index, which is in no order.
    fn count_unsorted_timers(
        &self,
        deadlines: &[Time],
        offsets: Range<u64>,
        backlog: &mut Backlog,
    ) -> io::Result<()> {
        let tickets = &self.state.lanes[&Lane::TIMER];
        let index = self.index(IndexId::Lane(Lane::TIMER));
        let mut next = offsets.start;
        while let Some(first) = tickets.first_open_from(next).filter(|&first| first < offsets.end) {
            let slots = index.read_slots(first..offsets.end.min(first + ENTRIES_PER_READ), ReadMode::Wait)?;
            next = first + slots.len() as u64;
            for (slot, offset) in slots.into_iter().zip(first..) {
                if let Some(entry) = slot
                    && tickets.is_open(offset)
                {
                    let ticket = Ticket { lane: Lane::TIMER, offset };
                    backlog.add(deadlines, self.state.due_time(&Parked { ticket, entry }));
                }
            }
        }
        Ok(())
    }

    /// The first of a run's `offsets` that is due after `time`, by binary search.
    fn first_due_after(&self, lane: Lane, mut offsets: Range<u64>, time: Time) -> io::Result<u64> {
        while !offsets.is_empty() {
            let middle = offsets.start.midpoint(offsets.end);
            if self.due_time_of(Ticket { lane, offset: middle })?.is_some_and(|due| due <= time) {
                offsets.start = middle + 1;
            } else {
                offsets.end = middle;
            }
        }
        Ok(offsets.start)
    }

    /// `None` if the ticket's index entry is damaged.
    fn due_time_of(&self, ticket: Ticket) -> io::Result<Option<Time>> {
        let entry = self.index(IndexId::Lane(ticket.lane)).entry(ticket.offset)?;
        Ok(entry.map(|entry| self.state.due_time(&Parked { ticket, entry })))
    }
}
