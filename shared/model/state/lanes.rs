//! Which of a lane's tickets are open.

use std::ops::Range;

use roaring::RoaringTreemap;

use crate::record::codec::stored_as_fields;
use crate::units::Time;

/// A clock that keeps stepping back could otherwise start runs without end. Beyond this many,
/// a message joins the last run, where it can be late but never early.
const MAX_RUNS: usize = 256;

/// What has become of a ticket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TicketState {
    Pending,
    /// The message has entered its queue, or another broker has taken it over.
    Released,
    /// The message will never arrive.
    Cancelled,
    /// The message has another ticket.
    Moved,
}

/// The tickets of one lane, as compressed bitmaps of their offsets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaneState {
    /// Index entries before this offset have expired.
    pub start: u64,
    /// The offset of the next ticket.
    pub end: u64,
    open: RoaringTreemap,
    /// A cancelled ticket is remembered for as long as the log has the record that opened it.
    cancelled: RoaringTreemap,
    /// The same for a ticket whose message was moved.
    moved: RoaringTreemap,
    /// The first offset of each run, which is a range of tickets in due order.
    run_starts: Vec<u64>,
    /// The due time of the latest ticket. One that is due earlier starts a new run.
    last_due: Time,
}

impl LaneState {
    pub(super) fn open(&mut self, offset: u64, due: Time) {
        let starts_run = self.run_starts.is_empty() || due < self.last_due;
        if starts_run {
            // This is also when the runs without an open ticket are dropped.
            self.run_starts = self.runs().map(|run| run.start).collect();
            if self.run_starts.len() < MAX_RUNS {
                self.run_starts.push(offset);
            }
        }
        self.open.insert(offset);
        self.end = offset + 1;
        self.last_due = due;
    }

    pub(super) fn close(&mut self, offset: u64, outcome: TicketState) {
        self.open.remove(offset);
        self.end = self.end.max(offset + 1);
        match outcome {
            TicketState::Cancelled => {
                self.cancelled.insert(offset);
            }
            TicketState::Moved => {
                self.moved.insert(offset);
            }
            TicketState::Released => {}
            TicketState::Pending => unreachable!("a closed ticket is not pending"),
        }
    }

    /// What has become of a ticket. Released tickets are not remembered, so they are all the rest.
    pub fn ticket_state(&self, offset: u64) -> TicketState {
        if self.open.contains(offset) {
            TicketState::Pending
        } else if self.cancelled.contains(offset) {
            TicketState::Cancelled
        } else if self.moved.contains(offset) {
            TicketState::Moved
        } else {
            TicketState::Released
        }
    }

    /// Drops closed tickets whose records compaction has removed. This needs no record of its own, as nothing
    /// can ask about those tickets.
    pub fn forget(&mut self, offsets: &RoaringTreemap) {
        self.cancelled -= offsets;
        self.moved -= offsets;
    }

    /// The tickets that are remembered as cancelled or moved.
    pub fn remembered(&self) -> RoaringTreemap {
        &self.cancelled | &self.moved
    }

    /// Whether any ticket is remembered as moved.
    pub fn has_moved(&self) -> bool {
        !self.moved.is_empty()
    }

    /// The first open ticket at or after `offset`.
    pub fn first_open_from(&self, offset: u64) -> Option<u64> {
        let mut open = self.open.iter();
        open.advance_to(offset);
        open.next()
    }

    /// Whether the ticket at `offset` is open.
    #[inline]
    pub fn is_open(&self, offset: u64) -> bool {
        self.open.contains(offset)
    }

    /// The number of open tickets.
    pub fn pending(&self) -> u64 {
        self.open.len()
    }

    /// The number of open tickets within `offsets`.
    pub fn pending_among(&self, offsets: Range<u64>) -> u64 {
        let open_before = |offset: u64| offset.checked_sub(1).map_or(0, |last| self.open.rank(last));
        open_before(offsets.end).saturating_sub(open_before(offsets.start))
    }

    /// The oldest open ticket.
    pub fn first_open(&self) -> Option<u64> {
        self.open.min()
    }

    /// The offsets of the open tickets.
    pub fn open_tickets(&self) -> &RoaringTreemap {
        &self.open
    }

    /// The offsets of the open tickets, in ascending order.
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

    /// Stores long runs of offsets as ranges, which keeps a snapshot small.
    pub(super) fn optimize(&mut self) {
        for tickets in [&mut self.open, &mut self.cancelled, &mut self.moved] {
            tickets.optimize();
        }
    }
}

stored_as_fields!(LaneState { start, end, last_due, run_starts, open, cancelled, moved });
