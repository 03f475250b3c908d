//! Keeps delays at their length when the broker's time jumps ahead.
//!
//! A due time is stored as a point in the broker's time. A jump would cut short every delay that was reckoned
//! from the time before it. So the jump is noted, and is added to those due times when they are read.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{LaneEnds, State};
use crate::entry::Parked;
use crate::lane::Lane;
use crate::units::Time;

/// One jump of the broker's time, and the pending messages that are due later by as much.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Postponement {
    /// It covers the tickets that were opened between these two moments.
    pub first_tickets: LaneEnds,
    pub end_tickets: LaneEnds,
    /// Whether it also covers timers that were given a date, and not a delay.
    pub covers_dates: bool,
    /// The broker's time when the doubt began that the jump has ended.
    pub doubted_since: Time,
    /// The broker's time just before the jump.
    pub jumped_at: Time,
    /// In whole milliseconds, so that a date stays a date and a delay stays a delay.
    pub millis: i64,
}

impl Postponement {
    fn covers(&self, parked: &Parked) -> bool {
        let Parked { ticket, entry } = *parked;
        let is_delay = ticket.lane.is_level() || !entry.time.is_date();
        falls_due_in(ticket.lane)
            && (is_delay || self.covers_dates)
            && self.end_tickets.is_after(ticket)
            && !self.first_tickets.is_after(ticket)
    }

    /// The size of the stored form, in units of one lane's end.
    pub(super) fn weight(&self) -> usize {
        const OTHER_FIELDS: usize = 8;
        OTHER_FIELDS + self.first_tickets.lanes().count() + self.end_tickets.lanes().count()
    }

    /// Takes in a later postponement. Nothing becomes earlier by that, and some become later.
    pub(super) fn absorb(&mut self, later: &Postponement) {
        self.first_tickets.lower_to(&later.first_tickets);
        self.end_tickets.raise_to(&later.end_tickets);
        assert_eq!(self.covers_dates, later.covers_dates, "a date is never postponed like a delay");
        self.doubted_since = self.doubted_since.min(later.doubted_since);
        self.jumped_at = self.jumped_at.min(later.jumped_at);
        self.millis = self.millis.saturating_add(later.millis);
    }

    /// Whether messages that were stored before the jump look older than they are, by enough to matter, and
    /// may not have been kept for `keep` yet.
    pub fn misleads_retention(&self, now: Time, keep: Duration) -> bool {
        let is_long = self.millis as u128 > keep.as_millis() / 100;
        is_long && now < self.jumped_at.plus_millis(self.millis) + keep
    }
}

/// An open transaction waits for its producer, and its delay starts at its commit.
fn falls_due_in(lane: Lane) -> bool {
    lane != Lane::HALF
}

impl State {
    /// The ends that the lanes have now, for a postponement. What a brake keeps back is due already, and to
    /// leave those lanes out keeps the stored form small.
    pub fn lane_ends_without_brakes(&self) -> LaneEnds {
        let mut ends = self.lane_ends();
        for lane in Lane::all_held() {
            ends.forget(lane);
        }
        ends
    }

    /// When a pending message is due: the time in its index entry, and every postponement since.
    #[inline]
    pub fn due_time(&self, parked: &Parked) -> Time {
        let mut due = parked.entry.time;
        for postponement in &self.doubts.postponements {
            if postponement.covers(parked) {
                due = due.plus_millis(postponement.millis);
            }
        }
        due
    }

    /// Whether any ticket is still open that the postponement may cover.
    pub fn has_pending_under(&self, postponement: &Postponement) -> bool {
        let Postponement { first_tickets, end_tickets, .. } = postponement;
        end_tickets.lanes().filter(|&lane| falls_due_in(lane)).any(|lane| {
            let offsets = first_tickets.of(lane)..end_tickets.of(lane);
            self.lanes.get(&lane).is_some_and(|tickets| tickets.pending_among(offsets) > 0)
        })
    }
}
