//! How many of the pending messages are due by when.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::Lane;
use duemq_model::units::Time;
use duemq_store::index::{ENTRIES_PER_FILE, Index, ReadMode};
use duemq_store::sorted::RunSet;

use super::{OVERDUE_AFTER, Sight};

/// The log beyond the indexes is read for this many records, which only a long stall leaves there.
const UNINDEXED_RECORDS: usize = 1_000_000;
const ENTRIES_PER_READ: u64 = ENTRIES_PER_FILE / 32;

#[derive(Clone, Debug, Default)]
pub struct Backlog {
    pub pending: u64,
    /// For each edge, how many are due by it and not by the one before.
    pub due: Vec<u64>,
    /// Among those that are due by the last edge.
    pub first_due: Option<Time>,
}

impl Backlog {
    fn add(&mut self, edges: &[Time], due: Time) {
        if let Some(count) = self.due.get_mut(edges.partition_point(|&edge| edge < due)) {
            *count += 1;
            self.note(due);
        }
    }

    fn note(&mut self, due: Time) {
        self.first_due = Some(self.first_due.map_or(due, |first| first.min(due)));
    }
}

impl Sight {
    /// Each lane with one edge, so that `due[0]` counts what is overdue.
    pub fn overdue(&self) -> io::Result<BTreeMap<Lane, Backlog>> {
        self.backlogs(&[self.now - OVERDUE_AFTER])
    }

    /// `edges` ascend. A message whose index entry is damaged counts as pending and never due.
    pub fn backlogs(&self, edges: &[Time]) -> io::Result<BTreeMap<Lane, Backlog>> {
        let blank = |lane| Backlog {
            pending: self.state.pending_in(lane),
            due: vec![0; edges.len()],
            first_due: None,
        };
        let mut backlogs: BTreeMap<_, _> =
            self.state.lanes_in_use().into_iter().map(|lane| (lane, blank(lane))).collect();
        let mut indexed_ends = BTreeMap::new();
        for Parked { ticket, entry } in self
            .log
            .scan(self.indexed)
            .records()
            .take(UNINDEXED_RECORDS)
            .filter_map(|stored| Parked::of(&stored))
        {
            indexed_ends.entry(ticket.lane).or_insert(ticket.offset);
            if let Some(backlog) = backlogs.get_mut(&ticket.lane).filter(|_| self.state.is_open(ticket)) {
                backlog.add(edges, entry.time);
            }
        }
        for (&lane, backlog) in backlogs.iter_mut().filter(|(_, backlog)| backlog.pending > 0) {
            let end = indexed_ends.get(&lane).copied().unwrap_or(self.state.next_ticket(lane).offset);
            match lane {
                Lane::TIMER => self.count_timers(edges, end, backlog)?,
                _ => self.count_runs(lane, edges, end, backlog)?,
            }
        }
        Ok(backlogs)
    }

    fn count_runs(&self, lane: Lane, edges: &[Time], end: u64, backlog: &mut Backlog) -> io::Result<()> {
        let (state, index) =
            (&self.state.lanes[&lane], Index { store: self.log.store(), id: IndexId::Lane(lane) });
        for run in state.runs() {
            let mut rest = run.start..run.end.min(end);
            for (slot, &edge) in edges.iter().enumerate() {
                let head = if rest.is_empty() { None } else { index.entry(rest.start)? };
                let Some(head) = head else { break };
                if head.time <= edge {
                    let later = first_due_after(&index, rest.clone(), edge)?;
                    backlog.due[slot] += state.pending_among(rest.start..later);
                    backlog.note(head.time);
                    rest.start = later;
                }
            }
        }
        Ok(())
    }

    fn count_timers(&self, edges: &[Time], end: u64, backlog: &mut Backlog) -> io::Result<()> {
        let (state, last) = (&self.state.lanes[&Lane::TIMER], edges.last().copied().unwrap_or_default());
        let shelf = RunSet::<Parked>::default().reopened(&self.log).unwrap_or_default();
        for run in &shelf.runs {
            let floor = self
                .state
                .sweeps
                .floor(run.timers_end())
                .map_or((0, 0), |(due, offset)| (due.0 as u64, offset));
            for Parked { ticket, entry } in run
                .from(floor, ReadMode::Wait)
                .map_while(Result::ok)
                .take_while(|timer| timer.entry.time <= last)
            {
                if ticket.offset < end && state.is_open(ticket.offset) {
                    backlog.add(edges, entry.time);
                }
            }
        }
        let (index, mut next) =
            (Index { store: self.log.store(), id: IndexId::Lane(Lane::TIMER) }, shelf.timers_end());
        while let Some(first) = state.first_open_from(next).filter(|&first| first < end) {
            let slots = index.read_slots(first..end.min(first + ENTRIES_PER_READ), ReadMode::Wait)?;
            next = first + slots.len() as u64;
            let open = slots
                .into_iter()
                .zip(first..)
                .filter_map(|(slot, offset)| slot.filter(|_| state.is_open(offset)));
            open.for_each(|entry| backlog.add(edges, entry.time));
        }
        Ok(())
    }
}

fn first_due_after(index: &Index, Range { mut start, mut end }: Range<u64>, time: Time) -> io::Result<u64> {
    while start < end {
        let middle = start.midpoint(end);
        if index.entry(middle)?.is_some_and(|entry| entry.time <= time) {
            start = middle + 1
        } else {
            end = middle
        }
    }
    Ok(start)
}
