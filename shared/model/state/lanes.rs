//! Which of a lane's tickets are open.

use std::ops::Range;

use roaring::RoaringTreemap;

use crate::record::codec::{Field, stored_as_fields};
use crate::units::Time;

/// A clock that keeps stepping back could otherwise start runs without end. Beyond this many,
/// a message joins the last run, where it can be late but never early.
const MOST_RUNS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TicketState {
    Pending,
    Released,
    Cancelled,
    /// The message has another ticket.
    Moved,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaneState {
    /// Index entries before this offset have expired.
    pub start: u64,
    /// The offset of the next ticket.
    pub end: u64,
    open: RoaringTreemap,
    /// These two remember a ticket for as long as the log has the record that opened it.
    cancelled: RoaringTreemap,
    moved: RoaringTreemap,
    /// The first offset of each run, which is a stretch of tickets in due order.
    run_starts: Vec<u64>,
    last_due: Time,
}

impl LaneState {
    pub(super) fn open(&mut self, offset: u64, due: Time) {
        if self.run_starts.is_empty() || due < self.last_due {
            self.run_starts = self.runs().map(|run| run.start).collect();
            if self.run_starts.len() < MOST_RUNS {
                self.run_starts.push(offset);
            }
        }
        self.open.insert(offset);
        (self.end, self.last_due) = (offset + 1, due);
    }

    pub(super) fn close(&mut self, offset: u64, ticket_state: TicketState) {
        self.open.remove(offset);
        self.end = self.end.max(offset + 1);
        match ticket_state {
            TicketState::Cancelled => drop(self.cancelled.insert(offset)),
            TicketState::Moved => drop(self.moved.insert(offset)),
            TicketState::Pending | TicketState::Released => {}
        }
    }

    pub fn ticket_state(&self, offset: u64) -> TicketState {
        let fates = [
            (&self.open, TicketState::Pending),
            (&self.cancelled, TicketState::Cancelled),
            (&self.moved, TicketState::Moved),
        ];
        fates
            .into_iter()
            .find(|(tickets, _)| tickets.contains(offset))
            .map_or(TicketState::Released, |(_, ticket_state)| ticket_state)
    }

    /// For tickets whose records retention has removed. It needs no record, as nothing can ask about them.
    pub fn forget(&mut self, offsets: &RoaringTreemap) {
        self.cancelled -= offsets;
        self.moved -= offsets;
    }

    pub fn has_moved(&self) -> bool {
        !self.moved.is_empty()
    }

    pub fn first_open_from(&self, offset: u64) -> Option<u64> {
        let mut open = self.open.iter();
        open.advance_to(offset);
        open.next()
    }

    pub fn is_open(&self, offset: u64) -> bool {
        self.open.contains(offset)
    }

    pub fn pending(&self) -> u64 {
        self.open.len()
    }

    pub fn pending_among(&self, offsets: Range<u64>) -> u64 {
        let before = |offset: u64| offset.checked_sub(1).map_or(0, |last| self.open.rank(last));
        before(offsets.end).saturating_sub(before(offsets.start))
    }

    pub fn first_open(&self) -> Option<u64> {
        self.open.min()
    }

    pub fn open_tickets(&self) -> &RoaringTreemap {
        &self.open
    }

    pub fn open_offsets(&self) -> impl Iterator<Item = u64> {
        self.open.iter()
    }

    /// Each run that has an open ticket, from that ticket to the run's end.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let ends = self.run_starts.iter().skip(1).chain([&self.end]);
        self.run_starts.iter().zip(ends).filter_map(|(&start, &end)| {
            self.first_open_from(start).filter(|&first| first < end).map(|first| first..end)
        })
    }

    /// Stores long stretches of open tickets as ranges.
    pub(super) fn compact(&mut self) {
        for tickets in [&mut self.open, &mut self.cancelled, &mut self.moved] {
            tickets.optimize();
        }
    }
}

stored_as_fields!(LaneState { start, end, last_due, run_starts, open, cancelled, moved });

impl Field<'_> for RoaringTreemap {
    fn put(&self, out: &mut Vec<u8>) {
        self.serialize_into(out).expect("a vector takes any write");
    }

    fn get(input: &mut &[u8]) -> Option<RoaringTreemap> {
        RoaringTreemap::deserialize_from(input).ok()
    }
}
